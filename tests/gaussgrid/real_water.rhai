// large
// Boxes of water against the grids, task counts and checksums of CP2K's library, and `fast` against `exact`.
import "../../scripts/bench/gaussgrid/shared/water" as water;
let data = param("data", (), "");
for name in if param("thorough", false, "") { ["B1", "B2", "B3"] } else { ["B1"] } {
    let own = water::cases()[name];
    let engine = water::engine(own, water::from_files(`${data}/gaussgrid`, own));
    let summary = engine.summary();
    assert(summary.tasks == own.tasks && (summary.levels.nx == own.grids).all(), `${name}: ${summary}`);
    assert(abs(water::checksum(engine) - own.checksum) < 1e-8 * max(1, own.checksum), `${name}: ${water::checksum(engine)}`);
    let fast = engine.density.array();
    engine.method = "exact";
    let error = abs(engine.density - fast).max().value("1/bohr^3");
    print(`${name}: fast differs from exact by ${error.digits(2)}`);
    assert(error < 1e-9);
}

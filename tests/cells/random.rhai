// slow when emulated
// Seeded cases with every law, bound and mix of sizes, against the plain reference. On one device neither the
// skin, the search, the input's order nor skipping still cells may change a bit.
import "shared/helpers" as h;
let reference = param("reference", false);
let cases = param("cases", 12);
let per_minute = 1.with_unit("um/min");
if reference { return; }

for trial in 0..cases {
    let u = random(8, 100 + trial);
    let count = 70 + to_int(130 * u[0]);
    let flat = trial % 5 == 4;
    let law = ["cortex", "physicell", "spring", "hertz"][trial % 4];
    let precision = if trial % 3 == 1 { "f32" } else { "f64" };
    let side = if flat { 110 } else { 50 } + 30 * u[1];
    let draws = random([4, count], trial);
    let cells = table(#{
        id: 3 * arange(count), x: side * draws[0] * 1.um, y: side * draws[1] * 1.um, z: if flat { 0 } else { side } * draws[2] * 1.um,
        diameter: (6 + 4 * draws[3]) * 1.um,
    });
    let bounds = [["open", "closed", "absorbing"], ["periodic", "periodic", "periodic"], ["open", "open", "open"], ["closed", "periodic", "open"]][to_int(4 * u[2])];
    // Giants, cells in one place, a heap that no list holds, and outliers that touch each other.
    if trial % 2 == 0 {
        cells.diameter = select(arange(count) < 2, if "periodic" in bounds { 19.um } else { 60.um }, cells.diameter);
    }
    for axis in ["x", "y", "z"] {
        let along = cells[axis];
        along[5] = along[4];
        if trial % 3 == 0 { along[10..50] = 0.1 * along[10..50] + if flat && axis == "z" { 0.um } else { 20.um }; }
        if bounds[0] == "open" && axis == "x" && precision == "f64" { along[6..8] = [1e6, 1e6 + 1].um; } else { along[7] = along[6]; }
        cells[axis] = along;
    }
    if law == "physicell" && trial % 8 == 1 {
        cells.repulsion = (5 + 10 * random(count, 1)) * per_minute;
        cells.adhesion_range = 1 + 0.3 * random(count, 2);
    }
    cells.movable = cells.x > 0.3 * side * 1.um;
    let usual = #{
        cells: cells, law: law, precision: precision, dimensions: if flat { 2 } else { 3 }, bounds: bounds, low: 0.um, high: side.um,
        defaults: #{ mass: 1, adherence: 0.4 * per_minute }, step: if law == "hertz" { 0.002.min } else { 0.02.min },
        integrator: if trial % 6 == 5 { "heun" }, replicates: if trial % 4 == 3 { 2 } else { 1 }, max_displacement: 1.um,
    };
    let after = |more| {
        let tissue = h::make(false, usual + more);
        let seen = #{ force: tissue.force.array(), pressure: tissue.pressure.array(), contacts: tissue.contacts.array() };
        tissue.relax(1);
        seen.first = tissue.position.array();
        tissue.relax(11);
        seen + #{ last: tissue.position.array() }
    };
    let found = after.call(#{});
    let right = after.call(#{ search: "all_pairs" });
    let tolerance = h::tolerance(precision);
    h::close(found.force, right.force, tolerance);
    h::close(found.pressure, right.pressure, tolerance);
    h::same(found.contacts, right.contacts);
    h::near(found.first, right.first, tolerance * 100.um);
    // In single precision a cell near its adherence may go either way.
    if precision == "f64" { h::near(found.last, right.last, 1e-8.um); }

    let shuffled = cells.with_column("key", random(count, 7)).sorted("key").select(cells.columns());
    for more in [#{ skin: 0.um }, #{ skin: (8 * u[3]).um, cells: shuffled }, #{ search: "boxes" }, #{ skip_static: false }] {
        let again = after.call(more);
        assert((again.last == found.last).all() && (again.force == found.force).all(), `case ${trial} differs with ${more.keys()}`);
    }
}

// large
// Three floods against what was measured, and Peka2D's own result.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let data = param("data", "") + "/flood";
let schemes = param("schemes", ["muscl", "hll"]);

let peka = read(`${data}/peka2d/dam.DAT`);
let sim = simulation();
let river = sim.add("flood", peka.parameters);
sim.run(peka.end);
let theirs = read(`${data}/peka2d/dam_depth_1.8s.txt`).split().map(|word| parse_float(word));
h::below(abs(h::depths(river) - theirs).mean(), 1e-3, "Peka2D");
print(`Peka2D: ${abs(h::depths(river) - theirs).mean()} m`);

// Every sample terrain holds a lake at rest. A raster keeps its mean height when it is projected, and a mesh its cells.
for row in [
    ["dem/dem_with_holes.tif", 137.9748], ["dem/jacksboro.tif", 531.0312], ["dem/olinda_bigtiff_be.tif", 21.6652], ["dem/olinda_dem_utm25s.tif", 21.6652],
    ["meshes/hydro_as-2d.2dm.gz", 245], ["meshes/mesh_with_numbering_gaps.2dm", 2], ["meshes/multi_material.2dm", 12], ["meshes/triangleE6T.2dm", 6],
    ["meshes/pier_v22.msh", 451], ["meshes/pier_v41.msh", 451], ["meshes/pier_v41_binary.msh", 451],
] {
    let run = h::make(#{ terrain: read(`${data}/${row[0]}`) });
    run.river.level = run.river.bed.max();
    run.sim.run(0.1.s);
    let cells = run.river.summary().cells;
    h::close(if row[0].starts_with("dem") { run.river.bed.sum().value("m") / cells } else { cells }, row[1], 1e-3, row[0]);
    h::below(run.river.max_speed.max().value("m/s"), 1e-10, row[0]);
}
h::refused("not a manifold", || h::make(#{ terrain: read(`${data}/meshes/unordered_ids.2dm`) }));

for scheme in if thorough { schemes } else { [] } {
    let seen = read(`${data}/malpasset/observed.csv`, #{ units: #{ x: "m", y: "m" } });
    let run = h::make(#{ terrain: read(`${data}/malpasset/malpasset.2dm.gz`), scheme: scheme, manning: 0.033, level: [0.m, #{ within: "1", value: 100.m }] });
    run.sim.run(2000.s);
    let cells = run.river.locate(seen);
    let levels = run.river.max_level.array()[cells].value("m");
    let errors = levels - seen.max_level_m;
    // At second order a surge passes the first mark, 15 m above what was seen there. ANUGA 4.2 (DE1) has it too.
    let is_surge = arange(26) < if scheme == "muscl" { 1 } else { 0 };
    if scheme == "muscl" { h::near(levels[0], 94.5, 2, "the surge"); }
    let timed = seen.arrival_s.is_finite();
    let late = abs(run.river.arrival.array()[cells[timed]].value("s") / seen.arrival_s[timed] - 1).max();
    print(`Malpasset, ${scheme}: ${errors.rms()} m, or ${errors[!is_surge].rms()} m, ${late}`);
    assert(errors[!is_surge].rms() <= 4.5 && late <= 0.3);
    h::sound(run.river, "f64", "Malpasset");

    let seen = read(`${data}/merewether/observed.csv`, #{ units: #{ x: "m", y: "m" } });
    let run = h::make(#{
        terrain: read(`${data}/merewether/dem.asc.gz`), scheme: scheme,
        bed: #{ within: read(`${data}/merewether/houses.geojson`), add: "height" },
        manning: [0.04, #{ within: read(`${data}/merewether/road.geojson`), value: "manning" }],
        inflows: [#{ at: ball([382265, 6354280].m, 10.m), discharge: h::flow(19.7) }], boundaries: [#{ along: ["north", "east"], kind: "free" }],
    });
    run.sim.run(1000.s);
    let errors = run.river.max_level.array().flatten()[run.river.locate(seen)].value("m") - seen[seen.columns()[4]];
    print(`Merewether, ${scheme}: ${errors} m`);
    h::near(errors, 0, 0.35, "Merewether");
    h::close(run.river.discharge[0], h::flow(-19.7), 0.01, "Merewether's outflow");
    h::sound(run.river, "f64", "Merewether");

    let wave = read(`${data}/monai/incident_wave.txt`, #{ format: "csv" });
    let run = h::make(#{
        terrain: read(`${data}/monai/bathymetry.asc.gz`).on_grid([0, 0, 0].m, 0.014.m), scheme: scheme, manning: 0.0025, level: 0.m,
        boundaries: [#{ along: "west", kind: "level", level: wave }], gauges: [[4.521, 1.196].m, [4.521, 1.696].m, [4.521, 2.196].m],
    });
    let levels = run.sim.record(run.river.gauge_level, #{ every: 0.05.s });
    run.sim.run(22.5.s);
    for (right, gauge) in [[3.694, 18.35], [3.895, 17.0], [4.535, 16.85]] {
        let own = levels.values.transpose()[gauge].value("cm");
        print(`Monai, ${scheme}: ${own.max()} cm at ${levels.time[own.argmax()]}`);
        h::close(own.max(), right[0], 0.2, "Monai's peak");
        h::near(levels.time[own.argmax()], right[1].s, 0.5.s, "Monai's time");
    }
    h::sound(run.river, "f64", "Monai");
}

// Two kinds of cell, mixed at random in a disc, sort themselves because each sticks best to its own kind.
let end = param("end", 48.h, "How long to run");
let radius = param("radius", 200.um, "The disc's");
let affinities = param("affinities", [1.0, 0.6, 0.15], "Of the sticky kind for itself, of the other for itself, and between the two");
let speed = param("speed", 0.7.with_unit("um/min"), "Of the crawling that stirs them");
if affinities.len != 3 { throw "`affinities` takes three numbers"; }

let cells = fill(ball([0, 0].um, radius), 14.um);
cells.type = select(random(cells.len) < 0.5, 0, 1);
let sim = simulation();
let tissue = sim.add("cells", #{
    cells: cells, types: ["sticky", "loose"], dimensions: 2, law: "physicell", step: 0.25.min,
    affinity: [[affinities[0], affinities[2]], [affinities[2], affinities[1]]],
    defaults: #{ adhesion: 4.with_unit("um/min"), adhesion_range: 1.5, speed: speed, persistence: 2.min },
    bounds: "closed", low: -1.3 * radius, high: 1.3 * radius,
});

let near = |cell| cell.neighbours(20.um);
let alike = || tissue.sum(|cell| near.call(cell).count(|other| other.type == cell.type)) / tissue.sum(|cell| near.call(cell).count());
report("alike_at_the_start", alike.call());
sim.record(tissue.type, #{ every: 2.h, format: ["zarr", "vtk"] });
sim.record("share_of_alike_neighbours", alike, #{ every: 30.min });
sim.run(end);

report("alike_at_the_end", alike.call());
write("cells.csv", tissue.table(["type", "diameter"]));

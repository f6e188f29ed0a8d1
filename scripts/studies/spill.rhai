// A polluted pond bursts into a real valley, and larvae that the flood sweeps away take up its metal: flood and cells.
//
// The terrain is the Jacksboro fault in Tennessee. The pond, the metal behind its dam and the larvae are imagined.
import "shared/theory" as theory;
let end = param("end", 40.min, "How long to run");
let mesh_size = param("mesh_size", 240.m, "Of the largest triangles");
let count = param("count", 10000, "Of swarms of larvae, roughly");
let clearance = param("clearance", 0.1.with_unit("m^3/s"), "The water that each swarm filters");
let end = theory::whole(end, 10.s);

let sim = simulation();
let pond = polygon([[736500, 4051300], [738800, 4051900], [744000, 4050000], [744000, 4043500], [735400, 4043500], [735400, 4048500], [736500, 4049700]].m);
let river = sim.add("flood", #{
    terrain: read("shared/jacksboro.tif"), meshing: #{ size: mesh_size, tolerance: mesh_size / 40, outline: box([731800, 4043000].m, [745000, 4058500].m) },
    manning: 0.04, scheme: "hll", level: #{ within: pond, value: 440.m }, boundaries: [#{ along: "west", kind: "free" }, #{ along: "north", kind: "free" }],
    solutes: #{ metal: #{ unit: "mg/L", initial: #{ within: ball([737200, 4050300].m, 900.m), value: 5.with_unit("mg/L") } } },
}, "river");
let larvae = sim.add("cells", #{
    cells: [735400, 4043500, 0].m + random([18 * count, 3]) * [8600, 8400, 0].m, dimensions: 2, law: "none", step: 5.s,
    columns: #{ exposure: 0.with_unit("mg/L"), dose: 0.kg },
}, "larvae");

// Only wet cells count, so larvae strand where the water leaves them.
let wet = river.filter(|cell| cell.depth > 5.cm);
sim.split([river, larvae], #{ every: 10.s });
sim.couple(wet.velocity, larvae.flow, #{ interpolate: "linear", outside: 0.m / 1.s });
sim.couple(wet.metal, larvae.exposure, #{ outside: 0.with_unit("mg/L") });
sim.couple(larvae.exposure.map(|own| -clearance * own), river.metal_amount, #{ debit: larvae.dose, outside: "skip", max_leak: 1e-12 });

// They start evenly through the pond's water.
let depth = river.depth.onto(larvae, #{ weights: "nearest" });
larvae.remove(|one| random() * 40.m >= depth[one]);
let ground = river.bed.onto(sim.grid(river.raster("bed", 50.m)), #{ weights: "linear", outside: "nearest" }).array();
for field in [river.depth, larvae.dose] { sim.record(field, #{ every: 1.min, over: ground, precision: "f32" }); }
let start = river.balance("metal").amount;
sim.run(end);

let books = river.ledger("metal");
report("taken_up", larvae.dose.sum());
report("stranded", larvae.mean(|one| if one.exposure > 0.with_unit("mg/L") { 0 } else { 1 }));
let gone = books[books.kind != "exchange"].outflow.sum();
theory::check("unaccounted", (river.balance("metal").amount + larvae.dose.sum() + gone) / start - 1, 0, 1e-12);

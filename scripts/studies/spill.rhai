// A tailings pond bursts into a real valley, and larvae that the flood sweeps away take up its metal: flood and cells.
//
// The terrain is the Jacksboro fault in Tennessee. The pond and the larvae are imagined. All the metal is accounted for.
import "shared/theory" as theory;
let end = param("end", 40.min, "How long to run");
let cell_size = param("cell_size", 60.m, "Of the flood's cells");
let count = param("count", 20000, "Of larvae");
let clearance = param("clearance", 0.5.with_unit("m^3/s"), "The water that each larva's swarm filters");

let sim = simulation();
let pond = polygon([[736500, 4051300], [738800, 4051900], [744000, 4050000], [744000, 4043500], [735400, 4043500], [735400, 4048500], [736500, 4049700]].m);
let river = sim.add("flood", #{
    terrain: read("shared/jacksboro.tif"), meshing: #{ size: 4 * cell_size, tolerance: cell_size / 10, outline: box([731800, 4043000].m, [745000, 4058500].m) },
    manning: 0.04, scheme: "hll", level: #{ within: pond, value: 440.m }, boundaries: [#{ along: "west", kind: "free" }, #{ along: "north", kind: "free" }],
    solutes: #{ metal: #{ unit: "mg/L", initial: #{ within: pond, value: 5.with_unit("mg/L") } } },
}, "river");
let wet = river.filter(|cell| cell.depth > 5.cm);
let homes = wet.depth.positions();
let larvae = sim.add("cells", #{
    cells: homes[floor(random(count) * homes.len)] + normal([count, 3]) * [10, 10, 0].m, dimensions: 2, law: "none", step: 5.s,
    columns: #{ exposure: 0.with_unit("mg/L"), dose: 0.g },
}, "larvae");

let window = 10.s;
sim.split([river, larvae], #{ every: window });
sim.couple(wet.velocity, larvae.flow, #{ interpolate: "linear", outside: 0.m / 1.s });
sim.couple(wet.map(|cell| 0.5 * cell.depth * cell.speed), larvae.diffusivity, #{ outside: 0.m ** 2 / 1.s });
sim.couple(wet.metal, larvae.exposure, #{ outside: 0.with_unit("mg/L") });
sim.couple(larvae.exposure.map(|own| -clearance * own), river.metal_amount, #{ debit: larvae.dose, outside: "skip", max_leak: 1e-12 });

let film = #{ every: 6 * window, over: river.raster("bed"), precision: "f32" };
sim.record(river.depth, film);
sim.record(larvae.dose, film);
let start = river.balance("metal").amount;
sim.run(end);

let books = river.ledger("metal");
report("taken_up", larvae.dose.sum().to("kg"));
report("stranded", larvae.count(|one| one.exposure == 0.with_unit("mg/L")));
theory::check("metal", river.balance("metal").amount + larvae.dose.sum() + books[books.kind != "exchange"].outflow.sum(), start, 1e-12 * start);

// Fish eggs drift down a wide channel, and spread: flood and cells.
//
// At normal depth the cloud moves at the water's speed, and its variance grows by 2K a second. An egg drifts at the
// velocity plus K ∇h / h, which keeps eggs in proportion to the depth h, and strands where it is dry.
import "shared/theory" as theory;
let slope = param("slope", 0.001, "Of the bed");
let dispersion = param("dispersion", 1.0.with_unit("m^2/s"), "K");
let end = param("end", 1000.s, "How long the eggs drift");
let count = param("count", 100000, "Of eggs");
if slope <= 0 || end <= 0.s || dispersion < 0 * dispersion || count < 2 { throw "it needs a `slope` and an `end` above zero, no `dispersion` below, and two eggs"; }

let discharge = 1.with_unit("m^2/s");
let depth = (0.03 / sqrt(slope)) ** 0.6 * 1.m;
let spread = sqrt(2 * dispersion * end);
let start = 6 * spread + 0.1 * discharge / depth * end;
let side = (2 * start + discharge / depth * end) / 160;
let places = zeros([160, 16, 1]).on_grid([side / 2, side / 2, 0.m], side).positions();
let sim = simulation();
let river = sim.add("flood", #{
    terrain: (-slope * places.x).on_grid([side / 2, side / 2, 0.m], side), manning: 0.03, depth: depth,
    boundaries: [#{ along: "west", kind: "inflow", discharge: discharge * 16 * side }, #{ along: "east", kind: "normal_depth", slope: slope }],
}, "river");
river.velocity = [discharge / depth, 0.m / 1.s];
let eggs = sim.add("cells", #{
    cells: table(#{ x: start + zeros(count).m, y: random(count) * 16 * side }), dimensions: 2, law: "none", step: end / 100,
    bounds: ["open", "periodic", "open"], low: 0.m, high: [160 * side, 16 * side, 1.m], defaults: #{ diffusivity: dispersion },
}, "eggs");

// The engine clears `tractor` after each step, and interpolation sets it before each.
let wet = river.filter(|cell| cell.depth > 1.cm);
let along = #{ every: end / 20, interpolate: "linear", outside: 0.m / 1.s };
sim.couple(wet.velocity, eggs.flow, along);
sim.couple(wet.map(|cell| dispersion * ln(cell.depth / 1.m)), eggs.tractor, along + #{ gradient: true });

let place = eggs.position.x.map(|x| (x - start).to("m"));
sim.record("eggs_in_a_cell", eggs.map(|egg| 1).onto(river.depth, #{ mapping: "deposit", outside: "skip" }), #{ every: end / 20 });
sim.run(end);

theory::check("drift", place.mean(), discharge / depth * end, 0.005 * discharge / depth * end + 4 * spread / sqrt(count));
theory::check("variance", place.sd() ** 2, spread ** 2, max(0.02, sqrt(32 / count)) * spread ** 2 + 1.mm ** 2);
if spread > 0.m {
    let bins = place.histogram(40);
    let x = (bins.from + bins.to) / 2;
    plot("Eggs along the channel", x, bins.count / (bins.to - bins.from), #{ label: "coupled", x_label: "drift", style: "points" });
    plot("Eggs along the channel", x, count * exp(-(((x - discharge / depth * end) / spread) ** 2) / 2) / (sqrt(2 * PI()) * spread), #{ label: "theory" });
}

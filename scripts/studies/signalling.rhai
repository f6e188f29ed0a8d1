// A colony secretes a signal, senses it, and lights up at a quorum: cells and rdme, molecule by molecule.
//
// 1,000 cells each make 10 molecules a second, which decay at 0.1/s, so that 100,000 are there in the end. A window W
// of splitting leaves a share x / (exp(x) − 1) of those, with x = 0.1 W / s, or for Strang's exp(x / 2) times more.
import "shared/theory" as theory;
let scheme = param("scheme", "strang", "How the two take turns", #{ choices: ["strang", "sequential", "concurrent"] });
let window = param("window", 1.0.s, "Between exchanges");
let end = param("end", 400.s, "How long to run; the mean leaves out the first quarter");
let end = theory::whole(end, window);
if end < 300.s { warn("the total needs about 75 s to settle, so an `end` below 300 s leaves the mean too low"); }

let sim = simulation();
let medium = sim.add("rdme", #{
    counts: 20, spacing: 15.um, step: 0.125.s, species: #{ signal: 0 }, diffusivity: 150.with_unit("um^2/s"),
    reactions: [#{ equation: "signal ->", c: 0.1 / 1.s }],
}, "medium");
let places = fill(ball([150, 150, 150].um, 100.um), 16.um);
let colony = sim.add("cells", #{
    cells: places.with_column("far", norm(stack([places.x, places.y, places.z]) - 150.um)).sorted("far")[0..1000].select(["x", "y", "z"]),
    law: "none", step: 0.125.s, defaults: #{ diameter: 16.um }, columns: #{ inside: 0, made: 0, sensed: 0.nM, light: 0.0 },
}, "colony");

sim.split(if scheme == "sequential" { [colony, medium] } else { [medium, colony] }, #{ every: window, scheme: scheme });
sim.couple(colony.inside, medium.signal_amount, #{ debit: colony.inside, max_leak: 0 });
sim.couple(medium.signal_concentration, colony.sensed);
sim.every(0.125.s, colony.each(|cell| {
    let fresh = poisson(10 * 0.125);
    cell.inside += fresh;
    cell.made += fresh;
    cell.light += 0.05 * (1 / (1 + (0.025.nM / max(cell.sensed, 1e-6.nM)) ** 4) - cell.light);
}));

let total = sim.record("molecules", || medium.signal.sum(), #{ every: 2 * window });
sim.record(colony.light, #{ every: 2 * window, to: 40 * window });
sim.record("signal", medium.signal_concentration.map(|own| own.to("nM")), #{ every: 2 * window, to: 40 * window });
sim.run(end);

let x = 0.1 * window / 1.s;
let error = sqrt(1e5 * 20.s / (0.75 * end));
theory::check("mean", total.values[total.time >= end / 4].mean(), 1e5 * x / (exp(x) - 1) * if scheme == "strang" { exp(x / 2) } else { 1 }, 4 * error);
theory::check("unaccounted", medium.signal.sum() + colony.inside.sum() + medium.tallies().events.sum() - colony.made.sum(), 0, 0);

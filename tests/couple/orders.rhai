// slow when emulated
// Splitting, iteration and integrals, against two bodies that warm each other at the rates a and b.
import "../time/shared/helpers" as h;
let right = |a, b, t| 400.K - 100.K * a / (a + b) * (1 - exp(-(a + b) * t));

// Each body's own steps are exact, so only the splitting errs.
let first = |window, rates, settings| {
    let sim = simulation();
    let bodies = [400, 300].map(|start| sim.points([#{ x: 0.m, y: 0.m, own: start.K, other: 0.K }]));
    sim.split(bodies, #{ every: window } + settings);
    for n in 0..2 {
        let kept = exp(-rates[n] * window / 2.s);
        sim.every(window / 2, bodies[n].each(|body| body.own = body.other + (body.own - body.other) * kept));
        sim.couple(bodies[1 - n].own, bodies[n].other, #{ mapping: "alias" });
    }
    sim.run(1.s);
    bodies[0].own.max()
};
for own in [["sequential", 1], ["concurrent", 1], ["strang", 2]] {
    let errors = [25, 12.5].map(|window| first.call(window.ms, [1, 0.4], #{ scheme: own[0] }) - right.call(1, 0.4, 1));
    h::near(ln(errors[0] / errors[1]) / ln(2), own[1], 0.03);
}

// Iterated, each holds the other's value at the window's end. That is a linear system, with this solution.
let kept = exp(-array([3, 2]));
let solved = (400.K * kept[0] + (1 - kept[0]) * 300.K * kept[1]) / (1 - (1 - kept[0]) * (1 - kept[1]));
for scheme in ["sequential", "concurrent"] { for way in ["aitken", "anderson"] {
    let most = if way == "anderson" || scheme == "sequential" { 5 } else { 200 };
    h::near(first.call(1.s, [3, 2], #{ scheme: scheme, iterate: way, tolerance: 1e-12, max_iterations: most }), solved, 1e-8.K);
} }
h::near(first.call(1.s, [3, 2], #{ iterate: "plain", tolerance: 1e-12, max_iterations: 200 }), solved, 1e-8.K);

// Engines take steps of their own within a window. Interpolated and iterated, the order is two.
let engines = |window, settings, options| {
    let sim = simulation();
    let bodies = [[400, 1], [300, 0.4]].map(|own| h::block(sim, 1, #{ initial: own[0].K, cooling: own[1] / 1.s, step: 5.ms }));
    sim.split(bodies, #{ every: window } + settings);
    for n in 0..2 { sim.couple(bodies[1 - n].temperature, bodies[n].ambient, options); }
    sim.run(1.6.s);
    bodies[0].temperature.max()
};
let line = #{ interpolate: "linear" };
for own in [[#{ scheme: "strang" }, #{}], [#{ iterate: "anderson" }, line], [#{ iterate: "anderson", scheme: "concurrent" }, line]] {
    let values = [200, 100, 50].map(|window| engines.call(window.ms, own[0], own[1]));
    h::near(ln((values[0] - values[1]) / (values[1] - values[2])) / ln(2), 2, 0.1);
    h::near(values[2], right.call(1, 0.4, 1.6), 0.1.K);
}

// Static members that feed each other are solved together: x = cos(y), y = x.
let sim = simulation();
let pair = [0, 0].map(|n| sim.points([#{ x: 0.m, y: 0.m, value: 0.0 }]));
sim.split(pair, #{ every: 1.s, iterate: "aitken", tolerance: 1e-13 });
sim.couple(pair[1].value.map(|y| cos(y)), pair[0].value, #{ mapping: "alias" });
sim.couple(pair[0].value, pair[1].value, #{ mapping: "alias" });
sim.run(1.s);
h::near(pair[1].value, 0.7390851332151607, 1e-12);

// Two atoms that the other's potential charges, q = 1 + φ/2 at 2 Å, come to 4/3 each.
let sim = simulation();
let atom = |x| sim.add("msm", #{ atoms: [#{ x: x.angstrom, y: 0.m, z: 0.m, charge: 1.e }], points: [[2 - x, 0, 0].angstrom], counts: 2, precision: "f64" });
let atoms = [0, 2].map(atom);
sim.split(atoms, #{ every: 1.s, iterate: "anderson", tolerance: 1e-12 });
for n in 0..2 { sim.couple(atoms[n].point_potential.map(|phi| 1.e + 0.5.e * phi.value("e/A")), atoms[1 - n].charge, #{ mapping: "alias" }); }
sim.run(1.s);
h::near(atoms.map(|own| own.charge.sum()), 4.e / 3, 1e-10.e);

// What leaves an iterated split counts once, and is pending until its window has been passed on.
let sim = simulation();
let bodies = [400, 300].map(|start| h::block(sim, 1, #{ initial: start.K, cooling: 0.25 / 1.s }));
let tank = h::block(sim, 1, #{});
sim.split(bodies, #{ every: 2.s, iterate: "aitken" });
for n in 0..2 { sim.couple(bodies[1 - n].temperature, bodies[n].ambient); }
let before = sim.snapshot();
sim.couple(bodies[0].map(|own| 1.with_unit("J/s")), tank.energy, #{ every: 2.s, integrate: true });
sim.run(4.s);
sim.restore(before);
sim.run(10.s);
h::same([sim.ledger()[0].granted, sim.ledger()[0].pending], [8, 2].J);

// A heater crosses two cells, with a power that rises in a line. The integral is exact, and lies along its path.
for scheme in ["sequential", "concurrent", "strang"] {
    let sim = simulation();
    let block = h::block(sim, [2, 1, 1], #{ capacity: 1.with_unit("J/m^3/K"), initial: 0.K });
    let heater = sim.points([#{ x: 0.5.m, y: 0.m }]);
    sim.split(if scheme == "strang" { [block, heater] } else { [heater, block] }, #{ every: 4.s, scheme: scheme });
    sim.at(1.s, heater.each(|own| own.position.x = 1.5.m));
    sim.couple(heater.map(|own, now| now * 2.with_unit("J/s^2")), block.energy, #{ integrate: true, substep: 1.s, max_leak: 1e-14 });
    sim.run(8.s);
    h::near(block.temperature.flatten(), [1, if scheme == "concurrent" { 15 } else { 63 }].K, 1e-13.K);
}

// A million values through each mapping, in one window. The CPU's target is for one thread.
let quick = param("quick", false, "Take 8,000 values");
let side = if quick { 20 } else { 100 };
let on_gpu = device() == "cuda";
let windows = if on_gpu && !quick { 400 } else { 10 };
let ramp = |own| (own.x + 2 * own.y + 3 * own.z) / 1.m;
let cube = |sim, shrink| sim.grid(#{ counts: side, spacing: shrink * 1.m, origin: (1 - shrink) * side / 2 * 1.m });
// Agents lie in the order of their places, as `cells` keeps them.
let swarm = |sim| sim.points(cube.call(sim, 0.97).map(|own| own.position + [random(), random(), random()] * (side / 100) * 0.9.m).array().reshape([side ** 3, 3]));

// `each` is the bytes that must move for a value: its own two, and what says where it lies.
// The source is the ramp only in the last turn, so that the check sees what the timed windows did.
let time = |name, sim, from, each, is_right| {
    sim.run(2.s);
    let least = 1e9;
    for turn in 1..=3 {
        from.source = |own| ramp.call(own) * turn / 3;
        let start = wall_time();
        sim.run((2 + turn * windows).s);
        least = min(least, (wall_time() - start).value("s") / windows);
    }
    report(name, #{
        seconds: least, target_seconds: if !quick { if on_gpu { 30e-6 } else { 2e-3 } }, correct: is_right.call(),
        work: #{ bytes: each * side ** 3 }, bytes: if on_gpu { memory_use().peak_device } else { memory_use().peak_host },
    });
};
let level = |name, target, options, each, error| {
    let sim = simulation();
    let from = cube.call(sim, 1);
    let to = target.call(sim);
    sim.couple(from.add_field("source", 0.0), to.add_field("seen", 0.0), options + #{ every: 1.s });
    time.call(name, sim, from, each, || to.max(|own| abs(own.seen - ramp.call(own))) <= error);
};
level.call("alias", |sim| cube.call(sim, 1), #{}, 0, 0);
for own in [["nearest", 3], ["linear", 1e-11], ["cubic", 1e-11]] {
    level.call(`${own[0]}, grid to grid`, |sim| cube.call(sim, 0.97), #{ weights: own[0] }, 16, own[1]);
}
level.call("remap, grid to grid", |sim| cube.call(sim, 0.97), #{ mapping: "remap" }, 16, 0.1);
level.call("nearest, grid to points", swarm, #{ weights: "nearest" }, 20, 3);
level.call("linear, grid to points", swarm, #{}, 40, 1e-11);

let sim = simulation();
let givers = swarm.call(sim);
let gifts = givers.add_field("source", 0.0);
let heap = cube.call(sim, 1).add_field("heap", 0.0, #{ extensive: true });
sim.couple(gifts, heap, #{ every: 1.s });
time.call("deposit, points to grid, booked", sim, givers, 40, || abs(heap.sum() / gifts.sum() - 1) < 1e-12);

let sim = simulation();
let count = floor(sqrt(side ** 3)).to_int();
let flat = sim.grid(#{ counts: [count, count], spacing: 1.m }).map(|own| 0.m).array();
let lake = simulation().add("flood", #{ terrain: flat, meshing: #{ size: 1.5.m } });
let floats = sim.points(sim.grid(#{ counts: [count, count], spacing: 0.8.m, origin: 0.1 * count * 1.m }).map(|own| own.position).array().reshape([count * count, 3]));
let copy = sim.mesh(lake.nodes.array(), lake.corners.array()).on("mesh");
sim.couple(copy.add_field("source", 0.0), floats.add_field("seen", 0.0), #{ every: 1.s });
time.call("locate, triangles to points", sim, copy, 52, || floats.max(|own| abs(own.seen - (own.x + 2 * own.y) / 1.m)) < 1e-9);

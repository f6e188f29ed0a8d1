// What a window costs: an engine is stepped, and then given a parameter or changed by an operation.
// It has one cell, so its own step costs next to nothing on the CPU. On a GPU each step is a launch.
// The target is 10 µs more than a step alone.
let windows = if param("quick", false, "Take only a few windows") { 2000 } else { 200000 };

let timed = |target, arrange| {
    let sim = simulation();
    let cell = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.ms, initial: 1.K });
    let right = arrange.call(sim, cell);
    sim.run(100.ms);
    let start = wall_time();
    sim.run((100 + windows).ms);
    let seconds = (wall_time() - start).value("s") / windows;
    #{ seconds: seconds, target_seconds: target, bytes: 0, correct: abs(cell.temperature.max() / right.call() - 1) < 1e-9 }
};

let alone = timed.call((), |sim, cell| || 1.K);
report("a step of one cell", alone);
report("a window: a step and a parameter", timed.call(alone.seconds + 10e-6, |sim, cell| {
    cell.ambient = 2.K;
    cell.cooling = series([0, 1].ms, [0.01, 0.02].with_unit("1/s"), #{ between: "step", repeat: 2.ms });
    || (2 - ((1 - 1e-5) * (1 - 2e-5)) ** ((100 + windows) / 2)).K
}));
report("a window: a step and an operation", timed.call(alone.seconds + 10e-6, |sim, cell| {
    sim.every(1.ms, cell.each(|own| own.temperature += 1.K));
    || (101 + windows).K
}));

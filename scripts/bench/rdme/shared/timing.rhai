// Reports the time of one step, over a run after a short one that compiles the kernels.
fn steps(name, parameters, count, target, is_right) {
    let sim = simulation();
    let cell = sim.add("rdme", #{ spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s") } + parameters);
    let first = ceil(count / 4);
    sim.run(first * 50.us);
    let began = wall_time();
    sim.run((first + count) * 50.us);
    let seconds = (wall_time() - began).value("s") / count;
    // A molecule's draw and its three hops take about 100 operations.
    report(name, #{
        seconds: seconds, target_seconds: if target != () { 1e-6 * target }, bytes: cell.summary().bytes,
        work: #{ f32: 100 * cell.summary().molecules }, correct: abs(cell.balance().error).max() == 0 && is_right.call(cell),
    });
}

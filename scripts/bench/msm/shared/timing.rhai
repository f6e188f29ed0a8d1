// The median time of `work`, after one run to warm up. `prepare` runs before each, untimed.
fn median_seconds(repeats, prepare, work) {
    let times = [];
    for repeat in 0..=repeats {
        prepare.call();
        let start = wall_time();
        work.call();
        if repeat > 0 {
            times.push((wall_time() - start).value("s"));
        }
    }
    times.sorted()[floor(repeats / 2)]
}

// The peak memory of the device that computes.
fn peak_bytes() {
    if device() == "cuda" { memory_use().peak_device } else { memory_use().peak_host }
}

// The operations of a plan on water: so many for each pair within the cutoff, and the stencils' with their mirror images added first.
fn work(plan, targets, each) {
    let ball = |radius| 4 / 3 * PI() * radius ** 3;
    let nodes = (plan.levels.nx * plan.levels.ny * plan.levels.nz).sum();
    #{ f32: each * targets * ball.call(plan.cutoff / 3.125.angstrom) * 3 + nodes * ball.call(2 * plan.cutoff / plan.levels.spacing[0]) / 4 }
}

import "tissue" as tissue;

// The mean time of 100 steps from the start, with the first sort and every later one. A run before it
// compiles the kernels and finds the memory. `moved` is how far each cell went.
fn steps(parameters) {
    let sim = simulation();
    let cells = sim.add("cells", parameters);
    let start = cells.position.array();
    let snapshot = sim.snapshot();
    let seconds = [];
    for repeat in 0..3 {
        sim.restore(snapshot);
        // Reading brings the cells to the device.
        cells.sum(|cell| cell.diameter * cell.id);
        let began = wall_time();
        sim.run(100 * cells.time_step());
        seconds.push((wall_time() - began).value("s") / 100);
    }
    let used = memory_use();
    #{
        seconds: array(seconds.extract(1)).mean(), moved: norm(cells.position - start).value("um"),
        bytes: if device() == "cuda" { used.peak_device } else { used.peak_host },
    }
}

// A step reads and writes each cell, and spends 35 operations and two bytes on each listed neighbour.
// `reach` is that of the lists, in spacings of the cells.
fn work(count, reach, precision) {
    let entries = 4 / 3 * PI() * reach ** 3;
    let work = #{ bytes: count * (2 * entries + 8 + if precision == "f32" { 32 } else { 64 }) };
    work[precision] = 35 * count * entries;
    work
}

// A case of `tissue(n)`, whose cells are in `more`. `right` is the mean distance moved in µm, by BioDynaMo's own kernel.
fn tissue_case(n, more, right, target) {
    let found = steps(tissue::settings(n) + more);
    #{
        seconds: found.seconds, target_seconds: target, bytes: found.bytes, correct: abs(found.moved.mean() / right - 1) < 1e-4,
        work: work(n ** 3, if type_of(more.get("cutoff") ?? "contact") == "string" { 14 / 8 } else { 12 / 8 }, more.precision),
    }
}

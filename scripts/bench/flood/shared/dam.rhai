// A circular dam break on 2n² jittered triangles, over a wavy bed.
fn mesh(n) {
    let sim = simulation();
    let lattice = sim.grid(#{ counts: [n + 1, n + 1], spacing: 1.m });
    let nodes = lattice.map(|node| {
        let i = node.index[0];
        let j = node.index[1];
        let by = if i > 0 && i < n && j > 0 && j < n { 0.15 } else { 0 };
        [i + by * sin(1.7 * i + 2.3 * j), j + by * cos(2.9 * i + 1.3 * j)] * 1.m
    });
    let halves = sim.grid(#{ counts: [n, n, 2], spacing: 1.m });
    let cells = halves.map(|half| {
        let a = half.index[0] * (n + 1) + half.index[1];
        let b = a + n + 1;
        let is_even = (half.index[0] + half.index[1]) % 2 == 0;
        if half.index[2] == 0 { [a, b, if is_even { b + 1 } else { a + 1 }] } else { [if is_even { a } else { b }, b + 1, a + 1] }
    });
    #{ nodes: nodes.array().reshape([(n + 1) ** 2, 2]), cells: cells.array().reshape([2 * n * n, 3]) }
}

// The seconds that making the engine and the run to 36 s take, after a step that compiles the kernels.
fn run(n, mesh, is_wet, more) {
    let began = wall_time();
    let sim = simulation();
    let river = sim.add("flood", #{ terrain: mesh, scheme: "roe", dry_depth: 1.mm } + more);
    river.bed = |cell| 0.5.m * (sin(PI() * cell.x / 90.m) * sin(PI() * cell.y / 90.m)) ** 2;
    let around = if is_wet { 1.m } else { -1.m };
    river.level = |cell| if hypot(cell.x - (n / 2).m, cell.y - (n / 2).m) < (n / 5).m { 4.m } else { around };
    // The water that raising the level adds is clean.
    let solutes = more.get("solutes") ?? #{};
    for name in solutes.keys() { river[name] = solutes[name].initial; }
    sim.run(1.us);
    let ready = wall_time();
    let awake = river.summary().awake;
    let start = wall_time();
    sim.run(36.s);
    let seconds = (wall_time() - start).value("s");
    let balance = river.balance();
    // A stage reads a cell, its share of the halo and of the walls, and writes it. A step reads its maxima and carries its solutes.
    let is_narrow = more.get("precision") == "f32";
    let stages = if more.get("scheme") == "muscl" { 2 } else { 1 };
    let offsets = if (more.get("scheme") ?? "roe") == "roe" { 13 } else { 0 };
    let each = stages * (offsets + if is_narrow { 57 } else { 102 }) + 16 + 16 * solutes.len();
    // An even concentration stays so, however the water moves.
    let drift = 0;
    for name in solutes.keys() { drift = max(drift, abs(river[name].array() / solutes[name].initial - 1).max()); }
    #{
        work: #{ bytes: each * 2 * n * n * river.summary().steps * (awake + river.summary().awake) / 2 },
        seconds: seconds, ready: (ready - began).value("s"), steps: river.summary().steps, bytes: river.summary().bytes,
        squares: river.integral(|cell| cell.depth ** 2).value("m^4"), error: abs(balance.error / balance.start), drift: drift,
    }
}

// `right` has the steps and the Σh²A of Peka2D, or of a run that met them, and how far the second may be off.
fn check(name, found, right, target, precision) {
    print(`${name}: ${found.steps} steps, and Σh²A is ${found.squares.digits(6)} m⁴`);
    let near = |own, other, share| other == () || abs(own / other - 1) < share;
    let is_same = right == () || (near.call(found.steps, right[0], 0.03) && near.call(found.squares, right[1], right.get(2) ?? 1e-3));
    report(name, #{
        seconds: found.seconds, target_seconds: target, bytes: found.bytes, work: found.work,
        correct: is_same && found.drift < 1e-10 && found.error < if precision == "f32" { 1e-5 } else { 1e-12 },
    });
}

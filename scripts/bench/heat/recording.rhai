// A step of a 256³ block, alone and with every 100th recorded. The target for that is a tenth more.
// A recorder has four buffers, so a disk that cannot keep up shows.
let quick = param("quick", false, "Take a small block");
let cells = if quick { 32 } else { 256 };
let steps = if device() == "cuda" && !quick { 3000 } else { 300 };

let alone = ();
for recorded in [false, true] {
    let sim = simulation();
    let block = sim.add("heat", #{ counts: cells, spacing: 1.m, diffusivity: 0.1.with_unit("m^2/s"), step: 1.s });
    let wave = PI() / cells.m;
    block.temperature = |own| 300.K + 10.K * cos(wave * own.x);
    let film = if recorded { sim.record(block.temperature, #{ every: 100.s }) };
    sim.run(100.s);
    // Asking for its length waits for the frames so far.
    if recorded { film.len; }
    let start = wall_time();
    sim.run((100 + steps).s);
    let seconds = (wall_time() - start).value("s") / steps;
    let last = if recorded { film[-1] } else { block.temperature };
    let right = 300.K + 10.K * cos(PI() / 2 / cells) * (1 - 0.4 * sin(PI() / 2 / cells) ** 2) ** (100 + steps);
    report(if recorded { "a step, each 100th recorded" } else { "a step" }, #{
        seconds: seconds, target_seconds: if recorded && !quick { 1.1 * alone }, work: #{ bytes: 16 * cells ** 3 },
        bytes: max(memory_use().peak_device, memory_use().peak_host), correct: abs(last.max() - right) < 1e-9.K,
    });
    alone = seconds;
}

// A compiled a = b*c + d over 64M values. The target is 80% of the H100's copy bandwidth.
let quick = param("quick", false, "Take a small grid");
let counts = if quick { [64, 64, 64] } else { [256, 512, 512] };
let repeats = if device() == "cuda" && !quick { 200 } else { 10 };

for precision in ["f64", "f32"] {
    let sim = simulation();
    let grid = sim.grid(#{ counts: counts, spacing: 1.m });
    grid.add_field("a", 0.0, #{ precision: precision });
    grid.add_field("b", |own| own.index.x, #{ precision: precision });
    grid.add_field("c", |own| own.index.y, #{ precision: precision });
    grid.add_field("d", |own| own.index.z, #{ precision: precision });
    sim.every(1.s, grid.each(|own| own.a = own.b * own.c + own.d));
    sim.run(3.s);
    let start = wall_time();
    sim.run((3 + repeats).s);
    let seconds = (wall_time() - start).value("s") / repeats;
    let bytes = 4 * grid.count() * if precision == "f64" { 8 } else { 4 };
    let middle = (array(counts) - 1) / 2;
    report(`a = b*c + d, ${precision}`, #{
        seconds: seconds, target_seconds: if device() == "cuda" && !quick { bytes / (0.8 * 3.0e12) },
        bytes: bytes, work: #{ bytes: bytes }, correct: grid.a.mean() == middle.x * middle.y + middle.z,
    });
}

// An implicit step on 256³ voxels. A cosine mode along each axis shrinks by a known factor.
let quick = param("quick", false, "Take a small grid");
let n = if quick { 32 } else { 256 };
let steps = if device() == "cuda" && !quick { 200 } else { 10 };

for precision in ["f32", "f64"] {
    let sim = simulation();
    let dish = sim.add("cells", #{
        low: 0.um, high: (20 * n).um, bounds: "closed", precision: precision,
        substances: #{ oxygen: #{ diffusivity: 1e5.with_unit("um^2/min"), decay: 0.1 / 1.min } },
    });
    let wave = PI() / (20 * n).um;
    dish.oxygen = |voxel| cos(wave * voxel.x) * cos(wave * voxel.y) * cos(wave * voxel.z);
    sim.run(0.02.min);
    let began = wall_time();
    sim.run((2 + steps) * 0.01.min);
    let seconds = (wall_time() - began).value("s") / steps;
    let right = cos(PI() / 2 / n) ** 3 / (1 + 0.001 / 3 + 10 * sin(PI() / 2 / n) ** 2) ** (3 * (2 + steps));
    let bytes = n ** 3 * if precision == "f32" { 4 } else { 8 };
    report(`implicit diffusion, ${precision}`, #{
        seconds: seconds, target_seconds: if device() == "cuda" && !quick && precision == "f32" { 0.3e-3 },
        // Each of three sweeps reads and writes it.
        bytes: bytes, work: #{ bytes: 6 * bytes },
        correct: abs(dish.oxygen.max() / right - 1) < if precision == "f32" { 1e-4 } else { 1e-11 },
    });
}

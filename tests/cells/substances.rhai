// Diffusion and exchange, against closed forms.
import "shared/helpers" as h;
let reference = param("reference", false);
let spread = |value| value.with_unit("um^2/min");

for precision in ["f64", "f32"] {
    let tolerance = h::tolerance(precision);
    // A mode along each axis. The spacings differ, so that a mixed-up axis shows.
    for trial in [[3, "open", "implicit"], [2, "open", "implicit"], [3, "periodic", "implicit"], [3, "open", "explicit"], [2, "periodic", "explicit"]] {
        let counts = [9, 40, 17].extract(0, trial[0]);
        let spacing = array([10, 5, 8].extract(0, trial[0]));
        let waves = array([2, 4, 6].extract(0, trial[0]));
        let sim = simulation();
        let dish = h::add(sim, reference, #{
            dimensions: trial[0], bounds: trial[1], diffusion_method: trial[2], precision: precision, step: 0.1.min,
            low: 0.um, high: counts * spacing * 1.um, spacing: spacing * 1.um,
            substances: #{ dye: #{ diffusivity: spread.call(100), decay: 0.3 / 1.min } },
        });
        let numbers = concat(PI() * waves / counts / spacing, zeros(3 - trial[0])) / 1.um;
        // On a torus any phase will do.
        let phase = if trial[1] == "periodic" { 0.4 } else { 0 };
        dish.dye = |voxel| cos(numbers[0] * voxel.x + phase) * cos(numbers[1] * voxel.y + phase) * cos(numbers[2] * voxel.z + phase);
        let start = dish.dye.array();
        sim.run(0.2.min);
        let losses = 4 * 10 / spacing ** 2 * sin(PI() * waves / 2 / counts) ** 2;
        let factor = if trial[2] == "implicit" {
            exp(0 - ln(1 + 0.03 / trial[0] + losses).sum())
        } else {
            let substeps = ceil(0.03 + (20 / spacing ** 2).sum());
            (1 - (0.03 + losses.sum()) / substeps) ** substeps
        };
        h::close(dish.dye, factor ** 2 * start, tolerance);
    }

    // Sum first and divide once, and the cells hold what the voxels lack.
    let sim = simulation();
    let cells = h::balls([[5, 5, 5, 4], [6, 5, 5, 6], [15, 5, 5, 4], [16, 5, 5, 4], [25, 5, 5, 4]]);
    cells.salt_secretion = [2, 0, 0, 0, 1].with_unit("1/min");
    cells.salt_uptake = [1, 3, 0, 0, 1].with_unit("1/min");
    cells.salt_export = [0, 50, -3e4, -1e4, 0].with_unit("mM*um^3/min");
    let dish = h::add(sim, reference, #{
        cells: cells, law: "none", step: 0.5.min, low: 0.um, high: [20, 10, 10].um, spacing: 10.um, precision: precision,
        substances: #{ salt: #{ diffusivity: spread.call(0), initial: 2.mM } }, defaults: #{ salt_saturation: 10.mM },
    });
    sim.run(0.5.min);
    let a = 0.5 * PI() / 6 * array([64, 216]) / 1000;
    let level = (2 + a[0] * 20 + 0.025) / (1 + a[0] * 3 + a[1] * 3);
    h::close(dish.salt.flatten(), [level, 0].mM, tolerance);
    let held = [1000 * a[0] * (3 * level - 20), 1000 * a[1] * 3 * level - 25, 1500, 500, 0];
    h::close(dish.salt_content, held.with_unit("mM*um^3"), tolerance);
    h::same(dish.outside, [false, false, false, false, true]);
}

// With no decay nothing is made or lost, through moves and divisions, and replicates do not mix.
let sim = simulation();
let culture = h::add(sim, reference, #{
    cells: table(random([30, 3], 1) * 60.um), law: "spring", step: 0.1.min, diffusion_step: 0.05.min, life_step: 0.5.min, replicates: 2,
    bounds: "closed", low: 0.um, high: 60.um, substances: #{ sugar: #{ diffusivity: spread.call(500), initial: 1.0 } },
    defaults: #{ sugar_uptake: 2 / 1.min, division_rate: 0.5 / 1.min, speed: h::speed(3) },
});
culture.each(|cell| if cell.replicate == 1 { cell.sugar_secretion = 3 / 1.min; cell.sugar_saturation = 5; });
sim.run(2.min);
assert(culture.count() > 100 && culture.sugar[0].max() < 1 && culture.sugar[1].min() > 1);
for replicate in 0..2 {
    let held = culture.filter(|cell| cell.replicate == replicate).sugar_content.sum();
    h::close(culture.sugar[replicate].sum() * 8000.with_unit("um^3") + held, 216000.with_unit("um^3"), 1e-12);
}

// Between two held faces the steady level is a line. The longest line does not fit the GPU's shared memory.
for trial in [["implicit", 10, 1e9], ["explicit", 4, 300], ["implicit", 3000, 1e14]] {
    let sim = simulation();
    let length = (10 * trial[1]).um;
    let slab = h::add(sim, reference, #{
        cells: h::balls([[17, 5, 5, 1], [1, 5, 5, 1]]), law: "none", step: 1.min, low: 0.um, high: [length, 10.um, 10.um], spacing: 10.um, diffusion_method: trial[0],
        substances: #{ dye: #{ diffusivity: spread.call(trial[2]), faces: #{ x_low: 1.mM, x_high: 3.mM } } },
    });
    sim.run(15.min);
    let line = |x| 1.mM + 2.mM * x / length;
    h::close(slab.dye.flatten(), line.call((10 * arange(trial[1]) + 5) * 1.um), 1e-8);
    h::close(slab.local_dye, line.call([15, 5].um), 1e-8);
    h::close(slab.dye_gradient.x, 2.mM / length, 1e-5);
    slab.sampling = "linear";
    h::close(slab.local_dye, line.call([17, 5].um), 1e-8);
}

// Pinned voxels are reset around each sweep, and transport can change.
for solver in ["implicit", "explicit"] {
    let sim = simulation();
    let strip = h::add(sim, reference, #{
        step: 1.min, low: 0.um, high: [20, 10, 10].um, spacing: 10.um, diffusion_method: solver, substances: #{ dye: #{ diffusivity: spread.call(0) } },
    });
    strip.dye_pin = 1;
    strip.dye_pinned = |voxel| voxel.index.x == 0;
    strip.substances = #{ dye: #{ diffusivity: spread.call(25) } };
    sim.run(1.min);
    h::close(strip.dye.flatten(), [1, if solver == "implicit" { 0.25 / 1.5 } else { 0.25 }], 1e-12);
}

// The engine's test, which `consort plugin check` starts from: a sine wave fades by a known factor in each step.
let sim = simulation();
let dish = sim.add("starter", #{ cells: 16, spacing: 10.um, step: 0.1.s, diffusivity: 100.with_unit("um^2/s"), decay: 0.5 / 1.s });
dish.concentration = |own| 1.uM * sin(2 * PI() * (own.x + own.y) / 160.um);
sim.run(2.s);

let factor = 1 - 0.1 * 8 * sin(PI() / 16) ** 2 - 0.05;
assert(abs(dish.concentration.max() - 1.uM * factor ** 20) < 1e-12.uM, "the wave fades at the wrong rate");

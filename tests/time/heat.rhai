// The heat engine against closed forms. A cosine is a mode of its steps, and shrinks by a known factor in each.
import "shared/helpers" as h;

let diffusivity = 0.1.with_unit("m^2/s");
for trial in [[[8, 6, 5], false], [[7, 9, 1], false], [[12, 1, 1], true], [[4, 1, 6], true]] {
    let sim = simulation();
    let block = h::block(sim, trial[0], #{ diffusivity: diffusivity, periodic: trial[1], cooling: 0.05 / 1.s });
    let waves = (array(trial[0]) > 1) * if trial[1] { 2 * PI() } else { PI() } / array(trial[0]);
    let mode = |cell| cos(waves.x * cell.x / 1.m) * cos(waves.y * cell.y / 1.m) * cos(waves.z * cell.z / 1.m);
    block.temperature = |cell| 300.K + 10.K * mode.call(cell);
    sim.run(7.s);
    let shrunk = (1 - 0.05 - 0.4 * (sin(waves / 2) ** 2).sum()) ** 7;
    h::near(block.max(|cell| abs(cell.temperature - 300.K - 10.K * shrunk * mode.call(cell))), 0.K, 1e-12.K);
}

// The automatic step is round, and adaptive steps land anywhere.
let sim = simulation();
assert(h::block(sim, 4, #{ diffusivity: 0.3.with_unit("m^2/s"), step: () }).time_step() == 0.2.s);
let sim = simulation();
let cell = h::block(sim, 1, #{ step: (), adaptive: true, cooling: 1 / 1.s });
cell.ambient = 200.K;
sim.run(1.3.s);
h::near(cell.temperature, 200.K + 100.K * 0.5 * 0.5 * 0.7, 1e-12.K);
h::refused("unstable", || h::block(simulation(), 4, #{ diffusivity: 0.2.with_unit("m^2/s") }));

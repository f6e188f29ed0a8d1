// Uses each kernel, and those of msm in both precisions.
import "msm/shared/cases" as cases;
for precision in ["f32", "f64"] {
    for method in ["multilevel", "exact"] {
        let msm = simulation().add("msm", #{ atoms: cases::water(2), counts: 8, method: method, precision: precision });
        print(`${msm.potential.mean()} ${msm.force.max()}`);
        msm.accumulate();
        msm.place_ions([#{ charge: 1.e, count: 1 }], 0.m);
    }
}
let sim = simulation();
let block = sim.add("heat", #{ counts: 2, spacing: 1.m, diffusivity: 1.with_unit("m^2/s") });
sim.couple(sim.points([#{ x: 1.m, y: 1.m, gift: 1.J }]).gift, block.energy);
sim.run(1.s);
block.temperature.histogram(2);

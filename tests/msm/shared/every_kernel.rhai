// Uses each kernel in both precisions.
import "cases" as cases;
for precision in ["f32", "f64"] {
    for method in ["multilevel", "exact"] {
        let msm = simulation().add("msm", #{ atoms: cases::water(2), counts: 8, method: method, precision: precision });
        print(`${msm.potential.mean()} ${msm.force.max()}`);
        msm.accumulate();
        msm.place_ions([#{ charge: 1.e, count: 1 }], 0.m);
    }
}

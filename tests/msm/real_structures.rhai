// large
// Atoms, net charge, energy (e²/Å) and potential at the origin (e/Å), from an independent double-precision sum.
import "shared/cases" as cases;
let data = param("data", (), "");

for known in [
    ["fas2.pqr", 906, 4.053, -55.879908, 0.19744945],
    ["achbp.pqr.gz", 16090, -49.67, -948.836298, -0.68975224],
    ["barnase.pqr.gz", 1730, 2, -104.089051, 0.06398433],
    ["1d30.pqr", 796, -20, -65.742007, -0.41378015],
    ["1ajj.pqr", 519, -5, -24.908285, -0.40860995],
    ["1afs_amber.pqr.gz", 10524, 2, -629.338685, -0.06566673],
    ["1a2c.pqr.gz", 5313, -4, -347.894626, -0.10929087],
] {
    let atoms = read(`${data}/msm/${known[0]}`);
    assert(atoms.len == known[1] && abs(atoms.charge.sum() - known[2].e) < 1e-3.e, known[0]);
    let msm = simulation().add("msm", #{ atoms: atoms, points: cases::points([[0, 0, 0]]), method: "exact" });
    let errors = || [msm.energy().value("e^2/A") - known[3], msm.point_potential[0].value("e/A") - known[4]];
    assert(abs(errors.call()[0]) < 1e-6 && abs(errors.call()[1]) < 1e-8, `${known[0]}: ${errors.call()}`);
    msm.method = "multilevel";
    for tolerance in [1e-3, 1e-5] {
        msm.tolerance = tolerance;
        cases::no_fallback(msm, "atoms");
        cases::no_fallback(msm, "points");
        assert(abs(errors.call()[0] / known[3]) < tolerance && abs(errors.call()[1] / known[4]) < tolerance, `${known[0]}: ${errors.call()}`);
    }
}

// large
// Values from an independent double-precision sum.
import "shared/cases" as cases;
let data = param("data", (), "");

for known in [["watdyn", -5.706122e-5, 1e-11], ["tip125_tric_C36", 0.04031825, 1e-8]] {
    let frames = read(`${data}/msm/${known[0]}.dcd`);
    let atoms = table(frames[0].position).with_column("charge", read(`${data}/msm/${known[0]}.psf`).charge);
    let msm = simulation().add("msm", #{ atoms: atoms, origin: [0, 0, 0].nm, counts: 1, method: "exact" });
    for frame in frames {
        msm.position = frame;
        msm.accumulate();
    }
    assert(frames.len == 10 && abs(msm.mean.max().value("e/A") - known[1]) < known[2], `${known[0]}: ${msm.mean.max()}`);
}
assert((read(`${data}/msm/ten_atoms.xtc`)[-1].position[-1] - 9.nm).abs().max() < 1e-3.nm);
assert(read(`${data}/msm/1fas.cif.gz`).where("protein and name CA").len == 61);

for known in [[#{ kappa: 0.127 / 1.angstrom }, 0.01502537], [#{ distance_dependent: true }, 0.00970778]] {
    for setting in [["exact", 1e-6], ["multilevel", 1e-3], ["multilevel", 1e-5]] {
        let msm = simulation().add("msm", known[0] + #{ atoms: read(`${data}/msm/fas2.pqr`), points: cases::points([[0, 0, 0]]), method: setting[0], tolerance: setting[1] });
        assert(abs(msm.point_potential[0].value("e/A") / known[1] - 1) < setting[1], `${known}, ${setting}`);
    }
}

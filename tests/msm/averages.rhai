// slow when emulated
// Statistics over frames, against each frame's own sum.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let atoms = cases::water(2);
let start = stack([atoms.x, atoms.y, atoms.z]);
let out = trajectory_writer("t.dcd");
for frame in 0..5 {
    out.add(start * (1 + 0.01 * frame) + random(start.shape).angstrom, [9, 9, 9].angstrom * (1 + 0.01 * frame));
}
out.close();

for periodic in ["none", "xyz"] {
    let medium = #{ atoms: atoms, periodic: periodic, cell: if periodic != "none" { [9, 9, 9].angstrom } };
    let msm = simulation().add("msm", medium + #{ origin: [1, 1, 1].angstrom, spacing: 1.angstrom, counts: [5, 4, 3], method: "multilevel", tolerance: 1e-5, reference: reference });
    let nodes = msm.potential.positions().reshape([60, 3]);
    let maps = [];
    for frame in read(output("t.dcd")) {
        msm.position = frame;
        medium.atoms = table(frame.position).with_column("charge", atoms.charge);
        let stretch = 1;
        if periodic != "none" {
            // The map keeps its fractional coordinates.
            msm.cell_vectors = frame.cell;
            medium.cell = frame.cell;
            stretch = 1 + 0.01 * frame.index;
        }
        assert(msm.accumulate() == frame.index + 1);
        maps.push(simulation().add("msm", medium).exact_at(nodes * stretch).potential);
    }
    for pair in [["mean", "mean", 1], ["deviation", "sd", sqrt(4 / 5)], ["minimum", "min", 1], ["maximum", "max", 1]] {
        assert(cases::error(msm[pair[0]].flatten(), pair[2] * maps.along(0, pair[1])) < 1e-5, `${periodic}: ${pair[0]}`);
    }
    assert((msm.mean.spacing == 1.angstrom).all());
    msm.reset_average();
    assert(msm.accumulate() == 1 && msm.deviation.max() == 0.V);
}

// Two charges 5 Å apart: every output has a closed form. 1 e²/Å is 332.063713 kcal/mol.
import "shared/cases" as cases;
let reference = param("reference", false, "");

for setting in [["exact", 1e-8], ["multilevel", 1e-3], ["multilevel", 1e-5]] {
    let msm = simulation().add("msm", #{
        atoms: cases::charges([[1, 1, 1], [4, 5, 1]], [2, -1]),
        points: cases::points([[1, 1, 13], [1, 1, 1]]),
        origin: [1, 1, 13].angstrom, counts: [1, 1, 2],
        method: setting[0], tolerance: setting[1], reference: reference,
    });
    let close = |ours, right| cases::error(array(ours), array(right)) <= setting[1];
    assert(close.call(msm.energy().value("kcal/mol"), -0.4 * 332.063713));
    assert(close.call(msm.atom_energy.value("e^2/A"), [-0.2, -0.2]));
    assert(close.call(msm.atom_potential.value("e/A"), [-0.2, 0.4]));
    // They attract, with 2/25 along (3, 4, 0)/5.
    assert(close.call(msm.force.value("kcal/mol/A") / 332.063713, [[0.048, 0.064, 0], [-0.048, -0.064, 0]]));
    // A point on an atom sees only the other.
    assert(close.call(msm.point_potential.value("e/A"), [2 / 12 - 1 / 13, -0.2]));
    assert(close.call(msm.point_field[1].value("e/A^2"), [0.024, 0.032, 0]));
    // The map's first value is at its origin, and not half a voxel from it.
    assert(close.call(msm.potential[0][0][0].value("e/A"), 2 / 12 - 1 / 13));
    assert(msm.plan("atoms").method == setting[0]);
}

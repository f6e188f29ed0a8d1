// slow when emulated
// Lattice sums with published values, in e/Å.
import "shared/cases" as cases;
let reference = param("reference", false, "");

let corner = arange(8);
let cube = stack([corner % 2, floor(corner / 2) % 2, floor(corner / 4)]);
let salt = cases::charges(cube, 1 - 2 * (cube.along(1, "sum") % 2));
let one = cases::charges([[0.3, -5.2, 7.1]], [1]);
// Rock salt's primitive cell is triclinic.
let primitive = cases::charges([[0, 0, 0], [1, 0, 0]], [1, -1]);

for known in [
    [salt, "xyz", [2, 2, 2], -1.747564595],
    [primitive, "xyz", [[0, 1, 1], [1, 0, 1], [1, 1, 0]], -1.747564595],
    [salt[0..4], "xy", [2, 2, 2], -1.615542627],
    [primitive, "xy", [[1, 1, 0], [2, 0, 0], [0, 0, 1]], -1.615542627],
    [salt[0..2], "x", [2, 2, 2], -1.386294361],
    [one, "xyz", [1, 1, 1], -2.837297480],
    [one, "xz", [1, 1, 1], -3.900264920],
    [one, "y", [1, 1, 1], -0.231863031],
] {
    for setting in [["exact", 4e-9], ["multilevel", 1e-3], ["multilevel", 1e-5]] {
        let msm = simulation().add("msm", #{
            atoms: known[0], periodic: known[1], cell: known[2].angstrom, method: setting[0], tolerance: setting[1], reference: reference,
        });
        let found = msm.atom_potential[0].value("e/A");
        assert(abs(found / known[3] - 1) < setting[1], `${known[1]}, ${setting}: ${found} and not ${known[3]}`);
        assert(msm.plan("atoms").method == setting[0], `${known[1]}, ${setting}: ${msm.plan("atoms")}`);
    }
}

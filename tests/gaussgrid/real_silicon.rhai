// large
// Two atoms of silicon, one of them displaced, against CP2K 2023.1 with its own data files.
import "shared/cases" as cases;
let data = param("data", "", "The folder of real files");
let silicon = simulation().add("dft", #{
    atoms: table(#{ element: ["Si", "Si"], x: [0, 1.4].angstrom, y: [0, 1.3575].angstrom, z: [0, 1.3575].angstrom }),
    cell: (2.715 * array([[0, 1, 1], [1, 0, 1], [1, 1, 0]])).angstrom, cutoff: 200.Ry, rel_cutoff: 60.Ry,
    basis_file: `${data}/gaussgrid/BASIS_SETS`, basis: "DZVP-GTH", potential_file: `${data}/gaussgrid/GTH_POTENTIALS`,
});
cases::check("the energy", abs(silicon.energy().value("Ha") + 7.26266752), 2e-6);
// That value has 1.6e-6 Ha of screening error. This is CP2K's with EPS_DEFAULT 1e-16.
cases::check("the unscreened energy", abs(silicon.energy().value("Ha") + 7.26266585), 2e-7);
cases::check("the force", abs(silicon.force[0].x.value("Ha/bohr") - 0.024834), 1e-5);
cases::check("the stress", abs(silicon.stress().value("GPa") - array([[44.99, 0, 0], [0, 45.24, -2.17], [0, -2.17, 45.24]])).max(), 0.01);

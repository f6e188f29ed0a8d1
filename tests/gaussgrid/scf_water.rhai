// large
// A water molecule against CP2K 2023.1.
import "shared/cases" as cases;
let water = |settings| simulation().add("dft", #{
    atoms: table(#{ element: ["O", "H", "H"], x: [0, 0, 0].angstrom, y: [0, 0.7572, -0.7572].angstrom, z: [0.1173, -0.4692, -0.4692].angstrom }),
    cell: [6, 6, 6].angstrom,
    basis_file: "../../scripts/gaussgrid/shared/basis.txt", potential_file: "../../scripts/gaussgrid/shared/potentials.txt",
} + settings);

let pade = water.call(#{ basis: "TZV2P-GTH", cutoff: 280.Ry, rel_cutoff: 30.Ry, tolerance: 1e-7.Ha });
cases::check("the energy", abs(pade.energy().value("Ha") + 17.17854457), 2e-6);
cases::check("the Hartree energy", abs(pade.energies().hartree.value("Ha") - 17.93952831), 2e-6);
cases::check("the exchange-correlation energy", abs(pade.energies().xc.value("Ha") + 4.13071314), 2e-6);
let right = array([[0, 0, 0.012928], [0, 0.010674, -0.007434], [0, -0.010674, -0.007434]]);
cases::check("the forces", abs(pade.force.array().value("Ha/bohr") - right).max(), 1e-5);

let pbe = water.call(#{ basis: "DZVP-MOLOPT-SR-GTH", functional: "pbe", cutoff: 400.Ry, rel_cutoff: 60.Ry });
cases::check("PBE's energy", abs(pbe.energy().value("Ha") + 17.21876650), 2e-6);
cases::check("PBE's force", abs(pbe.force[0].z.value("Ha/bohr") - 0.014365), 1e-5);

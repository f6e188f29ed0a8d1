// Files of each writer, against densities from IOData's reading of them, and PySCF's other fields.
let data = param("data", (), "");
let points = table(#{ x: [0.3, -0.9].bohr, y: [0.2, 0.4].bohr, z: [0.5, 1.1].bohr });
let open = |name| simulation().add("orbitals", #{ wavefunction: `${data}/gaussgrid/molden/${name}.molden.gz`, points: points });

for own in [
    ["nh3_molden_pure", "Molden", 10, 0.71781563, 0.15516836],
    ["nh3_molden_cart", "Molden", 10, 0.71870913, 0.15534508],
    ["nh3_molpro2012", "Molden", 10, 0.71782624, 0.15516693],
    ["nh3_orca", "ORCA", 10, 0.71782445, 0.15516653],
    ["nh3_psi4", "Psi4 before 1.0", 10, 0.71782446, 0.15516653],
    ["nh3_psi4_1.0", "Psi4 1.0 or CP2K", 10, 0.71781371, 0.15516922],
    ["nh3_turbomole", "Turbomole", 10, 0.71784492, 0.15516745],
    ["h2o_psi4_1.3.2_6-31G_d_cart", "Psi4 up to 1.3.2", 10, 0.03749291, 0.00075622],
    ["h2o_ccpvdz_cfour", "CFOUR", 4, 0.51887397, 0.06316342],
    ["he2_ghost_psi4_1.0", "Molden", 2, 0.10395223, 0.08716578],
    ["F", "Psi4 before 1.0", 9, 1.09223445, 0.08673194],
    ["orca_cuh_cc_pvqz_pure", "ORCA", 30, 4.79778330, 0.13957388],
] {
    let molecule = open.call(own[0]);
    let summary = molecule.summary();
    assert(summary.conventions == own[1] && abs(summary.electrons - own[2]) < 1e-9, `${own[0]}: ${summary}`);
    assert(abs(molecule.density.value("1/bohr^3") - [own[3], own[4]]).max() < 1e-7, `${own[0]}: ${molecule.density.array()}`);
}

let ammonia = open.call("nh3_molden_pure");
let found = [ammonia.laplacian[1].value("1/bohr^5"), ammonia.tau[1].value("Ha/bohr^3"), ammonia.elf[1], ammonia.esp[1].value("Ha/e")];
assert(abs(array(found) - [0.14044996, 0.12986307, 0.92526977, 0.22866839]).max() < 1e-7, `${found}`);
assert(open.call("F").summary().unpaired == 1 && open.call("he2_ghost_psi4_1.0").atoms().charge[0] == 0.e);

// Poisson's equation ties the potential of shells up to h to their density.
let step = 0.004;
let star = array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]]) * step + [-0.9, 0.4, 1.1];
points = table(star.bohr);
let copper = open.call("orca_cuh_cc_pvqz_pure");
let esp = copper.esp.value("Ha/e");
assert(abs((esp.sum() - 7 * esp[0]) / step ** 2 / (4 * PI()) - 0.13957388) < 1e-5);

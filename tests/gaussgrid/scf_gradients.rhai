// large
// The SCF's forces and stress against finite differences of its energy.
import "shared/cases" as cases;
let exact = #{ tolerance: 1e-9.Ha, eps: 1e-18 };

let engine = cases::scf(exact + #{ cell: cases::skewed(), functional: "pbe", counts: [[32, 27, 36], [18, 16, 20]] });
engine.external_potential = (0.1 * random([32, 27, 36], 1)).Ha;
let stress = engine.stress();
cases::check_force(engine, "position", engine.force.array(), 1e-4, 1e-6);
let cell = cases::skewed();
for pick in [[0, 0], [1, 1], [2, 1], [0, 2]] {
    let right = -cases::by_strain(engine, cell, pick, 1e-5) / dot(cell[0], cross(cell[1], cell[2]));
    cases::check(`stress ${pick}`, abs(right - stress[pick[0]][pick[1]]) / abs(stress).max(), 1e-6);
}

// An ion in open space, among charges of which one is bare and one lies on an atom.
let charges = table(#{ x: [3, 0.3, -2].bohr, y: [0, 0.2, -3].bohr, z: [5, 7.7, 9].bohr, charge: [0.4, -0.1, -0.5].e, charge_radius: [0, 1, 0.7].bohr });
let ion = cases::scf(exact + #{ cell: [12, 11, 11].bohr, cutoff: 100.Ry, rel_cutoff: 40.Ry, boundary: "isolated", net_charge: 2.e, charges: charges });
let forces = [ion.force.array(), ion.charge_force.array()];
cases::check_force(ion, "position", forces[0], 1e-4, 1e-6);
cases::check_force(ion, "charge_position", forces[1], 1e-4, 1e-6);

// An even potential shifts the orbitals by itself, and the energy by itself times the charge.
let before = [ion.energy(), ion.orbitals().energy];
ion.external_potential = 0.25.Ha;
cases::check("the shifted energy", abs(ion.energy() - before[0] + 0.5.Ha).value("Ha"), 1e-7);
cases::check("the shifted orbitals", abs(ion.orbitals().energy - before[1] - 0.25.Ha).max().value("Ha"), 1e-6);

// From afar, the ion is a point: a charge q at R has the energy 2q/R, and the dipole's share is the same on both sides.
let far = table(#{ x: [300, -300].bohr, y: [0.2, 0.2].bohr, z: [7.7, 7.7].bohr, charge: [1, 1].e });
let among = cases::scf(exact + #{ cell: [12, 11, 11].bohr, boundary: "isolated", net_charge: 2.e, charges: far });
cases::check("the far charges", abs(among.energies().external.value("Ha") - 4 / 300), 1e-6);

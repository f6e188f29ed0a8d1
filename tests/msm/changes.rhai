// slow when emulated
// Results follow the inputs, and forces are the energy's slope.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let atoms = cases::water(3);
let msm = simulation().add("msm", #{ atoms: atoms, counts: 8, points: cases::points([[0, 0, 0]]), method: "multilevel", tolerance: 1e-5, reference: reference });

let force = msm.force[4].y;
let energies = [];
for shift in [1e-4, -2e-4] {
    msm.position[4].y += shift.angstrom;
    energies.push(msm.energy());
}
assert(abs((energies[1] - energies[0]) / 2e-4.angstrom / force - 1) < 1e-6);

// Out of the box that the plans covered.
msm.potential.compute();
msm.point_potential.compute();
atoms.x[0] = -30.angstrom;
atoms.charge *= -2;
msm.position = stack([atoms.x, atoms.y, atoms.z]);
msm.charge = atoms.charge;
msm.point_position = [0, 90, 0].angstrom;
assert(cases::error(msm.potential.flatten(), cases::coulomb(atoms, msm.potential.positions()).potential) < 1e-5);
assert(cases::error(msm.atom_field, cases::coulomb(atoms, msm.position).field) < 1e-5);
assert(cases::error(msm.point_potential, cases::coulomb(atoms, msm.point_position).potential) < 1e-5);

for targets in ["map", "atoms", "points"] {
    cases::no_fallback(msm, targets);
}

// Far from charges that cancel, the plan that served for like charges is too coarse.
let index = arange(216);
let sites = stack([index % 6, floor(index / 6) % 6, floor(index / 36)]);
let salt = cases::charges(2.82 * sites, 1 - 2 * (sites.along(1, "sum") % 2));
let far = simulation().add("msm", #{ atoms: salt.with_column("charge", 1.e), origin: [60, 0, 0].angstrom, counts: 4, reference: reference, method: "multilevel" });
far.potential.compute();
far.charge = salt.charge;
assert(cases::error(far.potential.flatten(), cases::coulomb(salt, far.potential.positions()).potential) < 1e-3);

msm.counts = [2, 3, 4];
msm.method = "exact";
assert(msm.potential.shape == [2, 3, 4] && cases::error(msm.potential.flatten(), cases::coulomb(atoms, msm.potential.positions()).potential) < 1e-13);

// Screened potentials are hardest far away, so points that retreat are measured again.
let screened = simulation().add("msm", #{ atoms: cases::water(2), points: random([40, 3], 1) * 60.angstrom, kappa: 0.3 / 1.angstrom, method: "multilevel", reference: reference });
screened.point_potential.compute();
screened.point_position = (45 + 5 * random([40, 3], 2)).angstrom;
assert(cases::error(screened.point_potential, cases::summed(cases::water(2), screened.point_position, |r| exp(-0.3 * r) / r)) < 1e-3);

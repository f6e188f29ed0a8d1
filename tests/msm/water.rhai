// large
// W32, with values from an independent program.
import "shared/cases" as cases;
let atoms = cases::water(32);
assert((stack([atoms.x, atoms.y, atoms.z])[[0, -1]] - [[1.625, 1.793, 2.004], [98.618, 97.293, 98.787]].angstrom).abs().max() < 1e-9.angstrom);

let msm = simulation().add("msm", #{ atoms: atoms, points: cases::points([[0, 0, 0], [80.5, 89, 80]]), method: "exact" });
assert((msm.point_potential.value("e/A") - [-0.0157859, -0.0641981]).abs().max() < 1e-7);

// The force on some atoms, which no plan was checked against.
let picked = floor(random(300) * atoms.len);
let exact = msm.exact_at(atoms[picked]);
msm.method = "auto";
for tolerance in [1e-3, 1e-5] {
    msm.tolerance = tolerance;
    cases::no_fallback(msm, "atoms");
    assert(cases::error(msm.atom_potential[picked], exact.potential) < tolerance);
    assert(cases::error(msm.atom_field[picked], stack([exact.field_x, exact.field_y, exact.field_z])) < tolerance);
}

let cube = simulation().add("msm", #{ atoms: atoms, points: cases::points([[0, 0, 0], [80.5, 89, 80]]), periodic: "xyz", cell: [100, 100, 100].angstrom, method: "exact" });
assert((cube.point_potential.value("e/A") - [0.078156, 0.027692]).abs().max() < 1e-6);
cube.method = "multilevel";
for tolerance in [1e-3, 1e-5] {
    cube.tolerance = tolerance;
    assert(cases::error(cube.point_potential.value("e/A"), array([0.078156, 0.027692])) < max(tolerance, 2e-5));
    cases::no_fallback(cube, "points");
}

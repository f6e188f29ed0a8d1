// slow when emulated
// Smeared charges and all-electron bases, against closed forms and finite differences.
import "shared/cases" as cases;

// One electron in a Gaussian of exponent 1, and a charge like it 2 bohr away: E = −erf(R/√2)/R.
let way = array([2, -1, 2]) / 3;
let charge = #{ x: [4 / 3].bohr, y: [-2 / 3].bohr, z: [4 / 3].bohr, charge: [1].e, charge_radius: [1].bohr };
let engine = cases::engine(#{
    atoms: table(#{ element: ["H"], x: [0].bohr, y: [0].bohr, z: [0].bohr }), cell: [20, 20, 20].bohr, charges: table(charge),
    basis_file: cases::file("wide.txt", "H wide\n1\n1 0 0 1 1\n0.5 1\n"), basis: "wide",
});
engine.density_matrix = [[1]];
cases::check("the energy", abs(engine.energy().value("Ha") + 0.4772498681), 1e-10);
cases::check("the force", abs(engine.force.flatten().value("Ha/bohr") - 0.1846339675 * way).max(), 1e-10);
cases::check("the charge's force", abs(engine.charge_force.flatten().value("Ha/bohr") + 0.1846339675 * way).max(), 1e-10);
engine.charge = -2.e;
cases::check("another charge", abs(engine.energy().value("Ha") - 2 * 0.4772498681), 1e-9);

// The same potential on the grid.
let middle = table(#{ element: ["H"], x: [6].bohr, y: [6].bohr, z: [6].bohr });
let engine = cases::engine(#{ atoms: middle, cell: [12, 12, 12].bohr, basis_file: output("wide.txt"), basis: "wide", counts: [[36, 36, 36]], levels: 1 });
engine.density_matrix = [[1]];
// The mean of exp(−s²r²) over s from 0 to 1 is erf(r)/r times √π/2.
let squares = (engine.potential.positions().value("bohr") - 6 - 2 * way).norm() ** 2;
let potential = 0 * squares;
for node in 0..=100 { potential += exp(-squares * (node / 100) ** 2) * if node % 100 == 0 { 1 } else { 2 + 2 * (node % 2) }; }
engine.potential = (-potential / 150 / sqrt(PI())).Ha;
cases::check("the energy on the grid", abs(engine.energy().value("Ha") + 0.4772498681), 1e-9);
cases::check("the force on the grid", abs(engine.force.flatten().value("Ha/bohr") - 0.1846339675 * way).max(), 1e-9);

// Eleven charges fill one vector and part of the next. One is bare, and one lies on an atom.
let atoms = cases::scf_settings(#{}).atoms;
let charges = table((6 * random([11, 3], 3) + [-3, -3, 4.5]).bohr);
charges.charge = (random([11], 4) - 0.5).e;
charges.charge_radius = (arange(11) / 8).bohr;
for axis in ["x", "y", "z"] { let column = charges[axis]; column[9] = atoms[axis][0]; charges[axis] = column; }
for basis in ["core", "high"] {
    let engine = cases::engine(#{ atoms: if basis == "high" { atoms[1..3] } else { atoms }, cell: [14, 14, 14].bohr, basis: basis, charges: charges, eps: 1e-20 });
    engine.density_matrix = random(engine.density_matrix.shape, 1) - 0.5;
    let forces = [engine.force.array(), engine.charge_force.array()];
    cases::check("the sum of the forces", abs(forces[0].along(0, "sum") + forces[1].along(0, "sum")).max() / abs(forces[0]).max(), 1e-12);
    cases::check_force(engine, "position", forces[0], 1e-5, 1e-7);
    cases::check_force(engine, "charge_position", forces[1], 1e-5, 1e-7);
}

// An s function of exponent α in the wave cos G·r has the energy cos(G·A) exp(−G²/8α), however tight it is.
for exponent in [4, 40, 4000] {
    let engine = cases::engine(#{
        atoms: table(#{ element: ["H"], x: [0.31].bohr, y: [-0.22].bohr, z: [7.9].bohr }), cell: cases::skewed(), all_electron: true,
        basis_file: cases::file("tight.txt", `H tight${"\n"}1${"\n"}1 0 0 1 1${"\n"}${exponent} 1`), basis: "tight",
    });
    engine.density_matrix = [[1]];
    let cell = cases::skewed().value("bohr");
    let wave = 2 * PI() * (cross(cell[1], cell[2]) + cross(cell[0], cell[1])) / dot(cell[0], cross(cell[1], cell[2]));
    engine.potential = cos(dot(engine.potential.positions().value("bohr"), wave)).Ha;
    let phase = dot(wave, array([0.31, -0.22, 7.9]));
    let height = exp(-dot(wave, wave) / (8 * exponent));
    cases::check(`exponent ${exponent}`, abs(engine.energy().value("Ha") - height * cos(phase)), 1e-8);
    cases::check(`its force`, abs(engine.force.flatten().value("Ha/bohr") - height * sin(phase) * wave).max(), 1e-7);
}

// With a core, the density still holds all electrons, collocation is the adjoint, and the gradients are the energy's.
let engine = cases::engine(#{ cell: cases::skewed(), basis: "core", eps: 1e-18, rel_cutoff: 40.Ry });
engine.density_matrix = random(engine.density_matrix.shape, 1);
let volume = engine.summary().levels.volume[0];
cases::check("the electrons", abs(engine.density.sum() * volume / engine.electrons() - 1), 1e-8);
cases::check("the norms", abs(array([0, 1, 2, 5, 10].map(|row| engine.overlap_matrix[row][row])) - 1).max(), 1e-5);
let counts = engine.potential.shape;
engine.potential = (cos(2 * PI() * (arange(counts[0]).reshape([counts[0], 1, 1]) / counts[0] + arange(counts[2]) / counts[2])) + zeros(counts)).Ha;
let energy = engine.energy();
cases::check("the adjoint", abs((engine.density * engine.potential).sum() * volume / energy - 1), 1e-11);
let virial = engine.virial();
cases::check_force(engine, "position", engine.force.array(), 1e-4, 1e-6);
for pick in [[0, 0], [2, 1], [0, 2]] {
    let right = if pick[0] == pick[1] { energy } else { 0.Ha } - cases::by_strain(engine, cases::skewed(), pick, 1e-6);
    cases::check(`virial ${pick}`, abs(right - virial[pick[0]][pick[1]]) / abs(virial).max(), 1e-6);
}

let engine = cases::engine(#{ atoms: atoms, cell: [14, 14, 14].bohr, charges: charges });
engine.position = engine.position + array([[0, 0, 0], [0, 0, 0], [14, 0, 0]]).bohr;
cases::refused("atoms 1 and 3 are 1.8", || engine.energy());
cases::refused("no virial with `charges`", || engine.virial());
cases::refused("`charges` needs the operator density", || engine.operator = "tau");
cases::refused("the charges must be finite", || engine.charge = 1e9.e);
assert((engine.charge == charges.charge).all());

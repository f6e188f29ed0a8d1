// slow when emulated
// The Hartree and exchange-correlation potentials of a Gaussian of exponent 2, against closed forms.
import "shared/cases" as cases;

// Near a corner, so that the density wraps round the cell.
let atom = table(#{ element: ["H"], x: [0.3].bohr, y: [-0.2].bohr, z: [0.1].bohr });
let gaussian = |settings| {
    let engine = cases::engine(#{ atoms: atom, basis: "bare", levels: 1 } + settings);
    engine.density_matrix = [[1]];
    engine
};
let alone = 1 / sqrt(PI());
let side = 9.0;
// Wigner's constants for a charge in its background, on the simple cubic and the face-centred cubic lattice.
let lattices = [[[[1, 0, 0], [0, 1, 0], [0, 0, 1]], 2.837297479480620, 1], [[[0, 1, 1], [1, 0, 1], [1, 1, 0]], 4.584862074113828 / 2, 2]];
for lattice in lattices {
    let engine = gaussian.call(#{ cell: (side * array(lattice[0])).bohr, counts: [[36, 39, 40].map(|count| count + 8 * lattice[2] - 8)] });
    let right = alone - lattice[1] / (2 * side) + PI() / (2 * lattice[2] * side ** 3);
    cases::check("the periodic energy", abs(engine.hartree_energy().value("Ha") - right), 1e-11);
    engine.boundary = "isolated";
    cases::check("the isolated energy", abs(engine.hartree_energy().value("Ha") - alone), 1e-10);
    // Beyond the Gaussian, the potential is that of a point.
    let distances = (engine.density.positions() - array([0.3, -0.2, 0.1]).bohr).norm().flatten().value("bohr");
    let beyond = (distances > 3.3) & (distances < 4);
    cases::check("the isolated potential", abs(engine.hartree_potential.flatten().value("Ha")[beyond] * distances[beyond] - 1).max(), 1e-7);
}

// Two of them that are more than half the cell apart stay so, and are a pair only if they leave no room as given.
for own in [[12, 12], [19, 3]] {
    let pair = table(#{ element: ["H", "H"], x: [0, own[0]].bohr, y: [0, 0].bohr, z: [0, 0].bohr });
    let engine = cases::engine(#{ atoms: pair, basis: "bare", boundary: "isolated", cell: [22, 9, 9].bohr, counts: [[64, 27, 27]], levels: 1 });
    engine.density_matrix = [[1, 0], [0, 1]];
    cases::check("a pair", abs(engine.hartree_energy().value("Ha") - 2 * alone - 1 / own[1]), 1e-4);
}

// The energies are libxc's LDA_XC_TETER93 and PBE, by radial quadrature. Its PBE has more digits in two constants.
for own in [["pade", -0.4369298148, 1e-8], ["pbe", -0.4681547640, 2e-6]] {
    let engine = gaussian.call(#{ cell: (1.3 * cases::skewed()), counts: [[54, 45, 60]], functional: own[0] });
    cases::check(own[0], abs(engine.xc_energy().value("Ha") - own[1]), own[2]);
}

// Each potential's matrix is the derivative of its energy.
for functional in ["pade", "pbe"] {
    let engine = cases::engine(#{ cell: cases::skewed(), functional: functional });
    let vector = random([11, 1], 1) - 0.5;
    let matrix = vector * vector.transpose() + select(arange(11).reshape([11, 1]) == arange(11), 0.3, 0);
    let way = random([11, 11], 2) - 0.5;
    let ends = [1, -1].map(|sign| { engine.density_matrix = matrix + sign * 1e-5 * way; engine.hartree_energy() + engine.xc_energy() });
    engine.density_matrix = matrix;
    engine.potential = engine.hartree_potential + engine.xc_potential;
    cases::check(`${functional}'s matrix`, abs((ends[0] - ends[1]) / 2e-5 - (engine.potential_matrix * way).sum()).value("Ha"), 1e-7);
}

cases::refused("needs the operator density", || cases::engine(#{ operator: "tau" }).hartree_energy());
cases::refused("of an all-electron basis", || cases::engine(#{ basis: "core" }).xc_potential.max());
cases::refused("on each side of the isolated system", || cases::engine(#{ boundary: "isolated", cell: [4, 9, 9].bohr }).hartree_energy());

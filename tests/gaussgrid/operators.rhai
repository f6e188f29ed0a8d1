// slow when emulated
// All 35 operators against their definitions, evaluated point by point from closed forms.
import "shared/cases" as cases;

// The derivative of this order of x^n exp(−ax²).
fn line(x, n, a, order) {
    if order == 0 { return x ** n * exp(-a * x * x); }
    let higher = -2 * a * line(x, n + 1, a, order - 1);
    if n == 0 { higher } else { higher + n * line(x, n - 1, a, order - 1) }
}

// A function, given as terms [factor, nx, ny, nz], differentiated along each of some axes.
fn value(terms, offset, a, axes) {
    let sum = 0;
    for term in terms {
        let product = term[0];
        for k in 0..3 { product *= line(offset[k], term[k + 1], a, axes.filter(|axis| axis == k).len); }
        sum += product;
    }
    sum
}

// Sums of each atom's normalised functions, in CP2K's order: s, y, z, x; and xy, yz, 2z² − x² − y², xz, x² − y².
let u = [0.7, -0.4, 0.9, 0.3];
let w = [0.5, -0.8, 0.6, 0.2, -0.9];
let s = (2.6 / PI()) ** 0.75;
let p = s * sqrt(5.2);
let d = (3.4 / PI()) ** 0.75 * 6.8;
let ring = d * w[2] / sqrt(12);
let first = [[s * u[0], 0, 0, 0], [p * u[1], 0, 1, 0], [p * u[2], 0, 0, 1], [p * u[3], 1, 0, 0]];
let second = [
    [d * w[0], 1, 1, 0], [d * w[1], 0, 1, 1], [2 * ring, 0, 0, 2], [d * w[3], 1, 0, 1],
    [d * w[4] / 2 - ring, 2, 0, 0], [-d * w[4] / 2 - ring, 0, 2, 0],
];
let matrix = zeros([9, 9]);
for i in 0..4 { matrix[i] = concat(zeros(4), u[i] * array(w)); }

let atoms = table(#{ element: ["H", "O"], x: [5.6, 6.3].bohr, y: [5.9, 6.4].bohr, z: [6.2, 5.7].bohr });
for cell in [array([12.0, 12.5, 13.0]), array([[12.0, 0.4, 0], [1.0, 12.5, 0.3], [-0.7, 0.9, 13.0]])] {
    let engine = cases::engine(#{
        atoms: atoms, cell: cell.bohr, basis: "single", levels: 1, counts: [[27, 26, 28]], eps: 1e-22, symmetric: false,
    });
    engine.density_matrix = matrix;
    let places = engine.density.positions().value("bohr");
    let from = |atom| [places.x - atom.x.value("bohr"), places.y - atom.y.value("bohr"), places.z - atom.z.value("bohr")];
    let from_a = from.call(atoms[0]);
    let from_b = from.call(atoms[1]);
    let a = |axes| value(first, from_a, 1.3, axes);
    let b = |axes| value(second, from_b, 1.7, axes);
    let a0 = a.call([]);
    let b0 = b.call([]);
    let right = [[100, "density", a0 * b0]];
    let tau = 0;
    for i in 0..3 {
        let x = "xyz"[i];
        let left = a.call([i]) * b0;
        let other = a0 * b.call([i]);
        let slopes = a.call([i]) * b.call([i]);
        let next = (i + 1) % 3;
        tau += slopes / 2;
        for j in 0..3 { right.push([411 + 10 * i + j, `current_${x}_moment_${"xyz"[j]}`, from_b[j] * (other - left)]); }
        right.push([301 + i, `current_${x}`, other - left]);
        right.push([501 + i, `gradient_${x}`, other + left]);
        right.push([601 + i, `slopes_${x}`, slopes]);
        right.push([701 + i, `curvatures_${x}${"xyz"[next]}`, a.call([i, next]) * b.call([i, next])]);
        right.push([801 + i, `curvatures_${x}${x}`, a.call([i, i]) * b.call([i, i])]);
        right.push([901 + i, `move_a_${x}`, -left]);
        right.push([904 + i, `move_b_${x}`, -other]);
        right.push([1001 + i, `core_${x}`, 2.6 * from_a[i] * a0 * b0]);
    }
    right.push([200, "tau", tau]);
    assert(right.len == 35);

    let potential = random([27, 26, 28], 3);
    let volume = engine.summary().levels.volume[0].value("bohr^3");
    for method in ["fast", "exact"] {
        engine.method = method;
        for own in right {
            engine.operator = if method == "fast" { own[1] } else { own[0] };
            cases::check(`${own[1]} ${method}`, cases::error(cases::bare(engine.density.array()), own[2]), 1e-12);
            engine.potential = potential.with_unit(engine.potential.unit);
            let error = engine.energy().value("Ha") / volume - (potential * own[2]).sum();
            cases::check(`${own[1]} ${method}, integrated`, abs(error) / abs(own[2]).sum(), 1e-12);
        }
    }
}

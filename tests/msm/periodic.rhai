// slow when emulated
// Multilevel summation against Ewald's, which madelung.rhai checks; and Ewald's against image sums.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let water = cases::water(2);
// Unwrapped, and with a net charge.
water.x[0] += 300.angstrom;
water.charge[1] += 1.e;
let skewed = [[18, 0, 0], [4, 17, 0], [-3, 5, 16]];

for system in [
    ["xyz", [20, 18, 19], 0], ["xyz", skewed, 0], ["xy", skewed, 0], ["xz", [30, 9, 2.5], 0], ["x", [[9, 9, 2], [0, 1, 0], [0, 0, 1]], 0],
    ["xyz", [7, 1.5, 30], 0.2], ["xy", [15, 15, 1], 0.3],
] {
    let parameters = #{
        atoms: water, periodic: system[0], cell: system[1].angstrom, kappa: system[2] / 1.angstrom,
        points: cases::points(random([9, 3], 7) * 12 - 3), origin: [-21, 1, 2].angstrom, spacing: 0.9.angstrom, counts: [9, 3, 4],
    };
    if system[0] == "x" {
        parameters.atoms.x[0] -= 300.angstrom;
    }
    let exact = simulation().add("msm", parameters + #{ method: "exact" });
    for tolerance in [1e-3, 1e-5] {
        let msm = simulation().add("msm", parameters + #{ method: "multilevel", tolerance: tolerance, lattice_spacing: 1.angstrom, reference: reference });
        for pair in [["potential", "map"], ["atom_potential", "atoms"], ["force", "atoms"], ["point_field", "points"]] {
            let error = cases::error(msm[pair[0]], exact[pair[0]]);
            assert(error < tolerance, `${system}: ${pair[0]} has an error of ${error} at ${tolerance}`);
            cases::no_fallback(msm, pair[1]);
        }
    }
    // The field is minus the potential's slope, with the open axes' closed forms too.
    let slope = exact.exact_at(cases::points([[1, 2, 3.0001], [1, 2, 2.9999], [1, 2, 3]]));
    assert(abs((slope.potential[1] - slope.potential[0]) / 2e-4.angstrom / slope.field_z[2] - 1) < 1e-6, `${system}`);
}

// Screened images fade, so they can simply be added up.
let index = arange(21 ** 2);
let images = cases::charges(stack([index % 21 - 10, floor(index / 21) - 10, zeros(index.len)]) * 5, zeros(index.len) + 1);
let probes = cases::points([[1, 2, 3], [0, 0, -9]]);
let sheet = simulation().add("msm", #{ atoms: images[[220]], periodic: "xy", cell: [5, 5, 5].angstrom, kappa: 0.7 / 1.angstrom, points: probes, method: "exact", reference: reference });
assert(cases::error(sheet.point_potential, cases::summed(images, sheet.point_position, |r| exp(-0.7 * r) / r)) < 1e-10);

// Far from a charged slab, the field is that of a uniform sheet: 2πσ.
sheet.kappa = 0 / 1.angstrom;
sheet.point_position = [0, 0, 40].angstrom;
assert(abs(sheet.point_field[0].z.value("e/A^2") - 2 * PI() / 25) < 1e-12);

// An automatic map is exactly one period, over which the potential averages to zero.
for cell in [[10.01, 10.01, 10.01], [10, 10, 10, 90, 90, 120], [0, 10, 0, 10, 0, 0, 0, 0, 10]] {
    let potential = simulation().add("msm", #{
        atoms: cases::charges([[0, 0, 0], [3, 1, 2]], [1, -1]), periodic: "xyz", cell: cell_vectors(cell), spacing: 1.angstrom,
        charge_shape: "gaussian", charge_radius: 2.angstrom, method: "exact", reference: reference,
    }).potential;
    assert(abs(potential.mean()) < 1e-6 * potential.rms(), `${cell}`);
}

// slow when emulated
// Each scheme meets its tolerance on water at its first try, through more than one level.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let atoms = cases::water(4);

for scheme in [[1e-2, 4, 4, "f32"], [2e-3, 6, 4, "f32"], [1e-3, 6, 5, "f32"], [3e-4, 6, 6, "f32"], [1e-4, 6, 8, "f32"], [1e-5, 8, 8, "f64"], [1e-6, 10, 10, "f64"]] {
    let msm = cases::check("water", #{
        atoms: atoms, points: cases::points(random([100, 3], 2) * 16 - 2),
        origin: [-1, -2, -1.5].angstrom, spacing: [1, 0.9, 0.8].angstrom, counts: [15, 18, 21],
        lattice_spacing: 1.angstrom, tolerance: scheme[0], reference: reference,
    });
    let plan = msm.plan();
    assert(plan.order == scheme[1] && plan.cutoff == scheme[2].angstrom && plan.levels.len > 1, `${plan}`);
    assert((reference || plan.precision == scheme[3]) && plan.error > 0 && plan.error < scheme[0], `${plan}`);
}
let finest = cases::check("beyond the schemes", #{ atoms: atoms, counts: 5, tolerance: 1e-12, reference: reference });
assert(finest.plan().method == "exact");

// slow when emulated
// Screening, permittivity and the shapes of charges, against their formulas.
import "shared/cases" as cases;
let reference = param("reference", false, "");
let atoms = cases::water(2);
// Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
let erf = |x| {
    let t = 1 / (1 + 0.3275911 * x);
    1 - t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-(x ** 2))
};

for law in [
    [#{ kappa: 0.127 / 1.angstrom, permittivity: 78.5 }, |r| exp(-0.127 * r) / r / 78.5],
    [#{ distance_dependent: true, permittivity: 3 }, |r| 1 / (3 * r ** 2)],
    [#{ charge_shape: "clamped", charge_radius: 1.5.angstrom, kappa: 0.5 / 1.angstrom }, |r| exp(-0.5 * max(r, 1.5)) / max(r, 1.5)],
    [#{ charge_shape: "sphere", charge_radius: 2.angstrom }, |r| select(r < 2, (3 - r ** 2 / 4) / 4, 1 / r)],
    [#{ charge_shape: "gaussian", charge_radius: 1.angstrom }, |r| erf.call(r) / r],
] {
    for setting in [["exact", 3e-6], ["multilevel", 1e-3], ["multilevel", 1e-5]] {
        let msm = simulation().add("msm", law[0] + #{
            atoms: atoms, origin: [-1.1, 0.2, 0.3].angstrom, spacing: 1.angstrom, counts: [9, 6, 7], method: setting[0], tolerance: setting[1], reference: reference,
        });
        let name = `${law[0]}, ${setting}`;
        assert(cases::error(msm.potential.flatten(), cases::summed(atoms, msm.potential.positions(), law[1])) < setting[1], name);
        assert(cases::error(msm.atom_potential, cases::summed(atoms, msm.position, law[1])) < setting[1], name);
        cases::no_fallback(msm, "map");
        cases::no_fallback(msm, "atoms");

        let nodes = msm.field.positions();
        let slope = cases::summed(atoms, nodes - [0, 1e-6, 0].angstrom, law[1]) - cases::summed(atoms, nodes + [0, 1e-6, 0].angstrom, law[1]);
        assert(cases::error(msm.field.y.flatten(), slope / 2e-6.angstrom) < max(setting[1], 1e-4), name);
    }
}

// A smeared charge is finite at its centre, where a point charge would be left out: 2β/√π.
let centre = simulation().add("msm", #{ atoms: atoms[[0]], points: atoms[[0]], charge_shape: "gaussian", charge_radius: 4.angstrom, reference: reference });
assert(abs(centre.point_potential[0].value("e/A") / -0.834 - 0.5 / sqrt(PI())) < 1e-12 && centre.atom_potential[0] == 0.V);

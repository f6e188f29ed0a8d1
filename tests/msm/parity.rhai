// With one plan, a path differs from the plain solver only by rounding, and repeats its own bits.
import "shared/cases" as cases;
let reference = param("reference", false, "");

for setting in [["f32", 3e-5], ["f64", 1e-12]] {
    let parameters = #{
        atoms: cases::water(5), points: cases::points(random([70, 3], 3) * 40 - 10),
        spacing: 0.75.angstrom, counts: [9, 17, 50], lattice_spacing: 1.angstrom,
        method: "multilevel", tolerance: 2e-3, precision: setting[0],
    };
    let msm = simulation().add("msm", parameters + #{ reference: reference });
    let plain = simulation().add("msm", parameters + #{ reference: true });
    for field in ["potential", "atom_potential", "force", "point_potential", "point_field"] {
        let first = msm[field].array();
        assert(cases::error(first, plain[field]) < setting[1], `${field} in ${setting[0]}: ${cases::error(first, plain[field])}`);
        msm.position = msm.position.array();
        assert((msm[field] == first).all(), `${field} changed`);
    }
}

// large
// A whole protein's map against the exact sum: at every node on a GPU, and at 20,000 on a CPU.
import "shared/cases" as cases;
let msm = simulation().add("msm", #{ atoms: read(`${param("data", (), "")}/msm/achbp.pqr.gz`) });

let picked = if device() == "cuda" { arange(msm.potential.size) } else { floor(random(20000) * msm.potential.size) };
let exact = if device() == "cuda" {
    msm.method = "exact";
    msm.potential.flatten()
} else {
    msm.exact_at(cases::points(msm.potential.positions().reshape([msm.potential.size, 3])[picked].value("Å"))).potential
};
msm.method = "auto";
for tolerance in [1e-3, 1e-5] {
    msm.tolerance = tolerance;
    let error = cases::error(msm.potential.flatten()[picked], exact);
    print(`achbp on ${device()} at ${tolerance}: error ${error.digits(2)} over ${picked.len} nodes`);
    assert(msm.plan().method == "multilevel" && error < tolerance);
}

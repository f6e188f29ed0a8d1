// The potential and field at all of W80's atoms, at a tolerance of 1e-4.
import "shared/timing" as timing;
import "shared/water" as water;

if !param("quick", false, "Leave this case out") {
    let atoms = water::water(80);
    let msm = simulation().add("msm", #{ atoms: atoms, tolerance: 1e-4 });
    let position = msm.position.array();
    let seconds = timing::median_seconds(if device() == "cuda" { 7 } else { 3 }, || msm.position = position, || msm.atom_field.compute());
    let bytes = timing::peak_bytes();

    let picked = floor(random(1000) * atoms.len);
    let exact = msm.exact_at(atoms[picked]);
    let errors = [[msm.atom_potential[picked], exact.potential], [msm.atom_field[picked], stack([exact.field_x, exact.field_y, exact.field_z])]]
        .map(|pair| (pair[0] - pair[1]).rms() / pair[1].rms());
    print(`W80 atoms: errors ${errors.digits(2)}`);
    report("W80 atoms", #{
        seconds: seconds, target_seconds: if device() == "cuda" { 10e-3 }, bytes: bytes, correct: errors.max() <= 1e-4,
        work: timing::work(msm.plan("atoms"), atoms.len, 20),
    });
}

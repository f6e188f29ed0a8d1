// A trajectory's statistics, in the open and in a cell that breathes. The ranks' sums meet in another order, so what is written is rounded.
import "../msm/shared/cases" as cases;
let atoms = cases::water(2);
let start = stack([atoms.x, atoms.y, atoms.z]);

for periodic in ["none", "xyz"] {
    let cell = if periodic != "none" { [9, 9, 9].angstrom };
    let msm = simulation().add("msm", #{ atoms: atoms, periodic: periodic, cell: cell, origin: [1, 1, 1].angstrom, spacing: 1.angstrom, counts: [5, 4, 3], method: "multilevel" });
    for frame in 0..14 {
        if cell != () { msm.cell_vectors = [[9, 0, 0], [0, 9, 0], [0, 0, 9]].angstrom * (1 + 0.002 * frame); }
        msm.position = start + random(start.shape).angstrom + if frame < 8 { 0.m } else { 6.angstrom };
        assert(msm.accumulate() == frame + 1);
        if frame == 4 { write(`${periodic}/fifth.npy`, msm.potential); }
        if frame == 10 { write(`${periodic}/early.npy`, msm.maximum); }
    }
    write(`${periodic}/all.npy`, ["mean", "deviation", "minimum", "maximum"].map(|name| round(msm[name].flatten().value("e/A") * 1e9)));
}

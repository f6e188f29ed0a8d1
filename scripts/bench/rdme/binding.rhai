// B1 to B4: A + B ⇌ C at its equilibrium, on a periodic lattice of 256³.
import "shared/models" as models;
import "shared/timing" as timing;
let quick = param("quick", false, "Take 24³ sites");
let layout = param("layout", "auto", "How the molecules are held");
let on_gpu = device() == "cuda";

// The sites along a side, the molecules in a site, the rate of parting, and the targets in µs on a GPU and on 16 cores.
for row in [["B1", 256, 0.1, 2, 80, 3000], ["B1 at 128³", 128, 0.1, 2, 12, ()], ["B2", 256, 1, 2, 190, 11000], ["B3", 256, 0.01, 2, 22, ()], ["B4", 256, 0.1, 200, 100, ()]] {
    let side = if quick { 24 } else { row[1] };
    let parameters = models::binding(side, row[2], row[3]) + #{ layout: layout };
    let each = parameters.species.C;
    let count = if on_gpu && !quick { 4800 } else { 60 };
    timing::steps(row[0], parameters, count, if !quick { row[if on_gpu { 4 } else { 5 }] }, |cell| {
        let partings = each * row[3] * 1.25 * count * 50e-6;
        abs(cell.totals.array()[2] - each) < 4.5 * sqrt(each / 3) && abs(cell.tallies().events[1] - partings) < 5 * sqrt(partings) + 0.05 * partings
    });
}

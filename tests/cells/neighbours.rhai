// slow when emulated
// Reductions over neighbours, against the interpreter's arrays.
import "shared/helpers" as h;
import "../../scripts/bench/cells/shared/tissue" as tissue;
let reference = param("reference", false);
let count = 150;

for trial in [["f64", "open"], ["f32", "periodic"]] {
    // Positions that either precision holds, with a heap among them.
    let at = floor(random([count, 3], 3) * 1280) / 64;
    at[0..70] = floor(at[0..70] * 8) / 64;
    let worth = 1e-20 * normal(count, 4);
    let cells = h::make(reference, #{
        cells: table(at * 1.um).with_column("worth", worth), law: "none", precision: trial[0], bounds: trial[1], low: 0.um, high: 20.um, replicates: 2,
    });
    let found = cells.map(|cell| {
        let near = cell.neighbours(4.um);
        let offset = near.filter(|other, r| r > 1.um).mean(|other| (other.position - cell.position) / 1.um, 0);
        [
            near.count(), near.count(|other| other.worth > cell.worth), 1e20 * near.sum(|other, r| other.worth * r / 1.um),
            near.min(|other, r| r / 1.um, -1), 1e20 * near.max(|other| other.worth, 0), near.nearest(|other| other.id % count, -1), offset.x, offset.z,
        ]
    }).array();
    for i in 0..count {
        let offsets = at - at[i];
        if trial[1] == "periodic" { offsets -= 20 * round(offsets / 20); }
        let r = norm(offsets);
        let near = (r < 4) & (arange(count) != i);
        let beyond = near & (r > 1);
        let right = if !near.any() { [0, 0, 0, -1, 0, -1, 0, 0] } else { [
            near.sum(), (worth[near] > worth[i]).sum(), 1e20 * (worth * r)[near].sum(), r[near].min(), 1e20 * worth[near].max(),
            arange(count)[near][r[near].argmin()], if beyond.any() { offsets.x[beyond].mean() } else { 0 }, if beyond.any() { offsets.z[beyond].mean() } else { 0 },
        ] };
        h::near(found[i], right, 10 * h::tolerance(trial[0]));
        h::same(found[count + i], found[i]);
    }
}

// A rule reads its neighbours as they were before it, and a script's own points have neighbours too.
let sim = simulation();
let row = sim.points(#{ x: [0, 1, 2, 3].m, y: [0, 0, 0, 0].m, level: [1.0, 2.0, 4.0, 8.0] });
row.each(|point| point.level = point.neighbours(1.5.m).sum(|other| other.level));
h::same(row.level, [2, 5, 10, 4]);
// One reduction may use another.
let spread = row.map(|point| {
    let near = point.neighbours(1.5.m);
    let mean = near.mean(|other| other.level);
    near.max(|other| other.level - mean)
});
h::same(spread, [0, 4, 0.5, 0]);
// Each pair has a draw of its own.
let heap = sim.points(zeros([60, 3]).with_unit("m"));
let draws = heap.map(|point| point.neighbours(1.m).count(|other| random() < 0.5)).array();
h::near(draws.mean(), 29.5, 3 * sqrt(59 / 4 / 60));
h::close(draws.sd(), sqrt(59 / 4), 3 / sqrt(118));

// Engulfing takes two passes: each eater chooses, and of two that choose one prey the lowest id wins.
let hunt = h::make(reference, #{
    cells: h::balls([[5, 0, 0, 4], [0, 0, 0, 2], [-5, 0, 0, 4], [50, 0, 0, 2]]).with_column("type", ["eater", "prey", "eater", "prey"]),
    law: "none", columns: #{ target: -1, eater: -1 },
});
hunt.each(|cell| if cell.type == "eater" { cell.target = cell.neighbours(8.um).filter(|other| other.type == "prey").nearest(|other| other.id, -1); });
hunt.each(|cell| cell.eater = cell.neighbours(8.um).filter(|other| other.target == cell.id).min(|other| other.id, -1));
hunt.each(|cell| {
    cell.volume += cell.neighbours(8.um).filter(|other| other.eater == cell.id).sum(|other| other.volume);
    if cell.eater >= 0 { cell.remove(); }
});
h::same(hunt.id, [0, 2, 3]);
h::close(hunt.diameter, [cbrt(72), 4, 2].um, 1e-12);

// The Circles rule gives the same bits in any order.
let start = table(random([400, 3], 5) * 7.um).with_column("id", arange(400));
let ends = [start, start.sorted("x")].map(|cells| {
    let points = h::make(reference, #{ cells: cells, law: "none", precision: "f32" });
    for step in 0..3 { tissue::circles(points).run(); }
    points.position.array()
});
h::same(ends[0], ends[1]);
assert(ends[0][0].x != start.x[0]);

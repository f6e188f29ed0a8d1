// B3 and B4: the same on 16.6 million triangles. The CPU would take minutes, and has only the quick case.
import "shared/dam" as dam;
let quick = param("quick", false, "Take 3,200 triangles");
if !quick && device() != "cuda" { print("left out: at full size it needs a GPU"); return; }
let n = if quick { 40 } else { 2880 };
let mesh = dam::mesh(n);

for precision in ["f64", "f32"] {
    for row in [["B3", true, [1659, 18525200], 1.8], ["B4", false, [1806, 11593100], 0.55]] {
        let found = dam::run(n, mesh, row[1], #{ precision: precision });
        dam::check(`${row[0]}, ${precision}`, found, if !quick { row[2] }, if !quick { row[3] / if precision == "f32" { 2 } else { 1 } }, precision);
        if row[1] && precision == "f64" {
            report("B3, ready", #{ seconds: found.ready, target_seconds: if !quick { 5 }, bytes: found.bytes, correct: quick || found.bytes <= 160 * 2 * n * n });
        }
    }
}

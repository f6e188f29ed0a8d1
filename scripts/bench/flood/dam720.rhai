// B1 and B2: a dam break on a million triangles, onto water and onto dry ground. Then B1 with other schemes, and with solutes.
import "shared/dam" as dam;
let quick = param("quick", false, "Take 3,200 triangles");
let n = if quick { 40 } else { 720 };
let on_gpu = device() == "cuda";
let mesh = dam::mesh(n);
let b1 = ();

for precision in if on_gpu { ["f64", "f32"] } else { ["f64"] } {
    for row in [["B1", true, [1589, 870965], 0.13, 4], ["B2", false, [1703, 255882], 0.065, 1.6]] {
        let target = if !quick { if on_gpu { row[3] / if precision == "f32" { 2 } else { 1 } } else { row[4] } };
        let found = dam::run(n, mesh, row[1], #{ precision: precision });
        dam::check(`${row[0]}, ${precision}`, found, if !quick { row[2] }, target, precision);
        b1 = b1 ?? found;
    }
}
for scheme in ["hll", "muscl"] {
    let found = dam::run(n, mesh, true, #{ scheme: scheme });
    dam::check(`B1, ${scheme}`, found, [(), b1.squares, 0.005], if on_gpu && !quick { b1.seconds / b1.steps * found.steps * if scheme == "hll" { 1 } else { 3 } }, "f64");
}
if on_gpu || quick {
    let found = dam::run(n, mesh, true, #{ solutes: #{ a: #{ initial: 1 }, b: #{ initial: 2 }, c: #{ initial: 3 } } });
    dam::check("B1, with three solutes", found, [b1.steps, b1.squares], if !quick { 1.6 * b1.seconds }, "f64");
}

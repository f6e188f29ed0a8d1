// B5: 100 mm/h on the Jacksboro DEM, as squares of 80 m that are interpolated to 8 m. The CPU has only the quick case.
let quick = param("quick", false, "Stay at 80 m");
if !quick && device() != "cuda" { print("left out: at full size it needs a GPU"); return; }
let terrain = read("../../flood/shared/jacksboro.tif").on_grid([40, 40, 0].m, 80.m);

// The flooded share is that of an independent first-order code. The water ends in the same hollows at either order.
for precision in ["f64", "f32"] {
    for row in [["hll", 0.0312, 0.6, 0.27], ["muscl", 0.0312, 3.5, 1.6]] {
        let sim = simulation();
        let river = sim.add("flood", #{
            terrain: terrain, spacing: if !quick { 8.m }, scheme: row[0], precision: precision, manning: 0.05, rain: 100.with_unit("mm/h"), max_step: 5.s,
        });
        sim.run(1.us);
        let began = wall_time();
        sim.run(900.s);
        let seconds = (wall_time() - began).value("s");
        let flooded = river.count(|cell| cell.depth > 0.1.m) / river.count();
        let balance = river.balance();
        print(`${row[0]}: ${river.summary().steps} steps, ${flooded} flooded`);
        // The water and the bed, for each stage, and the maxima.
        let each = 16 + #{ hll: #{ f64: 60, f32: 32 }, muscl: #{ f64: 144, f32: 76 } }[row[0]][precision];
        report(`B5, ${row[0]}, ${precision}`, #{
            seconds: seconds, target_seconds: if !quick { row[if precision == "f32" { 3 } else { 2 }] }, bytes: river.summary().bytes,
            work: #{ bytes: each * river.count() * river.summary().steps },
            correct: (quick || abs(flooded / row[1] - 1) < 0.05) && abs(balance.error / balance.rain) < if precision == "f32" { 1e-5 } else { 1e-12 },
        });
    }
}

// W32's map in a periodic cube, whose target is 1.3 times the open map's time in the same run.
import "shared/timing" as timing;
import "shared/water" as water;

let repeats = if param("quick", false, "Repeat only a few times") { 3 } else { 21 };
let open = #{ atoms: water::water(32), origin: [0, 0, 0].angstrom, counts: 200, tolerance: 2e-3 };
let engines = [open, open + #{ periodic: "xyz", cell: [100, 100, 100].angstrom }].map(|parameters| simulation().add("msm", parameters));
let position = engines[0].position.array();
let seconds = engines.map(|msm| timing::median_seconds(repeats, || msm.position = position, || msm.potential.compute()));

// Two values from an independent program; a single node may be off by a few times the typical error.
let map = engines[1].potential.value("e/A");
let correct = engines[1].plan().error <= 2e-3 && hypot(map[0][0][0] - 0.078156, map[161][178][160] - 0.027692) < 5e-4;
report("W32 map, periodic", #{ seconds: seconds[1], target_seconds: 1.3 * seconds[0], bytes: timing::peak_bytes(), correct: correct });

// W32's map in a periodic cube, whose target is 1.3 times the open map's time in the same run.
import "shared/timing" as timing;
import "shared/water" as water;

let repeats = if param("quick", false, "Repeat only a few times") { 3 } else { 21 };
let open = #{ atoms: water::water(32), origin: [0, 0, 0].angstrom, counts: 200, tolerance: 2e-3 };
let engines = [open, open + #{ periodic: "xyz", cell: [100, 100, 100].angstrom }].map(|parameters| simulation().add("msm", parameters));
let position = engines[0].position.array();
let seconds = engines.map(|msm| timing::median_seconds(repeats, || msm.position = position, || msm.potential.compute()));

// Against the Ewald sum, whose first two values are known from an independent program.
let nodes = concat(array([[0, 0, 0], [161, 178, 160]]), floor(random([1000, 3]) * 200));
let exact = engines[1].exact_at(nodes * 0.5.angstrom);
let ours = engines[1].potential.flatten()[(nodes.x * 200 + nodes.y) * 200 + nodes.z];
let far = exact.nearest >= 1.angstrom;
let error = (ours - exact.potential)[far].rms() / exact.potential[far].rms();
print(`W32, periodic: error ${error.digits(3)}`);
let correct = error <= 2e-3 && (exact.potential[0..2].value("e/A") - [0.078156, 0.027692]).abs().max() < 1e-6;
report("W32 map, periodic", #{
    seconds: seconds[1], target_seconds: 1.3 * seconds[0], bytes: timing::peak_bytes(), correct: correct,
    work: timing::work(engines[1].plan(), 200 ** 3, 10),
});

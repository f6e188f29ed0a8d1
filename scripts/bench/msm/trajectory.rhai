// The average of W32's map over a trajectory that is read from disk: the time for each frame.
import "shared/timing" as timing;
import "shared/water" as water;

let frames = if param("quick", false, "Take only a few frames") { 4 } else if device() == "cuda" { 1000 } else { 40 };
let atoms = water::water(32);
// The box hops between two places, so the average is that of two maps.
let places = [0, 0.25].map(|shift| stack([atoms.x + shift.angstrom, atoms.y, atoms.z]));
let out = trajectory_writer("water.dcd");
for frame in 0..frames {
    out.add(places[frame % 2]);
}
out.close();

let msm = simulation().add("msm", #{ atoms: atoms, origin: [0, 0, 0].angstrom, counts: 200, tolerance: 2e-3 });
let nodes = floor(random([500, 3]) * 200);
let exact = places.map(|place| {
    msm.position = place;
    msm.accumulate();
    msm.exact_at(nodes * 0.5.angstrom).potential
});
msm.reset_average();

let start = wall_time();
for frame in read(output("water.dcd")) {
    msm.position = frame;
    msm.accumulate();
}
msm.mean.compute();
let seconds = (wall_time() - start).value("s") / frames;
let bytes = timing::peak_bytes();

let right = exact.along(0, "mean");
let error = (msm.mean.flatten()[(nodes.x * 200 + nodes.y) * 200 + nodes.z] - right).rms() / right.rms();
report("W32 average, a frame", #{
    seconds: seconds, target_seconds: if device() == "cuda" { 2e-3 }, bytes: bytes, correct: error <= 2e-3,
    work: timing::work(msm.plan(), 200 ** 3, 10),
});

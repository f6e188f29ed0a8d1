// FLAME GPU 2's Circles model, as a rule: a million points at a density of one, for 200 steps.
import "shared/tissue" as tissue;
let quick = param("quick", false, "Take only a few steps");
let steps = if quick { 2 } else if device() == "cuda" { 200 } else { 20 };

let u = tissue::draws(1000000).transpose();
let start = (100 * stack([u[0], u[1], u[2]]) - 50).with_unit("um");
let sim = simulation();
let points = sim.add("cells", #{ cells: start, law: "none", step: 1.s, precision: "f32" });
sim.every(1.s, tissue::circles(points));
let snapshot = sim.snapshot();
sim.run(1.s);
let first = norm(points.position - start).mean().value("um");
sim.restore(snapshot);
points.sum(|point| point.x * point.id);
let began = wall_time();
sim.run(steps.s);
// Each point has 33.5 neighbours, and each of those takes 40 operations.
let work = if device() == "cuda" { #{ f32: 1340e6 } } else { #{ f64: 1340e6 } };
report("circles", #{
    work: work,
    seconds: (wall_time() - began).value("s") / steps, target_seconds: if device() == "cuda" && !quick { 0.30e-3 },
    bytes: if device() == "cuda" { memory_use().peak_device } else { memory_use().peak_host }, correct: abs(first - 0.005919) < 1e-6,
});

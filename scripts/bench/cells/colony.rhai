// One cell becomes ten million, by BioDynaMo's rule: grow until 40 µm wide, and then divide. The time is the
// whole run's, compiling included. The CPU stops at a hundred thousand.
let quick = param("quick", false, "Stop at a thousand cells");
let wanted = if quick { 1000 } else if device() == "cuda" { 10000000 } else { 100000 };

let began = wall_time();
let sim = simulation();
let colony = sim.add("cells", #{
    cells: [#{ x: 0.um, y: 0.um, z: 0.um, diameter: 30.um }], defaults: #{ mass: 1 }, precision: "f32", step: 0.1.min, separation: 0.5,
});
sim.every(2.min, colony.each(|cell| {
    if cell.diameter <= 40.um { cell.volume += 300.with_unit("um^3/min") * 2.min; } else { cell.divide(); }
}));
sim.when(2.min, || colony.count() >= wanted, || sim.stop());
sim.run(2.day);
let seconds = (wall_time() - began).value("s");
print(`${colony.count()} cells at ${sim.time.to("min")}`);
report(`a colony, from one cell to ${wanted}`, #{
    seconds: seconds, bytes: if device() == "cuda" { memory_use().peak_device } else { memory_use().peak_host },
    // The generations of a binary tree's leaves have weights that add up to one.
    correct: colony.count() >= wanted && colony.sum(|cell| 0.5 ** cell.generation) == 1 && colony.id.max() == colony.count() - 1,
});

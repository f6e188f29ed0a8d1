// A dam break in a closed basin keeps its volume. It is brief enough to take local steps and ranks through the sanitizer.
let sim = simulation();
let river = sim.add("flood", #{ terrain: zeros([96, 48, 1]).m.on_grid([0, 0, 0].m, 1.m), local_steps: param("local", true) });
river.level = |cell| if cell.x < 16.m { 8.m } else { 0.1.m };
sim.run(0.2.s);
assert(abs(river.balance().error / river.balance().start) < 1e-12);
assert(river.count(|cell| cell.x > 16.m && cell.depth > 0.2.m) > 0);

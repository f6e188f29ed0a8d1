// Random draws have the right moments, follow ids and not order, and differ where they should.
import "shared/helpers" as h;

let sim = simulation();
let count = 4000;
let row = sim.grid(#{ counts: [count, 1], spacing: 1.m });
let uniform = row.map(|own| random());
let bell = row.map(|own| normal());
// Each bound is four standard errors.
h::near(uniform.mean(), 0.5, 4 / sqrt(12 * count));
h::near([bell.mean(), (bell.rms() ** 2 - 1) / sqrt(2)], 0, 4 / sqrt(count));
h::near(row.mean(|own| bell[own] * normal()), 0, 4 / sqrt(count));
h::near(row.mean(|own| normal() * normal()), 0, 4 / sqrt(count));
assert(uniform.sum() == uniform.array().sum() && row.max(|own| abs(uniform[own] - uniform[own])) == 0);

// A walk of n steps has the variance n.
row.add_field("walk", 0.0);
let step = row.each(|own| own.walk += normal());
sim.every(1.s, step);
sim.every(1.s, step);
sim.run(4.s);
step.run();
h::near(row.walk.rms() ** 2 / 9, 1, 4 * sqrt(2 / count));

let swarm = sim.points(zeros([6, 3]).m);
let draws = swarm.map(|own| random());
let before = draws.array();
swarm.remove(|own| own.id % 2 == 0);
h::same(draws, before[[1, 3, 5]]);

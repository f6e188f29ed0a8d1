// Recordings read back as what was there, running statistics, and branches from a snapshot.
import "shared/helpers" as h;

let sim = simulation();
let block = h::block(sim, [4, 3, 2], #{ cooling: 0.5 / 1.s });
block.ambient = 0.K;
block.temperature = |cell| cell.x * 1.with_unit("K/m");
let start = block.temperature.array();
let film = sim.record(block.temperature, #{ every: 2.s, format: ["zarr", "vtk"] });
let part = sim.record("west", block.temperature.within(box([0, 0].m, [1, 3].m)), #{ at: [1, 3].s, precision: "f32" });
let hottest = sim.record("hottest", || block.temperature.max(), #{ every: 1.s, format: ["zarr", "csv"] });
let gauges = sim.probe(block.temperature, #{ name: ["a", "b"], x: [1, 2.25].m, y: [1, 1].m, z: [1, 1].m }, #{ every: 1.s });
let mean = sim.running("mean", block.temperature, #{ every: 1.s });
let least = sim.running("min", block.temperature, #{ every: 1.s, to: 3.s });
let lately = sim.running("max", block.temperature, #{ every: 1.s, window: 2.s, name: "lately" });
let swarm = sim.points([#{ x: 0.m, y: 0.m, age: 0 }]);
sim.every(1.s, swarm.each(|own| own.age += 1));
sim.every(1.s, |now| {
    swarm.remove(|own| own.age > 1);
    swarm.add([#{ x: now * 1.with_unit("m/s"), y: random() * 1.m }]);
});
let ages = sim.record(swarm.age, #{ every: 1.s, format: ["zarr", "vtk"] });
assert(!mean.is_finite().any());
sim.run(4.s);

h::same(film.time, [0, 2, 4].s);
h::same(film[1], start / 4);
h::same(film.values[-1], start / 16);
h::same(film.at(1.s), start * 0.625);
assert(film[0].spacing.x == 1.m && part.len == 2 && part[1].is_finite().sum() == 6 && part[1][0].max() == 0.0625.K);
h::same(hottest.values, 3.5.K / 2 ** arange(5));
h::same(gauges.table().b, 2.25.K / 2 ** arange(5));
assert(series(hottest).at(0.5.s) == 2.625.K);
h::near(mean, start * (2 - 1 / 16) / 5, 1e-15.K);
h::same(least, start / 8);
h::same(lately, start / 8);
h::same(ages.table().id, [0, 0, 1, 1, 2, 2, 3, 3, 4]);
h::same(ages[2].x, [1, 2].m);
plot("Cooling", hottest, #{ log_y: true });

// Each branch starts from the same state, random numbers included, and has its own frames.
let fork = sim.snapshot();
let ends = [];
for rate in [0.5, 0.25, 0.5] {
    sim.restore(fork);
    block.cooling = rate / 1.s;
    sim.run(6.s);
    h::same(film[-1], start / 16 * (1 - rate) ** 2);
    ends.push(swarm.position.sum());
}
assert(film.len == 1 && ends[0] == ends[1] && ends[0] == ends[2]);
sim.restore(fork);
assert(sim.time == 4.s && swarm.count() == 2);
report("mean", mean);
h::refused("a recording cannot be compiled", || block.map(|cell| film.len));
h::refused("may change during a run", || block.map(|cell| swarm.age.len));
swarm.remove();
swarm.add_field("newer", 7.K);
h::refused("had other points then", || sim.restore(fork));

// Frames that are large enough to be copied behind the run, and more of them than there are buffers.
let sim = simulation();
let row = sim.grid(#{ counts: [40000, 1], spacing: 1.m });
let big = sim.record("big", row.map(|own, now| own.id + 0.5 * now / 1.s), #{ every: 1.s });
sim.run(6.s);
h::same(big.values.along(1, "mean").flatten(), 19999.5 + arange(7) / 2);

// No argument is passed over.
let sim = simulation();
let heat = h::block(sim, [2, 2, 2], #{}).temperature;
let when = #{ every: 1.s };
for wrong in [|| sim.record(heat, when, when), || sim.probe(heat, [#{ x: 1.m, y: 1.m, z: 1.m }], when, when)] {
    let message = "";
    try { wrong.call(); } catch (error) { message = `${error}`; }
    assert("one argument is too many" in message, message);
}

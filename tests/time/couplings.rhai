// slow when emulated
// Aliases, samples, deposits, grants and interpolation, against closed forms.
import "shared/helpers" as h;

// Two blocks that are each other's surroundings close their gap by 1 − 2k dt in each step.
let sim = simulation();
let hot = h::block(sim, [3, 2, 1], #{ initial: 400.K, cooling: 0.1 / 1.s });
let cold = h::block(sim, [3, 2, 1], #{ cooling: 0.1 / 1.s });
sim.couple(hot.temperature, cold.ambient);
sim.couple(cold.temperature, hot.ambient);
sim.run(2.s);
hot.each(|cell| cell.temperature += 36.K);
sim.run(5.s);
h::near(hot.temperature, 368.K + 50.K * 0.8 ** 3, 1e-12.K);
h::same(cold.ambient, hot.temperature);
h::refused("closes a cycle", || sim.couple(cold.ambient, hot.temperature));
h::refused("would undo this", || cold.each(|cell| cell.ambient = 0.K));
h::refused("already writes it", || sim.couple(hot.ambient, cold.ambient));
h::refused("cannot convert a temperature (K) to an energy (J)", || sim.couple(hot.temperature, cold.energy));

// A sample gives a linear field exactly, at points and on another grid, and a deposit is its transpose.
let sim = simulation();
let block = h::block(sim, [5, 4, 3], #{ capacity: 2.with_unit("J/m^3/K") });
let ramp = |own| 300.K + dot(own.position, [1, 20, -3].with_unit("K/m"));
block.temperature = ramp;
let swarm = sim.points(0.5.m + random([40, 3], 7) * [4, 3, 2].m);
let fine = sim.grid(#{ counts: [7, 5, 3], spacing: 50.cm, origin: 60.cm });
for own in [swarm, fine] {
    sim.couple(block.temperature, own.add_field("seen", 0.K));
}
sim.run(0.s);
h::near([swarm, fine].map(|own| own.max(|one| abs(one.seen - ramp.call(one)))), 0.K, 1e-12.K);
block.temperature = 300.K + random([5, 4, 3], 8) * 50.K;
let before = block.temperature.array();
let sampled = block.temperature.at(swarm.position);
let gifts = swarm.add_field("gift", (random(40, 9) - 0.3) * 1.J);
sim.couple(gifts, block.energy);
sim.run(1.s);
let gained = (block.temperature - before) * 2.with_unit("J/K");
h::near(gained.sum(), gifts.sum(), 1e-11.J);
h::near((block.energy * before).sum() / (gifts * sampled).sum(), 1, 1e-14);

// A cell that holds 600 J is offered 100 and asked for 1,400. Each withdrawal gets half.
let sim = simulation();
let block = h::block(sim, [2, 1, 1], #{ capacity: 2.with_unit("J/m^3/K") });
let sinks = sim.points(#{ x: [0.5, 0.5, 1.5, 9].m, y: zeros(4).m, wish: [-1000, 100, -20, -5].J });
let pump = sim.points([#{ x: 0.2.m, y: 0.m, power: -200.with_unit("J/s") }]);
sim.couple(sinks.wish, block.energy, #{ every: 2.s, granted: sinks.add_field("got", 0.kJ), outside: "skip" });
sim.couple(pump.power, block.energy, #{ every: 2.s });
sim.run(2.s);
h::near(sinks.got, [-500, 100, -20, 0].J, 1e-12.J);
h::near(block.temperature.flatten(), [0, 290].K, 1e-12.K);
let ledger = sim.ledger();
h::near([ledger[0].requested, ledger[0].granted, ledger[1].requested, ledger[1].granted], [-925, -420, -400, -200].J, 1e-12.J);
h::near(ledger.map(|own| own.leaked), [0, -200].J, 1e-12.J);

// A script may ask too, and what was granted before is not asked for again.
block.each(|cell| if cell.id == 0 { cell.energy += 4.J; cell.energy += 2.J; });
h::near(block.temperature.flatten(), [3, 290].K, 1e-12.K);

// An amount that takes no requests is the sum of its writers.
let density = sim.grid(block.temperature).add_field("amount", 0.J, #{ extensive: true });
sim.couple(sinks.wish, density, #{ every: 2.s, outside: "nearest", weights: "nearest" });
sim.couple(pump.power.map(|power| power * 1.s), density, #{ every: 2.s });
sim.run(4.s);
h::same(density.flatten(), [-1100, -25].J);

// The source halves in each period of 4 s. Held, the target sees its start; interpolated, the middles.
for trial in [["hold", [300, 300, 300, 300]], ["linear", [281.25, 243.75, 206.25, 168.75]]] {
    let sim = simulation();
    let source = h::block(sim, 1, #{ step: 4.s, cooling: 0.125 / 1.s });
    let target = h::block(sim, 1, #{ cooling: 1 / 1.s });
    source.ambient = 0.K;
    sim.couple(source.temperature, target.ambient, #{ interpolate: trial[0] });
    sim.state.seen = [];
    sim.every(1.s, || sim.state.seen.push(target.temperature.max()));
    sim.run(8.s);
    h::near(sim.state.seen, concat(trial[1].K, trial[1].K / 2), 1e-12.K);
}

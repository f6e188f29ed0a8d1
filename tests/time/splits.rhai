// slow when emulated
// Turns, iterations, integrals and standing couplings, each in a run that can be stopped anywhere.
import "shared/helpers" as h;

// In a Strang split each member's callbacks go with its turns, and all else waits for the boundary.
let sim = simulation();
let outer = h::block(sim, 1, #{ cooling: 0.25 / 1.s, initial: 400.K });
let inner = h::block(sim, 1, #{ cooling: 0.5 / 1.s });
sim.split([outer, inner], #{ every: 2.s, scheme: "strang" });
sim.couple(outer.temperature, inner.ambient);
sim.couple(inner.temperature, outer.ambient);
sim.state.seen = [];
sim.every(1.s, || sim.state.seen.push(outer.temperature.max()));
sim.every(1.s, || sim.state.seen.push(inner.temperature.max()));
sim.record(inner.temperature, #{ every: 1.s });
sim.run(4.s);
h::same(sim.state.seen.extract(0, 4), [375, 337.5, 356.25, 370.3125].K);

// A change within a window reaches a member at the next boundary, whether or not anyone looks.
let sim = simulation();
let pair = [0, 0].map(|n| h::block(sim, 1, #{ cooling: 0.5 / 1.s }));
let dial = sim.grid(#{ counts: 1, spacing: 1.m });
sim.split(pair, #{ every: 2.s });
sim.couple(pair[0].temperature, pair[1].ambient);
sim.couple(dial.add_field("wanted", 300.K), pair[0].ambient);
sim.at(1.s, || dial.wanted = 400.K);
let seen = sim.record(pair[0].ambient, #{ every: 1.s });
sim.run(4.s);
h::same(pair[0].temperature.max(), 375.K);

// A flux is integrated and passed on, and the temperature that drives it is iterated on. Nothing is lost.
let sim = simulation();
let source = h::block(sim, 1, #{ cooling: 0.25 / 1.s, initial: 400.K });
let sink = h::block(sim, 1, #{ capacity: 1.with_unit("J/m^3/K"), adaptive: true, step: () });
sim.split([source, sink], #{ every: 2.s, iterate: "aitken", tolerance: 1e-12 });
sim.couple(sink.temperature, source.ambient);
sim.couple(source.map(|own| (own.temperature - own.ambient) * 0.25.with_unit("J/K/s")), sink.energy, #{ integrate: true });
sim.run(2.s);
// With the gap g at the start, the trapezoids give g (1/2 + 3/4 + 9/32) / 4.
let share = (1 / 2 + 3 / 4 + 9 / 32) / 4;
h::near(sink.temperature, 300.K + 100.K * share / (1 + share), 1e-9.K);
sim.run(6.s);
h::near(sim.ledger()[0].granted, (sink.temperature.max() - 300.K) * 1.with_unit("J/K"), 1e-12.J);

// A source that does not step is passed on when it changes, and not before.
let sim = simulation();
let dial = sim.grid(#{ counts: 1, spacing: 1.m });
let block = h::block(sim, 1, #{ cooling: 0.5 / 1.s });
let copy = sim.grid(#{ counts: 2, spacing: 0.5.m }).add_field("copy", 0.K);
sim.couple(dial.add_field("wanted", 300.K), block.ambient);
sim.couple(dial.wanted.map(|own| 2 * own), copy);
sim.at(2.s, || dial.wanted = 380.K);
sim.run(4.s);
h::same(block.temperature.flatten(), [360].K);
dial.wanted = 200.K;
h::same(copy.max(), 400.K);
sim.run(5.s);
h::same(block.temperature.flatten(), [280].K);

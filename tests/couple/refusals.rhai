// Wiring that cannot work is refused where it is made.
import "../time/shared/helpers" as h;
let sim = simulation();
let a = h::block(sim, [4, 4, 1], #{});
let b = h::block(sim, [2, 2, 1], #{ spacing: 2.m });
let far = sim.grid(#{ counts: [2, 2], spacing: 1.m, origin: [10, 0].m });
let swarm = sim.points([#{ x: 1.m, y: 1.m, gift: 1.J, seen: 0.K }]);
let lattice = sim.add("rdme", #{ counts: 2, spacing: 1.m, step: 1.s, species: #{ A: 1 } });
let pull = swarm.add_field("pull", [0, 0, 0].K);
let couple = |from, to, options| || sim.couple(from, to, options);
for own in [
    ["cannot convert a temperature (K) to an energy (J)", a.temperature, b.energy, #{}],
    ["this gives a single value, and the target has the components x, y, z", a.temperature, pull, #{}],
    ["cannot convert", a.temperature, pull, #{ gradient: true }],
    ["do not overlap: along x one lies from 0 to 4 m, and the other from 9.5 to 11.5 m", a.temperature, far.add_field("seen", 0.K), #{ outside: "nearest" }],
    ["2 elements of the grid of heat_2 lie outside", a.temperature, b.ambient, #{ frame: #{ offset: [2, 0].m } }],
    ["an amount cannot be sampled", lattice.A, swarm.add_field("found", 0.0), #{}],
    ["only a grid can be sampled", swarm.seen, a.ambient, #{}],
    ["only an amount can take a deposit", swarm.seen, a.ambient, #{ mapping: "deposit" }],
    ["cannot be remapped", swarm.gift, a.energy, #{ mapping: "remap" }],
    ["only a mesh has cells", a.temperature, swarm.seen, #{ mapping: "locate" }],
    ["`outside`: only a level", swarm.gift, a.energy, #{ outside: 0.J }],
    ["`outside`", a.temperature, swarm.seen, #{ outside: 1.m }],
    ["only a rate can be integrated", swarm.gift, a.energy, #{ integrate: true, substep: 1.s }],
    ["nothing is granted", a.temperature, swarm.seen, #{ debit: swarm.gift }],
    ["`granted`", swarm.gift, a.energy, #{ granted: swarm.seen }],
    ["would overwrite `debit`", swarm.gift, a.energy, #{ granted: swarm.gift, debit: swarm.gift }],
    ["from 0 to 1", swarm.gift, a.energy, #{ max_leak: 2 }],
    ["different letters", a.temperature, swarm.seen, #{ frame: #{ axes: "xx" } }],
] {
    h::refused(own[0], couple.call(own[1], own[2], own[3]));
}

sim.couple(a.temperature, b.ambient);
h::refused("already writes it", couple.call(swarm.map(|own| 1.K).onto(swarm), b.ambient, #{}));
h::refused("already joins two of these", || sim.split([a, b], #{ every: 1.s }));
let twin = sim.grid(#{ counts: [2, 2], spacing: 2.m });
sim.couple(b.ambient, twin.add_field("first", 0.K));
sim.couple(twin.first, twin.add_field("second", 0.K));
sim.couple(twin.add_field("third", 0.K), twin.add_field("fourth", 0.K));
h::refused("which comes before it", couple.call(twin.second, twin.third, #{}));
h::refused("closes a cycle", couple.call(twin.second, a.temperature, #{}));

let a = h::block(sim, [2, 2, 2], #{});
h::refused("rdme is stochastic", || sim.split([a, lattice], #{ every: 1.s, iterate: "aitken" }));
h::refused("twice the step of heat", || sim.split([a, lattice], #{ every: 1.s, scheme: "strang" }));
h::refused("each once", || sim.split([a, a], #{ every: 1.s }));
sim.split([a, lattice], #{ every: 2.s });
h::refused("at different times", || sim.every(1.s, || print(a.temperature.max() * lattice.A.sum())));
h::refused("the period is its window", couple.call(lattice.map(|own| 1.K), a.ambient, #{ every: 1.s, outside: "skip" }));
h::refused("the split's window", || sim.run(3.s));

// What is outside a split can neither carry values between its members, nor change while they use it.
let relay = sim.grid(a.temperature);
sim.couple(lattice.map(|own| 1.K), relay.add_field("passed", 0.K), #{ every: 2.s, outside: "skip" });
h::refused("values pass from rdme to heat_3 through", couple.call(relay.passed, a.ambient, #{}));
sim.couple(relay.add_field("dial", 0.K), a.ambient, #{ every: 1.s });
h::refused("within which its members use grid", || sim.at(3.s, || relay.dial = 400.K));
sim.couple(relay.dial.map(|own| 1.J), relay.add_field("sum", 0.J, #{ extensive: true }));
h::refused("only one of the two has a period", couple.call(a.energy, relay["sum"], #{ every: 2.s }));

// Two rasters in different zones of UTM.
let zones = ["32", "33"].map(|zone| sim.grid(read(`shared/zone${zone}.asc`)).add_field("height", 0.m));
h::refused("coordinate system", couple.call(zones[0], zones[1], #{}));

// large
// Equilibria, survival and sources against the master equation's own values.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let samples = |run, count, gap, look| array(arange(count).to_list().map(|n| { run.sim.run(((n + 5) * gap).s); look.call(run.cell) }));

for method in ["multiparticle", "next_subvolume"] {
    let count = if thorough { 3000 } else { 1000 } / if method == "multiparticle" { 1 } else { 10 };
    let run = h::make(8, #{ method: method, species: #{ A: 200, B: 200, C: 0 }, reactions: [#{ equation: "A + B <-> C", c: [1, 0.1] / 1.s }] });
    h::moments(samples.call(run, count, 20, |cell| h::count(cell, "C")), 121.3619, 29.773, `binding, ${method}`);
    h::closes(run.cell);
    let run = h::make(4, #{ method: method, species: #{ A: 300, A2: 0 }, reactions: [#{ equation: "2 A <-> A2", c: [0.5, 0.1] / 1.s }] });
    h::moments(samples.call(run, count, 12, |cell| h::count(cell, "A2")), 122.0283, 12.549, `dimers, ${method}`);
}

// Each pair is of its own two species.
let species = #{};
let reactions = [];
for n in 0..2000 { species[`A${n}`] = 1; species[`B${n}`] = 1; reactions.push(#{ equation: `A${n} + B${n} ->`, c: 1 / 1.s }); }
for row in [[0.25, 0.558491], [0.5, 0.876440]] {
    let rounds = if thorough { 20 } else { 2 };
    let left = 0;
    for seed in 0..rounds {
        let run = h::make(8, #{ species: species, reactions: reactions, diffusivity: h::chance(row[0]), seed: seed });
        run.sim.run(500.s);
        left += run.cell.totals.sum() / 2;
    }
    h::share(left, row[1], 2000 * rounds, `survival at ${row[0]}`);
}

// In sites that nothing leaves, each is a replicate.
let still = |parameters| h::make([50, 40, 20], #{ diffusivity: () } + parameters);
let run = still.call(#{ species: #{ A: 0, B: 0, C: 0, D: 0 }, reactions: [#{ equation: "A + B -> C", c: 0.25 / 1.s }, #{ equation: "A + B -> D", k: 0.75.with_unit("m^3/s") }] });
run.cell.A = 1;
run.cell.B = 1;
run.sim.run(1.s);
for row in [["C", 0.25], ["D", 0.75]] { h::share(h::count(run.cell, row[0]), row[1] * (1 - exp(-1)), 40000, "two reactions of one pair"); }

let births = [#{ equation: "-> X", c: 20 / 1.s }, #{ equation: "X ->", c: 0.5 / 1.s }];
let run = still.call(#{ step: 0.5.s, species: #{ X: 0 }, reactions: births });
run.sim.run(2.s);
h::moments(run.cell.X.array().flatten(), 25.2848, 25.2848, "births and deaths");
h::closes(run.cell);

// A catalyst's product follows its formula, and only in its own type of site. A rate may change between steps.
let run = still.call(#{
    types: [#{ name: "idle" }, #{ name: "busy", share: 0.5 }], species: #{ S: 0, P: 0 }, constants: #{ most: 3 / 1.s, half: h::density(2) },
    reactions: [#{ equation: "S -> S + P", rate: "most * [S]^2 / (half^2 + [S]^2)", within: "busy" }],
});
run.cell.S = 4;
run.sim.run(1.s);
run.cell.constants = #{ most: 1 / 1.s, half: h::density(4) };
run.sim.run(2.s);
h::moments(run.cell.P.array()[run.cell.type.array() == 1], 2.9, 2.9, "a Hill law");
assert(run.cell.census().idle[0] == 0);

let run = still.call(#{ method: "single_event", species: #{ X: 0 }, reactions: [#{ equation: "X ->", c: 0.5 / 1.s }] });
run.cell.X = 4;
run.sim.run(1.s);
h::share(run.cell.tallies().events[0], 1 - exp(-2), 40000, "a single event");

// A molecule that is alone reacts, whatever else the network has.
let run = still.call(#{ species: #{ A: 0, X: 0 }, reactions: [#{ equation: "A ->", c: 1 / 1.s }, #{ equation: "A + X -> X", rate: "sqrt(A * X)" }] });
run.cell.A = 1;
run.sim.run(1.s);
h::share(h::count(run.cell, "A"), exp(-1), 40000, "a lone decay");

// A snapshot changes no subvolume's draws.
let ends = [false, true].map(|looks| {
    let run = h::make(3, #{ method: "next_subvolume", species: #{ A: 0 } });
    for n in 0..2 { run.cell.add("A", 200); if looks { run.sim.snapshot(); } }
    run.sim.run(2.s);
    run.cell.A.array()
});
assert(abs(ends[0] - ends[1]).max() == 0);

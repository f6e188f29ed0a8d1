// Well-mixed networks against closed forms: stochastic, in a tree, and deterministic.
import "shared/helpers" as h;
let births = [#{ equation: "-> X", c: 20 / 1.s }, #{ equation: "X ->", c: "decay" }];
let idle = arange(70).to_list().map(|n| #{ equation: "Y -> 2 Y", c: 1 / 1.s });
for more in [[], idle] {
    let runs = [1, 7].map(|looks| {
        let run = h::pool(#{ species: #{ X: 0, Y: 0 }, constants: #{ decay: 0.5 / 1.s }, reactions: more + births, replicates: 600 });
        for n in 1..=looks { run.sim.run(2.s * n / looks); }
        run.pool.X.array()
    });
    h::moments(runs[0], 25.2848, 25.2848, "births and deaths");
    assert(abs(runs[0] - runs[1]).max() == 0, "looking changes nothing");
}

// A sweep of rates, each stopped at its tenth birth, which comes at a gamma time.
let rates = 1 + arange(600) % 3;
let run = h::pool(#{
    species: #{ X: 0 }, constants: #{ pace: rates / 1.s }, reactions: [#{ equation: "-> X", rate: "pace" }], replicates: 600,
    events: [#{ name: "tenth", when: "X >= 10", stop: true }],
});
run.sim.run(50.s);
h::moments(run.pool.tenth_time.array().value("s") * rates, 10, 10, "a first passage");
assert(run.pool.X.min() == 10 && run.pool.X.max() == 10);

// Robertson's stiff problem at t = 40, from Hairer and Wanner's test set.
let run = h::pool(#{
    method: "deterministic", volume: 1.L, species: #{ A: 1.M, B: 0, C: 0 },
    reactions: [#{ equation: "A -> B", k: 0.04 / 1.s }, #{ equation: "2 B -> B + C", k: 3e7 / (1.M * 1.s) }, #{ equation: "B + C -> A + C", k: 1e4 / (1.M * 1.s) }],
});
run.sim.run(40.s);
for row in [["A", 0.7158270687], ["B", 9.185534765e-6], ["C", 0.2841637457]] { assert(abs(run.pool[row[0]].sum() / 6.02214076e23 / row[1] - 1) < 1e-6, row[0]); }

// A decay is refilled each time that it halves, and stops at a set time. Twice the volume halves a binding's pace.
let run = h::pool(#{
    method: "deterministic", volume: 1.L, species: #{ X: 100, A: 10 }, constants: #{ decay: 1 / 1.s },
    reactions: [#{ equation: "X ->", c: "decay" }, #{ equation: "2 A ->", k: 0.05.with_unit("L/s") }],
    events: [#{ name: "half", when: "X < 50", set: #{ X: 100 } }, #{ when: "time >= 2", set: #{ decay: 0 } }],
});
run.sim.run(1.s);
run.pool.volume = 2.L;
run.sim.run(3.s);
assert(abs(run.pool.half_time.sum() / 1.s - ln(2)) < 1e-7 && abs(run.pool.X.sum() - 400 * exp(-2)) < 1e-5 && abs(run.pool.A.sum() - 1 / 0.3) < 1e-6);
assert(run.pool.remove("A", 3) == 3 && abs(run.pool.remove("A", 3) - 1 / 3) < 1e-6);

h::refused("needs the volume", || h::pool(#{ species: #{ A: 1 }, reactions: [#{ equation: "2 A ->", k: 1 / (1.M * 1.s) }] }));
h::refused("unknown name `Km`", || h::pool(#{ species: #{ A: 1 }, reactions: [#{ equation: "A ->", rate: "A / (Km + A)" }] }));
h::refused("depends smoothly on the time", || h::pool(#{ species: #{ A: 1 }, reactions: [#{ equation: "-> A", rate: "2 * time" }] }));

// An event's concentration is in the pool's volume, and a fast start is no runaway.
let run = h::pool(#{ volume: 1e-15.L, species: #{ A: 0, B: 10000 }, reactions: [#{ equation: "B ->", c: 1 / 1.s }], events: [#{ when: "B == 0", set: #{ A: 1.uM } }] });
run.sim.run(1e8.s);
assert(run.pool.A.sum() == 602);

// The engine's test, which `consort plugin check` starts from: after one time constant, 1/e of a difference is left.
let sim = simulation();
let row = sim.add("starter", #{ count: 300, lag: 2.s });
row.reading = 290.K;
row.ambient = |own| 300.K + own.x * 1.with_unit("K/m");
sim.run(2.s);
assert(abs(row.reading.min() - (300.K - 10.K * exp(-1))) < 1e-10.K, "they lag by the wrong time");

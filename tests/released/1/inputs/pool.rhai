let end = param("end", 2.s, "How long");
let sim = simulation();
let pool = sim.add("pool", #{ species: #{ A: 40 }, replicates: 3, reactions: [#{ equation: "A ->", c: 0.3 / 1.s }] });

sim.record(pool.A, #{ every: 2.s });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("left", pool.A.sum());

// After a half-life half the molecules are left, to five standard errors.
let sim = simulation();
let pool = sim.add("pool", #{ species: #{ A: 100 }, replicates: 100, reactions: [#{ equation: "A ->", c: ln(2) / 1.s }] });
sim.run(1.s);
assert(abs(pool.A.mean() - 50) < 2.5, "they decay at the wrong rate");

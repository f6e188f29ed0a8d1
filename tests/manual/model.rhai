// The model that the page on sweeps varies.
let dose = param("dose", 1.uM, "At the start");
let rate = param("rate", 1.0, "Of decay, in 1/s");
let end = param("end", 2.s, "How long");
let sim = simulation();
let pool = sim.add("pool", #{ species: #{ drug: dose }, volume: 1.fL, reactions: [#{ equation: "drug ->", c: rate / 1.s }] });
sim.run(end);
report("left", pool.drug.sum());

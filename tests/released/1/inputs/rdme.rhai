let end = param("end", 2.ms, "How long");
let sim = simulation();
let cell = sim.add("rdme", #{
    counts: 3, spacing: 50.nm, step: 100.us, diffusivity: 1.with_unit("um^2/s"),
    species: #{ A: 40, B: 30, C: 0 }, reactions: [#{ equation: "A + B <-> C", c: [200, 100] / 1.s }],
});

sim.record(cell.totals, #{ every: 2.ms, format: ["zarr", "csv"] });
sim.checkpoint(#{ every: 2.ms });
sim.run(end);
report("bound", cell.C.sum());
report("spread", cell.A.sd());

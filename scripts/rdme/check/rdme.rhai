// Binding keeps the number of each partner, free or bound.
let sim = simulation();
let cell = sim.add("rdme", #{
    counts: [8, 6, 10], spacing: 50.nm, step: 100.us, species: #{ A: 400, B: 300, C: 0 }, diffusivity: 1.with_unit("um^2/s"),
    reactions: [#{ equation: "A + B <-> C", c: [500, 100] / 1.s }],
});
sim.run(2.ms);
assert(cell.C.sum() > 0 && cell.A.sum() + cell.C.sum() == 400 && cell.B.sum() + cell.C.sum() == 300, "molecules are lost");

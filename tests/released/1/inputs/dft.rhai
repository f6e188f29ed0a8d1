let end = param("end", 2.s, "How long");
let sim = simulation();
let pair = sim.add("dft", #{
    atoms: #{ element: ["H", "H"], x: [2, 3.4].bohr, y: [3, 3].bohr, z: [3, 3].bohr }, cell: [6, 6, 6].bohr,
    basis_file: "basis.txt", basis: "SMALL", cutoff: 45.Ry, levels: 1, potential_file: "potentials.txt",
});

sim.every(1.s, || pair.position = pair.position + pair.force * 0.1.with_unit("bohr^2/Ha"));
sim.record("energies", || pair.energy(), #{ every: 2.s });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("energy", pair.energy());

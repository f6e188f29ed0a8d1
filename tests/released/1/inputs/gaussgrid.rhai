let end = param("end", 2.s, "How long");
let sim = simulation();
let pair = sim.add("gaussgrid", #{
    atoms: #{ element: ["H", "H"], x: [2, 3.4].bohr, y: [3, 3].bohr, z: [3, 3].bohr }, cell: [6, 6, 6].bohr,
    basis_file: "basis.txt", basis: "SMALL", cutoff: 45.Ry, levels: 1,
});

pair.density_matrix = [[1, 0.5], [0.5, 1]];
pair.potential = |node| 0.1.Ha * cos(node.x / 1.bohr);
sim.every(1.s, || pair.density_matrix = 1.5 * pair.density_matrix);
sim.record("electrons", || pair.electrons(), #{ every: 2.s });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("energy", pair.energy());

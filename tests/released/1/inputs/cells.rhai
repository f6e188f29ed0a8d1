let end = param("end", 2.min, "How long");
let sim = simulation();
let cells = sim.add("cells", #{
    cells: [[0, 0, 0], [12, 1, 0], [5, 11, 2]].um, law: "physicell", low: -20.um, high: 20.um, columns: #{ dose: 0.0 },
    substances: #{ food: #{ diffusivity: 100.with_unit("um^2/min"), initial: 1.0 } }, defaults: #{ food_uptake: 1 / 1.min },
});

cells.bond([#{ a: 0, b: 1, stiffness: 0.1 / 1.min }]);
sim.every(1.min, cells.each(|cell| { cell.dose += cell.local_food; if cell.id == 2 { cell.divide(); } }));
sim.record(cells.dose, #{ every: 2.min });
sim.checkpoint(#{ every: 2.min });
sim.run(end);
report("count", cells.count());
report("dose", cells.dose.sum());
report("spread", cells.position.sd());
write("lineage.nwk", cells.newick());

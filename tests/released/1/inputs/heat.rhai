let end = param("end", 2.s, "How long");
let sim = simulation();
let plate = sim.add("heat", #{ counts: [3, 2, 1], spacing: 1.m, diffusivity: 0.1.with_unit("m^2/s"), step: 0.5.s });
let heaters = sim.points(#{ x: [0.5].m, y: [0.5].m, power: [1].MW }, "heaters");

sim.couple(heaters.power, plate.energy, #{ every: 1.s });
sim.probe(plate.temperature, [[1, 1].m], #{ every: 1.s });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("granted", sim.ledger()[0].granted);
report("hottest", plate.temperature.max());

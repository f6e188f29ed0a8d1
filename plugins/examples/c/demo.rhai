// Thermometers along a plate that cools. Run it with: consort run demo.rhai --plugin libstarter.so
let sim = simulation();
let plate = sim.add("heat", #{ counts: [20, 1, 1], spacing: 1.cm, diffusivity: 1.with_unit("mm^2/s"), cooling: 0.05 / 1.s, step: 0.01.s });
plate.temperature = 393.15.K;
let row = sim.add("starter", #{ count: 5, spacing: 4.cm, lag: 5.s });
row.reading = 293.15.K;
sim.couple(plate.temperature, row.ambient, #{ every: 0.01.s });

sim.record("reading", || row.reading.mean(), #{ every: 0.5.s });
sim.run(20.s);
report("reading", row.reading.mean());
report("theory", 293.15.K + 100.K * (exp(-1) - exp(-4)) / 0.75);

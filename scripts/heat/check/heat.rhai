// An insulated plate keeps the heat that it is given.
let sim = simulation();
let plate = sim.add("heat", #{ counts: [12, 7, 3], spacing: 1.cm, diffusivity: 10.with_unit("mm^2/s"), initial: 300.K, step: 1.s });
plate.energy = |cell| if cell.x < 3.cm { 8.J } else { 0.J };
sim.run(10.s);
assert(abs(plate.temperature.mean() - 302.K) < 1e-10.K, "heat is lost");

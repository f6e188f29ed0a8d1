// The model in tank.c: its grid, units and clock, and couplings both ways.
let config = param("config", "tank.txt");
let sim = simulation();
let tanks = sim.add("bmi", #{ model: "tank", config: config });
assert(tanks.water__depth.shape == [4, 3, 1]);
// Its seventh node is the third along x in the second row.
let gauge = sim.points([[25, 27].m]);
assert(tanks.water__depth.onto(gauge).max() == 7 * 0.5.m);

let sky = sim.add("heat", #{ counts: [5, 6, 1], spacing: 10.m, diffusivity: 0.with_unit("m^2/s"), step: 1.h });
sky.temperature = |cell| cell.x * 1.with_unit("K/m");
sim.couple(sky.temperature.map(|own| own * 24.with_unit("mm/day/K")), tanks.rain__rate);
sim.couple(tanks.water__depth, gauge.add_field("depth", 0.m));
sim.run(10.h);

// 25 mm/h holds 0.25 m.
assert(abs(gauge.depth.max() - (0.25.m + 3.25.m * 0.9 ** 10)) < 1e-12.m, `${gauge.depth.max()}`);
assert(tanks.update_count.max() == 10);

let sim = simulation();
let free = sim.add("bmi", #{ model: "tank", config: config, adaptive: true, time_unit: "min", length: 1.km, units: #{ water__depth: "cm" } });
sim.run(150.s);
assert(abs(free.water__depth.min() - 0.375.cm) < 1e-12.m && free.water__depth.origin[0] == 5.km);

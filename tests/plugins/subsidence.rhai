// A lake's weight bends sedflux's crust.
let sim = simulation();
let lake = sim.add("flood", #{ terrain: zeros([12, 8, 1]).m.on_grid([0, 0, 0].km, 10.km) });
lake.bed = |cell| if hypot(cell.x - 40.km, cell.y - 30.km) < 25.km { -100.m } else { 50.m };
lake.level = 0.m;
let crust = sim.add("bmi", #{
    model: "subside", config: "crust.txt", step: 1.min, spacing: [10, 10].km, origin: [0, 0].km,
    units: #{ earth_material_load__pressure: "N" },
});
sim.couple(lake.depth.map(|depth| depth * 9810.with_unit("Pa/m") * 10.km ** 2), crust.earth_material_load__pressure, #{ every: 1.min });
sim.run(1.min);
write("depth.npy", lake.depth);
write("deflection.npy", crust.lithosphere__increment_of_elevation);

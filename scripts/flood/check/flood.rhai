// A dam breaks in a closed basin, which keeps its water.
param("device_tolerance", 1e-6, "The limiters amplify rounding");
let sim = simulation();
let basin = sim.add("flood", #{
    terrain: (0.1.m * random([24, 10, 1], 1)).on_grid([0.5, 0.5, 0].m, 1.m), manning: 0.03,
    solutes: #{ dye: #{ initial: 1 } }, gauges: [#{ x: 12.3.m, y: 4.4.m }],
});
basin.depth = |cell| if cell.x < 6.m { 1.m } else { 0.2.m };
sim.run(3.s);
assert(abs(basin.depth.mean() - 0.4.m) < 1e-12.m && basin.depth.max() < 1.m, "water is lost");

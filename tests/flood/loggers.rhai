// A logger's dates are in the start's zone, gauges keep their names, and a raster's integral goes by area.
import "shared/helpers" as h;
let sim = simulation(#{ start: "2026-06-03T14:00+02:00" });
assert(sim.time_of("2026-06-03 14:01") == 60.s && sim.time_of("2026-06-03T12:01Z") == 60.s);
let rain = series(["2026-06-03 14:00:10", "2026-06-03 14:00:20", "2026-06-03 14:00:30"], [0, 1, 0].with_unit("mm/s"));
assert(rain.at("2026-06-03T12:00:15Z") == 0.5.with_unit("mm/s"));
let pond = sim.add("flood", #{
    terrain: zeros([4, 3]).m.on_grid(1.m, 2.m), rain: rain, scheme: "hll", gauges: [#{ name: "Pont", x: 1.m, y: 1.m }, #{ name: "École", x: 5.m, y: 3.m }],
});
let depths = sim.record(pond.gauge_depth, #{ every: 40.s });
sim.run(40.s);
h::close(depths.table()["École"][-1], 10.mm, 1e-9, "the rain's depth");
h::close(pond.depth.integral(), 48.m * 1.m * 10.mm, 1e-9, "its volume");
h::close(pond.sum(|cell| cell.area), 48.m * 1.m, 1e-12, "the area");

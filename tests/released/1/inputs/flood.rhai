let end = param("end", 2.s, "How long");
let sim = simulation();
let river = sim.add("flood", #{
    terrain: zeros([4, 3, 1]).m.on_grid([1, 1, 0].m, 2.m), depth: [0.5.m, #{ within: box([0, 0].m, [4, 6].m), value: 1.m }],
    solutes: #{ dye: #{ initial: 2.with_unit("mg/L") } }, boundaries: [#{ along: "east", kind: "free" }], rain: 60.with_unit("mm/h"),
});

sim.record(river.depth, #{ every: 2.s, format: ["zarr", "vtk"] });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("outflow", river.balance().outflow);
report("dye", river.balance("dye").amount);
report("max_speed", river.max_speed.max());

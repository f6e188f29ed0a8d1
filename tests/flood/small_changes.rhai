// slow when emulated
// What is slow, or happens between steps, is not lost.
import "shared/helpers" as h;
let pond = |more| h::make(#{ terrain: h::terrain("raster", 16, 16, 1.m), scheme: "hll" } + more);
let per_hour = 1.with_unit("mm/h");

// Each step's loss, and each request, is below the last bit of single precision.
let run = pond.call(#{
    precision: "f32", depth: 1.5.m, max_step: 0.05.s, solutes: #{ dye: #{ initial: 1, decay: 2e-7 / 1.s } },
    infiltration: #{ law: "horton", initial_rate: 2 * per_hour, final_rate: 2 * per_hour, decay: 1 / 1.h },
});
run.sim.run(2.s);
h::close(run.river.infiltrated.mean(), 2 * per_hour * 2.s, 0.1, "infiltration");
h::close(run.river.ledger("dye").outflow[1].value("m^3"), 384 * 4e-7, 0.3, "decay");
let before = run.river.balance().volume;
for n in 1..=10 {
    run.river.water = 5e-8.with_unit("m^3");
    run.sim.run(2.s + n * 1.us);
}
h::close(run.river.balance().volume - before, 2560 * 5e-8.with_unit("m^3"), 0.1, "requests");

// The last step's peak outlives the water, and a flood that is taken away ends.
let run = pond.call(#{ rain: 3600 * per_hour, flood_depth: 0.m, max_step: 1.s });
run.sim.run(2.s);
run.river.depth = 0.m;
h::close(run.river.max_depth, 2.mm, 1e-6, "the peak");
let run = pond.call(#{ depth: 1.m });
run.sim.run(1.s);
run.river.depth = 0.m;
run.sim.run(100.s);
h::close(run.river.duration, 1.s, 1e-6, "the duration");

// Nothing disperses through a sound levee.
let run = pond.call(#{
    depth: 1.m, weirs: [#{ along: [[8, -1], [8, 17]].m, crest: 10.m }],
    solutes: #{ dye: #{ initial: #{ within: box([0, 0].m, [8, 16].m), value: 1 }, dispersion: 1.with_unit("m^2/s") } },
});
run.sim.run(0.5.s);
h::near(run.river.dye.array().flatten(), select(h::xs(run.river) < 8, 1, 0), 1e-12, "a levee");

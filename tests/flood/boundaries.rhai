// large
// Each boundary, structure and law of infiltration against its closed form.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let g = 9.81;

for scheme in ["muscl", "hll", "roe"] { for kind in ["raster", "mixed"] {
    let what = `${scheme}, ${kind}`;
    if !thorough && what != "hll, mixed" { continue; }
    let make = |nx, ny, side, more| h::make(#{ terrain: h::terrain(kind, nx, ny, side), scheme: scheme } + more);

    // A channel 4 m wide that carries 1 m²/s, from dry. Each outlet sets the depth beside it.
    let normal = (0.03 / sqrt(0.001)) ** 0.6;
    for outlet in [
        [#{ kind: "normal_depth", slope: 0.001 }, normal], [#{ kind: "level", level: 1.5.m }, 1.5], [#{ kind: "froude", froude: 0.2 }, cbrt(25 / g)],
        [#{ kind: "rating", rating: table(#{ level: [0, 1, 3].m, discharge: [0, 3, 7].with_unit("m^3/s") }) }, 1.5],
    ] {
        let run = make.call(100, 2, 2.m, #{
            boundaries: [#{ along: "west", kind: "inflow", discharge: h::flow(4) }, outlet[0] + #{ along: "east" }],
            sections: [#{ along: [[90, -1], [110, 5]].m }],
        });
        run.river.bed = |cell| 0.001 * (199.m - cell.x);
        run.sim.run(1.h);
        let where = if outlet[0].kind == "normal_depth" { h::xs(run.river) > 10 } else { h::xs(run.river) > 198 };
        h::close(h::depths(run.river)[where], outlet[1], 0.01, `${outlet[0].kind}, ${what}`);
        h::close(run.river.discharge, [4, -4, 4].with_unit("m^3/s"), 1e-3, `discharges, ${outlet[0].kind}, ${what}`);
        h::close(run.river.ledger().inflow[0], 14400.with_unit("m^3"), 1e-12, what);
        h::sound(run.river, "f64", what);
    }

    // Supercritical flow keeps its depth, and leaves freely. Still water falls over a free edge as from a dam.
    let run = make.call(50, 2, 1.m, #{
        manning: 0, boundaries: [#{ along: "west", kind: "supercritical", discharge: h::flow(4), level: 0.4.m }, #{ along: "east", kind: "free" }],
    });
    run.sim.run(60.s);
    h::close(run.river.depth, 0.4.m, 1e-6, `supercritical, ${what}`);
    let run = make.call(400, 1, 0.25.m, #{ manning: 0, depth: 1.m, boundaries: [#{ along: "east", kind: "free" }] });
    run.sim.run(25.s);
    h::close(run.river.discharge[0], -h::flow(0.25 * 8 / 27 * sqrt(g)), 0.01, `free, ${what}`);

    // A series is integrated exactly, onto dry ground and from nothing, whatever the steps.
    let run = make.call(20, 20, 1.m, #{
        boundaries: [#{ along: [[0, 5], [0, 9]].m, kind: "inflow", discharge: series([10, 20, 50].s, [0, 2, 0].with_unit("m^3/s")) }],
        inflows: [
            #{ at: ball([10, 10].m, 2.m), discharge: series([0, 7].s, [1, 0].with_unit("m^3/s"), #{ between: "step", repeat: 20.s }) },
            #{ name: "pump", at: [15.4, 15.2].m, discharge: table(#{ time: [60, 60, 80, 80].s, value: [0, -0.01, -0.01, 0].with_unit("m^3/s") }) },
        ],
        rain: if scheme != "roe" { [#{ within: box([0, 0].m, [5, 20].m), rate: 36.with_unit("mm/h") }, #{ rate: 72.with_unit("mm/h") }] } else { () },
    });
    run.sim.run(100.s);
    h::close(run.river.ledger().net / 1.m ** 3, if scheme == "roe" { [40, 35, -0.2] } else { [40, 0.1, 0.8, 35, -0.2] }, 1e-12, `sources, ${what}`);
    h::below(run.river.max_depth.max(), 1.m, `a dry start, ${what}`);
    h::sound(run.river, "f64", what);

    // A weir 8 m long passes 1.7 H^1.5, and less when it is drowned. One at a slant counts with its own length.
    for trial in [[0.2, 0], [1.25, 0], [0.2, 6]] {
        let run = make.call(20, 4, 2.m, #{
            manning: 0.01, level: [trial[0].m, #{ within: box([0, 0].m, [20, 8].m), value: 1.5.m }], bed: -4.m, weirs: [#{ along: [[20, 0], [20 + trial[1], 8]].m, crest: 1.m }],
            boundaries: [#{ along: "west", kind: "level", level: 1.5.m }, #{ along: "east", kind: "level", level: trial[0].m }],
        });
        run.sim.run(20.min);
        let right = hypot(8, trial[1]) * 1.7 * 0.5 ** 1.5 * (1 - (max(trial[0] - 1, 0) / 0.5) ** 1.5) ** 0.385;
        let before = run.river.ledger().net[2];
        run.sim.run(30.min);
        h::close((run.river.ledger().net[2] - before) / 10.min, h::flow(right), if trial[1] == 0 { 0.02 } else { 0.08 }, `weir ${trial}, ${what}`);
        h::sound(run.river, "f64", what);
    }

    // However deeply it is drowned, a weir takes the head that its law says.
    let run = make.call(20, 2, 2.m, #{
        manning: 0, bed: -4.m, level: 1.m, weirs: [#{ along: [[20, -1], [20, 5]].m, crest: 0.m }],
        boundaries: [#{ along: "west", kind: "inflow", discharge: h::flow(2) }, #{ along: "east", kind: "level", level: 1.m }],
    });
    run.sim.run(40.min);
    let heads = run.river.level.array().flatten().value("m")[run.river.locate([[19.7, 1.1], [20.3, 1.1]].m)];
    h::close(1.7 * heads[0] ** 1.5 * (1 - (heads[1] / heads[0]) ** 1.5) ** 0.385, 0.5, 0.02, `a drowned weir, ${what}`);

    // A breach holds the water back until it opens, and then the levels meet without crossing.
    let run = make.call(20, 2, 2.m, #{
        depth: [0.m, #{ within: box([0, 0].m, [20, 4].m), value: 1.m }], manning: 0.1, weirs: [#{ along: [[20, -1], [20, 5]].m, crest: series([60, 600].s, [2, 0].m) }],
    });
    run.sim.run(300.s);
    h::near(run.river.ledger().net[0] / 1.m ** 3, 0, 0, `a sound levee, ${what}`);
    run.sim.run(1500.s);
    h::near(run.river.depth, 0.5.m, 2.mm, `a breach, ${what}`);

    // A culvert between two pools is ruled by its inlet, or by its losses; a flap stops it.
    for trial in [[0.1, false], [1.9, false], [2.5, true]] {
        let run = make.call(21, 4, 5.m, #{
            level: [trial[0].m, #{ within: box([0, 0].m, [50, 20].m), value: 2.m }], bed: [-3.m, #{ within: box([50, 0].m, [55, 20].m), value: 9.m }],
            boundaries: [#{ along: "west", kind: "level", level: 2.m }, #{ along: "east", kind: "level", level: trial[0].m }],
            culverts: [#{ from: box([30, 0].m, [50, 20].m), to: box([55, 0].m, [75, 20].m), area: 0.5.with_unit("m^2"), length: 10.m, invert: 1.m, one_way: trial[1] }],
        });
        run.sim.run(10.min);
        let losses = 1.5 + 2 * g * 0.013 ** 2 * 10 / (sqrt(0.5 / PI()) / 2) ** (4 / 3);
        let right = if trial[1] { 0 } else { 0.5 * min(0.6 * sqrt(2 * g), sqrt(2 * g * (2 - trial[0]) / losses)) };
        h::close(run.river.ledger().net[2] / 10.min, h::flow(right), 0.01, `culvert ${trial}, ${what}`);
        h::sound(run.river, "f64", what);
    }
    if scheme == "roe" { continue; }

    let per_hour = 1.with_unit("mm/h");
    let soak = |more| {
        let run = make.call(3, 3, 10.m, #{ max_step: 2.s } + more);
        run.sim.run(1.h);
        h::sound(run.river, "f64", what);
        run.river.infiltrated.mean().value("mm")
    };
    let soaked = soak.call(#{ depth: 0.2.m, infiltration: #{ law: "green_ampt", conductivity: 10 * per_hour, suction: 110.mm, deficit: 0.3 } });
    h::close(soaked - 33 * ln(1 + soaked / 33), 10, 5e-3, `Green–Ampt, ${what}`);
    let horton = #{ law: "horton", initial_rate: 80 * per_hour, final_rate: 12 * per_hour, decay: 4 / 1.h };
    h::close(soak.call(#{ depth: 0.2.m, infiltration: horton }), 12 + 68 * (1 - exp(-4)) / 4, 1e-10, `Horton, ${what}`);
    h::close(soak.call(#{ depth: 5.mm, infiltration: horton }), 5, 1e-12, `all that there is, ${what}`);
    let storage = 25400 / 80 - 254;
    h::close(soak.call(#{ rain: 60 * per_hour, infiltration: #{ law: "scs", curve_number: 80 } }), 60 - (60 - 0.2 * storage) ** 2 / (60 + 0.8 * storage), 1e-10, `SCS, ${what}`);
} }

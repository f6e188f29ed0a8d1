// large
// The closed forms of SWASHES, a lake at rest, and rain on a slope.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let g = 9.81;

for precision in ["f64", "f32"] { for scheme in ["muscl", "hll", "roe"] { for kind in ["raster", "triangles"] {
    let what = `${scheme}, ${kind}, ${precision}`;
    if !thorough && what !in ["muscl, triangles, f64", "roe, raster, f32"] { continue; }
    let usual = #{ scheme: scheme, precision: precision, manning: 0 };
    let by_order = |first, second| if scheme == "muscl" { second } else { first };

    for downstream in [0.001, 0] {
        let run = h::make(usual + #{ terrain: h::terrain(kind, 400, 1, 0.025.m), dry_depth: 1e-6.m });
        run.river.depth = |cell| if cell.x < 5.m { 0.005.m } else { downstream.m };
        run.sim.run(6.s);
        let speed = (h::xs(run.river) - 5) / 6;
        let fan = min(max(2 * sqrt(g * 0.005) - speed, 0) ** 2 / (9 * g), 0.005);
        let plateau = 0.00253936;
        let shock = plateau * 2 * (sqrt(g * 0.005) - sqrt(g * plateau)) / (plateau - 0.001);
        let right = if downstream == 0 { fan } else { select(speed > shock, 0.001, max(fan, plateau)) };
        let limit = if downstream == 0 { by_order.call(0.01, 0.003) } else { by_order.call(0.008, 0.0025) };
        h::below(h::l1(h::depths(run.river), right), limit, `dam break onto ${downstream} m, ${what}`);
        h::sound(run.river, precision, what);
    }

    // The discharge, the outlet's depth, and the right depths at some places.
    for bump in [[4.42, 2, [[10.02, 1.707]]], [1.53, (), [[2.02, 1.01445], [22.02, 0.40578]]], [0.18, 0.33, [[2.02, 0.41374]]]] {
        let outlet = if bump[1] == () { #{ kind: "free" } } else { #{ kind: "level", level: bump[1].m } };
        let run = h::make(usual + #{
            terrain: h::terrain(kind, 250, 1, 0.1.m),
            boundaries: [#{ along: "west", kind: "inflow", discharge: h::flow(0.1 * bump[0]) }, outlet + #{ along: "east" }],
        });
        run.river.bed = |cell| max(0.2 - 0.05 * (cell.x / 1.m - 10) ** 2, 0) * 1.m;
        run.river.level = (bump[1] ?? 0.66).m;
        run.sim.run(200.s);
        for place in bump[2] {
            h::close(h::depths(run.river)[run.river.locate([place[0], 0.04].m)[0]], place[1], 0.02, `bump with ${bump[0]}, ${what}`);
        }
        h::sound(run.river, precision, what);
    }

    // MacDonald's channel, whose bed is integrated on a fine grid.
    let right = |x| cbrt(4 / g) * (1 + exp(-16 * (x / 1000 - 0.5) ** 2) / 2);
    let fine = (arange(3000) + 0.5) / 3;
    let drops = (4 / (g * right.call(fine) ** 3) - 1) * (right.call(fine + 1 / 6) - right.call(fine - 1 / 6)) - 0.033 ** 2 * 4 / right.call(fine) ** (10 / 3) / 3;
    let beds = [0.0];
    for drop in drops.to_list() { beds.push(beds[-1] + drop); }
    let beds = array(beds) - beds[-1];
    let run = h::make(usual + #{
        terrain: h::terrain(kind, 500, 1, 2.m), manning: 0.033, depth: 0.8.m,
        boundaries: [#{ along: "west", kind: "inflow", discharge: h::flow(4) }, #{ along: "east", kind: "level", level: right.call(1000).m }],
    });
    run.river.bed = |cell| beds[round(3 * cell.x / 1.m)] * 1.m;
    run.sim.run(1500.s);
    h::below(h::l1(h::depths(run.river), right.call(h::xs(run.river))), 0.01, `MacDonald, ${what}`);

    let run = h::make(usual + #{ terrain: h::terrain(kind, 100, 100, 0.04.m), dry_depth: 1e-5.m });
    let square = |cell| (cell.x / 1.m - 2) ** 2 + (cell.y / 1.m - 2) ** 2;
    run.river.bed = |cell| 0.1.m * (square.call(cell) - 1);
    run.river.level = |cell| (0.025 - 0.05625 * square.call(cell)) * 1.m;
    let start = h::depths(run.river);
    run.sim.run(6.72855.s);
    h::below(h::l1(h::depths(run.river), start), by_order.call(0.25, 0.07), `Thacker, ${what}`);
    h::sound(run.river, precision, what);

    let ground = h::terrain(if kind == "raster" { kind } else { "mixed" }, 40, 40, 10.m, 0.2);
    let place = h::make(#{ terrain: ground }).river;
    let run = h::make(usual + #{ terrain: ground, bed: (1498 + 3 * sin(h::xs(place) / 37) * cos(h::ys(place) / 23)).m, level: 1500.m, manning: 0.03 });
    run.sim.run(300.s);
    // In f32 a depth's last bit, 2e-7 m, moves the thinnest water at the shore by about 1e-4 m/s.
    h::below(run.river.max_speed.max().value("m/s"), if precision == "f64" { 1e-10 } else { 1e-3 }, `lake, ${what}`);

    if scheme == "roe" { continue; }
    let run = h::make(usual + #{
        terrain: h::terrain(kind, 100, 1, 5.m), manning: 0.03, rain: 50.with_unit("mm/h"), boundaries: [#{ along: "east", kind: "free" }],
    });
    run.river.bed = |cell| 5.m - 0.01 * cell.x;
    run.sim.run(2.h);
    let here = abs(h::xs(run.river) - 302.5) < 2;
    h::close(h::depths(run.river)[here].mean(), 0.01821, by_order.call(if kind == "raster" { 0.3 } else { 0.35 }, 0.02), `rain, ${what}`);
    h::close(run.river.discharge[0], -h::flow(2500 * 0.05 / 3600), 1e-3, `runoff, ${what}`);
    h::sound(run.river, precision, what);
} } }

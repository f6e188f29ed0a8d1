// A dam break over rough, dry ground, with boundaries, structures and solutes that lie across the cuts.
import "../flood/shared/helpers" as h;
let trials = [["muscl", "raster", "f64", true], ["muscl", "mixed", "f32", true], ["hll", "raster", "f32", false], ["roe", "triangles", "f64", false]];

for trial in trials.extract(0, param("trials", 4)) {
    let name = `${trial[0]}_${trial[1]}`;
    let run = h::make(#{
        terrain: h::terrain(trial[1], 52, 14, 1.m, 0.2), scheme: trial[0], precision: trial[2],
        boundaries: [#{ along: "west", kind: "inflow", discharge: h::flow(1) }, #{ along: [[9, 0], [40, 0]].m, kind: "level", level: 0.3.m }, #{ along: [[9, 14], [44, 14]].m, kind: "free" }],
        inflows: [#{ at: box([12, 3].m, [36, 4].m), discharge: h::flow(-0.5) }], gauges: [#{ x: 3.3.m, y: 7.4.m }, #{ x: 41.3.m, y: 7.4.m }],
        weirs: [#{ along: [[12, 5], [38, 11]].m, crest: 0.4.m }], sections: [#{ along: [[16, -1], [16, 15]].m }],
        culverts: [#{ from: [2.3, 9.4].m, to: [47.3, 9.4].m, area: 0.1.with_unit("m^2") }],
    } + if trial[3] { #{
        rain: series([0, 2].s, [0, 900].with_unit("mm/h")), infiltration: #{ law: "green_ampt", conductivity: 50.with_unit("mm/h"), suction: 0.1.m, deficit: 0.2 },
        solutes: #{ dye: #{ initial: 1, decay: 0.1 / 1.s, dispersion: [0.3, 0.05].with_unit("m^2/s") } },
    } } else { #{} });
    let river = run.river;
    river.bed = |cell| 0.25.m * sin(cell.x / 1.3.m) * cos(cell.y / 0.9.m);
    river.level = |cell| if cell.x % 16.m > 11.m && cell.x < 36.m { 1.m } else { -1.m };
    if trial[3] { river.dye = |cell| if cell.y < 7.m { 1 } else { 0 }; }
    run.sim.record(river.velocity, #{ every: 1.s, name: name });
    run.sim.record(river.gauge_level, #{ every: 0.5.s, name: `gauges_${name}` });
    run.sim.run(1.s);
    river.water = |cell| if cell.y < 2.m { -(0.1.m ** 3) } else { 0.m ** 3 };
    river.manning = |cell| 0.02 + cell.x / 1000.m;
    run.sim.run(2.5.s);
    h::sound(river, trial[2], name);
    write(`${name}/depth.npy`, river.depth);
    write(`${name}/hazard.npy`, river.raster("max_hazard"));
    write(`${name}/ledger.csv`, river.ledger());
    write(`${name}/found.json`, #{ steps: river.summary().steps, limit: river.summary().limiting_cell, volume: river.depth.integral(), discharge: river.discharge.array() });
    if trial[3] { write(`${name}/dye.json`, river.balance("dye")); }
}

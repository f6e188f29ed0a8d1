// slow when emulated
// A small dam break over rough, dry ground with every feature at once. Nothing is made or lost, a uniform solute stays
// so, and another keeps within its bounds.
import "shared/helpers" as h;

for trial in [
    ["muscl", "raster", "f64", false], ["muscl", "mixed", "f64", true], ["hll", "raster", "f32", true], ["roe", "triangles", "f64", false],
] {
    let what = `${trial}`;
    let same = #{ salt: 2.with_unit("g/L") };
    let run = h::make(#{
        terrain: h::terrain(trial[1], 36, 18, 1.m, 0.2), scheme: trial[0], precision: trial[2], local_steps: trial[3], cfl: if trial[0] == "hll" { 0.7 },
        manning: [0.02, #{ within: ball([10, 9].m, 5.m), value: 0.05 }],
        boundaries: [
            #{ along: "west", kind: "inflow", discharge: h::flow(1), concentrations: same },
            #{ along: [[1, 0], [6, 0]].m, kind: "level", level: 0.8.m, concentrations: same }, #{ along: [[1, 18], [9, 18]].m, kind: "free" },
        ],
        inflows: [#{ at: [3.3, 3.4].m, discharge: h::flow(0.2), concentrations: same + #{ dye: 1 } }, #{ at: [5.3, 12.4].m, discharge: h::flow(-0.5) }],
        weirs: [#{ along: [[11, 1], [12, 8]].m, crest: 0.4.m }], sections: [#{ along: [[10, -1], [10, 19]].m }],
        culverts: [#{ from: [2.3, 9.4].m, to: [14.3, 9.4].m, area: 0.1.with_unit("m^2") }],
        rain: if trial[0] != "roe" { series([0, 2].s, [0, 900].with_unit("mm/h")) },
        infiltration: #{ law: "green_ampt", conductivity: 50.with_unit("mm/h"), suction: 0.1.m, deficit: 0.2 },
        solutes: #{
            salt: #{ initial: same.salt, in_rain: same.salt, turbulence: true },
            dye: #{ initial: [0, #{ within: box([4, 0].m, [8, 9].m), value: 1 }], decay: 0.1 / 1.s, dispersion: [0.3, 0.05].with_unit("m^2/s") },
        },
    });
    let river = run.river;
    river.bed = |cell| 0.25.m * sin(cell.x / 1.3.m) * cos(cell.y / 0.9.m);
    river.level = |cell| if cell.x < 8.m { 1.m } else { -1.m };
    river.salt = same.salt;
    river.dye = |cell| if cell.y < 9.m { 1 } else { 0 };
    run.sim.run(1.5.s);
    river.water = |cell| if cell.x < 1.m { -(0.1.m ** 3) } else { 0.m ** 3 };
    river.dye_amount = |cell| if cell.y < 2.m { -(10.m ** 3) } else { 0.m ** 3 };
    run.sim.run(2.5.s);
    h::sound(river, trial[2], what);
    for name in ["salt", "dye"] { h::closes(river.balance(name), trial[2], `${name}, ${what}`); }
    let wet = river.filter(|cell| cell.depth > 1.mm);
    h::close([wet.salt.min(), wet.salt.max()], same.salt, if trial[2] == "f32" { 1e-4 } else { 1e-10 }, `uniform, ${what}`);
    assert(river.dye.min() >= 0 && river.dye.max() <= 1 + 1e-6 && river.dye.max() > 0.5, what);
    assert(wet.max(|cell| cell.x) > 14.m && river.max_speed.max() < 12.with_unit("m/s"), what);
    write(`${trial[0]}_${trial[1]}.npy`, stack([h::depths(river), river.dye.array().flatten(), river.max_hazard.array().flatten().value("m^2/s")]));
}

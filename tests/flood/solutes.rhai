// large
// Puffs against their closed forms.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let per_second = 1.with_unit("m^2/s");

for precision in ["f64", "f32"] { for kind in ["raster", "triangles"] {
    let what = `${kind}, ${precision}`;
    if !thorough && what != "raster, f64" { continue; }
    let stream = |nx, ny, velocity, solute| {
        let edges = [#{ along: "west", kind: "inflow", discharge: h::flow(velocity[0] * ny) }, #{ along: "east", kind: "level", level: 1.m }];
        if velocity[1] > 0 { edges = [#{ along: "all", kind: "level", level: 1.m }]; }
        let run = h::make(#{ terrain: h::terrain(kind, nx, ny, 1.m), precision: precision, manning: 0, depth: 1.m, boundaries: edges, solutes: #{ dye: solute } });
        run.river.velocity = velocity.with_unit("m/s");
        run
    };
    let run = stream.call(200, 1, [0.5, 0], #{ dispersion: 0.5 * per_second, decay: 0.01 / 1.s });
    run.river.dye = |cell| exp(-((cell.x / 1.m - 50.5) ** 2) / 50);
    run.sim.run(100.s);
    h::close(run.river.dye.max(), 0.4472 * exp(-1), 0.01, `the peak, ${what}`);
    h::closes(run.river.balance("dye"), precision, what);

    let run = stream.call(130, 130, [0.4, 0.4], #{ dispersion: [1, 0.2] * per_second });
    run.river.dye = |cell| exp(-((cell.x / 1.m - 45) ** 2 + (cell.y / 1.m - 45) ** 2) / 50);
    run.sim.run(60.s);
    let dye = run.river.dye.array().flatten();
    for axis in [[1, 1], [-1, 0.2]] {
        let along = (h::xs(run.river) + axis[0] * h::ys(run.river)) / sqrt(2);
        let variance = (dye * along ** 2).sum() / dye.sum() - ((dye * along).sum() / dye.sum()) ** 2;
        h::close(variance - 25, 2 * axis[1] * 60, 0.05, `the variance, ${what}`);
    }
    assert(dye.min() >= 0);

    // Still water mixes too, in as many substeps as that takes.
    let run = h::make(#{ terrain: h::terrain(kind, 60, 1, 1.m), precision: precision, depth: 0.01.m, solutes: #{ dye: #{ dispersion: 3 * per_second } } });
    run.river.dye = |cell| 1 + cos(PI() * cell.x / 60.m);
    run.sim.run(100.s);
    h::close(run.river.dye.max() - 1, exp(-300 * (PI() / 60) ** 2), 0.02, `still water, ${what}`);
} }

// In a uniform channel K is 5.93 h u* along the flow.
let run = h::make(#{ terrain: h::terrain("raster", 2, 2, 1.m), depth: 2.m, solutes: #{ dye: #{ turbulence: true } } });
run.river.velocity = [0.6, 0.8].with_unit("m/s");
h::close(run.river.dye_dispersion.max(), 5.93 * 2 * 0.03 * sqrt(9.81) / 2 ** (1 / 6) * per_second, 1e-12, "turbulence");

// large
// Ground that falls everywhere, however unevenly, holds no water. A film of 2 mm is still running off after two hours.
import "shared/helpers" as h;

for kind in ["raster", "quads"] {
    let run = h::make(#{
        terrain: h::terrain(kind, 30, 1, 20.m), boundaries: [#{ along: "east", kind: "free" }],
        rain: series([0, 10].min, [100, 0].with_unit("mm/h"), #{ between: "step" }),
    });
    run.river.bed = |cell| 0.1 * (600.m - cell.x) + 1.4.m * sin(cell.x / 16.m);
    run.sim.run(2.h);
    h::below(run.river.depth.max(), 2.mm, kind);
    h::sound(run.river, "f64", kind);
}

// slow when emulated
// Covers, maps of rain and meshing give each cell what the geometry says.
import "shared/helpers" as h;
let on = |n, side| zeros([n, n, 1]).on_grid([0.5, 0.5, 0] * side, side).positions();
let as_map = |values, side| values.on_grid([0.5, 0.5, 0] * side, side);
let roughness = |river| river.manning.array().flatten();

for kind in ["raster", "quads"] {
    let ground = h::terrain(kind, 4, 4, 2.m);
    // Land cover at four times the cells' resolution, whose border cuts the second column at a quarter.
    let land = as_map.call(select(on.call(16, 0.5.m).x < 2.5.m, 1, 7), 0.5.m);
    let river = h::make(#{ terrain: ground, manning: #{ raster: land, classes: #{ "1": 0.02, "7": 0.1 } } }).river;
    let x = h::xs(river);
    h::near(roughness.call(river), select(x < 2, 0.02, select(x < 4, 0.08, 0.1)), 1e-7, `fine land cover, ${kind}`);

    let land = as_map.call(select(on.call(2, 4.m).y < 4.m, 1, 7), 4.m);
    let river = h::make(#{
        terrain: ground, bed: [1.m, #{ within: box([0, 0].m, [4, 8].m), add: 2.m }],
        manning: [#{ raster: land, classes: table(#{ class: [1, 7], n: [0.02, 0.1] }) }, #{ within: box([6, 0].m, [8, 8].m), value: 0.5 }],
    }).river;
    h::near(roughness.call(river), select(x > 6, 0.5, select(h::ys(river) < 4, 0.02, 0.1)), 1e-7, `coarse land cover, ${kind}`);
    h::near(river.bed.array().flatten().value("m"), select(x < 4, 3, 1), 1e-12, `layers, ${kind}`);

    // 36 mm/h on half of 64 m² for 10 s, and then twice as much on all of it for 5 s.
    let places = on.call(2, 4.m);
    let rates = [select(places.x < 4.m, 36, 0), select(places.x < 4.m, 72, 72)].map(|own| as_map.call(own.with_unit("mm/h"), 4.m));
    let run = h::make(#{ terrain: ground, rain: [#{ time: 0.s, rate: rates[0] }, #{ time: 10.s, rate: rates[1] }] });
    run.sim.run(15.s);
    h::close(run.river.balance().volume, (32 * 1e-4 + 64 * 1e-4) * 1.m ** 3, 1e-6, `maps of rain, ${kind}`);
    h::sound(run.river, "f64", `maps of rain, ${kind}`);
}

// A plane, meshed inside an outline, around a hole, along a breakline and finer in a zone.
let places = on.call(50, 2.m);
let zone = box([70, 60].m, [90, 90].m);
let river = h::make(#{
    terrain: as_map.call(0.1 * places.x, 2.m), depth: 1.m,
    meshing: #{
        size: 8.m, outline: box([10, 10].m, [90, 90].m), holes: box([20, 20].m, [30, 40].m), breaklines: [[53, 10], [53, 90]].m,
        zones: [#{ within: zone, size: 2.m }],
    },
}).river;
h::close(river.balance().volume, (6400 - 200) * 1.m ** 3, 1e-9, "the outline less the hole");
h::close(river.integral(|cell| if cell.x > 53.m { 1 } else { 0 }), 37 * 80 * 1.m ** 2, 1e-6, "the breakline");
h::near(river.bed.array().value("m"), 0.1 * h::xs(river), 0.1, "the bed");
let in_zone = river.count(|cell| cell.x > 70.m && cell.y > 60.m);
// An equilateral triangle with sides of 2 m has an area of 1.73 m².
assert(in_zone > 600 / 1.73 / 1.5 && river.count() < 3000, `${in_zone} of ${river.count()} cells are in the zone`);

// Breaklines that nearly touch each other or the outline, or stray far off, leave no slivers.
for lines in [[[[10, 0], [30, 20]], [[10, 0], [30, 20.001]]], [[[50, -1], [50.000001, 21]]], [[[5, 5], [700100, 4000000]], [[0, 9], [90, 9.01]], [[0, 9.02], [90, 9]]]] {
    let meshing = #{ size: 5.m, breaklines: lines.map(|line| array(line).m), holes: [[60, 12], [70, 12], [70, 16], [60, 16], [60, 12]].m };
    let river = h::make(#{ terrain: h::terrain("raster", 50, 10, 2.m), meshing: meshing }).river;
    assert(river.count() < 400 && river.min(|cell| cell.area) > 0.02.with_unit("m^2"), `${lines}`);
    h::close(river.sum(|cell| cell.area).value("m^2"), 1960, 1e-9, `${lines}`);
}

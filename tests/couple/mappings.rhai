// slow when emulated
// The mappings, against polynomials, geometry and their own transposes.
import "../time/shared/helpers" as h;
import "shared/meshes" as meshes;

let sim = simulation();
let coarse = sim.grid(#{ counts: [7, 6, 5], spacing: [1, 1.5, 2].m, centring: "node" });
let fine = sim.grid(#{ counts: [9, 11, 8], spacing: [0.6, 0.55, 0.9].m, origin: [0.3, 0.2, 0.7].m });
let swarm = sim.points(random([60, 3], 1) * [6, 7.5, 8].m);
let inner = sim.points([1, 1.5, 2].m + random([60, 3], 2) * [4, 4.5, 4].m);

// Linear and cubic weights give a linear field and its gradient up to the edges, and cubic ones a quadratic inside.
let slope = [1, 20, -3].with_unit("K/m");
let ramp = |own| 300.K + dot(own.position, slope);
let bowl = |own| (own.x * own.y - 2 * own.z ** 2) * 1.with_unit("K/m^2");
let line = coarse.add_field("line", ramp);
let curve = coarse.add_field("curve", bowl, #{ precision: "f64" });
for target in [swarm, fine] { for weights in ["linear", "cubic"] {
    h::near(line.onto(target, #{ weights: weights }), target.map(ramp), 1e-12.K);
    h::near(line.onto(target, #{ weights: weights, gradient: true }), slope, 1e-12.with_unit("K/m"));
} }
h::near(curve.onto(inner, #{ weights: "cubic" }), inner.map(bowl), 1e-12.K);
h::near(curve.onto(inner, #{ weights: "cubic", gradient: true }), inner.map(|own| [own.y, own.x, -4 * own.z] * 1.with_unit("K/m^2")), 1e-12.with_unit("K/m"));
let nearest = |own| 300.K + dot([round(own.x / 1.m) * 1.m, round(own.y / 1.5.m) * 1.5.m, round(own.z / 2.m) * 2.m], slope);
for target in [swarm, sim.grid(#{ counts: [3, 4, 5], spacing: 1.13.m })] {
    h::near(line.onto(target, #{ weights: "nearest" }), target.map(nearest), 1e-12.K);
}

// A deposit is sampling's transpose and keeps its total, on a periodic grid too.
let torus = sim.grid(#{ counts: [5, 4, 3], spacing: 1.1.m, periodic: true });
let gifts = swarm.add_field("gift", (random(60, 4) - 0.3) * 1.J);
for grid in [coarse, torus] {
    let level = grid.add_field("level", random(grid.map(|own| 0).shape, 5));
    for weights in ["nearest", "linear", "cubic"] {
        let spread = gifts.onto(grid, #{ mapping: "deposit", weights: weights }).array();
        h::near(spread.sum() / gifts.sum(), 1, 1e-13);
        h::near((spread * level).sum() / (gifts * level.onto(swarm, #{ weights: weights })).sum(), 1, 1e-13);
    }
}

// Cells from 0 to 3 hold 1, 2 and 4. Others lie from −0.5 to 1.5 and from there to 3.5.
let three = sim.grid(#{ counts: [3, 1, 1], spacing: 1.m }).add_field("amount", array([1, 2, 4]).reshape([3, 1, 1]).kg, #{ extensive: true });
let two = sim.grid(#{ counts: [2, 1, 1], spacing: 2.m, origin: 0.5.m });
h::near(three.onto(two).flatten(), [2, 5].kg, 1e-15.kg);
h::near(three.onto(two, #{ mapping: "remap", extensive: false }).flatten(), [2 / 1.5, 5 / 1.5].kg, 1e-15.kg);
let ring = sim.grid(#{ counts: [2, 1, 1], spacing: 1.m, origin: 0.m, periodic: true });
h::near(three.onto(ring).flatten(), [3.5, 3.5].kg, 1e-15.kg);
let short = sim.grid(#{ counts: [2, 1, 1], spacing: 1.25.m });
h::near(three.onto(short, #{ outside: "skip" }).flatten(), [1.5, 3.5].kg, 1e-15.kg);
h::refused("lies outside the grid", || three.onto(short).array());

// A remap keeps totals and signs, and a uniform density stays uniform, between grids and to and from a mesh.
let mesh = meshes::shaken(sim, 6);
let sheet = sim.grid(#{ counts: [8, 5], spacing: [0.75, 1.2, 1].m });
let block = sim.grid(#{ counts: [5, 12, 4], spacing: [1.2, 0.5, 0.25].m });
let other = sim.grid(#{ counts: [7, 5, 3], spacing: [6 / 7, 1.2, 1 / 3].m });
let sizes = #{ mesh: mesh.map(|own| own.area * 1.m), sheet: sheet.map(|own| own.area * 1.m), block: block.map(|own| own.volume), other: other.map(|own| own.volume) };
let all = #{ mesh: mesh, sheet: sheet, block: block, other: other };
for pair in [["mesh", "sheet"], ["sheet", "mesh"], ["mesh", "block"], ["block", "mesh"], ["block", "other"], ["sheet", "block"], ["other", "sheet"]] {
    let from = all[pair[0]];
    let to = all[pair[1]];
    let uneven = from.map(|own| 1.5 + sin(3.7 * own.id));
    let amounts = uneven.onto(to, #{ extensive: true });
    h::near(amounts.sum() / uneven.sum(), 1, 1e-13);
    assert(amounts.min() > 0);
    h::near(sizes[pair[0]].onto(to, #{ extensive: true }), sizes[pair[1]], 1e-13 * 1.m ** 3);
    let levels = uneven.onto(to, #{ mapping: "remap" });
    h::near((levels * sizes[pair[1]]).sum() / (uneven * sizes[pair[0]]).sum(), 1, 1e-13);
}

let strip = sim.grid(#{ counts: [4, 1, 1], spacing: 4.m });
h::near(strip.map(|own| 1).onto(mesh, #{ extensive: true, outside: "skip" }).sum(), 1.5, 1e-13);
h::refused("lies outside the mesh", || strip.map(|own| 1).onto(mesh, #{ extensive: true }).sum());
h::refused("is periodic", || three.onto(sim.grid(#{ counts: 4, spacing: 1.nm, periodic: true })));

// A raster's gaps are no zeros, and take no deposit.
let pond = sim.add("flood", #{ terrain: (array([10, 10, 0, 10]) / array([1, 1, 0, 1])).m.reshape([4, 1, 1]).on_grid([0.5, 0.5, 0].m, 1.m), depth: 1.m });
let two_places = sim.points([[1.9, 0.5].m, [2.4, 0.5].m]);
h::near(pond.level.onto(two_places, #{ outside: -1.m }), [11, -1].m, 1e-14.m);
h::near(two_places.map(|own| 1).onto(pond.level, #{ extensive: true, outside: "skip" }).flatten(), [0, 1, 0, 0], 1e-15);

// In a mesh a linear field is exact away from the edge, and so is its gradient. There are no new extremes.
let flat = |own| 300.K + dot([own.x, own.y, 0.m], slope);
let lake = mesh.add_field("lake", flat);
let middle = sim.points(1.5.m + random([200, 2], 6) * 3.m);
let everywhere = sim.points(random([400, 2], 7) * 6.m);
h::near(lake.onto(middle), middle.map(flat), 1e-11.K);
h::near(lake.at(middle.position), middle.map(flat), 1e-11.K);
h::near(lake.onto(middle, #{ gradient: true }), [1, 20, 0].with_unit("K/m"), 1e-11.with_unit("K/m"));
assert(lake.onto(everywhere).max() <= lake.max() && lake.onto(everywhere).min() >= lake.min());
let centres = sim.points(lake.positions());
h::same(mesh.map(|own| own.id).onto(centres), arange(lake.len));
let drops = everywhere.add_field("drop", random(400, 8).kg, #{ extensive: true });
h::near((drops.onto(mesh) * lake).sum() / (drops * lake.onto(everywhere, #{ weights: "nearest" })).sum(), 1, 1e-13);

// What a selection leaves out, such as dry cells, counts for nothing, and lies outside.
for elements in [mesh, sheet] {
    let depth = elements.add_field("depth", |own| if own.x < 3.m { 2.m } else { -50.m });
    let wet = depth.filter(|own| own > 0.m);
    let is_wet = depth.onto(everywhere, #{ weights: "nearest" }) > 0.m;
    assert(is_wet.any() && !is_wet.all());
    h::near(wet.onto(everywhere, #{ outside: 0.m }), select(is_wet, 2.m, 0.m), 1e-14.m);
    h::near(wet.onto(everywhere, #{ outside: 0, gradient: true }), 0, 1e-13);
    h::refused("outside the part with data", || wet.onto(everywhere).array());
}
let strays = sim.points([[-1, 3].m, [3, 60].m, [3, 3].m]);
h::near(lake.onto(strays, #{ outside: 7.K })[0..2], 7.K, 0.K);
h::near(lake.onto(strays, #{ outside: "nearest" }), [360, 423, 363].K, 35.K);

// A frame: a plane in millimetres stands upright in a box in metres, a thousand times its size.
let plane = sim.grid(#{ counts: [7, 9], spacing: 1.mm, centring: "node" });
let frame = #{ scale: 1000, offset: [-0.1, 0, 0.1].m, axes: "xz" };
let field = plane.add_field("height", |own| (own.x + 10 * own.y) * 1.with_unit("K/mm"));
for target in [fine, inner] {
    h::near(field.onto(target, #{ frame: frame }), target.map(|own| (own.x + 0.1.m + 10 * (own.z - 0.1.m)) * 1.with_unit("K/m")), 1e-12.K);
    h::near(field.onto(target, #{ frame: frame, gradient: true }), [1, 0, 10].with_unit("K/m"), 1e-12.with_unit("K/m"));
    h::near(plane.map(|own| [2, 3]).onto(target, #{ frame: frame }), [2, 0, 3], 1e-14);
}
let upright = sim.grid(#{ counts: [6, 2, 8], spacing: 1.m, origin: [0.4, 0, 0.6].m });
h::near(plane.map(|own| own.area / 1.mm ** 2).onto(upright, #{ frame: frame, extensive: true }), 0.5, 1e-13);

// Whole amounts: 0.3 each is 0 or 1, and on average each site gets its weight's share.
let crowd = sim.points(zeros([20000, 3]).m + [0.25, 0, 0].m);
let whole = crowd.map(|own| 0.3).onto(coarse, #{ mapping: "integer" }).array();
assert((whole == round(whole)).all());
h::near([whole[0][0][0], whole[1][0][0], whole.sum()], [4500, 1500, 6000], 4 * sqrt(4200));
h::same(crowd.map(|own| own.id % 7 - 2).onto(coarse, #{ mapping: "integer" }).sum(), crowd.sum(|own| own.id % 7 - 2));

// It is a field like any other.
let seen = line.onto(swarm);
h::near(swarm.max(|own| abs(seen[own] - ramp.call(own))), 0.K, 1e-12.K);
coarse.line = 5.K;
h::near(seen, 5.K, 1e-14.K);

// slow when emulated
// Reductions, filters and regions, against sums in closed form.
import "shared/helpers" as h;

let sim = simulation();
let row = sim.grid(#{ counts: [1000, 1], spacing: 1.m });
let n = row.add_field("n", |own| own.id + 1);
assert(n.sum() == 500500 && n.min() == 1 && n.max() == 1000 && n.mean() == 500.5 && n.count() == 1000);
let even = row.filter(|own| own.n % 2 == 0);
assert(even.count() == 500 && even.n.sum() == 250500 && even.n.len == 500 && even.min(|own| own.x) == 1.5.m);
assert(row.count(|own| own.n > 990) == 10 && n.filter(|value| value < 0).sum() == 0);
h::near(n.map(|value| 1 / (value * (value + 1))).sum(), 1000 / 1001, 2e-16);
h::same(even.filter(|own| own.n < 7).n, [2, 4, 6]);
h::same(n.histogram(4, #{ from: 0, to: 800 }).count, [199, 200, 200, 201]);
h::same(even.n.histogram(2).count, [250, 250]);
h::same(n.histogram(5000, #{ from: -3999.5, to: 1000.5 }).count[3999..], select(arange(1001) > 0, 1, 0));
// Terms that cancel leave no rounding behind.
assert(row.sum(|own| if own.n == 1 { 1e15 } else if own.n == 1000 { -1e15 } else { 0.125 }) == 998 / 8);

// Midpoints on cells and trapezoids on nodes are exact for a linear function.
for centring in ["cell", "node"] {
    let counts = if centring == "cell" { [4, 5, 2] } else { [5, 6, 3] };
    let space = sim.grid(#{ counts: counts, spacing: 0.5.m, centring: centring });
    h::near(space.integral(|own| own.x * 1.with_unit("kg/m^4")), 5.kg, 1e-14.kg);
}
let nodes = [[0, 0].m, [2, 0].m, [2, 1].m, [0, 1].m, [3, 0].m];
let mesh = sim.mesh(nodes, [[0, 1, 2, 3], [1, 4, 2]]);
h::near(mesh.integral(|own| own.x), (2 * 1 + 0.5 * 7 / 3).with_unit("m^3"), 1e-14.with_unit("m^3"));

// Regions on whole-number nodes. The counts are those of Gauss's circle and sphere problems.
let space = sim.grid(#{ counts: 11, spacing: 1.mm, origin: -5.mm, centring: "node" });
let sphere = ball([0, 0, 0].m, 0.5.cm);
let upper = half_space([0, 0, 0].m, [0, 0, -1]);
assert(space.within(sphere).count() == 515 && space.within(ball([0, 0].m, 5.mm)).count() == 81 * 11);
assert(space.within(sphere & upper).count() == (515 + 81) / 2 && space.within(sphere - upper).count() == (515 - 81) / 2);
assert(space.within(!box([-1, -2, 0].mm, [1, 2, 0].mm)).count() == 1331 - 15);
assert(space.count(|own| own.position in cylinder([0, -1, 0].mm, [0, 2, 0].mm, 2.mm)) == 13 * 4);
let ell = polygon([[-0.5, -0.5].mm, [3.5, -0.5].mm, [3.5, 1.5].mm, [1.5, 1.5].mm, [1.5, 4.5].mm, [-0.5, 4.5].mm]);
assert(space.within(ell).count() == (8 + 6) * 11);
let labels = array([1, 2, 3, 2]).reshape([2, 2, 1]).on_grid([0.5, 0.5, 0].mm, 2.mm);
assert(space.within(labelled(labels, [2, 3])).count() == 12 * 11);
space.add_field("mark", 0.K);
space.within(sphere).set("mark", 2.K);
let inside = space.within(sphere);
inside.mark += arange(515) * 1.K;
assert(space.mark[5][5][5] == 259.K && space.mark.sum() == 1030.K + 515 * 257.K && space.mark.within(!sphere).max() == 0.K);

// Points come and go, and keep their ids.
let swarm = sim.points(#{ x: [0, 1, 2].m, y: [0, 0, 0].m, mass: [1, 2, 3].kg });
assert(swarm.remove(|own| own.mass == 2.kg) == 1);
swarm.add([#{ x: 5.m, y: 1.m, mass: 500.g }]);
let rows = swarm.table();
h::same(rows.id, [0, 2, 3]);
h::same(rows.mass, [1, 3, 0.5].kg);
h::same(rows.x, [0, 2, 5].m);
swarm.remove();
assert(swarm.count() == 0 && swarm.mass.sum() == 0.kg);

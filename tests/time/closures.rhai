// What a compiled closure may use, against the same sums done with arrays.
import "shared/helpers" as h;

const OFFSET = 2;
fn mirrored(n) { if n > 2 { return -n; } n + global::OFFSET }

let sim = simulation();
let grid = sim.grid(#{ counts: [5, 4, 3], spacing: [1, 2, 3].mm, periodic: [true, false, false] });
let values = arange(60).reshape([5, 4, 3]) ** 2;
grid.add_field("u", values * 1.K);
grid.add_field("v", [0.0, 0.0, 0.0].m);
grid.add_field("n", 0);
grid.add_field("on", false);

// Position, index and vectors.
let axis = [0, 0, 2];
grid.each(|own| {
    own.v = cross(own.position, axis);
    own.v.z = norm(own.position - own.spacing * own.index);
    own.n = mirrored(own.index.x) + h::twice(own.id);
    own.on = own.x > 2.mm && own.index.z != 1 || own.id == 0;
});
let places = grid.u.positions();
h::near(grid.v, stack([2 * places.y, -2 * places.x, 0 * places.z + sqrt(3.5).mm]), 1e-17.m);
let i = floor(arange(60) / 12);
h::same(grid.n.flatten(), select(i > 2, -i, i + 2) + 2 * arange(60));
assert(grid.on.sum() == 3 * 4 * 2 + 1);

// Neighbours are read as they were, wrap where the grid does, and else stop at the edge.
let before = grid.u.array();
grid.each(|own| own.u = own.neighbour(1, 0, 0).u + 2 * own.neighbour(0, -1, 2).u);
h::same(grid.u, before[[1, 2, 3, 4, 0]] + 2 * stack([2, 2, 2].map(|k| before.transpose()[k][[0, 0, 1, 2]].transpose())));

// Loops that end early, captured arrays and tables, other fields, and closures.
let squares = table(#{ side: arange(100), area: arange(100) ** 2 });
let other = sim.grid(grid.u);
let doubled = other.add_field("w", |own| 2 * values[own]);
let scale = |x| x * 3;
grid.each(|own| {
    let root = 0;
    for trial in 0..70 {
        if trial % 2 == 1 { continue; }
        if trial * trial > own.id { break; }
        root = trial;
    }
    let add = |x| x + root;
    own.n = add.call(scale.call(squares.area[own.id] + squares[-1 - own.id].side)) + doubled[own];
});
h::same(grid.n.flatten(), 2 * floor(sqrt(arange(60)) / 2) + 3 * (arange(60) ** 2 + 99 - arange(60)) + 2 * values.flatten());

// The time, the state and parameters are read at each launch.
let sim = simulation();
let cell = h::block(sim, 1, #{});
sim.state.gain = 1.K;
let steps = series([0, 2].s, [0, 100].K, #{ between: "step" });
sim.every(1.s, cell.each(|own, now| own.ambient = sim.state.gain * (now / 1.s) + cell.diffusivity * 1.with_unit("K*s/m^2") + steps.at(sim.time)));
sim.at(1.s, || { h::same(cell.ambient, 1.K); sim.state.gain = 5.K; cell.diffusivity = 7.with_unit("m^2/s"); });
sim.run(3.s);
h::same(cell.ambient, 122.K);

// An engine's strided field, and one with several supports.
let probe = sim.add("probe");
probe.each(|pair| pair.second = pair.second * 10);
h::same(probe.height, [1, 20, 3, 40].m);

h::refused("cannot add a temperature (K) and a length (m)", || grid.each(|own| own.u = own.u + own.v.x));
h::refused("holds whole numbers", || grid.each(|own| own.n = own.n / 2));
h::refused("unknown field `w`", || grid.each(|own| own.w = 1));
h::refused("may never end", || grid.each(|own| while own.n > 0 { own.n -= 1; }));
h::refused("must be the same for every element", || grid.each(|own| for k in 0..own.n { own.n += 1; }));
h::refused("neighbour's fields", || grid.each(|own| { let next = own.neighbour(1); next.n = 0; }));
h::refused("`print` cannot be compiled", || grid.each(|own| print(own.n)));
h::refused("cannot all change the captured `axis`", || grid.each(|own| axis = 1));
h::refused("only a closure given to `each`", || grid.map(|own| { own.n = 1; 2 }));
h::refused("cannot choose between", || grid.map(|own| if own.on { own.u } else { 0 }));
h::refused("grid.u would be NaN in element [0, 0, 2]", || grid.each(|own| own.u = sqrt(1 - own.id) * 1.K));
h::refused("too cold", || grid.each(|own| if own.id == 7 { throw "too cold"; }));
h::refused("too long", || grid.each(|own| for k in 0..1000000 { own.n += k; }));

// Corners in which the compiled form could quietly differ.
let row = sim.grid(#{ counts: [4, 1], spacing: 1.m });
let pair = array([10, 20]);
let flags = array([true, false]);
h::same(row.map(|own| pair[own.id]).is_finite().flatten(), [true, true, false, false]);
assert(row.count(|own| flags[own.id]) == 1 && row.count(|own| is_finite([[own.id, 7], [1, 1]][own.id][1])) == 2);
h::same(row.map(|own| { let early = own.id < 2 || { if own.id == 3 { return 100; } true }; own.id }).flatten(), [0, 1, 2, 100]);
assert(row.sum(|own| { let sum = 0.m; for k in 0..100000 { if k == 300 { break; } sum += own.x + sim.state.gain * 0.with_unit("m/K"); } sum }) == 2400.m);
assert(row.filter(|own| own.id in []).sum(|own| own.x) == 0.m);
row.add_field("real", |own| 0.0);
row.each(|own| own.real += 0.57);
assert(row.real.histogram(100, #{ from: 0, to: 1 }).count[57] == 4);
fn bump() { this += 1; }
h::refused("cannot change `this`", || row.map(|own| { let n = own.id; n.bump(); n }));
h::refused("once a closure has captured it", || row.map(|own| { let n = own.id; let get = || n; n += 1; get.call() }));
h::refused("both branches", || row.map(|own| (if own.id > 1 { 5 }) == ()));
h::refused("not a list of them", || row.map(|own| sum([[own.id, 1], [2, 3]])));
let noise = row.map(|own| random());
h::refused("at a neighbour", || row.map(|own| noise[own.neighbour(1)]));
h::refused("too many parts", || { let all = ball([0, 0].m, 1.m); for k in 0..40 { all = all | all; } });

// Geometry, placement and edits are exact, and bad input is named.
import "shared/helpers" as h;
let sites = |types| h::make(10, #{ types: [#{ name: "rest" }] + types, species: #{ A: 0 } }).cell.site_types().sites.to_list();
let corners = array([[1, 1, 1], [9, 1, 1], [1, 9, 1], [1, 1, 9]]).m;
let labels = (arange(8) % 2).reshape([2, 2, 2]).on_grid([2.5, 2.5, 2.5].m, 5.m);
assert(sites.call([#{ name: "a", within: box([2, 2, 2].m, [6, 6, 6].m) - box([0, 0, 0].m, [3, 9, 9].m) }, #{ name: "b", around: "a" }]) == [820, 48, 132]);
assert(sites.call([#{ name: "a", within: #{ nodes: corners, cells: [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]] } }]) == [916, 84]);
assert(sites.call([#{ name: "a", within: labelled(labels, 1) }, #{ name: "b", within: "a", share: 0.2 }]) == [500, 400, 100]);

let run = h::make([6, 4, 2], #{
    faces: "closed", types: [#{ name: "left" }, #{ name: "right", within: box([3, 0].m, [6, 4].m) }, #{ name: "rock", kind: "wall" }],
    species: #{ A: #{ initial: h::density(2), within: "left" }, B: 0 },
});
let cell = run.cell;
cell.add("B", 30, "right");
assert(cell.remove("A", 8) == 8 && cell.remove("B", 5, "left") == 0 && cell.census().left.to_list() == [40, 0]);
assert(cell.add_at("A", [[0.5, 3.5, 1.5], [5.5, 0.5, 0.5]].m).to_list() == [true, false]);
assert(cell.add_at("B", [[0.5, 3.5, 1.5]].m)[0] && cell.B.array()[0][3][1] == 1);
assert(abs(cell.B_concentration.array()[0][3][1] / h::density(1) - 1) < 1e-12);
assert(cell.remove_at("B", [[0.1, 3.9, 1.1], [0.9, 3.1, 1.9]].m).to_list() == [true, false]);
cell.B_amount = |site| if site.x < 3.m { 2 } else { -1000 };
assert(cell.B_amount.sum() == 48 - 30 && cell.census().right[1] == 0);
run.sim.run(3.s);
let shrunk = [#{ name: "rock", within: box([0, 0].m, [2, 4].m) }];
h::refused("would become `rock`", || cell.paint(shrunk));
cell.stranded = "move";
cell.paint(shrunk);
assert(cell.A.array()[2].sum() == 41 && cell.census().count.to_list() == [41, 48]);
run.sim.run(6.s);
assert(cell.A.array()[2].sum() == 41);
h::closes(cell);

let one = |more| || h::make(4, #{ species: #{ A: 5 } } + more).sim.run(30.s);
for bad in [
    ["too long for `A` from `bulk` to `bulk`", #{ diffusivity: h::chance(0.6) }],
    ["unknown species `B`", #{ reactions: [#{ equation: "A + B -> A", c: 1 / 1.s }] }],
    ["cannot be negative", #{ reactions: [#{ equation: "A ->", c: -1 / 1.s }] }],
    ["no arrow", #{ reactions: [#{ equation: "A = 2 A", c: 1 / 1.s }] }],
    ["one of `k`, `c` and `rate`", #{ reactions: [#{ equation: "A ->" }] }],
    ["`k`", #{ reactions: [#{ equation: "2 A ->", k: 1 / 1.s }] }],
    ["x_high must be too", #{ faces: #{ x_low: "periodic" } }],
    ["not closed", #{ types: [#{ name: "a" }, #{ name: "b", within: #{ nodes: corners, cells: [[0, 1, 2]] } }] }],
    ["where that cannot be", #{ types: [#{ name: "a" }, #{ name: "b" }], species: #{ A: 1, B: #{ within: "b" } }, reactions: [#{ equation: "A -> B", c: 1 / 1.s }] }],
] { h::refused(bad[0], one.call(bad[1])); }
let run = h::make(4, #{ species: #{ A: #{ initial: 1, potential: true } } });
h::refused("too long for `A` in the potential", || run.cell.A_potential = |site| (5 * site.x / 1.m).kT);

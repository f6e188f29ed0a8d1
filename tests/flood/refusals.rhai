// Bad input is named, with its cause.
import "shared/helpers" as h;
let flat = h::terrain("raster", 8, 8, 1.m);
let square = array([[0, 0], [1, 0], [1, 1], [0, 1], [2, 0]]).m;
let backwards = table(#{ time: [0, 20, 10].s, value: [0, 1, 2].with_unit("m^3/s") });

for bad in [
    ["outside the domain", #{ gauges: [#{ name: "weir", x: 9.m, y: 1.m }] }],
    ["outside the domain", #{ inflows: [#{ at: [1, -3].m, discharge: h::flow(1) }] }],
    ["holds no cell's centre", #{ manning: [0.03, #{ within: ball([50, 50].m, 2.m), value: 0.1 }] }],
    ["degenerate", #{ terrain: #{ nodes: square, cells: [[0, 1, 2], [0, 1, 4]] } }],
    ["not a manifold", #{ terrain: #{ nodes: square, cells: [[0, 1, 2], [0, 1, 3]] } }],
    ["names the node 7", #{ terrain: #{ nodes: square, cells: [[0, 1, 7]] } }],
    ["go backwards in row 3", #{ boundaries: [#{ along: "west", kind: "inflow", discharge: backwards }] }],
    ["`slope`", #{ boundaries: [#{ along: "west", kind: "normal_depth" }] }],
    ["overlaps `a`", #{ boundaries: [#{ name: "a", along: "west", kind: "free" }, #{ along: [[0, 2], [0, 5]].m, kind: "free" }] }],
    ["and not both", #{ level: 1.m, depth: 1.m }],
    ["it has 3 values, for 64 cells", #{ depth: [1, 2, 3].m }],
    ["it must be from 0", #{ depth: -1.m }],
    ["has the class 0", #{ manning: #{ raster: zeros([8, 8, 1]).on_grid([0.5, 0.5, 0].m, 1.m), classes: #{ "1": 0.1 } } }],
    ["outside the domain", #{ inflows: [#{ at: [ball([-9, -9].m, 0.1.m), ball([17, 17].m, 0.1.m)], discharge: h::flow(1) }] }],
    ["its `n` is null", #{ manning: [0.03, #{ within: [#{ geometry: "point", parts: [[[1, 1]].m], properties: #{ n: () } }], value: "n" }] }],
    ["(1e300, 1)", #{ gauges: [#{ name: "far", x: 1e300.m, y: 1.m }] }],
    ["nothing to add to", #{ level: #{ within: box([0, 0].m, [4, 4].m), add: 1.m } }],
    ["its shape is [4, 16]", #{ depth: zeros([4, 16]).m }],
    ["`betwen`", #{ rain: #{ time: [0, 1].s, value: [1, 1].with_unit("mm/h"), betwen: "step" } }],
    ["is no rain", #{ rain: 40.with_unit("m/s") }],
    ["no cell of 1000 m", #{ spacing: 1.km }],
    ["lies outside the outline", #{ meshing: #{ size: 2.m, zones: [#{ within: ball([50, 50].m, 2.m), size: 1.m }] } }],
    ["must enclose an area", #{ meshing: #{ size: 2.m, holes: [[1, 1], [3, 1], [3, 3]].m } }],
    ["has a `nodes` already", #{ solutes: #{ nodes: #{} } }],
    ["has a `depth` already", #{ solutes: #{ depth: #{ initial: 1 } } }],
] {
    h::refused(bad[0], || h::make(#{ terrain: flat } + bad[1]));
}

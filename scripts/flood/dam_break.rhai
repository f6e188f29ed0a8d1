// A reservoir empties through a breach, on triangles that follow the terrain.
//
// Without a terrain, an imagined dam fails in a valley of the Jacksboro fault. A place is a list of x,y in the
// terrain's metres, or a GeoJSON file.
import "shared/study" as study;
let terrain = param("terrain", (), "A raster (.tif, .asc) or a mesh (.msh, .2dm)");
let reservoir = param("reservoir", (), "A polygon around the reservoir that ends at the dam, or a mesh's material");
let level = param("level", (), "The reservoir's level", #{ like: 1.m });
let dam = param("dam", (), "The dam's line, with the reservoir on its left. Without one, it vanishes at once");
let breach_level = param("breach_level", (), "The level that the crest falls to; by default the bed", #{ like: 1.m });
let breach_time = param("breach_time", 600.s, "How long the crest takes to fall");
let manning = param("manning", "0.04", "Manning's n: a number, a raster, or GeoJSON polygons with the property `manning`");
let mesh_size = param("mesh_size", (), "Makes triangles of a raster, with sides about this long", #{ like: 1.m });
let tolerance = param("tolerance", (), "How far those may lie from the raster", #{ like: 1.m });
let outlets = param("outlets", (), "Edges that water falls over: all, north, east, south, west or a mesh's lines, between commas; by default none");
let gauges = param("gauges", (), "A CSV file of name, x and y");
let end = param("end", 3600.s, "How long to run");
let every = param("every", (), "The time between rows and frames; a thirtieth of `end` by default", #{ like: 1.s });
let scheme = param("scheme", "muscl", "How the water is moved", #{ choices: ["muscl", "hll", "roe"] });

let example = #{
    terrain: "shared/jacksboro.tif", level: 440.m, dam: "736500,4051300,736500,4049700", mesh_size: 400.m, tolerance: 10.m,
    reservoir: "736500,4051300,738800,4051900,744000,4050000,744000,4043500,735400,4043500,735400,4048500,736500,4049700",
    outline: box([731800, 4043000].m, [745000, 4058500].m), outlets: "west,north",
    gauges: [#{ name: "fork", x: 735850.m, y: 4050900.m }, #{ name: "gorge", x: 734130.m, y: 4053320.m }, #{ name: "plain", x: 733300.m, y: 4056400.m }],
};
let usual = if terrain == () { example } else { #{} };
let level = level ?? usual.get("level");
let reservoir = reservoir ?? usual.get("reservoir");
if level == () || reservoir == () { throw "give the `reservoir` and its `level`"; }
let dam = dam ?? usual.get("dam");
let dam = if dam != () { study::place(dam, false) };
let mesh_size = mesh_size ?? usual.get("mesh_size");

let settings = #{
    terrain: read(terrain ?? usual.get("terrain")), scheme: scheme, manning: study::roughness(manning), gauges: study::gauges(gauges) ?? usual.get("gauges"),
    meshing: if mesh_size != () { #{ size: mesh_size, tolerance: tolerance ?? usual.get("tolerance"), breaklines: dam, outline: usual.get("outline") } },
    level: #{ within: study::place(reservoir, true), value: level },
    boundaries: study::outlets(outlets ?? usual.get("outlets")),
};
if dam != () {
    // The crest is never below the bed, so the lowest that is flooded will do.
    let floor = breach_level ?? simulation().add("flood", settings).filter(|cell| cell.depth > 0.m).bed.min();
    settings.weirs = [#{ name: "dam", along: dam, crest: series([0.s, breach_time], [level, floor]) }];
}
let sim = simulation();
let river = sim.add("flood", settings);
if river.depth.max() == 0.m { throw `the reservoir's bed is all above its level, ${level}`; }
let every = every ?? if end > 0.s { end / 30 } else { 1.s };
study::film(sim, river, river.depth, every);
study::follow(sim, river, end, every, []);
study::write_maps(river);

// From a terrain to flood maps, gauges and a water balance.
//
// A terrain of your own is dry and walled, with no rain or inflow, unless you say otherwise. Without one, a
// storm falls on the Jacksboro fault in Tennessee, where cells of 120 m keep most of it in pits along the valleys.
// A place is x,y in the terrain's metres, or a GeoJSON file.
import "shared/study" as study;
let terrain = param("terrain", (), "A raster (.tif, .asc) or a mesh (.msh, .2dm)");
let level = param("level", (), "The first water level: a number in m, or a raster");
let manning = param("manning", "0.03", "Manning's n: a number, a raster, or GeoJSON polygons with the property `manning`");
let rain = param("rain", (), "A rate in mm/h, or a CSV file of time (s, or dates) and rate, linear between its rows");
let inflow = param("inflow", (), "A discharge in m³/s, or a CSV file of time (s, or dates) and discharge");
let inflow_at = param("inflow_at", (), "The place where it enters");
let outlets = param("outlets", (), "Edges that water falls over: all, north, east, south, west or a mesh's lines, between commas");
let gauges = param("gauges", (), "A CSV file of name, x and y");
let start = param("start", (), "The date at which the run starts, if files have dates; by default the first of the inflow, or else of the rain");
let end = param("end", 7200.s, "How long to run");
let every = param("every", (), "The time between rows and frames; a twentieth of `end` by default", #{ like: 1.s });
let scheme = param("scheme", "muscl", "How the water is moved", #{ choices: ["muscl", "hll", "roe"] });
let spacing = param("spacing", (), "The side of a raster's cells; by default its pixels'", #{ like: 1.m });
let precision = param("precision", "f64", "Of the water", #{ choices: ["f32", "f64"] });
if (inflow == ()) != (inflow_at == ()) { throw "give both `inflow` and `inflow_at`"; }

let example = #{
    terrain: "shared/jacksboro.tif", spacing: 120.m, outlets: "all", rain: series([0, 20, 60].min, [0, 120, 0].with_unit("mm/h")),
    gauges: [#{ name: "fork", x: 735680.m, y: 4051255.m }, #{ name: "gorge", x: 734120.m, y: 4053055.m }, #{ name: "plain", x: 732920.m, y: 4056655.m }],
};
let usual = if terrain == () { example } else { #{} };

let rain = study::number_or_file(rain, "mm/h");
let inflow = study::number_or_file(inflow, "m^3/s");
let sim = simulation(#{ start: start ?? study::first_date([inflow, rain]) });
let river = sim.add("flood", #{
    terrain: read(terrain ?? usual.get("terrain")), spacing: spacing ?? usual.get("spacing"), scheme: scheme, precision: precision,
    level: study::number_or_file(level, "m"), manning: study::roughness(manning), rain: study::on_clock(sim, rain) ?? usual.get("rain"),
    inflows: if inflow != () { [#{ name: "inflow", at: study::place(inflow_at, false), discharge: study::on_clock(sim, inflow) }] },
    boundaries: study::outlets(outlets ?? usual.get("outlets")),
    gauges: study::gauges(gauges) ?? usual.get("gauges"),
});
let every = every ?? if end > 0.s { end / 20 } else { 1.s };
study::film(sim, river, river.depth, every);
study::follow(sim, river, end, every, []);
study::write_maps(river);

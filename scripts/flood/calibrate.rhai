// Fits Manning's n of each land cover to the gauges of one flood, and then maps floods of three sizes.
//
// Without a terrain it takes a made-up valley, whose gauges come from a run with n = 0.03 in the channel and 0.08 on the plain.
import "consort:calibration" as calibration;
import "shared/study" as study;
import "shared/calibrating" as parts;
let terrain = param("terrain", (), "A raster (.tif, .asc) or a mesh (.msh, .2dm)");
let land_cover = param("land_cover", (), "A raster of classes, as whole numbers");
let classes = param("classes", (), "A CSV file with each `class`, its `low` and `high` n, and perhaps a `name`; equal ends fix it. By default each lies between 0.01 and 0.2");
let unclassified = param("unclassified", 0.04, "The n of ground where the land cover has no data");
let gauges = param("gauges", (), "A CSV file of name, x and y");
let observed = param("observed", (), "A CSV file of time (s, or dates), and a column of levels (m) under each gauge's name; blanks are gaps");
let start = param("start", (), "The date at which the run starts, if files have dates; by default the first of the inflow, or else of the rain or the levels");
let inflow = param("inflow", (), "A discharge in m³/s, or a CSV file of time (s) and discharge");
let inflow_at = param("inflow_at", (), "The place where it enters: x,y in metres, or a GeoJSON file");
let rain = param("rain", (), "A rate in mm/h, or a CSV file of time (s) and rate");
let outlets = param("outlets", (), "Edges that water falls over: all, north, east, south, west or a mesh's lines, between commas");
let level = param("level", (), "The first water level: a number in m, or a raster");
let sizes = param("sizes", [0.5, 1.0, 2.0], "The floods to map, as multiples of that inflow and rain");
let end = param("end", (), "How long to run; by default to the last observation", #{ like: 1.s });
let scheme = param("scheme", "muscl", "How the water is moved", #{ choices: ["muscl", "hll", "roe"] });
let spacing = param("spacing", (), "The side of a raster's cells; by default its pixels'", #{ like: 1.m });
let max_trials = param("max_trials", 100, "The most runs that the fit may take");
if (inflow == ()) != (inflow_at == ()) { throw "give both `inflow` and `inflow_at`"; }
if [terrain, land_cover, gauges, observed].some(|own| (own == ()) != (terrain == ())) { throw "give all of `terrain`, `land_cover`, `gauges` and `observed`, or none"; }
if terrain != () && inflow == () && rain == () { throw "give `inflow` or `rain`"; }
if array(sizes).min() <= 0 { throw "`sizes` must be above zero"; }

let site = if terrain == () { parts::example() } else { #{
    terrain: read(terrain), land_cover: read(land_cover), gauges: study::gauges(gauges), observed: parts::levels(observed, study::gauges(gauges)), outlets: outlets,
    inflow: study::number_or_file(inflow, "m^3/s"), inflow_at: if inflow != () { study::place(inflow_at, false) }, classes: (),
} };
if classes != () { site.classes = read(classes); }
site += #{ rain: study::number_or_file(rain, "mm/h"), level: study::number_or_file(level, "m"), scheme: scheme, spacing: spacing };
let clock = site.observed.columns()[0];
let calendar = #{ start: start ?? study::first_date([site.inflow, site.rain, site.observed]) };
let sim = simulation(calendar);
site.observed[clock] = sim.time_of(site.observed[clock]);
let end = end ?? site.observed[clock].max();
site.observed = site.observed.filter((site.observed[clock] >= 0.s) & (site.observed[clock] <= end));
if site.observed.len == 0 || end <= 0.s { throw "no level was observed during the run; check the dates, `start` and `end`"; }
parts::check_forcing(sim, site, end);

// A cell's n is its classes' mean, by their shares of it. So a trial sets one field, on the mesh that is there.
let covers = parts::covers(site);
let river = parts::add_river(sim, site, 1);
let rest = parts::uncovered(river, covers);
if rest.max() > 0 { warn(`the land cover has no data for ${select(rest > 0, 1, 0).sum()} cells, which take n = ${unclassified}`); }
let roughness = |values| max(1e-4, covers.reduce(|sum, own| sum + own.share * (values.get(own.name) ?? own.low), rest * unclassified));
let levels = sim.record(river.gauge_level, #{ at: site.observed[clock] });
let names = river.gauges().name;
let simulate = |values| {
    river.manning = roughness.call(values);
    sim.run(end);
    let found = table(#{ time: levels.time });
    for n in 0..names.len { found[names[n]] = levels.values.transpose()[n]; }
    found
};
let observed = if terrain == () { sim.trial(|| simulate.call(#{ channel: 0.03, plain: 0.08 })) } else { site.observed };

let ranges = #{};
for own in covers.filter(|own| own.low < own.high) { ranges[own.name] = #{ low: own.low, high: own.high, log: true }; }
let fit = calibration::least_squares(sim, ranges, |values| calibration::residuals(simulate.call(values), observed), #{ max_trials: max_trials, tolerance: 1e-3 });

let fitted = simulate.call(fit.best);
for name in observed.columns().extract(1) {
    plot(`The level at ${name}`, fitted.time, fitted[name], #{ label: "fitted", x_label: "time" });
    plot(`The level at ${name}`, observed[observed.columns()[0]], observed[name], #{ label: "observed", style: "points" });
}
write("fitted.csv", fitted);
write("manning.tif", river.raster("manning"));
write("manning.csv", table(covers.map(|own| #{ "class": own["class"], name: own.name, manning: fit.best.get(own.name) ?? own.low })).select(["class", "name", "manning"]));
for name in ranges.keys() { report(`manning_${name}`, fit.best[name]); }
report("standard_errors", fit.errors);
report("rmse", calibration::rmse(fitted, observed));
parts::report_scores(fitted, observed);

let areas = [];
for size in array(sizes).to_list() {
    let label = `size_${size.digits(6)}`;
    let sim = simulation(calendar);
    let river = parts::add_river(sim, site, size);
    river.manning = roughness.call(fit.best);
    sim.run(end);
    for name in ["max_depth", "max_level", "max_speed", "max_hazard", "arrival", "duration"] { write(`${label}/${name}.tif`, river.raster(name)); }
    contour(`The greatest depth in a flood of ${size.digits(6)} times the size`, river.raster("max_depth"));
    areas.push(study::flooded(river));
}
report("flooded_area", array(areas));

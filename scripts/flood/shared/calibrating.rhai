// The parts of `calibrate`: its example, its land covers, and its model.
import "consort:calibration" as calibration;
import "study" as study;

// A channel 30 m wide in a plain, on a slope of 1 in 500, and a flood that overtops its banks.
fn example() {
    let on_grid = |values| values.on_grid([5, 5, 0].m, 10.m);
    let places = on_grid.call(zeros([40, 11, 1])).positions();
    let across = abs(places.y - 55.m);
    #{
        terrain: on_grid.call(0.002 * (400.m - places.x) + select(across < 15.m, 0.m, 0.6.m + 0.01 * across)),
        land_cover: on_grid.call(select(across < 15.m, 1, 2)),
        classes: table(#{ "class": [1, 2], name: ["channel", "plain"], low: [0.015, 0.02], high: [0.1, 0.2] }),
        gauges: [#{ name: "upper", x: 85.m, y: 55.m }, #{ name: "lower", x: 245.m, y: 55.m }],
        observed: table(#{ time: linspace(1, 15, 15).min }),
        inflow: table().with_column("time", [0, 4, 10, 15].min).with_column("discharge", [10, 20, 100, 40].with_unit("m^3/s")),
        inflow_at: box([0, 40].m, [10, 70].m), outlets: "east",
    }
}

// Bare times are seconds, and bare levels metres.
fn levels(file) {
    let units = #{};
    for (name, n) in read(file).columns() { units[name] = if n == 0 { "s" } else { "m" }; }
    read(file, #{ units: units })
}

private fn scaled(forcing, size) {
    if forcing == () { return; }
    if type_of(forcing) != "table" { return forcing * size; }
    let names = forcing.columns();
    forcing.with_column(names[1], forcing[names[1]] * size)
}

private fn on_clock(sim, forcing) {
    if type_of(forcing) != "table" { return forcing; }
    forcing.with_column(forcing.columns()[0], sim.time_of(forcing[forcing.columns()[0]]))
}

fn add_river(sim, site, size) {
    sim.add("flood", #{
        terrain: site.terrain, cell_size: site.cell_size, scheme: site.scheme, level: site.level, gauges: site.gauges,
        rain: on_clock(sim, scaled(site.rain, size)), boundaries: study::outlets(site.outlets),
        inflows: if site.inflow != () { [#{ name: "inflow", at: site.inflow_at, discharge: on_clock(sim, scaled(site.inflow, size)) }] },
    })
}

// Each class that the domain has: its `class`, `name`, `low`, `high`, and `share` of every cell.
fn covers(site) {
    let pixels = site.land_cover.flatten();
    let present = table(#{ "class": pixels[pixels.is_finite()] }).group("class", #{ pixels: "count" })["class"];
    if (present != round(present)).any() || present.len > 50 { throw "`land_cover` must hold at most 50 classes, as whole numbers"; }
    let classes = site.classes ?? table(#{ "class": present, low: present * 0 + 0.01, high: present * 0 + 0.2 });
    let covers = [];
    for n in 0..classes.len {
        let number = classes["class"][n].to_int();
        // The engine lays the raster over its cells: here with n = 0.02 for this class, and 0.01 for the others.
        let marked = table().with_column("class", classes["class"]).with_column("value", select(arange(classes.len) == n, 0.02, 0.01));
        let marks = simulation().add("flood", #{ terrain: site.terrain, cell_size: site.cell_size, manning: #{ raster: site.land_cover, classes: marked } });
        let share = clamp(marks.manning.array() * 100 - 1, 0, 1);
        let name = if "name" in classes { `${classes.name[n]}` } else { `class_${number}` };
        if covers.some(|own| own.name == name) || !(0 < classes.low[n] && classes.low[n] <= classes.high[n]) {
            throw `the class ${number} needs a name of its own, and a low n that is above zero and at most its high one`;
        }
        if marks.max(|cell| if cell.inside { cell.manning } else { 0 }) > 0.01001 {
            covers.push(#{ "class": number, name: name, low: classes.low[n], high: classes.high[n], share: share });
        }
    }
    covers
}

// A gauge that has stayed dry has none.
fn report_scores(model, observed) {
    let scores = [];
    for name in observed.columns().extract(1) {
        let own = observed.select([observed.columns()[0], name]);
        try { scores.push(#{ gauge: name, rmse: calibration::rmse(model, own), nash_sutcliffe: calibration::nash_sutcliffe(model, own), kling_gupta: calibration::kling_gupta(model, own) }); }
        catch (cause) { warn(`${name} has no scores: ${cause}`); }
    }
    if scores.len == 0 { return; }
    let scores = table(scores).select(["gauge", "rmse", "nash_sutcliffe", "kling_gupta"]);
    write("scores.csv", scores);
    report("nash_sutcliffe", scores.nash_sutcliffe.mean());
    report("kling_gupta", scores.kling_gupta.mean());
}

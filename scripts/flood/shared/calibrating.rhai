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

// The time and the gauges' columns. Bare times are seconds, and bare levels metres.
fn levels(file, gauges) {
    let units = #{};
    for (name, n) in read(file).columns() { units[name] = if n == 0 { "s" } else { "m" }; }
    let all = read(file, #{ units: units });
    let names = gauges.name.to_list().map(|name| `${name}`.to_lower());
    let kept = all.select([all.columns()[0]]);
    for name in all.columns().extract(1) {
        let column = all[name];
        if name.to_lower() !in names { warn(`${file}: "${name}" is no gauge's name, and is left out`); continue; }
        if column.to_list().all(|own| if type_of(own) == "string" { own in ["", "NA"] } else { !array(own).is_finite().any() }) {
            warn(`${file}: "${name}" has no levels, and is left out`);
            continue;
        }
        // A cell that is no number is refused here, with its line.
        let values = 1.0 * column;
        if (values <= -999.m).any() { throw `${file}: "${name}" has the level ${values[values <= -999.m][0]}; leave a gap blank`; }
        kept[name] = values;
    }
    if kept.columns().len == 1 { throw `${file} has no column of levels under any of the gauges' names, ${gauges.name}`; }
    kept
}

private fn scaled(forcing, size) {
    if forcing == () { return; }
    if type_of(forcing) != "table" { return forcing * size; }
    let names = forcing.columns();
    forcing.with_column(names[1], forcing[names[1]] * size)
}

fn check_forcing(sim, site, end) {
    for name in ["inflow", "rain"] {
        let own = study::on_clock(sim, site[name]);
        if type_of(own) != "table" { continue; }
        let times = own[own.columns()[0]];
        if !own[own.columns()[1]].is_finite().all() { throw `the ${name} has a gap: fill it, or leave its row out`; }
        if times.max() <= 0.s || times.min() >= end { throw `the ${name}'s times lie outside the run; check its dates, and the start`; }
        if times.max() < end && own[own.columns()[1]][-1] != 0 * own[own.columns()[1]][-1] { warn(`the ${name} ends before the run, and keeps its last value`); }
    }
}

fn add_river(sim, site, size) {
    sim.add("flood", #{
        terrain: site.terrain, spacing: site.spacing, scheme: site.scheme, level: site.level, gauges: site.gauges,
        rain: study::on_clock(sim, scaled(site.rain, size)), boundaries: study::outlets(site.outlets),
        inflows: if site.inflow != () { [#{ name: "inflow", at: site.inflow_at, discharge: study::on_clock(sim, scaled(site.inflow, size)) }] },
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
        let marks = simulation().add("flood", #{ terrain: site.terrain, spacing: site.spacing, manning: [0.01, #{ raster: site.land_cover, classes: marked }] });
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

// The share of each cell that no class covers.
fn uncovered(river, covers) {
    let rest = select(river.inside, 1 - covers.reduce(|sum, own| sum + own.share, 0.0), 0.0);
    select(rest > 1e-4, rest, 0.0)
}

// A gauge whose level never changed has only an RMSE.
fn report_scores(model, observed) {
    let gap = (zeros(1) / 0)[0];
    let scores = [];
    for name in observed.columns().extract(1) {
        let own = observed.select([observed.columns()[0], name]);
        let row = #{ gauge: name, rmse: (zeros(1).m / 0)[0], nash_sutcliffe: gap, kling_gupta: gap };
        try {
            row.rmse = calibration::rmse(model, own);
            row.nash_sutcliffe = calibration::nash_sutcliffe(model, own);
            row.kling_gupta = calibration::kling_gupta(model, own);
        } catch (cause) { warn(`${name} lacks some scores: ${cause}`); }
        scores.push(row);
    }
    let scores = table(scores).select(["gauge", "rmse", "nash_sutcliffe", "kling_gupta"]);
    write("scores.csv", scores);
    for name in ["nash_sutcliffe", "kling_gupta"] {
        if scores[name].is_finite().any() { report(name, scores[name][scores[name].is_finite()].mean()); }
    }
}

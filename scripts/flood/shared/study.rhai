// What the workflows share: reading their parameters, and writing gauges, the balance and maps.

// Text from the command line: a number in a unit, or else a file. A table's bare columns are seconds and that unit.
fn number_or_file(text, unit) {
    if type_of(text) != "string" { return text; }
    let number = ();
    try { number = parse_float(text); } catch { }
    if number != () { return array(number).with_unit(unit)[0]; }
    let digits = 0;
    while digits < text.len && text[digits] in "+-.0123456789" { digits += 1; }
    try { number = parse_float(text.sub_string(0, digits)).with_unit(text.sub_string(digits)); } catch { }
    if number != () { return number; }
    let found = read(text);
    if type_of(found) != "table" { return found; }
    let names = found.columns();
    if names.len != 2 { throw `${text} needs two columns, a time and a value, and has ${names}`; }
    for name in names {
        if "(" in name || "[" in name { throw `${text}: the column "${name}" has a unit that is not known; write one such as h, mm/h or ft^3/s`; }
    }
    let units = #{};
    units[names[0]] = "s";
    units[names[1]] = unit;
    for name in names {
        if found[name].unit == "" && type_of(found[name][0]) != "string" && "_" in name {
            warn(`${text}: "${name}" is taken in ${units[name]}; a unit goes in brackets, as in time [h]`);
        }
    }
    read(text, #{ units: units })
}

// A table with its dates as times.
fn on_clock(sim, forcing) {
    if type_of(forcing) != "table" { return forcing; }
    forcing.with_column(forcing.columns()[0], sim.time_of(forcing[forcing.columns()[0]]))
}

// The first date of the first table that has dates.
fn first_date(forcings) {
    for own in forcings {
        if type_of(own) == "table" && type_of(own[own.columns()[0]][0]) == "string" { return own[own.columns()[0]][0]; }
    }
}

// As number_or_file, for the roughness, which may also be GeoJSON polygons with the property `manning`, over 0.03.
fn roughness(text) {
    let found = number_or_file(text, "");
    if type_of(found) == "array" && type_of(found[0]) == "map" { [0.03, #{ within: found, value: "manning" }] } else { found }
}

// A GeoJSON file, a name, or coordinates in metres between commas: one point, or the corners of a line or a polygon.
fn place(text, is_polygon) {
    if text.to_lower().ends_with("json") { return read(text); }
    if "," !in text { return text; }
    let numbers = text.split(",").map(|part| { part.trim(); parse_float(part) });
    if numbers.len % 2 == 1 { throw `"${text}" is not pairs of x and y`; }
    let points = array(numbers).reshape([numbers.len / 2, 2]).m;
    if is_polygon { polygon(points) } else { points }
}

// Edges between commas, which water falls over.
fn outlets(text) {
    if text != () && text != "none" { text.split(",").map(|edge| #{ name: if edge == "all" { "outlets" }, along: edge, kind: "free" }) }
}

fn gauges(file) {
    if file != () { read(file, #{ units: #{ x: "m", y: "m" } }) }
}

// Runs to the end, with a row for each gauge and one for the balance at each `every`. `solutes` have columns too.
fn follow(sim, river, end, every, solutes) {
    if every <= 0.s || end < 0.s { throw "`every` must be above zero, and `end` cannot be below"; }
    let names = river.gauges().name;
    let is_driven = "discharge" in river.fields();
    let seen = [];
    let balances = [];
    let last = ceil(end / every - 1e-9).to_int();
    for n in 0..=last {
        let now = min(n * every, end).to("s");
        sim.run(now);
        progress("running", if n < last { n / last } else { 1 });
        balances.push(river.balance() + #{ time: now, discharges: if is_driven { river.discharge.array() } else { zeros(0) } });
        if names.len == 0 { continue; }
        let rows = table().with_column("time", now + zeros(names.len).s).with_column("gauge", names)
            .with_column("depth", river.gauge_depth).with_column("level", river.gauge_level)
            .with_column("u", river.gauge_velocity.x).with_column("v", river.gauge_velocity.y);
        for name in solutes { rows[name] = river[`gauge_${name}`]; }
        seen.push(rows);
    }
    let discharges = array(balances.map(|row| row.discharges));
    let balance = table(balances.map(|row| { row.remove("discharges"); row }));
    write("balance.csv", balance.select(["time", "volume", "inflow", "outflow", "rain", "error"]));
    write("ledger.csv", river.ledger());
    let times = balance.time.to(if end > 3.h { "h" } else if end > 5.min { "min" } else { "s" });
    for name in ["volume", "inflow", "outflow", "rain"] {
        if balance[name].max() > 0.m ** 3 { plot("Water balance", times, balance[name], #{ label: name, x_label: "time" }); }
    }
    let entries = river.ledger();
    for n in 0..if discharges.size > 0 { discharges.shape[1] } else { 0 } {
        plot("Discharge", times, discharges.transpose()[n], #{ label: entries.name[n], x_label: "time" });
    }
    let all = joined(seen);
    write("gauges.csv", all);
    for n in 0..min(names.len, 12) {
        let own = all[arange(balance.len) * names.len + n];
        for column in ["depth"] + solutes { plot(`The ${column} at the gauges`, times, own[column], #{ label: names[n], x_label: "time" }); }
    }
    report("volume_error", balance.error[-1]);
    report("flooded_area", flooded(river));
    report("max_depth", river.max_depth.max());
    let steps = river.summary();
    print(`${steps.cells} cells took ${steps.steps} steps; ${steps.limiting_cell} limits them now`);
}

fn flooded(river) {
    river.integral(|cell| if cell.arrival >= 0.s { 1 } else { 0 })
}

// In halves, so that no row is copied often.
fn joined(tables) {
    if tables.len == 0 { return table(#{ time: zeros(0).s }).with_column("gauge", zeros(0)).with_column("depth", zeros(0).m).with_column("level", zeros(0).m).with_column("u", zeros(0).with_unit("m/s")).with_column("v", zeros(0).with_unit("m/s")); }
    let half = floor(tables.len / 2).to_int();
    if half == 0 { tables[0] } else { concat(joined(tables.extract(0, half)), joined(tables.extract(half))) }
}

// Records a field, with a film over the shaded terrain. A mesh gets VTU files too.
fn film(sim, river, field, every) {
    let formats = if river.depth.shape.len == 3 { "zarr" } else { ["zarr", "vtk"] };
    sim.record(field, #{ every: every, over: river.raster("bed"), precision: "f32", format: formats });
}

fn write_maps(river) {
    for name in ["max_depth", "max_level", "max_speed", "max_hazard", "arrival", "duration"] { write(`${name}.tif`, river.raster(name)); }
}

// Runs an SBML model well mixed, for many replicates, and gives each species' mean and spread over time.
//
// Without one, it runs a genetic oscillator. Times are in the model's own unit, and amounts in molecules.
let model = param("model", (), "An SBML file, of level 2 or 3");
let end = param("end", 100.0, "How long to run");
let every = param("every", (), "The time between rows; a two-hundredth of `end` by default", #{ like: 1.0 });
let replicates = param("replicates", (), "How many; by default 100, or one if it is deterministic", #{ like: 1 });
let method = param("method", "stochastic", "Gillespie's direct method, or the rate equations", #{ choices: ["stochastic", "deterministic"] });
let constant = param("constant", (), "One of the model's parameters, to change or to sweep");
let value = param("value", (), "Its new value, in the model's own units", #{ like: 1.0 });
if (constant == ()) != (value == ()) { throw "give both `constant` and `value`"; }
let constants = #{};
if constant != () { constants[constant] = value; }
let every = every ?? if end > 0 { end / 200 } else { 1 };
if every <= 0 || end < 0 { throw "`every` must be above zero, and `end` cannot be below"; }
let replicates = replicates ?? if method == "stochastic" { 100 } else { 1 };

let sim = simulation();
let pool = sim.add("pool", #{ model: model ?? "shared/oscillator.xml", method: method, replicates: replicates, constants: constants });
let names = pool.species_names().to_list();
let unit = pool.model_settings().get("time_unit") ?? 1.s;
let times = min(arange(ceil(end / every - 1e-9) + 1) * every, end);
let rows = [];
for time in times.to_list() {
    sim.run(time * unit);
    rows.push(array(names.map(|name| [pool[name].mean(), if replicates > 1 { pool[name].sd() } else { 0 }, pool[name][0]])));
    progress("running", if rows.len < times.len { time / end } else { 1 });
}

let each = array(rows).transpose();
let moments = table().with_column("time", times);
for (name, n) in names {
    moments[`${name}-mean`] = each[0][n];
    moments[`${name}-sd`] = each[1][n];
    if n >= 24 { continue; }
    plot("The mean count", times, each[0][n], #{ label: name, x_label: "time" });
    if replicates > 1 {
        plot("Its standard deviation", times, each[1][n], #{ label: name, x_label: "time" });
        plot("The first replicate", times, each[2][n], #{ label: name, x_label: "time" });
    }
}
write("moments.csv", moments);
write("last.csv", pool.table());

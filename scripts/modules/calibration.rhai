// Fitting a model's parameters to data: two searches within bounds, and measures of how well two series agree.
//
// The searches see each parameter as its share of the way from `low` to `high`.

// ---- Series

// Its times (or nothing), and its values as a list of named columns.
private fn columns_of(data) {
    let kind = type_of(data);
    if kind == "recording" {
        // Probes may have names, and other recordings have only an order.
        let names = data.labels;
        return #{ time: data.time, values: split_columns(data.values), names: names, is_named: names.len > 0 && names[0] != "probe_0" };
    }
    if kind == "series" { return #{ time: data.time, values: split_columns(data.values), names: [], is_named: false }; }
    if kind != "table" { return #{ time: (), values: split_columns(array(data)), names: [], is_named: false }; }
    let names = data.columns();
    if names.len < 2 { throw "a table to compare needs its times first, and then a column for each series"; }
    let others = names.extract(1);
    #{ time: data[names[0]], values: others.map(|name| data[name]), names: others, is_named: true }
}

private fn split_columns(values) {
    let columns = values.reshape([values.len, values.size / max(values.len, 1)]).transpose();
    let all = [];
    for n in 0..columns.len { all.push(columns[n]); }
    all
}

private fn seconds_of(times) {
    if times.len > 0 && type_of(times[0]) == "string" { throw "the times are dates; first convert them, as in data.time = sim.time_of(data.time)"; }
    times.value("s")
}

// For each of the observed columns, the place of the model's that goes with it.
private fn pairing(model, observed) {
    let names = model.names.map(|name| name.to_lower());
    let by_name = observed.names.map(|name| names.index_of(name.to_lower()));
    if by_name.len > 0 && -1 !in by_name && names.len == model.values.len { return by_name; }
    let is_partly_named = by_name.some(|place| place >= 0) || (model.is_named && observed.is_named && model.values.len > 1);
    if is_partly_named || model.values.len != observed.values.len {
        throw `the model has ${model.values.len} series ${model.names}, and the observations have ${observed.values.len} ${observed.names}: give them the same names`;
    }
    arange(model.values.len).to_list()
}

// For each wanted time, the row at or before it and the share of the way to the next. The share is negative outside.
private fn places_in(times, wanted) {
    let last = times.len - 1;
    if last > 0 && !(times[1..=last] > times[0..last]).all() { throw "the model's times must rise"; }
    let known = times.to_list();
    let slack = 1e-9 * abs(times).max();
    let rows = [];
    let shares = [];
    for time in wanted.to_list() {
        let low = 0;
        let high = last + 1;
        while high - low > 1 {
            let middle = (low + high) >> 1;
            if known[middle] <= time + slack { low = middle; } else { high = middle; }
        }
        let past = time - known[low];
        rows.push(low);
        shares.push(if abs(past) <= slack { 0.0 } else if past > 0 && low < last { past / (known[low + 1] - known[low]) } else { -1.0 });
    }
    #{ rows: array(rows), shares: array(shares) }
}

// A table of the pairs that can be compared: `column`, perhaps `time`, `model` and `observed`.
fn align(model, observed) {
    let model = columns_of(model);
    let observed = columns_of(observed);
    let is_timed = model.time != ();
    if is_timed != (observed.time != ()) { throw "only one of the two has times; give both as tables, series or recordings, or both as arrays"; }
    let count = if observed.values.len > 0 { observed.values[0].len } else { 0 };
    if count == 0 || model.values.len == 0 || model.values[0].len == 0 { throw "there is nothing to compare"; }
    if !is_timed && model.values[0].len != count { throw `the model has ${model.values[0].len} values, and ${count} are observed`; }
    let places = if is_timed { places_in(seconds_of(model.time), seconds_of(observed.time)) } else { #{ rows: arange(count), shares: zeros(count) } };
    let next = places.rows + select(places.shares > 0, 1, 0);
    let pairs = ();
    for (partner, n) in pairing(model, observed) {
        let own = model.values[partner];
        let seen = observed.values[n];
        // A column of nothing but gaps has no unit.
        if seen.len > 0 && type_of(seen[0]) == "string" && seen.to_list().all(|text| text in ["", "NA"]) || !seen.is_finite().any() { continue; }
        let between = (own[places.rows] + places.shares * (own[next] - own[places.rows])).to(seen.unit);
        let rows = table().with_column("column", arange(count) * 0 + n);
        if is_timed { rows.time = observed.time; }
        rows = rows.with_column("model", between).with_column("observed", seen).filter((places.shares >= 0) & seen.is_finite());
        if !rows.model.is_finite().all() { throw "the model is not finite where there is an observation"; }
        pairs = if pairs == () { rows } else { concat(pairs, rows) };
    }
    if pairs == () || pairs.len == 0 { throw "no observation that is a number falls within the model's times"; }
    let outside = select(places.shares < 0, 1, 0).sum();
    if outside > 0 { warn(`${outside} of ${count} observed times lie outside the model's, and are skipped`); }
    pairs
}

fn residuals(model, observed) {
    let pairs = align(model, observed);
    pairs.model - pairs.observed
}

fn rmse(model, observed) {
    residuals(model, observed).rms()
}

// Scores each column alone, so that gauges at other heights do not flatter each other, and gives the mean.
private fn mean_score(model, observed, score) {
    let pairs = align(model, observed);
    let scores = [];
    for column in pairs.group("column", #{ rows: "count" }).column.to_list() {
        let own = pairs.filter(pairs.column == column);
        let unit = own.observed.unit;
        if own.observed.max() == own.observed.min() { throw "a column of observations never changes, so it has no such score"; }
        scores.push(score.call(own.model.value(unit), own.observed.value(unit)));
    }
    array(scores).mean()
}

fn nash_sutcliffe(model, observed) {
    mean_score(model, observed, |own, seen| 1 - ((own - seen) ** 2).sum() / ((seen - seen.mean()) ** 2).sum())
}

// As Gupta, Kling, Yilmaz and Martinez (2009) have it. A model that never changes has no correlation.
fn kling_gupta(model, observed) {
    mean_score(model, observed, |own, seen| {
        if seen.mean() == 0 { throw "the observations' mean is zero, so they have no Kling–Gupta efficiency"; }
        let covariance = ((own - own.mean()) * (seen - seen.mean())).sum() / (seen.len - 1);
        let correlation = if own.max() == own.min() { 0 } else { covariance / (own.sd() * seen.sd()) };
        1 - sqrt((correlation - 1) ** 2 + (own.sd() / seen.sd() - 1) ** 2 + (own.mean() / seen.mean() - 1) ** 2)
    })
}

// ---- Trials

private fn only_keys(given, known, what) {
    if type_of(given) != "map" { throw `${what} must be a map`; }
    for key in given.keys() {
        if key !in known { throw `${what} cannot have "${key}": choose from ${known}`; }
    }
}

private fn bare(value) {
    array(value).value(array(value).unit).flatten()
}

private fn range_of(name, given) {
    let range = if type_of(given) == "map" { given } else {
        if type_of(given) != "array" && type_of(given) != type_of(zeros(1)) || given.len != 2 { throw `give "${name}" as [low, high], or as a map with low and high`; }
        #{ low: given[0], high: given[1] }
    };
    only_keys(range, ["low", "high", "start", "log"], `the parameter "${name}"`);
    if "low" !in range || "high" !in range || !(range.low < range.high) { throw `"${name}" needs a low, and a high above that`; }
    range.high = array(range.high).to(array(range.low).unit)[0];
    range.log = range.get("log") ?? false;
    if range.log && range.low <= 0 * range.low { throw `"${name}" is on a log scale, so its low must be above zero`; }
    let start = range.get("start");
    if start != () && (start < range.low || start > range.high) { throw `"${name}" starts outside its bounds`; }
    range.share = if start == () { 0.5 } else if range.log { ln(start / range.low) / ln(range.high / range.low) } else { (start - range.low) / (range.high - range.low) };
    range
}

private fn value_at(range, share) {
    let value = if range.log { range.low * (range.high / range.low) ** share } else { range.low + share * (range.high - range.low) };
    min(max(value, range.low), range.high)
}

// All that a search keeps. Its functions below are methods of this.
private fn new_search(sim, parameters, objective, options, own_options) {
    if sim != () && type_of(sim) != "simulation" { throw "the simulation comes first, or () if the objective uses none or makes its own"; }
    if type_of(parameters) != "map" || parameters.len() == 0 { throw "give the parameters as a map, such as #{ roughness: [0.01, 0.1] }"; }
    let settings = #{ name: "calibration", tolerance: 1e-4, max_trials: 200 * parameters.len() } + own_options;
    only_keys(options, settings.keys(), "the options");
    let names = parameters.keys();
    for name in ["trial", "cost"] {
        if name in names { throw `no parameter can be called "${name}", as a column of the trials is`; }
    }
    let ranges = [];
    for name in names { ranges.push(range_of(name, parameters[name])); }
    settings += options;
    if settings.tolerance <= 0 { throw "the tolerance must be above zero"; }
    if settings.max_trials < names.len + 2 { throw `max_trials must be at least ${names.len + 2}`; }
    settings + #{
        sim: sim ?? simulation(), objective: objective, names: names, ranges: ranges, start: array(ranges.map(|own| own.share * 1.0)),
        tried: [], costs: [],
    }
}

private fn values_at(shares) {
    let values = #{};
    for (name, n) in this.names { values[name] = value_at(this.ranges[n], shares[n]); }
    values
}

private fn attempt(shares) {
    let values = this.values_at(shares);
    let objective = this.objective;
    let sim = this.sim;
    progress(this.name, min(this.costs.len / this.max_trials, 0.99));
    this.tried.push(shares);
    let found = sim.trial(|| objective.call(values));
    if found == () { throw "the objective gives nothing; end it with its value, and no semicolon"; }
    found = array(found);
    if !found.is_finite().all() { throw `the objective is not finite at ${values}`; }
    found.flatten()
}

// Writes and plots the trials, and gives the result.
private fn conclude(converged, label) {
    progress(this.name, 1);
    let costs = array(this.costs);
    let trials = table().with_column("trial", arange(costs.len) + 1);
    let best = this.tried[costs.argmin()];
    for (name, n) in this.names {
        let values = [];
        for shares in this.tried { values.push(value_at(this.ranges[n], shares[n])); }
        trials[name] = array(values);
        if best[n] < this.tolerance || best[n] > 1 - this.tolerance { warn(`${this.name}: "${name}" has ended at one of its bounds`); }
    }
    trials.cost = costs;
    plot(`${this.name}: ${label}`, trials.trial, costs, #{ x_label: "trial", style: "points", log_y: bare(costs).min() > 0 });
    for (name, n) in this.names { plot(`${this.name}: ${name}`, trials.trial, trials[name], #{ x_label: "trial", style: "points", log_y: this.ranges[n].log }); }
    write(`${this.name}.csv`, trials);
    if costs.max() == costs.min() { throw "every trial gave the same: the objective must set the parameters in the model, and then run it"; }
    if !converged { warn(`${this.name} has not converged within max_trials, ${this.max_trials}: raise that, or narrow the bounds`); }
    #{ best: this.values_at(best), cost: costs.min(), converged: converged, trials: trials }
}

// ---- Nelder and Mead's simplex

// It moves freely in angles, whose squared sines are the shares, so that no bound flattens it.
private fn vertex(angles) {
    let shares = sin(angles) ** 2;
    let found = this.attempt(shares);
    if found.size != 1 { throw `minimise needs one number from the objective, and got ${found.size}; least_squares takes residuals`; }
    this.costs.push(found[0]);
    #{ angles: angles, shares: shares, cost: found[0] }
}

fn minimise(sim, parameters, objective) {
    minimise(sim, parameters, objective, #{})
}

fn minimise(sim, parameters, objective, options) {
    let search = new_search(sim, parameters, objective, options, #{});
    let count = search.names.len;
    let first = asin(sqrt(search.start));
    let simplex = [search.vertex(first)];
    for n in 0..count {
        let angles = first;
        angles[n] = first[n] + if first[n] > PI() / 4 { -0.3 } else { 0.3 };
        simplex.push(search.vertex(angles));
    }
    // Gao and Han's (2012) coefficients, which keep it going with many parameters.
    let size = max(count, 2);
    let converged = false;
    loop {
        simplex.sort(|a, b| if a.cost < b.cost { -1 } else if a.cost > b.cost { 1 } else { 0 });
        let best = simplex[0];
        converged = simplex.reduce(|most, own| max(most, abs(own.shares - best.shares).max()), 0) < search.tolerance;
        if converged || search.costs.len + 2 > search.max_trials { break; }
        let worst = simplex.pop();
        let centre = array(simplex.map(|own| own.angles)).along(0, "mean");
        let away = centre - worst.angles;
        let next = search.vertex(centre + away);
        if next.cost < best.cost {
            let further = search.vertex(centre + (1 + 2 / size) * away);
            if further.cost < next.cost { next = further; }
        } else if next.cost >= simplex[-1].cost {
            let nearer = search.vertex(centre + (0.75 - 0.5 / size) * if next.cost < worst.cost { away } else { -away });
            next = if nearer.cost < min(next.cost, worst.cost) { nearer };
        }
        simplex.push(next ?? worst);
        if next != () { continue; }
        if search.costs.len + count > search.max_trials { break; }
        for n in 1..=count { simplex[n] = search.vertex(best.angles + (1 - 1 / size) * (simplex[n].angles - best.angles)); }
    }
    search.conclude(converged, "cost")
}

// ---- Levenberg and Marquardt's least squares

// Solves a symmetric positive system, whose rows are arrays. It gives nothing if that is singular.
private fn solve(rows, right) {
    let diagonal = [];
    for (row, n) in rows { diagonal.push(row[n]); }
    for n in 0..rows.len {
        let pivot = rows[n][n];
        if pivot <= 1e-13 * diagonal[n] { return; }
        for other in 0..rows.len {
            let factor = if other == n { 0 } else { rows[other][n] / pivot };
            rows[other] = rows[other] - factor * rows[n];
            right[other] = right[other] - factor * right[n];
        }
    }
    for n in 0..rows.len { right[n] = right[n] / rows[n][n]; }
    right
}

private fn misfit(shares) {
    let found = this.attempt(shares);
    if this.costs.len == 0 { this.unit = found.unit; this.size = found.size; }
    if found.size != this.size { throw `the objective gave ${this.size} residuals, and now ${found.size}`; }
    this.costs.push(found.to(this.unit).rms());
    found.value(this.unit) * 1.0
}

fn least_squares(sim, parameters, objective) {
    least_squares(sim, parameters, objective, #{})
}

fn least_squares(sim, parameters, objective, options) {
    let search = new_search(sim, parameters, objective, options, #{ step: 1e-3 });
    if search.step <= 0 || search.step > 0.5 { throw "step is a share of each range, above 0 and at most 0.5"; }
    let count = search.names.len;
    let shares = search.start;
    let misfit = search.misfit(shares);
    if misfit.size < count { throw `${count} parameters need at least as many residuals, and the objective gives ${misfit.size}`; }
    let damping = 1e-3;
    let converged = false;
    let normal = [];
    while !converged && search.costs.len + count < search.max_trials {
        let slopes = [];
        for n in 0..count {
            let moved = shares;
            moved[n] = shares[n] + if shares[n] + search.step > 1 { -search.step } else { search.step };
            slopes.push((search.misfit(moved) - misfit) / (moved[n] - shares[n]));
        }
        let downhill = -dot(array(slopes), misfit);
        normal = [];
        for slope in slopes { normal.push(dot(array(slopes), slope)); }
        // Those that have no effect, or press on a bound, stay where they are.
        let free = select((downhill == 0) | ((shares <= 0) & (downhill < 0)) | ((shares >= 1) & (downhill > 0)), 0, 1);
        while search.costs.len < search.max_trials {
            let rows = [];
            for n in 0..count {
                let row = normal[n] * free * free[n];
                row[n] = if free[n] == 1 { row[n] * (1 + damping) } else { 1.0 };
                rows.push(row);
            }
            let next = clamp(shares + solve(rows, downhill * free), 0, 1);
            converged = abs(next - shares).max() < search.tolerance;
            let found = search.misfit(next);
            let is_better = found.rms() < misfit.rms();
            damping = if is_better { max(damping / 5, 1e-9) } else { damping * 8 };
            if is_better { shares = next; misfit = found; }
            if is_better || converged { break; }
        }
    }
    let result = search.conclude(converged, "RMS of the residuals");
    result.errors = search.standard_errors(normal, shares, misfit);
    result
}

// From the last slopes, as if the residuals were independent. It is nothing for a parameter that they do not determine.
private fn standard_errors(normal, shares, misfit) {
    let count = this.names.len;
    let errors = #{};
    let idle = [];
    for n in 0..count {
        if normal[n][n] == 0 { idle.push(n); normal[n] = select(arange(count) == n, 1.0, 0.0); }
    }
    for (name, n) in this.names {
        let column = if n !in idle { solve(normal, select(arange(count) == n, 1.0, 0.0)) };
        if column == () { warn(`${this.name}: the residuals do not determine "${name}"`); }
        let range = this.ranges[n];
        let scale = if range.log { value_at(range, shares[n]) * ln(range.high / range.low) } else { range.high - range.low };
        errors[name] = if column != () && misfit.size > count { scale * sqrt(column[n] * (misfit ** 2).sum() / (misfit.size - count)) };
    }
    errors
}

// MinD sweeps from pole to pole of a bacterium, which finds its middle that way. It draws a kymograph.
import "shared/min" as min;
let end = param("end", 180.s, "How long to run");
let every = param("every", 1.s, "The time between the kymograph's rows");
let spacing = param("spacing", if device() == "cuda" { 32.nm } else { 50.nm }, "A site's side; finer on a GPU");
if every <= 0.s || end < every { throw "`every` must be above zero, and no longer than `end`"; }

let sim = simulation();
let cell = sim.add("rdme", min::model(spacing));
let step = cell.summary().step;
let every = max(round(every / step), 1) * step;
let times = arange(floor(end / every + 1e-9) + 1) * every;
// Bins hold whole planes of sites, or the kymograph would be striped.
let width = max(round(125.nm / spacing), 1) * spacing;
let half = ceil(2.um / width - 1e-9).to_int();
let rows = [];
for time in times.to_list() {
    sim.run(time);
    let places = concat(cell.molecules("Dm").z, cell.molecules("DEm").z) / width;
    rows.push(array(arange(2 * half).to_list().map(|bin| (floor(places + half) == bin).sum())));
    progress("running", if rows.len < times.len { time / end } else { 1 });
}

let counts = array(rows).flatten();
let place = arange(counts.len);
for share in [1, 1.5] {
    let dense = place[counts > share * counts.mean()];
    let options = #{ style: "points", label: `over ${share} × the mean`, x_label: "time" };
    plot("Kymograph: where along the cell MinD is on the membrane", floor(dense / (2 * half)) * every, ((dense % (2 * half) - half + 0.5) * width).to("um"), options);
}
let halves = [0, half].map(|first| array(rows.map(|row| row[arange(half) + first].sum())));
plot("MinD on the membrane", times, halves[0], #{ label: "one half", x_label: "time" });
plot("MinD on the membrane", times, halves[1], #{ label: "the other", x_label: "time" });
write("kymograph.npy", array(rows));
write("molecules.vtp", cell.molecules());
let period = min::period(halves[0] - halves[1], every);
if period != () { report("period", period); }

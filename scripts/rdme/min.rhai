// MinD sweeps from pole to pole of a bacterium, which finds its middle that way. It draws a kymograph.
import "shared/min" as min;
let end = param("end", 180.s, "How long to run");
let every = param("every", 1.s, "The time between the kymograph's rows");
let spacing = param("spacing", if device() == "cuda" { 16.nm } else { 32.nm }, "A site's side; 16 nm on a GPU");
if spacing < 16.nm { throw "`spacing` cannot be below 16 nm"; }
if every <= 0.s || end < every { throw "`every` must be above zero, and no longer than `end`"; }

let sim = simulation();
let cell = sim.add("rdme", min::model(spacing) + #{ step: 50.us * floor(1e-9 + (spacing / 16.nm) ** 2) });
let times = arange(floor(end / every + 1e-9) + 1) * every;
let rows = [];
let dots = [];
for time in times.to_list() {
    sim.run(time);
    let places = concat(cell.molecules("Dm").z, cell.molecules("DEm").z).value("um");
    rows.push(array(arange(32).to_list().map(|bin| (floor(8 * places + 16) == bin).sum())));
    for place in places[random(places.len) < 0.02].to_list() { dots.push([(time + random() * every).value("s"), place]); }
}

let dots = array(dots).reshape([dots.len, 2]).transpose();
plot("Kymograph: one in fifty of the MinD on the membrane", dots[0].s, dots[1].um, #{ style: "points", label: "along the cell", x_label: "time" });
let halves = [0, 16].map(|first| array(rows.map(|row| row[arange(16) + first].sum())));
plot("MinD on the membrane", times, halves[0], #{ label: "one half", x_label: "time" });
plot("MinD on the membrane", times, halves[1], #{ label: "the other", x_label: "time" });
write("kymograph.npy", array(rows));
write("molecules.vtp", cell.molecules());
let period = min::period(halves[0] - halves[1], every);
if period != () { report("period", period); }

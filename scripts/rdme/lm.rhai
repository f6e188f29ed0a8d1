// Runs a Lattice Microbes file as it is, and writes its results in the same format.
//
// Without one, it runs a small ball in which two species bind.
let model = param("model", (), "A .lm file with a lattice");
let end = param("end", (), "How long to run; by default the file's own time", #{ like: 1.s });
let every = param("every", (), "The time between counts; by default the file's", #{ like: 1.s });
let frames_every = param("frames_every", (), "The time between whole lattices; by default the file's", #{ like: 1.s });
let method = param("method", "multiparticle", "Lattice Microbes' own is single_event", #{ choices: ["multiparticle", "single_event"] });
let slots = param("slots", 16, "The most molecules in a site of the file that it writes");

let example = #{
    counts: 32, spacing: 32.nm, diffusivity: 1.with_unit("um^2/s"), species: #{ A: 1000, B: 800, C: 0 },
    types: [#{ name: "outside", kind: "wall" }, #{ name: "cell", within: ball([512, 512, 512].nm, 480.nm) }],
    reactions: [#{ equation: "A + B <-> C", k: [1e6 / (1.M * 1.s), 1 / 1.s] }],
};
let sim = simulation();
let cell = sim.add("rdme", #{ method: method } + if model == () { example } else { #{ model: model } });
let given = cell.model_settings();
let end = end ?? given.get("end") ?? if model == () { 1.s } else { throw "the file has no `maxTime`, so give an `end`" };
let step = cell.summary().step;
let in_steps = |time| max(round(time / step), 1);
let last = round(end / step);
let gaps = [in_steps.call(every ?? given.get("every") ?? end / 100), in_steps.call(frames_every ?? given.get("frames_every") ?? end / 4)];

let rows = [];
let times = [];
let now = 0;
loop {
    sim.run(now * step);
    cell.keep_frame(now % gaps[1] == 0);
    rows.push(cell.totals.array());
    times.push((now * step).to("s"));
    progress("running", if now < last { now / last } else { 1 });
    if now >= last { break; }
    now = min(array(gaps.map(|gap| now - now % gap + gap)).min(), last);
}
let counts = table().with_column("time", array(times));
let each = array(rows).transpose();
for (name, n) in cell.census().species.to_list() {
    counts[name] = each[n];
    if n < 24 { plot("Counts", counts.time, each[n], #{ label: name, x_label: "time" }); }
}
write("counts.csv", counts);
write("balance.csv", cell.balance());
write("result.lm", cell.lm(slots));

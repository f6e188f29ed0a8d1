// A cell grows to twice its volume: proteins on a lattice, a gene in a well-mixed pool, and metabolism as rate equations.
//
// Carriers in the membrane feed the metabolism, which makes lipid. The membrane's area follows that.
let end = param("end", 120.s, "The longest that it may take");
let every = param("every", 0.5.s, "How often the three parts exchange");
let radius = param("radius", 160.nm, "At the start");
let spacing = 20.nm;

let layers = |radius| [#{ name: "cytoplasm", within: ball([0, 0, 0].m, radius) }, #{ name: "membrane", around: "cytoplasm" }];
let side = 2 * ceil(1.3 * radius / spacing).to_int() + 4;
let sim = simulation();
let cell = sim.add("rdme", #{
    counts: side, spacing: spacing, low: -side / 2 * spacing, stranded: "move", types: [#{ name: "outside", kind: "wall" }] + layers.call(radius),
    species: #{ messenger: #{ within: "cytoplasm" }, protein: 0, carrier: #{ initial: 100, within: "membrane" } },
    diffusivity: #{ messenger: 0.01.with_unit("um^2/s"), protein: 0.1.with_unit("um^2/s"), carrier: 0.02.with_unit("um^2/s") },
    reactions: [
        #{ equation: "messenger -> messenger + protein", c: 0.5 / 1.s }, #{ equation: "messenger ->", c: 0.1 / 1.s },
        #{ equation: "protein -> carrier", c: 0.5 / 1.s, within: "membrane" },
    ],
});
let volume = || cell.site_types().sites[1] * spacing ** 3;
let first = volume.call();
let gene = sim.add("pool", #{
    volume: first, species: #{ off: 1, on: 0, transcript: 0, made: 0 },
    reactions: [#{ equation: "off <-> on", c: [0.5, 0.5] / 1.s }, #{ equation: "on -> on + transcript + made", c: 1 / 1.s }],
}, "gene");
let metabolism = sim.add("pool", #{
    method: "deterministic", volume: first, species: #{ sugar: 0, lipid: 1e5 }, constants: #{ carriers: 100, Km: 0.1.mM },
    reactions: [#{ equation: "-> sugar", rate: "6 * carriers" }, #{ equation: "sugar -> lipid", rate: "5000 * [sugar] / (Km + [sugar])" }],
}, "metabolism");

sim.record(cell.type, #{ every: 10 * every });
sim.record(cell.carrier, #{ every: 10 * every });
let rows = [];
while sim.time < end && volume.call() < 2 * first {
    sim.run(sim.time + every);
    cell.add("messenger", gene.remove("transcript", 1e9).to_int());
    cell.paint([#{ name: "outside" }] + layers.call(radius * sqrt(metabolism.lipid.sum() / 1e5)));
    for pool in [gene, metabolism] { pool.volume = volume.call(); }
    let counts = cell.totals.array();
    metabolism.constants = #{ carriers: counts[0], Km: 0.1.mM };
    rows.push(#{ time: sim.time, volume: volume.call() / first, carrier: counts[0], messenger: counts[1], protein: counts[2] });
}

let history = table(rows).select(["time", "volume", "carrier", "messenger", "protein"]);
plot("The volume, over the first", history.time, history.volume, #{ x_label: "time" });
for name in ["carrier", "messenger", "protein"] { plot("Counts", history.time, history[name], #{ label: name, x_label: "time" }); }
write("history.csv", history);
write("balance.csv", cell.balance());
write("molecules.vtp", cell.molecules());
report("growth", history.volume[-1]);
report("carriers_off_the_membrane", cell.census().count[0] - cell.census().membrane[0]);
report("molecules_unaccounted_for", abs(cell.balance().error).sum() + abs(gene.made.sum() - gene.transcript.sum() - cell.balance().added[1]));

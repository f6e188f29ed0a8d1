// large
// The Discrete Stochastic Model Test Suite (Evans, Gillespie and Wilkinson, 2008), and Lattice Microbes' samples.
import "shared/helpers" as h;
let thorough = param("thorough", false);
let data = param("data", "") + "/rdme";

// How many of its means and variances miss the suite's bounds. `look` gives a species' samples.
fn misses(sim, right, number, look) {
    let count = 0;
    for t in 0..=50 {
        sim.run(t.s);
        for column in right.columns().filter(|own| own.ends_with("-mean")) {
            let name = column.split("-")[0];
            let own = look.call(name);
            let sd = right[`${name}-sd`][t];
            if sd == 0 { assert(own.sd() == 0 && abs(own.mean() - right[column][t]) < 1e-9, `${number}: ${name} at ${t}`); continue; }
            if abs(sqrt(own.size) * (own.mean() - right[column][t]) / sd) > 3 { count += 1; }
            // The third is too heavy-tailed for this.
            if number != 3 && abs(sqrt(own.size / 2) * (own.sd() ** 2 / sd ** 2 - 1)) > 5 { count += 1; }
        }
    }
    count
}

let others = #{ "2": "l2v1", "11": "l2v4", "28": "l2v4", "33": "l3v2" };
for number in 1..=39 {
    // Those two have ten thousand molecules, and take most of the time.
    if !thorough && number in [5, 23] { continue; }
    let stem = `${data}/dsmts/000${if number < 10 { "0" } else { "" }}${number}`;
    let right = read(`${stem}-results.csv`);
    for level in ["l3v1", others.get(`${number}`)].filter(|own| own != ()) {
        let trial = |seed| {
            let run = h::pool(#{ model: `${stem}-sbml-${level}.xml`, replicates: if thorough { 10000 } else { 1000 }, seed: seed });
            misses(run.sim, right, number, |name| run.pool[name].array())
        };
        assert(trial.call(0) <= 3 || trial.call(1) <= 3, `case ${number}, ${level}`);
    }
    // On a lattice of one site, but for those with events, rules or other laws.
    // A GPU would take minutes over so many small engines, and has the same bits.
    if device() == "cuda" || number in [5, 19, 23, 28, 29, 32, 33, 34, 35, 36] || !(thorough || number in [1, 30, 37]) { continue; }
    let trial = |seed| {
        let sim = simulation();
        let litres = if number in [9, 11, 18] { 2 } else { 1 };
        let all = arange(if thorough { 200 } else { 50 }).to_list();
        let cells = all.map(|n| sim.add("rdme", #{ model: `${stem}-sbml-l3v1.xml`, counts: 1, spacing: cbrt(litres) * 0.1.m, step: 1.s, seed: 1000 * seed + n.to_int() }));
        misses(sim, right, number, |name| array(cells.map(|cell| cell[name].sum())))
    };
    assert(trial.call(0) <= 3 || trial.call(1) <= 3, `case ${number}, on a lattice`);
}

for file in ["lac", "rebinding"] {
    let run = h::pool(#{ model: `${data}/lm/${file}.sbml`, replicates: 4 });
    run.sim.run(10.s);
    assert(run.pool.species_names().len == 4);
}
h::refused("type 91", || h::pool(#{ model: `${data}/lm/SimulationFile_GetReactionModel.h5` }));
h::refused("not in metres", || simulation().add("rdme", #{ model: `${data}/lm/SimulationFile_GetDiffusionModel.h5` }));
h::refused("nothing to run", || h::pool(#{ model: `${data}/lm/SimulationFile_3.h5` }));

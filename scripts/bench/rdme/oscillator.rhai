// B7: trajectories of Vilar's oscillator from SBML, each to t = 200 with 201 samples. The CPU's target is for one thread.
let quick = param("quick", false, "Take a few, to t = 2");
let on_gpu = device() == "cuda";
let replicates = param("replicates", if quick { 16 } else if on_gpu { 1000000 } else { 512 }, "How many");

let sim = simulation();
let pool = sim.add("pool", #{ model: "../../rdme/shared/oscillator.xml", replicates: replicates });
let began = wall_time();
let means = arange(if quick { 3 } else { 201 }).to_list().map(|time| { sim.run(time.s); pool.A.mean() });
let seconds = (wall_time() - began).value("s") / replicates;
let genes = pool.Da.array() + pool.Pa.array();
report("B7, a trajectory", #{
    seconds: seconds, target_seconds: if !quick { if on_gpu { 1 / 150000 } else { 0.01 } }, bytes: 88 * replicates,
    // An event takes 16 propensities, their sums, a choice, a logarithm and nine counts.
    work: if !quick { #{ f64: 90 * 556000 } },
    correct: genes.min() == 1 && genes.max() == 1 && array(means).max() > 500,
});

let end = param("end", 2.s, "How long");
let sim = simulation();
let msm = sim.add("msm", #{
    atoms: #{ x: [0, 3].angstrom, y: [0, 0].angstrom, z: [0, 0].angstrom, charge: [1, -0.5].e },
    origin: [-1, 2, 1].angstrom, spacing: 1.angstrom, counts: [3, 2, 2],
});

sim.every(1.s, || { msm.charge = 2 * msm.charge; msm.accumulate(); });
sim.record(msm.potential, #{ every: 2.s });
sim.checkpoint(#{ every: 2.s });
sim.run(end);
report("mean", msm.mean.mean());
report("energy", msm.energy());

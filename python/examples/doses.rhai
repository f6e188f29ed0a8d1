// A colony grows under a drug that kills at a rate which saturates with the dose.
let dose = param("dose", 0.0.uM, "The drug's concentration");
let sim = simulation();
let colony = sim.add("cells", #{
    cells: random([400, 3]) * 500.um, law: "none", step: 10.min, life_step: 10.min,
    defaults: #{ division_rate: 0.04 / 1.h, death_rate: 0.06 / 1.h * dose / (dose + 2.uM) },
});
sim.record("living", || colony.count(), #{ every: 4.h });
sim.run(48.h);

// Crowded cells spread while they feed on a substance, and their centre stays where it was.
let sim = simulation();
let tissue = sim.add("cells", #{
    cells: random([60, 3], 1) * 50.um - 25.um, law: "physicell", bounds: "closed", low: -100.um, high: 100.um,
    substances: #{ food: #{ diffusivity: 1e3.with_unit("um^2/min"), initial: 1.0 } }, defaults: #{ food_uptake: 1 / 1.min },
});
let centre = tissue.position.x.mean();
let spread = tissue.position.x.sd();
sim.run(1.min);
assert(abs(tissue.position.x.mean() - centre) < 1e-6.um && tissue.position.x.sd() > spread, "the forces do not cancel");

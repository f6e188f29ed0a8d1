// large
// Agents that wander in a still lake stay in proportion to its depth, if their drift has the term K ∇h / h.
import "../time/shared/helpers" as h;
let chi_square = |has_term| {
    let places = zeros([40, 4, 1]).on_grid([0.5, 0.5, 0].m, 1.m).positions();
    let depth = |x| 1 + 0.6 * cos(2 * PI() * x / 40.m);
    let sim = simulation();
    let lake = sim.add("flood", #{
        terrain: (-depth.call(places.x)).m.on_grid([0.5, 0.5, 0].m, 1.m), level: 0.m, scheme: "hll", meshing: #{ size: 1.m },
        solutes: #{ dye: #{ unit: "kg/m^3", initial: 1.with_unit("kg/m^3") } },
    });
    let spread = 1.with_unit("m^2/s");
    let agents = sim.add("cells", #{
        cells: random([10000, 3], 1) * [40, 4, 0].m, dimensions: 2, law: "none", step: 0.25.s, bounds: "periodic", low: 0.m, high: [40, 4, 1].m,
        defaults: #{ diffusivity: spread }, columns: #{ dose: 0.kg },
    });
    if has_term { sim.couple(lake.map(|own| spread * ln(own.depth / 1.m)), agents.tractor, #{ gradient: true }); }
    // They ask for more than there is.
    sim.couple(agents.map(|own| -0.2.g / 1.s), lake.dye_amount, #{ every: 10.s, debit: agents.dose, max_leak: 1e-12 });
    let start = lake.balance("dye").amount;
    sim.run(50.s);
    h::near((lake.balance("dye").amount + agents.dose.sum()) / start, 1, 1e-12);
    assert(lake.dye.min() >= 0.with_unit("kg/m^3") && sim.ledger()[0].granted > sim.ledger()[0].requested);
    sim.run(200.s);
    let bins = agents.position.x.histogram(10, #{ from: 0.m, to: 40.m });
    let right = 1000 + 0.6 * 10000 / (2 * PI()) * (sin(2 * PI() * bins.to / 40.m) - sin(2 * PI() * bins.from / 40.m));
    ((bins.count - right) ** 2 / right).sum()
};
// With nine degrees of freedom, one in a thousand is above 27.9.
let found = [true, false].map(chi_square);
assert(found[0] < 27.9 && found[1] > 500, `${found}`);

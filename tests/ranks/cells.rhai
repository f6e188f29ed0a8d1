// Tissues that push, crawl, feed, divide and die across the cuts.
let per_minute = 1 / 1.min;
let trials = [
    #{
        law: "physicell", bounds: "periodic", physicell_rules: "rules.csv", substances: #{ food: #{ diffusivity: 1e3.with_unit("um^2/min"), initial: 1.0 } },
        defaults: #{ food_uptake: per_minute, division_rate: 0.2 * per_minute, speed: 3.with_unit("um/min") }, life_step: 0.3.min,
    },
    #{ law: "hertz", bounds: "absorbing", integrator: "heun", step: 0.01.min, precision: "f32", defaults: #{ diameter: 16.um } },
    #{ law: "none", bounds: "closed", step: 0.05.min, clearance: 5 * per_minute, life_step: 0.1.min, defaults: #{ diffusivity: 50.with_unit("um^2/min"), death_rate: per_minute } },
];
for (trial, number) in trials {
    let sim = simulation();
    let tissue = sim.add("cells", trial + #{ cells: random([600, 3]) * [240, 80, 80].um, low: 0.um, high: [240, 80, 80].um, columns: #{ crowd: 0.0 } });
    tissue.add([#{ x: 120.um, y: 40.um, z: 40.um, diameter: if number == 1 { 50.um } else { 20.um } }]);
    tissue.bond(#{ a: [0, 1, 2], b: [3, 4, 5], stiffness: [1, 1, 1] * per_minute, breaking_length: [1e3, 1e3, 1].um });
    sim.every(0.3.min, tissue.each(|cell| cell.crowd += cell.neighbours(20.um).count()));
    sim.record(tissue.pressure, #{ every: 0.3.min, name: `pressure_${number}` });
    sim.run(0.6.min);
    tissue.each(|cell| if cell.id % 7 == 0 { cell.divide(); } else if cell.id % 11 == 6 { cell.remove(); });
    sim.run(1.2.min);
    write(`${number}/cells.csv`, tissue.table());
    write(`${number}/lineage.csv`, tissue.lineage());
    write(`${number}/bonds.csv`, tissue.bonds());
    write(`${number}/found.json`, #{ count: tissue.count(), middle: tissue.mean(|cell| cell.x), contacts: tissue.contacts.sum(), force: tissue.max(|cell| cell.force.x) });
    if number == 0 { write("food.npy", tissue.food); }
}

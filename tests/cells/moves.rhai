// slow when emulated
// The tractor, adherence, mass, the cap, bounds and bonds, with the faults of BioDynaMo's that we must not have.
import "shared/helpers" as h;
let reference = param("reference", false);
let per_minute = 1.with_unit("um/min");
let springs = #{ law: "spring", stiffness: 1 / 1.min, step: 0.1.min };
let two = h::balls([[0, 0, 0, 10], [6, 0, 0, 10]]);

// The tractor joins a collision's move, is not divided by the mass, and lasts one step.
let sim = simulation();
let pair = h::add(sim, reference, springs + #{ cells: two.with_column("tractor_y", array([3, 0]) * per_minute), defaults: #{ mass: 2 } });
sim.run(0.1.min);
h::close(pair.position[0], [-0.2, 0.3, 0].um, 1e-12);
h::same(pair.tractor.max(), 0 * per_minute);
// A cell that falls below its adherence does not repeat its last move.
pair.adherence = 100 * per_minute;
let before = pair.position.array();
sim.run(0.3.min);
h::same(pair.position, before);

// The cap takes the whole move, and is counted.
let sim = simulation();
let capped = h::add(sim, reference, springs + #{ cells: two.with_column("tractor_y", array([3, 0]) * per_minute), max_displacement: 0.1.um });
sim.run(0.1.min);
h::close(capped.position[0], [-0.08, 0.06, 0].um, 1e-12);
h::same(capped.summary().capped, 2);

// Without a mass, `cortex` takes the volume.
let heavy = h::make(reference, #{ cells: two, density: 0.5 / 1.um ** 3 });
h::close(heavy.mass, 0.5 * PI() * 1000 / 6, 1e-12);
let force = heavy.force[0];
heavy.relax(1);
h::close(heavy.position[0], force * 0.01.min / (0.5 * PI() * 1000 / 6), 1e-12);

let fixed = h::make(reference, springs + #{ cells: two.with_column("movable", [false, true]) });
fixed.relax(1);
h::close(fixed.position.x, [0, 6.4].um, 1e-12);

// Cells in one place part along a line that their ids choose, in the plane if there is one.
for dimensions in [2, 3] {
    let twins = h::make(reference, springs + #{ cells: h::balls([[1, 2, 0, 10], [1, 2, 0, 10]]), dimensions: dimensions });
    twins.relax(1);
    h::close(twins.position[0] + twins.position[1], [2, 4, 0].um, 1e-12);
    h::close(norm(twins.position[0] - twins.position[1]), 2.um, 1e-12);
    assert((twins.position[0].z == 0.um) == (dimensions == 2));
}

for precision in ["f64", "f32"] {
    let tolerance = h::tolerance(precision);
    // Across the seam, by the nearest image. The side has room for only two boxes.
    let torus = h::make(reference, springs + #{
        cells: h::balls([[0.1, 5, 5, 10], [23.1, 5, 5, 10]]), bounds: "periodic", low: 0.um, high: 25.um, precision: precision, step: 0.5.min,
    });
    h::close(torus.force.x, array([8, -8]) * per_minute, tolerance);
    torus.relax(1);
    h::close(torus.position.x, [4.1, 19.1].um, tolerance);

    // Each face does its own thing. A cell on the highest face is still found.
    let sim = simulation();
    let drift = h::add(sim, reference, springs + #{
        cells: h::balls([[99, 50, 50, 1], [50, 99, 50, 1], [50, 50, 99, 1], [100, 10, 10, 1], [99.5, 10, 10, 1]]),
        bounds: ["closed", "periodic", "absorbing"], low: 0.um, high: 100.um, precision: precision,
    });
    h::close(drift.force.x[3], 0.5 * per_minute, tolerance);
    drift.flow = |cell| if cell.id < 3 { 30 * per_minute } else { 0 * per_minute };
    sim.run(0.1.min);
    h::same(drift.id, [0, 1, 3, 4]);
    h::close(drift.position[0..3], [[100, 53, 53], [53, 2, 53], [100, 10, 10]].um, tolerance);
    h::same(drift.lineage().fate, ["alive", "alive", "escaped", "alive", "alive"]);
    h::same(drift.lineage().ended[2], 0.1.min);
    // What a script places is kept within the bounds too.
    drift.each(|cell| cell.position += [200, -60, 0].um);
    h::close(drift.position[0], [100, 93, 53].um, tolerance);
}

// Boxes are found by floor, so pairs on either side of zero meet.
let about = h::make(reference, springs + #{ cells: h::balls([[-0.4, -0.1, 0, 1], [0.4, -0.1, 0, 1], [-30, -30, -30, 1], [30, 30, 30, 1]]) });
h::same(about.contacts, [1, 1, 0, 0]);

// Far from zero, single precision would lose this move.
let far = h::make(reference, springs + #{ cells: h::balls([[1e6, 0, 0, 10], [1e6 + 9.999, 0, 0, 10]]), precision: "f32" });
far.relax(1);
h::near(far.position.x[0], (1e6 - 1e-4).um, 1e-6.um);
far.each(|cell| cell.position.x += 1e-3.um);
h::near(far.position.x[0], (1e6 + 9e-4).um, 1e-6.um);

// The reach follows cells as they grow.
let growing = h::make(reference, springs + #{ cells: h::balls([[0, 0, 0, 10], [20, 0, 0, 10]]) });
for turn in 0..21 {
    growing.relax(1);
    growing.each(|cell| cell.diameter += 0.5.um);
}
growing.relax(1);
h::close(growing.position.x, [-0.05, 20.05].um, 1e-12);

// Bonds follow their cells through sorts, break, and end at a death or a division.
let row = h::balls([[300, 0, 0, 2], [0, 0, 0, 2], [280, 0, 0, 2], [30, 0, 0, 2], [100, 0, 0, 2], [150, 0, 0, 2], [200, 0, 0, 2], [210, 0, 0, 2]]);
for law in ["spring", "none"] {
    let net = h::make(reference, #{ cells: row, law: law, step: 0.1.min });
    net.bond(#{ a: [0, 1, 4], b: [2, 3, 5], stiffness: [1, 1, 1].with_unit("1/min"), rest_length: [10, 10, 10].um, breaking_length: [99, 99, 49].um });
    net.bond([#{ a: 7, b: 6, stiffness: 1 / 1.min }]);
    h::close(net.force.x, array([-10, 20, 10, -20, 0, 0, 8, -8]) * per_minute, 1e-12);
    net.relax(10);
    h::close(net.position.x[0] - net.position.x[2], (10 + 10 * 0.8 ** 10).um, 1e-12);
    h::close(net.position.x[3] - net.position.x[1], (10 + 20 * 0.8 ** 10).um, 1e-12);
    h::same(net.bonds().a, [0, 1, 6]);
    net.each(|cell| if cell.id == 2 { cell.die(); } else if cell.id == 7 { cell.divide(); });
    h::same(net.bonds().b, [3]);
    net.relax(1);
    h::close(net.position.x[2] - net.position.x[1], (10 + 20 * 0.8 ** 11).um, 1e-12);
}

// No cells are a state like any other.
let sim = simulation();
let none = h::add(sim, reference, #{});
sim.run(1.min);
none.each(|cell| cell.divide());
h::same([none.count(), none.table().len, none.force.count(), none.lineage().len], 0 * arange(4));
none.add(two);
sim.run(1.01.min);
assert(none.position.x[0] < 0.um);
h::same([none.remove(), none.count()], [2, 0]);
sim.run(2.min);

// A cell on the edge of being a giant is one or the other.
let sizes = concat(table(stack([arange(100) * 30, zeros(100), zeros(100)]).with_unit("um")).with_column("diameter", 10.um + zeros(100).um),
    table([#{ x: 0.um, y: 500.um, z: 0.um, diameter: 50.um }, #{ x: 0.um, y: 11.um, z: 0.um, diameter: 13.0000001.um }]));
h::close(h::make(reference, #{ cells: sizes, law: "spring" }).force.y[0], h::speed(-1.0000001), 1e-12);

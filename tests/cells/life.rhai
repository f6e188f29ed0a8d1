// slow when emulated
// Growth, division, death, cycles, types and the lineage.
import "shared/helpers" as h;
let reference = param("reference", false);
let volume = 1.with_unit("um^3");
let still = #{ law: "none", step: 1.min };
let three = h::balls([[0, 0, 0, 8], [100, 0, 0, 16], [200, 0, 0, 8]]).with_column("id", [7, 2, 5]);

// Daughters' ids follow their mothers', and death beats division.
let sim = simulation();
let cells = h::add(sim, reference, still + #{
    cells: three, columns: #{
        colour: 0, drug: #{ start: 6.mM, division: "split" }, copies: #{ start: 7, division: "split" }, clock: #{ start: 0.s, division: "reset" },
    },
});
cells.colour = [20, 50, 70];
cells.clock = 5.s;
sim.run(3.min);
cells.each(|cell| {
    cell.division_ratio = 0.5;
    cell.division_axis = [0, 3, 4];
    cell.divide();
    if cell.id == 5 { cell.die(); }
});
h::same(cells.id, [2, 7, 8, 9]);
h::same(cells.parent, [-1, -1, 2, 7]);
h::same(cells.generation, [1, 1, 1, 1]);
h::same(cells.born, [0, 0, 3, 3].min);
h::close(cells.volume, PI() / 6 * array([4096 * 2, 512 * 2, 4096, 512]) / 3 * volume, 1e-12);
h::close(cells.position[0], [100, -0.4, -1.6 / 3].um, 1e-12);
h::close(cells.position[2], [100, 0.8, 3.2 / 3].um, 1e-12);
h::same(cells.colour, [20, 70, 20, 70]);
h::close(cells.drug, [4, 4, 2, 2].mM, 1e-12);
h::same(cells.copies, [5, 5, 2, 2]);
h::same(cells.clock, [0, 0, 0, 0].s);
h::same(cells.table().role, ["mother", "mother", "daughter", "daughter"]);
sim.run(4.min);
cells.filter(|cell| cell.id == 8).each(|cell| cell.divide());
sim.run(6.min);
assert(cells.newick() == "(2:3,(8:2,10:2):1):3;\n5:3;\n(7:3,9:3):3;\n", cells.newick());
h::same(cells.lineage().fate, ["alive", "died", "alive", "alive", "alive", "alive"]);
// Arrays go by the order of the ids, for a selection too.
cells.filter(|cell| cell.id > 7).set("colour", [1, 2, 3]);
h::same(cells.colour, [20, 70, 1, 2, 3]);
cells.add([#{ x: 0.um, y: 1.um, colour: 9 }]);
h::same([cells.id[-1], cells.colour[-1], cells.copies[-1]], [11, 9, 7]);

// A size that a pass leaves alone keeps its bits, whichever way the others are set.
let sizes = h::make(reference, still + #{ cells: three.with_column("diameter", [7.3, 8.1, 9.7].um) });
sizes.each(|cell| if cell.id == 2 { cell.volume *= 8; } else if cell.id == 5 { cell.diameter = 3.um; });
h::close(sizes.diameter[0..2], [16.2, 3].um, 1e-14);
h::same(sizes.diameter[2], 7.3.um);

// The dead push, neither grow nor divide, and shrink until they go.
let sim = simulation();
let dying = h::add(sim, reference, #{
    cells: h::balls([[0, 0, 0, 10], [5, 0, 0, 10]]), law: "spring", step: 1.min, clearance: 0.3 / 1.min, cleared_diameter: 5.um,
    defaults: #{ growth: 10 * volume / 1.min, movable: false },
});
dying.each(|cell| if cell.id == 1 { cell.die(); });
dying.each(|cell| if cell.dead { cell.divide(); cell.die(); });
assert(dying.force.x[0] < h::speed(0));
sim.run(6.min);
h::close(dying.volume, array([PI() * 1000 / 6 + 60, PI() * 1000 / 6 * exp(-1.8)]) * volume, 1e-12);
h::same(dying.dead, [false, true]);
sim.run(7.min);
h::same(dying.id, [0]);
h::same(dying.lineage().ended[1], 0.min);

// A cycle of fixed durations, with a way of its own for one type.
let sim = simulation();
let cycling = h::add(sim, reference, still + #{
    cells: three.with_column("type", ["stem", "frail", "stem"]).with_column("arrested", [false, false, true]), step: 0.1.min,
    cycle: [
        #{ from: "G1", to: "S", duration: 0.7.min }, #{ from: "S", duration: 0.1.min, dies: true, type: "frail" },
        #{ from: "S", to: "G1", duration: 0.3.min, divides: true },
    ],
});
sim.run(0.7.min);
h::same(cycling.table().phase, ["S", "G1", "S"]);
sim.run(3.9.min);
h::same([cycling.count(), cycling.count(|cell| cell.phase == "S"), cycling.count(|cell| cell.type in ["frail"])], [9, 8, 0]);

// A cell that changes its type takes that type's defaults, but keeps its size.
let kinds = h::make(reference, still + #{
    cells: three.select(["x", "y"]).with_column("type", ["slow", "fast", "slow"]), columns: #{ mark: 1.5 },
    types: [#{ name: "slow", radius: 2.um, mark: 7 }, #{ name: "fast", speed: h::speed(3) }],
});
h::same(kinds.diameter, [4, 10, 4].um);
kinds.each(|cell| if cell.id == 0 { cell.type = "fast"; } else { cell.mark += 1; });
h::same(kinds.speed / h::speed(1), [3, 3, 0]);
h::same(kinds.mark, [1.5, 2.5, 8]);
h::same(kinds.diameter, [4, 10, 4].um);

// Each step multiplies a population by 2 − exp(−k dt). Replicates are independent.
let sim = simulation();
let colonies = h::add(sim, reference, still + #{ cells: zeros([40, 3]).with_unit("um"), replicates: 50, defaults: #{ division_rate: 0.2 / 1.min } });
sim.run(6.min);
let sizes = colonies.table(["replicate"]).group("replicate", #{ cells: "count" }).cells;
h::near(sizes.mean(), 40 * (2 - exp(-0.2)) ** 6, 3 * sizes.sd() / sqrt(50));
// A branching process with the variance p(1 − p) in each step.
let p = 1 - exp(-0.2);
h::close(sizes.sd() ** 2, 40 * (1 - p) * (1 + p) ** 5 * ((1 + p) ** 6 - 1), 3 * sqrt(2 / 49));

// Rates out of one phase compete, and the rates of death each take their share.
let sim = simulation();
let choosing = h::add(sim, reference, still + #{
    cells: zeros([4000, 3]).with_unit("um"), defaults: #{ death_rate: 0.1 / 1.min },
    cycle: [#{ from: "start", to: "left", rate: 0.3 / 1.min }, #{ from: "start", to: "right", rate: 0.1 / 1.min }],
});
sim.run(2.min);
for share in [["left", 0.75], ["right", 0.25]] {
    let p = exp(-0.2) * share[1] * (1 - exp(-0.8));
    h::near(choosing.count(|cell| cell.phase == share[0]), 4000 * p, 3 * sqrt(4000 * p * (1 - p)));
}

// By default the ratio is uniform in [0.9, 1.1], and the axis on the sphere.
let crowd = h::make(reference, still + #{ cells: zeros([3000, 3]).with_unit("um") });
crowd.each(|cell| cell.divide());
let ratios = crowd.volume[3000..6000] / crowd.volume[0..3000];
assert(ratios.min() >= 0.9 && ratios.max() <= 1.1);
h::near(ratios.sd(), 0.2 / sqrt(12), 0.002);
let axes = (crowd.position[3000..6000] - crowd.position[0..3000]) / 1.25.um;
h::near(norm(axes), 1, 1e-12);
h::near((axes ** 2).along(0, "mean"), 1 / 3, 3 * sqrt(4 / 45 / 3000));
h::near(axes.along(0, "mean"), 0, 3 * sqrt(1 / 3 / 3000));

// A closure's own write beats the new type's default, in either order and whether or not the field has limits.
let mixed = h::make(reference, still + #{
    cells: zeros([4, 3]).with_unit("um"), columns: #{ mark: 0.0 }, types: ["a", #{ name: "b", speed: h::speed(1), mark: 5 }],
});
mixed.each(|cell| { if cell.id == 0 { cell.mark = 2; } if cell.id < 3 { cell.type = "b"; } if cell.id == 1 { cell.speed = h::speed(3); } });
h::same(mixed.mark, [2, 5, 5, 0]);
h::same(mixed.speed / h::speed(1), [1, 3, 1, 0]);

// A mass that is not given follows the volume, whatever other cells have.
for precision in ["f32", "f64"] {
    let beads = h::make(reference, #{ cells: three, types: ["a", #{ name: "bead", mass: 5 }], precision: precision });
    beads.each(|cell| { cell.diameter = 20.um; if cell.id == 2 { cell.mass = 7; } else if cell.id == 5 { cell.type = "bead"; } });
    beads.diameter = 30.um;
    h::close(beads.mass, [7, 5, 4500 * PI()], 1e-6);
}

// Any number of fields can be split, and one birth after another takes no more memory than the cells need.
let columns = #{};
for n in 0..70 { columns[`own_${n}`] = #{ start: 8.0, division: "split" }; }
let wide = h::make(reference, still + #{ cells: three.select(["x", "y"]), columns: columns, defaults: #{ division_ratio: 1 } });
for name in columns.keys() { wide[name] = 8.0; }
wide.each(|cell| cell.divide());
h::same([wide.own_69.max(), wide.id.max()], [4, 5]);
let row = h::make(reference, #{ law: "physicell" });
let before = memory_use();
for n in 0..40 { row.add([#{ x: (20 * n).um, y: 0.um }]); row.relax(1); }
assert(memory_use().peak_host + memory_use().peak_device < before.peak_host + before.peak_device + 1e6);

// A law that reads the phase wakes cells that stood still.
let sim = simulation();
let waking = h::add(sim, reference, #{
    cells: h::balls([[0, 0, 0, 10], [6, 0, 0, 10]]), law: "custom", cutoff: 50.um, step: 1.min, cycle: [#{ from: "a", to: "b", duration: 3.min }],
    force_law: |a, b, r| if a.phase == "b" { 1.um / 1.min } else { 0.um / 1.min },
});
sim.run(6.min);
h::same(waking.position.x, [-4, 10].um);

// Cells that arrive dead, or born later than now, have a sound lineage.
let loaded = h::make(reference, still + #{ cells: three.with_column("dead", [true, false, false]).with_column("born", [0, 4, 10].min) });
h::same(loaded.born, [-6, 0, -10].min);
h::same(loaded.lineage().fate, ["alive", "alive", "died"]);

// A plate that is heated by a torch, which circles over it, and cooled by the air.
//
// It records the temperature as a film, at some probes, and its running maximum, and books the heat.
let end = param("end", 120.s, "How long to run; a resumed run may go further");
let side = param("side", 0.2.m, "The plate's width and length");
let cells = param("cells", 128, "Cells along a side");
let power = param("power", 150.with_unit("J/s"), "The torch's power");
let turn = param("turn", 60.s, "The time for one circle");
let diffusivity = param("diffusivity", 23.with_unit("mm^2/s"), "Thermal diffusivity; iron's by default");
let cooling = param("cooling", 0.02 / 1.s, "How fast the plate nears the air's temperature");
let every = param("every", 2.s, "The time between frames");

let sim = simulation();
let plate = sim.add("heat", #{
    counts: [cells, cells, 1], spacing: side / cells,
    diffusivity: diffusivity, cooling: cooling, capacity: 3.5e6.with_unit("J/m^3/K"),
}, "plate");
let step = plate.time_step();

let torch = sim.points([#{ x: 0.8 * side, y: 0.5 * side, power: power }], "torch");
sim.every(step, torch.each(|spot, now| {
    let angle = 2 * PI() * now / turn;
    spot.position = side * [0.5 + 0.3 * cos(angle), 0.5 + 0.3 * sin(angle), 0];
}));
sim.couple(torch.power, plate.energy);

sim.record(plate.temperature, #{ every: every, format: ["zarr", "vtk"] });
sim.record("mean", || plate.temperature.mean(), #{ every: every });
sim.probe(plate.temperature, [
    #{ name: "centre", x: 0.5 * side, y: 0.5 * side },
    #{ name: "north", x: 0.5 * side, y: 0.8 * side },
], #{ every: every });
let peak = sim.running("max", plate.temperature, #{ every: step });
sim.run(end);

report("peak", peak);
report("hottest", peak.max());
report("heat_added", sim.ledger()[0].granted);
let counted = plate.temperature.histogram(30);
plot("Temperatures at the end", 0.5 * (counted.from + counted.to), counted.count, #{ x_label: "temperature", label: "cells" });

// Moves cells by their forces alone, with open bounds, and writes where they end up.
//
// The file has x, y, z and a diameter, and perhaps id, mass, adherence, tractor_x and any other field. Bare
// numbers are in µm and minutes. Without a file, it relaxes a ball of crowded cells.
let file = param("cells", (), "A CSV file of cells");
let law = param("law", "cortex", "The force between two cells", #{ choices: ["cortex", "physicell", "spring", "hertz"] });
let steps = param("steps", 100, "How many steps to take");
let step = param("step", (), "The step; 0.1 min for physicell, and else 0.01 min", #{ like: 0.01.min });
let precision = param("precision", "f64", "Of positions and forces", #{ choices: ["f32", "f64"] });
if steps < 0 { throw "`steps` cannot be negative"; }

let cells = if file == () {
    let example = fill(ball([0, 0, 0].um, 60.um), 8.um);
    example.with_column("diameter", 8.um + 4.um * random(example.len)).with_column("mass", 1 + zeros(example.len))
} else {
    let units = #{ volume: "um^3", growth: "um^3/min", diffusivity: "um^2/min", persistence: "min", born: "min" };
    for name in ["x", "y", "z", "diameter", "radius"] { units[name] = "um"; }
    for name in ["adherence", "tractor_x", "tractor_y", "tractor_z", "repulsion", "adhesion", "speed"] { units[name] = "um/min"; }
    read(file, #{ units: units })
};

let sim = simulation();
let tissue = sim.add("cells", #{ cells: cells, law: law, step: step, precision: precision });
let start = tissue.table([]);
let period = max(ceil(steps / 10), 1) * tissue.time_step();
sim.record(tissue.pressure, #{ every: period });
sim.run(steps * tissue.time_step());

let end = tissue.table();
write("cells.csv", end);
report("cells", end.len);
if end.len > 0 && end.len == start.len {
    report("mean_move", norm(stack([end.x - start.x, end.y - start.y, end.z - start.z])).mean());
    report("largest_force", tissue.max(|cell| norm(cell.force)));
}
report("capped_moves", tissue.summary().capped);

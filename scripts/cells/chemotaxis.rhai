// Immune cells find a lump of tumour cells by the signal that it secretes.
let end = param("end", 6.h, "How long to run");
let seekers = param("seekers", 300, "How many immune cells there are");
let bias = param("bias", 0.5, "How closely they follow the gradient, from 0 to 1");
let speed = param("speed", 2.with_unit("um/min"), "Of their crawling");
let side = 800.um;

let lump = fill(ball([120, 80].um, 60.um), 16.um);
let crowd = (random([2, seekers]) - 0.5) * side;
let sim = simulation();
let dish = sim.add("cells", #{
    cells: lump, dimensions: 2, law: "physicell", bounds: "closed", low: -side / 2, high: side / 2, diffusion_step: 0.1.min,
    substances: #{ signal: #{ diffusivity: 1000.with_unit("um^2/min"), decay: 0.02 / 1.min, initial: 0.nM } },
    types: [
        #{ name: "tumour", signal_secretion: 5 / 1.min, signal_saturation: 100.nM, movable: false },
        #{ name: "immune", diameter: 10.um, speed: speed, persistence: 5.min, bias: bias, signal_chemotaxis: 1 },
    ],
});
dish.add(table(#{ x: crowd[0], y: crowd[1] }).with_column("type", 1 + zeros(seekers)));

let immune = dish.filter(|cell| cell.type == "immune");
let distance = || immune.mean(|cell| norm(cell.position - [120, 80, 0].um));
report("distance_at_the_start", distance.call());
sim.record(dish.type, #{ every: 15.min, format: ["zarr", "vtk"] });
sim.record(dish.signal, #{ every: 15.min, format: ["zarr", "vtk"] });
sim.record("mean_distance", distance, #{ every: 5.min });
sim.run(end);

report("distance_at_the_end", distance.call());
write("cells.csv", dish.table(["type", "diameter", "local_signal"]));

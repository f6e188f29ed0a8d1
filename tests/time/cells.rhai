// slow when emulated
// A bit of everything that a checkpoint of `cells` must hold, and a snapshot that gives the same again.
import "shared/helpers" as h;
let sim = simulation();
let tissue = sim.add("cells", #{
    cells: fill(ball([30, 30, 30].um, 20.um), 12.um), law: "physicell", precision: "f32", replicates: 2,
    step: 0.2.min, life_step: 0.4.min, diffusion_step: 0.1.min, bounds: ["periodic", "closed", "absorbing"], low: 0.um, high: 60.um,
    substances: #{ food: #{ diffusivity: 300.with_unit("um^2/min"), initial: 1.mM, faces: #{ y_low: 2.mM } } },
    defaults: #{ diameter: 13.um, growth: 200.with_unit("um^3/min"), food_uptake: 1 / 1.min, food_chemotaxis: 1, bias: 0.3, speed: 8.with_unit("um/min") },
    cycle: [#{ from: "rest", to: "split", rate: 0.5 / 1.min }, #{ from: "split", to: "rest", duration: 0.8.min, divides: true }],
    clearance: 2 / 1.min, cleared_diameter: 8.um, columns: #{ crowding: 0 },
});
tissue.bond(#{ a: [0, 3], b: [1, 4], stiffness: [0.1, 0.2].with_unit("1/min") });
tissue.on("voxels").each(|voxel| if voxel.id == 13 { voxel.food_pinned = true; voxel.food_pin = 3.mM; });
sim.every(0.6.min, tissue.each(|cell| {
    cell.crowding = cell.neighbours(15.um).count();
    if cell.pressure > 5 && random() < 0.2 { cell.die(); }
    cell.tractor.z = normal() * 1.um / 1.min;
}));
sim.record(tissue.crowding, #{ every: 1.2.min, format: ["zarr", "vtk", "csv"] });
sim.run(1.5.min);
let fork = sim.snapshot();
let ends = [];
for again in 0..2 {
    sim.restore(fork);
    sim.run(3.min);
    ends.push(#{ cells: tissue.position.array(), food: tissue.food.array(), tree: tissue.newick() });
}
h::same(ends[0].cells, ends[1].cells);
h::same(ends[0].food, ends[1].food);
assert(ends[0].tree == ends[1].tree && tissue.generation.max() > 0 && tissue.dead.sum() > 0);
write("cells.csv", tissue.table());
write("lineage.csv", tissue.lineage());
report("bonds", tissue.bonds().len);

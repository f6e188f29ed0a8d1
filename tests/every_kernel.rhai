// Uses each kernel, and those of msm in both precisions.
import "msm/shared/cases" as cases;
for precision in ["f32", "f64"] {
    for method in ["multilevel", "exact"] {
        let msm = simulation().add("msm", #{ atoms: cases::water(2), counts: 8, method: method, precision: precision });
        print(`${msm.potential.mean()} ${msm.force.max()}`);
        msm.accumulate();
        msm.place_ions([#{ charge: 1.e, count: 1 }], 0.m);
    }
}
let sim = simulation();
let block = sim.add("heat", #{ counts: 2, spacing: 1.m, diffusivity: 1.with_unit("m^2/s") });
sim.couple(sim.points([#{ x: 1.m, y: 1.m, gift: 1.J }]).gift, block.energy);
sim.run(1.s);
block.temperature.histogram(2);
sim.couple(block.temperature, sim.grid(block.temperature).add_field("twin", 0.K), #{ every: 1.s });
sim.run(3.s);
block.temperature = 1.K;

let sim = simulation();
let dish = sim.add("cells", #{
    cells: [#{ x: 5.um, y: 5.um, z: 5.um }, #{ x: 9.um, y: 5.um, z: 5.um }], low: 0.um, high: 40.um,
    substances: #{ oxygen: #{ diffusivity: 1.with_unit("um^2/min") } },
});
sim.run(0.01.min);
dish.sum(|cell| cell.neighbours(20.um).count());

let sim = simulation();
sim.add("flood", #{ terrain: zeros([2, 2, 1]).m.on_grid([0, 0, 0].m, 1.m), depth: 1.m });
sim.run(0.01.s);

let sim = simulation();
let cell = sim.add("rdme", #{ counts: 2, spacing: 1.m, step: 1.s, species: #{ A: 1 } });
sim.add("pool", #{ species: #{ A: 1 }, replicates: 512 });
sim.couple(sim.points([#{ x: 1.m, y: 1.m, wish: -1 }]).wish, cell.A_amount);
sim.run(1.s);
cell.census();

let atom = table(#{ element: ["H"], x: [0].bohr, y: [0].bohr, z: [0].bohr });
let grids = simulation().add("gaussgrid", #{
    atoms: atom, cell: [9, 9, 9].bohr, basis_file: "gaussgrid/shared/basis.txt", basis: "bare", cutoff: 15.Ry, levels: 2,
});
let molecule = simulation().add("orbitals", #{ wavefunction: "../scripts/gaussgrid/shared/ammonia.molden", counts: 2 });
print(`${grids.density.max()} ${grids.force.max()} ${molecule.elf.max()} ${molecule.esp.max()}`);
print(`${grids.hartree_energy()} ${grids.xc_energy()}`);

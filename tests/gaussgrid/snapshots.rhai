// slow when emulated
// A snapshot brings back the atoms, the cell, the matrix in either form, and the potential.
import "shared/cases" as cases;
for in_blocks in [false, true] {
    let sim = simulation();
    let engine = sim.add("gaussgrid", cases::settings(#{ basis_file: "shared/basis.txt" }));
    if in_blocks { engine.density_blocks = cos(engine.row + engine.column); } else { engine.density_matrix = random([11, 11], 1); }
    engine.potential = random(engine.potential.shape, 2).Ha;
    let saved = sim.snapshot();
    let before = [engine.density.array(), engine.force.array()];
    engine.cell = [30, 30, 30].bohr;
    engine.position = 3 * engine.position;
    engine.density_matrix = zeros([11, 11]);
    engine.potential_1 = 1.Ha;
    assert(engine.energy() == 0.Ha);
    sim.restore(saved);
    assert((engine.density == before[0]).all() && (engine.force == before[1]).all());
}

// Blocks that stay keep their values when an atom leaves, and one that comes back starts at zero.
let engine = cases::engine(#{ cell: [40, 40, 40].bohr, cutoff: 10.Ry });
let start = array([[0, 0, 0], [2, 0, 0], [0, 2, 0]]).bohr;
engine.position = start;
engine.density_blocks = 1;
engine.position = start + array([[0, 0, 0], [0, 0, 0], [20, 18, 20]]).bohr;
assert(engine.summary().blocks == 4 && engine.density_blocks.min() == 1);
engine.position = start;
assert(engine.density_matrix.sum() == 101 && engine.density_matrix[10][10] == 1);

// slow when emulated
// Supplied tasks, local grids, blocks, and high angular momenta.
import "shared/cases" as cases;

// The engine's own tasks give the same in any order, and a moved atom gives what a new engine gives.
let whole = cases::filled(#{ method: "exact" });
let tasks = whole.tasks();
let shuffled = tasks.with_column("key", random(tasks.len, 5)).sorted("key");
let supplied = cases::filled(#{ method: "exact", tasks: shuffled });
assert(tasks.len == whole.summary().tasks);
cases::check("supplied density", cases::error(supplied.density, whole.density), 1e-14);
cases::check("supplied forces", cases::error(supplied.force, whole.force), 1e-12);
let atoms = cases::water();
atoms.x = atoms.x + [0, 2.5, 7].bohr;
whole.position = stack([atoms.x, atoms.y, atoms.z]);
cases::check("moved", cases::error(whole.density, cases::filled(#{ method: "exact", atoms: atoms }).density), 0);

// Blocks and the whole matrix are two views of one thing.
let blocks = cases::engine(#{});
blocks.density_blocks = cos(blocks.row + blocks.column);
let size = blocks.summary().functions;
let matrix = cos(arange(size).reshape([size, 1]) + arange(size));
let dense = cases::engine(#{});
dense.density_matrix = matrix;
assert((blocks.density == dense.density).all() && (blocks.density_matrix == matrix).all());

// Slabs with borders, which wrap round the cell, add up to the whole.
for cell in [cases::square(), cases::skewed()] {
    let settings = #{ cell: cell, levels: 1, counts: [[24, 20, 27]], eps: 1e-16 };
    let whole = cases::filled(settings);
    let matrix = 0.Ha;
    let force = 0.Ha / 1.bohr;
    for slab in [[-3, 9], [6, 15]] {
        settings.local = [#{ corner: [slab[0] - 2, 0, 0], counts: [slab[1] + 4, 20, 27], border: [2, 0, 0] }];
        let part = cases::engine(settings);
        let planes = (slab[0] - 2 + arange(slab[1] + 4)) % 24;
        part.density_matrix = whole.density_matrix;
        part.potential = whole.potential.array()[planes];
        let inner = 2..slab[1] + 2;
        cases::check("slab", cases::error(part.density.array()[inner], whole.density.array()[planes[inner]]), 1e-12);
        assert(abs(part.density.array()[[0, 1, -2, -1]]).max() == 0 / 1.bohr ** 3);
        matrix += part.potential_matrix;
        force += part.force;
    }
    cases::check("slabs' matrices", cases::error(matrix, whole.potential_matrix), 1e-12);
    cases::check("slabs' forces", cases::error(force, whole.force), 1e-12);
}

// Shells of l = 5 and 6 are orthonormal, their kinetic energy is α(l + 3/2), and each sums to a sphere.
let atom = table(#{ element: ["H"], x: [6.1].bohr, y: [6.2].bohr, z: [6.3].bohr });
let high = cases::engine(#{ atoms: atom, cell: [13, 13, 13].bohr, basis: "high", levels: 1, counts: [[64, 64, 64]], eps: 1e-18 });
let identity = select(arange(24).reshape([24, 1]) == arange(24), 1.0, 0.0);
high.potential = (zeros([64, 64, 64]) + 1).Ha;
cases::check("overlap", cases::error(high.overlap_matrix, identity), 1e-12);
cases::check("overlap on the grid", cases::error(high.potential_matrix.value("Ha"), identity), 1e-10);
high.density_matrix = identity * (arange(24) >= 11);
let square = (high.density.positions().value("bohr") - [6.1, 6.2, 6.3]).norm() ** 2;
let sphere = (3.2 / PI()) ** 1.5 * 6.4 ** 6 / 10395 * square ** 6 * exp(-3.2 * square);
cases::check("sphere", cases::error(cases::bare(high.density.array()), sphere), 1e-11);
high.operator = "tau";
cases::check("kinetic energy", abs(high.electrons() - 13 * 1.6 * 7.5), 1e-9);

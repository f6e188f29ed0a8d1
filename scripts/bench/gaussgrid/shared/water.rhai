// Boxes of water from CP2K's benchmarks, with the grids, task counts and checksums that its grid library gives.

fn cases() {
    #{
        B1: #{ waters: 64, basis: "TZV2P-GTH", cutoffs: [280, 30], grids: [125, 75, 45, 25], tasks: 314536, checksum: 1.3732360219 },
        B2: #{ waters: 64, basis: "DZVP-MOLOPT-SR-GTH", cutoffs: [400, 60], grids: [150, 90, 54, 30], tasks: 326744, checksum: 80.8469779849 },
        B3: #{ waters: 256, basis: "TZV2P-GTH", cutoffs: [280, 30], grids: [200, 120, 72, 40], tasks: 1251865, checksum: 371.3650164815 },
    }
}

// The checksums were made with CP2K's bohr.
fn from_files(folder, own) {
    let path = `${folder}/h2o-${own.waters}.xyz`;
    let bohr = |length| (length.value("angstrom") / 0.52917720859).bohr;
    let atoms = read(path);
    for axis in ["x", "y", "z"] { atoms[axis] = bohr.call(atoms[axis]); }
    #{ atoms: atoms, cell: bohr.call(read(path, #{ part: "cell" })), basis_file: `${folder}/BASIS_SETS` }
}

fn engine(own, settings) {
    let all = #{ basis_file: "../../../gaussgrid/shared/basis.txt", basis: own.basis, cutoff: own.cutoffs[0].Ry, rel_cutoff: own.cutoffs[1].Ry };
    all.mixin(settings);
    let engine = simulation().add("gaussgrid", all);
    engine.density_blocks = cos(engine.row + engine.column);
    engine
}

fn checksum(engine) {
    let volumes = engine.summary().levels.volume;
    engine.density_0.sum() * volumes[0] + engine.density_1.sum() * volumes[1] + engine.density_2.sum() * volumes[2] + engine.density_3.sum() * volumes[3]
}

// As many waters at the same density, turned at random on a shaken lattice.
fn generated(waters) {
    let side = 12.4138 * cbrt(waters / 64);
    let cells = ceil(cbrt(waters) - 1e-9);
    let site = floor(arange(waters) * cells ** 3 / waters);
    let oxygens = (stack([floor(site / cells ** 2), floor(site / cells) % cells, site % cells]) + 0.2 * random([waters, 3], 1)) * side / cells;
    let unit = |vectors| vectors / vectors.norm().reshape([waters, 1]);
    let ahead = unit.call(normal([waters, 3], 2));
    let any = normal([waters, 3], 3);
    let aside = unit.call(any - ahead * dot(any, ahead).reshape([waters, 1]));
    let atoms = table(concat(oxygens, concat(oxygens + 0.5865 * ahead + 0.7572 * aside, oxygens + 0.5865 * ahead - 0.7572 * aside)).angstrom);
    atoms.element = arange(3 * waters).to_list().map(|atom| if atom < waters { "O" } else { "H" });
    #{ atoms: atoms, cell: (side * array([[1, 0, 0], [0, 1, 0], [0, 0, 1]])).angstrom }
}

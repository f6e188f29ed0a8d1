//! A small file for each parser, and the script that shows all that was read from it.

use std::path::Path;

use crate::harness::{ROOT, copy_folder};

pub struct Sample {
    /// The one that the script names, and then those that are read with it.
    pub files: &'static [&'static str],
    /// `path` is the first file.
    pub script: &'static str,
}

const READ: &str = "read(path)";
const STRUCTURE: &str = r#"[read(path), read(path, #{ part: "cell" })]"#;
const FRAMES: &str = "let all = []; for frame in read(path) { all.push([frame.position, frame.cell]); } all";

const fn sample(files: &'static [&'static str], script: &'static str) -> Sample {
    Sample { files, script }
}

pub const SAMPLES: &[Sample] = &[
    sample(&["a.csv"], READ),
    sample(&["a.json"], READ),
    sample(&["a.npy"], READ),
    sample(&["a.zarr", "a.zarr/zarr.json", "a.zarr/v/c/0/0/0", "a.zarr/x/c/0"], READ),
    sample(&["a.zarr/v", "a.zarr/v/zarr.json"], r#"read(path, #{ format: "zarr" })"#),
    sample(&["a.pqr"], STRUCTURE),
    sample(&["a.pdb"], STRUCTURE),
    sample(&["a.cif"], STRUCTURE),
    sample(&["a.xyz"], STRUCTURE),
    sample(&["a.psf"], READ),
    sample(&["a.prmtop"], READ),
    sample(&["a.dcd"], FRAMES),
    sample(&["a.xtc"], FRAMES),
    sample(&["a.dx"], READ),
    sample(&["a.dxbin"], READ),
    sample(&["a.cube"], r#"[read(path), read(path, #{ part: "atoms" })]"#),
    sample(&["a.mrc"], READ),
    sample(&["a.tif"], READ),
    sample(&["plain.tif"], READ),
    sample(&["packed.tif"], READ),
    sample(&["a.asc", "a.prj"], READ),
    sample(&["old.asc", "old.prj"], READ),
    sample(&["b.2dm"], READ),
    sample(&["v2.msh"], READ),
    sample(&["v4.msh"], READ),
    sample(&["binary.msh"], READ),
    sample(&["a.geojson"], READ),
    sample(&["case.DAT", "case.FED", "case.OBCP", "case.SOLUTES", "case.qvt"], READ),
    sample(
        &["a.sbml"],
        r#"let sim = simulation();
        let pool = sim.add("pool", #{ model: path, replicates: 2, max_events: 1e6 });
        try { sim.run(9.s); } catch {}
        pool.table()"#,
    ),
    sample(&["a.lm"], r#"simulation().add("rdme", #{ model: path }).census()"#),
    sample(
        &["a.molden"],
        r#"let own = simulation().add("orbitals", #{ wavefunction: path, counts: 3 }); [own.density, own.esp, own.orbitals()]"#,
    ),
    sample(
        &["basis.txt"],
        r#"simulation().add("gaussgrid", #{
            atoms: #{ element: ["O", "H"], x: [0, 2].bohr, y: [0, 0].bohr, z: [0, 0].bohr },
            cell: [9, 9, 9].bohr, cutoff: 20.Ry, basis_file: path, basis: "SMALL",
        }).overlap_matrix"#,
    ),
    sample(
        &["potentials.txt"],
        r#"simulation().add("dft", #{
            atoms: #{ element: ["O"], x: [0].bohr, y: [0].bohr, z: [0].bohr },
            cell: [9, 9, 9].bohr, cutoff: 20.Ry, basis_file: "basis.txt", basis: "SMALL", potential_file: path,
        }).core_matrix"#,
    ),
    sample(
        &["a.task"],
        r#"let own = simulation().add("gaussgrid", #{ task_file: path }); [own.density, own.task_results()]"#,
    ),
    sample(&["cells.csv"], r#"simulation().add("cells", #{ physicell_cells: path }).table()"#),
    sample(
        &["rules.csv"],
        r#"let sim = simulation();
        let cells = sim.add("cells", #{
            cells: [[0, 0, 0]].um, physicell_rules: path, low: -20.um, high: 20.um,
            substances: #{ glucose: #{ diffusivity: 0.with_unit("um^2/min"), initial: 4.0 } },
        });
        sim.run(0.1.min);
        cells.table()"#,
    ),
    sample(
        &["snapshot.xml", "cells.mat", "levels.mat"],
        r#"let own = simulation().add("cells", #{ physicell_snapshot: path }); [own.table(), own.oxygen]"#,
    ),
];

/// Among the real files, with what no sample of ours has: other compressions, and other programs' layouts.
pub const REAL: &[Sample] = &[
    sample(&["flood/dem/dem_with_holes.tif"], READ),
    sample(&["flood/dem/olinda_bigtiff_be.tif"], READ),
    sample(&["flood/meshes/pier_v41_binary.msh"], READ),
    sample(&["msm/ten_atoms.xtc"], FRAMES),
    sample(&["msm/watdyn.dcd"], FRAMES),
];

/// Languages that are written in scripts, and not in files.
pub const PHRASES: &[Sample] = &[
    sample(&["unit.txt"], "2.with_unit(read(path))"),
    sample(&["selection.txt"], r#"read("a.pqr").matching(read(path))"#),
    sample(
        &["equation.txt"],
        r#"simulation().add("pool", #{ species: #{ A: 1, B: 2, C: 3 }, reactions: [#{ equation: read(path), c: [1, 2] / 1.s }] }).table()"#,
    ),
    sample(
        &["formula.txt"],
        r#"simulation().add("pool", #{
            species: #{ A: 1, B: 2 }, constants: #{ k: 2 }, volume: 1.fL, reactions: [#{ equation: "A -> B", rate: read(path) }],
        }).table()"#,
    ),
];

pub fn copy_all(to: &Path) {
    copy_folder(&ROOT.join("tests/files/samples"), to);
}

// Runs one of CP2K's task files in both directions. The example is two s functions, worked out from the definitions.

// For the grid, the integrals, the forces and the virial: the largest error over max(1, |CP2K's value|), and the
// largest error over CP2K's largest value.
fn errors(path, method) {
    let engine = simulation().add("gaussgrid", #{ task_file: path, method: method });
    let right = engine.task_results();
    let grid = engine.density.array();
    // CP2K integrates its own grid, with the plain product unless the operator is τ.
    if right.func != 200 { engine.operator = "density"; }
    engine.potential = right.grid.with_unit(engine.potential.unit);
    let rows = [];
    for own in [
        ["grid", grid / 1.with_unit(grid.unit), right.grid],
        ["integrals", engine.potential_blocks.value("Ha"), right.blocks.value("Ha")],
        ["forces", engine.force.value("Ha/bohr"), right.force.value("Ha/bohr")],
        ["virial", engine.virial().value("Ha"), right.virial.value("Ha")],
    ] {
        let size = abs(own[2]).flatten();
        let error = abs(own[1].flatten() - own[2].flatten());
        rows.push(#{ result: own[0], error: (error / max(size, 1)).max(), relative: error.max() / max(size.max(), 1e-300) });
    }
    table(rows).select(["result", "error", "relative"])
}

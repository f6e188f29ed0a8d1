// What the workflows that solve Kohn and Sham's equations share.

// Declares their parameters, and gives the atoms and the engine.
fn from_params() {
    let structure = param("structure", (), "An extended XYZ file; by default the example, a water molecule") ?? "water.xyz";
    let cell = param("cell", (), "Three lengths, or nine components by rows; by default the file's Lattice", #{ like: [0.0].angstrom });
    let settings = #{
        basis_file: param("basis_file", (), "Basis sets in CP2K's format; by default the example's, for H and O") ?? "basis.txt",
        basis: param("basis", "TZV2P-GTH", "The basis's name in that file, or one for each element, as in O:TZV2P-GTH,H:DZVP-GTH"),
        potential_file: param("potential_file", (), "GTH potentials in CP2K's format; by default the example's, for H and O") ?? "potentials.txt",
        potential: param("potential", (), "The potential's name, likewise; by default GTH-PADE or GTH-PBE"),
        functional: param("functional", "pade", "The exchange-correlation functional", #{ choices: ["pade", "pbe"] }),
        cutoff: param("cutoff", 280.Ry, "The plane-wave cutoff of the finest grid"),
        rel_cutoff: param("rel_cutoff", 40.Ry, "The cutoff that a Gaussian of exponent 1/bohr² needs"),
        boundary: param("boundary", "periodic", "Whether the charges repeat with the cell", #{ choices: ["periodic", "isolated"] }),
        net_charge: param("net_charge", 0.e, "The atoms' charge"),
        tolerance: param("tolerance", 1e-6.Ha, "The residual below which the SCF has converged"),
        max_iterations: param("max_iterations", 60, "The iterations after which it fails"),
    };
    settings.basis = by_element(settings.basis);
    settings.potential = by_element(settings.potential);
    settings.atoms = read(structure);
    settings.cell = if cell == () { read(structure, #{ part: "cell" }) } else if cell.len == 9 { cell.reshape([3, 3]) } else { cell };
    if settings.cell == () { throw `${structure} has no Lattice in its second line: add one, or give --set cell=10,10,10`; }
    settings.engine = simulation().add("dft", settings);
    settings
}

private fn by_element(names) {
    if names == () || !(":" in names) { return names; }
    let map = #{};
    for pair in names.split(",") {
        let halves = pair.split(":");
        if halves.len != 2 { throw `"${pair}" is not an element and a name, as in O:TZV2P-GTH`; }
        halves.for_each(|| this.trim());
        map[halves[0]] = halves[1];
    }
    map
}

fn show_history(engine) {
    let history = engine.history();
    write("convergence.csv", history);
    let shown = history[history.residual > 0.Ha];
    if shown.len > 0 { plot("Convergence", shown.iteration, shown.residual, #{ label: "residual", x_label: "iteration", log_y: true }); }
    let changes = if history.len > 1 { abs(history.energy[1..history.len] - history.energy[0..history.len - 1]) };
    if changes != () && (changes > 0.Ha).any() {
        plot("Convergence", history.iteration[1..history.len][changes > 0.Ha], changes[changes > 0.Ha], #{ label: "change of energy" });
    }
}

// If the SCF fails, its history is still written and drawn.
fn solve(engine) {
    try { engine.solve(); } catch { show_history(engine); throw; }
}

fn write_forces(engine) {
    let force = engine.force.array();
    write("forces.csv", table(#{ force_x: force.x, force_y: force.y, force_z: force.z }));
}

// Helpers for the dft engine.

// One name, or a map from text such as "O:TZV2P-GTH,H:DZVP-GTH".
fn by_element(names) {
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

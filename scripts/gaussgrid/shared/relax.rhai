// Geometry optimisation in a fixed cell, by limited-memory BFGS. It works in atomic units, on flat arrays.
import "scf" as scf;

// The grid pushes all atoms a little to one side, which is no force on the structure.
private fn evaluate(engine, places) {
    engine.position = places.reshape([places.len / 3, 3]).bohr;
    scf::solve(engine);
    let force = engine.force.array().value("Ha/bohr");
    #{ places: places, energy: engine.energy().value("Ha"), force: (force - force.along(0, "mean")).flatten() }
}

// The force times an estimate of the inverse Hessian, from the last moves and the changes of gradient along them.
private fn newton_step(force, memory) {
    let shares = [];
    for index in range(memory.len - 1, -1, -1) {
        let past = memory[index];
        shares.insert(0, dot(past.moved, force) / past.curvature);
        force = force - shares[0] * past.change;
    }
    // A bond's stiffness is about half a hartree to the square bohr.
    let step = force * if memory.len == 0 { 2 } else { memory[-1].curvature / dot(memory[-1].change, memory[-1].change) };
    for (past, index) in memory { step = step + (shares[index] - dot(past.change, step) / past.curvature) * past.moved; }
    step
}

private fn show(rows) {
    let columns = array(rows).transpose();
    let steps = table(#{ step: rows.map(|row| row[0]) }).with_column("energy", columns[1].Ha).with_column("max_force", columns[2].with_unit("Ha/bohr"));
    write("steps.csv", steps);
    plot("Energy", steps.step, steps.energy, #{ x_label: "step" });
    if columns[2].min() > 0 { plot("Largest force", steps.step, steps.max_force, #{ x_label: "step", log_y: true }); }
}

// Moves the atoms until no force has a component above `max_force`, and gives the number of steps. `keep` is called
// with the lowest positions so far.
fn minimise(engine, max_force, max_steps, keep) {
    const LONGEST_MOVE = 0.3;
    let best = evaluate(engine, engine.position.array().value("bohr").flatten());
    let reach = LONGEST_MOVE;
    let memory = [];
    let rows = [];
    loop {
        rows.push([rows.len, best.energy, abs(best.force).max()]);
        keep.call(best.places.reshape([best.places.len / 3, 3]).bohr);
        let is_relaxed = abs(best.force).max() < max_force.value("Ha/bohr");
        if is_relaxed || rows.len > max_steps {
            show(rows);
            assert(is_relaxed, `the structure has not relaxed in ${max_steps} steps: go on from relaxed.xyz, perhaps with a higher cutoff`);
            return rows.len - 1;
        }
        let moved = newton_step(best.force, memory);
        moved = moved * min(1, reach / abs(moved).max());
        let next = evaluate(engine, best.places + moved);
        let change = best.force - next.force;
        if dot(moved, change) > 0 { memory.push(#{ moved: moved, change: change, curvature: dot(moved, change) }); }
        memory.chop(30);
        if next.energy < best.energy + 1e-9 {
            best = next;
            reach = min(2 * reach, LONGEST_MOVE);
        } else {
            reach = abs(moved).max() / 2;
        }
    }
}

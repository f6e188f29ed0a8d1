// Moves the atoms to the nearest minimum of the DFT energy, in a fixed cell, by limited-memory BFGS.
//
// Each SCF starts from the last one's orbitals. relaxed.xyz always holds the lowest structure so far.
import "shared/scf" as scf;
let max_force = param("max_force", 4.5e-4.with_unit("Ha/bohr"), "It ends when no force has a larger component");
let max_move = param("max_move", 0.3.bohr, "The farthest that a coordinate moves in one step");
let max_steps = param("max_steps", 100, "The steps after which it fails");
let own = scf::from_params();
let engine = own.engine;

// In atomic units. The grid pushes all atoms a little to one side, which is no force on the structure.
let evaluate = |places| {
    engine.position = places.reshape([places.len / 3, 3]).bohr;
    scf::solve(engine);
    let force = engine.force.array().value("Ha/bohr");
    #{ places: places, energy: engine.energy().value("Ha"), force: (force - force.along(0, "mean")).flatten() }
};

// The force times an estimate of the inverse Hessian, from the last moves and the changes of gradient along them.
fn newton_step(force, memory) {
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

let best = evaluate.call(engine.position.array().value("bohr").flatten());
let reach = max_move.value("bohr");
let memory = [];
let rows = [];
let is_relaxed = || abs(best.force).max() < max_force.value("Ha/bohr");
loop {
    rows.push([rows.len, best.energy, abs(best.force).max()]);
    let places = best.places.reshape([best.places.len / 3, 3]).bohr.to("angstrom");
    write("relaxed.xyz", table(#{ element: own.atoms.element, x: places.x, y: places.y, z: places.z }), #{ cell: own.cell });
    if is_relaxed.call() || rows.len > max_steps { break; }
    let moved = newton_step(best.force, memory);
    moved = moved * min(1, reach / abs(moved).max());
    let next = evaluate.call(best.places + moved);
    let change = best.force - next.force;
    if dot(moved, change) > 0 { memory.push(#{ moved: moved, change: change, curvature: dot(moved, change) }); }
    memory.chop(30);
    if next.energy < best.energy + 1e-9 {
        best = next;
        reach = min(2 * reach, max_move.value("bohr"));
    } else {
        reach = abs(moved).max() / 2;
    }
}

let columns = array(rows).transpose();
let steps = table(#{ step: columns[0], energy: columns[1].Ha, max_force: columns[2].with_unit("Ha/bohr") });
write("steps.csv", steps);
plot("Energy", steps.step, steps.energy, #{ x_label: "step" });
if steps.max_force.min().value("Ha/bohr") > 0 { plot("Largest force", steps.step, steps.max_force, #{ x_label: "step", log_y: true }); }
report("energy", best.energy.Ha);
report("steps", rows.len - 1);
assert(is_relaxed.call(), `the structure has not relaxed in ${max_steps} steps: go on from relaxed.xyz, perhaps with a higher cutoff`);
scf::write_forces(engine);

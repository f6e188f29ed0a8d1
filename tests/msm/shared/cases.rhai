fn water(n) {
    import "../../../scripts/bench/msm/shared/water" as water;
    water::water(n)
}

// A table of x, y and z from rows of three, in Å.
fn points(rows) {
    let rows = array(rows).angstrom;
    table(#{ x: rows.x, y: rows.y, z: rows.z })
}

fn charges(rows, values) {
    points(rows).with_column("charge", values.e)
}

fn error(ours, right) {
    (ours - right).rms() / right.rms()
}

// Coulomb's law in the script's own arithmetic, which shares nothing with the engine.
// `targets` has x, y and z along its last axis.
fn coulomb(atoms, targets) {
    let targets = targets.value("Å").reshape([targets.size / 3, 1, 3]);
    let arms = targets - stack([atoms.x, atoms.y, atoms.z]).value("Å");
    let distance = arms.norm();
    let inverse = select(distance < 1e-4, 0, 1 / distance);
    let weight = atoms.charge.value("e") * inverse;
    #{
        potential: weight.along(1, "sum").with_unit("e/A"),
        field: (arms * (weight * inverse ** 2).reshape([distance.len, atoms.len, 1])).along(1, "sum").with_unit("e/A^2"),
    }
}

// A broken kernel would miss with every plan, and the exact sum would then give the right answer.
fn no_fallback(msm, targets) {
    let plan = msm.plan(targets);
    assert(plan.method == msm.method || (plan.method == "multilevel" && msm.method == "auto"), `${targets}: ${plan}`);
    assert(plan.misses <= 1, `${targets}: ${plan}`);
}

// Checks the map, the atoms and any points of an engine with these parameters against Coulomb's law.
fn check(name, parameters) {
    let msm = simulation().add("msm", #{ method: "multilevel" } + parameters);
    let atoms = parameters.atoms;
    let pairs = #{ potential: [msm.potential.flatten(), coulomb(atoms, msm.potential.positions()).potential] };
    if atoms.len > 1 {
        let right = coulomb(atoms, msm.position);
        pairs += #{ atom_potential: [msm.atom_potential, right.potential], atom_field: [msm.atom_field, right.field] };
    }
    if "point_potential" in msm {
        let right = coulomb(atoms, msm.point_position);
        pairs += #{ point_potential: [msm.point_potential, right.potential], point_field: [msm.point_field, right.field] };
    }
    let sets = #{ potential: "map", atom_potential: "atoms", point_potential: "points" };
    for field in pairs.keys() {
        if field in sets && msm.tolerance > 1e-6 {
            no_fallback(msm, sets[field]);
        }
        let error = error(pairs[field][0], pairs[field][1]);
        assert(error <= msm.tolerance, `${name}: ${field} has an error of ${error} at a tolerance of ${msm.tolerance}`);
    }
    msm
}

// The potential of any law, a function of the distance in Å. A target on an atom leaves that atom out.
fn summed(atoms, targets, law) {
    let distance = (targets.value("Å").reshape([targets.size / 3, 1, 3]) - stack([atoms.x, atoms.y, atoms.z]).value("Å")).norm();
    (atoms.charge.value("e") * select(distance < 1e-4, 0, law.call(distance))).along(1, "sum").with_unit("e/A")
}

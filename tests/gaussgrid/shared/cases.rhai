// Small systems for the tests.

fn square() { array([[7.0, 0, 0], [0, 6.0, 0], [0, 0, 8.0]]).bohr }
fn skewed() { array([[7.0, 0.3, 0], [1.5, 6.0, 0.2], [-1.0, 2.0, 8.0]]).bohr }

// One atom lies outside the cell.
fn water() {
    table(#{ element: ["O", "H", "H"], x: [0.3, 1.7, -8.2].bohr, y: [0.2, 1.3, 1.1].bohr, z: [7.7, 7.2, 0.5].bohr })
}

fn settings(changes) {
    let all = #{ atoms: water(), cell: square(), basis_file: "basis.txt", basis: "small", cutoff: 90.Ry, rel_cutoff: 20.Ry, levels: 2 };
    all + changes
}

fn engine(changes) { simulation().add("gaussgrid", settings(changes)) }

// The same, with a random density matrix and potential.
fn filled(settings) {
    let own = engine(settings);
    own.density_matrix = random(own.density_matrix.shape, 1) - 0.5;
    own.potential = (random(own.potential.shape, 2) - 0.5).with_unit(own.potential.unit);
    own
}

fn bare(values) { values / 1.with_unit(values.unit) }

// The largest difference, as a share of the largest right value.
fn error(found, right) { abs(found.flatten() - right.flatten()).max() / abs(right).max() }

fn check(what, error, most) { assert(error <= most, `${what}: the error is ${error}`); }

// It must fail with these words.
fn refused(words, work) {
    let message = ();
    try { work.call(); } catch (error) { message = `${error}`; }
    assert(message != () && words in message, `expected "${words}", found ${message}`);
}

// A file of this run with this text.
fn file(name, text) {
    write(name, text);
    output(name)
}

// One electron in an s function of exponent 0.8 on a proton, and an empty p function.
fn hydrogen() {
    "[Molden Format]\n[Atoms] AU\nH 1 1 0.1 0.2 0.3\n[GTO]\n1 0\nsp 1 1.00\n0.8D+00 1.0 1.0\n\n[MO]\n"
        + "Ene= -0.4\nSpin= Alpha\nOccup= 1\n1 1.0\nEne= 0.9\nSpin= Alpha\nOccup= 0\n4 1.0\n"
}

// A bent molecule in made-up potentials.
fn scf_settings(changes) {
    let atoms = table(#{ element: ["O", "H", "H"], x: [0.3, 1.7, -1.2].bohr, y: [0.2, 1.3, 1.1].bohr, z: [7.7, 7.2, 8.3].bohr });
    settings(#{ atoms: atoms, potential_file: "potentials.txt", cutoff: 60.Ry } + changes)
}

fn scf(changes) { simulation().add("dft", scf_settings(changes)) }

fn strained(vectors, i, j, strain) {
    let columns = vectors.transpose();
    columns[j] = columns[j] + strain * columns[i];
    columns.transpose()
}

// A force along one mixed direction, against finite differences of the energy. `name` is the field of places.
fn check_force(engine, name, force, step, most) {
    let start = engine[name].array();
    let way = random(start.shape, 5) - 0.3;
    let ends = [];
    for sign in [1, -1, 0] {
        engine[name] = start + sign * step.bohr * way;
        if sign != 0 { ends.push(engine.energy()); }
    }
    check(`the force by ${name}`, abs((ends[1] - ends[0]) / (2 * step.bohr) - (force * way).sum()) / abs(force).max(), most);
}

// The energy's derivative by one component of the strain.
fn by_strain(engine, cell, pick, step) {
    let start = engine.position.array();
    let ends = [];
    for sign in [1, -1, 0] {
        engine.cell = strained(cell, pick[0], pick[1], sign * step);
        engine.position = strained(start, pick[0], pick[1], sign * step);
        if sign != 0 { ends.push(engine.energy()); }
    }
    (ends[0] - ends[1]) / (2 * step)
}

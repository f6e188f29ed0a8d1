// An engine in a simulation of its own, on the path that is being tested. `tissue.relax(n)` steps it.
fn make(reference, parameters) {
    add(simulation(), reference, parameters)
}

fn add(sim, reference, parameters) {
    sim.add("cells", #{ search: if reference { "all_pairs" } else { "lists" } } + parameters)
}

// Rows of x, y, z and the diameter, in µm.
fn balls(rows) {
    let columns = array(rows).transpose().with_unit("um");
    table(#{ x: columns[0], y: columns[1], z: columns[2], diameter: columns[3] })
}

fn speed(value) { array(value).with_unit("um/min")[0] }

fn tolerance(precision) { if precision == "f32" { 1e-5 } else { 1e-12 } }

fn near(found, right, tolerance) {
    assert(abs(array(found) - right).max() <= tolerance, `${found} is not ${right}`);
}

// Within a share of the largest right value.
fn close(found, right, share) { near(found, right, share * abs(array(right)).max()); }

fn same(found, right) {
    assert(array(found).size == array(right).size && (array(found) == right).all(), `${found} is not ${right}`);
}

// It must fail with these words.
fn refused(words, work) {
    let message = ();
    try { work.call(); } catch (error) { message = `${error}`; }
    assert(message != () && words in message, `expected "${words}", found ${message}`);
}

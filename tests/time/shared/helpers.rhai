// A block of heat with cells of 1 m, whose steps are 1 s unless `more` says otherwise.
fn block(sim, counts, more) {
    sim.add("heat", #{ counts: counts, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s, initial: 300.K } + more)
}

fn near(found, right, tolerance) {
    assert(abs(array(found) - right).max() <= tolerance, `${found} is not ${right}`);
}

fn same(found, right) {
    assert(array(found).size == array(right).size && (array(found) == right).all(), `${found} is not ${right}`);
}

// It must fail with these words.
fn refused(words, work) {
    let message = ();
    try { work.call(); } catch (error) { message = `${error}`; }
    assert(message != () && words in message, `expected "${words}", found ${message}`);
}

// A callback that is made in a module.
fn counter(sim) {
    |now| { sim.state.calls += twice(0.5); }
}

fn twice(x) { 2 * x }

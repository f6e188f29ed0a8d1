// Sites of a metre and steps of a second, in which a hop's chance is the diffusion coefficient.
fn make(counts, parameters) {
    let sim = simulation();
    #{ sim: sim, cell: sim.add("rdme", #{ counts: counts, spacing: 1.m, step: 1.s, faces: "periodic", diffusivity: chance(0.25) } + parameters) }
}

fn pool(parameters) {
    let sim = simulation();
    #{ sim: sim, pool: sim.add("pool", parameters) }
}

fn chance(q) { q.with_unit("m^2/s") }

// So many in each site of a cubic metre.
fn density(count) { (count / 6.02214076e26).M }

fn count(cell, name) {
    let all = cell.census();
    all.count[all.species == name][0]
}

// Within 4.5 standard errors.
fn agrees(found, right, error, what) {
    assert(abs(found - right) <= 4.5 * error, `${what}: ${found} is not ${right} ± ${error}`);
}

// Independent samples have a mean and, if they are nearly normal, a variance.
fn moments(samples, mean, variance, what) {
    agrees(samples.mean(), mean, sqrt(variance / samples.size), `${what}, the mean`);
    agrees(samples.sd() ** 2, variance, variance * sqrt((2 + 1 / mean) / samples.size), `${what}, the variance`);
}

fn share(found, right, trials, what) { agrees(found / trials, right, sqrt(right * (1 - right) / trials), what); }

fn closes(cell) { assert(abs(cell.balance().error).max() == 0, `the balance: ${cell.balance()}`); }

// It must fail with these words.
fn refused(words, work) {
    let message = ();
    try { work.call(); } catch (error) { message = `${error}`; }
    assert(message != () && words in message, `expected "${words}", found ${message}`);
}

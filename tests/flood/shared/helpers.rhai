// A flat rectangle of nx by ny squares from the origin: a "raster", "quads", "triangles", or "mixed", in which
// every third square is cut. `jitter` moves the inner nodes by that share of a side.
fn terrain(kind, nx, ny, side, jitter) {
    if kind == "raster" { return zeros([nx, ny, 1]).m.on_grid([0.5, 0.5, 0] * side, side); }
    let node = arange((nx + 1) * (ny + 1));
    let i = floor(node / (ny + 1));
    let j = node % (ny + 1);
    let inner = select((i > 0) & (i < nx) & (j > 0) & (j < ny), jitter, 0);
    let nodes = stack([i + inner * sin(1.7 * i + 2.3 * j), j + inner * cos(2.9 * i + 1.3 * j)]) * side;
    let square = arange(nx * ny);
    let a = square + floor(square / ny);
    let b = a + ny + 1;
    let even = (floor(square / ny) + square % ny) % 2 == 0;
    let is_cut = if kind == "mixed" { square % 3 == 0 } else { square >= if kind == "quads" { nx * ny } else { 0 } };
    let halves = [stack([a, b, select(even, b + 1, a + 1), 0 * a - 1])[is_cut], stack([select(even, a, b), b + 1, a + 1, 0 * a - 1])[is_cut]];
    #{ nodes: nodes, cells: concat(concat(halves[0], halves[1]), stack([a, b, b + 1, a + 1])[!is_cut]) }
}

fn terrain(kind, nx, ny, side) { terrain(kind, nx, ny, side, 0) }

// A simulation and its engine, with the gravity of the published cases.
fn make(parameters) {
    let sim = simulation();
    #{ sim: sim, river: sim.add("flood", #{ gravity: 9.81.with_unit("m/s^2") } + parameters) }
}

// Each cell's x, y or depth, in metres and in a row.
fn xs(river) { river.map(|cell| cell.x).array().flatten().value("m") }
fn ys(river) { river.map(|cell| cell.y).array().flatten().value("m") }
fn depths(river) { river.depth.array().flatten().value("m") }

fn flow(value) { array(value).with_unit("m^3/s")[0] }

fn near(found, right, tolerance, what) {
    assert(abs(array(found) - right).max() <= tolerance, `${what}: ${found} is not ${right}`);
}

// Within a share of the largest right value.
fn close(found, right, share, what) { near(found, right, share * abs(array(right)).max(), what); }

fn below(found, limit, what) { assert(found < limit, `${what}: ${found} is not below ${limit}`); }

fn l1(found, right) { abs(found - right).sum() / right.sum() }

// Nothing is made or lost.
fn closes(balance, precision, what) {
    let all = balance.start + balance.inflow + balance.rain;
    near(balance.error, 0 * all, all * if precision == "f32" { 1e-5 } else { 1e-12 }, `${what}: the ledger's error`);
}

fn sound(river, precision, what) {
    assert(river.depth.min() >= 0.m, what);
    closes(river.balance(), precision, what);
}

// It must fail with these words.
fn refused(words, work) {
    let message = ();
    try { work.call(); } catch (error) { message = `${error}`; }
    assert(message != () && words in message, `expected "${words}", found ${message}`);
}

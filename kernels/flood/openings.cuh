// The flux through the walls of boundaries and weirs, from their cells' own values. A thread owns one wall.

INLINE double shared_weight(double h) { return h * cbrt(h * h); }

// The momentum that a cell loses when q leaves it through a wall. It is pressed by what it would rather let through.
// Water that enters is at least `entry` deep.
INLINE void pass_through(Real g, const Side& own, Real q, Real entry, Real (&lost)[2]) {
    const Real pressed = sqrt(g * own.h) * (own.h * own.u - q), h = fmax(own.h, entry);
    lost[0] = pressed + (q >= 0 ? q * own.u : q * q / (h + TINY) + g / 2 * (h * h - own.h * own.h)), lost[1] = positive(q) * own.v;
}

// The depth at which q has a Froude number of 0.9.
INLINE double entry_depth(double g, double q) { return cbrt(q * q / (0.81 * g)); }

KERNEL open_walls(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (thread_index() >= m.opening_count || !is_on(m, turn)) return;
    const Opening wall = m.openings[thread_index()];
    const Driver& driver = m.drivers[wall.driver];
    const Flow& flow = m.flows[wall.driver];
    const u32 copy = input_copy(m.control->parity, turn, 0), kind = driver.kind;
    if (kind == SECTION) return;
    const Real g = real(m.rules.gravity), nx = wall.normal[0], ny = wall.normal[1];
    auto side_of = [&](u32 cell) {
        const Real h = water(m, copy, 0)[cell], u = water(m, copy, 1)[cell] / (h + TINY), v = water(m, copy, 2)[cell] / (h + TINY);
        return Side{h, u * nx + v * ny, v * nx - u * ny};
    };
    const Side l = side_of(wall.cells[0]), r = side_of(wall.cells[1]);
    const double bed = m.beds[wall.cells[0]];
    const bool is_wet = l.h >= real(m.rules.dry_depth);
    Flux flux = {};
    if (kind == LEVEL || kind == FREE) {
        const Real h = kind == FREE ? 0 : fmax(flow.level - bed, 0.0), c = sqrt(g * h);
        // A level alone cannot drive water in faster than its waves.
        flux = hll(g, l, {h, fmax(l.u + 2 * (sqrt(g * l.h) - c), -c), l.v}, 0);
    } else if (kind == WEIR) {
        const double other_bed = m.beds[wall.cells[1]], crest = fmax(flow.level, fmax(bed, other_bed));
        const double heads[2] = {fmax(bed - crest + l.h, 0.0), fmax(other_bed - crest + r.h, 0.0)}, high = fmax(heads[0], heads[1]), low = fmin(heads[0], heads[1]);
        const double drop = fmax(high - low, 1e-9 * high), drowned = 1 - drop / (high + 1e-200);
        const double full = driver.number * high * sqrt(high) * pow(1 - drowned * sqrt(drowned), 0.385) * wall.along;
        // Near equal levels the law is stiffer than any step. So the flow relaxes to it, as fast as a wave can answer.
        const double lag = full * WEIR_LAG / sqrt(g * fmax(l.h, r.h) + 1e-200), before = m.crossings[thread_index()].latest * (1 + turn.stage) / wall.length;
        flux.mass = (full * (heads[0] - heads[1]) + lag * before) / (drop + lag + 1e-200);
        const double q = fabs(flux.mass);
        pass_through(g, l, flux.mass, entry_depth(g, q), flux.left);
        pass_through(g, {r.h, -r.u, -r.v}, -flux.mass, entry_depth(g, q), flux.right);
        flux.right[0] *= -1, flux.right[1] *= -1;
    } else if (kind == SUPERCRITICAL && flow.is_shared) {
        const double h = fmax(flow.level - bed, 0.0), q = flow.discharge * shared_weight(h) / flow.weight;
        flux.mass = -q, flux.left[0] = q * q / (h + TINY) + g / 2 * (h * h - l.h * l.h);
    } else {
        const double share = !flow.is_shared ? bed <= flow.lowest[0] + LEVEL_BED : is_wet ? shared_weight(l.h) : 0;
        flux.mass = kind == FROUDE         ? driver.number * l.h * sqrt(g * l.h)
                    : kind == NORMAL_DEPTH ? shared_weight(l.h) * sqrt(driver.number) / fmax((double)manning(m, wall.cells[0]), SMOOTHEST)
                                           : (kind == RATING ? 1 : -1) * flow.discharge * share / flow.weight;
        pass_through(g, l, flux.mass, entry_depth(g, flux.mass), flux.left);
    }
    if (ROE) flux.left[0] -= l.h * l.u * l.u, flux.left[1] -= l.h * l.u * l.v, flux.right[0] += r.h * r.u * r.u, flux.right[1] += r.h * r.u * r.v;
    Crossing& own = m.crossings[thread_index()];
    own.mass = wall.length * flux.mass;
    own.left[0] = wall.length * (flux.left[0] * nx - flux.left[1] * ny), own.left[1] = wall.length * (flux.left[0] * ny + flux.left[1] * nx);
    own.right[0] = wall.length * (flux.right[0] * nx - flux.right[1] * ny), own.right[1] = wall.length * (flux.right[0] * ny + flux.right[1] * nx);
}

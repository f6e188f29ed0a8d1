// What one block does between stages: it books what has crossed, chooses the step, and sets the flows of the
// boundaries and the sources. A warp owns a driver.

struct Window {
    double mean, peak;
};

// A curve between two places, exactly. It keeps its ends' values, unless it repeats.
__device__ __noinline__ Window over(const Model& m, const Curve& curve, double from, double to) {
    const Pack<double, 2>* rows = m.rows + curve.first;
    if (curve.count < 2) return curve.count ? Window{rows[0][1], rows[0][1]} : Window{};
    const double shift = curve.period > 0 ? floor((from - rows[0][0]) / curve.period) * curve.period : 0;
    from -= shift, to -= shift;
    double sum = 0, length = 0, peak = -ENDLESS;
    for (;;) {
        u32 next = 0;
        for (u32 end = curve.count; next < end;)
            if (rows[(next + end) / 2][0] <= from) next = (next + end) / 2 + 1;
            else end = (next + end) / 2;
        const Pack<double, 2> a = rows[max(next, 1u) - 1], b = rows[min(next, curve.count - 1)];
        const double end = next < curve.count ? fmin(b[0], to) : to, slope = b[0] > a[0] ? (b[1] - a[1]) / (b[0] - a[0]) : 0;
        const double first = a[1] + slope * (from - a[0]), last = a[1] + slope * (end - a[0]);
        sum += (first + last) / 2 * (end - from), length += end - from, peak = fmax(peak, fmax(first, last));
        if (!(end < to)) return {length > 0 ? sum / length : first, peak};
        from = end;
        if (curve.period > 0 && from >= rows[curve.count - 1][0]) to -= from - rows[0][0], from = rows[0][0];
    }
}

// Finds the water at a driver's walls or in its regions.
INLINE void measure(const Model& m, const Driver& driver, Flow& flow, u32 copy, double time) {
    const Real* depths = water(m, copy, 0);
    const bool has_walls = driver.kind <= RATING;
    const double level = driver.kind == SUPERCRITICAL ? over(m, driver.level, time, time).mean : 0;
    for (u32 end = 0, first = driver.first; end < 2 && driver.is_measured && driver.counts[end]; first += driver.counts[end++]) {
        auto cell_at = [&](u32 n) { return has_walls ? m.openings[first + n].cells[0] : m.members[first + n]; };
        double lowest = ENDLESS, deepest = 0, weight = 0, volume = 0, wet = 0, levels = 0;
#pragma unroll 2
        for (u32 n = lane_index(); n < driver.counts[end]; n += 32) {
            const u32 cell = cell_at(n);
            const double size = has_walls ? m.openings[first + n].length : 1.0 / inverse_area(m, cell), bed = m.beds[cell];
            const double h = driver.kind == SUPERCRITICAL ? fmax(level - bed, 0.0) : depths[cell];
            lowest = fmin(lowest, bed), volume += size * h;
            if (h >= real(m.rules.dry_depth) || driver.kind == SUPERCRITICAL) deepest = fmax(deepest, h), weight += size * shared_weight(h), wet += size, levels += size * (bed + h);
        }
        lowest = warp_min(lowest), deepest = warp_max(deepest), weight = warp_sum(weight), volume = warp_sum(volume), wet = warp_sum(wet), levels = warp_sum(levels);
        const bool is_shared = weight > 0;
        if (has_walls && !is_shared) {
            for (u32 n = lane_index(); n < driver.counts[end]; n += 32) weight += m.beds[cell_at(n)] <= lowest + LEVEL_BED ? m.openings[first + n].length : 0;
            weight = warp_sum(weight);
        }
        if (lane_index() > 0) continue;
        flow.lowest[end] = lowest, flow.volumes[end] = volume, flow.wet[end] = wet, flow.levels[end] = wet > 0 ? levels / wet : lowest;
        if (end == 0) flow.deepest = deepest, flow.weight = weight, flow.is_shared = is_shared, flow.level = level;
    }
}

// What a culvert would carry, from its first end to its second.
INLINE double culvert_discharge(const Model& m, const Driver& driver, const Flow& flow) {
    const double drop = flow.levels[0] - flow.levels[1], g = m.rules.gravity.wide;
    const double head = fmax(flow.levels[drop < 0] - fmax(driver.invert, fmax(flow.lowest[0], flow.lowest[1])), 0.0);
    const double size = driver.number * sqrt(2 * g * fmin(0.36 * head, fabs(drop) / driver.losses));
    return drop >= 0 ? size : driver.is_one_way ? 0 : -size;
}

// The longest step that a driver allows, if it may last until `to`. Dry ground has no waves to bound it.
INLINE double longest_step(const Model& m, const Driver& driver, const Flow& flow, double from, double to) {
    const double g = m.rules.gravity.wide, reach = m.rules.cfl / driver.inverse_width;
    const double peak = driver.kind == CULVERT ? fabs(culvert_discharge(m, driver, flow)) : driver.kind == RATING ? 0 : fmax(over(m, driver.value, from, to).peak, 0.0);
    if (driver.kind == LEVEL) return reach / sqrt(g * fmax(over(m, driver.level, from, to).peak - flow.lowest[0], 1e-30));
    if (driver.kind >= RAIN) return cbrt(reach * reach / (g * peak / (driver.kind == RAIN ? 1 : fmin(driver.areas[0], driver.areas[1])) + 1e-90));
    if (driver.kind != INFLOW && driver.kind != SUPERCRITICAL) return ENDLESS;
    const double q = peak * (flow.is_shared ? shared_weight(flow.deepest) : 1) / flow.weight;
    const double h = driver.kind == SUPERCRITICAL && flow.is_shared ? flow.deepest : fmax(flow.deepest, entry_depth(g, q));
    return reach / (q / (h + 1e-30) + sqrt(g * h) + 1e-30);
}

// Sets a driver's flow for the substep that starts at `time`, and the concentrations of what it brings.
INLINE void set_flow(const Model& m, u32 number, u32 copy, double time, double dt) {
    const Driver& driver = m.drivers[number];
    Flow& flow = m.flows[number];
    double q = over(m, driver.value, driver.kind == RATING ? flow.levels[0] : time, driver.kind == RATING ? flow.levels[0] : time + dt).mean;
    if (driver.kind == RATING && !flow.is_shared) q = 0;
    if (driver.kind == CULVERT) q = culvert_discharge(m, driver, flow);
    const u32 donor = driver.kind == CULVERT && q < 0;
    const bool withdraws = driver.kind == CULVERT || (driver.kind == SOURCE && q < 0);
    if (withdraws) {
        const double wet = flow.wet[donor], other = driver.areas[!donor], evening = fabs(flow.levels[0] - flow.levels[1]) * wet * other / (wet + other);
        q = copysign(fmin(fabs(q), fmin(flow.volumes[donor] / m.rules.overlap, driver.kind == CULVERT ? evening : ENDLESS) / dt), q);
    }
    for (u32 solute = 0; solute < m.solute_count; solute++) {
        double own = over(m, m.curves[number * m.solute_count + solute], time, time + dt).mean;
        if (withdraws) {
            const u32* cells = m.members + driver.first + donor * driver.counts[0];
            own = 0;
            for (u32 n = lane_index(); n < driver.counts[donor]; n += 32) own += amounts(m, copy, solute)[cells[n]] / (double)inverse_area(m, cells[n]);
            own = warp_sum(own) / (flow.volumes[donor] + 1e-200);
        }
        if (lane_index() == 0) m.carried[number * m.solute_count + solute].concentration = own;
    }
    if (lane_index() == 0) flow.discharge = q;
    if (lane_index() == 0 && (driver.kind == LEVEL || driver.kind == WEIR)) flow.level = over(m, driver.level, time, time + dt).mean;
}

// Adds up the sources that reach a zone. Rain falls on tiles of any level, so each has its own mean.
INLINE void set_gain(const Model& m, u32 zone, double time, double dt) {
    const u32 levels = LOCAL ? LEVELS : 1, solutes = m.solute_count;
    double* loads = m.loads + (u64)zone * LEVELS * solutes;
    Gain gain = {};
    for (u32 n = 0; n < levels * solutes; n++) loads[n] = 0;
    for (u32 n = m.zone_starts[zone]; n < m.zone_starts[zone + 1]; n++) {
        const u32 number = m.zone_drivers[n] / 2, end = m.zone_drivers[n] % 2;
        const Driver& driver = m.drivers[number];
        const Flow& flow = m.flows[number];
        const double q = driver.kind == CULVERT && end == 0 ? -flow.discharge : flow.discharge;
        if (q < 0) gain.drain -= q / flow.volumes[end];
        if (driver.kind == RAIN) gain.rain += LOCAL ? over(m, driver.value, m.control->time, m.control->time + m.control->span).mean : q;
        for (u32 level = 0; level < levels; level++) {
            const double rate = driver.kind != RAIN ? fmax(q, 0.0) / driver.areas[end] : level == 0 ? q : over(m, driver.value, time + dt - dt * (1 << level), time + dt).mean;
            gain.rates[level] += rate;
            for (u32 solute = 0; solute < solutes; solute++) loads[level * solutes + solute] += rate * m.carried[number * solutes + solute].concentration;
        }
    }
    m.gains[zone] = gain;
}

INLINE void book(Tally& tally, double gained) {
    const u32 way = gained < 0;
    const double term = __dadd_rn(fabs(gained), tally.rests[way]), sum = tally.sums[way] + term;
    tally.rests[way] = term - (sum - tally.sums[way]), tally.sums[way] = sum;
}

INLINE void book_stage(const Model& m, const Turn& turn, double dt) {
    for (u32 n = threadIdx.x; n < m.opening_count; n += TILE) {
        Crossing& own = m.crossings[n];
        book(own.tally, -m.passed[n] * dt / STAGES);
        own.latest = (turn.stage ? own.latest : 0) + m.passed[n] / STAGES, m.passed[n] = 0;
    }
    for (u32 n = threadIdx.x; n < m.driver_count; n += TILE) {
        if (m.drivers[n].kind < RAIN) continue;
        const double volume = m.flows[n].discharge * dt / STAGES * (m.drivers[n].kind == RAIN ? m.drivers[n].areas[0] : 1);
        book(m.flows[n].tally, volume);
        m.flows[n].latest = (turn.stage ? m.flows[n].latest : 0) + volume / dt;
        for (u32 k = n * m.solute_count; k < (n + 1) * m.solute_count; k++) book(m.carried[k].tally, volume * m.carried[k].concentration);
    }
}

INLINE void end_step(Control& c) {
    // Local steps keep one length for a whole cycle, which is only safe while the waves gain no speed.
    const bool is_steady = c.fastest > 0 && __uint_as_float(c.next_fastest) <= 1.1f * __uint_as_float(c.fastest);
    if (LOCAL) c.depth = is_steady ? min(c.depth + 1, LEVELS - 1) : max(c.depth, 1u) - 1;
    c.time = c.is_last ? c.until : c.time + c.span, c.steps += 1 << c.depth_now, c.parity ^= !LOCAL;
    c.fastest = c.next_fastest, c.mixing = c.next_mixing, c.next_fastest = c.next_mixing = 0;
}

INLINE void choose_step(const Rules& rules, Control& c, double dt) {
    const double left = c.until - c.time, mixing = 2.0 * __uint_as_float(c.mixing);
    const double longest = fmin(fmin(left, rules.max_step), MOST_SUBSTEPS / (mixing + 1e-200));
    for (c.depth_now = c.depth; c.depth_now > 0 && dt * (1 << c.depth_now) >= 2 * longest;) c.depth_now--;
    // The clock then moves by exactly the step.
    c.span = __dadd_rn(c.time, fmin(dt * (1 << c.depth_now), longest)) - c.time, c.step = c.span / (1 << c.depth_now);
    c.is_last = c.span >= left || fmin(dt * (1 << c.depth_now), longest) >= left;
    c.substeps = min((u32)(c.span * mixing) + 1, MOST_SUBSTEPS);
    if (!(dt >= rules.min_step) || mixing * rules.min_step > MOST_SUBSTEPS || !(c.span > 0)) c.halt = COLLAPSED;
    else if (c.substeps > rules.substeps) c.halt = NEEDS_SUBSTEPS;
    c.is_running = left > 0 && !c.halt;
}

INLINE bool is_booked(const Control& c, const Turn& turn) { return turn.duties & BOOKS && c.is_running && turn.substep >> c.depth_now == 0; }

INLINE void end_stage(Control& c, const Turn& turn) {
    if (is_booked(c, turn)) c.stamp++, c.recalled = c.finished = 0;
    if (turn.duties & ENDS && c.is_running) end_step(c);
    c.active = c.woken;
}

// The longest step that the waves allow. A NaN stays.
INLINE double wave_step(const Rules& rules, const Control& c) {
    const double dt = rules.cfl / __uint_as_float(c.fastest);
    return dt > rules.longest ? rules.longest : dt;
}

INLINE void begin_step(const Rules& rules, Control& c, double dt) {
    if (c.time < c.until && !c.halt) choose_step(rules, c, dt);
    else c.is_running = 0;
}

// With no boundary or source, one thread does it all in its registers, in half the time.
INLINE void conclude_undriven(const Model& m, const Turn& turn) {
    if (thread_index() > 0) return;
    Control c = *m.control;
    end_stage(c, turn);
    if (turn.duties & BEGINS) begin_step(m.rules, c, wave_step(m.rules, c));
    *m.control = c;
}

// `turn.duties` says which of these are due.
__device__ __noinline__ void conclude(const Model& m, const Turn& turn) {
    __shared__ Control c;
    __shared__ double limits[TILE / 32];
    constexpr u32 WORDS = sizeof(Control) / 8;
    if (threadIdx.x < WORDS) ((u64*)&c)[threadIdx.x] = ((volatile u64*)m.control.at)[threadIdx.x];
    __syncthreads();
    const bool books = is_booked(c, turn), begins = turn.duties & BEGINS, is_drivers = m.driver_count > 0;
    Turn next = {};
    if (!begins) next = turn.stage + 1 < STAGES ? Turn{turn.substep, turn.stage + 1} : Turn{turn.substep + 1, 0};
    if (books) book_stage(m, turn, c.step);
    __syncthreads();
    if (threadIdx.x == 0) end_stage(c, turn);
    __syncthreads();
    const bool goes_on = begins ? c.time < c.until && !c.halt : books && next.substep >> c.depth_now == 0;
    const u32 copy = input_copy(c.parity, next, 0);
    double dt = wave_step(m.rules, c);
    if (is_drivers && goes_on) {
        const double to = c.time + fmin(fmin(dt * (1 << c.depth), m.rules.max_step), c.until - c.time);
        double limit = ENDLESS;
        for (u32 n = warp_index(); n < m.driver_count; n += TILE / 32) {
            measure(m, m.drivers[n], m.flows[n], copy, c.time + next.substep * c.step);
            if (begins && lane_index() == 0) limit = fmin(limit, longest_step(m, m.drivers[n], m.flows[n], c.time, to));
        }
        if (lane_index() == 0) limits[warp_index()] = limit;
        __syncthreads();
        for (double limit : limits) dt = dt > limit ? limit : dt;
    }
    __syncthreads();
    if (threadIdx.x == 0 && begins) begin_step(m.rules, c, dt);
    __syncthreads();
    if (threadIdx.x < WORDS) ((u64*)m.control.at)[threadIdx.x] = ((u64*)&c)[threadIdx.x];
    if (!is_drivers || !goes_on || !c.is_running) return;
    const double time = c.time + next.substep * c.step;
    for (u32 n = warp_index(); n < m.driver_count; n += TILE / 32) set_flow(m, n, copy, time, c.step);
    __syncthreads();
    for (u32 zone = threadIdx.x; zone < m.zone_count; zone += TILE) set_gain(m, zone, time, c.step);
}

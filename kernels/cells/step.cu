// One stage of the mechanics: force, move, bounds, and whether the lists still hold. A thread owns one cell.

INLINE Real square_of(const Real (&v)[3]) { return fma(v[2], v[2], fma(v[1], v[1], mul(v[0], v[0]))); }

// For a move to `x` that reaches a face, or is not finite: where it ends.
__device__ __noinline__ Real confined(const Step& s, u32 i, int axis, Real x) {
    const Real low = real(s.physics.low[axis]), high = real(s.physics.high[axis]);
    const u32 bound = s.physics.bounds[axis];
    if (!isfinite(x) || bound == OPEN) s.fail(i);
    else if (bound == CLOSED) x = fmin(fmax(x, low), high);
    else if (bound == TORUS) x = fma(low - high, floor((x - low) / (high - low)), x), x = x >= low && x < high ? x : low;
    else if (x != high && s.physics.ends_step) s.control->escaped = 1, s.control->halted = s.stage + 1;
    return x;
}

// A step that IS_PLAIN has only forces, and no column to keep.
template <bool IS_PLAIN> INLINE Point moved_by(const Step& s, u32 i, const Point& p, const Sums& sums) {
    const Physics& physics = s.physics;
    const Real dt = real(physics.dt), cap = real(physics.cap), d = fabs(p[3]), adherence = s.adherence.at(i), given = s.mass.at(i);
    Real force[3], move[3];
#pragma unroll
    for (int k = 0; k < 3; k++) force[k] = mul(sums.total(k), real(physics.unscale));
    const bool is_movable = IS_PLAIN || !s.movable || s.movable[i];
    const Real mass = given > 0 ? given : mul(mul(real(physics.density), d), mul(d, d));
    const Real size = square_of(force), rate = size > mul(adherence, adherence) ? quotient(dt, mass) : (Real)0;
#pragma unroll
    for (int k = 0; k < 3; k++) move[k] = fma(force[k], rate, !IS_PLAIN && s.drift ? mul(s.drift[3ull * i + k], dt) : (Real)0);
    if (mul(size, mul(rate, rate)) > mul(cap, cap) && is_movable) {
        Real longest = fmax(fabs(move[0]), fmax(fabs(move[1]), fabs(move[2])));
        for (int k = 0; k < 3 && longest > 0; k++) move[k] /= longest;
        Real share = longest > 0 ? mul(cap, inverse_root(square_of(move))) : (Real)0;
        for (int k = 0; k < 3; k++) move[k] = mul(move[k], share);
        atomicAdd(&s.control->capped, 1ull);
    }
    Point next = p;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        const u64 at = 3ull * i + k;
        const Real jump = !IS_PLAIN && s.jump ? s.jump[at] : (Real)0;
        Real by = IS_PLAIN ? move[k] : mul(real(physics.weights[0]), move[k]);
        if (!IS_PLAIN && s.previous) by = fma(real(physics.weights[1]), s.previous[at], by);
        if (!IS_PLAIN) by = is_movable && k < physics.dimensions ? by + jump : (Real)0;
        next[k] += by;
        if (!(next[k] >= real(physics.low[k]) && next[k] < real(physics.high[k]))) {
            const Real x = confined(s, i, k, next[k]);
            by = physics.bounds[k] == CLOSED && x != next[k] ? x - p[k] : by, next[k] = x;
        }
        // Heun's second stage takes back the first's whole move, as the walls left it.
        if (!IS_PLAIN && s.next_previous) s.next_previous[at] = physics.ends_step ? move[k] : fma((Real)2, by - jump, -move[k]);
        if (!IS_PLAIN && s.displacement) s.displacement[at] = by + (real(physics.weights[0]) < 1 ? s.displacement[at] : (Real)0);
    }
    return next;
}

// Adds the forces from the first N entries of a pack, and gives the least square of a distance.
template <int N> INLINE Real add_pack(const Step& s, const Arguments& arguments, u32 i, const Point& p, u32 header, Pack<u32, 2> pack, Real nearest, Sums& sums) {
    u32 j[N];
    Point q[N];
#pragma unroll
    for (int k = 0; k < N; k++) {
        const u32 entry = k % 2 ? pack[k / 2] >> 16 : pack[k / 2] & 0xffff;
        j[k] = __shfl_sync(ALL_LANES, header, entry / PAGE) + entry, q[k] = read_only(s.from + j[k]);
    }
#pragma unroll
    for (int k = 0; k < N; k++) nearest = fmin(nearest, interact<false>(s, arguments, i, p, j[k], q[k], q[k][3] > 0, sums));
    return nearest;
}

// Whether anything has moved in the pages that a warp's lists point into.
INLINE bool is_stirred(const Step& s, u32 header) {
    const u32 lane = lane_index(), end = __shfl_sync(ALL_LANES, header, ENDS_LANE + lane % ENDS_LANE);
    bool is_stirred = false;
    for (u32 warp = (header + lane * PAGE) >> 5; lane < PAGES && 32 * warp < end; warp++) is_stirred |= s.moved[warp];
    return __any_sync(ALL_LANES, is_stirred);
}

INLINE void step_cell(const Step& s, const Arguments& arguments, const u32 i) {
    const u32 lane = lane_index(), warp = i >> 5;
    const bool is_cell = i < s.count, has_lists = LAW != NO_LAW && !OBSERVES;
    const u32 header = has_lists ? s.headers[i] : NO_LISTS;
    const Point* __restrict__ points = s.from;
    const Point p = points[is_cell ? i : s.count - 1];
    const bool is_touched = OBSERVES || (s.touched && s.touched[warp]), was_still = has_lists && s.may_skip && !s.moved[warp];
    const Pack<u32, 2>* entries = s.entries + (u64)(i - lane) * s.list_packs + lane;
    Pack<u32, 2> pack = {};
    if (has_lists && s.list_packs) pack = read_once(entries);
    const u32 length = __shfl_sync(ALL_LANES, header, LENGTH_LANE);
    // Both copies of a warp that stood still are the same.
    if (was_still && !is_touched && length != NO_LISTS && !is_stirred(s, header)) {
        s.next_moved[warp] = 0;
        return;
    }

    Sums sums = {};
    const u32 anchor = has_lists ? s.anchors[i] : 0;
    Real nearest = length == NO_LISTS ? 0 : 1;
    int left = length;
#pragma unroll 1
    for (; left > 2; left -= 4) {
        const Pack<u32, 2> own = pack;
        entries += 32;
        if (left > 4) pack = read_once(entries);
        nearest = add_pack<4>(s, arguments, i, p, header, own, nearest, sums);
    }
    if (left > 0) nearest = add_pack<2>(s, arguments, i, p, header, pack, nearest, sums);
    if (nearest < COINCIDENT || p[3] < 0) sums = {};
    if (LAW != NO_LAW && nearest < COINCIDENT && p[3] > 0 && is_cell) {
        s.boxes.runs(s.starts, p, s.group(i), s.search_radius(p), [&](u32 first, u32 end) {
#pragma unroll 1
            for (u32 j = first; j < end; j++) interact<true>(s, arguments, i, p, j, points[j], j != i && points[j][3] > 0, sums);
        });
    }
    if (is_touched && is_cell) sums.receive(s, s.slot(i));

    bool has_moved = is_touched;
    if (is_cell && OBSERVES) {
        for (int k = 0; k < SUMS; k++) s.observed[(u64)SUMS * s.slot(i) + k] = sums.total(k) / (k < 3 ? real(s.physics.scale) : COUNTING_SCALE);
    } else if (is_cell) {
        Point next = s.is_plain ? moved_by<true>(s, i, p, sums) : moved_by<false>(s, i, p, sums);
        has_moved |= next[0] != p[0] || next[1] != p[1] || next[2] != p[2];
        if (has_lists && p[3] > 0 && has_strayed(s, p, next, anchor)) set_loose(s, i, next), has_moved = true;
        s.to[i] = next;
    }
    has_moved = __any_sync(ALL_LANES, has_moved);
    if (lane == 0 && has_lists) s.next_moved[warp] = has_moved;
    if (lane == 0 && is_touched && !OBSERVES) s.touched[warp] = 0;
}

KERNEL __launch_bounds__(THREADS, RESIDENT_BLOCKS) step_cells(const __grid_constant__ Step s, const __grid_constant__ Arguments arguments) {
    follow_closely();
    // Each stage starts where the last one ended, with what is still in the cache.
    const u32 i = (s.stage % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x) * THREADS + threadIdx.x;
    if (i - lane_index() < s.count && !s.is_halted()) step_cell(s, arguments, i);
}

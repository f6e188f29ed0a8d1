// Forces that no list holds. They are sent to their cells before the step.

// One of the `threads` that search for a loose cell, of which `abreast` share a row of boxes.
INLINE void search_for(const Step& s, const Arguments& arguments, u32 i, u32 thread, u32 threads, u32 abreast, u32 loose) {
    const Point p = s.from[i];
    const Real radius = s.search_radius(p);
    const u32 group = s.group(i);
    const Span xs = s.boxes.span(0, p[0], radius), ys = s.boxes.span(1, p[1], radius), zs = s.boxes.span(2, p[2], radius);
    auto is_near = [&](const Point& q) {
        Real d[3], reach = fmin(s.half(p) + s.half(q), real(s.physics.cutoff)) * (Real)1.0001;
        return s.boxes.offset<PERIODIC>(p, q, d) < reach * reach;
    };
    Sums own = {};
    for (u32 row = thread / abreast; row < ys.count * zs.count; row += threads / abreast) {
        s.boxes.row_runs(s.starts, s.boxes.row(group, ys.first + row % ys.count, zs.first + row / ys.count), xs, [&](u32 first, u32 end) {
            for (u32 j = first + thread % abreast; j < end; j += abreast) {
                const Point q = s.from[j];
                if (q[3] < 0 || !is_near(q)) continue;
                Sums theirs = {};
                interact<true>(s, arguments, i, p, j, q, true, own);
                interact<true>(s, arguments, j, q, i, p, true, theirs);
                theirs.send(s, s.slot(j));
            }
        });
    }
    for (u32 n = thread; n < loose; n += 4 * threads) {
        // Four at a time, so that their loads are in flight together.
        u32 near = 0;
#pragma unroll
        for (int k = 0; k < 4; k++) near |= is_near(s.from[s.loose[min(n + k * threads, loose - 1)]]) << k;
        for (; near; near &= near - 1) {
            u32 place = n + (__ffs(near) - 1) * threads, j = place < loose ? s.loose[place] : i;
            if (j != i && s.group(j) == group) interact<true>(s, arguments, i, p, j, s.from[j], true, own);
        }
    }
    own.send(s, s.slot(i));
}

// Loose cells are the giants, and those that have strayed since the sort. Each searches the boxes, and gives
// its partners their share. A stray takes a block, and the giants share out all of them.
KERNEL __launch_bounds__(128) loose_forces(const __grid_constant__ Step s, const __grid_constant__ Arguments arguments) {
    follow_closely();
    if (s.is_halted()) return;
    const u32 loose = s.control->loose, team = max(gridDim.x / max(s.giants, 1u), 1u), teams = gridDim.x / team;
    for (u32 n = blockIdx.x / team; n < s.giants && blockIdx.x < team * teams; n += teams)
        search_for(s, arguments, s.loose[n], blockIdx.x % team * 128 + threadIdx.x, team * 128, 16, loose);
    for (u32 n = s.giants + blockIdx.x; n < loose; n += gridDim.x) search_for(s, arguments, s.loose[n], threadIdx.x, 128, 8, loose);
}

// Its ends are tags, which stay with cells as they are reordered. A broken one has no stiffness.
struct Link {
    u32 tags[2];
    double stiffness, rest, breaking;
};

// Leaves one more than each tag's slot.
KERNEL locate_tags(const u32* tags, u32 count, u32* slots) {
    u32 i = thread_index();
    if (i < count && tags[i]) slots[tags[i]] = i + 1;
}

KERNEL bond_forces(const __grid_constant__ Step s, const Point* kept, const u32* slots, Link* links, u32 count) {
    follow_closely();
    if (thread_index() >= count || s.is_halted()) return;
    Link& link = links[thread_index()];
    const u32 i = slots[link.tags[0]] - 1, j = slots[link.tags[1]] - 1;
    if (i == ~0u || j == ~0u || link.stiffness == 0) return;
    Real d[3], square = s.boxes.offset<PERIODIC>(kept[i], kept[j], d), r = sqrt(square), length = r;
    if (r > link.breaking) {
        if (!OBSERVES) link.stiffness = 0, s.touched[i >> 5] = s.touched[j >> 5] = 1;
        return;
    }
    if (square < COINCIDENT) hashed_direction(s, i, j, d), length = 1;
    Real force = mul((Real)link.stiffness, (Real)link.rest - r), per_length = mul(force, real(s.physics.scale)) / length;
    if (!(fabs(force) < real(s.physics.limit))) return s.fail(s.ids[i] < s.ids[j] ? i : j);
    Sums own = {}, theirs = {};
    for (int k = 0; k < 3; k++) own.add(k, per_length, d[k]), theirs.add(k, -per_length, d[k]);
    own.send(s, i), theirs.send(s, j);
}

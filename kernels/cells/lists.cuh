// Verlet lists, for cells that are sorted into boxes.
//
// An entry is 16 bits: a page, which is one of the nine rows of boxes around the cell, and an offset from
// the warp's lowest cell there. A warp whose lists do not fit searches the boxes at each step instead.
// A warp's header has a word for each lane: the pages' bases, the longest list's length, and
// from the middle on the pages' ends. Padding points at a loose cell just past the last.
constexpr u32 PAGE = 4096, PAGES = 9, LENGTH_LANE = 9, PADDING_PAGE = 15, ENDS_LANE = 16, NO_LISTS = ~0u;
// The candidates whose loads are in flight together.
constexpr int AHEAD = 2;

INLINE u32 ticks(const Step& s, Real x) { return (u32)(i64)floor(x * real(s.reach.ticks)); }

// Where a cell was sorted, in ten bits for each axis. It repeats, but a cell is loose before that matters.
INLINE u32 anchor_of(const Step& s, const Point& p) {
    return (ticks(s, p[0]) & 1023) | (ticks(s, p[1]) & 1023) << 10 | (ticks(s, p[2]) & 1023) << 20;
}

INLINE bool has_strayed(const Step& s, const Point& from, const Point& to, u32 anchor) {
    int away = 0;
    Real stride = 0;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        int along = (int)((ticks(s, to[k]) - (anchor >> 10 * k)) << 22) >> 22;
        away += along * along, stride = fmax(stride, fabs(to[k] - from[k]));
    }
    return away > real(s.reach.allowed_ticks) || stride > 2 * real(s.reach.allowance);
}

// Takes a cell out of the lists. With too many loose cells it is time to sort again.
INLINE void set_loose(const Step& s, u32 i, Point& p) {
    p[3] = -p[3];
    if (*(volatile u32*)&s.control->loose > s.loose_limit) return;
    u32 place = atomicAdd(&s.control->loose, 1u);
    if (place < s.loose_limit) s.loose[place] = i;
    else s.control->halted = s.stage + 1;
}

KERNEL release_giants(const __grid_constant__ Step s) {
    u32 i = thread_index();
    if (i < s.count && s.from[i][3] > real(s.reach.giant)) set_loose(s, i, s.from[i]);
}

KERNEL __launch_bounds__(THREADS) build_lists(const __grid_constant__ Step s) {
    follow_closely();
    u16* staged = (u16*)dynamic_shared() + threadIdx.x;
    const u32 i = thread_index(), lane = lane_index(), capacity = 4 * s.list_packs;
    if (i - lane >= s.count) return;
    if (i == 0) s.from[s.count] = s.to[s.count] = {{(Real)1e9, (Real)1e9, (Real)1e9, (Real)-1}};
    const Point* points = s.from;
    const Point p = points[min(i, s.count - 1)];
    const bool is_listed = i < s.count && p[3] > 0 && capacity > 0;
    if (i < s.count) s.anchors[i] = anchor_of(s, p);

    const Real skin = real(s.reach.skin), farthest = real(s.physics.cutoff) + skin, own_reach = s.half(p) + real(s.physics.half[1]) + skin;
    const Real radius = fmin(s.half(p) + real(s.reach.half) + skin, farthest);
    const u32 group = s.group(min(i, s.count - 1));
    // Pages go by the cell's own box, so that they mean the same for the whole warp.
    Span wanted[2];
    int firsts[2];
    bool fits = capacity > 0;
#pragma unroll
    for (int k = 0; k < 2; k++) {
        bool is_thin = s.boxes.counts[k + 1] < 3;
        wanted[k] = is_thin ? Span{0, (int)s.boxes.counts[k + 1]} : s.boxes.span(k + 1, p[k + 1], radius);
        firsts[k] = is_thin ? 0 : s.boxes.along(k + 1, p[k + 1]) - 1;
        fits &= !is_listed || (wanted[k].first >= firsts[k] && wanted[k].first + wanted[k].count <= firsts[k] + 3);
    }
    // A row that is off to the side needs only part of its length. These are the squares of the gaps to the rows.
    Real gaps[2][3] = {};
#pragma unroll
    for (int k = 0; k < 2; k++) {
        Real at = (p[k + 1] - real(s.boxes.origin[k + 1])) * real(s.boxes.scale[k + 1]), doubt = fma(fabs(at), (Real)1e-6, (Real)1e-3);
        Real edge = s.boxes.counts[k + 1] < 3 ? 0 : 1 / real(s.boxes.scale[k + 1]), share = at - floor(at);
        Real below = fmax(share - doubt, (Real)0) * edge, above = fmax(1 - share - doubt, (Real)0) * edge;
        gaps[k][0] = below * below, gaps[k][2] = above * above;
    }
    const u32 nx = s.boxes.counts[0];

    u32 header = s.count - PADDING_PAGE * PAGE, found = 0;
#pragma unroll 1
    for (int z = 0; z < 3; z++) {
        const Real room = radius * radius - (z == 0 ? gaps[1][0] : z == 2 ? gaps[1][2] : 0);
        const bool is_wanted = is_listed && (u32)(firsts[1] + z - wanted[1].first) < wanted[1].count;
        u32 first[3] = {}, end[3] = {}, wrapped_first[3] = {}, wrapped_end[3] = {};
#pragma unroll
        for (int y = 0; y < 3; y++) {
            const Real left = room - gaps[0][y];
            if (!(is_wanted && (u32)(firsts[0] + y - wanted[0].first) < wanted[0].count && left > 0)) continue;
            const Span xs = s.boxes.span(0, p[0], left * inverse_root(left));
            const u32 row = s.boxes.row(group, firsts[0] + y, firsts[1] + z), x_first = s.boxes.wrap(0, xs.first), x_end = x_first + xs.count;
            first[y] = s.starts[row + x_first], end[y] = s.starts[row + min(x_end, nx)];
            if (x_end > nx) wrapped_first[y] = s.starts[row], wrapped_end[y] = s.starts[row + x_end - nx];
        }
#pragma unroll
        for (int y = 0; y < 3; y++) {
            const u32 page = 3 * z + y, top = warp_max(end[y]);
            u32 base = min(warp_min(wrapped_end[y] ? wrapped_first[y] : end[y] ? first[y] : ~0u), top);
            fits &= top - base <= PAGE;
            base -= page * PAGE;
            header = lane == page ? base : lane == ENDS_LANE + page ? top : header;
            auto scan = [&](u32 first, u32 end) {
                const Point* candidates = points + first;
#pragma unroll 1
                for (u32 entry = first - base, last = end - base; entry < last; entry += AHEAD, candidates += AHEAD) {
                    Point q[AHEAD];
#pragma unroll
                    for (int k = 0; k < AHEAD; k++) q[k] = read_only(candidates + (k > 0 && entry + k < last ? k : 0));
#pragma unroll
                    for (int k = 0; k < AHEAD; k++) {
                        Real d[3], reach = fmin(fma(q[k][3], real(s.physics.half[0]), own_reach), farthest);
                        bool is_near = (s.boxes.offset<PERIODIC>(p, q[k], d) < reach * reach) & (entry + k != i - base) & (k == 0 || entry + k < last);
                        if (is_near) staged[found * THREADS] = entry + k;
                        found += is_near;
                    }
                    found = min(found, capacity + 1);
                }
            };
            scan(first[y], end[y]);
            if (wrapped_end[y]) scan(wrapped_first[y], wrapped_end[y]);
        }
    }
    const u32 longest = warp_max(found), packs = __any_sync(ALL_LANES, !fits) || longest > capacity ? NO_LISTS : (longest + 3) / 4;
    if (lane == 0 && longest > capacity) atomicAdd(&s.control->overfull_warps, 1u);
    s.headers[i] = lane != LENGTH_LANE ? header : packs == NO_LISTS ? NO_LISTS : longest;
    if (packs == NO_LISTS) return;
    auto entry = [&](u32 n) { return n < found ? (u32)staged[n * THREADS] : PADDING_PAGE * PAGE; };
    for (u32 pack = 0; pack < packs; pack++)
        s.entries[(u64)(i - lane) * s.list_packs + 32 * pack + lane] = {
            {entry(4 * pack) | entry(4 * pack + 1) << 16, entry(4 * pack + 2) | entry(4 * pack + 3) << 16}};
}

// The potential and field at scattered targets. A lane owns one, and a warp 32 that are next to each
// other in cell order. The output is every potential, then every field, in the targets' own order.

// From the lattice: the potential, and minus its gradient.
INLINE void interpolate(const Frame& frame, const Level& level, const real* potentials, const double (&position)[3], real (&result)[4]) {
    int first[3];
    real weights[3][ORDER], slopes[3][ORDER];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        double node = frame.node(axis, position), whole = floor(node);
        first[axis] = (int)whole - ORDER / 2 + 1 - level.first[axis];
        spline((real)(node - whole), weights[axis], slopes[axis]);
    }
    auto index = [&](int axis, int n) { return wraps(axis) ? wrapped(first[axis] + n, level.counts[axis]) : first[axis] + n; };
    int along_line[ORDER];
#pragma unroll
    for (int k = 0; k < ORDER; k++) along_line[k] = index(2, k);
    real sums[4] = {};
#pragma unroll 1
    for (int i = 0; i < ORDER; i++) {
        real value = 0, along_y = 0, along_z = 0, weight = 0, slope = 0;
#pragma unroll
        for (int j = 0; j < ORDER; j++) {
            const real* line = potentials + level.index(index(0, i), index(1, j), 0);
            real on_line = 0, slope_on_line = 0;
#pragma unroll
            for (int k = 0; k < ORDER; k++) on_line += weights[2][k] * line[along_line[k]], slope_on_line += slopes[2][k] * line[along_line[k]];
            value += weights[1][j] * on_line, along_y += slopes[1][j] * on_line, along_z += weights[1][j] * slope_on_line;
            // Picked by comparison: indexing by `i` would move the arrays out of registers.
            if (j == i) weight = weights[0][j], slope = slopes[0][j];
        }
        sums[0] += weight * value, sums[1] += slope * value, sums[2] += weight * along_y, sums[3] += weight * along_z;
    }
    result[0] = sums[0];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        result[axis + 1] = -(sums[1] * (real)frame.duals[0][axis] + sums[2] * (real)frame.duals[1][axis] + sums[3] * (real)frame.duals[2][axis]);
    }
}

INLINE void add_pair(const Nearby& target, const Nearby& source, const ShortRange& range, real (&sums)[4]) {
    real dx = target[0] - source[0], dy = target[1] - source[1], dz = target[2] - source[2];
    real squared = at_most_one(dx * dx + dy * dy + dz * dz), term = range.polynomial[DEGREE], slope = 0;
#pragma unroll
    for (int power = DEGREE - 1; power >= 0; power--) {
        slope = power == DEGREE - 1 ? term : slope * squared + term;
        term = term * squared + range.polynomial[power];
    }
    real direct, direct_push;
    range.direct.at(squared, direct, direct_push);
    // Past the cutoff the two parts cancel only to rounding, which a long arm would magnify.
    real charge = squared < 1 ? source[3] : 0, push = charge * (direct_push - 2 * slope);
    sums[0] += charge * (direct + term), sums[1] += push * dx, sums[2] += push * dy, sums[3] += push * dz;
}

KERNEL __launch_bounds__(32 * WARPS) point_potentials(const __grid_constant__ Frame frame, const __grid_constant__ Cells cells,
        const u32* __restrict__ starts, const Site* __restrict__ sites, double cutoff, const __grid_constant__ Polynomial polynomial,
        const __grid_constant__ Direct<real> direct, Level level, const real* __restrict__ potentials, const double* __restrict__ targets, const u32* __restrict__ keys,
        const u32* __restrict__ order, u32 count, real* __restrict__ values) {
    const ShortRange range = {cutoff, polynomial.of_power, direct};
    constexpr int CAPACITY = 128;
    __shared__ Nearby lists[WARPS][CAPACITY];
    Nearby* list = lists[warp_index()];

    bool present = thread_index() < count;
    u64 index = order[present ? thread_index() : 0];
    double position[3] = {targets[3 * index], targets[3 * index + 1], targets[3 * index + 2]};
    frame.wrap(position);
    u32 key = keys[index];
    real per_cutoff = (real)(1 / range.cutoff), near[4] = {};

    // Lanes whose targets are far apart take turns, so that the box around each group stays small.
    for (u32 waiting = __ballot_sync(ALL_LANES, present); waiting;) {
        int leader = __ffs(waiting) - 1;
        u32 first_key = __shfl_sync(ALL_LANES, key, leader);
        bool member = (waiting >> lane_index() & 1) && key - first_key < GROUP_CELLS && key / cells.counts[2] == first_key / cells.counts[2];
        waiting &= ~__ballot_sync(ALL_LANES, member);

        double centre[3], half[3];
        real half_in_cutoffs[3], sums[4] = {};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double leading = __shfl_sync(ALL_LANES, position[axis], leader), own = member ? position[axis] : leading;
            double low = warp_min(own), high = warp_max(own);
            centre[axis] = 0.5 * (low + high), half[axis] = 0.5 * (high - low), half_in_cutoffs[axis] = (real)half[axis] * per_cutoff;
        }
        Nearby target = relative({{position[0], position[1], position[2], 0}}, centre, per_cutoff);
        int listed = 0;
        auto add_listed = [&] {
            __syncwarp();
#pragma unroll 4
            for (int entry = 0; entry < listed; entry++) {
                Nearby source = list[entry];
                add_pair(target, source, range, sums);
            }
            listed = 0;
            __syncwarp();
        };
        Sources{frame, cells, starts, sites}.near(centre, half, range.cutoff, [&](const Site& site, bool valid) {
            Nearby source = relative(site, centre, per_cutoff);
            real gap = 0;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) gap += gap_squared(source[axis], half_in_cutoffs[axis]);
            u32 ballot = __ballot_sync(ALL_LANES, valid && gap < 1);
            if (valid && gap < 1) list[listed + lane_rank(ballot)] = source;
            listed += __popc(ballot);
            if (listed > CAPACITY - 32) add_listed();
        });
        add_listed();
#pragma unroll
        for (int k = 0; k < 4; k++) near[k] = member ? sums[k] : near[k];
    }
    if (!present) return;
    real far[4];
    interpolate(frame, level, potentials, position, far);
    values[index] = far[0] + near[0] * direct.amplitude;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) values[count + 3 * index + axis] = far[axis + 1] + near[axis + 1] * direct.amplitude * per_cutoff;
}

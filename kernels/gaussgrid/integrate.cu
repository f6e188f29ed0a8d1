// The tasks' moments of the potential on each tile, as a product of matrices: for each two planes and each power of
// z, the potential (16×16) times the z factors of eight tasks (16×8). The tiles' shares add up in fixed point.
// Needs terms.cuh, plan.cuh and tile.cuh.

struct Lane {
    static INLINE int y(int) { return group(); }
    static INLINE int z(int at) { return 4 * at + member(); }
};

// Finds each level's largest potential, and zeroes the moments.
KERNEL survey(const __grid_constant__ Plan plan, const double* __restrict__ grids, u64* largest, u64* moments, u64 count) {
    const Level& level = plan.levels[blockIdx.y];
    const u64 points = (u64)level.counts[0] * level.counts[1] * level.counts[2], threads = (u64)gridDim.x * blockDim.x;
    // Without its sign a double sorts as its bits do, and one that is no number comes last.
    u64 most = 0;
    for (u64 point = thread_index(); point < points; point += threads)
        most = max(most, (u64)__double_as_longlong(grids[level.first_point + point]) << 1 >> 1);
    for (u64 index = blockIdx.y * threads + thread_index(); index < count; index += threads * gridDim.y) moments[index] = 0;
    most = warp_max(most);
    if (lane_index() == 0 && most > largest[blockIdx.y]) atomicMax(largest + blockIdx.y, most);
}

// Halves the lane's values: it keeps one half, summed with the same of the lane that differs in `bit`.
template <int COUNT> INLINE void fold(double* values, int bit) {
    const bool upper = lane_index() & bit;
    unrolled<COUNT>([&](int at) {
        const double kept = upper ? values[COUNT + at] : values[at], given = upper ? values[at] : values[COUNT + at];
        values[at] = kept + __shfl_xor_sync(ALL_LANES, given, bit);
    });
}

// For each warp, the factors along x and then the variables, by plane and pair of tasks.
__shared__ Pack<double, 2> planes_of[4][2][8][4];

// A lane gives the z factors of the task that is its group, and gets the sums of two tasks at the y that is its group.
template <int DEGREE> INLINE void gather_products(const double (&potential)[8][4], const Segment& segment, u64* moments) {
    constexpr bool FLAT = DEGREE <= 6;
    auto &along_x = planes_of[warp_index()][0], &x = planes_of[warp_index()][1];
#pragma unroll 1
    for (int first = segment.first; first < segment.end; first += 8) {
        const int last = segment.end - 1, given = min(first + group(), last);
        const int entries[2] = {min(first + 2 * member(), last), min(first + 2 * member() + 1, last)};
        double along_z[4], z[4], along_y[2], y[2], pending[8] = {};
        unrolled<4>([&](int at) { along_z[at] = segment.factor(2, given, Lane::z(at)), z[at] = segment.variable(2, given, Lane::z(at)); });
        Pack<double, 2> own, own_x;
        unrolled<2>([&](int task) {
            own[task] = segment.factor(0, entries[task], group()), own_x[task] = segment.variable(0, entries[task], group());
            y[task] = segment.variable(1, entries[task], group());
            along_y[task] = segment.factor(1, entries[task], group()) * segment.stage.scale[entries[task]];
        });
        along_x[group()][member()] = own, x[group()][member()] = own_x;
        // Four moments of two tasks are summed over y at once, and each lane of the eight ends with one.
        const int finished = first + 2 * member() + lane_index() / 16;
        u64* target = moments + segment.stage.first_term[min(finished, last)] + group() % 4;
        repeat<DEGREE + 1, FLAT>([&](int k) {
            double sums[2][DEGREE + 1];
            // After the first turn this only keeps the compiler from holding all planes in registers.
            __syncwarp();
            unrolled<4>([&](int two) {
                double planes[4] = {};
                multiply_add(planes, potential[2 * two], potential[2 * two + 1], along_z);
                unrolled<4>([&](int at) {
                    const int plane = 2 * two + at / 2, task = at % 2;
                    const Pack<double, 2> factors = along_x[plane][member()], variables = x[plane][member()];
                    double value = planes[at], by = factors[task];
                    repeat<DEGREE + 1, FLAT>([&](int i) {
                        if (i + k > DEGREE) return;
                        sums[task][i] = plane ? fma(value, by, sums[task][i]) : value * by;
                        value *= by, by = variables[task];
                    });
                });
            });
            repeat<DEGREE + 1, FLAT>([&](int i) {
                if (i + k > DEGREE) return;
                double values[2] = {sums[0][i] * along_y[0], sums[1][i] * along_y[1]};
                repeat<DEGREE + 1, FLAT>([&](int j) {
                    if (i + j + k > DEGREE) return;
                    const int term = slot(DEGREE, i, j, k);
                    unrolled<2>([&](int task) { pending[4 * task + term % 4] = values[task], values[task] *= y[task]; });
                    if (term % 4 != 3 && term != terms(DEGREE) - 1) return;
                    fold<4>(pending, 16), fold<2>(pending, 8), fold<1>(pending, 4);
                    if (finished <= last && group() % 4 <= term % 4) atomicAdd(target + term / 4 * 4, (u64)__double2ll_rn(pending[0]));
                    unrolled<8>([&](int at) { pending[at] = 0; });
                });
            });
            unrolled<4>([&](int at) { along_z[at] *= z[at]; });
        });
        __syncwarp();
    }
}

INLINE void gather_directly(const double (&potential)[8][4], const Segment& segment, int entry, int degree,
                            const Footprint& footprint, u64* own) {
    double values[8][4];
    unrolled<32>([&](int at) {
        values[at / 4][at % 4] = potential[at / 4][at % 4] * footprint.weight(segment, at / 4, Lane::y(at % 4), Lane::z(at % 4));
    });
    for (int k = 0; k <= degree; k++) {
        double planes[8] = {};
        unrolled<32>([&](int at) {
            planes[at / 4] += values[at / 4][at % 4], values[at / 4][at % 4] *= segment.variable(2, entry, Lane::z(at % 4));
        });
        for (int i = 0; i + k <= degree; i++) {
            double line = 0;
            unrolled<8>([&](int x) { line += planes[x], planes[x] *= segment.variable(0, entry, x); });
            line += __shfl_xor_sync(ALL_LANES, line, 1), line += __shfl_xor_sync(ALL_LANES, line, 2);
            line *= segment.stage.scale[entry];
            for (int j = 0; i + j + k <= degree; j++, own++, line *= segment.variable(1, entry, group())) {
                double sum = line;
                unrolled<3>([&](int step) { sum += __shfl_xor_sync(ALL_LANES, sum, 4 << step); });
                if (lane_index() == 0) atomicAdd(own, (u64)__double2ll_rn(sum));
            }
        }
    }
}

KERNEL __launch_bounds__(128, 3) integrate(const __grid_constant__ Plan plan, const Chunk* chunks, u32 kind,
                                           const double* __restrict__ grids, const u64* largest, u64* moments) {
    const Chunk chunk = chunks[blockIdx.x];
    const Level& level = plan.levels[chunk.level];
    double potential[8][4];
    unrolled<32>([&](int at) {
        const i64 point = chunk.point(level, at / 4, Lane::y(at % 4), Lane::z(at % 4));
        potential[at / 4][at % 4] = point < 0 ? 0 : grids[point];
    });
    walk(
        plan, chunk, kind, [&](Stage& stage, const Run& run) { stage.scale[lane_index()] = 1 / run.unit(largest[chunk.level]); },
        [&](const Segment& segment, int degree) {
#define CASE(n) \
    if (degree == n) return gather_products<n>(potential, segment, moments);
            DEGREES
#undef CASE
        },
        [&](const Segment& segment, int entry, int degree, const Footprint& footprint) {
            gather_directly(potential, segment, entry, degree, footprint, moments + segment.stage.first_term[entry]);
        },
        [&](double change) { tilt<Lane>(potential, level, change); });
}

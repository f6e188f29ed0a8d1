// What collocation and integration share: a warp's walk along a tile's list, 32 entries at a time.
//
// A tile has 8×8×16 points, and a lane holds 32 of them: all eight x, for four pairs of y and z.
// DEGREES lists the degrees that matrix products serve, as CASE(n). DIRECT says that some tasks need an exponential
// at each point, SKEWED that the cell is, and TENSOR_CORES that those may be used.

struct Chunk {
    u32 level;
    int origin[3];
    u32 entries[2], part, parts, first_partial;

    // A point's place in the buffer of all levels, or −1 if the tile reaches beyond the grid there.
    INLINE i64 point(const Level& own, int x, int y, int z) const {
        x += origin[0], y += origin[1], z += origin[2];
        if (x >= own.counts[0] || y >= own.counts[1] || z >= own.counts[2]) return -1;
        return own.first_point + ((i64)x * own.counts[1] + y) * own.counts[2] + z;
    }
};

// A lane is in one of eight groups, and has one of four places in it.
INLINE int group() { return lane_index() >> 2; }
INLINE int member() { return lane_index() & 3; }
INLINE constexpr double middle(int axis) { return (tile_size(axis) - 1) / 2.0; }

// Adds a 16×4 matrix times a 4×8 one to `sum`. A lane gives A[group][member], A[group + 8][member] and
// B[member][group], and holds the columns 2·member and 2·member + 1 of the rows group and group + 8.
INLINE void multiply_add(double (&sum)[4], double upper, double lower, double right) {
#if TENSOR_CORES && __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
                 : "d"(upper), "d"(lower), "d"(right));
#else
    __shared__ Pack<double, 4> operands[4][3][8];
    auto& own = operands[warp_index()];
    own[0][group()][member()] = upper, own[1][group()][member()] = lower, own[2][group()][member()] = right;
    __syncwarp();
    unrolled<4>([&](int at) {
        const Pack<double, 4> row = own[at / 2][group()], column = own[2][2 * member() + at % 2];
        unrolled<4>([&](int k) { sum[at] = fma(row[k], column[k], sum[at]); });
    });
    __syncwarp();
#endif
}

// Four such products, which Hopper takes as one.
INLINE void multiply_add(double (&sum)[4], const double (&upper)[4], const double (&lower)[4], const double (&right)[4]) {
#if TENSOR_CORES && __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                 : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
                 : "d"(upper[0]), "d"(lower[0]), "d"(upper[1]), "d"(lower[1]), "d"(upper[2]), "d"(lower[2]), "d"(upper[3]), "d"(lower[3]),
                   "d"(right[0]), "d"(right[1]), "d"(right[2]), "d"(right[3]));
#else
    unrolled<4>([&](int at) { multiply_add(sum, upper[at], lower[at], right[at]); });
#endif
}

__shared__ double roots_of_two[64];

// e^(FACTOR·x), for a product below 700. It stops falling at −700. The table halves the work of `exp`.
template <int FACTOR> INLINE double exponential(double x) {
    constexpr double LN_2[2] = {0.693359375, -2.1219444005469058e-4}, ROUNDER = 0x1.8p52, F = FACTOR;
    if (FACTOR < 0 ? x > -700 / F : x < -700 / F) x = -700 / F;
    const double biased = fma(x, F * 64 * 1.4426950408889634, ROUNDER), steps = biased - ROUNDER;
    const double rest = fma(steps, -LN_2[1] / 64 / F, fma(steps, -LN_2[0] / 64 / F, x));
    const int whole = (int)__double_as_longlong(biased);
    const double power = __longlong_as_double(__double_as_longlong(roots_of_two[whole & 63]) + (i64)((u64)(whole >> 6) << 52));
    double series = fma(rest, F * F * F * F * F / 120, F * F * F * F / 24);
    series = fma(fma(fma(fma(series, rest, F * F * F / 6), rest, F * F / 2), rest, F), rest, 1.0);
    return power * series;
}

// A warp's entries, as a lane left each for the others.
struct Stage {
    // The variable w along each axis at the tile's first point, and its step.
    double start[3][32], step[3][32];
#if SKEWED
    // The exponent along each axis is base + δ·(slope + δ·curve), where δ counts from the tile's middle.
    double base[32], slope[3][32];
#endif
    // What takes its moments to fixed point.
    double scale[32];
    u32 first_term[32];
};

// Entries of a stage that are of one class.
struct Segment {
    const Stage& stage;
    int first, end;
    // The window, from the tile's first point.
    int low[3], high[3];
    double curve[3];

    INLINE double variable(int axis, int entry, int index) const {
        return fma((double)index, stage.step[axis][entry], stage.start[axis][entry]);
    }
    INLINE bool holds(int axis, int index) const { return index >= low[axis] && index < high[axis]; }

    INLINE double factor(int axis, int entry, int index) const {
#if SKEWED
        const double step = index - middle(axis);
        const double value = exponential<1>(fma(step, fma(step, curve[axis], stage.slope[axis][entry]), stage.base[entry]));
#else
        const double w = variable(axis, entry, index), value = exponential<-4>(w * w);
#endif
        return holds(axis, index) ? value : 0;
    }
};

// An entry's task, and the steps from its centre to the tile's first point.
INLINE u32 decode(const Plan& plan, const Level& level, const Chunk& chunk, u32 entry, Task& task, double* low) {
    int image[3];
    unrolled<3>([&](int k) { image[2 - k] = (int)(entry % plan.span) - (int)plan.span / 2, entry /= plan.span; });
    task = plan.tasks[entry];
    unrolled<3>([&](int k) { low[k] = (double)(chunk.origin[k] - image[k] * level.full[k]) - task.centre[k]; });
    return entry;
}

// A task that takes an exponential at each point, and only the points of its footprint.
struct Footprint {
    const Level& level;
    double low[3], exponent, limit;
    bool rounded;

    INLINE Footprint(const Plan& plan, const Level& level, const Chunk& chunk, u32 entry) : level(level) {
        Task task;
        const double radius = plan.radii[decode(plan, level, chunk, entry, task, low)];
        exponent = plan.runs[task.run].exponent, rounded = plan.runs[task.run].rounded;
        limit = rounded ? level.rounded(radius) : radius, limit *= limit;
    }

    INLINE double weight(const Segment& segment, int x, int y, int z) const {
        const double steps[3] = {low[0] + x, low[1] + y, low[2] + z}, square = level.square(steps);
        bool inside = rounded || square <= limit;
        if (rounded) {
            // CP2K counts steps from the nearest face of the grid cell that holds the centre.
            double rest = limit;
            unrolled<3>([&](int turn) {
                const double corner = ceil(steps[2 - turn]), outward = corner > 0 ? corner - 1 : -corner;
                const double nearly = (outward - 1e-8) * level.planes[2 - turn], whole = outward * level.planes[2 - turn];
                inside &= outward == 0 || nearly * nearly <= rest;
                rest -= mul(whole, whole);
            });
        }
        inside &= segment.holds(0, x) && segment.holds(1, y) && segment.holds(2, z);
        return inside ? exponential<-1>(exponent * square) : 0;
    }
};

// Multiplies a lane's values by what a skewed Gaussian has beyond its three factors. `Lane` gives their y and z.
template <class Lane> INLINE void tilt(double (&values)[8][4], const Level& level, double exponent) {
    unrolled<4>([&](int at) {
        const double y = Lane::y(at) - middle(1), z = Lane::z(at) - middle(2);
        const double slope = -2 * exponent * (level.metric[0][1] * y + level.metric[0][2] * z);
        const double ratio = exponential<1>(slope);
        double factor = exponential<1>(-2 * exponent * level.metric[1][2] * y * z - middle(0) * slope);
        unrolled<8>([&](int x) { values[x][at] *= factor, factor *= ratio; });
    });
}

// Walks the warp's share of a list. `product` gets each segment with its degree, and `direct` each entry that no
// product serves. In a skewed cell `retilt` gets each change in the exponent. `kind` is 1 with the forces' degrees.
template <class Staged, class Product, class Direct, class Retilt>
INLINE void walk(const Plan& plan, const Chunk& chunk, u32 kind, Staged staged, Product product, Direct direct, Retilt retilt) {
    __shared__ Stage stages[4];
    if (threadIdx.x < 64) roots_of_two[threadIdx.x] = exp2(threadIdx.x / 64.0);
    __syncthreads();
    Stage& stage = stages[warp_index()];
    const Level& level = plan.levels[chunk.level];
    const int lane = lane_index();
    double tilted = 0;
    for (u32 first = chunk.entries[0] + 32 * (4 * chunk.part + warp_index()); first < chunk.entries[1]; first += 128 * chunk.parts) {
        const int count = min(32u, chunk.entries[1] - first);
        const u32 entry = plan.entries[first + min(lane, count - 1)];
        Task task;
        double low[3];
        decode(plan, level, chunk, entry, task, low);
        const Run& own = plan.runs[task.run];
        const u32 like = lane < count ? own.like : ~0u, number = task.run;
        stage.first_term[lane] = own.first_term[kind] + task.rank * terms(own.degree + kind * FORCE_DEGREES);
        staged(stage, own);
        unrolled<3>([&](int k) {
            const double step = level.planes[k] * own.root;
            stage.start[k][lane] = low[k] * step, stage.step[k][lane] = step, low[k] += middle(k);
        });
#if SKEWED
        stage.base[lane] = own.exponent * level.square(low) * (-1.0 / 3);
        unrolled<3>([&](int k) { stage.slope[k][lane] = -2 * own.exponent * level.pull(k, low); });
#endif
        __syncwarp();
        for (int start = 0, end; start < count; start = end) {
            const Run& run = plan.runs[__shfl_sync(ALL_LANES, number, start)];
            end = start + __popc(__ballot_sync(ALL_LANES, like == run.like));
            Segment segment = {stage, start, end};
            unrolled<3>([&](int k) {
                segment.low[k] = run.window[0][k] - chunk.origin[k], segment.high[k] = run.window[1][k] - chunk.origin[k];
                segment.curve[k] = SKEWED ? -run.exponent * level.metric[k][k] : 0;
            });
            const bool is_direct = DIRECT && run.direct;
            if (const double exponent = is_direct ? 0 : run.exponent; SKEWED && exponent != tilted)
                retilt(exponent - tilted), tilted = exponent;
            const int degree = run.degree + kind * FORCE_DEGREES;
            if (is_direct)
                for (int index = start; index < end; index++)
                    direct(segment, index, degree, Footprint(plan, level, chunk, __shfl_sync(ALL_LANES, entry, index)));
            else
                product(segment, degree);
        }
        __syncwarp();
    }
    if (SKEWED && tilted != 0) retilt(-tilted);
}

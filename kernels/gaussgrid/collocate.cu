// Sums the tasks' polynomials times their Gaussians on each tile, as a product of matrices: for each plane x and
// each power of z, the z factors of four tasks (16×4) times all the rest of them (4×8).
// Needs terms.cuh, plan.cuh and tile.cuh.

struct Lane {
    static INLINE int y(int at) { return 2 * member() + at % 2; }
    static INLINE int z(int at) { return group() + at / 2 * 8; }
};

// A lane works out one task, which is its place in the group, at the index that is its group.
template <int DEGREE> INLINE void add_products(double (&sums)[8][4], const Segment& segment, const double* coefficients) {
    constexpr bool FLAT = DEGREE <= 6;
#pragma unroll 1
    for (int first = segment.first; first < segment.end; first += 4) {
        const int entry = min(first + member(), segment.end - 1), index = group();
        const double* own = coefficients + segment.stage.first_term[entry];
        const double own_x = segment.factor(0, entry, index), y = segment.variable(1, entry, index);
        const double along_y = first + member() < segment.end ? segment.factor(1, entry, index) : 0;
        double along_x[8], x[8], along_z[2], z[2];
        unrolled<2>([&](int half) {
            along_z[half] = segment.factor(2, entry, index + 8 * half), z[half] = segment.variable(2, entry, index + 8 * half);
        });
        unrolled<8>([&](int plane) {
            along_x[plane] = __shfl_sync(ALL_LANES, own_x, 4 * plane + member()), x[plane] = segment.variable(0, entry, plane);
        });
        repeat<DEGREE + 1, FLAT>([&](int k) {
            double rest[8];
            repeat<DEGREE + 1, FLAT>([&](int lower) {
                const int i = DEGREE - k - lower;
                if (i < 0) return;
                const double* line = own + slot(DEGREE, i, 0, k);
                double sum = __ldg(line + lower);
                repeat<DEGREE, FLAT>([&](int j) {
                    if (j < lower) sum = fma(sum, y, __ldg(line + lower - 1 - j));
                });
                sum *= along_y;
                unrolled<8>([&](int plane) { rest[plane] = lower ? fma(rest[plane], x[plane], sum) : sum; });
            });
            unrolled<8>([&](int plane) { multiply_add(sums[plane], along_z[0], along_z[1], rest[plane] * along_x[plane]); });
            along_z[0] *= z[0], along_z[1] *= z[1];
        });
    }
}

INLINE void add_directly(double (&sums)[8][4], const Segment& segment, int entry, int degree, const Footprint& footprint,
                         const double* own) {
    unrolled<4>([&](int at) {
        const double y = segment.variable(1, entry, Lane::y(at)), z = segment.variable(2, entry, Lane::z(at));
        double values[8] = {};
        for (int i = degree; i >= 0; i--) {
            double plane = 0;
            for (int k = degree - i; k >= 0; k--) {
                const double* line = own + slot(degree, i, 0, k);
                double sum = 0;
                for (int j = degree - i - k; j >= 0; j--) sum = fma(sum, y, line[j]);
                plane = fma(plane, z, sum);
            }
            unrolled<8>([&](int x) { values[x] = fma(values[x], segment.variable(0, entry, x), plane); });
        }
        unrolled<8>([&](int x) { sums[x][at] += values[x] * footprint.weight(segment, x, Lane::y(at), Lane::z(at)); });
    });
}

KERNEL __launch_bounds__(128, 3) collocate(const __grid_constant__ Plan plan, const Chunk* chunks, const double* coefficients,
                                           double* partials, double* grids) {
    const Chunk chunk = chunks[blockIdx.x];
    const Level& level = plan.levels[chunk.level];
    double sums[8][4] = {};
    walk(
        plan, chunk, 0,
        // Reading each sector brings the coefficients into the nearest cache, which a prefetch does not. The store only
        // keeps the reads from being dropped.
        [&](Stage& stage, const Run& run) {
            const double* own = coefficients + stage.first_term[lane_index()];
            const int last = terms(run.degree) - 1;
            double sum = 0;
            unrolled<10>([&](int at) {
                if (4 * at < last + 4) sum += __ldg(own + min(4 * at, last));
            });
            stage.scale[lane_index()] = sum;
        },
        [&](const Segment& segment, int degree) {
#define CASE(n) \
    if (degree == n) return add_products<n>(sums, segment, coefficients);
            DEGREES
#undef CASE
        },
        [&](const Segment& segment, int entry, int degree, const Footprint& footprint) {
            add_directly(sums, segment, entry, degree, footprint, coefficients + segment.stage.first_term[entry]);
        },
        // The sums are kept divided by the factor that the present tasks share.
        [&](double change) { tilt<Lane>(sums, level, -change); });

    // The warps add up in a fixed order: in each of four turns, each takes another two planes.
    __shared__ double total[8][8][17];
    unrolled<4>([&](int turn) {
        unrolled<8>([&](int x) {
            if (x / 2 == (turn + warp_index()) % 4)
                unrolled<4>([&](int at) {
                    double& own = total[x][Lane::y(at)][Lane::z(at)];
                    own = turn ? own + sums[x][at] : sums[x][at];
                });
        });
        __syncthreads();
    });
    unrolled<8>([&](int x) {
        const int y = threadIdx.x / 16, z = threadIdx.x % 16;
        if (chunk.parts > 1)
            partials[((u64)(chunk.first_partial + chunk.part) * 8 + x) * 128 + threadIdx.x] = total[x][y][z];
        else if (const i64 point = chunk.point(level, x, y, z); point >= 0)
            grids[point] = total[x][y][z];
    });
}

// Sums the chunks of each tile that has several.
KERNEL finish(const __grid_constant__ Plan plan, const Chunk* chunks, u32 first, const double* __restrict__ partials, double* grids) {
    const Chunk chunk = chunks[first + thread_index() / 1024];
    const int index = thread_index() % 1024;
    const i64 point = chunk.point(plan.levels[chunk.level], index / 128, index / 16 % 8, index % 16);
    if (point < 0) return;
    double sum = 0;
#pragma unroll 8
    for (u32 part = 0; part < chunk.parts; part++) sum += partials[(u64)(chunk.first_partial + part) * 1024 + index];
    grids[point] = sum;
}

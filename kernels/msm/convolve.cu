// Potentials from charges on each level.
//
// Below the top, the stencil is a cube of radius RADIUS that is EVEN along each axis unless the cell is
// skewed. A block owns 16 × 8·RUN lines along x, and marches along them. On each plane it adds up the four mirror images
// of every (y, z) offset, which then serve all x offsets; and each x offset's result goes to two
// planes. That is (RADIUS + 1)³ multiplications a node, and not (2·RADIUS + 1)³.
// A thread owns RUN neighbouring lines.

constexpr int WIDTH = RADIUS + 1;
constexpr int PADDED_WIDTH = (WIDTH + 3) / 4 * 4;
constexpr int WINDOW = (RUN + 2 * RADIUS + RUN - 1) / RUN; // in runs
constexpr int ROWS = 16 + 2 * RADIUS;
constexpr int COLUMNS = (7 + WINDOW) * RUN;

typedef Pack<real, RUN> Run;

struct Job {
    int level, first_x, end_x, first_y, first_z;
};

// Loads the block's part of plane x, and says whether it has any charge. The caller must meet a barrier
// after using it.
INLINE bool load_plane(Run (&plane)[ROWS][COLUMNS / RUN], const Level& level, const Job& job, int x, const real* charges) {
    bool charged = false;
    if (wraps(0)) x = wrapped(x, level.counts[0]);
    if ((u32)x < (u32)level.counts[0]) {
#pragma unroll 4
        for (int i = threadIdx.x; i < ROWS * COLUMNS; i += 128) {
            int y = job.first_y - RADIUS + i / COLUMNS, z = job.first_z - RADIUS + i % COLUMNS;
            if (wraps(1)) y = wrapped(y, level.counts[1]);
            if (wraps(2)) z = wrapped(z, level.counts[2]);
            real charge = (u32)y < (u32)level.counts[1] && (u32)z < (u32)level.counts[2] ? charges[level.index(x, y, z)] : 0;
            ((real*)plane)[i] = charge;
            charged |= charge != 0;
        }
    }
    return __syncthreads_or(charged);
}

#if EVEN
// `stencils` is [level][y offset][z offset][x offset], halved at y or z offset zero, whose mirror is itself.
KERNEL __launch_bounds__(128, RESIDENT_BLOCKS) convolve(const Job* jobs, const Level* levels, const real* __restrict__ stencils, const real* __restrict__ charges, real* potentials) {
    __shared__ Run plane[ROWS][COLUMNS / RUN];
    const Job job = jobs[blockIdx.x];
    const Level level = levels[job.level];
    const Pack<real, 4>* stencil = (const Pack<real, 4>*)(stencils + job.level * WIDTH * WIDTH * PADDED_WIDTH);
    int row = threadIdx.x >> 3, run = threadIdx.x & 7;

    // Partial sums for the planes from x - RADIUS to x + RADIUS - 1.
    Run pending[2 * RADIUS] = {};
    for (int x = job.first_x - RADIUS; x < job.end_x + RADIUS; x++) {
        Run sums[WIDTH] = {};
        if (load_plane(plane, level, job, x, charges)) {
#pragma unroll 1
            for (int j = 0; j < WIDTH; j++) {
                real folded[WINDOW * RUN];
#pragma unroll
                for (int w = 0; w < WINDOW; w++) {
                    Run above = plane[row + RADIUS + j][run + w], below = plane[row + RADIUS - j][run + w];
#pragma unroll
                    for (int r = 0; r < RUN; r++) folded[w * RUN + r] = above[r] + below[r];
                }
#pragma unroll
                for (int k = 0; k < WIDTH; k++) {
#pragma unroll
                    for (int four = 0; four < PADDED_WIDTH / 4; four++) {
                        Pack<real, 4> weights = stencil[(j * WIDTH + k) * (PADDED_WIDTH / 4) + four];
#pragma unroll
                        for (int r = 0; r < RUN; r++) {
                            real images = folded[RADIUS + r + k] + folded[RADIUS + r - k];
#pragma unroll
                            for (int i = 4 * four; i < 4 * four + 4 && i < WIDTH; i++) sums[i][r] += weights[i & 3] * images;
                        }
                    }
                }
            }
            __syncthreads();
        }
#pragma unroll
        for (int r = 0; r < RUN; r++) {
            int y = job.first_y + row, z = job.first_z + run * RUN + r;
            if (x - RADIUS >= job.first_x && y < level.counts[1] && z < level.counts[2]) {
                potentials[level.index(x - RADIUS, y, z)] = pending[0][r] + sums[RADIUS][r];
            }
#pragma unroll
            for (int m = 1; m < 2 * RADIUS; m++) pending[m - 1][r] = pending[m][r] + sums[m < RADIUS ? RADIUS - m : m - RADIUS][r];
            pending[2 * RADIUS - 1][r] = sums[RADIUS][r];
        }
    }
}
#else
// `stencils` is [level][x offset][y offset][z offset], each from -RADIUS. A job has one plane.
KERNEL __launch_bounds__(128) convolve(const Job* jobs, const Level* levels, const real* __restrict__ stencils, const real* __restrict__ charges, real* potentials) {
    constexpr int SIDE = 2 * RADIUS + 1, FOURS = (SIDE + 3) / 4;
    __shared__ Run plane[ROWS][COLUMNS / RUN];
    const Job job = jobs[blockIdx.x];
    const Level level = levels[job.level];
    const Pack<real, 4>* stencil = (const Pack<real, 4>*)stencils + job.level * SIDE * SIDE * FOURS;
    int row = threadIdx.x >> 3, run = threadIdx.x & 7;
    Run sums = {};
    for (int i = 0; i < SIDE; i++) {
        if (!load_plane(plane, level, job, job.first_x + i - RADIUS, charges)) continue;
#pragma unroll 1
        for (int j = 0; j < SIDE; j++) {
            Run line[WINDOW];
#pragma unroll
            for (int w = 0; w < WINDOW; w++) line[w] = plane[row + j][run + w];
#pragma unroll
            for (int four = 0; four < FOURS; four++) {
                Pack<real, 4> weights = stencil[(i * SIDE + j) * FOURS + four];
#pragma unroll
                for (int k = 4 * four; k < 4 * four + 4 && k < SIDE; k++) {
#pragma unroll
                    for (int r = 0; r < RUN; r++) sums[r] += weights[k & 3] * line[(r + k) / RUN][(r + k) % RUN];
                }
            }
        }
        __syncthreads();
    }
    for (int r = 0; r < RUN; r++) {
        int y = job.first_y + row, z = job.first_z + run * RUN + r;
        if (y < level.counts[1] && z < level.counts[2]) potentials[level.index(job.first_x, y, z)] = sums[r];
    }
}
#endif

// The top level, over all pairs. A warp owns one node. `table` has every offset from 1 - count to count - 1.
KERNEL convolve_top(Level level, const real* table, const real* charges, real* potentials) {
    int nx = level.counts[0], ny = level.counts[1], nz = level.counts[2], node = (int)(thread_index() >> 5);
    if (node >= nx * ny * nz) return;
    int x = node / (ny * nz), y = node / nz % ny, z = node % nz;
    real sum = 0;
    for (int across = lane_index(); across < ny * nz; across += 32) {
        int place = (y - across / nz + ny - 1) * (2 * nz - 1) + z - across % nz + nz - 1;
        for (int i = 0; i < nx; i++) {
            sum += table[(x - i + nx - 1) * (2 * ny - 1) * (2 * nz - 1) + place] * charges[level.offset + i * ny * nz + across];
        }
    }
    sum = warp_sum(sum);
    if (lane_index() == 0) potentials[level.offset + node] = sum;
}

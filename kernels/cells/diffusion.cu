// Diffusion and exchange on the voxels, with z fastest. The structs mirror `plugins/cells/src/substances`.

// One implicit sweep along an axis whose values are `stride` apart.
struct Sweep {
    // What fixed faces add to the first and the last equation.
    Both faces[2];
    // For a periodic axis, the weights of the first and the last value in the correction.
    Both closing[2];
    u32 lines, stride, length, abreast, is_periodic, padding;
};

constexpr int THREADS = 256, BATCH = 32 / sizeof(Real);

// Copies to shared memory that need not wait for each other.
#if __CUDA_ARCH__ >= 800
INLINE void copy_ahead(Real* to, const Real* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"((u32)__cvta_generic_to_shared(to)), "l"(from), "n"(sizeof(Real)));
}
INLINE void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
INLINE void copy_ahead(Real* to, const Real* from) { *to = *from; }
INLINE void finish_copies() {}
#endif

// y[k] = scales[k] * line[k] + factors[k] * y[k - STEP], where only the way forward has scales. Loads go ahead of the chain.
template <int STEP, class Gap> INLINE void substitute(Real* line, Gap gap, const Real* __restrict__ scales, int length) {
    int k = STEP > 0 ? 0 : length - 1, left = length;
    const Real* factors = scales + length + k;
    Real carried = 0;
    line += k * gap, scales += k;
#pragma unroll 1
    for (; left >= BATCH; left -= BATCH, line += BATCH * STEP * gap, scales += BATCH * STEP, factors += BATCH * STEP) {
        Real values[BATCH], weights[BATCH];
#pragma unroll
        for (int n = 0; n < BATCH; n++) values[n] = line[n * STEP * gap] * (STEP > 0 ? scales[n] : 1), weights[n] = factors[n * STEP];
#pragma unroll
        for (int n = 0; n < BATCH; n++) line[n * STEP * gap] = carried = fma(weights[n], carried, values[n]);
    }
    for (; left > 0; left--, line += STEP * gap, scales += STEP, factors += STEP) *line = carried = fma(*factors, carried, *line * (STEP > 0 ? *scales : 1));
}

// Thomas's method. It gives the amount of the periodic correction.
template <class Gap> INLINE Real solve(const Sweep& s, Real* line, Gap gap, const Real* __restrict__ coefficients) {
    Real& last = line[((int)s.length - 1) * gap];
    line[0] += real(s.faces[0]), last += real(s.faces[1]);
    substitute<1>(line, gap, coefficients, s.length);
    substitute<-1>(line, gap, coefficients, s.length);
    return real(s.closing[0]) * line[0] + real(s.closing[1]) * last;
}

INLINE u32 start_of(const Sweep& s, u32 line) { return line / s.stride * s.length * s.stride + line % s.stride; }

// A block loads ABREAST lines, a thread solves each, and the block stores them.
// `coefficients` has the inverse pivots, the factors, and the periodic correction.
template <int ABREAST> INLINE void sweep_tile(const Sweep& s, Real* levels, const Real* __restrict__ coefficients, const u8* pinned, const Real* pins) {
    __shared__ Real corrections[ABREAST];
    constexpr int ROW = ABREAST + 1;
    const u32 first_line = blockIdx.x * ABREAST, lines = min((u32)ABREAST, s.lines - first_line), n = s.length;
    Real* tile = (Real*)dynamic_shared();
    // Neighbouring threads take neighbouring addresses. `work` gets a line, its first value to take, and the leap to the next.
    auto each_line = [&](auto work) {
        if (s.stride == 1)
            for (u32 line = warp_index(); line < lines; line += THREADS / 32) work(line, (first_line + line) * n, lane_index(), 32);
        else if (threadIdx.x % ABREAST < lines)
            work(threadIdx.x % ABREAST, start_of(s, first_line + threadIdx.x % ABREAST), threadIdx.x / ABREAST, THREADS / ABREAST);
    };
    each_line([&](u32 line, u32 start, u32 k, u32 leap) {
        const Real* from = levels + start + k * s.stride;
#pragma unroll 4
        for (; k < n; k += leap, from += leap * s.stride) copy_ahead(tile + k * ROW + line, from);
    });
    finish_copies();
    __syncthreads();
    if (threadIdx.x < lines) corrections[threadIdx.x] = solve(s, tile + threadIdx.x, ROW, coefficients);
    __syncthreads();
    each_line([&](u32 line, u32 start, u32 k, u32 leap) {
        u32 at = start + k * s.stride;
        if (!s.is_periodic && !pinned) {
#pragma unroll 4
            for (; k < n; k += leap, at += leap * s.stride) levels[at] = tile[k * ROW + line];
        }
        for (; k < n; k += leap, at += leap * s.stride)
            levels[at] = pinned && pinned[at] ? pins[at] : tile[k * ROW + line] - corrections[line] * coefficients[2 * n + k];
    });
}

KERNEL __launch_bounds__(THREADS, 6) sweep(const __grid_constant__ Sweep s, Real* levels, const Real* coefficients, const u8* pinned, const Real* pins) {
    if (s.abreast == 32) return sweep_tile<32>(s, levels, coefficients, pinned, pins);
    if (s.abreast == 16) return sweep_tile<16>(s, levels, coefficients, pinned, pins);
    if (s.abreast == 4) return sweep_tile<4>(s, levels, coefficients, pinned, pins);
    // A line that no tile holds is solved where it lies.
    if (thread_index() >= s.lines) return;
    const u32 start = start_of(s, thread_index());
    const Real correction = solve(s, levels + start, (i64)s.stride, coefficients);
    for (u32 k = 0, at = start; k < s.length; k++, at += s.stride)
        levels[at] = pinned && pinned[at] ? pins[at] : levels[at] - correction * coefficients[2 * s.length + k];
}

// One explicit substep. Past a face lies `ghost[0] + ghost[1] * own`, unless the axis is periodic.
struct Stencil {
    Both rates[3], decay, ghosts[3][2][2];
    u32 counts[3], periodic[3];
    u64 voxels;
};

KERNEL substep(const __grid_constant__ Stencil s, const Real* __restrict__ from, Real* to, const u8* pinned, const Real* pins) {
    u32 voxel = thread_index(), stride = 1;
    if (thread_index() >= s.voxels) return;
    Real own = from[voxel], change = -real(s.decay) * own;
#pragma unroll
    for (int axis = 2; axis >= 0; stride *= s.counts[axis--]) {
        u32 at = voxel / stride % s.counts[axis], last = s.counts[axis] - 1;
        auto beyond = [&](int side, u32 wrapped) { return s.periodic[axis] ? from[wrapped] : real(s.ghosts[axis][side][0]) + real(s.ghosts[axis][side][1]) * own; };
        Real below = at > 0 ? from[voxel - stride] : beyond(0, voxel + last * stride);
        Real above = at < last ? from[voxel + stride] : beyond(1, voxel - last * stride);
        change += real(s.rates[axis]) * ((below - own) + (above - own));
    }
    to[voxel] = pinned && pinned[voxel] ? pins[voxel] : own + change;
}

// Adds each cell's term to its voxel's sum. A cell's row starts with its voxel, which is negative if it has none.
KERNEL deposit(const double* rows, u32 width, u32 term, u32 count, FixedScale scale, FixedSum* sums) {
    if (thread_index() >= count) return;
    const double* row = rows + thread_index() * width;
    if (row[0] < 0 || row[term] == 0) return;
    FixedSum own = {};
    own.add(scale, row[term]);
    atomicAdd((u64*)&sums[(u64)row[0]].high, (u64)own.high);
    atomicAdd((u64*)&sums[(u64)row[0]].low, (u64)own.low);
}

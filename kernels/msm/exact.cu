// The sum over all pairs, in double precision whatever REAL is. A thread owns one target, and a block
// brings the sources through shared memory. A launch covers the targets from `first` on.

constexpr int BLOCK = 128;

// Gives the potential and, if asked, the field.
template <bool FIELD>
INLINE void sum_pairs(const double* positions, const double* charges, u32 sources, const double (&target)[3], double (&sums)[4]) {
    __shared__ Pack<double, 4> sites[BLOCK];
    for (u32 first = 0; first < sources; first += BLOCK) {
        u64 i = min(first + threadIdx.x, sources - 1);
        __syncthreads();
        sites[threadIdx.x] = {{positions[3 * i], positions[3 * i + 1], positions[3 * i + 2], charges[i]}};
        __syncthreads();
        int count = min(sources - first, (u32)BLOCK);
#pragma unroll 4
        for (int s = 0; s < count; s++) {
            Pack<double, 4> site = sites[s];
            double dx = target[0] - site[0], dy = target[1] - site[1], dz = target[2] - site[2], squared = dx * dx + dy * dy + dz * dz;
            double direct = squared < CONTACT * CONTACT ? 0 : inverse_root(squared), push = site[3] * direct * direct * direct;
            sums[0] += site[3] * direct;
            if (FIELD) sums[1] += push * dx, sums[2] += push * dy, sums[3] += push * dz;
        }
    }
}

KERNEL __launch_bounds__(BLOCK) exact_map(const double* positions, const double* charges, u32 sources, MapShape shape, u64 first, u64 count, REAL* map) {
    u64 i = first + thread_index(), line = i / shape.counts[2];
    u64 node[3] = {line / shape.counts[1], line % shape.counts[1], i % shape.counts[2]};
    double target[3], sums[4] = {};
    for (int axis = 0; axis < 3; axis++) target[axis] = shape.origin[axis] + node[axis] * shape.spacing[axis];
    sum_pairs<false>(positions, charges, sources, target, sums);
    if (i < count) map[i] = (REAL)sums[0];
}

KERNEL __launch_bounds__(BLOCK) exact_points(const double* positions, const double* charges, u32 sources, const double* targets, u64 first, u64 count, REAL* values) {
    u64 i = first + thread_index(), read = min(i, count - 1);
    double target[3] = {targets[3 * read], targets[3 * read + 1], targets[3 * read + 2]}, sums[4] = {};
    sum_pairs<true>(positions, charges, sources, target, sums);
    if (i >= count) return;
    values[i] = (REAL)sums[0];
    for (int axis = 0; axis < 3; axis++) values[count + 3 * i + axis] = (REAL)sums[axis + 1];
}

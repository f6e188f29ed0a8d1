// Sums and dot products of long buffers.

// The first term replaces the sum.
KERNEL add(u64 count, u32 index, double weight, const double* __restrict__ term, double* __restrict__ sum) {
    const u64 at = thread_index();
    if (at < count) sum[at] = weight * term[at] + (index == 0 ? 0 : sum[at]);
}

// Each warp leaves one part.
KERNEL dot(u64 count, const double* a, const double* b, double* parts) {
    double sum = 0;
    for (u64 at = thread_index(); at < count; at += (u64)gridDim.x * blockDim.x) sum += a[at] * b[at];
    sum = warp_sum(sum);
    if (lane_index() == 0) parts[thread_index() / 32] = sum;
}

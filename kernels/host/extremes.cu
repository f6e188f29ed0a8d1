// The least and greatest of a compiled program's values. Result 0 is the value, and 1 whether it counts.

// An integer that orders as the value does.
INLINE u64 ordered(double value) {
    u64 bits = (u64)__double_as_longlong(value);
    return bits >> 63 ? ~bits : bits | (1ull << 63);
}

// `result` starts as zeros, and ends as: the complement of the least, the greatest, whether any is NaN, the count.
KERNEL __launch_bounds__(256) extremes(Arguments a, u64* result) {
    u64 least = 0, greatest = 0, any_nan = 0, count = 0;
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
        if (r.at[1] == 0) continue;
        least = max(least, ~ordered(r.at[0])), greatest = max(greatest, ordered(r.at[0]));
        any_nan |= r.at[0] != r.at[0], count++;
    }
    least = warp_max(least), greatest = warp_max(greatest), any_nan = warp_max(any_nan), count = warp_sum(count);
    // Atomics on one word take their turns, so a block makes one of each.
    __shared__ u64 found[8][4];
    u64* own = found[warp_index()];
    if (lane_index() == 0) own[0] = least, own[1] = greatest, own[2] = any_nan, own[3] = count;
    __syncthreads();
    if (threadIdx.x >= 4) return;
    u64 total = 0;
    for (auto& warp : found) total = threadIdx.x == 3 ? total + warp[3] : max(total, warp[threadIdx.x]);
    if (total > 0) threadIdx.x == 3 ? atomicAdd(&result[3], total) : atomicMax(&result[threadIdx.x], total);
}

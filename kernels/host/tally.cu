// Counts a compiled program's values. Result 0 is the value, and 1 whether it counts.

// The value is a bin's number. A block counts the first bins by itself, since few bins are hit hardest.
KERNEL tally(Arguments a, u32 bins, u64* counts) {
    constexpr u32 NEAR = 4096;
    __shared__ u32 own[NEAR];
    for (u32 bin = threadIdx.x; bin < min(bins, NEAR); bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
        if (r.at[1] == 0 || !(r.at[0] >= 0 && r.at[0] < bins)) continue;
        if (r.at[0] < NEAR) atomicAdd(&own[(u32)r.at[0]], 1u);
        else atomicAdd(&counts[(u32)r.at[0]], 1ull);
    }
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < min(bins, NEAR); bin += blockDim.x)
        if (own[bin] > 0) atomicAdd(&counts[bin], (u64)own[bin]);
}

// Exclusive prefix sum in place, in three passes. A thread owns PER_THREAD consecutive values.

typedef Pack<u32, PER_THREAD> Stretch;

INLINE u32 thread_total(const u32* values, u32 count, u32 (&own)[PER_THREAD]) {
    u32 total = 0;
    const bool is_whole = (thread_index() + 1) * PER_THREAD <= count;
    const Stretch whole = is_whole ? ((const Stretch*)values)[thread_index()] : Stretch{};
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
        u64 i = thread_index() * PER_THREAD + k;
        own[k] = is_whole ? whole[k] : i < count ? values[i] : 0;
        total += own[k];
    }
    return total;
}

KERNEL sum_blocks(const u32* values, u32 count, u32* totals) {
    follow_closely();
    u32 own[PER_THREAD], total;
    block_exclusive_scan(thread_total(values, count, own), total);
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// One block.
KERNEL scan_totals(u32* totals, u32 count) {
    follow_closely();
    u32 carry = 0;
    for (u32 first = 0; first < count; first += THREADS) {
        u32 i = first + threadIdx.x, total;
        u32 before = block_exclusive_scan(i < count ? totals[i] : 0, total);
        if (i < count) totals[i] = carry + before;
        carry += total;
    }
}

KERNEL scan_blocks(u32* values, u32 count, const u32* totals) {
    follow_closely();
    u32 own[PER_THREAD], total;
    u32 running = totals[blockIdx.x] + block_exclusive_scan(thread_total(values, count, own), total);
    const bool is_whole = (thread_index() + 1) * PER_THREAD <= count;
    Stretch whole;
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++) {
        u64 i = thread_index() * PER_THREAD + k;
        if (!is_whole && i < count) values[i] = running;
        whole[k] = running, running += own[k];
    }
    if (is_whole) ((Stretch*)values)[thread_index()] = whole;
}

// Runs an engine's own program: its stores, and then one of the sinks. A thread owns one element.

// In the order of the numbers, with NaN above them all and zero below.
INLINE u64 ordered(double value) {
    u64 bits = __double_as_longlong(value);
    return value != value ? ~0ull : bits >> 63 ? ~bits : bits | 1ull << 63;
}

KERNEL sheet(const __grid_constant__ Arguments a, u64* tally, double* rows, u64 capacity) {
    u64 i = thread_index();
    Results results = {};
    if (i < a.size) {
        results = evaluate(a, i);
        commit(a, Watch{}, i, results);
    }
    const double* outputs = results.at + RESULTS - OUTPUTS;
#if SELECTS
    if (outputs[0] == 0) return;
    u64 row = atomicAdd(tally, 1ull);
    if (row >= capacity) return;
    rows[row * OUTPUTS] = i;
    for (int k = 1; k < OUTPUTS; k++) rows[row * OUTPUTS + k] = outputs[k];
#else
#pragma unroll
    for (int k = 0; k < OUTPUTS; k++) {
        u64 largest = warp_max(i < a.size ? ordered(outputs[k]) : 0);
        if (lane_index() == 0 && largest > *(volatile u64*)&tally[k]) atomicMax(&tally[k], largest);
    }
#endif
}

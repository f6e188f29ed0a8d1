// Deposits a compiled program's amounts, as integers, so the order of threads does not matter.

// Results come in pairs: an element of the target, and an amount. Each element has a sum of the
// amounts above zero, and one of those below. Two lanes add a sum's two words together, which the cache takes as one.
KERNEL scatter(Arguments a, FixedScale scale, u64 targets, u64* words) {
    constexpr u64 NOWHERE = ~0ull;
    const u32 is_odd = lane_index() & 1;
    for (u64 i = thread_index(); i - lane_index() < a.size; i += (u64)gridDim.x * blockDim.x) {
        Results r = evaluate(a, min(i, a.size - 1));
#pragma unroll
        for (int n = 0; n + 1 < RESULTS; n += 2) {
            const bool counts = i < a.size && r.at[n + 1] != 0 && r.at[n] >= 0 && r.at[n] < targets;
            const u64 own = counts ? 4 * (u64)r.at[n] + 2 * (r.at[n + 1] < 0) : NOWHERE, theirs = __shfl_xor_sync(ALL_LANES, own, 1);
            FixedSum term = {0, 0};
            term.add(scale, counts ? r.at[n + 1] : 0);
            const i64 given = __shfl_xor_sync(ALL_LANES, is_odd ? term.high : term.low, 1);
            const u64 places[2] = {is_odd ? theirs : own, is_odd ? own : theirs};
            const i64 parts[2] = {is_odd ? given : term.high, is_odd ? term.low : given};
#pragma unroll
            for (int k = 0; k < 2; k++)
                if (places[k] != NOWHERE && parts[k] != 0) atomicAdd(words + places[k] + is_odd, (u64)parts[k]);
        }
    }
}

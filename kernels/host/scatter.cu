// Deposits a compiled program's amounts, as integers, so the order of threads does not matter.

// Results come in pairs: an element of the target, and an amount. Each element has a sum of the
// amounts above zero, and one of those below.
KERNEL scatter(Arguments a, FixedScale scale, u64 targets, u64* words) {
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
#pragma unroll
        for (int n = 0; n + 1 < RESULTS; n += 2) {
            if (r.at[n + 1] == 0 || !(r.at[n] >= 0 && r.at[n] < targets)) continue;
            FixedSum term = {0, 0};
            term.add(scale, r.at[n + 1]);
            u64* sum = words + 4 * (u64)r.at[n] + 2 * (r.at[n + 1] < 0);
            atomicAdd(sum, (u64)term.high), atomicAdd(sum + 1, (u64)term.low);
        }
    }
}

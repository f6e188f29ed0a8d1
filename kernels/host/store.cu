// Makes a compiled program's stores.

KERNEL __launch_bounds__(256) store(Arguments a, Watch watch) {
    follow_closely();
    u64 first = (u64)blockIdx.x * (256 * ELEMENTS_PER_THREAD) + threadIdx.x;
    Results results[ELEMENTS_PER_THREAD];
    if (first >= a.size) return;
#pragma unroll
    for (int n = 0; n < ELEMENTS_PER_THREAD; n++) results[n] = evaluate(a, first + 256 * n < a.size ? first + 256 * n : first);
#pragma unroll
    for (int n = 0; n < ELEMENTS_PER_THREAD; n++)
        if (first + 256 * n < a.size) commit(a, watch, first + 256 * n, results[n]);
}

// The most that a card can do: copying, and chains of multiply-adds that wait for nothing else.

KERNEL __launch_bounds__(256) copy_values(Pack<double, 2>* to, const Pack<double, 2>* from) { to[thread_index()] = from[thread_index()]; }

template <class T> INLINE void chains(T* out, T factor) {
    T values[CHAINS], sum = 0;
#pragma unroll
    for (int k = 0; k < CHAINS; k++) values[k] = threadIdx.x + k;
#pragma unroll 32
    for (int turn = 0; turn < TURNS; turn++)
#pragma unroll
        for (int k = 0; k < CHAINS; k++) values[k] = fma(values[k], factor, (T)0.5);
    for (T value : values) sum += value;
    out[thread_index()] = sum;
}

KERNEL __launch_bounds__(256) narrow_chains(float* out, double factor) { chains(out, (float)factor); }
KERNEL __launch_bounds__(256) wide_chains(double* out, double factor) { chains(out, factor); }

// As many multiply-adds, in the tensor cores that `gaussgrid` uses. An instruction makes 16 for each lane.
KERNEL __launch_bounds__(256) matrix_chains(double* out, double factor) {
#if __CUDA_ARCH__ >= 900
    double sums[CHAINS][4] = {}, total = 0;
    for (int turn = 0; turn < TURNS / 16; turn++)
#pragma unroll
        for (auto& sum : sums)
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %4}, {%5}, {%0, %1, %2, %3};"
                         : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
                         : "d"(factor), "d"(factor + threadIdx.x));
    for (auto& sum : sums) total += sum[0] + sum[1] + sum[2] + sum[3];
    out[thread_index()] = total;
#else
    chains(out, factor);
#endif
}

// A matrix product along one axis of a grid. A thread makes four values, a quarter of the axis apart.

struct Pass {
    u64 source, target, addend, matrix;
    u32 outer, from, to, inner;
};

KERNEL transfer(Pass pass, const double* __restrict__ matrices, const double* __restrict__ source, const double* addend, double* target) {
    const u32 quarter = (pass.to + 3) / 4, line = thread_index() / pass.inner;
    const u64 outer = line / quarter, inner = thread_index() % pass.inner;
    if (outer >= pass.outer) return;
    const u32 first = line % quarter;
    double sums[4] = {};
    source += pass.source + outer * pass.from * pass.inner + inner, matrices += pass.matrix;
#pragma unroll 4
    for (u32 from = 0; from < pass.from; from++) {
        const double value = source[(u64)from * pass.inner];
#pragma unroll
        for (u32 k = 0; k < 4; k++) sums[k] += value * matrices[from * pass.to + min(first + k * quarter, pass.to - 1)];
    }
#pragma unroll
    for (u32 k = 0; k < 4; k++) {
        const u64 at = (outer * pass.to + first + k * quarter) * pass.inner + inner;
        if (first + k * quarter < pass.to) target[pass.target + at] = sums[k] + (~pass.addend ? addend[pass.addend + at] : 0);
    }
}

// A matrix product along one axis of a grid. A thread makes four values on each of four lines, all a quarter of the way apart.

struct Pass {
    u64 source, target, addend, matrix;
    u32 outer, from, to, inner;
};

KERNEL transfer(Pass pass, const double* __restrict__ matrices, const double* __restrict__ source, const double* addend, double* target) {
    const u32 lines = pass.outer * pass.inner, steps[2] = {(lines + 3) / 4, (pass.to + 3) / 4};
    if (thread_index() >= (u64)steps[0] * steps[1]) return;
    // A warp lies along whichever is next to each other in memory.
    const u32 first_line = pass.inner > 1 ? thread_index() % steps[0] : thread_index() / steps[1];
    const u32 first = pass.inner > 1 ? thread_index() / steps[0] : thread_index() % steps[1];
    const double *values[4], *weights[4];
#pragma unroll
    for (u32 k = 0; k < 4; k++) {
        const u32 line = min(first_line + k * steps[0], lines - 1);
        values[k] = source + pass.source + (u64)(line / pass.inner) * pass.from * pass.inner + line % pass.inner;
        weights[k] = matrices + pass.matrix + min(first + k * steps[1], pass.to - 1);
    }
    double sums[4][4] = {};
#pragma unroll 3
    for (u32 from = 0; from < pass.from; from++) {
#pragma unroll
        for (u32 k = 0; k < 16; k++) sums[k / 4][k % 4] += values[k / 4][(u64)from * pass.inner] * weights[k % 4][from * pass.to];
    }
#pragma unroll
    for (u32 k = 0; k < 16; k++) {
        const u32 line = first_line + k / 4 * steps[0], to = first + k % 4 * steps[1];
        const u64 at = ((u64)(line / pass.inner) * pass.to + to) * pass.inner + line % pass.inner;
        if (line < lines && to < pass.to) target[pass.target + at] = sums[k / 4][k % 4] + (~pass.addend ? addend[pass.addend + at] : 0);
    }
}

// Moves values between two levels along one axis. A thread owns one output.

// Both sides are arrays of shape [outer][count][inner]. Coarse node m lies on fine node 2m + shift.
struct Pass {
    u32 outer, inner;
    int fine, coarse, shift, wraps;

    // A periodic axis that has stopped coarsening.
    INLINE bool is_copy() const { return wraps && fine == coarse; }

    INLINE int node(int n, int count) const { return !wraps || (u32)n < (u32)count ? n : (n % count + count) % count; }
};

// The weight of the fine node n - ORDER/2 steps from a coarse one: C(ORDER, n) / 2^(ORDER - 1).
INLINE real transfer_weight(int n) {
    real weight = (real)2 / (1 << ORDER);
#pragma unroll
    for (int k = 0; k < n; k++) weight = weight * (ORDER - k) / (k + 1);
    return weight;
}

KERNEL restrict_charges(Pass pass, const real* from, u32 from_offset, real* to, u32 to_offset) {
    u32 i = (u32)thread_index(), line = i / pass.inner, outer = line / pass.coarse;
    if (outer >= pass.outer) return;
    const real* fine = from + from_offset + outer * pass.fine * pass.inner + (i - line * pass.inner);
    int first = 2 * (int)(line - outer * pass.coarse) + pass.shift - ORDER / 2;
    real sum = 0;
#pragma unroll
    for (int n = 0; n <= ORDER; n++) {
        u32 node = pass.node(first + n, pass.fine);
        if (node < (u32)pass.fine) sum += transfer_weight(n) * fine[node * pass.inner];
    }
    to[to_offset + i] = pass.is_copy() ? from[from_offset + i] : sum;
}

KERNEL prolong_potentials(Pass pass, const real* from, u32 from_offset, real* to, u32 to_offset, u32 add) {
    u32 i = (u32)thread_index(), line = i / pass.inner, outer = line / pass.fine;
    if (outer >= pass.outer) return;
    const real* coarse = from + from_offset + outer * pass.coarse * pass.inner + (i - line * pass.inner);
    int reach = (int)(line - outer * pass.fine) - pass.shift + ORDER / 2, last = reach >> 1;
    real sum = 0, before = add ? to[to_offset + i] : 0;
#pragma unroll
    for (int n = 0; n <= ORDER / 2; n++) {
        real weight = reach & 1 ? transfer_weight(2 * n + 1) : transfer_weight(2 * n);
        u32 node = pass.node(last - n, pass.coarse);
        if (node < (u32)pass.coarse) sum += weight * coarse[node * pass.inner];
    }
    to[to_offset + i] = before + (pass.is_copy() ? from[from_offset + i] : sum);
}

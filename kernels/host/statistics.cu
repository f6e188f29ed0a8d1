// Reductions over `count` values of type ELEMENT that start at `offset`. Threads stride through
// them; the results are integers, so their order does not matter.

// An integer that orders as the value does.
INLINE u64 ordered(double value) {
    u64 bits = (u64)__double_as_longlong(value);
    return bits >> 63 ? ~bits : bits | (1ull << 63);
}

// `result` starts as zeros, and ends as: the complement of the least, the greatest, whether any is NaN.
KERNEL extremes(const ELEMENT* values, u64 offset, u64 count, u64* result) {
    u64 least = 0, greatest = 0, any_nan = 0;
    for (u64 i = thread_index(); i < count; i += (u64)gridDim.x * blockDim.x) {
        double value = (double)values[offset + i];
        u64 key = ordered(value);
        least = max(least, ~key);
        greatest = max(greatest, key);
        any_nan |= value != value;
    }
    least = warp_max(least), greatest = warp_max(greatest), any_nan = warp_max(any_nan);
    if (lane_index() == 0) {
        atomicMax(&result[0], least);
        atomicMax(&result[1], greatest);
        atomicMax(&result[2], any_nan);
    }
}

KERNEL moment(const ELEMENT* values, u64 offset, u64 count, FixedScale scale, double centre, u32 squared,
              FixedSum* result) {
    FixedSum sum = {0, 0};
    for (u64 i = thread_index(); i < count; i += (u64)gridDim.x * blockDim.x) {
        double term = (double)values[offset + i] - centre;
        sum.add(scale, squared ? __dmul_rn(term, term) : term);
    }
    sum.warp_add_to(result);
}

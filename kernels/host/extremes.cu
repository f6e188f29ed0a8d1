// The least and greatest of a compiled program's values. Result 0 is the value, and 1 whether it counts.

// An integer that orders as the value does.
INLINE u64 ordered(double value) {
    u64 bits = (u64)__double_as_longlong(value);
    return bits >> 63 ? ~bits : bits | (1ull << 63);
}

// `result` starts as zeros, and ends as: the complement of the least, the greatest, whether any is NaN, the count.
KERNEL extremes(Arguments a, u64* result) {
    u64 least = 0, greatest = 0, any_nan = 0, count = 0;
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
        if (r.at[1] == 0) continue;
        least = max(least, ~ordered(r.at[0])), greatest = max(greatest, ordered(r.at[0]));
        any_nan |= r.at[0] != r.at[0], count++;
    }
    least = warp_max(least), greatest = warp_max(greatest), any_nan = warp_max(any_nan), count = warp_sum(count);
    if (lane_index() == 0 && count > 0) {
        atomicMax(&result[0], least), atomicMax(&result[1], greatest), atomicAdd(&result[3], count);
        if (any_nan) atomicMax(&result[2], any_nan);
    }
}

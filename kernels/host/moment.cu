// The fixed-point sum of a compiled program's values. Result 0 is the value, and 1 whether it counts.

KERNEL __launch_bounds__(256) moment(Arguments a, FixedScale scale, double centre, u32 squared, FixedSum* result) {
    FixedSum sum = {0, 0};
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
        double term = __dadd_rn(r.at[0], -centre);
        if (r.at[1] != 0) sum.add(scale, squared ? __dmul_rn(term, term) : term);
    }
    __shared__ FixedSum found[8];
    sum = {warp_sum(sum.high), warp_sum(sum.low)};
    if (lane_index() == 0) found[warp_index()] = sum;
    __syncthreads();
    if (warp_index() == 0) (lane_index() < 8 ? found[lane_index()] : FixedSum{0, 0}).warp_add_to(result);
}

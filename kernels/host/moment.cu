// The fixed-point sum of a compiled program's values. Result 0 is the value, and 1 whether it counts.

KERNEL moment(Arguments a, FixedScale scale, double centre, u32 squared, FixedSum* result) {
    FixedSum sum = {0, 0};
    FOR_EACH_ELEMENT(i) {
        Results r = evaluate(a, i);
        double term = __dadd_rn(r.at[0], -centre);
        if (r.at[1] != 0) sum.add(scale, squared ? __dmul_rn(term, term) : term);
    }
    sum.warp_add_to(result);
}

// Each task's gradients on its two atoms, and its virial. A thread takes a task.
// Needs terms.cuh, plan.cuh and product.cuh. SIDES lists the degrees that there are, as CASE(a, b), either way round.

constexpr int SLOPES = 12;

// Adds what comes of moving one side, whose degree is OWN.
template <int OWN, int OTHER>
INLINE void add_side(const Product& task, int which, const i64* summed, const u64* largest, const double* matrix,
                     const double* slopes, double* sums) {
    constexpr int RAISED = OWN + FORCE_DEGREES;
    constexpr bool FLAT = OWN <= 2 && OTHER <= 2;
    double moments[terms(RAISED + OTHER)], partner[terms(OTHER)], weighed[terms(RAISED)], by[3];
    task.load<RAISED + OTHER, FLAT>(summed, largest, 1, RAISED + OTHER, moments);
    task.shift_of(which, by);
    const Side side = task.run.sides[which];
    slopes += side.first_slope;
#pragma unroll 1
    for (u32 both = 0; both < task.plan.operator_terms * side.parts; both++) {
        task.partner<OTHER, FLAT>(which, matrix, both / side.parts, both % side.parts, partner);
        weigh<RAISED, OTHER, FLAT>(moments, partner, weighed);
        shift<RAISED, FLAT, true>(weighed, by);
#pragma unroll 1
        for (int slope = 0; slope < SLOPES; slope++, slopes += terms(RAISED))
            sums[slope < 3 ? 3 * which + slope : 3 + slope] += dot<RAISED, FLAT>(weighed, slopes);
    }
}

KERNEL __launch_bounds__(128, 2) gradients(const __grid_constant__ Plan plan, const i64* summed, const u64* largest,
                                        const double* matrix, const double* slopes, double* gradients) {
    u32 run, rank;
    if (!own_task(plan, run, rank)) return;
    const Product task(plan, run, rank);
    double sums[GRADIENTS] = {};
#pragma unroll 1
    for (int which = 0; which < 2; which++) {
#define CASE(a, b) \
    if (task.run.sides[which].degree == a && task.run.sides[1 - which].degree == b) \
        add_side<a, b>(task, which, summed, largest, matrix, slopes, sums);
        SIDES
#undef CASE
    }
    unrolled<GRADIENTS>([&](int k) { gradients[(u64)GRADIENTS * (task.run.first_task + rank) + k] = sums[k] * task.pair.weight; });
}

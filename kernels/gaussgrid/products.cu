// From the matrix to the tasks' polynomials, and from their moments to their integrals. A thread takes a task.
// Needs terms.cuh, plan.cuh and product.cuh. SIDES lists the degrees that there are, as CASE(a, b).

template <int A, int B> INLINE void expand_one(const Product& task, const double* matrix, double* coefficients) {
    constexpr bool FLAT = is_flat(A, B);
    double sum[terms(A + B)] = {}, first[terms(A)], second[terms(B)], factors[A + B + 1];
    const Side side = task.run.sides[0];
#pragma unroll 1
    for (u32 term = 0; term < task.plan.operator_terms; term++)
#pragma unroll 1
        for (u32 part = 0; part < side.parts; part++) {
            task.part<A, FLAT>(side, term, part, first);
            task.partner<B, FLAT>(0, matrix, term, part, second);
            each_term<A, FLAT>([&](int x, int y, int z) {
                each_term<B, FLAT>([&](int i, int j, int k) { sum[at(x + i, y + j, z + k)] += first[at(x, y, z)] * second[at(i, j, k)]; });
            });
        }
    task.stretches<A + B>(task.plan.scale * task.pair.weight, factors);
    double* own = coefficients + task.run.first_term[0] + task.rank * terms(A + B);
    each_term<A + B, FLAT>([&](int x, int y, int z) { own[slot(A + B, x, y, z)] = sum[at(x, y, z)] * factors[x + y + z]; });
}

KERNEL __launch_bounds__(128, 3) expand(const __grid_constant__ Plan plan, const double* matrix, double* coefficients) {
    u32 run, rank;
    if (!own_task(plan, run, rank)) return;
    const Product task(plan, run, rank);
#define CASE(a, b) \
    if (task.run.sides[0].degree == a && task.run.sides[1].degree == b) return expand_one<a, b>(task, matrix, coefficients);
    SIDES
#undef CASE
}

struct Moments {
    // 0 for those summed over the grid, 1 for the same with the degrees for forces, and 2 for the free ones.
    u32 source;
    const i64* summed;
    const u64* largest;
    const double* free;
};

template <int A, int B> INLINE void contract_one(const Product& task, const Moments& from, double* integrals) {
    constexpr bool FLAT = is_flat(A, B);
    double moments[terms(A + B)], first[terms(A)], second[terms(B)];
    if (from.source == 2) {
        double factors[A + B + 1];
        task.stretches<A + B>(1 / (task.run.root * task.run.root * task.run.root), factors);
        each_term<A + B, FLAT>([&](int x, int y, int z) { moments[at(x, y, z)] = from.free[at(x, y, z)] * factors[x + y + z]; });
    } else {
        task.load<A + B, FLAT>(from.summed, from.largest, from.source, A + B + from.source * FORCE_DEGREES, moments);
    }
    const Side side = task.run.sides[0], other = task.run.sides[1];
    double* own = integrals + task.run.first_integral + task.rank * side.parts * other.parts;
#pragma unroll 1
    for (u32 term = 0; term < task.plan.operator_terms; term++)
#pragma unroll 1
        for (u32 part = 0; part < side.parts; part++) {
            task.part<A, FLAT>(side, term, part, first);
            weigh<B, A, FLAT>(moments, first, second);
            shift<B, FLAT, true>(second, task.shifts[1]);
#pragma unroll 1
            for (u32 column = 0; column < other.parts; column++) {
                double& integral = own[part * other.parts + column];
                integral = dot<B, FLAT>(second, task.table<B>(other, term, column)) + (term ? integral : 0);
            }
        }
}

KERNEL __launch_bounds__(128, 3) contract(const __grid_constant__ Plan plan, u32 source, const i64* summed, const u64* largest,
                                       const double* free, double* integrals) {
    u32 run, rank;
    if (!own_task(plan, run, rank)) return;
    const Product task(plan, run, rank);
    const Moments from = {source, summed, largest, free};
#define CASE(a, b) \
    if (task.run.sides[0].degree == a && task.run.sides[1].degree == b) return contract_one<a, b>(task, from, integrals);
    SIDES
#undef CASE
}

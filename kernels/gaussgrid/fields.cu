// The fields that come from the orbitals' values and derivatives. A thread takes a point. The twin of `fields.rs`.
// Needs terms.cuh and targets.cuh.

enum Quantity : u32 { DENSITY, SPIN, AMPLITUDE, GRADIENT, LAPLACIAN, TAU, ELF, REDUCED_GRADIENT };
constexpr int GROUP = 8;
constexpr double EMPTY = 1e-20, PI = 3.141592653589793;

struct Placed {
    double centre[3], reach;
    u32 l, first_function, primitives[2];
};

struct Counts {
    u32 shells, functions, groups, quantity;
};

// x to a power, and its first two derivatives.
INLINE void raise(double x, int power, double* values) {
    values[0] = 1, values[1] = values[2] = 0;
    for (int step = 0; step < power; step++)
        values[2] = values[2] * x + 2 * values[1], values[1] = values[1] * x + values[0], values[0] *= x;
}

// Adds a shell to a group of orbitals: to their values and, if N is 5, their gradients and Laplacians.
template <int N>
INLINE void add_shell(double (&orbitals)[GROUP][N], const Placed& shell, const double* place, const double* primitives,
                      const double* coefficients) {
    double offset[3], square = 0, radial[3] = {};
    unrolled<3>([&](int k) { offset[k] = place[k] - shell.centre[k], square += offset[k] * offset[k]; });
    if (square > shell.reach) return;
    for (u32 primitive = shell.primitives[0]; primitive < shell.primitives[1]; primitive++) {
        const double exponent = __ldg(primitives + 2 * primitive);
        if (exponent * square < 100) {
            double value = __ldg(primitives + 2 * primitive + 1) * exp(-exponent * square);
            unrolled<3>([&](int k) { radial[k] += value, value *= -2 * exponent; });
        }
    }
    coefficients += GROUP * shell.first_function;
    for (int rest = 0, l = shell.l; rest <= l; rest++)
        for (int z = 0; z <= rest; z++, coefficients += GROUP) {
            double powers[3][3], values[5];
            raise(offset[0], l - rest, powers[0]), raise(offset[1], rest - z, powers[1]), raise(offset[2], z, powers[2]);
            const double term = powers[0][0] * powers[1][0] * powers[2][0];
            values[0] = term * radial[0], values[4] = term * (square * radial[2] + (2 * l + 3) * radial[1]);
            unrolled<3>([&](int k) {
                const double others = powers[(k + 1) % 3][0] * powers[(k + 2) % 3][0] * radial[0];
                values[k + 1] = others * powers[k][1] + term * radial[1] * offset[k], values[4] += others * powers[k][2];
            });
            unrolled<GROUP * N>([&](int at) { orbitals[at / N][at % N] += __ldg(coefficients + at / N) * values[at % N]; });
        }
}

// From each spin's density, its gradient, its Laplacian and τ.
INLINE double finish(u32 quantity, const double (&spins)[2][6]) {
    double both[6], excess = 0, uniform = 0;
    unrolled<6>([&](int k) { both[k] = spins[0][k] + spins[1][k]; });
    auto steepness = [](const double* own) { return own[1] * own[1] + own[2] * own[2] + own[3] * own[3]; };
    switch (quantity) {
    case SPIN: return spins[0][0] - spins[1][0];
    case LAPLACIAN: return both[4];
    case TAU: return both[5];
    case ELF:
        unrolled<2>([&](int spin) {
            const double *own = spins[spin], root = cbrt(6 * PI * PI * own[0]);
            if (own[0] > 0) excess += own[5] - steepness(own) / (8 * own[0]), uniform += 0.3 * own[0] * root * root;
        });
        return both[0] < EMPTY ? 0 : 1 / (1 + excess / uniform * (excess / uniform));
    case REDUCED_GRADIENT: return both[0] < EMPTY ? 100 : sqrt(steepness(both)) / (2 * both[0] * cbrt(3 * PI * PI * both[0]));
    default: return both[0];
    }
}

template <int N>
INLINE void evaluate(const Targets& targets, const double* listed, Counts counts, const Placed* shells, const double* primitives,
                     const double* coefficients, const double* occupations, double* values) {
    if (thread_index() >= targets.count) return;
    double place[3], spins[2][6] = {};
    targets.place(listed, thread_index(), place);
    for (u32 group = 0; group < counts.groups; group++, coefficients += GROUP * counts.functions, occupations += 2 * GROUP) {
        double orbitals[GROUP][N] = {};
        for (u32 shell = 0; shell < counts.shells; shell++) add_shell(orbitals, shells[shell], place, primitives, coefficients);
        unrolled<GROUP>([&](int index) {
            const double* own = orbitals[index];
            double shares[6] = {counts.quantity == AMPLITUDE ? own[0] : own[0] * own[0]};
            if constexpr (N == 5) {
                unrolled<3>([&](int k) { shares[k + 1] = 2 * own[0] * own[k + 1], shares[5] += 0.5 * own[k + 1] * own[k + 1]; });
                shares[4] = 2 * own[0] * own[4] + 4 * shares[5];
            }
            unrolled<12>([&](int at) { spins[at / 6][at % 6] += occupations[2 * index + at / 6] * shares[at % 6]; });
        });
    }
    if (counts.quantity == GRADIENT)
        unrolled<3>([&](int k) { values[3 * thread_index() + k] = spins[0][k + 1] + spins[1][k + 1]; });
    else
        values[thread_index()] = finish(counts.quantity, spins);
}

KERNEL __launch_bounds__(128) with_slopes(const __grid_constant__ Targets targets, const double* listed, Counts counts,
                                          const Placed* shells, const double* primitives, const double* coefficients,
                                          const double* occupations, double* values) {
    evaluate<5>(targets, listed, counts, shells, primitives, coefficients, occupations, values);
}

KERNEL __launch_bounds__(128) without_slopes(const __grid_constant__ Targets targets, const double* listed, Counts counts,
                                             const Placed* shells, const double* primitives, const double* coefficients,
                                             const double* occupations, double* values) {
    evaluate<1>(targets, listed, counts, shells, primitives, coefficients, occupations, values);
}

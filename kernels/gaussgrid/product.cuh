// One task's way between the matrix and its polynomial. The twin of `cpu/products.rs`.

// Whether the product of polynomials of these degrees fits in registers.
INLINE constexpr bool is_flat(int a, int b) { return a <= 3 && b <= 3 && a + b <= 4; }

// Rewrites a polynomial about an atom as one about the Gaussian's centre. The ADJOINT takes moments the other way.
// Each is one pass of Horner's rule for each degree, along each line of terms.
template <int DEGREE, bool FLAT, bool ADJOINT> INLINE void shift(double* values, const double* by) {
    if constexpr (DEGREE > 0)
        repeat<3, FLAT>([&](int axis) {
            repeat<DEGREE, FLAT>([&](int turn) {
                each_term<DEGREE - 1, FLAT>([&](int u, int v, int w) {
                    // For one u and w, v counts up: so this takes a line's powers down, or for the adjoint up.
                    const int power = ADJOINT ? v : DEGREE - 1 - u - w - v;
                    auto term = [&](int own) { return axis == 0 ? at(own, u, w) : axis == 1 ? at(u, own, w) : at(u, w, own); };
                    if (power >= (ADJOINT ? DEGREE - 1 - turn : turn))
                        values[term(power + ADJOINT)] += by[axis] * values[term(power + !ADJOINT)];
                });
            });
        });
}

// The moments of each term up to degree OWN times a polynomial of degree OTHER.
template <int OWN, int OTHER, bool FLAT> INLINE void weigh(const double* moments, const double* polynomial, double* weighed) {
    each_term<OWN, FLAT>([&](int x, int y, int z) {
        double sum = 0;
        each_term<OTHER, FLAT>([&](int i, int j, int k) { sum += polynomial[at(i, j, k)] * moments[at(x + i, y + j, z + k)]; });
        weighed[at(x, y, z)] = sum;
    });
}

template <int DEGREE, bool FLAT> INLINE double dot(const double* values, const double* table) {
    double sum = 0;
    repeat<terms(DEGREE), FLAT>([&](int term) { sum += values[term] * __ldg(table + term); });
    return sum;
}

struct Product {
    const Plan& plan;
    const Run& run;
    const Pair& pair;
    u32 rank;
    // From each atom to the centre.
    double shifts[2][3], height;

    INLINE Product(const Plan& plan, u32 number, u32 rank)
        : plan(plan), run(plan.runs[number]), pair(plan.pairs[run.first_pair + rank]), rank(rank) {
        double a = run.sides[0].exponent / run.exponent, b = run.sides[1].exponent / run.exponent;
        unrolled<3>([&](int k) { shifts[0][k] = pair.offset[k] * b, shifts[1][k] = pair.offset[k] * -a; });
        height = exp(-a * b * run.exponent * pair.square);
    }

    INLINE void shift_of(int side, double* by) const {
        unrolled<3>([&](int k) { by[k] = side ? shifts[1][k] : shifts[0][k]; });
    }

    template <int DEGREE> INLINE const double* table(const Side& side, u32 term, u32 part) const {
        return plan.values + side.first_value + (term * side.parts + part) * terms(DEGREE);
    }

    // One part of the first side, about the centre.
    template <int DEGREE, bool FLAT> INLINE void part(const Side& side, u32 term, u32 part, double* values) const {
        const double* own = table<DEGREE>(side, term, part);
        repeat<terms(DEGREE), FLAT>([&](int index) { values[index] = __ldg(own + index); });
        shift<DEGREE, FLAT, false>(values, shifts[0]);
    }

    // The polynomial about the centre that the matrix gives the other side, for one part of this one.
    template <int DEGREE, bool FLAT> INLINE void partner(int side, const double* matrix, u32 term, u32 part, double* sum) const {
        const Side other = run.sides[1 - side];
        const u32 own = __ldg(plan.parts + run.sides[side].first_part + part), columns = pair.columns;
        const double* line = matrix + pair.first_element + (side == 0 ? own * columns : own);
        repeat<terms(DEGREE), FLAT>([&](int index) { sum[index] = 0; });
#pragma unroll 1
        for (u32 index = 0; index < other.parts; index++) {
            const double weight = __ldg(line + __ldg(plan.parts + other.first_part + index) * (side == 0 ? 1 : columns));
            const double* values = table<DEGREE>(other, term, index);
            repeat<terms(DEGREE), FLAT>([&](int at) { sum[at] += weight * __ldg(values + at); });
        }
        double by[3];
        shift_of(1 - side, by);
        shift<DEGREE, FLAT, false>(sum, by);
    }

    // What takes a term of each degree from w to lengths, with the Gaussian's height.
    template <int DEGREE> INLINE void stretches(double first, double* values) const {
        const double step = 1 / run.root;
        unrolled<DEGREE + 1>([&](int degree) { values[degree] = degree ? values[degree - 1] * step : first * height; });
    }

    // The moments up to DEGREE, of those up to `stored`. `kind` says which of the two layouts they have.
    template <int DEGREE, bool FLAT>
    INLINE void load(const i64* summed, const u64* largest, u32 kind, int stored, double* moments) const {
        double factors[DEGREE + 1];
        stretches<DEGREE>(run.volume, factors);
        const double unit = run.unit(largest[run.level]);
        const i64* own = summed + run.first_term[kind] + rank * terms(stored);
        each_term<DEGREE, FLAT>([&](int x, int y, int z) {
            moments[at(x, y, z)] = (double)own[slot(stored, x, y, z)] * unit * factors[x + y + z];
        });
    }
};

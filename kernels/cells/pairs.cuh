// The force between two cells. The structs mirror `plugins/cells/src/mechanics`.
//
// Every product is explicit, so that a pair gives the same bits from a list, from the boxes or from a loose
// cell's search. Terms are summed in fixed point, so their order does not matter either.

enum { NO_LAW, CORTEX, PHYSICELL, SPRING, HERTZ, CUSTOM };
enum { OPEN, CLOSED, ABSORBING, TORUS };

struct Physics {
    Both constants[3];
    // A cell's share of a pair's reach is half[0] times its diameter, plus half[1].
    Both half[2], cutoff;
    // Takes a force to the fixed point; no term may reach `limit`.
    Both scale, limit;
    // The first two constants in the fixed point, the way back from it, and the square of the cutoff.
    Both scaled[2], unscale, cutoff_squared;
    Both dt, cap, density, weights[2], low[3], high[3];
    u32 bounds[3], dimensions, types, ends_step;
};

struct Reach {
    // The largest share of a cell that is not a giant, and the diameter above which one is.
    Both half, giant;
    // How far a cell may move from where it was sorted, and how much farther than its reach a search must go.
    Both allowance, margin, skin;
    // An anchor counts ticks: so many to a length, and the square of the allowance in them.
    Both ticks, allowed_ticks;
};

// A column, or the one value that all cells have.
struct Values {
    const Real* each;
    Both all;
    INLINE Real at(u32 slot) const { return each ? each[slot] : real(all); }
};

struct Control {
    // Zero, or how many stages have run. Later ones return at once, and the host steps in.
    u32 halted, loose, overfull_warps, escaped;
    // The complement of the lowest id whose move is not finite.
    u64 fault, capped;
};

struct Step {
    Boxes boxes;
    Physics physics;
    Reach reach;
    Values repulsion, adhesion, range, mass, adherence;
    // A loose cell has a negative diameter here.
    Point *from, *to;
    const u32 *starts, *order, *groups, *types;
    const u64* ids;
    const double* affinity;
    const u8* movable;
    const Real *drift, *jump, *previous;
    Real *next_previous, *displacement;
    double* observed;
    Control* control;
    u32 *loose, *anchors, *headers;
    Pack<u32, 2>* entries;
    u64* sums;
    u8 *touched, *moved, *next_moved;
    u32 count, stage, giants, loose_limit, list_packs, may_skip, is_plain, padding;

    INLINE bool is_halted() const { return control->halted - 1 < stage; }
    // Where a sorted cell's columns are.
    INLINE u32 slot(u32 i) const { return OBSERVES ? order[i] : i; }
    INLINE u32 group(u32 i) const { return groups ? groups[slot(i)] : 0; }
    INLINE Real half(const Point& p) const { return fma(fabs(p[3]), real(physics.half[0]), real(physics.half[1])); }
    INLINE Real search_radius(const Point& p) const { return fmin(half(p) + real(reach.half), real(physics.cutoff)) + real(reach.margin); }

    INLINE void fail(u32 slot) const {
        atomicMax(&control->fault, ~ids[slot]);
        control->halted = stage + 1;
    }
};

#if LAW != 5
struct Arguments {
    u64 none;
};
#endif

// The force, and when observing the crowding and the contacts too. Double precision takes two words for each.
constexpr int SUMS = OBSERVES ? 5 : 3, WORDS = sizeof(Real) / 4;
constexpr Real COUNTING_SCALE = 0x1p32, COINCIDENT = 1e-16;

struct Sums {
    u64 words[SUMS][WORDS];

    INLINE void add(int k, float a, float b) { words[k][0] += __float2ll_rn(mul(a, b)); }

    INLINE void add(int k, double a, double b) {
        // Adding this leaves the nearest integer in the lowest bits.
        constexpr double ROUNDER = 0x1.8p52;
        double high = fma(a, b, ROUNDER), low = fma(fma(a, b, ROUNDER - high), 0x1p40, ROUNDER);
        words[k][0] += __double_as_longlong(high) - __double_as_longlong(ROUNDER);
        words[k][WORDS - 1] += __double_as_longlong(low) - __double_as_longlong(ROUNDER);
    }

    INLINE Real total(int k) const {
        return WORDS == 1 ? (Real)(i64)words[k][0] : fma((Real)(i64)words[k][WORDS - 1], (Real)0x1p-40, (Real)(i64)words[k][0]);
    }

    // Hands them to a cell, which takes them in its step.
    INLINE void send(const Step& s, u32 slot) const {
#pragma unroll
        for (int word = 0; word < SUMS * WORDS; word++)
            if (u64 own = words[word / WORDS][word % WORDS]) atomicAdd(&s.sums[(u64)slot * SUMS * WORDS + word], own);
        s.touched[slot >> 5] = 1;
    }

    INLINE void receive(const Step& s, u32 slot) {
#pragma unroll
        for (int word = 0; word < SUMS * WORDS; word++) {
            u64& sent = s.sums[(u64)slot * SUMS * WORDS + word];
            if (sent) words[word / WORDS][word % WORDS] += sent, sent = 0;
        }
    }
};

INLINE float quotient(float a, float b) { return __fdividef(a, b); }
INLINE double quotient(double a, double b) { return a / b; }

// How far into a length a distance lies, squared.
INLINE Real depth_squared(Real r, Real length) {
    Real depth = fmax(quotient(length - r, length), (Real)0);
    return mul(depth, depth);
}

// The force in the fixed point, which repels where it is positive, and whether the two are within the law's reach.
INLINE Real pair_force(const Step& s, const Arguments& arguments, u32 i, Real own, u32 j, Real other, Real r, bool& is_near) {
    const Real k0 = real(s.physics.scaled[0]), k1 = real(s.physics.scaled[1]), touching = mul((Real)0.5, own + other);
#if LAW == 1
    Real a = fma(own, (Real)0.5, real(s.physics.half[1])), b = fma(other, (Real)0.5, real(s.physics.half[1])), overlap = a + b - r;
    Real product = mul(mul(a, b), overlap);
    is_near = overlap > 0;
    return fma(k0, overlap, -mul(mul(k1, product), inverse_root(mul(product, a + b))));
#elif LAW == 2
    Real repulsion = k0, adhesion = k1, span = mul(real(s.physics.constants[2]), touching);
    if (VARIES) {
        repulsion = mul(sqrt(mul(s.repulsion.at(i), s.repulsion.at(j))), real(s.physics.scale));
        adhesion = mul(sqrt(mul(s.adhesion.at(i), s.adhesion.at(j))), real(s.physics.scale));
        if (s.types) adhesion = mul(adhesion, (Real)s.affinity[s.types[i] * s.physics.types + s.types[j]]);
        span = mul((Real)0.5, mul(s.range.at(i), own) + mul(s.range.at(j), other));
    }
    is_near = r < fmax(span, touching);
    return mul(repulsion, depth_squared(r, touching)) - mul(adhesion, depth_squared(r, span));
#elif LAW == 3
    is_near = r < touching;
    return mul(k0, touching - r);
#elif LAW == 4
    is_near = r < touching;
    return mul(mul(k0, touching - r), sqrt(quotient(mul(mul(own, other), touching - r), mul((Real)4, touching))));
#elif LAW == 5
    is_near = true;
    Real force = evaluate(arguments, i, own_values(arguments, i), Pair{j, {0, 0, 0, 0, r, own, other}}).at[0];
    if (!(fabs(force) < real(s.physics.limit))) s.fail(i);
    return mul(force, real(s.physics.scale));
#else
    return is_near = false;
#endif
}

// For two cells in one place: a direction from their ids, opposite for the two.
INLINE void hashed_direction(const Step& s, u32 i, u32 j, Real (&d)[3]) {
    u64 low = min(s.ids[i], s.ids[j]), high = max(s.ids[i], s.ids[j]);
    Pack<u32, 4> bits = philox((u32)low, (u32)(low >> 32), (u32)high, (u32)(high >> 32), 0, 0);
    Real v[3] = {(Real)(int)(bits[0] | 1), (Real)(int)(bits[1] | 1), s.physics.dimensions == 3 ? (Real)(int)(bits[2] | 1) : (Real)0};
    Real scale = inverse_root(fma(v[2], v[2], fma(v[1], v[1], mul(v[0], v[0]))));
    for (int k = 0; k < 3; k++) d[k] = mul(v[k], s.ids[i] == low ? scale : -scale);
}

// Adds the force on the sorted cell i from j, if it `counts`, and gives the square of their distance.
// Unless it IS_CAREFUL, the sums are wrong when that is below COINCIDENT.
template <bool IS_CAREFUL>
INLINE Real interact(const Step& s, const Arguments& arguments, u32 i, const Point& p, u32 j, const Point& q, bool counts, Sums& sums) {
    Real d[3], square = s.boxes.offset<PERIODIC>(p, q, d);
    counts &= square < real(s.physics.cutoff_squared);
    if ((IS_CAREFUL || VARIES || LAW == CUSTOM) && !counts) return square;
    Real inverse = inverse_root(square), r = mul(square, inverse);
    if (square < COINCIDENT && (IS_CAREFUL || LAW == CUSTOM)) {
        if (!IS_CAREFUL) return square;
        hashed_direction(s, s.slot(i), s.slot(j), d), inverse = 1, r = 0;
    }
    bool is_near;
    Real force = pair_force(s, arguments, s.slot(i), fabs(p[3]), s.slot(j), fabs(q[3]), r, is_near);
    Real per_length = counts && is_near ? mul(force, inverse) : (Real)0;
#pragma unroll
    for (int k = 0; k < 3; k++) sums.add(k, per_length, d[k]);
    if (OBSERVES && is_near) {
        sums.add(SUMS - 2, depth_squared(r, mul((Real)0.5, fabs(p[3]) + fabs(q[3]))), COUNTING_SCALE);
        sums.add(SUMS - 1, (Real)1, COUNTING_SCALE);
    }
    return square;
}

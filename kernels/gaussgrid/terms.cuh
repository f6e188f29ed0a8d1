// The terms of polynomials in three variables: the twin of `polynomial.rs`.

// How many terms have at most this degree.
INLINE constexpr int terms(int degree) { return (degree + 1) * (degree + 2) * (degree + 3) / 6; }

// A term's place by degree.
INLINE constexpr int at(int x, int y, int z) { return terms(x + y + z - 1) + (y + z) * (y + z + 1) / 2 + z; }

// A term's place by z, then x, then y.
INLINE constexpr int slot(int degree, int x, int y, int z) {
    return terms(degree) - terms(degree - z) + x * (2 * (degree - z) + 3 - x) / 2 + y;
}

// A loop that is unrolled if FLAT, so that arrays stay in registers. High degrees would make too much code for that.
template <int N, bool FLAT, class Body> INLINE void repeat(Body body) {
    if constexpr (FLAT) {
#pragma unroll
        for (int index = 0; index < N; index++) body(index);
    } else {
#pragma unroll 1
        for (int index = 0; index < N; index++) body(index);
    }
}

template <int N, class Body> INLINE void unrolled(Body body) { repeat<N, true>(body); }

// Goes through the terms in the order of their slots. Loops with a test inside would take far longer to compile.
template <int DEGREE, bool FLAT, int X = 0, int Y = 0, int Z = 0, class Body> INLINE void each_term(Body body) {
    if constexpr (!FLAT) {
#pragma unroll 1
        for (int z = 0; z <= DEGREE; z++)
#pragma unroll 1
            for (int x = 0; x + z <= DEGREE; x++)
#pragma unroll 1
                for (int y = 0; x + y + z <= DEGREE; y++) body(x, y, z);
    } else if constexpr (Z <= DEGREE) {
        body(X, Y, Z);
        constexpr bool NEXT_Y = X + Y + Z < DEGREE, NEXT_X = !NEXT_Y && X + Z < DEGREE;
        each_term<DEGREE, true, NEXT_Y ? X : NEXT_X ? X + 1 : 0, NEXT_Y ? Y + 1 : 0, NEXT_Y || NEXT_X ? Z : Z + 1>(body);
    }
}

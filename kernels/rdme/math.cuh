// Draws and functions with the same bits on every device: the twins of `plugins/rdme/src/math.rs`.

enum Stream : u32 { HOP, REACTION, BIRTH, INLET, POOL };

#define ENDLESS __longlong_as_double(0x7ff0000000000000ll)

// A sum that is never fused with a product.
INLINE double add(double a, double b) { return __dadd_rn(a, b); }

// Each round's, so that no thread works them out.
struct Key {
    u32 rounds[10][2];
};

INLINE Pack<u32, 4> draw(const Key& key, u32 place, u32 time, Stream stream, u32 species, u32 index) {
    return philox(place, time, stream << 24 | species, index, [&](int round, int word) { return key.rounds[round][word]; });
}

INLINE double uniform(u32 high, u32 low) { return __longlong_as_double(0x3ff0000000000000ull | ((u64)high << 32 | low) >> 12) - (1 - 0x1p-53); }

constexpr double LN_2_HIGH = 0.693359375, LN_2_LOW = -2.1219444005469058e-4;

INLINE double ln_positive(double x) {
    constexpr u64 ROOT_HALF = 0x3fe6a09e667f3bcdull;
    const u64 bits = __double_as_longlong(x) + (0x3ff0000000000000ull - ROOT_HALF);
    const double twos = __longlong_as_double(0x4330000000000000ull | bits >> 52) - (0x1p52 + 1023);
    const double rest = __longlong_as_double((bits & ((1ull << 52) - 1)) + ROOT_HALF), s = (rest - 1) / (rest + 1);
    double sum = 2.0 / 21;
#pragma unroll
    for (int odd = 19; odd > 0; odd -= 2) sum = fma(sum, mul(s, s), 2.0 / odd);
    return fma(twos, LN_2_HIGH, fma(twos, LN_2_LOW, mul(sum, s)));
}

INLINE double same_ln(double x) { return x >= 0x1p-1022 ? (x < ENDLESS ? ln_positive(x) : x) : x >= 0 ? -ENDLESS : ENDLESS - ENDLESS; }

INLINE double wait(double uniform, double rate) { return -ln_positive(1 - uniform) / rate; }

template <int FIRST> INLINE double series(double x) {
    double sum = 1;
#pragma unroll
    for (int power = 15; power >= FIRST; power--) sum = fma(mul(x, 1.0 / power), sum, 1.0);
    return sum;
}

INLINE double same_exp(double x) {
    if (!(x >= -708 && x <= 709)) return x < 0 ? 0 : x * ENDLESS;
    const double twos = floor(fma(x, 1.4426950408889634, 0.5)), rest = fma(twos, -LN_2_LOW, fma(twos, -LN_2_HIGH, x));
    return mul(series<1>(rest), __longlong_as_double(((i64)twos + 1023) << 52));
}

INLINE double bernoulli(double x) { return fabs(x) < 0.5 ? 1 / series<2>(x) : x / (same_exp(x) - 1); }

INLINE double power(double x, double y) {
    if (y != floor(y) || fabs(y) > 64) return same_exp(mul(y, same_ln(x)));
    double product = 1;
    for (u32 n = fabs(y); n > 0; n--) product = mul(product, x);
    return y < 0 ? 1 / product : product;
}

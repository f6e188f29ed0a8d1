// Folds a program's values over each point's neighbours. A thread owns one sorted point.
//
// The program gives whether a pair counts, then VALUES terms, and for NEAREST the other's id. Neighbours
// are first marked, by their coarse words, and then visited, so that few lanes wait while others evaluate.

constexpr int THREADS = 128, STASH = 16, TERMS = VALUES > 0 ? VALUES : 1;
enum { SUM, MIN, MAX, NEAREST };

// Bits that rise with a magnitude, and are highest for NaN.
INLINE u32 magnitude(float term) { return __float_as_uint(term) & 0x7fffffff; }
INLINE u32 magnitude(double term) { return (u32)(__double_as_longlong(term) >> 32) & 0x7fffffff; }

constexpr bool IS_NARROW = sizeof(Result) == 4;
constexpr int BIAS = IS_NARROW ? 127 : 1023, USUAL_SHIFT = 38;

INLINE double power_of_two(int exponent) { return __longlong_as_double((i64)(exponent + 1023) << 52); }

// Sums are in fixed point, with a scale that follows from the largest term and so from no order.
// The usual scale is tried first.
struct Fold {
    FixedSum sums[TERMS];
    Result scale, best[TERMS], nearest_id;
    Real nearest;
    u32 count, largest;

    INLINE void start(int shift) {
        for (int k = 0; k < TERMS; k++) sums[k] = {};
        scale = (Result)power_of_two(shift), count = 0, largest = 0;
    }

    INLINE void take(const Results& results, Real distance) {
        if (results.at[0] == 0) return;
        const Result* terms = results.at + 1;
        bool is_first = count++ == 0;
        if (FOLD == NEAREST) {
            Result id = results.at[RESULTS - 1];
            if (!(is_first || distance < nearest || (distance == nearest && id < nearest_id))) return;
            nearest = distance, nearest_id = id;
        }
#pragma unroll
        for (int k = 0; k < VALUES; k++) {
            // Adding zero makes −0 and 0 one value.
            Result term = FOLD == SUM ? terms[k] : terms[k] + (Result)0;
            if (FOLD != SUM) {
                bool wins = FOLD == NEAREST || is_first || term != term || (FOLD == MIN ? term < best[k] : term > best[k]);
                best[k] = wins ? term : best[k];
                continue;
            }
            largest = max(largest, magnitude(term));
            if (IS_NARROW) sums[k].high += __float2ll_rn(mul((float)term, (float)scale));
            else sums[k].add({scale, 0x1p30}, term);
        }
    }

    INLINE int exponent() const { return (int)(largest >> (IS_NARROW ? 23 : 20)) - BIAS; }

    INLINE int fitting_shift() const {
        bool is_usual = largest == 0 || (exponent() >= -8 && exponent() < 12 && count < 4096);
        return is_usual ? USUAL_SHIFT : min(29 + __clz(count) - exponent(), BIAS - 1);
    }

    INLINE double value(int k) const {
        if (FOLD != SUM) return count ? (double)best[k] : not_a_number();
        return exponent() > BIAS ? not_a_number() : fma((double)sums[k].low, 0x1p-30, (double)sums[k].high) / scale;
    }
};

KERNEL __launch_bounds__(THREADS) gather(const __grid_constant__ Arguments a, const __grid_constant__ Boxes boxes, const u32* __restrict__ starts,
                                         const u32* __restrict__ order, const Point* __restrict__ sorted, const Pack<u32, 4>* __restrict__ words,
                                         const u32* groups, u64 group_stride,
                                         Both radius, double* totals) {
    follow_closely();
    // The first of up to 32 candidates, and which of them are near.
    __shared__ Pack<u32, 2> stash[STASH][THREADS];
    u32 i = thread_index();
    if (i >= a.size) return;
    const u32 own = order[i], group = groups ? groups[own * group_stride] : 0;
    const Point here = sorted[i];
    const u32 word = ((const u32*)words)[i];
    const Real limit = mul(real(radius), real(radius));
    const Own values = own_values(a, own);
    Fold fold;
    int stashed = 0;
    auto flush = [&] {
        Pack<u32, 2> near = {};
        for (int next = 0; near[1] || next < stashed; near[1] &= near[1] - 1) {
            if (!near[1]) near = stash[next++][threadIdx.x];
            u32 j = near[0] + __ffs(near[1]) - 1;
            Point there = read_only(sorted + j);
            Real d[3], square = boxes.offset<PERIODIC>(here, there, d);
            Real distance = sizeof(Real) == 4 ? mul(square, inverse_root(fmax(square, (Real)1e-37))) : sqrt(square);
            for (int k = 0; k < 3 && PERIODIC; k++) there[k] = real(boxes.periods[k]) > 0 ? here[k] - d[k] : there[k];
            if (square < limit) fold.take(evaluate(a, own, values, Pair{order[j], {0, there[0], there[1], there[2], distance}}), square);
        }
        stashed = 0;
    };
#pragma unroll 1
    for (int shift = USUAL_SHIFT;; shift = fold.fitting_shift()) {
        fold.start(shift);
        boxes.runs(starts, here, group, real(radius), [&](u32 first, u32 end) {
#pragma unroll 1
            for (u32 base = first & ~3u; first < end; first = base += 32) {
                const u32 length = min(end - base, 32u);
                u32 near = 0;
#pragma unroll 2
                for (int pack = (length - 1) / 4; pack >= 0; pack--) {
                    const Pack<u32, 4> others = words[base / 4 + pack];
#pragma unroll
                    for (int k = 3; k >= 0; k--) near = __funnelshift_l(coarse_excess(word, others[k]), near, 1);
                }
                near &= ~0u << (first - base) & ~0u >> (32 - length);
                if (i - base < 32) near &= ~(1u << (i - base));
                if (near) stash[stashed++][threadIdx.x] = {{base, near}};
                if (stashed == STASH) flush();
            }
        });
        flush();
        if (fold.fitting_shift() == shift) break;
    }
    double* row = totals + (u64)own * (VALUES + 1);
    row[0] = fold.count;
#pragma unroll
    for (int k = 0; k < VALUES; k++) row[k + 1] = fold.value(k);
}

// What a compiled program is written against. The structs mirror `framework/expr/src/cuda.rs`.
typedef INDEX Index;

struct Slot {
    u64 address;
    u32 counts[3], strides[3];
};

struct Arguments {
    u64 size, key;
    u32 counts[4];
    Slot slots[SLOTS];
    double uniforms[UNIFORMS];
};

// Each store's value and condition, then the outputs.
typedef RESULT Result;
struct Results {
    Result at[RESULTS];
};

#ifdef VARIABLES
// What a program of two points is given beside its own element.
struct Pair {
    Index other;
    Real at[VARIABLES];
};
#endif

// Where refused stores are reported: the first in `record`, and that there is one in the host's `alarm`.
struct Watch {
    u64* record;
    volatile u64* alarm;
    u64 launch;
};

typedef Pack<Index, 4> Indices;

INLINE Indices indices(const u32* counts, Index i) {
    return {{i / counts[2] / counts[1], i / counts[2] % counts[1], i % counts[2]}};
}

INLINE Index clamped(Index at, int by, u32 count) { return (Index)min(max((i64)at + by, 0ll), (i64)count - 1); }

INLINE Index wrapped(Index at, int by, u32 count) {
    i64 moved = (i64)at + by;
    if (moved < 0 || moved >= count) moved = (moved % count + count) % count;
    return (Index)moved;
}

template <class T> INLINE T& dense(const Slot& slot, Index i) { return ((T*)slot.address)[i]; }
template <class T> INLINE T& even(const Slot& slot, Index i) { return ((T*)slot.address)[i * slot.strides[2]]; }

template <class T> INLINE T& strided(const Slot& slot, Indices at) {
    return ((T*)slot.address)[at[0] * slot.strides[0] + at[1] * slot.strides[1] + at[2] * slot.strides[2]];
}

template <class T> INLINE T& strided(const Slot& slot, Index i) { return strided<T>(slot, indices(slot.counts, i)); }

INLINE bool has(const Slot& slot, double element) {
    return element >= 0 && element < (double)((u64)slot.counts[0] * slot.counts[1] * slot.counts[2]) && element == floor(element);
}

// The twin of `Column::between`.
template <class T> INLINE double between(const Slot& slot, double x, double y, double z) {
    const double at[3] = {x, y, z};
    double shares[3];
    Index first = 0, steps[3];
#pragma unroll
    for (int k = 0; k < 3; k++) {
        const u32 low = min(at[k] > 0 ? (u32)at[k] : 0, max(slot.counts[k], 2u) - 2);
        shares[k] = at[k] - low, first += (Index)low * slot.strides[k], steps[k] = slot.counts[k] > 1 ? slot.strides[k] : 0;
    }
    auto blend = [&](int k, double a, double b) { return __dadd_rn(__dmul_rn(a, 1 - shares[k]), __dmul_rn(b, shares[k])); };
    auto line = [&](Index at) { return blend(2, ((const T*)slot.address)[at], ((const T*)slot.address)[at + steps[2]]); };
    return blend(0, blend(1, line(first), line(first + steps[1])), blend(1, line(first + steps[0]), line(first + steps[0] + steps[1])));
}

INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000ll); }

// With the divisor's sign.
INLINE double wrapped_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
}

INLINE double draw(u64 key, u64 number, double id, double salt) {
    u64 first = (u64)id | number << 48, second = (u64)salt;
    Pack<u32, 4> bits = philox((u32)first, (u32)(first >> 32), (u32)second, (u32)(second >> 32), (u32)key, (u32)(key >> 32));
    return unit_interval(bits[0], bits[1]);
}

template <class T> INLINE bool fits(double value) { return fabs(value) < 9e18 && (double)(T)value == value; }
template <> INLINE bool fits<float>(double value) { return isfinite((float)value); }
template <> INLINE bool fits<double>(double value) { return isfinite(value); }

INLINE bool refuse(const Watch& watch, u64 element, u64 store, double value) {
    u64 flaw = value != value ? 0 : isfinite(value) ? 2 : 1;
    atomicMax(watch.record, ~(watch.launch << 50 | element << 10 | store << 2 | flaw));
    *watch.alarm = 1;
    return false;
}

#define FOR_EACH_ELEMENT(i) for (u64 i = thread_index(); i < a.size; i += (u64)gridDim.x * blockDim.x)

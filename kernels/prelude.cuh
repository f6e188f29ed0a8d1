// Comes before every kernel. NVRTC has no headers, so what kernels share is here.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr u32 ALL_LANES = 0xffffffffu;

// For launches whose blocks and threads are in a line.
INLINE int lane_index() { return threadIdx.x & 31; }
INLINE int warp_index() { return threadIdx.x >> 5; }
INLINE u64 thread_index() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

#ifdef __CUDACC__
INLINE u8* dynamic_shared() {
    extern __shared__ __align__(16) u8 dynamic_shared_bytes[];
    return dynamic_shared_bytes;
}

// One instruction, where rsqrtf spends three more on subnormal arguments.
INLINE float inverse_root(float x) {
    float y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}
#else
INLINE float inverse_root(float x) { return 1.0f / sqrtf(x); }
#endif
INLINE double inverse_root(double x) { return rsqrt(x); }

// As a kernel's first statement, it lets Hopper and later cards start the kernel while the one before it ends, which saves
// about a microsecond. It returns when that one's work is complete.
INLINE void follow_closely() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// A product that is never fused with a sum, so that it has the same bits wherever it is inlined.
INLINE float mul(float a, float b) { return __fmul_rn(a, b); }
INLINE double mul(double a, double b) { return __dmul_rn(a, b); }

// An argument in both precisions: the twin of the SDK's `gpu::Both`.
struct Both {
    double wide;
    float narrow;
    u32 padding;
};

// N values that load and store as one access.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T at[N];
    INLINE T& operator[](int i) { return at[i]; }
    INLINE const T& operator[](int i) const { return at[i]; }
};

// Loads of values that the kernel does not write. One that is read once is the first to leave the caches.
#ifdef __CUDACC__
INLINE Pack<u32, 2> read_once(const Pack<u32, 2>* place) {
    Pack<u32, 2> pack;
    asm volatile("ld.global.cs.nc.v2.u32 {%0, %1}, [%2];" : "=r"(pack[0]), "=r"(pack[1]) : "l"(place));
    return pack;
}
INLINE Pack<float, 4> read_only(const Pack<float, 4>* place) {
    float4 values = __ldg((const float4*)place);
    return {{values.x, values.y, values.z, values.w}};
}
INLINE Pack<double, 4> read_only(const Pack<double, 4>* place) {
    double2 first = __ldg((const double2*)place), second = __ldg((const double2*)place + 1);
    return {{first.x, first.y, second.x, second.y}};
}
#else
template <class T> INLINE T read_once(const T* place) { return *place; }
template <class T> INLINE T read_only(const T* place) { return *place; }
#endif

// The functions below need every lane of the warp, or every thread of the block.

// Combines the lanes' values in a fixed order, and gives each lane the result.
template <class T, class Combine> INLINE T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (int step = 16; step > 0; step >>= 1) value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}
template <class T> INLINE T warp_sum(T value) { return warp_reduce(value, [](T a, T b) { return a + b; }); }
template <class T> INLINE T warp_min(T value) { return warp_reduce(value, [](T a, T b) { return b < a ? b : a; }); }
template <class T> INLINE T warp_max(T value) { return warp_reduce(value, [](T a, T b) { return b > a ? b : a; }); }

#if __CUDA_ARCH__ >= 800
template <> INLINE u32 warp_min(u32 value) { return __reduce_min_sync(ALL_LANES, value); }
template <> INLINE u32 warp_max(u32 value) { return __reduce_max_sync(ALL_LANES, value); }
#endif

// How many of the lanes set in `ballot` come before this one.
INLINE int lane_rank(u32 ballot) { return __popc(ballot & ((1u << lane_index()) - 1)); }

INLINE u32 warp_inclusive_scan(u32 value) {
#pragma unroll
    for (int step = 1; step < 32; step <<= 1) {
        u32 below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value += below;
    }
    return value;
}

// The sum over the threads before this one; `total` is the sum over the block.
INLINE u32 block_exclusive_scan(u32 value, u32& total) {
    __shared__ u32 warp_totals[32];
    u32 inclusive = warp_inclusive_scan(value);
    if (lane_index() == 31) warp_totals[warp_index()] = inclusive;
    __syncthreads();
    u32 before = 0;
    total = 0;
    for (int warp = 0; warp < (int)blockDim.x / 32; warp++) {
        if (warp == warp_index()) before = total;
        total += warp_totals[warp];
    }
    __syncthreads();
    return before + inclusive - value;
}

// Sums that do not depend on order: the twin of the SDK's `sum` module, which makes the scale.
struct FixedScale {
    double high, low;
};

struct FixedSum {
    i64 high, low;

    INLINE void add(FixedScale scale, double term) {
        double scaled = __dmul_rn(term, scale.high);
        i64 whole = (i64)scaled;
        high += whole;
        low += (i64)((scaled - (double)whole) * scale.low);
    }

    // Adds the warp's sums to one in global memory.
    INLINE void warp_add_to(FixedSum* total) const {
        i64 highs = warp_sum(high), lows = warp_sum(low);
        if (lane_index() == 0) {
            atomicAdd((u64*)&total->high, (u64)highs);
            atomicAdd((u64*)&total->low, (u64)lows);
        }
    }
};

// Philox4x32-10: the twin of the SDK's `random` module. `key` gives a round's two words.
template <class Key> INLINE Pack<u32, 4> philox(u32 c0, u32 c1, u32 c2, u32 c3, Key key) {
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const u32 a = c0, b = c2;
        c0 = __umulhi(0xCD9E8D57u, b) ^ c1 ^ key(round, 0), c1 = 0xCD9E8D57u * b;
        c2 = __umulhi(0xD2511F53u, a) ^ c3 ^ key(round, 1), c3 = 0xD2511F53u * a;
    }
    return {{c0, c1, c2, c3}};
}

INLINE Pack<u32, 4> philox(u32 c0, u32 c1, u32 c2, u32 c3, u32 k0, u32 k1) {
    return philox(c0, c1, c2, c3, [&](int round, int word) { return word ? k1 + round * 0xBB67AE85u : k0 + round * 0x9E3779B9u; });
}

INLINE double unit_interval(u32 low, u32 high) { return (double)(((u64)high << 32 | low) >> 11) * 0x1p-53; }

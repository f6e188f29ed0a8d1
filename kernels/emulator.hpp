// Runs CUDA kernels on the CPU, for tests. Blocks run one after another, and a block's threads are
// fibers that switch only at barriers. Alternate blocks run their threads in reverse, so that a
// missing barrier shows. It cannot show races between blocks, register limits or speed.

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
#include <utility>

using std::max;
using std::min;

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __launch_bounds__(...)
#define __grid_constant__

struct Dim3 {
    unsigned x, y, z;
};
static Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 128 << 10;

struct Barrier {
    int expected, arrived, round;
};

struct Fiber {
    jmp_buf resume;
    bool made, finished;
    Barrier* waits_at;
    int waits_for_round;
};

static Fiber fibers[MOST_THREADS];
static Barrier block_barrier, warp_barriers[MOST_THREADS / 32];
// Two sets, so that a fast lane's next value cannot replace one that a slow lane has yet to read.
static unsigned long long mailboxes[2][MOST_THREADS];
static jmp_buf scheduler;
static int current;
static void (*body)();
static void** arguments;
alignas(16) static unsigned char shared_bytes[228 << 10];

static void yield() {
    if (!_setjmp(fibers[current].resume)) _longjmp(scheduler, 1);
}

static void wait(Barrier& barrier) {
    fibers[current].waits_at = &barrier;
    fibers[current].waits_for_round = barrier.round + 1;
    if (++barrier.arrived == barrier.expected) barrier.arrived = 0, barrier.round++;
    yield();
}

// Each lane's value, once all have given theirs.
template <class T> static const unsigned long long* exchange(T value) {
    Barrier& barrier = warp_barriers[current / 32];
    unsigned long long* mailbox = mailboxes[barrier.round & 1];
    mailbox[current] = 0;
    memcpy(&mailbox[current], &value, sizeof value);
    wait(barrier);
    return mailbox + current / 32 * 32;
}

static void fiber_main() {
    for (;;) {
        body();
        fibers[current].finished = true;
        yield();
    }
}

__attribute__((noinline)) static void resume_current() {
    static ucontext_t start;
    Fiber& fiber = fibers[current];
    if (_setjmp(scheduler)) return;
    if (fiber.made) _longjmp(fiber.resume, 1);
    fiber.made = true;
    getcontext(&start);
    start.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&start, fiber_main, 0);
    setcontext(&start);
}

// False if some threads wait for others that will never come.
static bool run_block(bool reversed) {
    int count = blockDim.x * blockDim.y * blockDim.z, running = count;
    block_barrier = {count, 0, 0};
    for (int t = 0; t < count; t++) {
        warp_barriers[t / 32] = {min(32, count - t / 32 * 32), 0, 0};
        fibers[t].finished = false, fibers[t].waits_at = nullptr;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int turn = 0; turn < count; turn++) {
            current = reversed ? count - 1 - turn : turn;
            Fiber& fiber = fibers[current];
            if (fiber.finished || (fiber.waits_at && fiber.waits_at->round < fiber.waits_for_round)) continue;
            threadIdx = {current % blockDim.x, current / blockDim.x % blockDim.y, current / (blockDim.x * blockDim.y)};
            resume_current();
            running -= fiber.finished;
            moved = true;
        }
    }
    return running == 0;
}

template <class... A, size_t... I> static void call(void (*kernel)(A...), std::index_sequence<I...>) {
    kernel(*(A*)arguments[I]...);
}

template <class... A> static void call(void (*kernel)(A...)) { call(kernel, std::index_sequence_for<A...>()); }

template <class... A> static size_t sizes(void (*)(A...), size_t* sizes) {
    ((*sizes++ = sizeof(A)), ...);
    return sizeof...(A);
}

static bool launch(void (*kernel)(), const Dim3* shape, void** values) {
    static bool reversed;
    body = kernel, arguments = values, gridDim = shape[0], blockDim = shape[1];
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
                if (!run_block(reversed = !reversed)) return false;
    return true;
}

} // namespace emulator

// The host appends this for each kernel.
#define EMULATE(name)                                                                                   \
    extern "C" size_t sizes_of_##name(size_t* sizes) { return emulator::sizes(name, sizes); }           \
    extern "C" bool launch_##name(const Dim3* shape, void** values) {                                   \
        return emulator::launch([] { emulator::call(name); }, shape, values);                           \
    }

inline unsigned char* dynamic_shared() { return emulator::shared_bytes; }
inline void __syncthreads() { emulator::wait(emulator::block_barrier); }
inline void __syncwarp() { emulator::exchange(0); }

inline int __syncthreads_or(int flag) {
    static int any;
    any |= flag;
    __syncthreads();
    int result = any;
    __syncthreads();
    any = 0;
    __syncthreads();
    return result;
}

template <class T> T __shfl_sync(unsigned, T value, int lane) {
    memcpy(&value, &emulator::exchange(value)[lane & 31], sizeof value);
    return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits) {
    return __shfl_sync(mask, value, emulator::current ^ bits);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, int step) {
    int lane = emulator::current % 32;
    return __shfl_sync(mask, value, lane >= step ? lane - step : lane);
}

inline unsigned __ballot_sync(unsigned, bool flag) {
    const unsigned long long* flags = emulator::exchange(flag);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= (unsigned)flags[lane] << lane;
    return ballot;
}
inline bool __any_sync(unsigned mask, bool flag) { return __ballot_sync(mask, flag) != 0; }

template <class T> T atomicAdd(T* place, T value) { return std::exchange(*place, *place + value); }
template <class T> T atomicMax(T* place, T value) { return std::exchange(*place, max(*place, value)); }
template <class T> T atomicCAS(T* place, T expected, T value) { return std::exchange(*place, *place == expected ? value : *place); }
template <class T> T atomicExch(T* place, T value) { return std::exchange(*place, value); }
inline void __threadfence() {}
inline void __threadfence_system() {}
template <class T> T __ldg(const T* place) { return *place; }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fdividef(float a, float b) { return a / b; }
inline long long __float2ll_rn(float x) { return llrintf(x); }
inline long long __double2ll_rn(double x) { return llrint(x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, int by) { return high << by | low >> (32 - by); }
inline int __dp4a(int a, int b, int sum) {
    for (int byte = 0; byte < 32; byte += 8) sum += (signed char)(a >> byte) * (signed char)(b >> byte);
    return sum;
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
using std::cbrt;
using std::copysign;
using std::exp;
using std::fabs;
using std::floor;
using std::fma;
using std::fmax;
using std::fmin;
using std::isfinite;
using std::sqrt;
using std::rint;

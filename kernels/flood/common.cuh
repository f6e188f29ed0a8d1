// Arithmetic, and where a tile's water is. The structs come from `plugins/flood/src/model`, and each kernel has a
// twin in `plugins/flood/src/cpu`.

constexpr bool IS_NARROW = sizeof(Real) == 4;
constexpr Real TINY = IS_NARROW ? 1e-30 : 1e-200, EPSILON = IS_NARROW ? 0x1p-23 : 0x1p-52;
constexpr double ENDLESS = 1e300;

INLINE Real real(const Both& number) { return IS_NARROW ? (Real)number.narrow : (Real)number.wide; }

// These take ordinary numbers only, and so need none of the library's special cases.
#ifdef __CUDACC__
INLINE float lesser(float a, float b) { return fminf(a, b); }
INLINE float greater(float a, float b) { return fmaxf(a, b); }
INLINE float positive(float x) { return fmaxf(x, 0); }
INLINE float negative(float x) { return fminf(x, 0); }
INLINE double lesser(double a, Real b) { return a < b ? a : b; }
INLINE double greater(double a, Real b) { return a > b ? a : b; }
INLINE double positive(double x) { return __longlong_as_double(__double_as_longlong(x) & ~(i64)(__double2hiint(x) >> 31)); }
INLINE double negative(double x) { return __longlong_as_double(__double_as_longlong(x) & (i64)(__double2hiint(x) >> 31)); }

INLINE float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE double reciprocal(double x) {
    double y;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    const double error = fma(-x, y, 1.0);
    return fma(y, fma(error, error, error), y);
}
INLINE float inverse_sqrt(float x) { return inverse_root(x); }
INLINE double inverse_sqrt(double x) {
    double y;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    const double error = fma(-x * y, y, 1.0);
    return fma(y * error, fma(error, 0.375, 0.5), y);
}
INLINE Real inverse_cbrt(Real x) {
    float estimate = x;
    asm("lg2.approx.ftz.f32 %0, %0; mul.f32 %0, %0, 0fBEAAAAAB; ex2.approx.ftz.f32 %0, %0;" : "+f"(estimate));
    const Real y = estimate, error = fma(-x * y, y * y, (Real)1);
    return fma(y * error, IS_NARROW ? (Real)(1.0 / 3) : fma(error, (Real)(2.0 / 9), (Real)(1.0 / 3)), y);
}
// By a whole warp, into L2.
template <class T> INLINE void prefetch(const T* first, u32 count) {
#if __CUDA_ARCH__ >= 900
    if (lane_index() == 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(count * (u32)sizeof(T)));
#else
    for (u32 n = lane_index() * (64 / sizeof(T)); n < count; n += 32 * (64 / sizeof(T))) asm volatile("prefetch.global.L2 [%0];" ::"l"(first + n));
#endif
}
#else
INLINE Real lesser(Real a, Real b) { return a < b ? a : b; }
INLINE Real greater(Real a, Real b) { return a > b ? a : b; }
INLINE Real positive(Real x) { return greater(x, 0); }
INLINE Real negative(Real x) { return lesser(x, 0); }
template <class T> T reciprocal(T x) { return 1 / x; }
template <class T> T inverse_sqrt(T x) { return 1 / sqrt(x); }
INLINE Real inverse_cbrt(Real x) { return 1 / cbrt(x); }
INLINE void prefetch(const void*, u32) {}
#endif
INLINE Real root(Real x) { return x * inverse_sqrt(x + TINY); }

// Bits that rise with a magnitude, and are highest for NaN.
INLINE u32 magnitude(float x) { return __float_as_uint(x) & 0x7fffffff; }

INLINE u32 level_of(const Model& m, u32 tile) { return LOCAL ? m.levels[tile] : 0; }

// Ghosts are not stepped right to their last ring, so their waves must not count.
INLINE bool is_own(const Model& m, u32 tile) { return !PARTITIONED || m.tiles[tile].part != GHOSTLY; }

// A tile takes its step in the last substep that this covers.
INLINE bool is_due(const Turn& turn, u32 level) { return !LOCAL || ((turn.substep + 1) & ((1 << level) - 1)) == 0; }
INLINE bool is_on(const Model& m, const Turn& turn) { return m.control->is_running && (!LOCAL || turn.substep >> m.control->depth_now == 0); }

// The water and the solutes have two copies that take turns, and for `muscl` a third for its first stage.
INLINE u32 start_copy(u32 parity, const Turn& turn, u32 level) { return LOCAL ? parity ^ (turn.substep >> level & 1) : parity; }
INLINE u32 input_copy(u32 parity, const Turn& turn, u32 level) { return MUSCL && turn.stage == 1 && is_due(turn, level) ? 2 : start_copy(parity, turn, level); }
INLINE u32 output_copy(u32 parity, const Turn& turn, u32 level) { return MUSCL && turn.stage == 0 ? 2 : start_copy(parity, turn, level) ^ 1; }
// The one that holds a whole step's result, until that step is ended.
INLINE u32 result_copy(const Model& m) { return m.control->parity ^ !LOCAL; }

INLINE Real* water(const Model& m, u32 copy, u32 part) { return m.water + (u64)(3 * copy + part) * m.slots; }
INLINE Real* amounts(const Model& m, u32 copy, u32 solute) { return m.amounts + (u64)(copy * m.solute_count + solute) * m.slots; }
// What a coarser cell has lost through one side in the first half of its step: water, momentum, and then solutes.
INLINE Real& pending(const Model& m, u32 stage, u32 part, u32 side, u32 cell) { return m.pending[(u64)((part * STAGES + stage) * SIDES + side) * m.slots + cell]; }
INLINE Real mean_pending(const Model& m, u32 part, u32 side, u32 cell) {
    return MUSCL ? (pending(m, 0, part, side, cell) + pending(m, 1, part, side, cell)) / 2 : pending(m, 0, part, side, cell);
}

INLINE Real inverse_area(const Model& m, u32 cell) { return RASTER ? real(m.rules.inverse_area) : m.inverse_areas[cell]; }
// Negative for a triangle among quadrilaterals.
INLINE float inverse_width(const Model& m, u32 cell) { return RASTER ? m.rules.inverse_width : m.inverse_widths[cell]; }
INLINE Real manning(const Model& m, u32 cell) { return m.manning ? m.manning[cell] : real(m.rules.manning); }
// A raster has one geometry for all its cells.
INLINE u64 side_place(const Model& m, u32 side, u32 cell) { return RASTER ? side : (u64)side * m.slots + cell; }
INLINE const Gain& gain_of(const Model& m, u32 cell) { return m.gains[m.zones ? m.zones[cell] : 0]; }

// In single precision a steady trickle may be below a value's last bit, and would be rounded away at every step. So
// sums round up or down, as often as they should, by a hash of the cell and the step. An even sequence in its place
// would tie each rounding to those that fed it, and drift.
INLINE Real add_evenly(const Model& m, const Turn& turn, u32 cell, Real value, Real change, u32 purpose = 0) {
    if (!IS_NARROW || change == 0) return value + change;
    const u32 place = cell + (PARTITIONED ? m.tiles[cell / TILE].shift : 0) + purpose * m.all_slots;
    const u32 key = ((u32)m.control->steps + turn.substep) * 0x9e3779b9u + (2 * place + turn.stage) * 0xc13fa9a9u;
    const int phase = (key ^ (key >> 16)) * 0x7feb352du;
    return value + fma((Real)phase * (Real)0x1p-55, (Real)__uint_as_float(__float_as_uint(value) & 0x7f800000), change);
}

// How fast a wave crosses the ground, which only has to choose a step.
INLINE float wave_speed(const Model& m, float h, float hu, float hv) {
    const float square = fma(hu, hu, hv * hv), celerity = m.rules.gravity.narrow * h;
    return square * inverse_root(square + 1e-36f) * reciprocal(h + 1e-30f) + celerity * inverse_root(celerity + 1e-36f);
}

INLINE void wake(const Model& m, u32 tile) {
    if (atomicMax(&m.awake[tile], AWAKE) == 0) m.active[atomicAdd(&m.control->woken, 1u)] = tile;
}

// By a whole warp.
INLINE void wake_neighbours(const Model& m, u32 tile) {
    const Tile& own = m.tiles[tile];
    for (u32 n = lane_index(); n < own.neighbours; n += 32) wake(m, m.neighbours[own.first_neighbour + n]);
    if (lane_index() == 0) atomicMax(&m.awake[tile], HAS_WOKEN);
}

// Gives each thread of a block a cell of the tiles that are awake, from the last to the first.
template <class Work> INLINE void each_active_cell(const Model& m, Work work) {
    for (u32 n = blockIdx.x; n < m.control->active; n += gridDim.x) {
        const u32 tile = m.active[m.control->active - 1 - n];
        work(tile, tile * TILE + threadIdx.x);
    }
}

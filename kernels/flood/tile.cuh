// One stage of one tile, by one block: load, reconstruct, solve each wall once, and update.
//
// A cell has a slot for each side. A wall that the tile's edge cuts has a halo cell and a slot of its own, and
// both tiles solve it. A closed wall has the same slot on both sides.

constexpr u32 CELLS = TILE + HALO, OWN_SLOTS = TILE * SIDES, SLOTS = OWN_SLOTS + CUT;
// In place of a slot's mass, it says that the rest is a solid wall's normal.
constexpr Real SOLID = 1e37;

struct Local {
    // For `roe`, the depth's root, its power −4/3, the speed's inverse and Manning's n follow.
    Real cells[ROE ? 7 + ROUGHNESS_VARIES : 4][CELLS];
    // First the differences from a cell to its wall's middle, and then what it loses there.
    Real slots[MUSCL ? 4 : 3][SLOTS];
    // The share of its outflow that a cell can give.
    float shares[TILE + CUT];
    u8 levels[LOCAL ? CELLS : 8];
};
static_assert(sizeof(Local) == SHARED_BYTES);

enum { DEPTH, BED, VELOCITY, ROOT = 4, POWER, SLOWNESS, ROUGHNESS };

INLINE u32 cell_of(u32 slot) { return slot < OWN_SLOTS ? slot % TILE : slot - (OWN_SLOTS - TILE); }

// Keeps what the walls need of a cell.
INLINE void keep_cell(const Model& m, Local& local, u32 n, u32 cell, Real h, Real hu, Real hv, Real bed) {
    const Real inverse_root = ROE ? inverse_sqrt(h + TINY) : 0, inverse = ROE ? inverse_root * inverse_root : reciprocal(h + TINY);
    const Real u = mul(hu, inverse), v = mul(hv, inverse);
    local.cells[DEPTH][n] = h, local.cells[BED][n] = bed, local.cells[VELOCITY][n] = u, local.cells[VELOCITY + 1][n] = v;
#if ROE
    const Real square = fma(u, u, mul(v, v));
    local.cells[ROOT][n] = mul(h, inverse_root), local.cells[POWER][n] = mul(inverse, inverse_cbrt(h));
    local.cells[SLOWNESS][n] = square > WET * WET ? inverse_sqrt(square) : 0;
    if (ROUGHNESS_VARIES) local.cells[ROUGHNESS * ROUGHNESS_VARIES][n] = m.manning[cell];
#endif
}

// It looks at a step's start, where no later pass can take anything back.
INLINE void track_peaks(const Model& m, u32 cell, Pack<float, 4> peaks, float h, float square, float time) {
    const float speed = square * inverse_root(square + 1e-36f), hazard = h * (speed + 0.5f);
    const bool is_flooded = h > m.rules.flood_depth, changes = is_flooded != (peaks[3] >= 0);
    if (changes && is_flooded && m.times[cell][0] < 0) m.times[cell][0] = time;
    if (changes && !is_flooded) m.times[cell][1] += time - peaks[3];
    if (changes || h > peaks[0] || speed > peaks[1] || hazard > peaks[2])
        m.peaks[cell] = {{fmax(h, peaks[0]), fmax(speed, peaks[1]), fmax(hazard, peaks[2]), !changes ? peaks[3] : is_flooded ? time : -1}};
}

// Fills an own cell's slots, or the one of a halo cell that faces the tile.
INLINE void reconstruct_cell(const Model& m, Local& local, u32 tile, u32 n, u32 cell, u32 facing) {
    const Pack<u16, 4> near = m.near[(RASTER ? 0 : tile * (u64)(TILE + CUT)) + n];
    const Real h = local.cells[DEPTH][n], least = real(m.rules.dry_depth);
    Pack<float, 4> slopes[SIDES];
    Real differences[SIDES], faces[SIDES];
    u32 others[SIDES];
    bool is_flat[2] = {h < least, h < least};
#pragma unroll
    for (int k = 0; k < SIDES; k++) {
        if (!RASTER) slopes[k] = read_only(m.slopes + side_place(m, k, cell));
        others[k] = RASTER && local.cells[BED][near[k]] >= OUTSIDE ? n : near[k];
        is_flat[RASTER ? k % 2 : 0] |= local.cells[DEPTH][others[k]] < least;
    }
#pragma unroll
    for (int k = 0; k < SIDES; k++) others[k] = is_flat[RASTER ? k % 2 : 0] ? n : others[k];
#pragma unroll
    for (int part = 0; part < 4; part++) {
#pragma unroll
        for (int k = 0; k < SIDES; k++) differences[k] = local.cells[part][others[k]] - local.cells[part][n] + (part == BED ? differences[k] : -(Real)0);
        reconstruct(slopes, differences, faces);
#pragma unroll
        for (int k = 0; k < SIDES; k++)
            if (n < TILE || k == facing) local.slots[part][n < TILE ? k * TILE + n : n + (OWN_SLOTS - TILE)] = faces[k];
    }
}

// Puts a wall's flux, along x and y and for its whole length, in its slots.
template <bool MENDS> INLINE void deliver(const Model& m, Local& local, const Turn& turn, u32 tile, u32 level, u32 left, u32 right, Flux flux) {
    if (MENDS || LOCAL) {
        const u32 donor = cell_of(flux.mass > 0 ? left : right);
        Real share = MENDS && (flux.mass > 0 || left != right) ? local.shares[donor] : 1;
        // A coarser cell cannot answer before its own step, so each side may take only its part of it.
        if (LOCAL && !is_due(turn, local.levels[donor])) {
            const u32 cell = m.halos[(u64)tile * HALO + donor - TILE] & CELL_BITS;
            const Real wanted = fabs(flux.mass) * (Real)(m.control->step * (SIDES << level)) * inverse_area(m, cell);
            if (wanted > local.cells[DEPTH][donor]) share = local.cells[DEPTH][donor] / wanted;
        }
        const Real excess = (1 - share) * flux.mass;
        flux.mass *= share;
        for (int k = 0; k < 2; k++) flux.left[k] -= excess * local.cells[VELOCITY + k][donor], flux.right[k] += excess * local.cells[VELOCITY + k][donor];
    }
    // Beside a finer tile this is half of the step's flux, and the other half is pending.
    const Real weight = LOCAL && min(local.levels[cell_of(left)], local.levels[cell_of(right)]) < level ? 0.5 : 1;
    local.slots[0][right] = -weight * flux.mass, local.slots[1][right] = weight * flux.right[0], local.slots[2][right] = weight * flux.right[1];
    local.slots[0][left] = weight * flux.mass, local.slots[1][left] = weight * flux.left[0], local.slots[2][left] = weight * flux.left[1];
}

// A raster's `wall` is its axis.
template <bool MENDS> INLINE void solve_wall(const Model& m, Local& local, const Turn& turn, u32 tile, u32 level, u32 wall, const u32 (&slots)[2], const u32 (&cells)[2]) {
    const u32 axis = RASTER ? wall : 0;
    const Real g = real(m.rules.gravity);
    Real length, normal[2] = {(Real)!axis, (Real)axis}, whole[2];
    if (RASTER) {
        length = real(m.rules.spacing[!axis]);
    } else {
        const Pack<Real, 2> given = m.normals[(u64)tile * WALLS + wall];
        const Real inverse = inverse_sqrt(fma(given[0], given[0], mul(given[1], given[1])));
        for (int k = 0; k < 2; k++) whole[k] = given[k], normal[k] = given[k] * inverse;
        length = fma(given[0], normal[0], mul(given[1], normal[1]));
    }
    Side sides[2];
    Real beds[2], depths[2], highers[2] = {}, lifts[2] = {}, tilts[2] = {}, velocities[2][2];
#pragma unroll
    for (int e = 0; e < 2; e++) {
        const Real h = local.cells[DEPTH][cells[e]];
        Real(&along)[2] = velocities[e];
        for (int k = 0; k < 2; k++) along[k] = local.cells[VELOCITY + (k ^ axis)][cells[e]] + (MUSCL ? local.slots[MUSCL * (VELOCITY + (k ^ axis))][slots[e]] : -(Real)0);
        sides[e] = RASTER ? Side{h, along[0], along[1]} : Side{h, along[0] * normal[0] + along[1] * normal[1], along[1] * normal[0] - along[0] * normal[1]};
        beds[e] = local.cells[BED][cells[e]], depths[e] = h;
        if (MUSCL) {
            const Real deeper = local.slots[DEPTH][slots[e]];
            sides[e].h = positive(h + deeper), highers[e] = local.slots[BED][slots[e]], lifts[e] = highers[e] - deeper;
        }
    }
    Real dz = beds[1] - beds[0];
    const bool is_closed = RASTER ? fabs(dz) > OUTSIDE / 2 : slots[0] == slots[1];
    if (MUSCL) {
        const Real shift = unsill(dz, depths[1] - depths[0] + dz, lifts[1] - lifts[0], highers[1] - highers[0]);
        dz += lifts[1] - lifts[0] - 2 * shift;
        for (int e = 0; e < 2; e++) tilts[e] = g / 2 * (sides[e].h + depths[e]) * (highers[e] + (e ? -shift : shift));
    }
    bool is_solid = is_closed;
#if ROE
    const Real slowness[2] = {local.cells[SLOWNESS][cells[0]], local.cells[SLOWNESS][cells[1]]}, mean = slowness[0] > 0 && slowness[1] > 0 ? 0.5 : 1;
    Real speed = 0, reach = 0, offset[2] = {real(m.rules.spacing[axis]), 0};
    if (!RASTER) offset[0] = m.offsets[(u64)tile * WALLS + wall][0], offset[1] = m.offsets[(u64)tile * WALLS + wall][1];
    for (int e = 0; e < 2; e++) {
        speed += (sides[e].u * sides[e].u + sides[e].v * sides[e].v) * slowness[e];
        reach += (offset[0] * sides[e].u + offset[1] * sides[e].v) * slowness[e];
    }
    speed *= mean, reach = speed > (Real)1e-3 ? fabs(reach) * mean : offset[0];
    const Real* roughness = local.cells[ROUGHNESS * ROUGHNESS_VARIES];
    const Real scaled = speed * (ROUGHNESS_VARIES ? (roughness[cells[0]] + roughness[cells[1]]) / 2 : real(m.rules.manning));
    const Real drag = scaled * scaled * reach * local.cells[POWER][sides[0].h > sides[1].h ? cells[0] : cells[1]];
    Flux flux = roe(g, sides[0], sides[1], dz, local.cells[ROOT][cells[0]], local.cells[ROOT][cells[1]], drag, speed, is_solid);
    if (is_solid) {
        for (int e = 0; e < 2; e++) local.slots[0][slots[e]] = SOLID, local.slots[1][slots[e]] = normal[0], local.slots[2][slots[e]] = normal[1];
        return;
    }
#else
    if (is_closed) {
        if (RASTER && dz < 0) sides[0] = {sides[1].h, -sides[1].u, sides[1].v};
        sides[1] = {sides[0].h, -sides[0].u, sides[0].v}, dz = 0;
    }
    Flux flux = hll(g, sides[0], sides[1], dz);
    if (is_solid) flux.mass = flux.left[1] = flux.right[1] = 0;
    if (MUSCL) flux.left[0] += tilts[0], flux.right[0] -= tilts[1];
#endif
    flux.mass *= length;
    auto turn_back = [&](Real(&own)[2]) {
        const Real across = own[0], along = own[1];
        own[0] = RASTER ? length * (axis ? along : across) : across * whole[0] - along * whole[1];
        own[1] = RASTER ? length * (axis ? across : along) : across * whole[1] + along * whole[0];
    };
    turn_back(flux.left), turn_back(flux.right);
    deliver<MENDS>(m, local, turn, tile, level, slots[0], slots[1], flux);
}

// A cell would give more than it has. It and those around it go again, with its outflow cut.
__device__ __noinline__ void call_back(const Model& m, u32 tile, u32 stamp) {
    const Tile& own = m.tiles[tile];
    for (u32 n = lane_index(); n <= own.neighbours; n += 32) {
        const u32 other = n < own.neighbours ? m.neighbours[own.first_neighbour + n] : tile;
        if (atomicExch(&m.recalled_at[other], stamp) != stamp) m.recalled[atomicAdd(&m.control->recalled, 1u)] = other;
    }
}

// A block spends most of its time waiting for loads that depend on each other, unless an earlier one has asked for them.
INLINE void prefetch_tile(const Model& m, const Turn& turn, u32 tile, u32 parity) {
    const u32 first = tile * TILE;
    prefetch(m.halos + (u64)tile * HALO, HALO), prefetch(m.beds + first, TILE);
    for (int part = 0; part < 3; part++) prefetch(water(m, input_copy(parity, turn, 0), part) + first, TILE);
    if (!RASTER) prefetch(m.pairs + (u64)tile * WALLS, WALLS);
}

// What a tile needs after its first barrier.
INLINE void prefetch_rest(const Model& m, const Turn& turn, u32 tile, u32 parity) {
    const u32 first = tile * TILE;
    if (!RASTER && MUSCL) prefetch(m.near + tile * (u64)(TILE + CUT), TILE + CUT);
    for (int k = 0; k < SIDES && MUSCL && !RASTER; k++) prefetch(m.slopes + side_place(m, k, first), TILE);
    if (!RASTER) prefetch(m.normals + (u64)tile * WALLS, WALLS);
    if (!RASTER && ROE) prefetch(m.offsets + (u64)tile * WALLS, WALLS);
    if (!RASTER) prefetch(m.inverse_areas + first, TILE), prefetch(m.inverse_widths + first, TILE);
    if (!MUSCL || turn.stage == 0) prefetch(m.peaks + first, TILE);
    else for (int part = 0; part < 3; part++) prefetch(water(m, start_copy(parity, turn, level_of(m, tile)), part) + first, TILE);
}

template <bool MENDS> INLINE void solve_walls(const Model& m, Local& local, const Turn& turn, u32 tile, u32 level, u32 pair) {
    const u32 n = threadIdx.x;
    auto solve = [&](u32 wall, u32 pair) { solve_wall<MENDS>(m, local, turn, tile, level, wall, {pair & 0xffff, pair >> 16}, {cell_of(pair & 0xffff), cell_of(pair >> 16)}); };
#if RASTER
    // A thread has its cell's east and north walls, and the last warp the tile's west and south ones too.
#pragma unroll
    for (u32 axis = 0; axis < 2; axis++) {
        const u32 other = axis == 0 ? n + 16 : n % 16 < 15 ? n + 1 : TILE + 16 + n / 16;
        solve_wall<MENDS>(m, local, turn, tile, level, axis, {axis * TILE + n, (other < TILE ? axis + 2 : 3) * TILE + other}, {n, other});
    }
    if (n >= TILE - 32) solve(n / 16 % 2, pair);
#else
#pragma unroll 1
    for (u32 wall = n; pair != NONE; wall += TILE) {
        const u32 now = pair;
        pair = wall + TILE < WALLS ? m.pairs[(u64)tile * WALLS + wall + TILE] : NONE;
        solve(wall, now);
    }
#endif
}

template <bool MENDS> INLINE void step_tile(const Model& m, const Turn& turn, const u32 tile, const u32 parity) {
    Local& local = *(Local*)dynamic_shared();
    const u32 n = threadIdx.x, cell = tile * TILE + n, level = level_of(m, tile), stamp = m.control->stamp;
    if (!is_due(turn, level)) return;
    const bool tracks = !MENDS && (!MUSCL || turn.stage == 0), ends = !MUSCL || turn.stage == 1;
    const u32* halos = m.halos + (u64)tile * HALO;
    const Real* own = water(m, input_copy(parity, turn, level), 0) + cell;
    const u32 first_halo = n < HALO ? halos[n] : NONE;
    const Real given[4] = {own[0], own[m.slots], own[2ull * m.slots], m.beds[cell]};
    const u32 pair = m.pairs[RASTER ? n / 16 % 2 * (WALLS / 2) + TILE + n % 16 : (u64)tile * WALLS + n];
    if (!MENDS && warp_index() == TILE / 32 - 2) prefetch_rest(m, turn, tile, parity);
    auto share_of = [&](u32 cell) { return m.overdrawn_at[cell / 32] == stamp ? m.shares[cell] : 1.0f; };
#pragma unroll
    for (u32 k = n; k < HALO; k += TILE) {
        const u32 entry = k < TILE ? first_halo : halos[k], other = entry & CELL_BITS;
        if (entry == NONE) continue;
        const u32 their_level = level_of(m, other / TILE);
        const Real* theirs = water(m, input_copy(parity, turn, their_level), 0) + other;
        keep_cell(m, local, TILE + k, other, theirs[0], theirs[m.slots], theirs[2ull * m.slots], m.beds[other]);
        if (LOCAL) local.levels[TILE + k] = RASTER && other >= m.slots - TILE ? level : their_level;
        if (MENDS && k < CUT) local.shares[TILE + k] = share_of(other);
    }
    keep_cell(m, local, n, cell, given[0], given[1], given[2], given[3]);
    if (LOCAL) local.levels[n] = level;
    if (MENDS) local.shares[n] = share_of(cell);
    // Only a tile with a wall to cut goes again. The two passes may round differently, and a rank cannot see what
    // else has called a tile back.
    bool is_cut = MENDS && local.shares[n] < 1;
    for (u32 k = n; MENDS && k < CUT; k += TILE) is_cut |= halos[k] != NONE && local.shares[TILE + k] < 1;
    if (!MENDS) __syncthreads();
    else if (!__syncthreads_or(is_cut)) return;

    if (MUSCL) {
#pragma unroll 1
        for (u32 k = n; k < TILE + CUT; k += TILE) {
            const u32 entry = k < TILE ? cell : k < 2 * TILE ? first_halo : halos[k - TILE];
            if (entry != NONE) reconstruct_cell(m, local, tile, k, entry & CELL_BITS, entry >> 30);
        }
        __syncthreads();
    }
    solve_walls<MENDS>(m, local, turn, tile, level, pair);
    // The cell's values are read again, since the walls need all the registers.
    const Real h = local.cells[DEPTH][n], bed = local.cells[BED][n], hu = own[m.slots], hv = own[2ull * m.slots];
    const Pack<float, 4> peaks = tracks ? m.peaks[cell] : Pack<float, 4>{};
    const double time = m.control->time + (LOCAL ? (turn.substep + 1 - (1 << level)) * m.control->step : -0.0);
    const float width = inverse_width(m, cell);
    const Real dt = m.control->step * (1 << level), scale = dt * inverse_area(m, cell);
    const u32 fastest = m.control->next_fastest, awake = m.awake[tile];
    __syncthreads();

    if (tracks) track_peaks(m, cell, peaks, h, fma(local.cells[VELOCITY][n], local.cells[VELOCITY][n], mul(local.cells[VELOCITY + 1][n], local.cells[VELOCITY + 1][n])), time);
    if (HAS_OPENINGS && m.tiles[tile].openings > 0) {
        const Pack<u32, 2>* attached = m.attached + m.tiles[tile].first_opening;
        for (u32 k = n; k < m.tiles[tile].openings; k += TILE) {
            const Crossing& own = m.crossings[attached[k][1]];
            const Flux flux = {(Real)own.mass, {(Real)own.left[0], (Real)own.left[1]}, {(Real)own.right[0], (Real)own.right[1]}};
            if (m.drivers[m.openings[attached[k][1]].driver].kind != SECTION) deliver<MENDS>(m, local, turn, tile, level, attached[k][0] & 0xffff, attached[k][0] >> 16, flux);
        }
        __syncthreads();
        for (u32 k = n; k < m.tiles[tile].openings; k += TILE) {
            const u32 slot = attached[k][0] & 0xffff;
            if (slot < OWN_SLOTS) m.passed[attached[k][1]] = local.slots[0][slot] == SOLID ? 0 : local.slots[0][slot];
        }
    }
    for (u32 k = n; LOCAL && k < CUT; k += TILE) {
        if (halos[k] == NONE || is_due(turn, local.levels[TILE + k])) continue;
        // A wall that is closed to the coarser cell is its own to count.
        if (RASTER && local.cells[BED][m.near[TILE + k][k / 16 ^ 2]] >= OUTSIDE) continue;
        for (int part = 0; part < 3; part++)
            pending(m, turn.stage, part, halos[k] >> 30, halos[k] & CELL_BITS) = local.slots[0][OWN_SLOTS + k] == SOLID ? 0 : local.slots[part][OWN_SLOTS + k];
    }

    Real net = 0, outflow = 0, lost[2] = {}, wall[2] = {}, held = h, kept = 1, gain = 0;
    bool is_cornered = false;
    const bool is_cell = bed < OUTSIDE;
#pragma unroll
    for (int k = 0; k < SIDES; k++) {
        const bool is_side = is_cell && (k < 3 || width > 0);
        Real mass = local.slots[0][k * TILE + n], x = local.slots[1][k * TILE + n], y = local.slots[2][k * TILE + n];
        if (ROE && is_side && mass == SOLID) {
            is_cornered |= fabs(wall[0] * y - wall[1] * x) > (Real)1e-5;
            wall[0] = x, wall[1] = y, mass = 0;
        } else if (is_side) {
            net += mass, outflow += positive(mass), lost[0] += x, lost[1] += y;
        }
        if (HAS_SOLUTES) m.fluxes[(u64)k * m.slots + cell] = is_side ? mass : 0;
        if (LOCAL && level > 0) {
            const Real earlier = mean_pending(m, 0, k, cell) / 2;
            net += earlier, held -= scale * positive(earlier), lost[0] += mean_pending(m, 1, k, cell) / 2, lost[1] += mean_pending(m, 2, k, cell) / 2;
        }
    }
    if (HAS_SOURCES && is_cell) {
        const Gain& own = gain_of(m, cell);
        const Real drained = dt * (Real)own.drain;
        gain = dt * ((Real)own.rates[level] + (m.rainfall ? m.rainfall[cell] : 0)) - drained * h, held -= drained * h, kept -= drained;
    }
    held = positive(held), outflow *= scale;
    const bool is_overdrawn = MENDS ? local.shares[n] < 1 : outflow > held;
    if (!MENDS && __any_sync(ALL_LANES, is_overdrawn)) {
        m.shares[cell] = is_overdrawn ? (float)(held / outflow) * (1 - 0x1p-20f) : 1;
        m.overdrawn_at[cell / 32] = stamp;
        call_back(m, tile, stamp);
    }

    const Real least = real(m.rules.dry_depth);
    const Real change = gain - scale * net;
    Real depth = add_evenly(m, turn, cell, h, change), momentum[2] = {kept * hu - scale * lost[0], kept * hv - scale * lost[1]};
    // All that it had has left, and the forces on that with it.
    for (int k = 0; k < 2 && MENDS && is_overdrawn; k++) momentum[k] = depth * local.cells[VELOCITY + k][n];
    if (ROE) {
        const Real across = momentum[0] * wall[0] + momentum[1] * wall[1];
        for (int k = 0; k < 2; k++) momentum[k] = is_cornered ? 0 : momentum[k] - across * wall[k];
    } else {
        const Real roughness = manning(m, cell), third = inverse_cbrt(greater(depth, least)), inverse = third * third * third;
        const Real drag = 4 * dt * real(m.rules.gravity) * roughness * roughness * root(momentum[0] * momentum[0] + momentum[1] * momentum[1]) * inverse * inverse * third;
        const Real factor = depth >= least ? 2 * reciprocal(1 + root(1 + drag)) : 0;
        momentum[0] *= factor, momentum[1] *= factor;
    }
    if (MUSCL && ends) {
        const Real* start = water(m, start_copy(parity, turn, level), 0) + cell;
        depth = add_evenly(m, turn, cell, start[0], (h - start[0] + change) / 2);
        momentum[0] = (momentum[0] + start[m.slots]) / 2, momentum[1] = (momentum[1] + start[2ull * m.slots]) / 2;
    }
    // Only rounding is left to take it below zero. A NaN stays.
    depth = depth < 0 ? 0 : depth;
    if (depth < least) momentum[0] = momentum[1] = 0;
    Real* next = water(m, output_copy(parity, turn, level), 0) + cell;
    next[0] = depth, next[m.slots] = momentum[0], next[2ull * m.slots] = momentum[1];

    if (!LOCAL && ends) {
        const u32 rate = warp_max(is_overdrawn && !MENDS ? 0 : magnitude(wave_speed(m, depth, momentum[0], momentum[1]) * width));
        if (lane_index() == 0 && rate > fastest && is_own(m, tile)) atomicMax(&m.control->next_fastest, rate);
    }
    if (__any_sync(ALL_LANES, awake != HAS_WOKEN && depth > 0)) wake_neighbours(m, tile);
}

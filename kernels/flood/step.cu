// The kernels that move the water, and those that say which tiles take part and how often.

KERNEL __launch_bounds__(TILE, RESIDENT_BLOCKS) step_tiles(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    const bool is_at_ghosts = PARTITIONED && turn.duties;
    const u32 *tiles = is_at_ghosts ? m.outer : m.active, active = is_at_ghosts ? m.outer.length : m.control->active, parity = m.control->parity;
    // Each pass starts where the last one ended, with what is still in the cache. The solutes' passes always go back.
    const bool goes_back = !HAS_SOLUTES && m.control->stamp % 2;
    auto tile_at = [&](u32 n) { return tiles[goes_back && n < active ? active - 1 - n : n]; };
    u32 tile = tile_at(blockIdx.x);
    // The last test never holds, and keeps the tile's load beside the others.
    if (!is_on(m, turn) | (blockIdx.x >= active) | (tile == NONE)) return;
    for (u32 n = blockIdx.x;; tile = tile_at(n)) {
        if (!LOCAL && warp_index() == TILE / 32 - 1 && n + AHEAD < active) prefetch_tile(m, turn, tile_at(n + AHEAD), parity);
        if (!PARTITIONED || is_at_ghosts || m.tiles[tile].part == INNER) step_tile<false>(m, turn, tile, parity);
        if ((n += gridDim.x) >= active) return;
        __syncthreads();
    }
}

// Does the tiles again that an overdrawn cell has called back. The last block to finish concludes the stage.
KERNEL __launch_bounds__(TILE) mend_tiles(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    const u32 recalled = m.control->recalled;
    if (recalled > 0) {
        for (u32 n = blockIdx.x; n < recalled; n += gridDim.x) {
            step_tile<true>(m, turn, m.recalled[n], m.control->parity);
            __syncthreads();
        }
        __threadfence();
        __syncthreads();
    }
    if (!turn.duties) return;
    if (recalled == 0 && m.driver_count == 0) return conclude_undriven(m, turn);
    if (recalled > 0 ? __syncthreads_or(threadIdx.x == 0 && atomicAdd(&m.control->finished, 1u) == gridDim.x - 1) : blockIdx.x == 0) {
        __threadfence();
        conclude(m, turn);
    }
}

KERNEL __launch_bounds__(TILE) conclude_stage(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (m.driver_count == 0) conclude_undriven(m, turn);
    else conclude(m, turn);
}

// Finds a tile's fastest wave, by its cells' widths and over the ground.
INLINE void pace_tile(const Model& m, u32 tile, u32 cell) {
    __shared__ u32 found[TILE / 32][2];
    const u32 copy = m.control->parity;
    const float speed = wave_speed(m, water(m, copy, 0)[cell], water(m, copy, 1)[cell], water(m, copy, 2)[cell]);
    const u32 own[2] = {warp_max(magnitude(speed * inverse_width(m, cell))), warp_max(magnitude(speed))};
    if (lane_index() < 2) found[warp_index()][lane_index()] = own[lane_index()];
    __syncthreads();
    if (threadIdx.x < 2) {
        u32 most = 0;
        for (auto& warp : found) most = max(most, warp[threadIdx.x]);
        m.paces[tile][threadIdx.x] = __uint_as_float(most);
        if (threadIdx.x == 0 && most > m.control->next_fastest && is_own(m, tile)) atomicMax(&m.control->next_fastest, most);
    }
    __syncthreads();
}

INLINE void copy_cell(const Model& m, u32 cell, u32 from, u32 to) {
    for (u32 part = 0; part < 3; part++) water(m, to, part)[cell] = water(m, from, part)[cell];
    for (u32 solute = 0; solute < m.solute_count; solute++) amounts(m, to, solute)[cell] = amounts(m, from, solute)[cell];
}

// After the cells have been set: wakes the tiles with water or a source, and gives all copies the same values, as
// those of a sleeping tile must have.
KERNEL __launch_bounds__(TILE) survey_tiles(const __grid_constant__ Model m, const Turn) {
    const u32 tile = blockIdx.x, cell = thread_index(), copy = m.control->parity;
    copy_cell(m, cell, copy, copy ^ 1);
    if (MUSCL) copy_cell(m, cell, copy, 2);
    pace_tile(m, tile, cell);
    // A flood ends here if its tile falls asleep.
    if (water(m, copy, 0)[cell] == 0) track_peaks(m, cell, m.peaks[cell], 0, 0, m.control->time);
    bool is_wet = water(m, copy, 0)[cell] > 0;
    for (u32 solute = 0; solute < m.solute_count; solute++) is_wet |= amounts(m, copy, solute)[cell] > 0;
    if (!__any_sync(ALL_LANES, is_wet || m.tiles[tile].is_fed || (m.rainfall && m.rainfall[cell] > 0))) return;
    if (lane_index() == 0) wake(m, tile);
    __syncwarp();
    wake_neighbours(m, tile);
}

// Ends a cycle of local steps. The coarsest tiles have taken an odd number of them.
KERNEL __launch_bounds__(TILE) close_cycle(const __grid_constant__ Model m, const Turn) {
    follow_closely();
    if (!m.control->is_running) return;
    each_active_cell(m, [&](u32 tile, u32 cell) {
        if (m.levels[tile] == m.control->depth_now) copy_cell(m, cell, m.control->parity ^ 1, m.control->parity);
        for (u32 k = threadIdx.x; k < CUT; k += TILE) {
            const u32 entry = m.halos[(u64)tile * HALO + k];
            if (entry == NONE || m.levels[(entry & CELL_BITS) / TILE] <= m.levels[tile]) continue;
            for (u32 n = 0; n < STAGES * (3 + m.solute_count); n++) pending(m, n % STAGES, n / STAGES, entry >> 30, entry & CELL_BITS) = 0;
        }
    });
}

KERNEL __launch_bounds__(TILE) pace_tiles(const __grid_constant__ Model m, const Turn) {
    follow_closely();
    if (m.control->is_running) each_active_cell(m, [&](u32 tile, u32 cell) { pace_tile(m, tile, cell); });
}

// In `turn.substep` 0 each tile takes the longest step that its own waves and its neighbours' allow. In 1 a dry tile takes
// its neighbours' shortest. In the rest, no tile stays over one level above a neighbour. The sweeps alternate between two halves.
KERNEL grade_tiles(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    const u32 tile = thread_index(), tiles = m.slots / TILE, sweep = turn.substep;
    if (tile >= tiles - 1 || !m.control->is_running) return;
    const Tile& own = m.tiles[tile];
    const u8* before = m.levels + (sweep + 1) % 2 * tiles;
    const u32* neighbours = m.neighbours + own.first_neighbour;
    u32 level = sweep ? before[tile] : 0;
    if (sweep == 0) {
        float rate = m.paces[tile][0];
        for (u32 n = 0; n < own.neighbours; n++) {
            const Pack<float, 2> theirs = m.paces[neighbours[n]];
            if (theirs[1] > 1.5f * m.paces[tile][1]) rate = fmax(rate, theirs[1] * own.inverse_width);
        }
        while (!own.is_driven && level < m.control->depth_now && rate * m.control->step * (2 << level) <= m.rules.cfl) level++;
    } else if (sweep > 1 || m.paces[tile][1] == 0) {
        for (u32 n = 0; n < own.neighbours; n++) level = min(level, (u32)before[neighbours[n]] + (sweep > 1));
    }
    m.levels[sweep % 2 * tiles + tile] = level;
}

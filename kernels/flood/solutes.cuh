// Solutes follow the water's final fluxes, and then disperse. A thread owns one cell.
//
// `across` has the cell beyond each side, and that cell's own side. Beyond a closed wall lies the cell itself, and
// beyond a boundary the wall's number, counted on from the last cell.

INLINE Real concentration(const Model& m, u32 copy, u32 solute, u32 cell) {
    return amounts(m, copy, solute)[cell] * reciprocal(water(m, copy, 0)[cell] + TINY);
}

// For `muscl`: how much each outflow's concentration differs from its cell's.
KERNEL __launch_bounds__(TILE) reconstruct_solutes(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (!is_on(m, turn)) return;
    each_active_cell(m, [&](u32 tile, u32 cell) {
        const u32 level = level_of(m, tile), copy = input_copy(m.control->parity, turn, level);
        if (!is_due(turn, level)) return;
        const Real h = water(m, copy, 0)[cell], least = real(m.rules.dry_depth), dt = m.control->step * (1 << level), scale = dt * inverse_area(m, cell);
        Pack<float, 4> slopes[SIDES];
        Real outflows[SIDES], inverses[SIDES], left = HAS_SOURCES ? h - h * dt * (Real)gain_of(m, cell).drain : h;
        u32 others[SIDES];
        bool is_flat = h < least;
#pragma unroll
        for (int k = 0; k < SIDES; k++) {
            const u32 other = m.across[(u64)k * m.slots + cell] & CELL_BITS;
            others[k] = other < m.slots ? other : cell, slopes[k] = m.slopes[side_place(m, k, cell)];
            const Real theirs = water(m, copy, 0)[others[k]];
            is_flat |= theirs < least || other >= m.slots || level_of(m, others[k] / TILE) != level;
            inverses[k] = reciprocal(theirs + TINY), outflows[k] = scale * positive(m.fluxes[(u64)k * m.slots + cell]), left -= outflows[k];
        }
        for (u32 solute = 0; solute < m.solute_count; solute++) {
            const Real *all = amounts(m, copy, solute), own = all[cell] * reciprocal(h + TINY);
            Real differences[SIDES], faces[SIDES], excess = 0, up = 0, down = 0;
#pragma unroll
            for (int k = 0; k < SIDES; k++) differences[k] = is_flat ? 0 : mul(all[others[k]], inverses[k]) - own, up = greater(up, differences[k]), down = lesser(down, differences[k]);
            reconstruct(slopes, differences, faces);
#pragma unroll
            for (int k = 0; k < SIDES; k++) excess += outflows[k] * faces[k];
            // The water that stays must keep within its neighbours' range too.
            const Real room = positive(left) * (excess > 0 ? -down : up), share = (fabs(excess) > room ? room / fabs(excess) : 1) * (1 - (Real)0x1p-22);
            Pack<float, 4> extras = {};
#pragma unroll
            for (int k = 0; k < SIDES; k++) extras[k] = share * faces[k];
            m.extras[(u64)solute * m.slots + cell] = extras;
        }
    });
}

KERNEL __launch_bounds__(TILE) carry_solutes(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (!is_on(m, turn)) return;
    each_active_cell(m, [&](u32 tile, u32 cell) {
        const u32 level = level_of(m, tile), parity = m.control->parity, copy = input_copy(parity, turn, level);
        if (!is_due(turn, level)) return;
        // They are wanted only after two loads that wait for each other.
        for (u32 k = warp_index(); k <= m.solute_count; k += TILE / 32) prefetch((k ? amounts(m, copy, k - 1) : water(m, copy, 0)) + tile * TILE, TILE);
        if (m.beds[cell] >= OUTSIDE) return;
        const Real dt = m.control->step * (1 << level), scale = dt * inverse_area(m, cell);
        u32 across[SIDES], donors[SIDES], copies[SIDES];
        Real fluxes[SIDES], inverses[SIDES];
#pragma unroll
        for (int k = 0; k < SIDES; k++) across[k] = m.across[(u64)k * m.slots + cell], fluxes[k] = m.fluxes[(u64)k * m.slots + cell];
#pragma unroll
        for (int k = 0; k < SIDES; k++) {
            donors[k] = fluxes[k] >= 0 || (across[k] & CELL_BITS) >= m.slots ? cell : across[k] & CELL_BITS;
            copies[k] = input_copy(parity, turn, level_of(m, donors[k] / TILE));
            inverses[k] = fluxes[k] == 0 ? 0 : reciprocal(water(m, copies[k], 0)[donors[k]] + TINY);
        }
        for (u32 solute = 0; solute < m.solute_count; solute++) {
            const Real amount = amounts(m, copy, solute)[cell];
            Real net = 0, gain = 0, carried[SIDES];
#pragma unroll
            for (int k = 0; k < SIDES; k++) carried[k] = mul(amounts(m, copies[k], solute)[donors[k]], inverses[k]);
#pragma unroll
            for (int k = 0; k < SIDES; k++) {
                const u32 other = across[k] & CELL_BITS, wall = other - m.slots, theirs = other < m.slots ? level_of(m, other / TILE) : level;
                const bool is_open = HAS_OPENINGS && other >= m.slots;
                Real lost = carried[k];
                if (is_open && fluxes[k] < 0) lost = m.carried[m.openings[wall].driver * m.solute_count + solute].concentration;
                else if (MUSCL && theirs == level) lost += m.extras[(u64)solute * m.slots + donors[k]][fluxes[k] >= 0 ? k : across[k] >> 30];
                lost = mul(lost, fluxes[k]), net += lost;
                if (is_open) book(m.spilt[wall * m.solute_count + solute], -lost * m.control->step / STAGES);
                if (LOCAL && !is_due(turn, theirs)) pending(m, turn.stage, 3 + solute, across[k] >> 30, other) = -lost;
                if (LOCAL && level > 0) net += mean_pending(m, 3 + solute, k, cell) / 2;
            }
            if (HAS_SOURCES) {
                gain = m.loads[((m.zones ? m.zones[cell] : 0) * LEVELS + level) * (u64)m.solute_count + solute] - gain_of(m, cell).drain * amount;
                if (m.rainfall) gain += m.rainfall[cell] * m.solutes[solute].in_rain;
            }
            const Real change = dt * gain - scale * net, start = MUSCL && turn.stage == 1 ? amounts(m, start_copy(parity, turn, level), solute)[cell] : amount;
            const Real next = add_evenly(m, turn, cell, start, MUSCL && turn.stage == 1 ? (amount - start + change) / 2 : change);
            amounts(m, output_copy(parity, turn, level), solute)[cell] = next < 0 ? 0 : next;
        }
    });
}

INLINE u32 mixing_partner(const Model& m, u32 side, u32 cell) { return (m.mixes_with ? m.mixes_with : m.across)[(u64)side * m.slots + cell] & CELL_BITS; }

// Before a substep of dispersion: each concentration, its gradient, and how far below and above it the neighbours' reach.
KERNEL __launch_bounds__(TILE) survey_solutes(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (!turn.duties && (!m.control->is_running || turn.substep >= m.control->substeps)) return;
    each_active_cell(m, [&](u32, u32 cell) {
        const u32 copy = turn.duties ? m.control->parity : result_copy(m);
        const Real h = water(m, copy, 0)[cell], least = real(m.rules.dry_depth);
        if (turn.substep == 0) {
            const Real x = water(m, copy, 1)[cell], y = water(m, copy, 2)[cell], inverse = inverse_sqrt(x * x + y * y + TINY);
            const Real turbulence = manning(m, cell) * (x * x + y * y) * inverse * root(real(m.rules.gravity) * inverse_cbrt(greater(h, least)));
            // Water that barely moves has no direction.
            const Real unit = (x * x + y * y) * inverse > (Real)STILL * h ? inverse : 0;
            m.stirring[cell] = {{(float)(x * unit), (float)(y * unit), (float)turbulence, h >= least ? (float)h : 0}};
        }
        for (u32 solute = 0; solute < m.solute_count; solute++) {
            if (!m.solutes[solute].disperses) continue;
            const Real own = concentration(m, copy, solute, cell);
            Real x = 0, y = 0, up = 0, down = 0;
#pragma unroll
            for (int k = 0; k < SIDES; k++) {
                const u32 other = mixing_partner(m, k, cell);
                const Real difference = other < m.slots && water(m, copy, 0)[other] >= least ? concentration(m, copy, solute, other) - own : 0;
                const Pack<float, 4> slope = m.slopes[side_place(m, k, cell)];
                x += slope[0] * difference, y += slope[1] * difference, up = greater(up, difference), down = greater(down, -difference);
            }
            m.concentrations[(u64)solute * m.slots + cell] = own;
            m.extras[(u64)solute * m.slots + cell] = {{(float)x, (float)y, (float)down, (float)up}};
        }
    });
}

// With `turn.duties` it only finds how fast the mixing is.
KERNEL __launch_bounds__(TILE) disperse(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (!turn.duties && (!m.control->is_running || turn.substep >= m.control->substeps)) return;
    each_active_cell(m, [&](u32, u32 cell) {
        const Real dt = turn.duties ? 1 : m.control->span / m.control->substeps;
        const Pack<float, 4> own = m.stirring[cell];
        float rate = 0;
        for (u32 solute = 0; solute < m.solute_count && own[3] > 0; solute++) {
            const Solute& kind = m.solutes[solute];
            const u64 first = (u64)solute * m.slots;
            Real gained = 0;
            for (int k = 0; k < SIDES && kind.disperses; k++) {
                const u32 other = mixing_partner(m, k, cell);
                if (other >= m.slots || other == cell || m.stirring[other][3] == 0) continue;
                const Pack<float, 4> face = m.faces[side_place(m, k, cell)], stirs[2] = {own, m.stirring[other]}, extras[2] = {m.extras[first + cell], m.extras[first + other]};
                // Each cell's tensor times the wall's normal. Every step is the exact negative from the other side.
                Real pulls[2][2];
                for (int e = 0; e < 2; e++) {
                    const Real size = kind.is_turbulent ? stirs[e][2] : 1, along = mul((Real)(kind.along - kind.across), mul((Real)stirs[e][0], (Real)face[0]) + mul((Real)stirs[e][1], (Real)face[1]));
                    for (int axis = 0; axis < 2; axis++) pulls[e][axis] = mul(size, fma(along, (Real)stirs[e][axis], mul((Real)kind.across, (Real)face[axis])));
                }
                const Real h = fmin(own[3], stirs[1][3]), x = h / 2 * (pulls[0][0] + pulls[1][0]), y = h / 2 * (pulls[0][1] + pulls[1][1]);
                const Real direct = (x * face[0] + y * face[1]) / ((Real)face[0] * face[2] + (Real)face[1] * face[3]);
                const Real volume = lesser(own[3] / inverse_area(m, cell), stirs[1][3] / inverse_area(m, other)), most = volume / (2 * SIDES * dt);
                const Real crosswise = ((x - direct * face[2]) * ((Real)extras[0][0] + extras[1][0]) + (y - direct * face[3]) * ((Real)extras[0][1] + extras[1][1])) / 2;
                // Each part may use half of a cell's room, so no concentration leaves its neighbours' range.
                const Real room = most * (1 - (Real)0x1p-20) * (crosswise > 0 ? fmin(extras[0][3], extras[1][2]) : fmin(extras[0][2], extras[1][3]));
                gained += lesser(direct, most) * (m.concentrations[first + other] - m.concentrations[first + cell]) + copysign(lesser(fabs(crosswise), room), crosswise);
                rate = fmax(rate, (float)(SIDES * direct / volume));
            }
            if (!turn.duties && kind.disperses) {
                Real& amount = amounts(m, result_copy(m), solute)[cell];
                amount = positive(add_evenly(m, turn, cell, amount, dt * inverse_area(m, cell) * gained, 1));
            }
        }
        const u32 fastest = warp_max(magnitude(rate));
        if (lane_index() == 0 && fastest > m.control->next_mixing && is_own(m, cell / TILE)) atomicMax(&m.control->next_mixing, fastest);
    });
}

// Infiltration, which takes the solutes with it, and decay. A cell's soil keeps what has soaked in, and the time that
// it has been wet or the rain that it has had.
KERNEL __launch_bounds__(TILE) take_losses(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    if (!m.control->is_running) return;
    each_active_cell(m, [&](u32, u32 cell) {
        const u32 copy = result_copy(m), law = m.rules.infiltration;
        const double dt = m.control->span, h = water(m, copy, 0)[cell];
        double kept = 1;
        if (law != NO_INFILTRATION && m.beds[cell] < OUTSIDE) {
            Pack<double, 2> soaked = m.soaked[cell];
            const double a = m.soil[cell], b = m.soil[m.slots + cell], c = m.soil[2ull * m.slots + cell];
            double wanted = 0;
            if (law == GREEN_AMPT) {
                const double least = soaked[0] + a * dt;
                wanted = (least + sqrt(least * least + 4 * a * dt * b * c)) / 2 - soaked[0];
            } else if (law == HORTON && h > 0) {
                wanted = b * dt - (a - b) * exp(-c * soaked[1]) * expm1(-c * dt) / c, soaked[1] += dt;
            } else if (law == SCS) {
                const double rain = soaked[1] += dt * ((HAS_SOURCES ? gain_of(m, cell).rain : 0) + (m.rainfall ? m.rainfall[cell] : 0));
                const double storage = 25.4 / a - 0.254, beyond = fmax(rain - 0.2 * storage, 0.0);
                wanted = fmax(rain - beyond * beyond / (beyond + storage + 1e-200) - soaked[0], 0.0);
            }
            const Real left = wanted < h ? positive(add_evenly(m, turn, cell, h, -wanted, 2)) : 0;
            kept = h > 0 ? left / h : 1, soaked[0] += h - left, m.soaked[cell] = soaked, water(m, copy, 0)[cell] = left;
            for (int part = 1; part < 3; part++) water(m, copy, part)[cell] *= left >= real(m.rules.dry_depth) ? kept : 0;
        }
        for (u32 solute = 0; solute < m.solute_count; solute++) {
            Real& amount = amounts(m, copy, solute)[cell];
            const double before = amount, between = before * kept, exact = between * exp(-m.solutes[solute].decay * dt);
            const Real after = exact > before / 2 ? add_evenly(m, turn, cell, before, exact - before, 2) : exact;
            const double area = before > 0 ? 1.0 / inverse_area(m, cell) : 0;
            const double soaked = warp_sum((before - between) * area), decayed = warp_sum((between - after) * area);
            Pack<double, 2>& losses = m.losses[(u64)(cell / 32) * m.solute_count + solute];
            if (lane_index() == 0) losses[0] += soaked, losses[1] += decayed;
            amount = after;
        }
    });
}

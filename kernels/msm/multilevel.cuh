// What the kernels of multilevel summation share. The engine defines ORDER (the nodes that a B-spline
// spans) and DEGREE (that of the softened kernel in r²).

// Within the cutoff a pair adds q·(1/r + Σ polynomial[k]·r^2k), with r in cutoffs.
struct ShortRange {
    double cutoff;
    real polynomial[10];
    real contact_squared, unused;
};

// The sorted sources, and how to find those near a place.
struct Sources {
    Frame frame;
    Cells cells;
    const u32* starts;
    const Site* sites;

    // Gives the warp every source in the cells that a box of node coordinates touches, 32 at a time
    // and always in the same order. All lanes call visit(site, valid) together.
    template <class Visit> INLINE void for_each(const double (&low)[3], const double (&high)[3], Visit visit) const {
        int from[3], span[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            from[axis] = max(cells.unclamped(axis, low[axis]), 0);
            span[axis] = min(cells.unclamped(axis, high[axis]), cells.counts[axis] - 1) - from[axis] + 1;
            if (span[axis] <= 0) return;
        }
        // A column of cells along z is one run of sources. Each lane looks up one run, and the runs
        // are then walked as if they lay end to end.
        int columns = span[0] * span[1];
        for (int column = lane_index(); column - lane_index() < columns; column += 32) {
            u32 start = 0, length = 0;
            if (column < columns) {
                u32 cell = ((u32)(from[0] + column / span[1]) * cells.counts[1] + from[1] + column % span[1]) * cells.counts[2] + from[2];
                start = starts[cell];
                length = starts[cell + span[2]] - start;
            }
            u32 end = warp_inclusive_scan(length), total = __shfl_sync(ALL_LANES, end, 31), shift = start + length - end;
            for (u32 place = lane_index(); place - lane_index() < total; place += 32) {
                int run = 0;
#pragma unroll
                for (int step = 16; step > 0; step >>= 1) run += __shfl_sync(ALL_LANES, end, run + step - 1) <= place ? step : 0;
                u32 index = place + __shfl_sync(ALL_LANES, shift, run);
                Site site = sites[place < total ? index : 0];
                visit(site, place < total);
            }
        }
    }

    // The same for those that may be within `reach` of a box in space.
    template <class Visit> INLINE void near(const double (&centre)[3], const double (&half)[3], double reach, Visit visit) const {
        double low[3], high[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            low[axis] = frame.node(axis, centre[axis] - half[axis] - reach);
            high[axis] = frame.node(axis, centre[axis] + half[axis] + reach);
        }
        for_each(low, high, visit);
    }
};

// Subtracts in double precision, and only then narrows.
INLINE Nearby relative(const Site& site, const double (&centre)[3], real per_cutoff) {
    return {{(real)(site[0] - centre[0]) * per_cutoff, (real)(site[1] - centre[1]) * per_cutoff,
             (real)(site[2] - centre[2]) * per_cutoff, (real)site[3]}};
}

// The squared distance along one axis to the interval [-half, half].
INLINE real gap_squared(real position, real half) {
    real gap = fmax(fabs(position) - half, (real)0);
    return gap * gap;
}

#ifdef __CUDACC__
// The clamp is free: it is a flag on the instruction before it.
INLINE float at_most_one(float x) { return __saturatef(x); }
#endif
INLINE double at_most_one(double x) { return fmin(x, 1.0); }

// The B-spline's values at nodes floor(u) - ORDER/2 + 1 onwards, where t = u - floor(u), and their
// slopes in u. The recurrence is that of Cox and de Boor.
INLINE void spline(real t, real (&weights)[ORDER], real (&slopes)[ORDER]) {
    weights[0] = 1;
#pragma unroll
    for (int order = 2; order <= ORDER; order++) {
        weights[order - 1] = 0;
        if (order == ORDER) {
#pragma unroll
            for (int k = 0; k < ORDER; k++) slopes[k] = (k > 0 ? weights[k - 1] : 0) - weights[k];
        }
#pragma unroll
        for (int k = order - 1; k >= 0; k--) {
            real left = k > 0 ? (t + (order - 1 - k)) * weights[k - 1] : 0;
            weights[k] = (left + (k + 1 - t) * weights[k]) * ((real)1 / (order - 1));
        }
    }
}

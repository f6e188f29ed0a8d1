// What the kernels of multilevel summation share. The engine defines ORDER, the nodes that a B-spline spans.

#ifdef DEGREE
// Within the cutoff a pair adds q·amplitude·(direct + Σ polynomial[k]·r^2k), with r in cutoffs and k up to DEGREE.
struct Polynomial {
    real of_power[10];
};

struct ShortRange {
    double cutoff;
    const real (&polynomial)[10];
    const Direct<real>& direct;
};
#endif

// The sorted sources, and how to find those near a place.
struct Sources {
    const Frame& frame;
    const Cells& cells;
    const u32* starts;
    const Site* sites;

    // Gives the warp every source, or periodic image of one, in the cells that a box of node coordinates
    // touches: 32 at a time, and always in the same order. All lanes call visit(site, valid) together.
    template <class Visit> INLINE void for_each(const double (&low)[3], const double (&high)[3], Visit visit) const {
        int from[3], span[3];
        double first_image[3] = {};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double first = floor(low[axis] * cells.per_node[axis]), last = floor(high[axis] * cells.per_node[axis]), count = cells.counts[axis];
            if (wraps(axis)) {
                first_image[axis] = floor(first / count);
            } else {
                first = fmax(first, 0.0), last = fmin(last, count - 1);
                if (last < first) return;
            }
            from[axis] = (int)(first - first_image[axis] * count), span[axis] = (int)(last - first) + 1;
        }
        // A column of cells along z is one run of sources in each period. Each lane looks up one run,
        // and the runs are then walked as if they lay end to end.
        int pieces = wraps(2) ? (from[2] + span[2] - 1) / cells.counts[2] + 1 : 1, runs = span[0] * span[1] * pieces;
        for (int own = lane_index(); own - lane_index() < runs; own += 32) {
            int column = own / pieces, at[2] = {from[0] + column / span[1], from[1] + column % span[1]}, image[3] = {0, 0, own % pieces};
            u32 start = 0, length = 0;
            if (own < runs) {
#pragma unroll
                for (int axis = 0; axis < 2; axis++) {
                    if (wraps(axis)) image[axis] = at[axis] / cells.counts[axis], at[axis] -= image[axis] * cells.counts[axis];
                }
                const u32* line = starts + ((u32)at[0] * cells.counts[1] + at[1]) * cells.counts[2];
                int z = from[2] - image[2] * cells.counts[2];
                start = line[max(z, 0)];
                length = line[min(z + span[2], cells.counts[2])] - start;
            }
            u32 end = warp_inclusive_scan(length), total = __shfl_sync(ALL_LANES, end, 31), shift = start + length - end;
            // Most boxes lie within one period, and their sources need no shift.
            bool shifts = PERIODIC != 0 && __any_sync(ALL_LANES, length > 0 && (first_image[0] + image[0] != 0 || first_image[1] + image[1] != 0 || first_image[2] + image[2] != 0));
            for (u32 place = lane_index(); place - lane_index() < total; place += 32) {
                int run = 0;
#pragma unroll
                for (int step = 16; step > 0; step >>= 1) run += __shfl_sync(ALL_LANES, end, run + step - 1) <= place ? step : 0;
                u32 index = place + __shfl_sync(ALL_LANES, shift, run);
                Site site = sites[place < total ? index : 0];
#pragma unroll
                for (int axis = 0; axis < 3; axis++) {
                    if (wraps(axis) && shifts) frame.shift(site, axis, first_image[axis] + __shfl_sync(ALL_LANES, image[axis], run));
                }
                visit(site, place < total);
            }
        }
    }

    // The same for those that may be within `reach` of a box in space.
    template <class Visit> INLINE void near(const double (&centre)[3], const double (&half)[3], double reach, Visit visit) const {
        double low[3], high[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double middle = frame.node(axis, centre), margin = reach * frame.nodes_per_length[axis];
#pragma unroll
            for (int k = 0; k < 3; k++) margin += PERIODIC != 0 || k == axis ? fabs(frame.duals[axis][k]) * half[k] : 0;
            low[axis] = middle - margin, high[axis] = middle + margin;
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

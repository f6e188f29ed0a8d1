// The potential on a map: the lattice's part interpolated, plus the pairs within the cutoff, written once.
//
// A warp owns a tile of 8³ points. Each of the tile's octants has its own list of sources, half as
// long as the tile's, and four lanes that each own a 4 × 4 plane of it. A pair costs seven
// instructions, so the rate of the reciprocal square root is the limit.

// How one tile's 8 points along one axis follow from SPAN lattice nodes.
struct AxisWeights {
    Pack<real, 8> of_node[SPAN];
};

constexpr int CAPACITY = 192;

union Workspace {
    struct {
        real along_x[8][SPAN * SPAN];
        real along_y[8][8 * SPAN + 1];
    } partial;
    struct {
        Nearby sources[CAPACITY];
        u8 lists[8][CAPACITY + 4];
    } pairs;
    Pack<real, 4> results[128];
};

// The lane's points, in cutoffs from the tile's centre, and their sums.
struct Plane {
    real x, y[4], z[4];
    real sums[4][4], charge;

    // The polynomial's constant term waits for the end, when `charge` gives it for all sources at once.
    template <bool MAY_TOUCH> INLINE void add(const Nearby& source, const ShortRange& range) {
        real dx = x - source[0], dz[4];
#pragma unroll
        for (int k = 0; k < 4; k++) dz[k] = z[k] - source[2];
#pragma unroll
        for (int j = 0; j < 4; j++) {
            real dy = y[j] - source[1], across = dy * dy + dx * dx;
#pragma unroll
            for (int k = 0; k < 4; k++) {
                real squared = at_most_one(dz[k] * dz[k] + across), term = range.polynomial[DEGREE];
#pragma unroll
                for (int power = DEGREE - 1; power > 0; power--) term = term * squared + range.polynomial[power];
                real direct = inverse_root(squared), push;
                if (MAY_TOUCH || !PLAIN_LAW) range.direct.at(squared, direct, push);
                sums[j][k] += source[3] * (term * squared + direct);
            }
        }
        charge += source[3];
    }
};

// One axis at a time, from SPAN³ nodes to the lane's points.
INLINE void interpolate(Workspace& space, const Level& level, const real* potentials, const int* const (&nodes)[3],
                        const AxisWeights* const (&weights)[3], const int (&first)[3], real scale, Plane& plane) {
    for (int line = lane_index(); line < SPAN * SPAN; line += 32) {
        const real* column = potentials + level.index(0, nodes[1][line / SPAN], nodes[2][line % SPAN]);
        real sums[8] = {};
#pragma unroll
        for (int n = 0; n < SPAN; n++) {
            real value = column[(u32)nodes[0][n] * level.counts[1] * level.counts[2]];
            Pack<real, 8> weight = weights[0]->of_node[n];
#pragma unroll
            for (int i = 0; i < 8; i++) sums[i] += weight[i] * value;
        }
#pragma unroll
        for (int i = 0; i < 8; i++) space.partial.along_x[i][line] = sums[i];
    }
    __syncwarp();
    for (int line = lane_index(); line < 8 * SPAN; line += 32) {
        real sums[8] = {};
#pragma unroll
        for (int n = 0; n < SPAN; n++) {
            real value = space.partial.along_x[line / SPAN][n * SPAN + line % SPAN];
            Pack<real, 8> weight = weights[1]->of_node[n];
#pragma unroll
            for (int j = 0; j < 8; j++) sums[j] += weight[j] * value;
        }
#pragma unroll
        for (int j = 0; j < 8; j++) space.partial.along_y[line / SPAN][j * SPAN + line % SPAN] = sums[j] * scale;
    }
    __syncwarp();
#pragma unroll
    for (int n = 0; n < SPAN; n++) {
        Pack<real, 4> weight = *(const Pack<real, 4>*)&weights[2]->of_node[n][first[2]];
#pragma unroll
        for (int j = 0; j < 4; j++) {
            real value = space.partial.along_y[first[0]][(first[1] + j) * SPAN + n];
#pragma unroll
            for (int k = 0; k < 4; k++) plane.sums[j][k] += weight[k] * value;
        }
    }
    __syncwarp();
}

// Deals the tile's sources out to the octants that they reach, and adds each list to its planes.
INLINE void add_listed(Workspace& space, int count, const real (&step)[3], const ShortRange& range, Plane& plane) {
    __syncwarp();
    int own = lane_index() >> 2, lengths[8] = {};
    for (int index = lane_index(); index - lane_index() < count; index += 32) {
        Nearby source = space.pairs.sources[min(index, count - 1)];
        real gaps[3][2];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            gaps[axis][0] = gap_squared(source[axis] + 2 * step[axis], (real)1.5 * step[axis]);
            gaps[axis][1] = gap_squared(source[axis] - 2 * step[axis], (real)1.5 * step[axis]);
        }
        real limit = index < count ? 1 : -1;
#pragma unroll
        for (int octant = 0; octant < 8; octant++) {
            bool reaches = gaps[0][octant >> 2] + gaps[1][octant >> 1 & 1] + gaps[2][octant & 1] < limit;
            u32 ballot = __ballot_sync(ALL_LANES, reaches);
            if (reaches) space.pairs.lists[octant][lengths[octant] + lane_rank(ballot)] = (u8)index;
            lengths[octant] += __popc(ballot);
        }
    }
    int length = 0;
#pragma unroll
    for (int octant = 0; octant < 8; octant++) length = octant == own ? lengths[octant] : length;
    __syncwarp();
#pragma unroll 1
    for (int entry = 0; entry < length; entry++) {
        Nearby source = space.pairs.sources[space.pairs.lists[own][entry]];
        plane.add<false>(source, range);
    }
    __syncwarp();
}

// A launch covers the tiles from slab[0] up to slab[1], and `map` starts at point `base`.
// `axis_nodes` and `axis_weights` list the tiles along x, then y, then z.
KERNEL __launch_bounds__(32 * WARPS, RESIDENT_BLOCKS) map_potential(const __grid_constant__ Frame frame, const __grid_constant__ Cells cells,
        const u32* __restrict__ starts, const Site* __restrict__ sites, double cutoff, const __grid_constant__ Polynomial polynomial,
        const __grid_constant__ Direct<real> direct, Level level, const real* __restrict__ potentials, MapShape shape, Pack<u32, 2> slab, const int* __restrict__ axis_nodes,
        const AxisWeights* __restrict__ axis_weights, u64 base, real* __restrict__ map) {
    const ShortRange range = {cutoff, polynomial.of_power, direct};
    __shared__ Workspace workspaces[WARPS];
    Workspace& space = workspaces[warp_index()];

    u32 tiles[3] = {(shape.counts[0] + 7u) / 8, (shape.counts[1] + 7u) / 8, (shape.counts[2] + 7u) / 8};
    u32 number = slab[0] + blockIdx.x * WARPS + warp_index();
    u32 tile[3] = {number / tiles[2] / tiles[1], number / tiles[2] % tiles[1], number % tiles[2]};
    if (number >= slab[1]) return;

    int lane = lane_index(), first[3] = {(lane >> 4) * 4 + (lane & 3), (lane >> 3 & 1) * 4, (lane >> 2 & 1) * 4};
    real per_cutoff = (real)(1 / range.cutoff), step[3];
    double centre[3], half[3];
    const int* nodes[3];
    const AxisWeights* weights[3];
#pragma unroll
    for (u32 axis = 0, listed = 0; axis < 3; listed += tiles[axis++]) {
        half[axis] = 3.5 * shape.spacing[axis];
        centre[axis] = shape.origin[axis] + (8.0 * tile[axis] + 3.5) * shape.spacing[axis];
        step[axis] = (real)shape.spacing[axis] * per_cutoff;
        nodes[axis] = axis_nodes + (listed + tile[axis]) * SPAN;
        weights[axis] = axis_weights + listed + tile[axis];
    }
    Plane plane = {};
    interpolate(space, level, potentials, nodes, weights, first, 1 / direct.amplitude, plane);
    plane.x = (first[0] - (real)3.5) * step[0];
#pragma unroll
    for (int k = 0; k < 4; k++) plane.y[k] = (first[1] + k - (real)3.5) * step[1], plane.z[k] = (first[2] + k - (real)3.5) * step[2];

    int count = 0;
    Sources{frame, cells, starts, sites}.near(centre, half, range.cutoff, [&](const Site& site, bool valid) {
        Nearby source = relative(site, centre, per_cutoff);
        real gap = 0, off_point = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            gap += gap_squared(source[axis], (real)3.5 * step[axis]);
            // The points lie 2 ± 1 ± ½ steps to either side of the centre.
            real off = fabs(fabs(fabs(source[axis]) - 2 * step[axis]) - step[axis]) - (real)0.5 * step[axis];
            off_point += off * off;
        }
        // A source on a point needs a guard, which all the others are spared.
        bool touches = valid && PLAIN_LAW && off_point < 4 * direct.contact_squared, listed = valid && gap < 1 && !touches;
        for (u32 touching = __ballot_sync(ALL_LANES, touches); touching; touching &= touching - 1) {
            Nearby shared;
#pragma unroll
            for (int k = 0; k < 4; k++) shared[k] = __shfl_sync(ALL_LANES, source[k], __ffs(touching) - 1);
            plane.add<true>(shared, range);
        }
        u32 ballot = __ballot_sync(ALL_LANES, listed);
        if (listed) space.pairs.sources[count + lane_rank(ballot)] = source;
        count += __popc(ballot);
        if (count > CAPACITY - 32) add_listed(space, count, step, range, plane), count = 0;
    });
    add_listed(space, count, step, range, plane);

    // Through shared memory, so that neighbouring lanes write neighbouring points.
#pragma unroll
    for (int j = 0; j < 4; j++) {
        Pack<real, 4> line;
#pragma unroll
        for (int k = 0; k < 4; k++) line[k] = (plane.sums[j][k] + range.polynomial[0] * plane.charge) * direct.amplitude;
        space.results[(first[0] * 8 + first[1] + j) * 2 + first[2] / 4] = line;
    }
    __syncwarp();
    int x = 8 * tile[0], y = 8 * tile[1] + (lane >> 3), z = 8 * tile[2] + (lane & 7);
    real* out = map + ((u64)x * shape.counts[1] + y) * shape.counts[2] + z - base;
#pragma unroll
    for (int i = 0; i < 8; i++, out += (u64)shape.counts[1] * shape.counts[2]) {
#pragma unroll
        for (int j = 0; j < 8; j += 4) {
            if (x + i < shape.counts[0] && y + j < shape.counts[1] && z < shape.counts[2]) {
                out[j * (u64)shape.counts[2]] = ((const real*)space.results)[64 * i + 8 * j + lane];
            }
        }
    }
}

// Spreads charges onto the finest lattice. A warp owns 8³ nodes and gathers from the sources near
// them, so there are no atomics and every run gives the same bits. A lane owns two lines along y.

KERNEL __launch_bounds__(32 * WARPS) anterpolate(const __grid_constant__ Frame frame, const __grid_constant__ Cells cells,
        const u32* starts, const Site* sites, Level level, real* charges) {
    // For each of a batch's sources, its weights at the tile's 8 nodes along x, y and z; then padding.
    typedef Pack<real, 28> Weights;
    __shared__ Weights batches[WARPS][32];
    Weights* batch = batches[warp_index()];

    int corner[3];
    u32 tile = blockIdx.x * WARPS + warp_index();
    double low[3], high[3];
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        u32 tiles = (level.counts[axis] + 7) / 8;
        corner[axis] = tile % tiles * 8, tile /= tiles;
        low[axis] = level.first[axis] + corner[axis] - ORDER / 2;
        high[axis] = low[axis] + 7 + ORDER;
    }
    if (tile > 0) return;

    int x = lane_index() >> 3, z = lane_index() & 7;
    real sums[2][8] = {};
    Sources{frame, cells, starts, sites}.for_each(low, high, [&](const Site& site, bool valid) {
        int last[3];
        real fraction[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double node = frame.node(axis, site) - low[axis], whole = floor(node);
            last[axis] = (int)whole, fraction[axis] = (real)(node - whole);
            valid &= last[axis] >= 0 && last[axis] < 7 + ORDER;
        }
        u32 ballot = __ballot_sync(ALL_LANES, valid);
        if (valid) {
            Weights& own = batch[lane_rank(ballot)];
            own = {};
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                real weights[ORDER], slopes[ORDER];
                spline(fraction[axis], weights, slopes);
#pragma unroll
                for (int k = 0; k < ORDER; k++) {
                    int node = last[axis] - (ORDER - 1) + k;
                    if ((u32)node < 8) own[8 * axis + node] = axis == 0 ? weights[k] * (real)site[3] : weights[k];
                }
            }
        }
        __syncwarp();
        int count = __popc(ballot);
#pragma unroll 2
        for (int source = 0; source < count; source++) {
            const Weights& weights = batch[source];
            Pack<real, 8> along_y = *(const Pack<real, 8>*)&weights[8];
            real front = weights[x] * weights[16 + z], back = weights[x + 4] * weights[16 + z];
#pragma unroll
            for (int y = 0; y < 8; y++) sums[0][y] += front * along_y[y], sums[1][y] += back * along_y[y];
        }
        __syncwarp();
    });

#pragma unroll
    for (int half = 0; half < 2; half++) {
#pragma unroll
        for (int y = 0; y < 8; y++) {
            int i = corner[0] + x + 4 * half, j = corner[1] + y, k = corner[2] + z;
            if (i < level.counts[0] && j < level.counts[1] && k < level.counts[2]) charges[level.index(i, j, k)] = sums[half][y];
        }
    }
}

// One pass of ion placement: adds the last ion's potential, bars the nodes within `gap` of it with NaN,
// and finds where the next has least energy. A block of 256 threads owns CHUNK nodes.

struct Nodes {
    double origin[3], steps[3][3];
};

struct Best {
    double energy;
    u64 node;

    // A barred node's NaN never wins, and a tie goes to the lower index.
    INLINE void take(double other_energy, u64 other_node) {
        if (other_energy < energy || (other_energy == energy && other_node < node)) energy = other_energy, node = other_node;
    }
};

struct Counts {
    u64 x, y, z;
};

// `last` has no charge before the first ion.
KERNEL best_sites(Nodes nodes, Counts counts, const __grid_constant__ Direct<double> direct, Site last, double gap, double charge, double* potentials, Best* bests) {
    __shared__ Best of_warp[8];
    Best best = {__longlong_as_double(0x7ffll << 52), ~0ull};
    u64 end = min((blockIdx.x + 1ull) * CHUNK, counts.x * counts.y * counts.z);
    for (u64 node = (u64)blockIdx.x * CHUNK + threadIdx.x; node < end; node += 256) {
        double potential = potentials[node];
        if (last[3] != 0 && potential == potential) {
            double i = node / counts.z / counts.y, j = node / counts.z % counts.y, k = node % counts.z, squared = 0, value, push;
            for (int axis = 0; axis < 3; axis++) {
                double arm = nodes.origin[axis] + (i * nodes.steps[0][axis] + j * nodes.steps[1][axis] + k * nodes.steps[2][axis]) - last[axis];
                squared += arm * arm;
            }
            direct.at(squared, value, push);
            potentials[node] = potential = squared < gap * gap ? __longlong_as_double(-1) : potential + last[3] * direct.amplitude * value;
        }
        best.take(charge * potential, node);
    }
    for (int step = 16; step > 0; step >>= 1) {
        double energy = __shfl_xor_sync(ALL_LANES, best.energy, step);
        best.take(energy, __shfl_xor_sync(ALL_LANES, best.node, step));
    }
    if (lane_index() == 0) of_warp[warp_index()] = best;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < 8; warp++) best.take(of_warp[warp].energy, of_warp[warp].node);
    bests[blockIdx.x] = best;
}

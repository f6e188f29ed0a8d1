// Adds a frame to each node's mean, sum of squared deviations, minimum and maximum. A thread owns one
// node. `share` is one over the number of frames, this one included.

KERNEL accumulate(const real* map, u64 count, double share, Pack<double, 4>* nodes) {
    u64 i = thread_index();
    if (i >= count) return;
    double value = map[i];
    Pack<double, 4> node = share == 1 ? Pack<double, 4>{{value, 0, value, value}} : nodes[i];
    double moved = node[0] + (value - node[0]) * share;
    nodes[i] = {{moved, node[1] + (value - node[0]) * (value - moved), fmin(node[2], value), fmax(node[3], value)}};
}

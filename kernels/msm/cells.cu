// Puts positions in cell order. A thread owns one of them.

KERNEL cell_keys(const double* positions, u32 count, Frame frame, Cells cells, u32* keys) {
    u64 i = thread_index();
    if (i >= count) return;
    u32 key = 0;
    double at[3] = {positions[3 * i], positions[3 * i + 1], positions[3 * i + 2]};
    frame.wrap(at);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) key = key * cells.counts[axis] + cells.along(axis, frame.node(axis, at));
    keys[i] = key;
}

KERNEL gather_sites(const double* positions, const double* charges, const u32* order, u32 count, Frame frame, Site* sites) {
    u64 slot = thread_index();
    if (slot >= count) return;
    u64 i = order[slot];
    Site site = {{positions[3 * i], positions[3 * i + 1], positions[3 * i + 2], charges[i]}};
    frame.wrap(site);
    sites[slot] = site;
}

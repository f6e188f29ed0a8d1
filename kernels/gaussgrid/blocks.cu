// The blocks of a matrix: to and from the whole, and summed from the tasks. A warp takes a block.
// Needs plan.cuh.

// Calls `visit` with each element's place among the blocks, in the whole, and in its transpose.
template <class Visit> INLINE void each_element(const Block* blocks, u32 count, u64 size, Visit visit) {
    if (thread_index() / 32 >= count) return;
    const Block block = blocks[thread_index() / 32];
    for (u32 index = lane_index(); index < block.shape[0] * block.shape[1]; index += 32) {
        u64 row = block.start[0] + index / block.shape[1], column = block.start[1] + index % block.shape[1];
        visit(block.first_element + index, row * size + column, block.mirrored ? column * size + row : row * size + column);
    }
}

KERNEL pack(const Block* blocks, u32 count, u64 size, const double* whole, double* values) {
    each_element(blocks, count, size, [&](u32 own, u64 at, u64 mirror) { values[own] = 0.5 * (whole[at] + whole[mirror]); });
}

KERNEL unpack(const Block* blocks, u32 count, u64 size, const double* values, double* whole) {
    each_element(blocks, count, size, [&](u32 own, u64 at, u64 mirror) { whole[at] = whole[mirror] = values[own]; });
}

// Calls `visit` with the run and the rank of each of a block's tasks, in a fixed order.
template <class Visit> INLINE void each_task(const Plan& plan, const Block& block, Visit visit) {
    for (u32 image = block.images[0]; image < block.images[1]; image++) {
        const u32 pair = __ldg(plan.images + image), family = __ldg(&plan.pairs[pair].family);
        for (u32 index = __ldg(plan.family_starts + family), end = __ldg(plan.family_starts + family + 1); index < end; index++) {
            const Run& run = plan.runs[__ldg(plan.family_runs + index)];
            const u32 rank = pair - __ldg(&run.first_pair);
            if (rank >= __ldg(&run.count)) break;
            visit(run, rank);
        }
    }
}

KERNEL gather(const __grid_constant__ Plan plan, const double* integrals, double* matrix) {
    if (thread_index() / 32 >= plan.block_count) return;
    const Block block = plan.blocks[thread_index() / 32];
    each_task(plan, block, [&](const Run& run, u32 rank) {
        const u32 columns = __ldg(&run.sides[1].parts), count = __ldg(&run.sides[0].parts) * columns;
        const double* own = integrals + __ldg(&run.first_integral) + rank * count;
        // These atomics have no rivals. They only spare the wait for the old value, and the barrier keeps their order.
        for (u32 index = lane_index(); index < count; index += 32) {
            u32 row = __ldg(plan.parts + __ldg(&run.sides[0].first_part) + index / columns);
            u32 column = __ldg(plan.parts + __ldg(&run.sides[1].first_part) + index % columns);
            atomicAdd(matrix + block.first_element + row * block.shape[1] + column, __ldg(own + index));
        }
        __syncwarp();
    });
}

KERNEL gather_gradients(const __grid_constant__ Plan plan, const double* of_tasks, double* of_blocks) {
    if (thread_index() / 32 >= plan.block_count || lane_index() >= GRADIENTS) return;
    double sum = 0;
    each_task(plan, plan.blocks[thread_index() / 32],
              [&](const Run& run, u32 rank) { sum += of_tasks[(u64)GRADIENTS * (run.first_task + rank) + lane_index()]; });
    of_blocks[thread_index() / 32 * GRADIENTS + lane_index()] = sum;
}

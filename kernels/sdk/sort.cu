// Stable counting sort of item indices by key. A thread owns one item.

KERNEL count(const u32* keys, u32 items, u32* counts, u32* places) {
    u64 item = thread_index();
    if (item < items) places[item] = atomicAdd(&counts[keys[item]], 1u);
}

KERNEL scatter(const u32* keys, u32 items, const u32* starts, const u32* places, u32* binned) {
    u64 item = thread_index();
    if (item < items) binned[starts[keys[item]] + places[item]] = (u32)item;
}

// The atomics left each bin in an order that varies from run to run. An item's rank in its bin
// does not. The cost is the square of a bin's size, as is that of the pairs inside it.
KERNEL settle(const u32* keys, u32 items, const u32* starts, const u32* binned, u32* order) {
    u64 slot = thread_index();
    if (slot >= items) return;
    u32 item = binned[slot], first = starts[keys[item]], end = starts[keys[item] + 1], rank = 0;
    for (u32 other = first; other < end; other++) rank += binned[other] < item;
    order[first + rank] = item;
}

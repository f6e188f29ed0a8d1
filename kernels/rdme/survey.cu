// Counts the molecules that a batch has left. Each is its site above 16 bits for its species.

// By species and type of site. Each block adds to one of several copies.
KERNEL count_by_type(const u64* molecules, u32 count, const u8* types, u32 type_count, u32* counts, u32 length, u32 copies) {
    if (thread_index() >= count) return;
    const u64 own = molecules[thread_index()];
    atomicAdd(&counts[(u64)(blockIdx.x % copies) * length + (own & 0xffff) * type_count + types[own >> 16]], 1u);
}

KERNEL count_by_site(const u64* molecules, u32 count, u32 species, u32 first, u32* counts) {
    if (thread_index() < count && (molecules[thread_index()] & 0xffff) == species) atomicAdd(&counts[(molecules[thread_index()] >> 16) - first], 1u);
}

KERNEL scale_counts(const u32* counts, u64 sites, double factor, double* scaled) {
    if (thread_index() < sites) scaled[thread_index()] = counts[thread_index()] * factor;
}

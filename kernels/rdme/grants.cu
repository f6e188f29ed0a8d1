// Meets a request for molecules in every site, and makes a new list. `grants.rs` says what the buffers hold.

struct OpenTypes {
    u8 at[256];
};

KERNEL grant(double* amounts, u32 first, u32 sites, const u8* types, __grid_constant__ const OpenTypes is_open, int* quotas, u64* totals) {
    const u64 site = thread_index();
    int change = 0;
    if (site < sites) {
        if (!isfinite(amounts[site])) atomicMax(&totals[2], site + 1);
        else change = (int)fmin(fmax(amounts[site] * (1 + 1e-12), -(double)quotas[site]), 2147483647.0 * is_open.at[types[first + site]]);
        amounts[site] = change, quotas[site] = max(-change, 0);
    }
    const u64 added = warp_sum((u64)max(change, 0)), taken = warp_sum((u64)max(-change, 0));
    if (lane_index() == 0 && added > 0) atomicAdd(&totals[0], added);
    if (lane_index() == 0 && taken > 0) atomicAdd(&totals[1], taken);
}

// Molecules of one species in one site are alike, so it does not matter which of them go.
KERNEL keep(const u64* molecules, u32 count, u32 species, u32 first, int* quotas, u64* totals, u64* next) {
    if (thread_index() >= count) return;
    const u64 own = molecules[thread_index()];
    if ((own & 0xffff) != species || atomicAdd(&quotas[(own >> 16) - first], -1) <= 0) next[atomicAdd(&totals[3], 1ull)] = own;
}

KERNEL bring(const double* amounts, u32 first, u32 sites, u32 species, u64* totals, u64* next) {
    const u64 site = thread_index();
    if (site >= sites || amounts[site] <= 0) return;
    const u64 count = (u64)amounts[site], start = atomicAdd(&totals[3], count);
    for (u64 n = 0; n < count; n++) next[start + n] = (first + site) << 16 | species;
}

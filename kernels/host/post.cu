// Copies a small buffer to the host's memory, in one block, and then tells the host which post that was.

KERNEL __launch_bounds__(1024) post(const u8* from, u8* to, u64 bytes, volatile u64* receipt, u64 number) {
    follow_closely();
    for (u64 i = threadIdx.x; i < bytes / 16; i += blockDim.x) ((Pack<u32, 4>*)to)[i] = ((const Pack<u32, 4>*)from)[i];
    if (threadIdx.x < bytes % 16) to[bytes - 1 - threadIdx.x] = from[bytes - 1 - threadIdx.x];
    __syncthreads();
    if (threadIdx.x > 0) return;
    __threadfence_system();
    *receipt = number;
}

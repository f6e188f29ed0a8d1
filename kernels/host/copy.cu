// Copies one buffer to another, 16 bytes to a thread.

KERNEL copy(u32* to, const u32* from, u64 words) {
    const u64 i = thread_index();
    if (4 * i + 4 <= words) ((Pack<u32, 4>*)to)[i] = ((const Pack<u32, 4>*)from)[i];
    else for (u64 word = 4 * i; word < words; word++) to[word] = from[word];
}

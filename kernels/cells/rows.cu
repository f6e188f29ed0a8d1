// Copies rows of a column, each `width` units long. A thread owns one unit.
// Row n comes from `sources[n]`, or else row n, and goes to `targets[n]`, or else row `first + n`.

KERNEL copy_rows(const u8* from, u8* to, const u32* sources, const u32* targets, u32 count, u32 first, u32 width, u32 unit_bytes) {
    follow_closely();
    u64 thread = thread_index(), n = width == 1 ? thread : thread / width, part = thread - n * width;
    if (n >= count) return;
    u64 source = (sources ? sources[n] : n) * width + part, target = (targets ? targets[n] : first + n) * width + part;
    if (unit_bytes == 8) ((u64*)to)[target] = ((const u64*)from)[source];
    else if (unit_bytes == 4) ((u32*)to)[target] = ((const u32*)from)[source];
    else to[target] = from[source];
}

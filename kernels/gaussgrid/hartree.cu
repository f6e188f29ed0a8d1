// Coulomb's kernel on a spectrum. A thread takes the eight waves that differ in their signs.

struct Coulomb {
    double metric[3][3];
    double scale, range;
    u32 counts[3], padding;
};

// Between products of three waves along the axes, and plane waves. It is its own inverse.
INLINE double turned(const double (&values)[8], int signs) {
    return 0.5 * (values[signs ^ 1] + values[signs ^ 2] + values[signs ^ 4] - values[signs ^ 7]);
}

KERNEL filter(Coulomb coulomb, double* spectrum) {
    const u32 nx = coulomb.counts[0], ny = coulomb.counts[1], nz = coulomb.counts[2];
    const u64 line = thread_index() / (nz / 2 + 1);
    if (line / (ny / 2 + 1) > nx / 2) return;
    const u32 wave[3] = {u32(line / (ny / 2 + 1)), u32(line % (ny / 2 + 1)), u32(thread_index() % (nz / 2 + 1))};
    u64 places[8];
    double values[8], filtered[8], kernels[4];
#pragma unroll
    for (int signs = 0; signs < 8; signs++) {
        u32 index[3];
        double along[3], square = 0;
#pragma unroll
        for (int a = 0; a < 3; a++) {
            const bool is_negative = signs >> a & 1;
            index[a] = is_negative && wave[a] > 0 ? coulomb.counts[a] - wave[a] : wave[a];
            along[a] = 2 * wave[a] == coulomb.counts[a] ? 0 : is_negative ? -double(wave[a]) : double(wave[a]);
            square += coulomb.metric[a][a] * wave[a] * wave[a];
        }
        places[signs] = ((u64)index[0] * ny + index[1]) * nz + index[2];
        values[signs] = spectrum[places[signs]];
        if (signs >= 4) continue;
        square += 2 * (coulomb.metric[0][1] * along[0] * along[1] + coulomb.metric[0][2] * along[0] * along[2] + coulomb.metric[1][2] * along[1] * along[2]);
        const double range = coulomb.range, kept = range > 0 ? 1 - cos(sqrt(square) * range) : 1;
        kernels[signs] = coulomb.scale * (square > 0 ? kept / square : 0.5 * range * range);
    }
#pragma unroll
    for (int signs = 0; signs < 8; signs++) filtered[signs] = turned(values, signs) * kernels[signs < 4 ? signs : signs ^ 7];
#pragma unroll
    for (int signs = 0; signs < 8; signs++) spectrum[places[signs]] = turned(filtered, signs);
}

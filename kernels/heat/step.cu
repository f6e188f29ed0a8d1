// One explicit step of the heat equation, a thread to a cell. `Step` mirrors the plugin's struct.
struct Step {
    u32 counts[3], periodic[3];
    double diffusion, cooling, joules_per_kelvin;
};

KERNEL step(Step s, const double* old, const double* ambient, double* energy, double* next) {
    u32 cell = thread_index(), stride = 1;
    if (thread_index() >= s.counts[0] * s.counts[1] * s.counts[2]) return;
    double own = old[cell], inflow = 0;
#pragma unroll
    for (int axis = 2; axis >= 0; stride *= s.counts[axis--]) {
        u32 at = cell / stride % s.counts[axis], last = s.counts[axis] - 1, wrap = s.periodic[axis] * last * stride;
        inflow += (old[at > 0 ? cell - stride : cell + wrap] - own) + (old[at < last ? cell + stride : cell - wrap] - own);
    }
    double value = own + s.diffusion * inflow;
    if (s.cooling > 0) value += s.cooling * (ambient[cell] - own);
    if (s.joules_per_kelvin > 0) {
        energy[cell] = fmax(energy[cell], -fmax(value, 0.0) * s.joules_per_kelvin);
        value = fmax(value + energy[cell] / s.joules_per_kelvin, fmin(value, 0.0));
    }
    next[cell] = value;
}

// The sum over all pairs or, with periodic axes, the Ewald sum of plugins/msm/src/ewald.rs. It works in
// double precision whatever REAL is. A thread owns one target, and a block brings the sources through
// shared memory.

constexpr int BLOCK = 128;
constexpr double PI = 3.14159265358979323846;

struct Ewald {
    double axes[3][3], duals[3][3], reach, beta, measure, constant;
    Series<double> smooth;
};

struct Wave {
    double vector[3], weight, cosines, sines;
};

// A launch covers the targets from `first` on. A map's buffer starts at target `base`.
struct Part {
    u64 first, count, base;
};

INLINE double dot(const double (&a)[3], const double (&b)[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

INLINE void add(double (&sums)[4], double value, double push, const double (&along)[3]) {
    sums[0] += value, sums[1] += push * along[0], sums[2] += push * along[1], sums[3] += push * along[2];
}

// A warp owns one wave.
KERNEL structure_factors(const double* positions, const double* charges, u32 sources, u32 count, Wave* waves) {
    u64 index = thread_index() >> 5;
    if (index >= count) return;
    Wave& wave = waves[index];
    double cosines = 0, sines = 0;
    for (u64 i = lane_index(); i < sources; i += 32) {
        double sine, cosine;
        sincos(dot(wave.vector, {positions[3 * i], positions[3 * i + 1], positions[3 * i + 2]}), &sine, &cosine);
        cosines += charges[i] * cosine, sines += charges[i] * sine;
    }
    cosines = warp_sum(cosines), sines = warp_sum(sines);
    if (lane_index() == 0) wave.cosines = wave.weight * cosines, wave.sines = wave.weight * sines;
}

// The waves that are constant along every periodic axis, in closed form.
INLINE void add_flat(const Ewald& ewald, const double (&arm)[3], double charge, double (&sums)[4]) {
    double across[3] = {};
    for (int axis = 0; axis < 3; axis++) {
        for (int k = 0; k < 3; k++) across[k] += wraps(axis) ? 0 : dot(arm, ewald.axes[axis]) * ewald.axes[axis][k];
    }
    double beta = ewald.beta, squared = dot(across, across), t = beta * beta * squared, value, push;
    if (FLAT_AXES == 2) {
        double per_length = t > 0 ? erf(sqrt(t)) / sqrt(squared) : 2 * beta / sqrt(PI);
        value = -2 * PI * (squared * per_length + exp(-t) / (beta * sqrt(PI))), push = 2 * PI * per_length;
    } else {
        double power = 1, harmonic = 0, sum = 0;
        for (int n = 1; t <= 34 && n < 20 + 3 * t; n++) power *= t / n, harmonic += 1.0 / n, sum += power * harmonic;
        value = t > 34 ? -log(t) - 0.5772156649015329 : -sum * exp(-t), push = 2 * beta * beta * (t > 0 ? -expm1(-t) / t : 1);
    }
    add(sums, charge * value / ewald.measure, charge * push / ewald.measure, across);
}

struct Sum {
    const double *positions, *charges;
    u32 sources;
    const Direct<double>& direct;
    const Ewald& ewald;
    const Wave* waves;
    const double* shifts;
    Pack<u32, 2> lengths; // of `waves` and `shifts`

    INLINE void add_source(const double (&arm)[3], double charge, double (&sums)[4]) const {
        double value, push;
        if (PERIODIC == 0) {
            direct.at(dot(arm, arm), value, push);
            return add(sums, charge * value, charge * push, arm);
        }
        double reduced[3] = {arm[0], arm[1], arm[2]};
        for (int axis = 0; axis < 3; axis++) {
            for (int k = 0; k < 3; k++) reduced[k] -= wraps(axis) ? rint(dot(arm, ewald.duals[axis])) * ewald.axes[axis][k] : 0;
        }
        for (u32 s = 0; s < lengths[1]; s++) {
            double image[3] = {reduced[0] + shifts[3 * s], reduced[1] + shifts[3 * s + 1], reduced[2] + shifts[3 * s + 2]};
            double squared = dot(image, image), smooth_value, smooth_push;
            if (squared >= ewald.reach * ewald.reach) continue;
            direct.at(squared, value, push);
            ewald.smooth.at<SMOOTH_TERMS>(squared, smooth_value, smooth_push);
            add(sums, charge * (value - smooth_value), charge * (push - smooth_push), image);
        }
        sums[0] += charge * ewald.constant;
        if (FLAT_AXES > 0) add_flat(ewald, arm, charge, sums);
    }

    // The potential and the field.
    INLINE void at(const double (&target)[3], double (&sums)[4]) const {
        __shared__ Site sites[BLOCK];
        for (u32 first = 0; first < sources; first += BLOCK) {
            u64 i = min(first + threadIdx.x, sources - 1);
            __syncthreads();
            sites[threadIdx.x] = {{positions[3 * i], positions[3 * i + 1], positions[3 * i + 2], charges[i]}};
            __syncthreads();
            int count = min(sources - first, (u32)BLOCK);
            constexpr int TOGETHER = PERIODIC == 0 ? 4 : 1;
#pragma unroll TOGETHER
            for (int s = 0; s < count; s++) {
                Site site = sites[s];
                add_source({target[0] - site[0], target[1] - site[1], target[2] - site[2]}, site[3], sums);
            }
        }
        add_waves(target, 0, 1, sums);
    }

    // The same by a whole block, each of whose threads is left with a part.
    INLINE void share_of(const double (&target)[3], double (&sums)[4]) const {
        constexpr int TOGETHER = PERIODIC == 0 ? 4 : 1;
#pragma unroll TOGETHER
        for (u64 i = threadIdx.x; i < sources; i += BLOCK)
            add_source({target[0] - positions[3 * i], target[1] - positions[3 * i + 1], target[2] - positions[3 * i + 2]}, charges[i], sums);
        add_waves(target, threadIdx.x, BLOCK, sums);
    }

    // It ends a sum.
    INLINE void add_waves(const double (&target)[3], u32 first, u32 step, double (&sums)[4]) const {
        for (u32 w = first; PERIODIC != 0 && w < lengths[0]; w += step) {
            const Wave& wave = waves[w];
            double sine, cosine;
            sincos(dot(wave.vector, target), &sine, &cosine);
            add(sums, cosine * wave.cosines + sine * wave.sines, sine * wave.cosines - cosine * wave.sines, wave.vector);
        }
        for (int k = 0; k < 4; k++) sums[k] *= direct.amplitude;
    }
};

KERNEL __launch_bounds__(BLOCK) exact_map(const double* positions, const double* charges, u32 sources, const __grid_constant__ Direct<double> direct,
        const __grid_constant__ Ewald ewald, const Wave* waves, const double* shifts, Pack<u32, 2> lengths, MapShape shape, Part part, real* map) {
    u64 i = part.first + thread_index(), line = i / shape.counts[2];
    u64 node[3] = {line / shape.counts[1], line % shape.counts[1], i % shape.counts[2]};
    double target[3], sums[4] = {};
    for (int axis = 0; axis < 3; axis++) target[axis] = shape.origin[axis] + node[axis] * shape.spacing[axis];
    Sum{positions, charges, sources, direct, ewald, waves, shifts, lengths}.at(target, sums);
    if (i < part.count) map[i - part.base] = (real)sums[0];
}

KERNEL __launch_bounds__(BLOCK) exact_points(const double* positions, const double* charges, u32 sources, const __grid_constant__ Direct<double> direct,
        const __grid_constant__ Ewald ewald, const Wave* waves, const double* shifts, Pack<u32, 2> lengths, const double* targets, Part part, real* values) {
    u64 i = part.first + thread_index(), read = min(i, part.count - 1);
    double sums[4] = {};
    Sum{positions, charges, sources, direct, ewald, waves, shifts, lengths}.at({targets[3 * read], targets[3 * read + 1], targets[3 * read + 2]}, sums);
    if (i >= part.count) return;
    values[i] = (real)sums[0];
    for (int axis = 0; axis < 3; axis++) values[part.count + 3 * i + axis] = (real)sums[axis + 1];
}

// For too few targets to fill the GPU: a block owns one.
KERNEL __launch_bounds__(BLOCK) exact_probes(const double* positions, const double* charges, u32 sources, const __grid_constant__ Direct<double> direct,
        const __grid_constant__ Ewald ewald, const Wave* waves, const double* shifts, Pack<u32, 2> lengths, const double* targets, Part part, real* values) {
    __shared__ double parts[BLOCK / 32][4];
    const u64 i = part.first + blockIdx.x;
    double sums[4] = {}, total = 0;
    Sum{positions, charges, sources, direct, ewald, waves, shifts, lengths}.share_of({targets[3 * i], targets[3 * i + 1], targets[3 * i + 2]}, sums);
    for (int k = 0; k < 4; k++)
        if (const double own = warp_sum(sums[k]); lane_index() == 0) parts[warp_index()][k] = own;
    __syncthreads();
    if (threadIdx.x >= 4) return;
    for (auto& warp : parts) total += warp[threadIdx.x];
    values[threadIdx.x == 0 ? i : part.count + 3 * i + threadIdx.x - 1] = (real)total;
}

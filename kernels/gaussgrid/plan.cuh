// What the host lays out for the kernels. Each struct has a twin of its name in the plugin, which explains it.

struct Level {
    double metric[3][3], planes[3], least_radius;
    u64 first_point;
    int full[3], counts[3], corner[3], tiles[3];
    u32 first_task, tasks;

    INLINE double pull(int axis, const double* steps) const {
        return metric[axis][0] * steps[0] + metric[axis][1] * steps[1] + metric[axis][2] * steps[2];
    }
    INLINE double square(const double* steps) const {
        return steps[0] * pull(0, steps) + steps[1] * pull(1, steps) + steps[2] * pull(2, steps);
    }
    INLINE double rounded(double radius) const {
        double step = fmin(planes[0], fmin(planes[1], planes[2]));
        return step * fmax(ceil(radius / step), 1.0);
    }
    INLINE double reach(double radius, bool is_rounded) const {
        if (!is_rounded || radius == 0) return radius;
        return rounded(radius) + 1.001 * sqrt(planes[0] * planes[0] + planes[1] * planes[1] + planes[2] * planes[2]);
    }
};

struct Side {
    double exponent;
    u32 l, degree, parts, first_part, first_value, first_slope;
};

struct Run {
    Side sides[2];
    double exponent, root, volume, bound;
    u32 level, degree, like, direct, rounded;
    int window[2][3];
    u32 first_pair, count, first_task, first_term[2], first_integral, mask;

    // What one is worth in its moments, given the bits of its level's largest potential.
    INLINE double unit(u64 largest) const {
        double most = __longlong_as_double(largest);
        return (most < 1e-250 ? 1e-250 : most) * bound * 0x1p-62;
    }
};

struct Pair {
    double place[3], offset[3], square, radius;
    u32 first_element, columns, family, weight;
};

struct Block {
    u32 atoms[2], start[2], shape[2], first_element, images[2], mirrored;
};

struct alignas(16) Task {
    double centre[3];
    u32 run, rank;
};

struct Plan {
    const Level* levels;
    const Run* runs;
    // A run and a rank for each.
    const u32* batches;
    const Pair* pairs;
    const double* values;
    const u32* parts;
    const Block* blocks;
    const u32 *images, *family_runs, *family_starts;
    Task* tasks;
    double* radii;
    u32* entries;
    double widths[3], eps, scale;
    u32 batch_count, block_count, operator_terms, span;
};

constexpr int GRADIENTS = 15, FORCE_DEGREES = 2;

INLINE constexpr int tile_size(int axis) { return axis == 2 ? 16 : 8; }

// A thread's task, when each warp takes a batch. False if it has none.
INLINE bool own_task(const Plan& plan, u32& run, u32& rank) {
    u64 batch = thread_index() / 32;
    if (batch >= plan.batch_count) return false;
    run = plan.batches[2 * batch], rank = plan.batches[2 * batch + 1] + lane_index();
    return rank < plan.runs[run].count;
}

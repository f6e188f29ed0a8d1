// Where each task lies, and which tiles it reaches. The twin of `cpu/place.rs`.
// Needs terms.cuh and plan.cuh.

// The outermost r at which height·r^power·exp(−exponent·r²) is one, or zero.
INLINE double outer_root(double height, int power, double exponent) {
    double level = log(height);
    if (power == 0) return sqrt(fmax(level, 0.0) / exponent);
    auto excess = [&](double r) { return level + power * log(r) - exponent * r * r; };
    double peak = sqrt(power / (2 * exponent)), top = excess(peak);
    if (top <= 1e-9) return 0;
    double r = peak + sqrt(top / exponent);
    for (int step = 0; step < 5; step++) r -= excess(r) / (power / r - 2 * exponent * r);
    return r;
}

INLINE double radius_of(const Run& run, const Pair& pair, double eps) {
    const Side &a = run.sides[0], &b = run.sides[1];
    double distance = sqrt(pair.square), heights[13] = {}, line[13], radius = 0;
    for (int i = 0; i <= (int)a.l; i++) {
        line[0] = 1, heights[0] = fmax(heights[0], 1.0);
        for (int degree = 0; degree < i + (int)b.l; degree++) {
            double shift = (degree < i ? b : a).exponent / run.exponent * distance;
            line[degree + 1] = 0;
            for (int k = degree; k >= 0; k--) line[k + 1] += line[k], line[k] *= shift;
            for (int k = 0; k <= degree + 1; k++) heights[k] = fmax(heights[k], line[k]);
        }
    }
    double level = exp(-a.exponent * b.exponent / run.exponent * pair.square) / eps;
    for (int k = 0; k <= (int)(a.l + b.l); k++) radius = fmax(radius, outer_root(level * heights[k], k, run.exponent));
    return radius;
}

KERNEL place(const __grid_constant__ Plan plan, u64* longest) {
    Task task;
    double reach = 0;
    if (own_task(plan, task.run, task.rank)) {
        const Run& run = plan.runs[task.run];
        const Level& level = plan.levels[run.level];
        const Pair& pair = plan.pairs[run.first_pair + task.rank];
        unrolled<3>([&](int k) {
            double fraction = pair.place[k] + run.sides[1].exponent / run.exponent * pair.offset[k] / plan.widths[k];
            double steps = fmod(mul(fraction, (double)level.full[k]) - level.corner[k], (double)level.full[k]);
            task.centre[k] = steps < 0 ? steps + level.full[k] : steps;
        });
        double radius = pair.radius < 0 ? radius_of(run, pair, plan.eps) : pair.radius;
        if (radius < level.least_radius) radius = 0;
        plan.tasks[run.first_task + task.rank] = task, plan.radii[run.first_task + task.rank] = radius;
        reach = level.reach(radius, run.rounded);
    }
    reach = warp_max(reach);
    if (lane_index() == 0) atomicMax(longest, (u64)__double_as_longlong(reach));
}

struct Binning {
    u32 level, warps, first_cursor, first_tile;
};

struct Binnings {
    Binning of[8];
};

// Whether a sphere about the origin meets a tile that starts at `low`. It errs only towards yes.
INLINE bool meets(const Level& level, const double* low, double radius) {
    double near[3], gap = 0, square = 0;
    unrolled<3>([&](int k) { near[k] = fmax(low[k], fmin(low[k] + (tile_size(k) - 1), 0.0)); });
    unrolled<3>([&](int k) {
        double normal = level.pull(k, near);
        gap += normal * (normal > 0 ? low[k] : low[k] + (tile_size(k) - 1)), square += normal * near[k];
    });
    return gap <= 0 || gap * gap <= radius * radius * square;
}

// A task's extent, which one lane works out for the warp.
struct Extent {
    double centre[3], steps[3], reach;
    int window[2][3], images[2][3];
};

// Calls `visit` with the cursor and the entry for each tile that each of the warp's tasks reaches, task by task.
template <class Visit> INLINE void each_entry(const Plan& plan, const Binning& binning, u32* cursors, Visit visit) {
    __shared__ Extent extents[4][32];
    const u32 warp = thread_index() / 32;
    if (warp >= binning.warps) return;
    const Level level = plan.levels[binning.level];
    const u32 end = level.first_task + (u64)level.tasks * (warp + 1) / binning.warps;
    for (u32 first = level.first_task + (u64)level.tasks * warp / binning.warps; first < end; first += 32) {
        if (first + lane_index() < end) {
            const Task task = plan.tasks[first + lane_index()];
            const Run& run = plan.runs[task.run];
            Extent& own = extents[warp_index()][lane_index()];
            own.reach = level.reach(plan.radii[first + lane_index()], run.rounded);
            unrolled<3>([&](int k) {
                own.centre[k] = task.centre[k], own.steps[k] = own.reach / level.planes[k];
                own.window[0][k] = run.window[0][k], own.window[1][k] = run.window[1][k] - 1;
                own.images[0][k] = ceil((own.window[0][k] - own.centre[k] - own.steps[k]) / level.full[k]);
                own.images[1][k] = floor((own.window[1][k] - own.centre[k] + own.steps[k]) / level.full[k]);
            });
        }
        __syncwarp();
        for (u32 task = first; task < min(end, first + 32); task++) {
            const Extent& own = extents[warp_index()][task - first];
            auto one_image = [&](const int (&image)[3]) {
                double moved[3];
                int low[3], counts[3];
                u32 entry = task;
                unrolled<3>([&](int k) {
                    moved[k] = own.centre[k] + (double)image[k] * level.full[k];
                    int from = max(own.window[0][k], (int)ceil(moved[k] - own.steps[k]));
                    int to = min(own.window[1][k], (int)floor(moved[k] + own.steps[k]));
                    low[k] = from / tile_size(k), counts[k] = from <= to ? to / tile_size(k) - low[k] + 1 : 0;
                    entry = entry * plan.span + (image[k] + (int)plan.span / 2);
                });
                for (u32 index = lane_index(); index < (u32)(counts[0] * counts[1] * counts[2]); index += 32) {
                    u32 line = index / counts[2], plane = line / counts[1];
                    u32 tile[3] = {low[0] + plane, low[1] + line - plane * counts[1], low[2] + index - line * counts[2]};
                    double corner[3];
                    unrolled<3>([&](int k) { corner[k] = (double)(tile[k] * tile_size(k)) - moved[k]; });
                    u32 number = (tile[0] * level.tiles[1] + tile[1]) * level.tiles[2] + tile[2];
                    if (meets(level, corner, own.reach))
                        visit(cursors + binning.first_cursor + number * binning.warps + warp, entry);
                }
                __syncwarp();
            };
            if (own.reach > 0)
                for (int x = own.images[0][0]; x <= own.images[1][0]; x++)
                    for (int y = own.images[0][1]; y <= own.images[1][1]; y++)
                        for (int z = own.images[0][2]; z <= own.images[1][2]; z++) one_image({x, y, z});
        }
        __syncwarp();
    }
}

// The second of `totals` gets the number of entries.
KERNEL count(const __grid_constant__ Plan plan, const __grid_constant__ Binnings binnings, u32* cursors, u64* totals) {
    u64 found = 0;
    each_entry(plan, binnings.of[blockIdx.y], cursors, [&](u32* cursor, u32) { atomicAdd(cursor, 1u), found++; });
    found = warp_sum(found);
    if (lane_index() == 0) atomicAdd(totals + 1, found);
}

KERNEL starts(const __grid_constant__ Plan plan, const __grid_constant__ Binnings binnings, const u32* cursors, u32* starts) {
    const Binning& binning = binnings.of[blockIdx.y];
    const int* tiles = plan.levels[binning.level].tiles;
    if (thread_index() < (u64)tiles[0] * tiles[1] * tiles[2])
        starts[binning.first_tile + thread_index()] = cursors[binning.first_cursor + thread_index() * binning.warps];
}

KERNEL fill(const __grid_constant__ Plan plan, const __grid_constant__ Binnings binnings, u32* cursors) {
    each_entry(plan, binnings.of[blockIdx.y], cursors, [&](u32* cursor, u32 entry) { plan.entries[atomicAdd(cursor, 1u)] = entry; });
}

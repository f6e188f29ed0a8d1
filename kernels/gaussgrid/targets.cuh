// Where a wavefunction's fields are wanted. The twin of `targets.rs`.

struct Targets {
    double origin[3], steps[3][3], vectors[3][3], inverse[3][3];
    u64 counts[3], count;

    // A target's place, moved into the cell if there is one.
    INLINE void place(const double* listed, u64 index, double* own) const {
        auto combine = [](const double* weights, const double (&rows)[3][3], int k) {
            return weights[0] * rows[0][k] + weights[1] * rows[1][k] + weights[2] * rows[2][k];
        };
        if (counts[2] == 0) {
            unrolled<3>([&](int k) { own[k] = listed[3 * index + k]; });
        } else {
            const u64 line = index / counts[2];
            const double node[3] = {(double)(line / counts[1]), (double)(line % counts[1]), (double)(index % counts[2])};
            unrolled<3>([&](int k) { own[k] = origin[k] + combine(node, steps, k); });
        }
        double cells[3];
        unrolled<3>([&](int k) { cells[k] = floor(combine(own, inverse, k)); });
        unrolled<3>([&](int k) { own[k] -= combine(cells, vectors, k); });
    }
};

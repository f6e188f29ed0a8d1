// The operations that loop. They are the twins of `weights.rs`, `bins.rs` and `counts.rs` in `framework/expr/src`.

struct Factor {
    u32 rows, axis, width, starts, columns, weights, reach[2];
};

// One row of a factor. Unless WIDTH is zero it has so many terms, and loops over them unroll.
template <int WIDTH> struct Terms {
    const u32* columns;
    const double* weights;
    u32 count, step;
    Index stride;

    INLINE Terms(const Slot& source, const u32* table, const Factor& factor, u32 row) {
        const u32 first = WIDTH ? row : table[factor.starts + row];
        columns = table + factor.columns + first, weights = (const double*)(table + factor.weights) + first;
        count = WIDTH ? WIDTH : table[factor.starts + row + 1] - first;
        step = WIDTH ? factor.rows : 1;
        stride = factor.axis == 0 ? source.strides[0] : factor.axis == 1 ? source.strides[1] : source.strides[2];
    }

    INLINE Index offset(u32 k) const { return columns[k * step] * stride; }
    INLINE double weight(u32 k) const { return weights[k * step]; }

    template <class Visit> INLINE void each(Visit visit) const {
        constexpr int TOGETHER = WIDTH ? WIDTH : 2;
#pragma unroll TOGETHER
        for (u32 k = 0; k < count; k++) visit(offset(k), weight(k));
    }
};

template <class T, int A, int B, int C> INLINE double weighted(const Slot& source, const Slot& slot, Index i) {
    const u32* table = (const u32*)slot.address;
    const Factor* factors = (const Factor*)table;
    const Index line = i / factors[2].rows;
    const Terms<A> a(source, table, factors[0], line / factors[1].rows);
    const Terms<B> b(source, table, factors[1], line % factors[1].rows);
    const Terms<C> c(source, table, factors[2], i % factors[2].rows);
    double sum = 0;
    c.each([&](Index r, double of_r) {
        double across = 0;
        a.each([&](Index p, double of_p) {
            b.each([&](Index q, double of_q) { across = __dadd_rn(across, __dmul_rn(__dmul_rn(of_p, of_q), ((const T*)source.address)[p + q + r])); });
        });
        sum = __dadd_rn(sum, __dmul_rn(of_r, across));
    });
    return sum;
}

struct Bins {
    double low[2], bins_per_length[2];
    u32 counts[2];
};

INLINE u32 index_below(double at, u32 count) { return at >= 1 ? (u32)fmin(at, count - 1.0) : 0; }

INLINE double locate(const Slot& slot, const Slot& triangles, double x, double y) {
    const u32* table = (const u32*)slot.address;
    const Bins& bins = *(const Bins*)table;
    const double along = __dmul_rn(x - bins.low[0], bins.bins_per_length[0]), across = __dmul_rn(y - bins.low[1], bins.bins_per_length[1]);
    const u32 i = index_below(along, bins.counts[0]), j = index_below(across, bins.counts[1]);
    const u32* entry = table + sizeof(Bins) / 4 + 2 * (i * bins.counts[1] + j);
    const u32 side = entry[1];
    const u32* start = table + entry[0] + index_below((along - i) * side, side) * side + index_below((across - j) * side, side);
    u32 best = table[start[0]];
    double deepest = -1e308;
    for (u32 at = start[0]; at < start[1]; at++) {
        const double* own = (const double*)triangles.address + 10 * (u64)table[at];
        const double dx = x - own[0], dy = y - own[1];
        const double u = __dadd_rn(__dmul_rn(own[2], dx), __dmul_rn(own[3], dy)), v = __dadd_rn(__dmul_rn(own[4], dx), __dmul_rn(own[5], dy));
        const double depth = fmin(fmin(u, v), 1 - u - v);
        if (depth >= 0) return table[at];
        if (depth > deepest) best = table[at], deepest = depth;
    }
    return best;
}

INLINE double random_count(double trials, double chance, double draw) {
    const bool is_poisson = trials > 1e308;
    const double mean = is_poisson ? chance : trials * chance;
    if (!(chance >= 0 && (is_poisson || chance <= 1) && trials >= 0 && trials == floor(trials) && mean <= 1e10)) return not_a_number();
    if (mean == 0 || (!is_poisson && chance == 1)) return mean;
    const double mode = floor(mean);
    const double rest = is_poisson ? -chance : lgamma(trials + 1) - lgamma(trials - mode + 1) + (trials - mode) * log1p(-chance);
    const double peak = exp(mode * log(chance) - lgamma(mode + 1) + rest);
    auto rise = [&](double k) { return chance / (k + 1) * (is_poisson ? 1 : (trials - k) / (1 - chance)); };
    double high = mode, low = mode, above = peak, below = peak;
    draw -= peak;
    while (draw >= 0 && above + below > 1e-20) {
        above *= rise(high), high += 1, draw -= above;
        if (draw < 0) return high;
        if (low > 0) low -= 1, below /= rise(low);
        else below = 0;
        draw -= below;
    }
    return draw < 0 ? low : mode;
}

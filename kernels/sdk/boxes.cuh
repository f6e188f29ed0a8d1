// A grid of boxes that wraps around on every axis: the twin of the SDK's `search::Boxes`.
typedef REAL Real;
// x, y, z and a size.
typedef Pack<Real, 4> Point;

INLINE Real real(const Both& number) { return sizeof(Real) == 4 ? (Real)number.narrow : (Real)number.wide; }

// The boxes along an axis that a search covers. `first` is not wrapped yet.
struct Span {
    int first, count;
};

struct Boxes {
    Both origin[3], scale[3], periods[3], inverse_periods[3], slack;
    u32 counts[3], groups;

    INLINE int along(int axis, Real x) const {
        return (int)floor(fmin(fmax((x - real(origin[axis])) * real(scale[axis]), (Real)-1e9), (Real)1e9));
    }

    INLINE u32 wrap(int axis, int index) const {
        int count = counts[axis];
        if ((u32)index >= (u32)count) index %= count, index += index < 0 ? count : 0;
        return index;
    }

    INLINE u32 row(u32 group, int y, int z) const {
        return ((min(group, groups - 1) * counts[2] + wrap(2, z)) * counts[1] + wrap(1, y)) * counts[0];
    }

    INLINE u32 key(const Point& at, u32 group) const {
        return row(group, along(1, at[1]), along(2, at[2])) + wrap(0, along(0, at[0]));
    }

    INLINE Span span(int axis, Real x, Real radius) const {
        radius = fma(radius, (Real)1.00001, real(slack));
        int low = along(axis, x - radius), high = along(axis, x + radius);
        return {low, min(high - low + 1, (int)counts[axis])};
    }

    // Visits the one or two runs of sorted points in a row's span.
    template <class Visit> INLINE void row_runs(const u32* starts, u32 row, Span xs, Visit visit) const {
        u32 first = wrap(0, xs.first), end = first + xs.count;
#pragma unroll 1
        for (;; first = 0, end -= counts[0]) {
            visit(starts[row + first], starts[row + min(end, counts[0])]);
            if (end <= counts[0]) break;
        }
    }

    // Visits the runs that hold all points within `radius` of a place, each point once.
    template <class Visit> INLINE void runs(const u32* starts, const Point& at, u32 group, Real radius, Visit visit) const {
        Span xs = span(0, at[0], radius), ys = span(1, at[1], radius), zs = span(2, at[2], radius);
#pragma unroll 1
        for (int z = zs.first; z < zs.first + zs.count; z++)
#pragma unroll 1
            for (int y = ys.first; y < ys.first + ys.count; y++) row_runs(starts, row(group, y, z), xs, visit);
    }

    // From `b` to `a`, between their nearest images. It gives the square of the distance.
    template <bool IS_PERIODIC> INLINE Real offset(const Point& a, const Point& b, Real (&d)[3]) const {
#pragma unroll
        for (int k = 0; k < 3; k++) {
            d[k] = a[k] - b[k];
            if (IS_PERIODIC) d[k] = fma(-real(periods[k]), rint(mul(d[k], real(inverse_periods[k]))), d[k]);
        }
        return fma(d[2], d[2], fma(d[1], d[1], mul(d[0], d[0])));
    }
};

// A point in a byte for each axis, in which a search's radius is at most 80. The bytes wrap, so that a far
// point may seem near, but never a near one far.
struct Scales {
    double along[3];
};

INLINE u32 coarse_word(const Point& p, const Scales& scales) {
    auto byte = [&](int k) { return (u32)(i64)floor(p[k] * scales.along[k]) & 255; };
    return byte(0) | byte(1) << 16 | byte(2) << 24;
}

// Negative unless two points are surely farther apart than the radius. Rounding takes each difference up to one
// off, and a borrow takes z and the empty byte one more.
INLINE int coarse_excess(u32 a, u32 b) { return __dp4a((int)(a - b), (int)(a - b), -6804); }

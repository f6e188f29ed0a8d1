// Node coordinates and cells. The engine defines PERIODIC, with a bit for each periodic axis.

INLINE constexpr bool wraps(int axis) { return PERIODIC >> axis & 1; }

// n less a multiple of `count`, from zero up. Most are there already, and need no division.
INLINE int wrapped(int n, int count) { return (u32)n < (u32)count ? n : (n % count + count) % count; }

struct Frame {
    double origin[3], duals[3][3], nodes_per_length[3], periods[3], vectors[3][3];

    template <class Position> INLINE double node(int axis, const Position& at) const {
        if (PERIODIC == 0) return (at[axis] - origin[axis]) * duals[axis][axis];
        return (at[0] - origin[0]) * duals[axis][0] + (at[1] - origin[1]) * duals[axis][1] + (at[2] - origin[2]) * duals[axis][2];
    }

    template <class Position> INLINE void shift(Position& at, int axis, double cells) const {
#pragma unroll
        for (int k = 0; k < 3; k++) at[k] += cells * vectors[axis][k];
    }

    // Moves a position to its image in the cell at the origin.
    template <class Position> INLINE void wrap(Position& at) const {
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            if (wraps(axis)) shift(at, axis, -floor(node(axis, at) / periods[axis]));
        }
    }
};

struct Cells {
    double per_node[3];
    int counts[3], unused;

    INLINE int along(int axis, double node) const { return (int)fmin(fmax(floor(node * per_node[axis]), 0.0), counts[axis] - 1.0); }
};

// Where things lie. The structs mirror those in plugins/msm/src/geometry.rs, and the engine defines REAL.
//
// Lattices and maps have z fastest. "Nodes" are coordinates in steps of the finest lattice.

typedef REAL real;
typedef Pack<double, 4> Site; // x, y, z, charge
typedef Pack<real, 4> Nearby; // the same, from a nearby point and in cutoffs

struct Frame {
    double origin[3], nodes_per_length[3];

    INLINE double node(int axis, double position) const { return (position - origin[axis]) * nodes_per_length[axis]; }
};

struct Cells {
    double per_node[3];
    int counts[3], unused;

    INLINE int unclamped(int axis, double node) const { return (int)fmin(fmax(floor(node * per_node[axis]), -1.0), (double)counts[axis]); }
    INLINE int along(int axis, double node) const { return min(max(unclamped(axis, node), 0), counts[axis] - 1); }
};

struct Level {
    int first[3], counts[3];
    u32 offset;

    INLINE u32 index(int x, int y, int z) const { return offset + ((u32)x * counts[1] + y) * counts[2] + z; }
};

struct MapShape {
    double origin[3], spacing[3];
    int counts[3], unused;
};

// Where things lie. The structs mirror those in plugins/msm/src/geometry.rs, and the engine defines REAL.
//
// Lattices and maps have z fastest. "Nodes" are coordinates in steps of the finest lattice.

typedef REAL real;
typedef Pack<double, 4> Site; // x, y, z, charge
typedef Pack<real, 4> Nearby; // the same, from a nearby point and in cutoffs

struct Level {
    int first[3], counts[3];
    u32 offset;

    INLINE u32 index(int x, int y, int z) const { return offset + ((u32)x * counts[1] + y) * counts[2] + z; }
};

struct MapShape {
    double origin[3], spacing[3];
    int counts[3], unused;
};

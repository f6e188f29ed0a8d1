// Counting sort of points into boxes. A thread owns one point.

struct Points {
    // x, y, z, the size and the group. The last two may be missing.
    struct {
        u64 address, stride;
    } columns[5];
    u64 count;

    template <class T> INLINE T at(int column, u64 i) const {
        return ((const T*)columns[column].address)[i * columns[column].stride];
    }
    INLINE Point point(u64 i) const {
        return {{at<Real>(0, i), at<Real>(1, i), at<Real>(2, i), columns[3].address ? fabs(at<Real>(3, i)) : (Real)0}};
    }
    INLINE u32 group(u64 i) const { return columns[4].address ? at<u32>(4, i) : 0; }
};

KERNEL sample(Points points, const u32* picks, u32 count, double* positions) {
    u64 n = thread_index();
    if (n >= count) return;
    for (int k = 0; k < 3; k++) positions[3 * n + k] = points.at<Real>(k, picks[n]);
}

KERNEL count(Points points, Boxes boxes, u32* counts, u32* ranks) {
    follow_closely();
    u64 i = thread_index();
    if (i < points.count) ranks[i] = atomicAdd(&counts[boxes.key(points.point(i), points.group(i))], 1u);
}

KERNEL place(Points points, Boxes boxes, const u32* starts, const u32* ranks, u32* order, Point* sorted, Scales scales, u32* words) {
    follow_closely();
    u64 i = thread_index();
    if (i >= points.count) return;
    Point point = points.point(i);
    u32 slot = starts[boxes.key(point, points.group(i))] + ranks[i];
    order[slot] = (u32)i;
    sorted[slot] = point;
    if (words) words[slot] = coarse_word(point, scales);
}

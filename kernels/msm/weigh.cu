// From the potential and field at each atom to its energy and force, in the same layout. A thread owns one value.

KERNEL weigh(const REAL* values, const double* charges, u64 count, double unit, REAL* weighted) {
    u64 i = thread_index();
    if (i < 4 * count) weighted[i] = (REAL)(unit * (i < count ? 0.5 * charges[i] : charges[(i - count) / 3]) * values[i]);
}

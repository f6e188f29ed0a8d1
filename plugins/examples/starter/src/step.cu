// One step, with a thread to each cell. The arguments' sizes must match the launch's: a usize is a u64.
KERNEL step(u64 n, double spread, double loss, const double* old, double* next) {
    u64 cell = thread_index(), i = cell / n, j = cell % n;
    if (i >= n) return;
    double own = old[cell];
    double around = old[(i + n - 1) % n * n + j] + old[(i + 1) % n * n + j] + old[i * n + (j + n - 1) % n] + old[i * n + (j + 1) % n];
    next[cell] = own + spread * (around - 4 * own) - loss * own;
}

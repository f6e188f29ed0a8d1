// Gillespie's direct method, with one replicate after another in each thread: the twin of `plugins/rdme/src/pool/direct.rs`.

typedef double Column[CLOCK + 1];
typedef double Sums[REACTIONS + 1];
struct Values {
    double at[VALUES];
    INLINE double operator[](int slot) const { return at[slot]; }
};
struct Window {
    double until, most_events, horizon;
    u64 trusted_draws;
};

INLINE double checked(double rate) { return NEEDS_CHECKS && rate < 0 ? ENDLESS - ENDLESS : rate; }
INLINE double just_after(double time) { return __longlong_as_double(__double_as_longlong(time) + 1); }

// These are written for the network.
INLINE double add_up(const Column& n, const Values& values, double time, Sums& sums);
INLINE void fire(Column& n, u32 chosen);
INLINE double next_deadline(const Column& n, const Values& values, double time);
INLINE bool fire_events(Column& n, const Values& values, double now, double time);

KERNEL __launch_bounds__(BLOCK) run_replicates(double* state, const u32 count, const __grid_constant__ Key key, const Window window, const __grid_constant__ Values values, u32* progress) {
    Column n = {};
    u64 draws = 0;
    u32 replicate = ~0u;
    // One loop for all of a thread's replicates, so that no lane waits for another to end its own.
    for (bool is_due = false, is_sound = true, is_busy = true;;) {
        if (!is_due && is_busy) {
            if (!is_sound && n[CLOCK] < ENDLESS) {
                progress[1] = 1;
            } else if (replicate < count) {
                double* column = state + (u64)replicate * (CLOCK + 2);
#pragma unroll
                for (int row = 0; row <= CLOCK; row++) column[row] = n[row];
                column[CLOCK + 1] = draws;
            }
            is_busy = (replicate = atomicAdd(progress, 1u)) < count && !*(volatile u32*)(progress + 1);
            const double* column = state + (is_busy ? (u64)replicate * (CLOCK + 2) : 0);
#pragma unroll
            for (int row = 0; row <= CLOCK; row++) n[row] = is_busy ? column[row] : n[row];
            draws = is_busy ? column[CLOCK + 1] : 0;
        }
        if (!__any_sync(ALL_LANES, is_busy)) return;
        Sums sums;
        const double time = n[CLOCK], total = add_up(n, values, just_after(time), sums);
        const Pack<u32, 4> words = draw(key, replicate, draws, POOL, 0, draws >> 32);
        const double next = time + wait(uniform(words[0], words[1]), total), deadline = next_deadline(n, values, time);
        const bool reacts = INSTANTS == 1 || !(deadline <= next);
        const double target = mul(uniform(words[2], words[3]), total), when = reacts ? next : deadline;
        is_sound = mul(total, window.horizon - time) <= window.most_events || (draws <= window.trusted_draws && total < ENDLESS);
#pragma unroll
        for (int row = 0; row < SPECIES && NEEDS_CHECKS; row++) is_sound &= n[row] >= 0;
        is_due = is_busy && is_sound && when <= window.until;
        u32 chosen = 0;
#pragma unroll
        for (int k = 0; k < REACTIONS - 1; k++) chosen += sums[k] <= target;
        fire(n, is_due && reacts ? chosen : REACTIONS);
        n[CLOCK] = is_due ? when : time, draws += is_due;
        for (int instant = 0; instant < INSTANTS; instant++)
            for (int round = 1; is_due && fire_events(n, values, when, instant ? just_after(when) : when); round++) is_due = is_sound = round < MOST_ROUNDS;
    }
}

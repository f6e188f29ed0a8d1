// One pair's potential, and its push: the field over the arm. The engine defines LAW (0 for 1/r,
// 1 for screened, 2 for 1/r²) and CORE_TERMS. The structs mirror plugins/msm/src/interaction.rs.

// A smooth function of the squared distance, as a Chebyshev series.
template <class T> struct Series {
    T scale, values[44], pushes[44];

    template <int TERMS> INLINE void at(T squared, T& value, T& push) const {
        T x = fmin(squared * scale - 1, (T)1), last[2] = {}, before[2] = {};
#pragma unroll
        for (int k = TERMS - 1; k > 0; k--) {
            T next[2] = {2 * x * last[0] + values[k] - before[0], 2 * x * last[1] + pushes[k] - before[1]};
            before[0] = last[0], before[1] = last[1], last[0] = next[0], last[1] = next[1];
        }
        value = x * last[0] + values[0] - before[0], push = x * last[1] + pushes[0] - before[1];
    }
};

constexpr bool PLAIN_LAW = LAW == 0 && CORE_TERMS == 0;

// Both results lack the common factor `amplitude`.
template <class T> struct Direct {
    T amplitude, contact_squared, decay, core_squared;
    Series<T> core;

    INLINE void at(T squared, T& value, T& push) const {
        T inverse = inverse_root(squared);
        value = LAW == 0 ? inverse : LAW == 1 ? exp(-decay * squared * inverse) * inverse : inverse * inverse;
        push = value * inverse * (LAW == 0 ? inverse : LAW == 1 ? inverse + decay : 2 * inverse);
        if (CORE_TERMS > 0 && squared < core_squared) core.template at<CORE_TERMS>(squared, value, push);
        if (squared < contact_squared) value = push = 0;
    }
};

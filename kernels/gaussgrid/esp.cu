// The electrostatic potential of nuclei and electrons. A thread takes a point. The twin of `esp.rs`.
// Needs terms.cuh and targets.cuh. STEPS, SERIES and ORDERS describe the table of Boys's function.

struct Cloud {
    double centre[3], exponent, asymptote;
    u32 degree, first;
};

struct Counts {
    u32 nuclei, clouds;
};

// The loops unroll where the degree is a constant.
INLINE double potential_of(const Cloud& cloud, int degree, const double* place, const double* coefficients, const double* table) {
    const double x = cloud.centre[0] - place[0], y = cloud.centre[1] - place[1], z = cloud.centre[2] - place[2];
    const double argument = cloud.exponent * (x * x + y * y + z * z);
    double boys, decay = 0, total = 0;
    if (argument < 32 + 3 * degree) {
        const double row = rint(argument * STEPS), step = row * (1.0 / STEPS) - argument;
        table += (int)row * ORDERS + degree;
        boys = __ldg(table + SERIES - 1);
        unrolled<SERIES - 1>([&](int turn) { boys = boys * (step * (1.0 / (SERIES - 1 - turn))) + __ldg(table + SERIES - 2 - turn); });
        if (degree > 0) decay = exp(-argument);
    } else {
        const double inverse = inverse_root(argument);
        boys = inverse * cloud.asymptote;
        for (int order = 0; order < degree; order++) boys *= inverse * inverse;
    }
    for (int order = degree; order >= 0; order--) {
        double space = 0;
        for (int planes = 0; planes <= order; planes++) {
            double plane = 0;
            for (int lines = 0; lines <= planes; lines++) {
                double line = __ldg(coefficients++);
                for (int term = 0; term < lines; term++) line = line * y + __ldg(coefficients++);
                plane = lines ? plane * x + line : line;
            }
            space = planes ? space * z + plane : plane;
        }
        total += space * boys;
        boys = (2 * argument * boys + decay) * (1.0 / (2 * order - 1));
    }
    return total;
}

KERNEL potential(const __grid_constant__ Targets targets, const double* listed, Counts counts, const double* nuclei,
                 const Cloud* __restrict__ clouds, const double* coefficients, const double* table, double* values) {
    if (thread_index() >= targets.count) return;
    double place[3], sum = 0;
    targets.place(listed, thread_index(), place);
    for (u32 index = 0; index < counts.clouds; index++) {
        const Cloud cloud = clouds[index];
        auto add = [&](int degree) { sum += potential_of(cloud, degree, place, coefficients + cloud.first, table); };
        cloud.degree == 0 ? add(0) : cloud.degree == 1 ? add(1) : cloud.degree == 2 ? add(2) : add(cloud.degree);
    }
    for (u32 index = 0; index < counts.nuclei; index++, nuclei += 4) {
        double square = 0;
        unrolled<3>([&](int k) { square += (place[k] - nuclei[k]) * (place[k] - nuclei[k]); });
        // A point on a nucleus gets the potential of all else.
        if (square > 1e-16) sum += nuclei[3] * inverse_root(square);
    }
    values[thread_index()] = sum;
}

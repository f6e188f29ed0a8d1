// Exchange and correlation at each point. The twin of `functionals.rs`, which explains the terms.

constexpr double PI = 3.141592653589793, LEAST_DENSITY = 1e-10;

struct Metric {
    double at[3][3];
};

INLINE double seitz_radius(double density) { return cbrt(0.75 / PI / density); }

KERNEL pade(u64 count, const double* __restrict__ densities, double* __restrict__ energies, double* __restrict__ potentials) {
    const u64 at = thread_index();
    if (at >= count) return;
    const double density = densities[at];
    double energy = 0, potential = 0;
    if (density >= LEAST_DENSITY) {
        constexpr double a0 = 0.4581652932831429, a1 = 2.217058676663745, a2 = 0.7405551735357053, a3 = 0.01968227878617998;
        constexpr double b2 = 4.504130959426697, b3 = 1.110667363742916, b4 = 0.02359291751427506;
        const double rs = seitz_radius(density), inverse = 1 / (rs * (1 + rs * (b2 + rs * (b3 + rs * b4))));
        energy = -(a0 + rs * (a1 + rs * (a2 + rs * a3))) * inverse;
        const double slope = -(a1 + rs * (2 * a2 + rs * 3 * a3) + energy * (1 + rs * (2 * b2 + rs * (3 * b3 + rs * 4 * b4)))) * inverse;
        potential = energy - rs / 3 * slope;
    }
    energies[at] = energy, potentials[at] = potential;
}

KERNEL pbe(u64 count, Metric metric, const double* densities, const double* slopes_x, const double* slopes_y, const double* slopes_z,
           double* energies, double* potentials, double* fluxes_x, double* fluxes_y, double* fluxes_z) {
    const u64 at = thread_index();
    if (at >= count) return;
    const double density = densities[at], slopes[3] = {slopes_x[at], slopes_y[at], slopes_z[at]};
    double raised[3], sigma = 0, energy = 0, potential = 0, by_sigma = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        raised[a] = metric.at[a][0] * slopes[0] + metric.at[a][1] * slopes[1] + metric.at[a][2] * slopes[2];
        sigma += raised[a] * slopes[a];
    }
    if (density >= LEAST_DENSITY) {
        constexpr double KAPPA = 0.804, BETA = 0.066725, MU = BETA * PI * PI / 3, GAMMA = (1 - 0.6931471805599453) / (PI * PI);
        constexpr double A = 0.031091, ALPHA = 0.21370, B1 = 7.5957, B2 = 3.5876, B3 = 1.6382, B4 = 0.49294;
        const double rs = seitz_radius(density), root = sqrt(rs), fermi = 1.9191582926775128 / rs;
        const double exchange = -0.75 / PI * fermi, to_s = 0.25 / (fermi * fermi * density * density), s = to_s * sigma;
        const double damping = 1 / (1 + MU / KAPPA * s), enhancement = 1 + KAPPA - KAPPA * damping, by_s = MU * damping * damping;
        const double series = 2 * A * root * (B1 + root * (B2 + root * (B3 + root * B4))), logarithm = log1p(1 / series);
        const double growth = A * (B1 / root + 2 * B2 + root * (3 * B3 + root * 4 * B4));
        const double uniform = -2 * A * (1 + ALPHA * rs) * logarithm;
        const double by_rs = -2 * A * ALPHA * logarithm + 2 * A * (1 + ALPHA * rs) * growth / (series * (series + 1));
        const double to_t = to_s * fermi * PI / 4, t = to_t * sigma, excess = expm1(-uniform / GAMMA);
        const double y = BETA / GAMMA / excess * t, below = 1 / (1 + y + y * y), q = (1 + y) * below, by_y = -y * (2 + y) * below * below;
        const double x = BETA / GAMMA * t * q, gradient = GAMMA * log1p(x);
        const double by_t = BETA * (q + y * by_y) / (1 + x), by_uniform = y * y * by_y * (1 + excess) / (1 + x);
        energy = exchange * enhancement + uniform + gradient;
        potential = energy + exchange * (enhancement - 8 * by_s * s) / 3 - rs / 3 * by_rs * (1 + by_uniform) - 7.0 / 3 * t * by_t;
        by_sigma = density * (exchange * by_s * to_s + by_t * to_t);
    }
    energies[at] = energy, potentials[at] = potential;
    fluxes_x[at] = 2 * by_sigma * raised[0], fluxes_y[at] = 2 * by_sigma * raised[1], fluxes_z[at] = 2 * by_sigma * raised[2];
}

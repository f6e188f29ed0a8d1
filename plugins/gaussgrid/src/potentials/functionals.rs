//! Exchange and correlation of a closed shell at one point. The twin of `xc.cu`.

use std::f64::consts::{LN_2, PI};

/// Below this there is neither. An interpolated density dips below zero.
const LEAST_DENSITY: f64 = 1e-10;

#[derive(Default)]
pub struct Point {
    /// For each electron.
    pub energy: f64,
    /// The derivatives of the energy in a volume, by the density and by the square of its gradient.
    pub potential: f64,
    pub by_sigma: f64,
}

fn seitz_radius(density: f64) -> f64 {
    (0.75 / PI / density).cbrt()
}

/// Goedecker, Teter and Hutter, Phys. Rev. B 54, 1703 (1996).
pub fn pade(density: f64) -> Point {
    const A: [f64; 4] = [0.4581652932831429, 2.217058676663745, 0.7405551735357053, 0.01968227878617998];
    const B: [f64; 3] = [4.504130959426697, 1.110667363742916, 0.02359291751427506];
    if density < LEAST_DENSITY {
        return Point::default();
    }
    let rs = seitz_radius(density);
    let inverse = 1.0 / (rs * (1.0 + rs * (B[0] + rs * (B[1] + rs * B[2]))));
    let energy = -(A[0] + rs * (A[1] + rs * (A[2] + rs * A[3]))) * inverse;
    let above = A[1] + rs * (2.0 * A[2] + rs * 3.0 * A[3]);
    let below = 1.0 + rs * (2.0 * B[0] + rs * (3.0 * B[1] + rs * 4.0 * B[2]));
    Point { energy, potential: energy + rs / 3.0 * (above + energy * below) * inverse, by_sigma: 0.0 }
}

/// Perdew, Burke and Ernzerhof, Phys. Rev. Lett. 77, 3865 (1996), on Perdew and Wang's uniform gas, with the digits
/// that CP2K takes. Here `s` and `t` are the squares of the paper's reduced gradients, and `y` is its At².
pub fn pbe(density: f64, sigma: f64) -> Point {
    const KAPPA: f64 = 0.804;
    const BETA: f64 = 0.066725;
    const MU: f64 = BETA * PI * PI / 3.0;
    const GAMMA: f64 = (1.0 - LN_2) / (PI * PI);
    const A: f64 = 0.031091;
    const ALPHA: f64 = 0.21370;
    const B: [f64; 4] = [7.5957, 3.5876, 1.6382, 0.49294];
    // The cube root of 9π/4.
    const FERMI: f64 = 1.9191582926775128;
    if density < LEAST_DENSITY {
        return Point::default();
    }
    let rs = seitz_radius(density);
    let (root, fermi) = (rs.sqrt(), FERMI / rs);

    let (exchange, to_s) = (-0.75 / PI * fermi, 0.25 / (fermi * density).powi(2));
    let s = to_s * sigma;
    let damping = 1.0 / (1.0 + MU / KAPPA * s);
    let (enhancement, by_s) = (1.0 + KAPPA - KAPPA * damping, MU * damping * damping);

    let series = 2.0 * A * root * (B[0] + root * (B[1] + root * (B[2] + root * B[3])));
    let growth = A * (B[0] / root + 2.0 * B[1] + root * (3.0 * B[2] + root * 4.0 * B[3]));
    let (logarithm, front) = ((1.0 / series).ln_1p(), 2.0 * A * (1.0 + ALPHA * rs));
    let (uniform, by_rs) =
        (-front * logarithm, -2.0 * A * ALPHA * logarithm + front * growth / (series * (series + 1.0)));

    let (to_t, excess) = (to_s * fermi * PI / 4.0, (-uniform / GAMMA).exp_m1());
    let t = to_t * sigma;
    let y = BETA / GAMMA / excess * t;
    let below = 1.0 / (1.0 + y + y * y);
    let (q, by_y) = ((1.0 + y) * below, -y * (2.0 + y) * below * below);
    let x = BETA / GAMMA * t * q;
    let (by_t, by_uniform) = (BETA * (q + y * by_y) / (1.0 + x), y * y * by_y * (1.0 + excess) / (1.0 + x));

    let energy = exchange * enhancement + uniform + GAMMA * x.ln_1p();
    let changes =
        exchange * (enhancement - 8.0 * by_s * s) - rs * by_rs * (1.0 + by_uniform) - 7.0 * t * by_t;
    Point {
        energy,
        potential: energy + changes / 3.0,
        by_sigma: density * (exchange * by_s * to_s + by_t * to_t),
    }
}

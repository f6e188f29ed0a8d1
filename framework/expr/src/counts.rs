//! Binomial and Poisson counts, by a search outwards from the likeliest. `kernels/host/tables.cuh` has its twin.

use libm::lgamma;

/// Past this mean the search would take too long.
const MOST_MEAN: f64 = 1e10;

/// See [`Op::Count`](crate::Op::Count).
#[inline(never)]
pub(crate) fn count(trials: f64, chance: f64, mut draw: f64) -> f64 {
    let is_poisson = trials == f64::INFINITY;
    let mean = if is_poisson { chance } else { trials * chance };
    if !(chance >= 0.0
        && (is_poisson || chance <= 1.0)
        && trials >= 0.0
        && trials == trials.floor()
        && mean <= MOST_MEAN)
    {
        return f64::NAN;
    } else if mean == 0.0 || (!is_poisson && chance == 1.0) {
        return mean;
    }
    let mode = mean.floor();
    let rest = match is_poisson {
        true => -chance,
        false => lgamma(trials + 1.0) - lgamma(trials - mode + 1.0) + (trials - mode) * (-chance).ln_1p(),
    };
    let peak = (mode * chance.ln() - lgamma(mode + 1.0) + rest).exp();
    // The chance of k + 1 over that of k.
    let rise = |k: f64| chance / (k + 1.0) * if is_poisson { 1.0 } else { (trials - k) / (1.0 - chance) };
    let (mut high, mut low, mut above, mut below) = (mode, mode, peak, peak);
    draw -= peak;
    while draw >= 0.0 && above + below > 1e-20 {
        (above, high) = (above * rise(high), high + 1.0);
        draw -= above;
        if draw < 0.0 {
            return high;
        }
        (below, low) = if low > 0.0 { (below / rise(low - 1.0), low - 1.0) } else { (0.0, low) };
        draw -= below;
    }
    if draw < 0.0 { low } else { mode }
}

//! Centred B-splines of even order: the basis of every lattice.

use std::f64::consts::TAU;

use consort_sdk::simd::{MAX_LANES, Real};

pub const MAX_ORDER: usize = 10;

fn binomial(n: usize, k: usize) -> f64 {
    (0..k).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64)
}

/// The spline that spans `order` nodes, `x` nodes from its centre.
pub fn value(order: usize, x: f64) -> f64 {
    let term = |k: usize| {
        (-1f64).powi(k as i32)
            * binomial(order, k)
            * ((order / 2 - k) as f64 - x.abs()).max(0.0).powi(order as i32 - 1)
    };
    (0..order / 2).map(term).sum::<f64>() / (1..order).product::<usize>() as f64
}

/// Its derivative.
pub fn slope(order: usize, x: f64) -> f64 {
    let term = |k: usize| {
        (-1f64).powi(k as i32)
            * binomial(order, k)
            * ((order / 2 - k) as f64 - x.abs()).max(0.0).powi(order as i32 - 2)
    };
    -x.signum() * (0..order / 2).map(term).sum::<f64>() / (1..order - 1).product::<usize>() as f64
}

/// The first of the nodes under a spline at node coordinate `u`.
#[inline(always)]
pub fn first_node(order: usize, u: f64) -> i32 {
    u.floor() as i32 - order as i32 / 2 + 1
}

/// A coarse spline is these multiples of the `order + 1` fine ones under it.
pub fn transfer_weights(order: usize) -> Vec<f64> {
    (0..=order).map(|n| binomial(order, n) * 2f64.powi(1 - order as i32)).collect()
}

/// The even filter, from its centre outwards, that turns a kernel's samples into the coefficients of
/// the splines that interpolate it in both of its arguments.
pub fn prefilter(order: usize) -> Vec<f64> {
    const POINTS: usize = 512;
    let cosines: Vec<_> = (0..POINTS).map(|n| (TAU * n as f64 / POINTS as f64).cos()).collect();
    let samples: Vec<_> =
        (0..order / 2).map(|n| value(order, n as f64) * if n == 0 { 1.0 } else { 2.0 }).collect();
    let transform = |frequency: usize| {
        samples.iter().enumerate().map(|(n, sample)| sample * cosines[n * frequency % POINTS]).sum::<f64>()
    };
    let inverse: Vec<_> =
        (0..POINTS).map(|frequency| transform(frequency).powi(-2) / POINTS as f64).collect();
    // It decays geometrically, and is below 1e-10 of its centre by then.
    (0..=6 * order)
        .map(|n| {
            inverse.iter().enumerate().map(|(frequency, value)| value * cosines[n * frequency % POINTS]).sum()
        })
        .collect()
}

/// A spline's pieces as polynomials, so that one vector evaluation gives the weights of all its nodes.
pub struct Pieces<T> {
    pub order: usize,
    /// By power of the fraction, then by node. Nodes past the order are zero.
    values: [[T; MAX_LANES]; MAX_ORDER],
    slopes: [[T; MAX_LANES]; MAX_ORDER],
}

impl<T: Real> Pieces<T> {
    pub fn new(order: usize) -> Self {
        // Node n has the weight Σ_k (−1)^k C(order, k) (t + order − 1 − n − k)^(order − 1) / (order − 1)!,
        // over the terms whose base is positive.
        let coefficient = |power: usize, node: usize| {
            let term = |k: usize| {
                (-1f64).powi(k as i32)
                    * binomial(order, k)
                    * ((order - 1 - node - k) as f64).powi(order as i32 - 1 - power as i32)
            };
            let sum = if power < order { (0..order.saturating_sub(node)).map(term).sum() } else { 0.0 };
            sum * binomial(order - 1, power.min(order - 1)) / (1..order).product::<usize>() as f64
        };
        let table = |entry: &dyn Fn(usize, usize) -> f64| {
            std::array::from_fn(|power| std::array::from_fn(|node| T::from_f64(entry(power, node))))
        };
        Self {
            order,
            values: table(&coefficient),
            slopes: table(&|power, node| (power + 1) as f64 * coefficient(power + 1, node)),
        }
    }

    /// The weights of the nodes from [`first_node`] on.
    #[inline(always)]
    pub fn weights(&self, u: f64) -> [T; MAX_LANES] {
        horner(&self.values[..self.order], u)
    }

    #[inline(always)]
    pub fn slopes(&self, u: f64) -> [T; MAX_LANES] {
        horner(&self.slopes[..self.order - 1], u)
    }
}

#[inline(always)]
fn horner<T: Real>(rows: &[[T; MAX_LANES]], u: f64) -> [T; MAX_LANES] {
    let (fraction, mut sums) = (T::from_f64(u - u.floor()), [T::default(); MAX_LANES]);
    for row in rows.iter().rev() {
        for (sum, &coefficient) in sums.iter_mut().zip(row) {
            *sum = *sum * fraction + coefficient;
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefilter_has_the_published_centres() {
        assert!((prefilter(4)[0] - 3.464_101_6).abs() < 1e-7);
        assert!((prefilter(6)[0] - 12.379_121).abs() < 1e-6);
    }

    #[test]
    fn the_pieces_are_the_closed_form() {
        assert!((value(4, 0.0) - 2.0 / 3.0).abs() < 1e-15 && (value(4, 1.0) - 1.0 / 6.0).abs() < 1e-15);
        for order in [4, 6, 8, 10] {
            let (pieces, u) = (Pieces::<f64>::new(order), -2.7);
            for node in 0..MAX_LANES {
                let x = u - f64::from(first_node(order, u)) - node as f64;
                assert!(
                    (pieces.weights(u)[node] - value(order, x)).abs() < 1e-14,
                    "order {order}, node {node}"
                );
                assert!(
                    (pieces.slopes(u)[node] - slope(order, x)).abs() < 1e-14,
                    "order {order}, node {node}"
                );
            }
        }
    }
}

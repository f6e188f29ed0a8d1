//! Boys's function Fₙ(T) = ∫₀¹ s²ⁿ exp(−Ts²) ds, from a table. The twin of part of `esp.cu`.

use std::f64::consts::PI;
use std::sync::LazyLock;

use consort_sdk::simd::{Select, SimdBase, SimdFloat};

use crate::basis::HIGHEST_L;
use crate::lanes::{Lanes, Row, Simd, all, exp, lanes};
use crate::polynomial::odd_factorial;

/// The steps in each unit of the table, and the terms of the Taylor series about them.
pub const STEPS: f64 = 16.0;
pub const SERIES: usize = 7;
/// That of the gradient of a product of two shells.
const HIGHEST: usize = 2 * HIGHEST_L + 1;
pub const ORDERS: usize = HIGHEST + 1 + SERIES;

pub type Table = [[f64; ORDERS]];

pub static TABLE: LazyLock<Vec<[f64; ORDERS]>> = LazyLock::new(|| {
    (0..=(far(HIGHEST) * STEPS) as usize).map(|row| by_series(row as f64 / STEPS)).collect()
});

/// Beyond this, the function up to an order is its asymptote to fourteen digits.
fn far(order: usize) -> f64 {
    (32 + 3 * order) as f64
}

/// The asymptote is this over T to the power of the order and a half.
pub fn asymptote(order: usize) -> f64 {
    odd_factorial(order) * PI.sqrt() / 2f64.powi(order as i32 + 1)
}

fn by_series(argument: f64) -> [f64; ORDERS] {
    let (mut values, decay) = ([0.0; ORDERS], (-argument).exp());
    let series = (ORDERS - 1..400).scan(decay, |term, n| {
        let own = *term / (2 * n + 1) as f64;
        *term = own * 2.0 * argument;
        Some(own)
    });
    values[ORDERS - 1] = series.sum();
    for n in (0..ORDERS - 1).rev() {
        values[n] = (2.0 * argument * values[n + 1] + decay) / (2 * n + 1) as f64;
    }
    values
}

/// The function of one order, and e^−T where that is not negligible beside it.
#[inline(always)]
pub fn of_order<S: Simd>(
    simd: S,
    table: &Table,
    asymptote: f64,
    order: usize,
    argument: Lanes<S>,
) -> [Lanes<S>; 2] {
    let (limit, zero) = (far(order), all(simd, 0.0));
    let nearest =
        Row::of(argument).0.into_iter().fold(f64::MAX, |least, own| if own < least { own } else { least });
    let inverse = all(simd, 1.0) / argument.max(limit).sqrt();
    let mut asymptote = inverse * asymptote;
    for _ in 0..order {
        asymptote *= inverse * inverse;
    }
    if nearest >= limit {
        return [asymptote, zero];
    }
    // Adding this rounds to a whole number, which is left in the lowest bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let within = argument.min(limit);
    let biased = within.mul_add(STEPS, ROUNDER);
    let step = (biased - ROUNDER).mul_add(1.0 / STEPS, -within);
    let mut columns = [[0.0; 8]; SERIES];
    for (lane, row) in Row::of(biased).0.into_iter().enumerate() {
        for (column, &value) in
            columns.iter_mut().zip(&table[row.to_bits() as u32 as usize][order..][..SERIES])
        {
            column[lane] = value;
        }
    }
    let mut sum = lanes(simd, columns[SERIES - 1]);
    for term in (1..SERIES).rev() {
        sum = sum.mul_add(step * (1.0 / term as f64), lanes(simd, columns[term - 1]));
    }
    let is_near = argument.simd_lt(limit);
    [is_near.select(sum, asymptote), if order == 0 { zero } else { is_near.select(exp(simd, -within), zero) }]
}

/// The function of the order below `order`, from what [`of_order`] gives.
#[inline(always)]
pub fn lower<S: Simd>(order: usize, argument: Lanes<S>, value: Lanes<S>, decay: Lanes<S>) -> Lanes<S> {
    (argument + argument).mul_add(value, decay) * (1.0 / (2.0 * order as f64 - 1.0))
}

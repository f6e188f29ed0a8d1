//! Draws and functions with the same bits on every device: the twins of `kernels/rdme/math.cuh`.

use consort_sdk::random::philox;

/// What a draw is for. It lies above the species in a counter's third word.
#[derive(Clone, Copy)]
pub enum Stream {
    Hop,
    Reaction,
    Birth,
    Inlet,
    Pool,
    Edit,
    Subvolume,
}

/// ln 2 in two parts, the first so short that its multiples are exact.
const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
const TWO_52: f64 = (1u64 << 52) as f64;
/// Above it, whole numbers are no longer exact.
pub const MOST_COUNT: f64 = 2.0 * TWO_52;

#[inline(always)]
pub fn draw(key: u64, place: u32, time: u32, stream: Stream, species: u32, index: u32) -> [u32; 4] {
    philox([place, time, (stream as u32) << 24 | species, index], [key as u32, (key >> 32) as u32])
}

/// A key as the kernels take it: each round's own.
pub fn round_keys(key: u64) -> [[u32; 2]; 10] {
    std::array::from_fn(|round| {
        [(key, 0x9E37_79B9u32), (key >> 32, 0xBB67_AE85)]
            .map(|(own, step)| step.wrapping_mul(round as u32).wrapping_add(own as u32))
    })
}

/// Between zero and one, and neither.
#[inline(always)]
pub fn uniform(high: u32, low: u32) -> f64 {
    f64::from_bits(1f64.to_bits() | (u64::from(high) << 32 | u64::from(low)) >> 12) - (1.0 - 0.5 / TWO_52)
}

/// For normal numbers above zero.
#[inline(always)]
pub fn ln_positive(x: f64) -> f64 {
    const ROOT_HALF: u64 = 0x3fe6_a09e_667f_3bcd;
    let bits = x.to_bits() + (1f64.to_bits() - ROOT_HALF);
    let twos = f64::from_bits(TWO_52.to_bits() | bits >> 52) - (TWO_52 + 1023.0);
    let rest = f64::from_bits((bits & ((1 << 52) - 1)) + ROOT_HALF);
    let s = (rest - 1.0) / (rest + 1.0);
    let mut sum = 2.0 / 21.0;
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        sum = f64::mul_add(sum, s * s, 2.0 / odd);
    }
    twos.mul_add(LN_2[0], twos.mul_add(LN_2[1], sum * s))
}

pub fn ln(x: f64) -> f64 {
    match x {
        f64::MIN_POSITIVE..=f64::MAX => ln_positive(x),
        0.0..=f64::MIN_POSITIVE => f64::NEG_INFINITY,
        _ if x > 0.0 => x,
        _ => f64::NAN,
    }
}

/// The time to the next of events that come at a rate.
#[inline(always)]
pub fn wait(uniform: f64, rate: f64) -> f64 {
    -ln_positive(1.0 - uniform) / rate
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    if !(-708.0..=709.0).contains(&x) {
        return if x < 0.0 { 0.0 } else { x * f64::INFINITY };
    }
    let twos = x.mul_add(std::f64::consts::LOG2_E, 0.5).floor();
    let rest = twos.mul_add(-LN_2[1], twos.mul_add(-LN_2[0], x));
    series(rest, 1) * f64::from_bits(((twos as i64 + 1023) as u64) << 52)
}

/// 1 + x/first (1 + x/(first + 1) (…)), for |x| up to a half.
#[inline(always)]
fn series(x: f64, first: u32) -> f64 {
    (first..16).rev().fold(1.0, |sum, power| (x * (1.0 / f64::from(power))).mul_add(sum, 1.0))
}

/// x/(eˣ − 1), which scales a hop up a potential of x.
#[inline(always)]
pub fn bernoulli(x: f64) -> f64 {
    if x.abs() < 0.5 { 1.0 / series(x, 2) } else { x / (exp(x) - 1.0) }
}

pub fn power(x: f64, y: f64) -> f64 {
    if y != y.floor() || y.abs() > 64.0 {
        return exp(y * ln(x));
    }
    let product = (0..y.abs() as u32).fold(1.0, |product, _| product * x);
    if y < 0.0 { 1.0 / product } else { product }
}

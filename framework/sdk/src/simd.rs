//! Portable vectors for CPU paths, chosen at run time: AVX-512, AVX2, SSE or NEON.
//!
//! Write a function generic over [`Simd`] and [`Real`], mark it and all that it calls
//! `#[inline(always)]`, and call it through [`vectorized!`](crate::vectorized).

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch};

use crate::Element;

/// The processor's widest vector of `T`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// The most lanes that a vector has.
pub const MAX_LANES: usize = 16;

/// The widest vectors that the processor has, or no wider than AVX2's if `CONSORT_SIMD` is `avx2`.
#[inline]
pub fn level() -> Level {
    static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var_os("CONSORT_SIMD").is_some_and(|wanted| wanted == "avx2") {
            return Level::new().as_avx2().map_or(Level::new(), Level::Avx2);
        }
        Level::new()
    });
    *LEVEL
}

/// Evaluates `$body` compiled for this processor, with `$simd` as the proof of its features.
#[macro_export]
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        $crate::simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// `f32` or `f64`.
pub trait Real: Element + SimdFloatElement {
    /// 1/√x, within a few units in the last place, for positive x within `f32`'s range.
    fn rsqrt<S: Simd>(simd: S, x: Vector<Self, S>) -> Vector<Self, S>;
}

/// One Newton step towards 1/√x, which doubles the correct bits of `y`.
#[inline(always)]
#[cfg(target_arch = "x86_64")]
fn refine<S: Simd, V: SimdFloat<S, Element: Real>>(x: V, y: V) -> V {
    let constant = |value| V::splat(x.token(), V::Element::from_f64(value));
    (y * constant(-0.5)) * (x * y).mul_add(y, constant(-3.0))
}

impl Real for f32 {
    #[inline(always)]
    fn rsqrt<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
        #[cfg(target_arch = "x86_64")]
        match simd.level() {
            Level::Avx512(token) => {
                return refine(x, S::f32s::from_slice(simd, &x86::estimate_16(token, &x.to_array())));
            }
            Level::Avx2(token) => {
                return refine(x, S::f32s::from_slice(simd, &x86::estimate_8(token, &x.to_array())));
            }
            _ => {}
        }
        S::f32s::splat(simd, 1.0) / x.sqrt()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn rsqrt<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
        #[cfg(target_arch = "x86_64")]
        if let Level::Avx512(token) = simd.level() {
            let estimate = S::f64s::from_slice(simd, &x86::estimate_f64(token, &x.to_array()));
            return refine(x, refine(x, estimate));
        }
        S::f64s::splat(simd, 1.0) / x.sqrt()
    }
}

/// The hardware's estimates of 1/√x, which the portable vectors lack.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_rsqrt_ps, _mm512_rsqrt14_pd, _mm512_rsqrt14_ps};

    use fearless_simd::prelude::*;
    use fearless_simd::{f32x8, f32x16, f64x8, kernel};

    kernel!(
        #[inline(always)]
        pub fn estimate_16(token: Avx512, x: &impl AsRef<[f32]>) -> [f32; 16] {
            f32x16::simd_from(token, _mm512_rsqrt14_ps(f32x16::from_slice(token, x.as_ref()).into())).into()
        }
    );
    kernel!(
        #[inline(always)]
        pub fn estimate_8(token: Avx2, x: &impl AsRef<[f32]>) -> [f32; 8] {
            f32x8::simd_from(token, _mm256_rsqrt_ps(f32x8::from_slice(token, x.as_ref()).into())).into()
        }
    );
    kernel!(
        #[inline(always)]
        pub fn estimate_f64(token: Avx512, x: &impl AsRef<[f64]>) -> [f64; 8] {
            f64x8::simd_from(token, _mm512_rsqrt14_pd(f64x8::from_slice(token, x.as_ref()).into())).into()
        }
    );
}

/// eˣ for x up to zero, within a few units in the last place. It stops falling near the least normal number.
#[inline(always)]
pub fn exp<S: Simd, T: Real>(simd: S, x: Vector<T, S>) -> Vector<T, S> {
    // ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
    let (mantissa_bits, bias, degree) = if size_of::<T>() == 4 { (23, 127.0, 7) } else { (52, 1023.0, 13) };
    let x = x.max(T::from_f64((2.0 - bias) * LN_2[0]));
    let twos = (x * T::from_f64(std::f64::consts::LOG2_E)).round_ties_even();
    let rest = twos.mul_add(T::from_f64(-LN_2[1]), twos.mul_add(T::from_f64(-LN_2[0]), x));
    let mut sum = splat(simd, T::from(1u8));
    for power in (1..=degree).rev() {
        sum = (rest * T::from_f64(1.0 / f64::from(power))).mul_add(sum, T::from(1u8));
    }
    // Adding this leaves the biased exponent in the lowest bits.
    let exponent = (twos + T::from_f64((1u64 << mantissa_bits) as f64 + bias)).to_bits();
    sum * Vector::<T, S>::from_bits(exponent << mantissa_bits)
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[at..at + Vector::<T, S>::LEN])
}

/// Writes a vector from `values[at]` on.
#[inline(always)]
pub fn store<S: Simd, T: Real>(vector: Vector<T, S>, values: &mut [T], at: usize) {
    vector.store_slice(&mut values[at..at + Vector::<T, S>::LEN]);
}

/// A vector with one value in every lane.
#[inline(always)]
pub fn splat<S: Simd, T: Real>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

/// Asks for the cache line at any address, where the processor has a way to.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint, which reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::without_provenance(
            address,
        ))
    }
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(always)]
    fn worst_error<S: Simd, T: Real>(simd: S) -> f64 {
        let errors = (0..2000)
            .map(|n| T::from_f64(1e-12 * 1.03f64.powi(n)))
            .map(|x| (T::rsqrt(simd, splat(simd, x))[1].to_f64() * x.to_f64().sqrt() - 1.0).abs());
        errors.fold(0.0, f64::max)
    }

    #[test]
    fn exponentials_reach_full_precision() {
        for x in (0..8000).map(|n| f64::from(n) / -128.0) {
            assert!(
                (vectorized!(simd => exp::<_, f64>(simd, splat(simd, x))[0]) / x.exp() - 1.0).abs() < 1e-15
            );
            assert!(
                (f64::from(vectorized!(simd => exp::<_, f32>(simd, splat(simd, x as f32))[0])) / x.exp()
                    - 1.0)
                    .abs()
                    < 3e-7
            );
        }
    }

    #[test]
    fn reciprocal_roots_reach_full_precision() {
        assert!(vectorized!(simd => worst_error::<_, f32>(simd)) < 4e-7);
        assert!(vectorized!(simd => worst_error::<_, f64>(simd)) < 9e-16);
    }
}

//! The twins of `kernels/flood/solvers.cuh`, with a wall or a cell in each lane.

use consort_sdk::simd::*;

use super::TINY;

pub type V<S> = <S as Simd>::f64s;
pub type Mask<S> = <S as Simd>::mask64s;

pub const WET: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Side<T> {
    pub h: T,
    pub u: T,
    pub v: T,
}

#[derive(Clone, Copy, Default)]
pub struct Flux<T> {
    pub mass: T,
    pub left: [T; 2],
    pub right: [T; 2],
}

#[inline(always)]
pub fn inverse_root<S: Simd>(x: V<S>) -> V<S> {
    f64::rsqrt(x.token(), x + TINY)
}

#[inline(always)]
pub fn root<S: Simd>(x: V<S>) -> V<S> {
    if V::<S>::LEN < 8 { x.sqrt() } else { x * inverse_root::<S>(x) }
}

#[inline(always)]
pub fn reciprocal<S: Simd>(x: V<S>) -> V<S> {
    V::<S>::splat(x.token(), 1.0) / (x + TINY)
}

/// For normal numbers above zero.
#[inline(always)]
pub fn inverse_cbrt<S: Simd>(x: V<S>) -> V<S> {
    // A third of the bits, taken from a constant, is within 4%. The sums turn integers into floats and back.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let high = V::<S>::from_bits((x.to_bits() >> 32) | ROUNDER.to_bits()) - ROUNDER;
    let mut y = V::<S>::from_bits(high.mul_add(-1.0 / 3.0, ROUNDER + 1_430_188_264.0).to_bits() << 32);
    for _ in 0..2 {
        let error = (-x * y).mul_add(y * y, 1.0);
        y = (y * error).mul_add(
            error.mul_add(error.mul_add(35.0 / 243.0, 14.0 / 81.0), 2.0 / 9.0).mul_add(error, 1.0 / 3.0),
            y,
        );
    }
    y
}

#[inline(always)]
pub fn hll<S: Simd>(g: f64, l: Side<V<S>>, r: Side<V<S>>, dz: V<S>) -> Flux<V<S>> {
    let (above_left, above_right) = (l.h - dz.max(0.0), r.h + dz.min(0.0));
    let (hl, hr) = (above_left.max(0.0), above_right.max(0.0));
    let (cl, cr) = (root::<S>(hl * g), root::<S>(hr * g));
    let (ul, ur) = (hl.simd_gt(0.0).select(l.u, r.u - cr * 2.0), hr.simd_gt(0.0).select(r.u, l.u + cl * 2.0));
    let (slowest, fastest) = ((ul - cl).min(ur - cr).min(0.0), (ul + cl).max(ur + cr).max(0.0));
    let inverse = reciprocal::<S>(fastest - slowest);
    let right_share = -slowest * inverse;
    let (from_left, from_right) =
        (fastest * inverse * hl * (l.u - slowest), right_share * hr * (fastest - r.u));
    let (mass, pressure) = (from_left - from_right, (hl + hr) * (hr - hl) * (g / 2.0));
    let (normal, along) = (
        from_left * l.u - from_right * r.u + right_share * pressure,
        mass * mass.simd_gt(0.0).select(l.v, r.v),
    );
    Flux {
        mass,
        left: [normal + l.h * g * above_right.min(0.0), along],
        right: [pressure - normal - r.h * g * above_left.min(0.0), -along],
    }
}

/// It also gives the walls that are solid. `epsilon` is that of the stored values.
#[inline(always)]
pub fn roe<S: Simd>(
    [g, epsilon]: [f64; 2],
    l: Side<V<S>>,
    r: Side<V<S>>,
    dz: V<S>,
    roots: [V<S>; 2],
    drag: V<S>,
    speed: V<S>,
) -> (Flux<V<S>>, Mask<S>) {
    let (zero, left_is_wet, right_is_wet) =
        (V::<S>::splat(dz.token(), 0.0), l.h.simd_ge(WET), r.h.simd_ge(WET));
    let (is_wet, share) = (left_is_wet & right_is_wet, roots[0] * reciprocal::<S>(roots[0] + roots[1]));
    let (u, v, mean) = (share.mul_add(l.u - r.u, r.u), share.mul_add(l.v - r.v, r.v), (l.h + r.h) * 0.5);
    let (square, inverse) = (mean * g, inverse_root::<S>(mean * g));
    let (c, half_inverse, dh, ql) = (square * inverse, inverse * 0.5, r.h - l.h, l.h * l.u);
    let (skew, shear) = ((r.h * r.u - ql - u * dh) * half_inverse, u * (r.h * r.v - l.h * l.v - v * dh));
    let (slow, fast, slow_size, fast_size) = (u - c, u + c, dh * 0.5 - skew, dh * 0.5 + skew);

    let lower = dz.simd_ge(0.0).select(l.h, r.h);
    let thrust = (lower - dz.abs().min(lower) * 0.5) * dz.abs().min(lower) * g;
    let thrust =
        (((dh + dz) * dz).simd_gt(0.0) & (u * dz).simd_gt(0.0)).select(thrust.max(square * dz.abs()), thrust);
    let mut source = (thrust * half_inverse).copysign(dz);
    let (middle, doubt) = (ql + slow_size * slow - source, c * mean * (8.0 * epsilon));
    let is_solid = (left_is_wet & !right_is_wet & middle.simd_lt(dz.simd_gt(l.h).select(doubt, zero)))
        | (right_is_wet & !left_is_wet & middle.simd_gt((-dz).simd_gt(r.h).select(-doubt, zero)));
    source += is_wet.select(
        ((square * drag).min(mean * u.abs() * speed * 5.0) * half_inverse).min(middle.abs()).copysign(middle),
        zero,
    );

    let (is_subcritical, mut slow_fixed, mut fast_fixed) = (is_wet & (slow * fast).simd_lt(0.0), slow, fast);
    if (is_wet & ((l.u * l.u).simd_gt(l.h * g) | (r.u * r.u).simd_gt(r.h * g))).any_true() {
        let (cl, cr) = (roots[0] * g.sqrt(), roots[1] * g.sqrt());
        let (al, ar, bl, br) = (l.u - cl, r.u - cr, l.u + cl, r.u + cr);
        let is_slow = al.simd_lt(0.0) & ar.simd_gt(0.0);
        let fixed = is_slow.select(al * (ar - slow), br * (fast - bl)) / is_slow.select(ar - al, br - bl);
        slow_fixed = (is_wet & is_slow & fixed.simd_lt(0.0)).select(fixed, slow);
        fast_fixed =
            (is_wet & !is_slow & bl.simd_lt(0.0) & br.simd_gt(0.0) & fixed.simd_gt(0.0)).select(fixed, fast);
    }
    let least = slow_fixed * (l.h + slow_size) + (fast - fast_fixed) * fast_size;
    let most = fast_fixed * (r.h - fast_size) - (slow - slow_fixed) * slow_size;
    source = (is_subcritical & least.simd_le(most)).select(source.max(least).min(most), source);
    let slow_left = slow_fixed.simd_lt(0.0).select(slow_fixed * slow_size - source, zero)
        + (slow - slow_fixed).min(0.0) * slow_size;
    let fast_left = fast_fixed.simd_lt(0.0).select(fast_fixed * fast_size + source, zero)
        + (fast - fast_fixed).min(0.0) * fast_size;
    let (slow_right, fast_right) =
        (slow * slow_size - source - slow_left, fast * fast_size + source - fast_left);
    let (any, shear_left) =
        ((left_is_wet | right_is_wet).select(zero + 1.0, zero), u.simd_lt(0.0).select(shear, zero));
    let flux = Flux {
        mass: any * (ql + slow_left + fast_left),
        left: [
            any * (slow_left * slow + fast_left * fast),
            any * (slow_left + fast_left).mul_add(v, shear_left),
        ],
        right: [
            any * (slow_right * slow + fast_right * fast),
            any * (slow_right + fast_right).mul_add(v, shear - shear_left),
        ],
    };
    (flux, is_solid)
}

/// Without `slopes` it is a raster's limiter. A triangle's fourth difference and slope are zero.
#[inline(always)]
pub fn reconstruct<S: Simd>(
    slopes: Option<&[[V<S>; 4]; 4]>,
    differences: [V<S>; 4],
    sides: usize,
) -> [V<S>; 4] {
    let zero = V::<S>::splat(differences[0].token(), 0.0);
    let mut faces = [zero; 4];
    let Some(slopes) = slopes else {
        for axis in 0..2 {
            let (ahead, behind) = (differences[axis], -differences[axis + 2]);
            let size = ahead.abs().min(behind.abs()).min((ahead + behind).abs() * 0.25);
            faces[axis] = (ahead * behind).simd_gt(0.0).select(size.copysign(ahead), zero);
            faces[axis + 2] = -faces[axis];
        }
        return faces;
    };
    let [mut x, mut y, mut up, mut down, mut highest, mut lowest] = [zero; 6];
    for k in 0..sides {
        (x, y) = (slopes[k][0].mul_add(differences[k], x), slopes[k][1].mul_add(differences[k], y));
        (up, down) = (up.max(differences[k]), down.min(differences[k]));
    }
    for k in 0..sides {
        faces[k] = x.mul_add(slopes[k][2], y * slopes[k][3]);
        (highest, lowest) = (highest.max(faces[k]), lowest.min(faces[k]));
    }
    let top_binds = (up * lowest).simd_gt(down * highest);
    let share = (top_binds.select(up, -down) / (top_binds.select(highest, -lowest) + TINY)).min(1.0);
    [faces[0] * share, faces[1] * share, faces[2] * share, faces[3] * share]
}

#[inline(always)]
pub fn unsill<S: Simd>(step: V<S>, rise: V<S>, lift: V<S>, heave: V<S>) -> V<S> {
    let one = V::<S>::splat(step.token(), 1.0);
    let way = rise.simd_lt(0.0).select(one, -one);
    let sill = way * lift + (way * step).min(0.0);
    way * 0.5 * sill.min(way * heave).min(rise.abs() * 2.0).max(0.0)
}

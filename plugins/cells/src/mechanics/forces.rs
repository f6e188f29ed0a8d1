//! Forces on the CPU. Each lane of a vector is a cell that walks its own list, and sums in fixed point. The
//! arithmetic is in double precision.

use consort_expr::cpu::Column;
use consort_expr::pairs::{OnPairs, PairRows, variable};
use consort_sdk::random::philox;
use consort_sdk::search::Boxes;
use consort_sdk::simd::{Real, Select, Simd, SimdBase, SimdFloat, SimdMask};
use consort_sdk::{Element, HostValues, vectorized};

use super::lists::{CHUNK, List, offset, widen};
use super::physics::Physics;
use crate::params::Law;

/// The square of the distance below which two cells are in one place.
pub const COINCIDENT: f64 = 1e-16;
/// The most lanes that a vector has. So many cells are passed over together, or not at all.
pub const LANES: usize = 8;
/// Adding this leaves the nearest integer in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// How much finer the low word is.
const LOW: f64 = (1u64 << 40) as f64;
/// The fixed point of the crowding.
const COUNTING_SCALE: f64 = (1u64 << 32) as f64;

/// A column, or the one value that all cells have.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    Each(HostValues<'a>),
    All(f64),
}

impl Values<'_> {
    #[inline(always)]
    pub fn at(&self, slot: usize) -> f64 {
        match self {
            Self::Each(values) => values.number(slot),
            Self::All(value) => *value,
        }
    }
}

/// A cell's force in fixed point, and when observing its crowding: the high words, and the low.
#[derive(Clone, Copy, Default)]
pub struct Sums([[i64; 4]; 2]);

impl Sums {
    pub fn add(&mut self, terms: [f64; 3]) {
        let whole = |rounded: f64| (rounded.to_bits() as i64).wrapping_sub(ROUNDER.to_bits() as i64);
        for (k, term) in terms.into_iter().enumerate() {
            let high = term + ROUNDER;
            self.0[0][k] = self.0[0][k].wrapping_add(whole(high));
            self.0[1][k] = self.0[1][k].wrapping_add(whole((term - (high - ROUNDER)) * LOW + ROUNDER));
        }
    }

    #[inline(always)]
    fn total(&self, k: usize) -> f64 {
        self.0[0][k] as f64 + self.0[1][k] as f64 * (1.0 / LOW)
    }

    #[inline(always)]
    pub fn force(&self, unscale: f64) -> [f64; 3] {
        [self.total(0) * unscale, self.total(1) * unscale, self.total(2) * unscale]
    }

    pub fn crowding(&self) -> f64 {
        self.total(3) / COUNTING_SCALE
    }
}

pub struct Forces<'a, T> {
    pub law: Law,
    pub physics: &'a Physics,
    pub boxes: &'a Boxes,
    pub points: &'a [[T; 4]],
    /// Where each point's columns are, if not at its own place.
    pub order: Option<&'a [u32]>,
    pub ids: Values<'a>,
    /// Where `physicell`'s strengths differ: for each point the roots of its repulsion and its adhesion, its share
    /// of the adhesion's reach, and its type.
    pub strengths: &'a [[f64; 4]],
    pub affinity: &'a [f64],
    pub custom: Option<(OnPairs, Vec<Option<Column<'a>>>, Vec<f64>)>,
    pub observes: bool,
}

/// What a chunk's cells are given.
pub struct Totals {
    pub sums: [Sums; CHUNK],
    pub contacts: [f64; CHUNK],
}

/// Four numbers of each lane's row, as four vectors.
#[inline(always)]
fn transposed<S: Simd, T: Element>(simd: S, rows: &[[T; 4]], picks: &[usize; LANES]) -> [S::f64s; 4] {
    let (lanes, mut flat) = (S::f64s::LEN, [0.0; 4 * LANES]);
    for lane in 0..lanes {
        flat[4 * lane..4 * lane + 4].copy_from_slice(&widen(&rows[picks[lane]]));
    }
    let (a, b) = S::f64s::from_slice(simd, &flat[..lanes])
        .deinterleave(S::f64s::from_slice(simd, &flat[lanes..2 * lanes]));
    let (c, d) = S::f64s::from_slice(simd, &flat[2 * lanes..3 * lanes])
        .deinterleave(S::f64s::from_slice(simd, &flat[3 * lanes..4 * lanes]));
    let ((x, z), (y, w)) = (a.deinterleave(c), b.deinterleave(d));
    [x, y, z, w]
}

/// How far into a length a distance lies, squared.
#[inline(always)]
fn depth_squared<S: Simd>(r: S::f64s, inverse_length: S::f64s) -> S::f64s {
    let depth = (-r).mul_add(inverse_length, 1.0).max(0.0);
    depth * depth
}

#[inline(always)]
fn inverse<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    if S::f64s::LEN < LANES {
        return S::f64s::splat(simd, 1.0) / x;
    }
    // The widest vectors divide slowly, and have a good estimate of this.
    let root = f64::rsqrt(simd, x);
    root * root
}

impl<T: Element> Forces<'_, T> {
    #[inline(always)]
    pub fn slot(&self, i: usize) -> usize {
        self.order.map_or(i, |order| order[i] as usize)
    }

    /// For two slots whose cells are in one place: a direction from their ids, opposite for the two.
    #[cold]
    pub fn hashed_direction(&self, own: usize, other: usize) -> [f64; 3] {
        let (own, other) = (self.ids.at(own) as u64, self.ids.at(other) as u64);
        let (low, high) = (own.min(other), own.max(other));
        let bits = philox([low, low >> 32, high, high >> 32].map(|word| word as u32), [0; 2]);
        let v = [0, 1, 2].map(|k| {
            if k < self.physics.dimensions as usize { f64::from((bits[k] | 1) as i32) } else { 0.0 }
        });
        let length = (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]).sqrt();
        v.map(|part| part / if own == low { length } else { -length })
    }

    /// Adds to the totals of the chunk that starts at `first`, but for the [`LANES`] at a time that are still. It
    /// gives the slot with the lowest id whose force is NaN or too large.
    pub fn add(&self, first: usize, list: &List, is_still: &[bool], totals: &mut Totals) -> Option<usize> {
        let (given, fault) = self.evaluate_custom(first, list);
        macro_rules! by_law {
            ($($law:ident),*) => {
                match (self.law, self.observes || self.boxes.is_periodic() || !self.strengths.is_empty()) {
                    $((Law::$law, false) => vectorized!(simd => self.walk::<_, { Law::$law as u8 }, false>(simd, first, list, is_still, &given, totals)),)*
                    _ => vectorized!(simd => self.walk::<_, 0, true>(simd, first, list, is_still, &given, totals)),
                }
            };
        }
        by_law!(Cortex, Physicell, Spring);
        fault
    }

    /// A script's law for each entry of the lists.
    fn evaluate_custom(&self, first: usize, list: &List) -> (Vec<f64>, Option<usize>) {
        let Some((program, columns, uniforms)) = &self.custom else { return (Vec::new(), None) };
        let (mut rows, mut places, mut forces) =
            (PairRows::default(), Vec::new(), vec![0.0; list.entries.len()]);
        for (n, p) in self.points[first..].iter().take(CHUNK).map(widen).enumerate() {
            for (&j, place) in list.of(n..n + 1).iter().zip(list.starts[n] as usize..) {
                let q = widen(&self.points[j as usize]);
                let r = Some(offset(self.boxes, p, q).1)
                    .filter(|&square| square >= COINCIDENT)
                    .map_or(0.0, f64::sqrt);
                if r < self.physics.cutoff.wide {
                    let given = [variable::OTHER, variable::DISTANCE, variable::SIZES[0], variable::SIZES[1]];
                    given
                        .into_iter()
                        .zip([self.slot(j as usize) as f64, r, p[3], q[3]])
                        .for_each(|(k, value)| rows.variables[k].push(value));
                    rows.own.push(self.slot(first + n) as f64);
                    places.push(place);
                }
            }
        }
        program.evaluate(&rows, columns, (uniforms, 0), |block| {
            places[block.first()..]
                .iter()
                .zip(block.output(0))
                .for_each(|(&place, &force)| forces[place] = force);
        });
        let wild = places.iter().zip(&rows.own).filter(|(place, _)| {
            forces[**place].is_nan() || forces[**place].abs() >= self.physics.limit.wide
        });
        let fault = wild.map(|(_, &own)| own as usize).min_by_key(|&slot| self.ids.at(slot) as u64);
        (forces, fault)
    }

    /// The usual cases are compiled for their `LAW` alone; `IS_GENERAL` takes all.
    #[inline(always)]
    fn walk<S: Simd, const LAW: u8, const IS_GENERAL: bool>(
        &self,
        simd: S,
        first: usize,
        list: &List,
        is_still: &[bool],
        given: &[f64],
        totals: &mut Totals,
    ) {
        let (points, physics, lanes, periods) =
            (self.points, *self.physics, S::f64s::LEN, self.boxes.periods());
        let (law, last) = (if IS_GENERAL { self.law as u8 } else { LAW }, points.len().max(1) - 1);
        let ([k0, k1, k2], cutoff) = (
            [physics.constants[0].wide, physics.constants[1].wide, physics.constants[2].wide],
            physics.cutoff.wide,
        );
        let (zero, varies, observes) = (
            S::f64s::splat(simd, 0.0),
            IS_GENERAL && !self.strengths.is_empty(),
            IS_GENERAL && self.observes,
        );
        for n in (0..CHUNK.min(points.len() - first)).step_by(lanes).filter(|n| !is_still[n / LANES]) {
            let (mut own, mut starts, mut lengths, mut longest) = ([0; LANES], [0; LANES], [0.0; LANES], 0);
            for lane in 0..lanes {
                (own[lane], starts[lane]) = (last.min(first + n + lane), list.starts[n + lane] as usize);
                let length = list.starts[n + lane + 1] - list.starts[n + lane];
                (lengths[lane], longest) = (length.into(), longest.max(length as usize));
            }
            let (p, mut left) =
                (transposed(simd, points, &own), S::f64s::from_slice(simd, &lengths[..lanes]));
            let strengths = if varies { transposed(simd, self.strengths, &own) } else { p };
            let (mut words, mut contacts, mut rows) = ([[zero.to_bits(); 4]; 2], zero, [&[][..]; LANES]);
            for lane in 0..lanes {
                rows[lane] = &list.entries[starts[lane]..][..longest];
            }
            for entry in 0..longest {
                let mut others = [0; LANES];
                for lane in 0..lanes {
                    others[lane] = last.min(rows[lane][entry] as usize);
                }
                let q = transposed(simd, points, &others);
                let mut d = [p[0] - q[0], p[1] - q[1], p[2] - q[2]];
                for k in 0..3 {
                    if IS_GENERAL && periods[k] > 0.0 {
                        d[k] -= (d[k] * (1.0 / periods[k])).round_ties_even() * periods[k];
                    }
                }
                let square = d[2].mul_add(d[2], d[1].mul_add(d[1], d[0] * d[0]));
                let counts = left.simd_gt(0.0) & square.simd_lt(cutoff * cutoff);
                let mut per_length = f64::rsqrt(simd, square.max(COINCIDENT));
                let (mut r, together) = (square * per_length, counts & square.simd_lt(COINCIDENT));
                if together.any_true() {
                    let mut parts = [[0.0; LANES]; 3];
                    for lane in 0..lanes {
                        [parts[0][lane], parts[1][lane], parts[2][lane]] =
                            self.hashed_direction(self.slot(own[lane]), self.slot(others[lane]));
                    }
                    for k in 0..3 {
                        d[k] = together.select(S::f64s::from_slice(simd, &parts[k][..lanes]), d[k]);
                    }
                    (r, per_length) = (together.select(zero, r), together.select(zero + 1.0, per_length));
                }
                let touching = (p[3] + q[3]) * 0.5;
                let (force, reach) = if law == Law::Cortex as u8 {
                    let (a, b) =
                        (p[3].mul_add(0.5, physics.half[1].wide), q[3].mul_add(0.5, physics.half[1].wide));
                    let product = a * b * (a + b - r);
                    (
                        (a + b - r) * k0 - product * k1 * f64::rsqrt(simd, (product * (a + b)).max(1e-37)),
                        a + b,
                    )
                } else if law == Law::Physicell as u8 && varies {
                    let (theirs, mut affinities) = (transposed(simd, self.strengths, &others), [1.0; LANES]);
                    let kinds = strengths[3].mul_add(f64::from(physics.types), theirs[3]);
                    for (affinity, &kind) in affinities.iter_mut().zip(kinds.as_slice()) {
                        *affinity = self.affinity.get(kind as u32 as usize).map_or(1.0, |own| *own);
                    }
                    let (adhesion, span) = (
                        strengths[1] * theirs[1] * S::f64s::from_slice(simd, &affinities[..lanes]),
                        strengths[2] + theirs[2],
                    );
                    let pull = adhesion * depth_squared::<S>(r, inverse(simd, span));
                    (
                        strengths[0] * theirs[0] * depth_squared::<S>(r, inverse(simd, touching)) - pull,
                        span.max(touching),
                    )
                } else if law == Law::Physicell as u8 {
                    let per_touching = inverse(simd, touching);
                    (
                        depth_squared::<S>(r, per_touching) * k0
                            - depth_squared::<S>(r, per_touching * (1.0 / k2)) * k1,
                        touching * k2.max(1.0),
                    )
                } else if law == Law::Spring as u8 {
                    ((touching - r) * k0, touching)
                } else if law == Law::Hertz as u8 {
                    ((touching - r) * k0 * (p[3] * q[3] * (touching - r) / (touching * 4.0)).sqrt(), touching)
                } else {
                    let mut forces = [0.0; LANES];
                    for lane in 0..lanes {
                        forces[lane] = given[starts[lane] + entry];
                    }
                    (S::f64s::from_slice(simd, &forces[..lanes]), zero + f64::INFINITY)
                };
                let counts = counts & r.simd_lt(reach);
                let per_length = counts.select(force * per_length * physics.scale.wide, zero);
                let mut terms = [per_length * d[0], per_length * d[1], per_length * d[2], zero];
                if observes {
                    terms[3] =
                        counts.select(depth_squared::<S>(r, inverse(simd, touching)) * COUNTING_SCALE, zero);
                    contacts += counts.select(zero + 1.0, zero);
                }
                for k in 0..if IS_GENERAL { 4 } else { 3 } {
                    let high = terms[k] + ROUNDER;
                    words[0][k] += high.to_bits();
                    words[1][k] += (terms[k] - (high - ROUNDER)).mul_add(LOW, ROUNDER).to_bits();
                }
                left -= 1.0;
            }
            let carried = ROUNDER.to_bits().wrapping_mul(longest as u64);
            for lane in 0..lanes {
                for (sums, words) in totals.sums[n + lane].0.iter_mut().zip(&words) {
                    for k in 0..if IS_GENERAL { 4 } else { 3 } {
                        sums[k] =
                            sums[k].wrapping_add(words[k].as_slice()[lane].wrapping_sub(carried) as i64);
                    }
                }
            }
            contacts.store_slice(&mut totals.contacts[n..n + lanes]);
        }
    }
}

//! From a force to a move, on the CPU.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use consort_sdk::{Element, HostValues};

use super::forces::Values;
use super::physics::Physics;
use crate::params::Bound;

/// What the tasks of a stage find.
#[derive(Default)]
pub struct Findings {
    pub capped: AtomicU64,
    pub is_stale: AtomicBool,
    pub has_escapes: AtomicBool,
    /// The complement of the lowest id that failed.
    fault: AtomicU64,
}

impl Findings {
    #[cold]
    pub fn fail(&self, id: f64) {
        self.fault.fetch_max(!(id as u64), Relaxed);
    }

    pub fn fault(&self) -> Option<u64> {
        Some(self.fault.load(Relaxed)).filter(|&fault| fault != 0).map(|fault| !fault)
    }
}

/// What a move depends on besides the force. A vector's parts lie together.
pub struct Motion<'a> {
    pub physics: Physics,
    pub ids: Values<'a>,
    pub mass: Values<'a>,
    pub adherence: Values<'a>,
    pub movable: Values<'a>,
    pub drift: Option<HostValues<'a>>,
    pub jump: Option<HostValues<'a>>,
    pub last: Option<HostValues<'a>>,
}

#[inline(always)]
fn vector<T: Element>(values: &Option<HostValues>, i: usize, factor: f64) -> [f64; 3] {
    let Some(own) = values else { return [0.0; 3] };
    [
        own.get::<T>(3 * i).to_f64() * factor,
        own.get::<T>(3 * i + 1).to_f64() * factor,
        own.get::<T>(3 * i + 2).to_f64() * factor,
    ]
}

#[inline(always)]
pub fn square([x, y, z]: [f64; 3]) -> f64 {
    x * x + y * y + z * z
}

impl Motion<'_> {
    /// The next position, the move that the next stage is to remember, and the move that was made.
    #[inline(always)]
    pub fn apply<T: Element>(
        &self,
        i: usize,
        p: [f64; 4],
        force: [f64; 3],
        findings: &Findings,
    ) -> [[f64; 3]; 3] {
        let (physics, size, adherence, mass) =
            (&self.physics, square(force), self.adherence.at(i), self.mass.at(i));
        let (mut wanted, is_movable) =
            (vector::<T>(&self.drift, i, physics.dt.wide), self.movable.at(i) != 0.0);
        let rate =
            physics.dt.wide / if mass > 0.0 { mass } else { physics.density.wide * p[3] * p[3] * p[3] };
        let rate = rate * f64::from(u8::from(size > adherence * adherence));
        (0..3).for_each(|k| wanted[k] += force[k] * rate);
        if size * rate * rate > physics.cap.wide * physics.cap.wide && is_movable {
            let length = square(wanted).sqrt();
            wanted
                .iter_mut()
                .filter(|part| **part != 0.0)
                .for_each(|part| *part *= physics.cap.wide / length);
            findings.capped.fetch_add(1, Relaxed);
        }
        let (jump, last) =
            (vector::<T>(&self.jump, i, 1.0), vector::<T>(&self.last, i, physics.weights[1].wide));
        let (mut next, mut remembered, mut made) = ([0.0; 3], wanted, [0.0; 3]);
        for k in 0..3 {
            if is_movable && k < physics.dimensions as usize {
                made[k] = physics.weights[0].wide * wanted[k] + last[k] + jump[k];
            }
            next[k] = T::from_f64(p[k] + made[k]).to_f64();
            if !(next[k] >= physics.low[k].wide && next[k] < physics.high[k].wide) {
                (next[k], made[k]) = self.confine::<T>(i, k, [p[k], next[k], made[k]], findings);
            }
            // Heun's second stage takes back the first's whole move, as the walls left it.
            if physics.ends_step == 0 {
                remembered[k] = 2.0 * (made[k] - jump[k]) - wanted[k];
            }
        }
        [next, remembered, made]
    }

    /// For a move from `from` to `x` that reaches a face, or is not finite: where it ends, and how far it went.
    #[cold]
    fn confine<T: Element>(
        &self,
        i: usize,
        axis: usize,
        [from, x, made]: [f64; 3],
        findings: &Findings,
    ) -> (f64, f64) {
        let (low, high, bound) =
            (self.physics.low[axis].wide, self.physics.high[axis].wide, self.physics.bounds[axis]);
        if !x.is_finite() || bound == Bound::Open as u32 {
            findings.fail(self.ids.at(i));
        } else if bound == Bound::Closed as u32 && x != high {
            return (x.clamp(low, high), x.clamp(low, high) - from);
        } else if bound == Bound::Periodic as u32 {
            return (
                Some(T::from_f64(low + (x - low).rem_euclid(high - low)).to_f64())
                    .filter(|&x| x < high)
                    .unwrap_or(low),
                made,
            );
        } else if x != high && self.physics.ends_step != 0 {
            findings.has_escapes.store(true, Relaxed);
        }
        (x, made)
    }
}

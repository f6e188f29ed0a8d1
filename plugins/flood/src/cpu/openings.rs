//! The twin of `kernels/flood/openings.cuh`.

use consort_sdk::simd::SimdBase;
use consort_sdk::vectorized;

use super::solvers::{self, Flux, Side, V};
use super::{Job, TINY};
use crate::model::*;
use crate::params::Scheme;

pub fn shared_weight(h: f64) -> f64 {
    h * (h * h).cbrt()
}

/// The depth at which q has a Froude number of 0.9.
pub fn entry_depth(g: f64, q: f64) -> f64 {
    (q * q / (0.81 * g)).cbrt()
}

/// The momentum that a cell loses when q leaves it through a wall.
fn pass_through(g: f64, own: Side<f64>, q: f64) -> [f64; 2] {
    let (pressed, h) = ((g * own.h).sqrt() * (own.h * own.u - q), own.h.max(entry_depth(g, q)));
    [
        pressed + if q >= 0.0 { q * own.u } else { q * q / (h + TINY) + g / 2.0 * (h * h - own.h * own.h) },
        q.max(0.0) * own.v,
    ]
}

#[inline(always)]
fn one_hll<S: consort_sdk::simd::Simd>(simd: S, g: f64, sides: [Side<f64>; 2]) -> Flux<f64> {
    let all = |value: f64| V::<S>::splat(simd, value);
    let [l, r] = sides.map(|Side { h, u, v }| Side { h: all(h), u: all(u), v: all(v) });
    let flux = solvers::hll::<S>(g, l, r, all(0.0));
    Flux { mass: flux.mass.as_slice()[0], left: flux.left.map(|own| own.as_slice()[0]), right: [0.0; 2] }
}

impl Job<'_> {
    pub fn open_wall(&self, number: usize) {
        let (m, wall, g) = (self.m, self.m.openings.get(number), self.m.rules.gravity.wide);
        let (driver, flow, [nx, ny]) =
            (m.drivers.get(wall.driver as usize), m.flows.get(wall.driver as usize), wall.normal);
        let cells = wall.cells.map(|cell| cell as usize);
        let [l, r] = cells.map(|cell| {
            let [h, hu, hv] = self.water(self.input_copy(0), cell);
            Side { h, u: (hu * nx + hv * ny) / (h + TINY), v: (hv * nx - hu * ny) / (h + TINY) }
        });
        let [bed, other_bed] = cells.map(|cell| m.beds.get(cell));
        let through = |mass: f64| Flux { mass, left: pass_through(g, l, mass), right: [0.0; 2] };
        let mut flux = match driver.kind {
            SECTION => return,
            LEVEL | FREE => {
                let h = if driver.kind == FREE { 0.0 } else { (flow.level - bed).max(0.0) };
                let ghost = Side {
                    h,
                    u: (l.u + 2.0 * ((g * l.h).sqrt() - (g * h).sqrt())).max(-(g * h).sqrt()),
                    v: l.v,
                };
                vectorized!(simd => one_hll(simd, g, [l, ghost]))
            }
            WEIR => {
                let crest = flow.level.max(bed).max(other_bed);
                let heads = [bed - crest + l.h, other_bed - crest + r.h].map(|head| head.max(0.0));
                let (high, low) = (heads[0].max(heads[1]), heads[0].min(heads[1]));
                let drop = (high - low).max(1e-9 * high);
                let full = driver.number
                    * high.powf(1.5)
                    * (1.0 - (1.0 - drop / (high + TINY)).powf(1.5)).powf(0.385)
                    * wall.along;
                let lag = full * WEIR_LAG / (g * l.h.max(r.h) + TINY).sqrt();
                let before = m.crossings.get(number).latest * f64::from(1 + self.turn.stage) / wall.length;
                let mass = (full * (heads[0] - heads[1]) + lag * before) / (drop + lag + TINY);
                Flux {
                    right: pass_through(g, Side { h: r.h, u: -r.u, v: -r.v }, -mass).map(|part| -part),
                    ..through(mass)
                }
            }
            SUPERCRITICAL if flow.is_shared != 0 => {
                let h = (flow.level - bed).max(0.0);
                let q = flow.discharge * shared_weight(h) / flow.weight;
                Flux {
                    mass: -q,
                    left: [q * q / (h + TINY) + g / 2.0 * (h * h - l.h * l.h), 0.0],
                    right: [0.0; 2],
                }
            }
            FROUDE => through(driver.number * l.h * (g * l.h).sqrt()),
            NORMAL_DEPTH => {
                through(shared_weight(l.h) * driver.number.sqrt() / self.manning(cells[0]).max(SMOOTHEST))
            }
            kind => {
                let share = match flow.is_shared {
                    0 => f64::from(u8::from(bed <= flow.lowest[0] + LEVEL_BED)),
                    _ if l.h >= m.rules.dry_depth.wide => shared_weight(l.h),
                    _ => 0.0,
                };
                through(if kind == RATING { 1.0 } else { -1.0 } * flow.discharge * share / flow.weight)
            }
        };
        if self.variant.scheme == Scheme::Roe {
            flux.left = [flux.left[0] - l.h * l.u * l.u, flux.left[1] - l.h * l.u * l.v];
            flux.right = [flux.right[0] + r.h * r.u * r.u, flux.right[1] + r.h * r.u * r.v];
        }
        let [left, right] = [flux.left, flux.right].map(|[across, along]| {
            [across * nx - along * ny, across * ny + along * nx].map(|part| part * wall.length)
        });
        m.crossings
            .change(number, |own| *own = Crossing { mass: wall.length * flux.mass, left, right, ..*own });
    }
}

//! The plain reference: every pair, by the laws as they are written down, summed in floating point.

use consort_sdk::Element;

use super::forces::{Forces, Values};
use super::lists::widen;
use crate::params::Law;

/// The force on a cell from the others of its group, its crowding and its contacts.
pub fn forces_on<T: Element>(
    forces: &Forces<T>,
    [repulsion, adhesion, range, kind, group]: [&Values; 5],
    i: usize,
) -> ([f64; 3], [f64; 2]) {
    let (p, mut force, mut crowding, mut contacts) = (widen(&forces.points[i]), [0.0; 3], 0.0, 0.0);
    let ([k0, k1, _], width) =
        (forces.physics.constants.map(|constant| constant.wide), forces.physics.half[1].wide);
    for j in (0..forces.points.len()).filter(|&j| j != i && group.at(j) == group.at(i)) {
        let q = widen(&forces.points[j]);
        let d = [0, 1, 2].map(|k| match (p[k] - q[k], forces.boxes.periods()[k]) {
            (plain, 0.0) => plain,
            (plain, period) => plain - period * (plain / period).round(),
        });
        let (r, touching) = (d.iter().map(|part| part * part).sum::<f64>().sqrt(), (p[3] + q[3]) / 2.0);
        let depth = |length: f64| (1.0 - r / length).max(0.0).powi(2);
        let (f, reach) = match forces.law {
            Law::Cortex => {
                let (a, b) = (p[3] / 2.0 + width, q[3] / 2.0 + width);
                (k0 * (a + b - r) - k1 * (a * b / (a + b) * (a + b - r)).sqrt(), a + b)
            }
            Law::Physicell => {
                let (span, mean) = ((range.at(i) * p[3] + range.at(j) * q[3]) / 2.0, |own: &Values| {
                    (own.at(i) * own.at(j)).sqrt()
                });
                let affinity = forces
                    .affinity
                    .get((kind.at(i) * f64::from(forces.physics.types) + kind.at(j)) as usize)
                    .unwrap_or(&1.0);
                (
                    mean(repulsion) * depth(touching) - mean(adhesion) * affinity * depth(span),
                    span.max(touching),
                )
            }
            Law::Spring => (k0 * (touching - r), touching),
            Law::Hertz => (k0 * (p[3] * q[3] / (4.0 * touching)).sqrt() * (touching - r).powf(1.5), touching),
            Law::None | Law::Custom => (0.0, 0.0),
        };
        if r < reach.min(forces.physics.cutoff.wide) {
            let direction = if r < 1e-8 { forces.hashed_direction(i, j) } else { d.map(|part| part / r) };
            (0..3).for_each(|k| force[k] += f * direction[k]);
            (crowding, contacts) = (crowding + depth(touching), contacts + 1.0);
        }
    }
    (force, [crowding, contacts])
}

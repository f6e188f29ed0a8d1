//! Between the levels: Fourier interpolation to a finer grid, and its adjoint.
//!
//! Padding a spectrum with zeros acts on each axis alone, as a real matrix. Three products with those matrices give
//! what a pair of FFTs would, for any sizes, and on a GPU in about their time.

use std::f64::consts::PI;

use consort_sdk::{Buffer, Host, Result};

use super::system::System;
use crate::axis::{Pass, Passes};

pub struct Transfer {
    passes: Passes,
    /// For each level but the finest, where those to and from the level before start, along each axis.
    starts: Vec<[[usize; 2]; 3]>,
    between: [Buffer<f64>; 2],
}

/// What the point `from` of a coarse grid gives the point `to` of a fine one. An even grid's last wave is a cosine.
fn weight(from: usize, coarse: usize, to: usize, fine: usize) -> f64 {
    let period = coarse * fine;
    let apart = (to * coarse + period - from * fine) % period;
    if apart.is_multiple_of(fine) {
        return f64::from(apart == 0);
    }
    let sine = |part: usize, whole: usize| {
        let (turns, rest) = (part / whole, part % whole);
        (PI * rest.min(whole - rest) as f64 / whole as f64).sin() * if turns % 2 == 0 { 1.0 } else { -1.0 }
    };
    let cosine = if coarse.is_multiple_of(2) { sine(2 * apart + period, 2 * period) } else { 1.0 };
    sine(apart, fine) * cosine / (coarse as f64 * sine(apart, period))
}

impl Transfer {
    pub fn new(host: &Host, system: &System) -> Result<Self> {
        let (mut values, mut starts) = (Vec::new(), Vec::new());
        for both in system.shapes.windows(2) {
            starts.push([0, 1, 2].map(|axis| {
                let (fine, coarse, up) = (both[0].full[axis], both[1].full[axis], values.len());
                values
                    .extend((0..coarse * fine).map(|index| weight(index / fine, coarse, index % fine, fine)));
                // The adjoint, with the ratio of the points' volumes.
                for index in 0..fine * coarse {
                    values.push(
                        values[up + index % coarse * fine + index / coarse] * coarse as f64 / fine as f64,
                    );
                }
                [up, up + coarse * fine]
            }));
        }
        let sizes = system.shapes.get(..2).map_or([0; 2], |both| {
            let (fine, coarse) = (both[0].full, both[1].full);
            [coarse[0] * coarse[1] * fine[2], coarse[0] * fine[1] * fine[2]]
        });
        let [narrow, wide] = sizes.map(|size| host.buffer("a grid between two levels", size));
        Ok(Self { passes: Passes::new(host, &values)?, starts, between: [narrow?, wide?] })
    }

    /// Puts the sum of all levels in `whole`, on the finest grid.
    pub fn combine(
        &mut self,
        system: &System,
        levels: &mut Buffer<f64>,
        whole: &mut Buffer<f64>,
    ) -> Result<()> {
        let Self { passes, starts, between: [narrow, wide] } = self;
        for (level, starts) in starts.iter().enumerate().rev() {
            let (fine, coarse) = (system.shapes[level].full, system.shapes[level + 1].full);
            // The sum of the coarser levels waits at the start of `whole`.
            let (source, first) = match level + 2 == system.shapes.len() {
                true => (&mut *levels, system.first_point(level + 1)),
                false => (&mut *whole, 0),
            };
            let pass = |axis: usize| Pass::along(axis, coarse, fine, starts[axis][0], false);
            passes.run(Pass { source: first as u64, ..pass(2) }, source, None, narrow)?;
            passes.run(pass(1), narrow, None, wide)?;
            let last = Pass { addend: system.first_point(level) as u64, ..pass(0) };
            passes.run(last, wide, Some(levels), whole)?;
        }
        Ok(())
    }

    /// Fills the coarser levels from the finest.
    pub fn restrict(&mut self, system: &System, levels: &mut Buffer<f64>) -> Result<()> {
        let Self { passes, starts, between: [narrow, wide] } = self;
        for (level, starts) in starts.iter().enumerate() {
            let (fine, coarse) = (system.shapes[level].full, system.shapes[level + 1].full);
            let pass = |axis: usize| Pass::along(axis, coarse, fine, starts[axis][1], true);
            let [source, target] = [level, level + 1].map(|level| system.first_point(level) as u64);
            passes.run(Pass { source, ..pass(0) }, levels, None, wide)?;
            passes.run(pass(1), wide, None, narrow)?;
            passes.run(Pass { target, ..pass(2) }, narrow, None, levels)?;
        }
        Ok(())
    }
}

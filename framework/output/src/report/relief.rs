//! A shaded picture of the ground, which a film is drawn over.

use consort_formats::Array;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use super::slices::{self, Axis};

/// Towards a sun in the north-west, 45° up.
const SUN: [f64; 3] = [-0.5, 0.5, std::f64::consts::FRAC_1_SQRT_2];
/// Gentle ground is stretched until its slopes are about this steep.
const SLOPE: f64 = 0.3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relief {
    /// Along x and y, in metres.
    edges: [[f64; 2]; 2],
    picture: String,
}

impl Relief {
    pub fn new(map: &Array) -> Result<Self> {
        let grid = map
            .grid
            .as_deref()
            .filter(|grid| grid.spacing().is_some() && map.shape() == [grid.counts[0], grid.counts[1], 1]);
        let grid = grid.ok_or_else(|| Error::input("expected a flat map of elevations"))?;
        let metres = Unit::parse(&grid.unit)?.factor_to(&Unit::parse("m")?)?;
        let (axes, heights) = ([0, 1].map(|k| slices::axis(grid, k)), map.numbers()?);
        let [nx, ny] = [0, 1].map(|k| axes[k].samples.len());
        let height = |i: usize, j: usize| {
            heights[axes[0].samples[i.min(nx - 1)] * grid.counts[1] + axes[1].samples[j.min(ny - 1)]]
        };
        let slope = |(i, j): (usize, usize)| {
            let rise = |other: f64| Some(other - height(i, j)).filter(|own| own.is_finite()).unwrap_or(0.0);
            let rises = [
                rise(height(i + 1, j)) - rise(height(i.saturating_sub(1), j)),
                rise(height(i, j + 1)) - rise(height(i, j.saturating_sub(1))),
            ];
            [0, 1].map(|k| rises[k] * [nx, ny][k] as f64 / (2.0 * axes[k].length()))
        };
        let pixels = || (0..ny).rev().flat_map(|j| (0..nx).map(move |i| (i, j)));
        let known = || pixels().filter(|&(i, j)| height(i, j).is_finite());
        let stretch = SLOPE
            / (known().map(slope).map(|[x, y]| x.hypot(y)).sum::<f64>() / known().count() as f64).max(1e-9);
        let shade = |(i, j): (usize, usize)| {
            let [x, y] = slope((i, j)).map(|part| part * stretch);
            let light = (SUN[2] - x * SUN[0] - y * SUN[1]) / (1.0 + x * x + y * y).sqrt();
            if height(i, j).is_finite() { (1.0 + 63.0 * light.clamp(0.0, 1.0)) as u8 } else { 0 }
        };
        let palette: Vec<_> =
            (0..=64u8).flat_map(|level| [122, 120, 114].map(|base| base + 2 * level)).collect();
        let picture = slices::encode(&pixels().map(shade).collect::<Vec<_>>(), [nx, ny], Some(&palette))?;
        Ok(Self { edges: axes.map(|axis| axis.edges.map(|edge| edge * metres)), picture })
    }

    /// It fills a square of side one, which stands for the axes. Their unit is so many metres.
    pub(super) fn draw(&self, axes: &[Axis; 2], metres: f64) -> String {
        let [[left, right], [bottom, top]] =
            [0, 1].map(|k| self.edges[k].map(|edge| (edge / metres - axes[k].edges[0]) / axes[k].length()));
        let (y, width, height, picture) = (1.0 - top, right - left, top - bottom, &self.picture);
        format!(
            "<image class=\"relief\" x=\"{left:.5}\" y=\"{y:.5}\" width=\"{width:.5}\" height=\"{height:.5}\" preserveAspectRatio=\"none\" href=\"data:image/png;base64,{picture}\"/>"
        )
    }
}

/// Water's colour, from shallow to deep.
pub(super) fn water(share: f64) -> [u8; 3] {
    const STOPS: [[f64; 3]; 3] = [[150.0, 214.0, 240.0], [38.0, 122.0, 208.0], [12.0, 24.0, 96.0]];
    let at = 2.0 * share.clamp(0.0, 1.0).sqrt();
    let stop = (at as usize).min(1);
    [0, 1, 2].map(|k| (STOPS[stop][k] + (at - stop as f64) * (STOPS[stop + 1][k] - STOPS[stop][k])) as u8)
}

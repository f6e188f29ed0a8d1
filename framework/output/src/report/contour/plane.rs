//! A map's values in a plane across x, y or z.

use consort_formats::cell::Cell;
use consort_formats::vector::{Vector, dot, minus, plus};
use consort_formats::{Array, number};
use consort_sdk::{Error, Grid, Result};

use crate::report::slices::magnitude;

pub const AXES: [&str; 3] = ["x", "y", "z"];
const MOST_SAMPLES: usize = 400;
/// In steps. Files round their grids.
const SLACK: f64 = 1e-4;

/// Samples on a rectangle, in the grid's unit of length. On an upright grid they lie at its nodes.
pub struct Plane {
    /// Across, up and the normal.
    pub axes: [usize; 3],
    pub at: f64,
    pub edges: [[f64; 2]; 2],
    pub counts: [usize; 2],
    /// With `up` fastest, and NaN outside the grid.
    pub values: Vec<f64>,
}

/// Between places and a grid's fractional indices.
pub struct Lattice<'a> {
    grid: &'a Grid,
    steps: Cell,
    reciprocal: [Vector; 3],
    /// The last index along each axis. A periodic axis ends with its first node again.
    last: [usize; 3],
}

impl<'a> Lattice<'a> {
    pub fn new(grid: &'a Grid) -> Result<Self> {
        let steps =
            Cell::new(grid.steps).ok_or_else(|| Error::input("the grid's steps enclose no volume"))?;
        let last = [0, 1, 2].map(|k| grid.counts[k] - usize::from(!grid.periodic[k] || grid.counts[k] == 1));
        Ok(Self { grid, steps, reciprocal: steps.reciprocal(), last })
    }

    fn indices(&self, place: Vector) -> Vector {
        self.reciprocal.map(|vector| dot(vector, minus(place, self.grid.origin)))
    }

    /// The least and greatest x, y or z.
    fn reach(&self, k: usize) -> [f64; 2] {
        let spans = [0, 1, 2].map(|axis| self.last[axis] as f64 * self.grid.steps[axis][k]);
        [f64::min, f64::max]
            .map(|end| self.grid.origin[k] + spans.iter().map(|&span| end(span, 0.0)).sum::<f64>())
    }

    /// A place itself or, along periodic axes, its images in and around the grid.
    pub fn images(&self, place: Vector) -> Vec<Vector> {
        let mut images = vec![self.indices(place)];
        for k in (0..3).filter(|&k| self.grid.periodic[k]) {
            let period = self.grid.counts[k] as f64;
            let shifted = |mut image: Vector, shift: f64| {
                image[k] = image[k].rem_euclid(period) + shift;
                image
            };
            images = images
                .iter()
                .flat_map(|&image| [-period, 0.0, period].map(|by| shifted(image, by)))
                .collect();
        }
        images.into_iter().map(|image| plus(self.grid.origin, self.steps.at(image))).collect()
    }

    /// By trilinear interpolation.
    fn sample(&self, map: &Array, place: Vector) -> f64 {
        let snapped = |index: f64| if (index - index.round()).abs() < SLACK { index.round() } else { index };
        let (indices, counts) = (self.indices(place).map(snapped), self.grid.counts);
        if !(0..3).all(|k| (0.0..=self.last[k] as f64).contains(&indices[k])) {
            return f64::NAN;
        }
        let width = map.size() / counts.iter().product::<usize>();
        let corner = |corner: usize| {
            let (mut node, mut weight) = (0, 1.0);
            for (k, index) in indices.into_iter().enumerate() {
                let beyond = corner >> k & 1;
                node = node * counts[k] + (index as usize + beyond) % counts[k];
                weight *= if beyond == 1 { index.fract() } else { 1.0 - index.fract() };
            }
            if weight == 0.0 { 0.0 } else { weight * magnitude(map, node * width, width) }
        };
        (0..8).map(corner).sum()
    }

    /// By default the plane goes through the middle node, across z or a flat grid's thin axis.
    pub fn cut(&self, map: &Array, normal: Option<usize>, at: Option<f64>) -> Result<Plane> {
        let (grid, reach) = (self.grid, [0, 1, 2].map(|k| self.reach(k)));
        let is_flat = |&k: &usize| reach[k][0] == reach[k][1];
        let normal = normal.or((0..3).find(is_flat)).unwrap_or(2);
        let axes @ [across, up, _] = [[1, 2, 0], [0, 2, 1], [0, 1, 2]][normal];
        if let Some(flat) = [across, up].into_iter().find(is_flat) {
            return Err(Error::input(format!("the grid has only one node along {}", AXES[flat]))
                .help("contours need a plane of at least 2 × 2 nodes; choose another `normal`"));
        }
        let (lengths, [low, high]) = (self.steps.lengths(), reach[normal]);
        let shortest = lengths.into_iter().fold(f64::MAX, f64::min);
        let at = at.unwrap_or(grid.position(grid.counts.map(|count| count / 2))[normal]);
        if !(low - SLACK * shortest..=high + SLACK * shortest).contains(&at) {
            let ([at, low, high], unit) =
                ([at, low, high].map(|length| number::rounded(length, 6)), &grid.unit);
            return Err(Error::input(format!("the plane {} = {at} {unit} misses the grid", AXES[normal]))
                .help(format!("give an `at` from {low} to {high} {unit}"))
                .parameter("at"));
        }
        let edges = [reach[across], reach[up]];
        let counts = [across, up].map(|k| {
            // Samples fall between a skewed grid's nodes, so it takes more of them.
            let step = if grid.spacing().is_some() { lengths[k] } else { shortest / 3.0 };
            ((reach[k][1] - reach[k][0]) / step + 1.5).clamp(2.0, MOST_SAMPLES as f64) as usize
        });
        let value = |sample: usize| {
            let mut place = [at; 3];
            for (side, index) in [sample / counts[1], sample % counts[1]].into_iter().enumerate() {
                let [from, to] = edges[side];
                place[axes[side]] = from + (to - from) * index as f64 / (counts[side] - 1) as f64;
            }
            self.sample(map, place)
        };
        Ok(Plane { axes, at, edges, counts, values: (0..counts[0] * counts[1]).map(value).collect() })
    }
}

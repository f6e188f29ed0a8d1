//! The periodic cell. Any subset of its three axes may repeat.

use std::array::from_fn;

use consort_sdk::{Error, Result};

use crate::geometry::{Bounds, Point, add_scaled, cross, dot, length};

#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    /// A periodic axis is the cell's vector. An open one is a unit vector across the periodic ones.
    pub axes: [Point; 3],
    /// A position's coordinate along an axis is its product with that axis's dual.
    pub duals: [Point; 3],
    pub periodic: [bool; 3],
}

const UNIT: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

impl Cell {
    pub const OPEN: Self = Self { axes: UNIT, duals: UNIT, periodic: [false; 3] };

    pub fn new(vectors: [Point; 3], periodic: [bool; 3]) -> Result<Self> {
        let mut axes = vectors;
        let mut spanned: Vec<Point> = Vec::new();
        let across = |vector: Point, spanned: &[Point]| {
            spanned.iter().fold(vector, |rest, &unit| add_scaled(rest, -dot(rest, unit), unit))
        };
        for k in (0..3).filter(|&k| periodic[k]).chain((0..3).filter(|&k| !periodic[k])) {
            // An open axis is its own Cartesian one where that is usable, which keeps a box's axes aligned.
            let mut free = (0..3).map(|turn| across(UNIT[(k + turn) % 3], &spanned));
            let rest = if periodic[k] {
                across(vectors[k], &spanned)
            } else {
                free.find(|&rest| length(rest) > 0.5).unwrap_or_default()
            };
            if periodic[k]
                && !(length(rest) > 1e-2 && length(rest) > 0.05 * length(vectors[k]) && length(rest) < 1e9)
            {
                return Err(Error::input("the cell is flat, or nearly so, along a periodic axis")
                    .help("give three lengths or three vectors; each periodic one must stand clear of the others")
                    .parameter("cell"));
            }
            spanned.push(rest.map(|part| part / length(rest)));
            if !periodic[k] {
                axes[k] = spanned[spanned.len() - 1];
            }
        }
        // Angles of 90° leave rounding where zeros belong.
        let axes =
            axes.map(|axis| axis.map(|part| if part.abs() < 1e-13 * length(axis) { 0.0 } else { part }));
        let volume = dot(axes[0], cross(axes[1], axes[2]));
        Ok(Self {
            axes,
            duals: from_fn(|k| cross(axes[(k + 1) % 3], axes[(k + 2) % 3]).map(|part| part / volume)),
            periodic,
        })
    }

    pub fn periodic_axes(&self) -> usize {
        self.periodic.iter().filter(|&&periodic| periodic).count()
    }

    pub fn is_open(&self) -> bool {
        self.periodic_axes() == 0
    }

    /// Whether its axes are x, y and z.
    pub fn is_aligned(&self) -> bool {
        (0..3).all(|k| (0..3).all(|j| if j == k { self.axes[k][j] > 0.0 } else { self.axes[k][j] == 0.0 }))
    }

    pub fn is_orthogonal(&self) -> bool {
        (0..3).all(|k| {
            dot(self.axes[k], self.axes[(k + 1) % 3]).abs()
                < 1e-13 * length(self.axes[k]) * length(self.axes[(k + 1) % 3])
        })
    }

    /// The distance between its faces across an axis.
    pub fn width(&self, k: usize) -> f64 {
        1.0 / length(self.duals[k])
    }

    /// The length, area or volume that repeats.
    pub fn measure(&self) -> f64 {
        dot(self.axes[0], cross(self.axes[1], self.axes[2])).abs()
    }

    pub fn position(&self, coordinates: Point) -> Point {
        (0..3).fold([0.0; 3], |sum, k| add_scaled(sum, coordinates[k], self.axes[k]))
    }

    /// A box in space as one in coordinates.
    pub fn span(&self, bounds: Bounds) -> Bounds {
        bounds.projected(&self.duals, [0.0; 3])
    }

    /// The image of an arm that lies in the cell centred on zero.
    pub fn reduce(&self, arm: Point) -> Point {
        (0..3)
            .filter(|&k| self.periodic[k])
            .fold(arm, |rest, k| add_scaled(rest, -dot(arm, self.duals[k]).round_ties_even(), self.axes[k]))
    }

    /// How many cells to either side can bring a reduced arm within `reach`.
    pub fn shells(&self, reach: f64) -> [i64; 3] {
        from_fn(|k| if self.periodic[k] { (reach / self.width(k) - 0.5).ceil().max(0.0) as i64 } else { 0 })
    }

    /// The shifts to those cells.
    pub fn shifts(&self, reach: f64) -> impl Iterator<Item = Point> + Clone {
        let [a, b, c] = self.shells(reach);
        let indices =
            (-a..=a).flat_map(move |i| (-b..=b).flat_map(move |j| (-c..=c).map(move |k| [i, j, k])));
        indices.map(|index| self.position(index.map(|n| n as f64)))
    }

    /// Every image of an arm that is shorter than `reach`.
    pub fn images(&self, arm: Point, reach: f64) -> impl Iterator<Item = Point> {
        let reduced = self.reduce(arm);
        self.shifts(reach)
            .map(move |shift| add_scaled(reduced, 1.0, shift))
            .filter(move |&image| dot(image, image) < reach * reach)
    }
}

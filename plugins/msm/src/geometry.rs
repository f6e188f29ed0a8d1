//! Where things lie. The `repr(C)` structs mirror those in `kernels/msm/geometry.cuh`.

use std::array::from_fn;
use std::ops::Range;

use consort_sdk::bytemuck::{Pod, Zeroable};

pub type Point = [f64; 3];

#[inline(always)]
pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Point, b: Point) -> Point {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

pub fn length(vector: Point) -> f64 {
    dot(vector, vector).sqrt()
}

/// `start + amount · along`.
#[inline(always)]
pub fn add_scaled(start: Point, amount: f64, along: Point) -> Point {
    [start[0] + amount * along[0], start[1] + amount * along[1], start[2] + amount * along[2]]
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    pub fn of(points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self { low: point, high: point }))
    }

    pub fn union(self, other: Self) -> Self {
        let (least, greatest) =
            (|a: f64, b: f64| if b < a { b } else { a }, |a: f64, b: f64| if b > a { b } else { a });
        Self {
            low: from_fn(|k| least(self.low[k], other.low[k])),
            high: from_fn(|k| greatest(self.high[k], other.high[k])),
        }
    }

    pub fn grown(self, margin: f64) -> Self {
        Self { low: self.low.map(|low| low - margin), high: self.high.map(|high| high + margin) }
    }

    pub fn contains(&self, other: &Self) -> bool {
        (0..3).all(|k| self.low[k] <= other.low[k] && other.high[k] <= self.high[k])
    }

    pub fn centre(&self) -> Point {
        from_fn(|k| 0.5 * (self.low[k] + self.high[k]))
    }

    pub fn extent(&self) -> Point {
        from_fn(|k| self.high[k] - self.low[k])
    }

    /// The box around its points' products with three `duals`, measured from `origin`.
    #[inline(always)]
    pub fn projected(&self, duals: &[Point; 3], origin: Point) -> Self {
        let (centre, extent) = (add_scaled(self.centre(), -1.0, origin), self.extent());
        let edge = |side: f64| duals.map(|dual| dot(dual, centre) + side * dot(dual.map(f64::abs), extent));
        Self { low: edge(-0.5), high: edge(0.5) }
    }

    pub fn longest_side(&self) -> f64 {
        self.extent().into_iter().fold(0.0, f64::max)
    }
}

/// Node coordinates: steps of the finest lattice, from its origin.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Frame {
    pub origin: Point,
    /// A node coordinate is the product of one of these with the arm from the origin.
    pub duals: [Point; 3],
    /// Their lengths.
    pub nodes_per_length: Point,
    /// The nodes in each axis's period, and its vector; zeros for an open axis.
    pub periods: Point,
    pub wraps: [Point; 3],
}

impl Frame {
    #[inline(always)]
    pub fn nodes(&self, position: Point) -> Point {
        let arm = add_scaled(position, -1.0, self.origin);
        [dot(self.duals[0], arm), dot(self.duals[1], arm), dot(self.duals[2], arm)]
    }

    /// The image of a position in the cell at the origin.
    #[inline(always)]
    pub fn wrap(&self, position: Point) -> Point {
        if self.periods == [0.0; 3] {
            return position;
        }
        let nodes = self.nodes(position);
        let back = self.shift(from_fn(|k| {
            if self.periods[k] > 0.0 { (nodes[k] / self.periods[k]).floor() } else { 0.0 }
        }));
        add_scaled(position, -1.0, back)
    }

    /// From that cell to another.
    #[inline(always)]
    pub fn shift(&self, cells: Point) -> Point {
        add_scaled(
            add_scaled(self.wraps[0].map(|part| part * cells[0]), cells[1], self.wraps[1]),
            cells[2],
            self.wraps[2],
        )
    }

    /// A box of node coordinates around all that is within `reach` of a box in space.
    #[inline(always)]
    pub fn node_box(&self, bounds: Bounds, reach: f64) -> Bounds {
        let Bounds { low, high } = bounds.projected(&self.duals, self.origin);
        Bounds {
            low: add_scaled(low, -reach, self.nodes_per_length),
            high: add_scaled(high, reach, self.nodes_per_length),
        }
    }

    /// The field, from a potential's slopes in node coordinates.
    #[inline(always)]
    pub fn field(&self, slopes: Point) -> Point {
        (0..3).fold([0.0; 3], |sum, k| add_scaled(sum, -slopes[k], self.duals[k]))
    }
}

/// The boxes into which positions are sorted, with z fastest.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Cells {
    pub per_node: Point,
    pub counts: [i32; 3],
    pub unused: i32,
}

impl Cells {
    pub fn count(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).product()
    }

    #[inline(always)]
    pub fn key(&self, nodes: Point) -> u32 {
        (0..3).fold(0, |key, k| {
            key * self.counts[k] + ((nodes[k] * self.per_node[k]) as i32).clamp(0, self.counts[k] - 1)
        }) as u32
    }

    /// The runs of cells along z that a box of node coordinates touches, each with the shift to its image.
    #[inline(always)]
    pub fn runs<'a>(&'a self, frame: &'a Frame, nodes: Bounds) -> Runs<'a> {
        let cells = |k: usize| {
            let [from, to] =
                [nodes.low[k], nodes.high[k]].map(|node| (node * self.per_node[k]).floor() as i64);
            if frame.periods[k] > 0.0 {
                from..to + 1
            } else {
                from.max(0)..(to + 1).min(self.counts[k].into())
            }
        };
        let ranges: [Range<i64>; 3] = from_fn(cells);
        let first_x = if ranges.iter().any(Range::is_empty) { ranges[0].end } else { ranges[0].start };
        Runs {
            frame,
            counts: self.counts.map(i64::from),
            next: [first_x, ranges[1].start, ranges[2].start],
            ranges,
        }
    }
}

pub struct Runs<'a> {
    frame: &'a Frame,
    counts: [i64; 3],
    ranges: [Range<i64>; 3],
    next: [i64; 3],
}

impl Iterator for Runs<'_> {
    type Item = (Range<usize>, Point);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (here, [xs, ys, zs]) = (self.next, &self.ranges);
        if here[0] >= xs.end {
            return None;
        }
        // Most runs lie in the cell itself, and need no division.
        let image: [i64; 3] = from_fn(|k| {
            if (0..self.counts[k]).contains(&here[k]) { 0 } else { here[k].div_euclid(self.counts[k]) }
        });
        let [x, y, z]: [i64; 3] = from_fn(|k| here[k] - image[k] * self.counts[k]);
        let length = (zs.end - here[2]).min(self.counts[2] - z);
        self.next = match here {
            [x, y, z] if z + length < zs.end => [x, y, z + length],
            [x, y, _] if y + 1 < ys.end => [x, y + 1, zs.start],
            [x, ..] => [x + 1, ys.start, zs.start],
        };
        let first = ((x * self.counts[1] + y) * self.counts[2] + z) as usize;
        Some((
            first..first + length as usize,
            if image == [0; 3] { [0.0; 3] } else { self.frame.shift(image.map(|n| n as f64)) },
        ))
    }
}

/// One lattice. Its node `n` along an axis lies at node coordinate `(first + n) · 2^level`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Level {
    pub first: [i32; 3],
    pub counts: [i32; 3],
    /// Where it starts in the array of all levels.
    pub offset: u32,
}

impl Level {
    pub fn shape(&self) -> [usize; 3] {
        self.counts.map(|count| count as usize)
    }

    pub fn nodes(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.nodes()
    }
}

/// A map's points, with z fastest.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct MapShape {
    pub origin: Point,
    pub spacing: Point,
    pub counts: [i32; 3],
    pub unused: i32,
}

/// The points along each side of a map's tiles.
pub const TILE: usize = 8;

impl MapShape {
    pub fn shape(&self) -> [usize; 3] {
        self.counts.map(|count| count as usize)
    }

    pub fn widest_spacing(&self) -> f64 {
        self.spacing.into_iter().fold(0.0, f64::max)
    }

    pub fn tiles(&self) -> [usize; 3] {
        self.shape().map(|count| count.div_ceil(TILE))
    }

    #[inline(always)]
    pub fn at(&self, index: [f64; 3]) -> Point {
        from_fn(|k| self.origin[k] + index[k] * self.spacing[k])
    }

    pub fn position(&self, index: usize) -> Point {
        self.at(unflatten(index, self.shape()).map(|n| n as f64))
    }
}

pub fn unflatten(index: usize, [_, ny, nz]: [usize; 3]) -> [usize; 3] {
    [index / nz / ny, index / nz % ny, index % nz]
}

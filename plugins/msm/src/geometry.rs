//! Where things lie. The `repr(C)` structs mirror those in `kernels/msm/geometry.cuh`.

use std::array::from_fn;
use std::ops::Range;

use consort_sdk::bytemuck::{Pod, Zeroable};

pub type Point = [f64; 3];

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
    pub nodes_per_length: Point,
}

impl Frame {
    #[inline(always)]
    pub fn nodes(&self, position: Point) -> Point {
        from_fn(|k| (position[k] - self.origin[k]) * self.nodes_per_length[k])
    }

    /// A box in space as one in node coordinates.
    #[inline(always)]
    pub fn node_box(&self, bounds: Bounds) -> Bounds {
        Bounds { low: self.nodes(bounds.low), high: self.nodes(bounds.high) }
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

    /// The runs of cells along z that a box of node coordinates touches.
    #[inline(always)]
    pub fn runs(&self, nodes: Bounds) -> impl Iterator<Item = Range<usize>> + use<> {
        let cell =
            |k: usize, node: f64| (node * self.per_node[k]).clamp(0.0, f64::from(self.counts[k])) as usize;
        let [xs, ys, zs]: [Range<usize>; 3] =
            from_fn(|k| cell(k, nodes.low[k])..cell(k, nodes.high[k] + 1.0 / self.per_node[k]));
        let [_, ny, nz] = self.counts.map(|count| count as usize);
        xs.flat_map(move |x| ys.clone().map(move |y| (x * ny + y) * nz))
            .map(move |column| column + zs.start..column + zs.end)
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

    pub fn len(&self) -> usize {
        self.shape().into_iter().fold(1, usize::saturating_mul)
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

    pub fn bounds(&self) -> Bounds {
        Bounds { low: self.origin, high: self.at(self.counts.map(|count| f64::from(count - 1))) }
    }
}

pub fn unflatten(index: usize, [_, ny, nz]: [usize; 3]) -> [usize; 3] {
    [index / nz / ny, index / nz % ny, index % nz]
}

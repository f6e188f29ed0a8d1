//! The tables that a hierarchy needs, built in double precision.

use std::array::from_fn;

use consort_sdk::simd::Real;

use crate::geometry::{MapShape, TILE, unflatten};
use crate::lattice::Hierarchy;
use crate::spline;

/// A kernel on a lattice, for the offsets from zero up. It is even along each axis.
pub struct Octant {
    shape: [usize; 3],
    values: Vec<f64>,
}

impl Octant {
    pub fn at(&self, offset: [i32; 3]) -> f64 {
        let [i, j, k] = offset.map(|offset| offset.unsigned_abs() as usize);
        self.values[(i * self.shape[1] + j) * self.shape[2] + k]
    }

    /// Samples `kernel` of the squared distance on `sampled` nodes, filters it, and keeps `kept`.
    fn new(
        hierarchy: &Hierarchy,
        level: usize,
        sampled: [usize; 3],
        kept: [usize; 3],
        kernel: impl Fn(f64) -> f64,
    ) -> Self {
        let step = hierarchy.spacing * f64::from(1 << level);
        let sample =
            |index| kernel(unflatten(index, sampled).iter().map(|&n| (n as f64 * step).powi(2)).sum());
        let samples = Self { shape: sampled, values: (0..sampled.iter().product()).map(sample).collect() };
        let filter = spline::prefilter(hierarchy.scheme.order);
        (0..3).fold(samples, |table, axis| table.filtered(axis, &filter, kept[axis]))
    }

    fn filtered(&self, axis: usize, filter: &[f64], kept: usize) -> Self {
        let mut shape = self.shape;
        let (count, inner) =
            (std::mem::replace(&mut shape[axis], kept), self.shape[axis + 1..].iter().product::<usize>());
        let tap = |distance: usize| filter.get(distance).copied().unwrap_or(0.0);
        let mut values = vec![0.0; shape.iter().product()];
        for (line, out) in values.chunks_mut(inner).enumerate() {
            let (outer, n) = (line / kept, line % kept);
            for (m, from) in self.values[outer * count * inner..].chunks(inner).take(count).enumerate() {
                let weight = tap(n.abs_diff(m)) + if m > 0 { tap(n + m) } else { 0.0 };
                out.iter_mut().zip(from).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Self { shape, values }
    }
}

/// What a level below the top adds: its softened kernel less the next level's, which ends at twice its cutoff.
pub fn stencil(hierarchy: &Hierarchy, level: usize) -> Octant {
    let (own, next, cube) =
        (hierarchy.softened(level), hierarchy.softened(level + 1), [hierarchy.radius + 1; 3]);
    Octant::new(hierarchy, level, cube, cube, |squared| own.value(squared) - next.value(squared))
}

/// All that is left at the top, which has no end.
pub fn top(hierarchy: &Hierarchy) -> Octant {
    let (level, shape) = (hierarchy.levels.len() - 1, hierarchy.top().shape());
    let softened = hierarchy.softened(level);
    Octant::new(hierarchy, level, shape.map(|count| count + 5 * hierarchy.scheme.order), shape, |squared| {
        softened.value(squared)
    })
}

/// The stencils as the fast paths take them: `[level][j][k][i]`, with `i` padded to a multiple of
/// four. Those paths add each offset's mirror image, so entries with `j` or `k` zero are halved.
pub fn folded_stencils<T: Real>(hierarchy: &Hierarchy) -> Vec<T> {
    let width = hierarchy.radius + 1;
    let shape = [width, width, width.next_multiple_of(4)];
    let share = |offset: usize| if offset == 0 { 0.5 } else { 1.0 };
    let of_level = |level| {
        let stencil = stencil(hierarchy, level);
        (0..shape.iter().product()).map(move |index| match unflatten(index, shape) {
            [j, k, i] if i < width => {
                T::from_f64(stencil.at([i, j, k].map(|n| n as i32)) * share(j) * share(k))
            }
            _ => T::default(),
        })
    };
    (0..hierarchy.levels.len() - 1).flat_map(of_level).collect()
}

/// The top's kernel at every offset from 1 − count to count − 1.
pub fn unfolded_top<T: Real>(hierarchy: &Hierarchy) -> Vec<T> {
    let (table, counts) = (top(hierarchy), hierarchy.top().counts);
    let shape = counts.map(|count| 2 * count as usize - 1);
    let entry = |index| T::from_f64(table.at(from_fn(|k| unflatten(index, shape)[k] as i32 + 1 - counts[k])));
    (0..shape.iter().product()).map(entry).collect()
}

/// How each tile's points follow from the finest lattice, for the tiles along x, then y, then z.
pub struct Interpolation<T> {
    /// The nodes that a tile draws on along one axis.
    pub span: usize,
    pub nodes: Vec<i32>,
    /// Each of those nodes' weight at the tile's points.
    pub weights: Vec<[T; TILE]>,
}

impl<T: Real> Interpolation<T> {
    pub fn new(hierarchy: &Hierarchy, map: &MapShape) -> Self {
        let (order, level) = (hierarchy.scheme.order, hierarchy.levels[0]);
        let widest = map.widest_spacing() / hierarchy.spacing;
        let span = ((TILE - 1) as f64 * widest + 1e-6).ceil() as usize + order;
        let (mut nodes, mut weights) = (Vec::new(), Vec::new());
        for axis in 0..3 {
            for tile in 0..map.tiles()[axis] {
                let points: [f64; TILE] =
                    from_fn(|n| hierarchy.frame.nodes(map.at([(TILE * tile + n) as f64; 3]))[axis]);
                for node in (spline::first_node(order, points[0])..).take(span) {
                    // Only points past the map's end reach past the lattice's.
                    nodes.push((node - level.first[axis]).min(level.counts[axis] - 1));
                    weights
                        .push(points.map(|point| T::from_f64(spline::value(order, point - f64::from(node)))));
                }
            }
        }
        Self { span, nodes, weights }
    }
}

/// The map with its one-node axes as finely spaced as the others, which moves no point and keeps tiles small.
pub fn tiled(map: MapShape) -> MapShape {
    let finest = map.spacing.into_iter().fold(f64::INFINITY, f64::min);
    MapShape { spacing: from_fn(|k| if map.counts[k] == 1 { finest } else { map.spacing[k] }), ..map }
}

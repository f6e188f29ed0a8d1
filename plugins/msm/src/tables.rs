//! The tables that a hierarchy needs, built in double precision.

use std::array::from_fn;
use std::ops::Range;

use consort_sdk::simd::Real;
use consort_sdk::{Host, Result};

use crate::cell::Cell;
use crate::ewald::{Ewald, Split};
use crate::geometry::{Bounds, MapShape, Point, TILE, dot, unflatten};
use crate::interaction::{Interaction, Shape};
use crate::lattice::Hierarchy;
use crate::spline;

/// A kernel on a lattice, by offset. One that is even along each axis keeps only those from zero up.
pub struct Table {
    even: bool,
    offsets: [Range<i32>; 3],
    values: Vec<f64>,
}

/// How a table is made along one axis.
#[derive(Clone, Copy)]
enum Extent {
    /// Sampled this far to either side.
    Line(i32),
    /// Sampled once round a period.
    Circle(i32),
}

impl Table {
    pub fn at(&self, offset: [i32; 3]) -> f64 {
        let place = |k: usize| {
            ((if self.even { offset[k].abs() } else { offset[k] }) - self.offsets[k].start) as usize
        };
        self.values[(place(0) * self.offsets[1].len() + place(1)) * self.offsets[2].len() + place(2)]
    }

    /// Samples `kernel` of the arm, filters it, and keeps the offsets up to `kept`.
    fn new(
        host: &Host,
        hierarchy: &Hierarchy,
        level: usize,
        extents: [Extent; 3],
        kept: [i32; 3],
        kernel: impl Fn(Point) -> f64 + Sync,
    ) -> Self {
        let (even, step) = (hierarchy.cell.is_orthogonal(), hierarchy.steps[level]);
        let offsets = extents.map(|extent| match extent {
            Extent::Line(reach) => (if even { 0 } else { -reach })..reach + 1,
            Extent::Circle(period) => 0..if even { period / 2 + 1 } else { period },
        });
        let shape = offsets.clone().map(|range| range.len());
        let mut values = vec![0.0; shape.iter().product()];
        host.parallel_each(values.chunks_mut(shape[1] * shape[2]), |x, plane| {
            for (index, value) in plane.iter_mut().enumerate() {
                let node = [x, index / shape[2], index % shape[2]];
                *value = kernel(
                    hierarchy
                        .cell
                        .position(from_fn(|k| f64::from(offsets[k].start + node[k] as i32) * step[k])),
                );
            }
        });
        let filter = spline::prefilter(hierarchy.scheme.order);
        (0..3).fold(Self { even, offsets, values }, |table, axis| {
            table.filtered(axis, &filter, extents[axis], kept[axis])
        })
    }

    fn filtered(&self, axis: usize, filter: &[f64], extent: Extent, kept: i32) -> Self {
        let mut offsets = self.offsets.clone();
        let sampled = std::mem::replace(&mut offsets[axis], (if self.even { 0 } else { -kept })..kept + 1);
        // Each kept offset's weight for each sample.
        let row = |offset: i32| {
            let mut row = vec![0.0; sampled.len()];
            for distance in 1 - filter.len() as i32..filter.len() as i32 {
                let sample = match extent {
                    Extent::Circle(period) if self.even => {
                        (offset + distance).rem_euclid(period).min((-offset - distance).rem_euclid(period))
                    }
                    Extent::Circle(period) => (offset + distance).rem_euclid(period),
                    Extent::Line(_) if self.even => (offset + distance).abs(),
                    Extent::Line(_) => offset + distance,
                };
                if sampled.contains(&sample) {
                    row[(sample - sampled.start) as usize] += filter[distance.unsigned_abs() as usize];
                }
            }
            row
        };
        let rows: Vec<_> = offsets[axis].clone().map(row).collect();
        let inner: usize = offsets[axis + 1..].iter().map(Range::len).product();
        let mut values = vec![0.0; offsets.iter().map(Range::len).product()];
        for (line, out) in values.chunks_mut(inner).enumerate() {
            for (weight, from) in rows[line % rows.len()]
                .iter()
                .zip(self.values[line / rows.len() * sampled.len() * inner..].chunks(inner))
            {
                out.iter_mut().zip(from).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Self { even: self.even, offsets, values }
    }
}

/// What a level below the top adds: its softened kernel less the next level's, which ends at twice its cutoff.
/// On a period no longer than the stencil, images are folded onto the half period to either side.
pub fn stencil(host: &Host, hierarchy: &Hierarchy, level: usize) -> Table {
    let (own, next, radius) =
        (hierarchy.softened(level), hierarchy.softened(level + 1), hierarchy.radius as i32);
    let counts = hierarchy.levels[level].counts;
    let folded = Cell {
        periodic: from_fn(|k| hierarchy.cell.periodic[k] && counts[k] <= 2 * radius + 1),
        ..hierarchy.cell
    };
    let extents =
        from_fn(|k| if folded.periodic[k] { Extent::Circle(counts[k]) } else { Extent::Line(radius) });
    let kernel = |arm| {
        folded
            .images(arm, next.cutoff)
            .map(|image| own.value(dot(image, image)) - next.value(dot(image, image)))
            .sum()
    };
    let mut table = Table::new(host, hierarchy, level, extents, [radius; 3], kernel);
    let shape = table.offsets.clone().map(|range| range.len());
    for (index, value) in table.values.iter_mut().enumerate() {
        for k in (0..3).filter(|&k| folded.periodic[k]) {
            let twice = 2 * (table.offsets[k].start + unflatten(index, shape)[k] as i32).abs();
            *value *= if twice == counts[k] { 0.5 } else { f64::from(twice < counts[k]) };
        }
    }
    table
}

/// All that is left at the top, which has no end: with periodic axes, the Ewald sum less what the levels below add.
pub fn top(host: &Host, hierarchy: &Hierarchy) -> Result<Table> {
    let (level, counts, cell) = (hierarchy.levels.len() - 1, hierarchy.top().counts, hierarchy.cell);
    let reach = counts.map(|count| count + 5 * hierarchy.scheme.order as i32);
    let extents =
        from_fn(|k| if cell.periodic[k] { Extent::Circle(counts[k]) } else { Extent::Line(reach[k]) });
    let (softened, kept) = (hierarchy.softened(level), counts.map(|count| count - 1));
    if cell.is_open() {
        return Ok(Table::new(host, hierarchy, level, extents, kept, |arm| softened.value(dot(arm, arm))));
    }
    let points = Interaction { shape: Shape::Point, ..hierarchy.interaction };
    let farthest = cell.position(from_fn(|k| {
        if cell.periodic[k] { 0.0 } else { f64::from(reach[k]) * hierarchy.steps[level][k] }
    }));
    let ewald = Ewald::new(Split::new(
        points,
        cell,
        Bounds::of([[0.0; 3], farthest]),
        1,
        1000,
        1e-4 * hierarchy.scheme.error,
    ))?;
    let smooth = ewald.split.smooth_series();
    let below = |arm| {
        cell.images(arm, softened.cutoff)
            .map(|image| points.shaped(dot(image, image), true)[0] - softened.value(dot(image, image)))
            .sum::<f64>()
    };
    Ok(Table::new(host, hierarchy, level, extents, kept, |arm| {
        ewald.pair(&smooth, arm, true)[0] - below(arm)
    }))
}

/// The shape of one level's stencil in [`stencils`].
pub fn stencil_shape(hierarchy: &Hierarchy) -> [usize; 3] {
    let width = if hierarchy.cell.is_orthogonal() { hierarchy.radius + 1 } else { 2 * hierarchy.radius + 1 };
    [width, width, width.next_multiple_of(4)]
}

/// The stencils as the fast paths take them, with the last axis padded to a multiple of four.
///
/// An even stencil's axes are in the given `order`. Those paths add each offset's mirror image along
/// the first two, so entries at zero there are halved. A skewed one has every offset, by x, y and z.
pub fn stencils<T: Real>(host: &Host, hierarchy: &Hierarchy, order: [usize; 3]) -> Vec<T> {
    let shape = stencil_shape(hierarchy);
    let of_level = |level| {
        let stencil = stencil(host, hierarchy, level);
        (0..shape.iter().product()).map(move |index| {
            let (place, mut offset) = (unflatten(index, shape), [0; 3]);
            (0..3).for_each(|k| offset[order[k]] = place[k] as i32);
            T::from_f64(match stencil.even {
                _ if place[2] >= shape[0] => 0.0,
                true => {
                    stencil.at(offset)
                        * place[..2].iter().map(|&n| if n == 0 { 0.5 } else { 1.0 }).product::<f64>()
                }
                false => stencil.at(place.map(|n| n as i32 - hierarchy.radius as i32)),
            })
        })
    };
    (0..hierarchy.levels.len() - 1).flat_map(of_level).collect()
}

/// The top's kernel at every offset from 1 − count to count − 1.
pub fn unfolded_top<T: Real>(host: &Host, hierarchy: &Hierarchy) -> Result<Vec<T>> {
    let (table, counts) = (top(host, hierarchy)?, hierarchy.top().counts);
    let shape = counts.map(|count| 2 * count as usize - 1);
    let entry = |index| T::from_f64(table.at(from_fn(|k| unflatten(index, shape)[k] as i32 + 1 - counts[k])));
    Ok((0..shape.iter().product()).map(entry).collect())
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
    /// The cell must be aligned with the map.
    pub fn new(hierarchy: &Hierarchy, map: &MapShape) -> Self {
        let (order, level) = (hierarchy.scheme.order, hierarchy.levels[0]);
        let under = |k: usize| {
            ((TILE - 1) as f64 * map.spacing[k] * hierarchy.frame.nodes_per_length[k] + 1e-6).ceil() as usize
                + order
        };
        // Round a short period, the same nodes come again.
        let spans: [usize; 3] =
            from_fn(|k| if hierarchy.cell.periodic[k] { under(k).min(level.shape()[k]) } else { under(k) });
        let span = spans.into_iter().fold(0, usize::max);
        let (mut nodes, mut weights) = (Vec::new(), Vec::new());
        for axis in 0..3 {
            for tile in 0..map.tiles()[axis] {
                let points: [f64; TILE] =
                    from_fn(|n| hierarchy.frame.nodes(map.at([(TILE * tile + n) as f64; 3]))[axis]);
                let period = hierarchy.frame.periods[axis];
                let whole = if period > 0.0 { (points[0] / period).floor() * period } else { 0.0 };
                let (first, mut own) =
                    (spline::first_node(order, points[0] - whole), vec![[0.0; TILE]; span]);
                for (slot, node) in (first..).take(under(axis)).enumerate() {
                    (0..TILE).for_each(|n| {
                        own[slot % spans[axis]][n] +=
                            spline::value(order, points[n] - whole - f64::from(node))
                    });
                }
                // Only points past the map's end reach past an open lattice's.
                nodes.extend(
                    (first..)
                        .take(span)
                        .map(|node| hierarchy.index(0, axis, node).min(level.counts[axis] - 1)),
                );
                weights.extend(own.into_iter().map(|row| row.map(T::from_f64)));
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

//! The lengths and areas that two supports' cells share.

use consort_sdk::{Centring, Error, Grid, Result};
use rayon::prelude::*;

use super::{Frame, Mesh};
use crate::Elements;

/// Cells that share less than this much of the smaller only touch.
const TOUCH: f64 = 1e-11;
const MOST_IMAGES: f64 = 3e7;

pub(super) struct Shared {
    /// The source's, along which its cells are counted.
    pub axis: usize,
    /// A target's cell and a source's, and what they share.
    pub terms: Vec<([u32; 2], f64)>,
    /// Each cell's own size.
    pub sources: Vec<f64>,
    pub targets: Vec<f64>,
}

impl Shared {
    pub fn transposed(mut self, axis: usize) -> Self {
        self.terms.iter_mut().for_each(|term| term.0.reverse());
        Self { axis, terms: self.terms, sources: self.targets, targets: self.sources }
    }
}

/// A cell's ends along an axis, in steps from the first element. A grid of nodes stops at its last ones.
fn ends(grid: &Grid, axis: usize, index: i64) -> [f64; 2] {
    let stops = grid.centring == Centring::Node && !grid.periodic[axis] && grid.counts[axis] > 1;
    [-0.5, 0.5]
        .map(|by| index as f64 + by)
        .map(|end| if stops { end.clamp(0.0, grid.counts[axis] as f64 - 1.0) } else { end })
}

fn lengths(grid: &Grid, axis: usize) -> Vec<f64> {
    (0..grid.counts[axis] as i64).map(|index| ends(grid, axis, index)).map(|[low, high]| high - low).collect()
}

/// The cells that a stretch meets, with their ends. On an axis that `wraps`, those are their images'.
fn met(
    grid: &Grid,
    axis: usize,
    [low, high]: [f64; 2],
    wraps: bool,
) -> impl Iterator<Item = (u32, [f64; 2])> {
    let (count, [first, last]) = (grid.counts[axis] as i64, [low, high].map(|end| end.round() as i64));
    let range = if wraps && grid.periodic[axis] { first..=last } else { first.max(0)..=last.min(count - 1) };
    range.map(move |index| (index.rem_euclid(count) as u32, ends(grid, axis, index)))
}

/// The cells of `grid` along an axis, as sources, against those of `other` along the one that `frame` takes there.
fn against(grid: &Grid, other: &Grid, frame: Frame, own: usize) -> Shared {
    let axis = frame.axes[own];
    let (mut sources, mut terms) = (lengths(grid, axis), Vec::new());
    let steps = |end: f64| {
        (frame.carry(own, other.origin[own] + end * other.steps[own][own]) - grid.origin[axis])
            / grid.steps[axis][axis]
    };
    let stretches = (0..other.counts[own] as i64).map(|index| ends(other, own, index).map(steps));
    let stretches: Vec<_> = stretches.map(|[a, b]| [a.min(b), a.max(b)]).collect();
    let mut targets: Vec<_> = stretches.iter().map(|[low, high]| high - low).collect();
    // An axis of one element reaches everywhere.
    if sources.len() == 1 {
        (terms, sources) =
            ((0..).zip(&targets).map(|(row, &size)| ([row, 0], size)).collect(), vec![targets.iter().sum()]);
    } else if targets.len() == 1 {
        (terms, targets) = (
            (0..).zip(&sources).map(|(column, &size)| ([0, column], size)).collect(),
            vec![sources.iter().sum()],
        );
    } else {
        for (row, &[low, high]) in (0..).zip(&stretches) {
            let all = met(grid, axis, [low, high], true)
                .map(|(column, [a, b])| ([row, column], b.min(high) - a.max(low)));
            terms.extend(all.filter(|term| term.1 > TOUCH * (high - low).min(1.0)));
        }
    }
    Shared { axis, terms, sources, targets }
}

/// Refuses a periodic grid whose cells repeat far too often within the other support.
pub(super) fn check_images(from: &Elements, to: &Elements, frame: Frame) -> Result<()> {
    for (own, other, frame) in [(to, from, frame), (from, to, frame.inverse())] {
        let Some(grid) = own.grid()? else { continue };
        let (theirs, mut images) = (other.grid()?, 1.0);
        for k in (0..3).filter(|&k| grid.periodic[frame.axes[k]] && grid.counts[frame.axes[k]] > 1) {
            let length = match &theirs {
                Some(theirs) => {
                    theirs.counts[k] as f64 * theirs.steps[k][k] * f64::from(theirs.counts[k] > 1)
                }
                None => other.mesh()?.reach.get(k).map_or(0.0, |[low, high]| high - low),
            };
            let cells = (length * frame.scale / grid.steps[frame.axes[k]][frame.axes[k]]).abs().max(1.0);
            images = if theirs.is_some() { cells.max(images) } else { cells * images };
        }
        if images > MOST_IMAGES {
            return Err(Error::input(format!(
                "{} is periodic, and {images:.0e} of its cells lie across {}",
                own.title(),
                other.title()
            ))
            .help("check their units, or give frame: #{ scale }"));
        }
    }
    Ok(())
}

/// Along one of the target's axes. A periodic source repeats its levels, and a periodic target wraps its amounts.
pub(super) fn along(source: &Grid, target: &Grid, back: Frame, own: usize, is_amount: bool) -> Shared {
    match is_amount {
        true => against(target, source, back.inverse(), back.axes[own]).transposed(back.axes[own]),
        false => against(source, target, back, own),
    }
}

/// A grid's layers, as targets, over a mesh.
pub(super) fn layers(grid: &Grid) -> Shared {
    let targets = lengths(grid, 2);
    let terms = (0..).zip(&targets).map(|(row, &size)| ([row, 0], size)).collect();
    Shared { axis: 0, terms, sources: vec![targets.iter().sum()], targets }
}

/// A mesh's cells, as sources, and a grid's columns.
pub(super) fn in_plan(mesh: &Mesh, grid: &Grid, frame: Frame) -> Shared {
    let places = &mesh.nodes;
    let steps = |node: u32| {
        [0, 1].map(|k| (frame.carry(k, places[node as usize][k]) - grid.origin[k]) / grid.steps[k][k])
    };
    let [xs, ys] = [0, 1].map(|axis| lengths(grid, axis));
    let mut targets: Vec<_> = xs.iter().flat_map(|x| ys.iter().map(move |y| x * y)).collect();
    let mut sources = vec![0.0; mesh.count];
    mesh.triangles.iter().for_each(|(cell, nodes)| sources[*cell as usize] += area(&nodes.map(steps)));
    let pieces = |&(cell, nodes): &(u32, [u32; 3])| {
        let (corners, mut found) = (nodes.map(steps), Vec::new());
        let cut = |polygon: &[[f64; 2]], axis: usize| -> Vec<(u32, Vec<[f64; 2]>)> {
            let span = polygon
                .iter()
                .fold([f64::MAX, f64::MIN], |[low, high], own| [low.min(own[axis]), high.max(own[axis])]);
            match grid.counts[axis] {
                1 => vec![(0, polygon.to_vec())],
                _ => met(grid, axis, span, true)
                    .map(|(index, [low, high])| {
                        (index, clip(&clip(polygon, axis, low, 1.0), axis, high, -1.0))
                    })
                    .filter(|own| own.1.len() > 2)
                    .collect(),
            }
        };
        for (i, strip) in cut(&corners, 0) {
            found.extend(
                cut(&strip, 1)
                    .into_iter()
                    .map(|(j, piece)| ([i * grid.counts[1] as u32 + j, cell], area(&piece))),
            );
        }
        found.retain(|term| term.1 > TOUCH * area(&corners).min(1.0));
        found
    };
    let terms: Vec<([u32; 2], f64)> = mesh.triangles.par_iter().flat_map_iter(pieces).collect();
    if grid.counts[..2].contains(&1) {
        // Such columns have no end one way, so they are covered as far as the mesh reaches along the other.
        let axis = usize::from(grid.counts[1] > 1);
        let [a, b] =
            mesh.reach[axis].map(|end| (frame.carry(axis, end) - grid.origin[axis]) / grid.steps[axis][axis]);
        targets.fill(0.0);
        terms.iter().for_each(|(pair, size)| targets[pair[0] as usize] += size);
        for (index, size) in (0..).zip(&mut targets).filter(|_| grid.counts[axis] > 1 && !grid.periodic[axis])
        {
            let [low, high] = ends(grid, axis, index);
            *size *= (high - low) / (high.min(a.max(b)) - low.max(a.min(b))).max(TOUCH);
        }
    }
    Shared { axis: 2, terms, sources, targets }
}

/// Sutherland and Hodgman's: the part of a convex polygon on one `side` of a line across an axis.
fn clip(polygon: &[[f64; 2]], axis: usize, at: f64, side: f64) -> Vec<[f64; 2]> {
    let mut kept = Vec::with_capacity(polygon.len() + 1);
    for (&a, &b) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [from, to] = [a, b].map(|own| side * (own[axis] - at));
        kept.extend((from >= 0.0).then_some(a));
        if from * to < 0.0 {
            kept.push(
                [0, 1].map(|k| if k == axis { at } else { a[k] + (b[k] - a[k]) * (from / (from - to)) }),
            );
        }
    }
    kept
}

fn area(polygon: &[[f64; 2]]) -> f64 {
    let offset = |own: [f64; 2]| [own[0] - polygon[0][0], own[1] - polygon[0][1]];
    let twice = polygon
        .windows(2)
        .map(|pair| [offset(pair[0]), offset(pair[1])])
        .map(|[a, b]| a[0] * b[1] - a[1] * b[0]);
    0.5 * twice.sum::<f64>().abs()
}

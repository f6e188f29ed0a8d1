//! The hierarchy of lattices, and the cells, for given parameters and a given box.

use std::array::from_fn;

use consort_sdk::bytemuck::{Pod, Zeroable};

use crate::cell::Cell;
use crate::geometry::{Bounds, Cells, Frame, Level, Point, length};
use crate::interaction::Interaction;
use crate::kernel::Softened;
use crate::plan::Scheme;
use crate::spline::first_node;

/// A level this small is summed over all its pairs.
const TOP_NODES: usize = 4096;

/// A periodic axis has at most this many nodes times a power of two. It stops coarsening when its
/// count is odd, and every stencil then has room for its whole period.
const LARGEST_FACTOR: f64 = 14.0;

/// Scattered targets share a list of sources only within this many cells of one column.
pub const GROUP_CELLS: u32 = 12;

/// Within the top's cutoff. Every entry of every table visits them.
const MOST_IMAGES: f64 = 1e5;

/// Indices are 32 bits wide.
const MOST_NODES: f64 = 1.5e9;

#[derive(Clone)]
pub struct Hierarchy {
    pub scheme: Scheme,
    pub interaction: Interaction,
    pub cell: Cell,
    /// No step of the finest lattice is longer.
    pub spacing: f64,
    pub cutoff: f64,
    /// Of the stencils, in nodes.
    pub radius: usize,
    pub frame: Frame,
    /// Along open axes, atoms and targets may move from node coordinate zero to this.
    far_corner: Point,
    pub cells: Cells,
    /// From the finest to the top.
    pub levels: Vec<Level>,
    /// Each level's steps, in units of the cell's axes.
    pub steps: Vec<Point>,
}

/// A transfer between two levels along one axis. It mirrors the struct in `kernels/msm/transfer.cu`.
///
/// Both sides have the shape `[outer][count][inner]`. Coarse node m lies on fine node 2m + `shift`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Pass {
    pub outer: u32,
    pub inner: u32,
    pub fine: i32,
    pub coarse: i32,
    pub shift: i32,
    /// 1 on a periodic axis. There, equal counts mean a plain copy.
    pub wraps: i32,
}

impl Pass {
    pub fn fine_len(&self) -> usize {
        self.outer as usize * self.fine as usize * self.inner as usize
    }

    pub fn coarse_len(&self) -> usize {
        self.outer as usize * self.coarse as usize * self.inner as usize
    }

    pub fn is_copy(&self) -> bool {
        self.wraps == 1 && self.fine == self.coarse
    }

    /// The fine nodes under a coarse one, with their weights. `weights` are the spline's.
    pub fn under<'a>(&self, coarse: i32, weights: &'a [f64]) -> impl Iterator<Item = (i32, f64)> + use<'a> {
        let pass = *self;
        let (first, weights) = if pass.is_copy() {
            (coarse, &[1.0][..])
        } else {
            (2 * coarse + pass.shift - weights.len() as i32 / 2, weights)
        };
        let nodes =
            (first..).map(move |fine| if pass.wraps == 1 { fine.rem_euclid(pass.fine) } else { fine });
        nodes.zip(weights.iter().copied()).filter(move |(fine, _)| (0..pass.fine).contains(fine))
    }
}

/// The fewest nodes that a period may have, with steps no longer than `spacing`.
pub fn period_nodes(period: f64, spacing: f64) -> f64 {
    let least = period / spacing - 1e-9;
    let power = (least / LARGEST_FACTOR).log2().ceil().max(0.0).exp2();
    (least / power).ceil().max(1.0) * power
}

impl Hierarchy {
    /// None if the lattices would be too large to index, or far too coarse for the cell.
    /// `sites` is how many positions get sorted.
    pub fn new(
        scheme: Scheme,
        interaction: Interaction,
        cell: Cell,
        spacing: f64,
        bounds: Bounds,
        sites: usize,
    ) -> Option<Self> {
        // The slack keeps rounding from putting a position's last node off the lattice.
        let span = cell.span(bounds).grown(0.01 * spacing);
        let periods: Point =
            from_fn(|k| if cell.periodic[k] { period_nodes(length(cell.axes[k]), spacing) } else { 0.0 });
        let step: Point = from_fn(|k| if cell.periodic[k] { 1.0 / periods[k] } else { spacing });
        let far_corner: Point =
            from_fn(|k| if cell.periodic[k] { periods[k] } else { span.extent()[k] / spacing });
        if far_corner.iter().map(|nodes| nodes + scheme.order as f64 + 1.0).product::<f64>() > MOST_NODES {
            return None;
        }
        let duals: [Point; 3] = from_fn(|k| cell.duals[k].map(|part| part / step[k]));
        let frame = Frame {
            origin: cell.position(from_fn(|k| if cell.periodic[k] { 0.0 } else { span.low[k] })),
            duals,
            nodes_per_length: duals.map(length),
            periods,
            wraps: from_fn(|k| if cell.periodic[k] { cell.axes[k] } else { [0.0; 3] }),
        };
        let order = scheme.order as i32;
        let first = cell.periodic.map(|periodic| if periodic { 0 } else { first_node(scheme.order, 0.0) });
        let counts = from_fn(|k| far_corner[k] as i32 + if cell.periodic[k] { 0 } else { order });
        let (mut levels, mut steps) = (vec![Level { first, counts, offset: 0 }], vec![step]);
        while let Some(&fine) = levels.last().filter(|last| last.nodes() > TOP_NODES)
            && let Some(coarse) = coarser(&fine, cell.periodic, order / 2)
        {
            let step = steps[steps.len() - 1];
            steps.push(from_fn(|k| {
                if cell.periodic[k] { 1.0 / f64::from(coarse.counts[k]) } else { 2.0 * step[k] }
            }));
            levels.push(coarse);
        }
        let cutoff = scheme.ratio as f64 * spacing;
        let images =
            cell.shells(cutoff * f64::from(1 << (levels.len() - 1))).map(|shells| 2.0 * shells as f64 + 1.0);
        if images.iter().product::<f64>() > MOST_IMAGES {
            return None;
        }
        // A stencil ends at twice the cutoff, or half way round a period.
        let reach = |k: usize| {
            ((2.0 * cutoff * frame.nodes_per_length[k] - 1e-6).ceil() - 1.0).min(if cell.periodic[k] {
                (periods[k] / 2.0).floor()
            } else {
                f64::MAX
            })
        };
        let radius = (0..3).map(|k| reach(k) as usize).fold(2 * scheme.ratio - 1, usize::max);
        let cells = cells(scheme, cell.periodic, far_corner, sites);
        Some(Self {
            scheme,
            interaction,
            cell,
            spacing,
            cutoff,
            radius,
            frame,
            far_corner,
            cells,
            levels,
            steps,
        })
    }

    pub fn covers(&self, bounds: Bounds) -> bool {
        let nodes = self.frame.node_box(bounds, 0.005 * self.spacing);
        (0..3).all(|k| self.cell.periodic[k] || (nodes.low[k] >= 0.0 && nodes.high[k] <= self.far_corner[k]))
    }

    /// The smooth kernel that level `level` and those above it share.
    pub fn softened(&self, level: usize) -> Softened {
        Softened::new(self.interaction, self.cutoff * f64::from(1 << level), self.scheme.degree)
    }

    pub fn top(&self) -> Level {
        self.levels[self.levels.len() - 1]
    }

    /// The nodes of all levels.
    pub fn nodes(&self) -> usize {
        self.top().range().end
    }

    /// A node's index along an axis of a level, wrapped if the axis is periodic.
    #[inline(always)]
    pub fn index(&self, level: usize, axis: usize, node: i32) -> i32 {
        let Level { first, counts, .. } = &self.levels[level];
        if self.cell.periodic[axis] { node.rem_euclid(counts[axis]) } else { node - first[axis] }
    }

    /// From level `fine` to the next: along x, then y, then z.
    pub fn passes(&self, fine: usize) -> [Pass; 3] {
        let (fine, coarse) = (self.levels[fine], self.levels[fine + 1]);
        from_fn(|axis| Pass {
            outer: coarse.counts[..axis].iter().product::<i32>() as u32,
            inner: fine.counts[axis + 1..].iter().product::<i32>() as u32,
            fine: fine.counts[axis],
            coarse: coarse.counts[axis],
            shift: 2 * coarse.first[axis] - fine.first[axis],
            wraps: self.cell.periodic[axis].into(),
        })
    }

    /// The sizes of the two arrays between a transfer's three passes.
    pub fn scratch(&self) -> [usize; 2] {
        from_fn(|axis| {
            (0..self.levels.len() - 1).map(|fine| self.passes(fine)[axis].coarse_len()).max().unwrap_or(0)
        })
    }
}

/// Every coarse node whose spline reaches a fine one; none if that makes no fewer.
fn coarser(fine: &Level, periodic: [bool; 3], reach: i32) -> Option<Level> {
    let first = from_fn(|k| if periodic[k] { 0 } else { (fine.first[k] - reach + 1).div_euclid(2) });
    let counts = from_fn(|k| match periodic[k] {
        true => fine.counts[k] / (2 - fine.counts[k] % 2),
        false => (fine.first[k] + fine.counts[k] - 1 + reach).div_euclid(2) - first[k] + 1,
    });
    Some(Level { first, counts, offset: fine.range().end as u32 })
        .filter(|coarse| coarse.nodes() < fine.nodes())
}

/// Cells of three quarters of the cutoff, at most 4 nodes, and a third of that along z, where a run of
/// cells costs no more than one. Sparse systems get larger ones. They divide a period evenly.
fn cells(scheme: Scheme, periodic: [bool; 3], far_corner: Point, sites: usize) -> Cells {
    let mut edge = (0.75 * scheme.ratio as f64).min(4.0);
    loop {
        let wanted = [1.0 / edge, 1.0 / edge, 3.0 / edge];
        let counts = from_fn(|k| (far_corner[k] * wanted[k]) as i32 + 1);
        let cells = Cells {
            per_node: from_fn(|k| if periodic[k] { f64::from(counts[k]) / far_corner[k] } else { wanted[k] }),
            counts,
            unused: 0,
        };
        if cells.count() <= 2 * sites + (1 << 16) {
            return cells;
        }
        edge *= 1.26;
    }
}

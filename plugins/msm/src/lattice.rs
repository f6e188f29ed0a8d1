//! The hierarchy of lattices, and the cells, for given parameters and a given box.

use std::array::from_fn;

use consort_sdk::bytemuck::{Pod, Zeroable};

use crate::geometry::{Bounds, Cells, Frame, Level};
use crate::kernel::Softened;
use crate::plan::Scheme;
use crate::spline::first_node;

/// A level this small is summed over all its pairs.
const TOP_NODES: usize = 4096;

/// Scattered targets share a list of sources only within this many cells of one column.
pub const GROUP_CELLS: u32 = 12;

/// Indices are 32 bits wide.
const MOST_NODES: f64 = 1.5e9;

#[derive(Clone)]
pub struct Hierarchy {
    pub scheme: Scheme,
    /// The finest lattice's step.
    pub spacing: f64,
    pub cutoff: f64,
    /// Of the stencils, in nodes.
    pub radius: usize,
    /// Atoms and targets may move within this.
    pub covered: Bounds,
    pub frame: Frame,
    pub cells: Cells,
    /// From the finest to the top.
    pub levels: Vec<Level>,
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
}

impl Pass {
    pub fn fine_len(&self) -> usize {
        self.outer as usize * self.fine as usize * self.inner as usize
    }

    pub fn coarse_len(&self) -> usize {
        self.outer as usize * self.coarse as usize * self.inner as usize
    }
}

impl Hierarchy {
    /// None if the lattices would be too large to index. `sites` is how many positions get sorted.
    pub fn new(scheme: Scheme, spacing: f64, bounds: Bounds, sites: usize) -> Option<Self> {
        // The slack keeps rounding from putting a position's last node off the lattice.
        let frame = Frame { origin: bounds.grown(0.01 * spacing).low, nodes_per_length: [1.0 / spacing; 3] };
        let far_corner = frame.nodes(bounds.grown(0.01 * spacing).high);
        if far_corner.iter().map(|nodes| nodes + scheme.order as f64 + 1.0).product::<f64>() > MOST_NODES {
            return None;
        }
        let (order, first) = (scheme.order as i32, first_node(scheme.order, 0.0));
        let mut levels = vec![Level {
            first: [first; 3],
            counts: far_corner.map(|nodes| nodes as i32 + order),
            offset: 0,
        }];
        while let Some(next) =
            levels.last().filter(|last| last.nodes() > TOP_NODES).and_then(|last| coarser(last, order / 2))
        {
            levels.push(next);
        }
        let (cutoff, radius) = (scheme.ratio as f64 * spacing, 2 * scheme.ratio - 1);
        Some(Self {
            scheme,
            spacing,
            cutoff,
            radius,
            covered: bounds,
            frame,
            cells: cells(scheme, far_corner, sites),
            levels,
        })
    }

    /// The smooth kernel that level `level` and those above it share.
    pub fn softened(&self, level: usize) -> Softened {
        Softened::new(self.cutoff * f64::from(1 << level), self.scheme.degree)
    }

    pub fn top(&self) -> Level {
        self.levels[self.levels.len() - 1]
    }

    /// The nodes of all levels.
    pub fn nodes(&self) -> usize {
        self.top().range().end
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
fn coarser(fine: &Level, reach: i32) -> Option<Level> {
    let first = fine.first.map(|first| (first - reach + 1).div_euclid(2));
    let counts = from_fn(|k| (fine.first[k] + fine.counts[k] - 1 + reach).div_euclid(2) - first[k] + 1);
    Some(Level { first, counts, offset: fine.range().end as u32 })
        .filter(|coarse| coarse.nodes() < fine.nodes())
}

/// Cells of three quarters of the cutoff, at most 4 nodes, and a third of that along z, where a run of
/// cells costs no more than one. Sparse systems get larger ones.
fn cells(scheme: Scheme, far_corner: [f64; 3], sites: usize) -> Cells {
    let mut edge = (0.75 * scheme.ratio as f64).min(4.0);
    loop {
        let per_node = [1.0 / edge, 1.0 / edge, 3.0 / edge];
        let cells =
            Cells { per_node, counts: from_fn(|k| (far_corner[k] * per_node[k]) as i32 + 1), unused: 0 };
        if cells.count() <= 2 * sites + (1 << 16) {
            return cells;
        }
        edge *= 1.26;
    }
}

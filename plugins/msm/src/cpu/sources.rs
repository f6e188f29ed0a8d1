//! The atoms in cell order, and finding those near a box.

use std::array::from_fn;

use consort_sdk::simd::{MAX_LANES, Real};
use consort_sdk::sort::CountingSort;
use consort_sdk::{Host, Result};

use crate::geometry::{Bounds, Point, add_scaled};
use crate::lattice::Hierarchy;
use crate::model::Inputs;

const CHUNK: usize = 4096;

pub fn sort(host: &Host, hierarchy: &Hierarchy, positions: &[Point], sort: &mut CountingSort) -> Result<()> {
    let Hierarchy { frame, cells, .. } = hierarchy;
    host.parallel_each(
        sort.keys.overwrite()?.chunks_mut(CHUNK).zip(positions.chunks(CHUNK)),
        |_, (keys, positions)| {
            keys.iter_mut()
                .zip(positions)
                .for_each(|(key, &position)| *key = cells.key(frame.nodes(frame.wrap(position))));
        },
    );
    sort.run()
}

pub struct Sources<'a> {
    pub hierarchy: &'a Hierarchy,
    starts: &'a [u32],
    /// x, y, z and charge.
    sites: &'a [[f64; 4]],
}

/// The sources within the cutoff of a box, from its centre and in cutoffs.
#[derive(Default)]
pub struct Nearby<T> {
    pub len: usize,
    /// x, y, z and charge. Each has at least a vector's room past `len`.
    pub columns: [Vec<T>; 4],
}

impl<'a> Sources<'a> {
    pub fn gather(
        host: &Host,
        hierarchy: &'a Hierarchy,
        inputs: &Inputs,
        order: &[u32],
        starts: &'a [u32],
        sites: &'a mut [[f64; 4]],
    ) -> Self {
        host.parallel_each(sites.chunks_mut(CHUNK).zip(order.chunks(CHUNK)), |_, (sites, order)| {
            for (site, &atom) in sites.iter_mut().zip(order) {
                let [x, y, z] = hierarchy.frame.wrap(inputs.atoms[atom as usize]);
                *site = [x, y, z, inputs.charges[atom as usize]];
            }
        });
        Self { hierarchy, starts, sites }
    }

    /// Those in the cells that a box of node coordinates touches, each run with the shift to its image.
    #[inline(always)]
    pub fn runs(&self, nodes: Bounds) -> impl Iterator<Item = (&'a [[f64; 4]], Point)> {
        let runs = self.hierarchy.cells.runs(&self.hierarchy.frame, nodes);
        runs.map(|(cells, shift)| {
            (&self.sites[self.starts[cells.start] as usize..self.starts[cells.end] as usize], shift)
        })
    }

    #[inline(always)]
    pub fn find<T: Real>(&self, targets: Bounds, found: &mut Nearby<T>) {
        let (cutoff, centre, half) =
            (self.hierarchy.cutoff, targets.centre(), targets.extent().map(|side| 0.5 * side));
        let (per_cutoff, mut len) = (1.0 / cutoff, 0);
        for (run, shift) in self.runs(self.hierarchy.frame.node_box(targets, cutoff)) {
            let centre = add_scaled(centre, -1.0, shift);
            let room = len + run.len() + MAX_LANES;
            if found.columns[0].len() < room {
                found.columns.iter_mut().for_each(|column| column.resize(2 * room, T::default()));
            }
            let [xs, ys, zs, charges] = &mut found.columns;
            let (xs, ys, zs, charges) =
                (&mut xs[..room], &mut ys[..room], &mut zs[..room], &mut charges[..room]);
            for site in run {
                // Subtract in double precision, and only then narrow. Every site is written, and
                // counted only if it is near, which spares a branch that could not be predicted.
                let arm: Point = from_fn(|k| site[k] - centre[k]);
                let gaps: Point =
                    from_fn(|k| if arm[k].abs() > half[k] { arm[k].abs() - half[k] } else { 0.0 });
                [xs[len], ys[len], zs[len]] = arm.map(|length| T::from_f64(length * per_cutoff));
                charges[len] = T::from_f64(site[3]);
                len +=
                    usize::from(gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2] < cutoff * cutoff);
            }
        }
        found.len = len;
    }
}

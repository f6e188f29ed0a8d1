//! The last step: the lattice's potential and the short-range pairs, at the targets.

use consort_sdk::gpu::{Arg, Kernel, Launch};
use consort_sdk::simd::Real;
use consort_sdk::sort::CountingSort;
use consort_sdk::{Buffer, Host, Result};

use super::slabs::{Output, slabs};
use super::{Sources, compile, kernel_file, multilevel_prelude, pair_prelude, queue_sort};
use crate::geometry::TILE;
use crate::kernel::ShortRange;
use crate::lattice::{GROUP_CELLS, Hierarchy};
use crate::model::Model;
use crate::params::TargetSet;
use crate::tables::{Interpolation, tiled};

pub struct Finish<T> {
    kernel: Kernel,
    warps: usize,
    range: ShortRange<T>,
    targets: Targets<T>,
}

enum Targets<T> {
    /// `room` is the most values that the GPU may hold at once.
    Map {
        nodes: Buffer<i32>,
        weights: Buffer<[T; TILE]>,
        room: usize,
    },
    Atoms,
    Scattered(TargetSet, Box<CountingSort>),
}

impl<T: Real> Finish<T> {
    pub fn new(
        host: &Host,
        model: &Model,
        set: TargetSet,
        hierarchy: &Hierarchy,
        room: usize,
    ) -> Result<Self> {
        let range = hierarchy.softened(0).short_range(set == TargetSet::Atoms);
        // A block's static shared memory ends at 48 kB.
        let warps = if size_of::<T>() == 8 && set == TargetSet::Map { 1 } else { 2 };
        let defines =
            pair_prelude(&range.direct).define("DEGREE", hierarchy.scheme.degree).define("WARPS", warps);
        if set == TargetSet::Map {
            let Interpolation { span, nodes, weights } =
                Interpolation::<T>::new(hierarchy, &tiled(model.map()));
            let defines =
                defines.define("RESIDENT_BLOCKS", if warps == 2 { 10 } else { 8 }).define("SPAN", span);
            let kernel = compile::<T>(host, multilevel_prelude(hierarchy, defines), kernel_file!("map.cu"))?
                .kernel("map_potential")?;
            let (nodes, weights) = (
                host.buffer_from("the map's weights", &nodes)?,
                host.buffer_from("the map's weights", &weights)?,
            );
            return Ok(Self { kernel, warps, range, targets: Targets::Map { nodes, weights, room } });
        }
        let defines = multilevel_prelude(hierarchy, defines.define("GROUP_CELLS", GROUP_CELLS));
        let kernel = compile::<T>(host, defines, kernel_file!("points.cu"))?.kernel("point_potentials")?;
        let targets = match set {
            TargetSet::Atoms => Targets::Atoms,
            _ => Targets::Scattered(
                set,
                Box::new(CountingSort::new(host, model.count(set), hierarchy.cells.count(), true)?),
            ),
        };
        Ok(Self { kernel, warps, range, targets })
    }

    pub fn queue(
        &mut self,
        host: &Host,
        hierarchy: &Hierarchy,
        model: &Model,
        sources: &Sources,
        potentials: &Buffer<T>,
        values: &mut Buffer<T>,
    ) -> Result<()> {
        let (ShortRange { cutoff, polynomial, .. }, direct) = (&self.range, self.range.direct.packed());
        let law = || {
            [
                Arg::value(cutoff),
                Arg::value(polynomial),
                Arg::value(&direct),
                Arg::value(&hierarchy.levels[0]),
                Arg::read(potentials),
            ]
        };
        let launch = |warps: usize| Launch::blocks(warps.div_ceil(self.warps), 32 * self.warps as u32);
        let (positions, sort) = match &mut self.targets {
            Targets::Map { nodes, weights, room } => {
                let (shape, count) = (tiled(model.map()), values.len());
                let ([_, ny, nz], [layers, tiles_y, tiles_z]) = (shape.shape(), shape.tiles());
                let (layer, most) = (TILE * ny * nz, (*room / (TILE * ny * nz)).clamp(1, layers));
                let mut output = Output::new(host, values, (count > *room).then_some(most * layer))?;
                return slabs(layers, layer, most).try_for_each(|slab| {
                    let tiles = [slab.start, slab.end].map(|layer| (layer * tiles_y * tiles_z) as u32);
                    output.fill(slab.start * layer..count.min(slab.end * layer), |values, base| {
                        let mut arguments = sources.arguments(hierarchy, law());
                        arguments.extend([
                            Arg::value(&shape),
                            Arg::value(&tiles),
                            Arg::read(nodes),
                            Arg::read(weights),
                            Arg::value(&base),
                            Arg::overwrite(values),
                        ]);
                        self.kernel.launch(launch((tiles[1] - tiles[0]) as usize), &arguments)
                    })
                });
            }
            Targets::Atoms => (&model.atoms, &sources.sort),
            Targets::Scattered(set, sort) => {
                queue_sort(&sources.cell_keys, hierarchy, model.scattered(*set), sort)?;
                (model.scattered(*set), &**sort)
            }
        };
        let (count, mut arguments) = (positions.len() as u32, sources.arguments(hierarchy, law()));
        arguments.extend([
            Arg::read(&positions.buffer),
            Arg::read(&sort.keys),
            Arg::read(&sort.order),
            Arg::value(&count),
            Arg::overwrite(values),
        ]);
        self.kernel.launch(launch(positions.len().div_ceil(32)), &arguments)
    }
}

//! The last step: the lattice's potential and the short-range pairs, at the targets.

use std::ops::Range;

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::simd::Real;
use consort_sdk::sort::CountingSort;
use consort_sdk::{Buffer, Host, Result};

use super::{Sources, compile, kernel_file, multilevel_prelude, queue_sort};
use crate::geometry::TILE;
use crate::lattice::{GROUP_CELLS, Hierarchy};
use crate::model::Model;
use crate::params::TargetSet;
use crate::tables::{Interpolation, tiled};

pub struct Finish<T> {
    kernel: Kernel,
    warps: usize,
    targets: Targets<T>,
}

enum Targets<T> {
    Map { nodes: Buffer<i32>, weights: Buffer<[T; TILE]> },
    Atoms,
    Points(Box<CountingSort>),
}

impl<T: Real> Finish<T> {
    pub fn new(host: &Host, model: &Model, set: TargetSet, hierarchy: &Hierarchy) -> Result<Self> {
        if set == TargetSet::Map {
            let Interpolation { span, nodes, weights } =
                Interpolation::<T>::new(hierarchy, &tiled(model.map));
            // A block's static shared memory ends at 48 kB.
            let (warps, resident) = if size_of::<T>() == 4 { (2, 10) } else { (1, 8) };
            let defines = Source::default()
                .define("WARPS", warps)
                .define("RESIDENT_BLOCKS", resident)
                .define("SPAN", span);
            let kernel = compile::<T>(host, multilevel_prelude(hierarchy, defines), kernel_file!("map.cu"))?
                .kernel("map_potential")?;
            let (nodes, weights) = (
                host.buffer_from("the map's weights", &nodes)?,
                host.buffer_from("the map's weights", &weights)?,
            );
            return Ok(Self { kernel, warps, targets: Targets::Map { nodes, weights } });
        }
        let warps = 2;
        let defines = Source::default().define("WARPS", warps).define("GROUP_CELLS", GROUP_CELLS);
        let kernel = compile::<T>(host, multilevel_prelude(hierarchy, defines), kernel_file!("points.cu"))?
            .kernel("point_potentials")?;
        let targets = match set {
            TargetSet::Points => Targets::Points(Box::new(CountingSort::new(
                host,
                model.count(set),
                hierarchy.cells.count(),
                true,
            )?)),
            _ => Targets::Atoms,
        };
        Ok(Self { kernel, warps, targets })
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
        let range = hierarchy.softened(0).short_range::<T>();
        let common = || {
            sources.arguments(
                hierarchy,
                [Arg::value(&range), Arg::value(&hierarchy.levels[0]), Arg::read(potentials)],
            )
        };
        let launch = |warps: usize| Launch::blocks(warps.div_ceil(self.warps), 32 * self.warps as u32);
        let (positions, sort) = match &mut self.targets {
            Targets::Map { nodes, weights } => {
                let shape = tiled(model.map);
                let ([_, ny, nz], [layers, tiles_y, tiles_z]) = (shape.shape(), shape.tiles());
                for slab in slabs(layers, TILE * ny * nz) {
                    let (tiles, mut arguments) =
                        ([slab.start, slab.end].map(|layer| (layer * tiles_y * tiles_z) as u32), common());
                    arguments.extend([
                        Arg::value(&shape),
                        Arg::value(&tiles),
                        Arg::read(nodes),
                        Arg::read(weights),
                        Arg::overwrite(values),
                    ]);
                    self.kernel.launch(launch((tiles[1] - tiles[0]) as usize), &arguments)?;
                    host.mark_complete(values, (slab.end * TILE * ny * nz).min(values.len()))?;
                }
                return Ok(());
            }
            Targets::Atoms => (&model.atoms, &sources.sort),
            Targets::Points(sort) => {
                let points = model.scattered(TargetSet::Points);
                queue_sort(&sources.cell_keys, hierarchy, points, sort)?;
                (points, &**sort)
            }
        };
        let (count, mut arguments) = (positions.len() as u32, common());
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

/// Ranges of layers of tiles. A slab is copied to the host while the next is computed, and copying is
/// about three times slower, so each may be three times the last. The first just fills the GPU.
fn slabs(layers: usize, points_per_layer: usize) -> impl Iterator<Item = Range<usize>> {
    const FIRST_POINTS: usize = 1 << 21;
    let first = 0..FIRST_POINTS.div_ceil(points_per_layer).min(layers);
    std::iter::successors(Some(first), move |last| {
        (last.end < layers).then(|| last.end..(last.end + 3 * last.len()).min(layers))
    })
}

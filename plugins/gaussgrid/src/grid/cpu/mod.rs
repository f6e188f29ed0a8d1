//! The CPU path. Tiles own the sums of a collocation and tasks those of an integration, so no result depends on
//! the number of threads.

mod place;
mod products;
mod tile;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use consort_sdk::{Buffer, Host, Result, vectorized};

use self::place::Lists;
use self::products::{Batch, Moments};
use self::tile::{Scene, Tile};
use super::levels::{Level, TILE};
use super::plan::{BATCH, Device, FORCE_DEGREES, GRADIENTS, Job, Run};
use crate::polynomial::terms;

pub struct Cpu {
    host: Host,
    lists: Lists,
    /// For skewed cells, each class's factor that is no product of three.
    crossed: Vec<Tile>,
    coefficients: Vec<f64>,
    /// Bits of doubles. Threads take the tasks by place and not by number, so each writes here and there.
    moments: Vec<AtomicU64>,
    /// The sums of the chunks, or the potential.
    tiles: Vec<Tile>,
    integrals: Vec<f64>,
}

/// Cuts consecutive pieces of these lengths from a slice.
fn pieces<T>(mut rest: &mut [T], lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |length| rest.split_off_mut(..length).expect("the lengths fit"))
}

/// Runs `work` for each batch, with its share of `values`, of which each task has `width`.
fn each_batch<T: Send + Clone>(
    host: &Host,
    job: Job,
    values: &mut [T],
    width: impl Fn(&Run) -> usize,
    work: impl Fn(Batch, &mut [T]) + Sync,
) {
    let batches = job.plan.batches.iter().map(|&[number, rank]| {
        let (run, rank) = (&job.plan.runs[number as usize], rank as usize);
        Batch { job, run, number, ranks: rank..(rank + BATCH).min(run.count as usize) }
    });
    let lengths = batches.clone().map(|batch| batch.ranks.len() * width(batch.run));
    host.parallel_each(batches.zip(pieces(values, lengths)), |_, (batch, own)| work(batch, own));
}

/// The rows of a level's plane `x`, each cut where tiles meet: its range in the plane, its tile, and its row in that.
fn stretches(level: &Level, x: usize) -> impl Iterator<Item = (std::ops::Range<usize>, usize, usize)> {
    let [_, ny, nz] = level.counts.map(|count| count as usize);
    (0..ny).flat_map(move |y| {
        (0..nz).step_by(8).map(move |z| {
            let tile = level.tile_number([x as i32 / TILE[0], y as i32 / TILE[1], z as i32 / TILE[2]]);
            (y * nz + z..y * nz + nz.min(z + 8), tile, tile::row(z / 8 % 2, x % 8, y % 8))
        })
    })
}

impl Cpu {
    pub fn new(host: &Host) -> Self {
        let (lists, crossed, coefficients, moments, tiles, integrals) = Default::default();
        Self { host: host.clone(), lists, crossed, coefficients, moments, tiles, integrals }
    }

    /// Sums each block's integrals from its tasks', which come from their moments.
    fn contract(
        &mut self,
        job: Job,
        free: Option<&[f64]>,
        matrix: &mut Buffer<f64>,
        extra: usize,
    ) -> Result<()> {
        let moments = free.map_or(Moments::Summed(&self.moments, extra), Moments::Free);
        self.integrals.resize(job.plan.integrals, 0.0);
        each_batch(&self.host, job, &mut self.integrals, Run::integrals, |batch, integrals| {
            vectorized!(simd => batch.contract(simd, moments, integrals));
        });
        let (groups, parts) = (job.pairs.blocks.chunks(64), &job.plan.tables.parts);
        let lengths = groups.clone().map(|blocks| blocks.iter().map(|block| block.elements().len()).sum());
        let integrals = &self.integrals;
        self.host.parallel_each(groups.zip(pieces(matrix.overwrite()?, lengths)), |_, (blocks, values)| {
            values.fill(0.0);
            for (block, values) in
                blocks.iter().zip(pieces(values, blocks.iter().map(|block| block.elements().len())))
            {
                let images = &job.pairs.images[block.images[0] as usize..block.images[1] as usize];
                for (run, rank) in images.iter().flat_map(|&pair| job.plan.tasks_of(job.pairs, pair)) {
                    let [rows, columns] =
                        run.sides.map(|side| &parts[side.first_part as usize..][..side.parts as usize]);
                    let mut own = integrals[run.first_integral as usize + rank * run.integrals()..].iter();
                    for row in rows {
                        for (column, integral) in columns.iter().zip(&mut own) {
                            values[(row * block.shape[1] + column) as usize] += integral;
                        }
                    }
                }
            }
        });
        Ok(())
    }

    fn gradients(&self, job: Job, density: &[f64]) -> Vec<f64> {
        let (slopes, mut of_tasks) =
            (super::tables::slopes(job.system), vec![0.0; GRADIENTS * job.plan.tasks]);
        let moments = Moments::Summed(&self.moments, FORCE_DEGREES);
        each_batch(
            &self.host,
            job,
            &mut of_tasks,
            |_| GRADIENTS,
            |batch, gradients| {
                vectorized!(simd => batch.gradients(simd, moments, density, &slopes, gradients));
            },
        );
        let mut of_blocks = vec![0.0; GRADIENTS * job.pairs.blocks.len()];
        for (block, sums) in job.pairs.blocks.iter().zip(of_blocks.chunks_mut(GRADIENTS)) {
            let images = &job.pairs.images[block.images[0] as usize..block.images[1] as usize];
            for (run, rank) in images.iter().flat_map(|&pair| job.plan.tasks_of(job.pairs, pair)) {
                let own = &of_tasks[GRADIENTS * (run.first_task as usize + rank)..];
                sums.iter_mut().zip(own).for_each(|(sum, value)| *sum += value);
            }
        }
        of_blocks
    }
}

impl Device for Cpu {
    fn prepare(&mut self, job: Job) -> Result<()> {
        self.lists = Lists::new(&self.host, job)?;
        let classes = job.plan.runs.chunk_by(|a, b| a.class == b.class).filter(|_| job.plan.skewed);
        self.crossed =
            classes.map(|runs| tile::crossed(&job.plan.levels[runs[0].level as usize], &runs[0])).collect();
        Ok(())
    }

    fn radii(&mut self, _: Job) -> Result<Vec<f64>> {
        Ok(self.lists.tasks.iter().map(|task| task.1).collect())
    }

    fn collocate(&mut self, job: Job, matrix: &mut Buffer<f64>, grids: &mut Buffer<f64>) -> Result<()> {
        let Self { host, lists, crossed, coefficients, tiles, .. } = self;
        let matrix = matrix.read()?;
        coefficients.resize(job.plan.terms[0], 0.0);
        each_batch(
            host,
            job,
            coefficients,
            |run| terms(run.degree as usize),
            |batch, own| {
                vectorized!(simd => batch.expand(simd, matrix, own));
            },
        );
        let scene = Scene { plan: job.plan, lists, crossed };
        tiles.resize(lists.chunks.len().max(tiles.len()), tile::EMPTY);
        host.parallel_tracked(
            "collocating",
            lists.chunks.iter().zip(tiles.iter_mut()),
            |_, (chunk, sums)| {
                *sums = tile::EMPTY;
                vectorized!(simd => scene.collocate(simd, chunk, coefficients, sums));
            },
        )?;
        let grids = grids.overwrite()?;
        for (level, chunks) in job.plan.levels.iter().zip(&lists.first_chunks) {
            let plane = level.counts[1] as usize * level.counts[2] as usize;
            let planes = grids[level.first_point as usize..].chunks_mut(plane).take(level.counts[0] as usize);
            host.parallel_each(planes, |x, values| {
                for (range, tile, row) in stretches(level, x) {
                    let mut sum = [0.0; 8];
                    for part in &tiles[chunks[tile]..chunks[tile + 1]] {
                        sum.iter_mut().zip(part[row].0).for_each(|(sum, value)| *sum += value);
                    }
                    values[range].iter_mut().zip(sum).for_each(|(value, sum)| *value = sum);
                }
            });
        }
        Ok(())
    }

    fn integrate(
        &mut self,
        job: Job,
        grids: &mut Buffer<f64>,
        matrix: &mut Buffer<f64>,
        density: Option<&mut Buffer<f64>>,
    ) -> Result<Vec<f64>> {
        let Self { host, lists, crossed, moments, tiles, .. } = self;
        let (grids, kind) = (grids.read()?, usize::from(density.is_some()));
        moments.resize_with(job.plan.terms[kind].max(moments.len()), Default::default);
        let scene = Scene { plan: job.plan, lists, crossed };
        for level in job.plan.levels.iter().filter(|level| level.tasks > 0) {
            let plane = level.counts[1] as usize * level.counts[2] as usize;
            tiles.resize(level.tile_count().max(tiles.len()), tile::EMPTY);
            let slab = level.tile_number([1, 0, 0]);
            host.parallel_each(tiles[..level.tile_count()].chunks_mut(slab), |number, tiles| {
                tiles.fill(tile::EMPTY);
                for x in 8 * number..(8 * number + 8).min(level.counts[0] as usize) {
                    let values = &grids[level.first_point as usize + x * plane..];
                    for (range, tile, row) in stretches(level, x) {
                        let row = &mut tiles[tile - number * slab][row].0;
                        row.iter_mut().zip(&values[range]).for_each(|(own, value)| *own = *value);
                    }
                }
            });
            let nearby = lists.by_place[level.first_task as usize..][..level.tasks as usize].chunks(128);
            host.parallel_tracked("integrating", nearby, |_, tasks| {
                let store = |at: usize, moment: f64| moments[at].store(moment.to_bits(), Relaxed);
                vectorized!(simd => scene.integrate(simd, tasks, tiles, kind, store));
            })?;
        }
        self.contract(job, None, matrix, kind * FORCE_DEGREES)?;
        density.map_or(Ok(Vec::new()), |density| Ok(self.gradients(job, density.read()?)))
    }

    fn overlap(&mut self, job: Job, moments: &[f64], matrix: &mut Buffer<f64>) -> Result<()> {
        self.contract(job, Some(moments), matrix, 0)
    }
}

//! Where each task lies, and which tiles it reaches. The twin of `place.cu`.

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;
use consort_sdk::{Host, Result, vectorized};

use super::each_batch;
use crate::basis::{HIGHEST_L, outer_root};
use crate::cell::{Vector, dot, lattice};
use crate::grid::levels::{Level, TILE};
use crate::grid::pairs::{Pair, too_many};
use crate::grid::plan::{Job, Run, Task};
use crate::polynomial::binomials;

/// The most entries that one thread sums into a tile of its own.
const CHUNK: usize = 2048;

pub struct Chunk {
    pub level: usize,
    pub tile: usize,
    pub entries: Range<usize>,
}

#[derive(Default)]
pub struct Lists {
    /// Each with its radius, which is zero if it is left out.
    pub tasks: Vec<(Task, f64)>,
    /// The tasks of each level, with neighbours together.
    pub by_place: Vec<u32>,
    span: u32,
    images: Vec<[i32; 3]>,
    entries: Vec<AtomicU32>,
    pub chunks: Vec<Chunk>,
    /// For each level, where each tile's chunks start.
    pub first_chunks: Vec<Vec<usize>>,
}

fn radius(run: &Run, pair: &Pair, eps: f64) -> f64 {
    let ([a, b], distance) = (run.sides, pair.square.sqrt());
    let [from_a, from_b] = [b, a].map(|other| other.exponent / run.exponent * distance);
    let mut heights = [0.0f64; 2 * HIGHEST_L + 1];
    for (i, j) in (0..=a.l as usize).flat_map(|i| (0..=b.l as usize).map(move |j| (i, j))) {
        let line = binomials::<{ 2 * HIGHEST_L + 1 }>(from_a, i, from_b, j);
        heights.iter_mut().zip(line).for_each(|(height, own)| *height = height.max(own));
    }
    let level = (-a.exponent * b.exponent / run.exponent * pair.square).exp() / eps;
    (0..=(a.l + b.l) as usize).map(|k| outer_root(level * heights[k], k, run.exponent)).fold(0.0, f64::max)
}

/// Whether a sphere about the origin meets a tile that starts at `low`. It errs only towards yes.
#[inline(always)]
fn meets(level: &Level, low: Vector, radius: f64) -> bool {
    let high: Vector = from_fn(|k| low[k] + f64::from(TILE[k] - 1));
    let near: Vector = from_fn(|k| low[k].max(high[k].min(0.0)));
    // The whole tile lies beyond a plane with this normal.
    let normal: Vector = from_fn(|k| dot(level.metric[k], near));
    let gap = dot(normal, from_fn(|k| if normal[k] > 0.0 { low[k] } else { high[k] }));
    gap <= 0.0 || gap * gap <= radius * radius * dot(normal, near)
}

/// Each tile that a task reaches, with the periods by which the task is moved for it.
#[inline(always)]
pub fn reached(level: &Level, run: &Run, centre: Vector, radius: f64, found: &mut Vec<([i32; 3], [i32; 3])>) {
    found.clear();
    if radius == 0.0 {
        return;
    }
    let (radius, [low, high]) = (level.reach(radius, run.rounded != 0), run.window);
    let (steps, full): (Vector, _) = (from_fn(|k| radius / level.planes[k]), level.full.map(f64::from));
    let images = |k: usize| {
        let first = ((f64::from(low[k]) - centre[k] - steps[k]) / full[k]).ceil() as i32;
        first..((f64::from(high[k] - 1) - centre[k] + steps[k]) / full[k]).floor() as i32 + 1
    };
    let tiles = |k: usize, image: i32| {
        let moved = centre[k] + f64::from(image) * full[k];
        let (first, last) = (
            low[k].max((moved - steps[k]).ceil() as i32),
            (high[k] - 1).min((moved + steps[k]).floor() as i32),
        );
        let range = if first <= last { first / TILE[k]..last / TILE[k] + 1 } else { 0..0 };
        range.map(move |tile| (tile, f64::from(tile * TILE[k]) - moved))
    };
    let images = [images(0), images(1), images(2)];
    for i in images[0].clone() {
        for j in images[1].clone() {
            for k in images[2].clone() {
                let (along_y, along_z) = (tiles(1, j), tiles(2, k));
                for x in tiles(0, i) {
                    for y in along_y.clone() {
                        for z in along_z.clone() {
                            if meets(level, [x.1, y.1, z.1], radius) {
                                found.push(([x.0, y.0, z.0], [i, j, k]));
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Lists {
    pub fn new(host: &Host, job: Job) -> Result<Self> {
        let Job { system, pairs, plan } = job;
        let (mut tasks, widths) = (vec![(Task::zeroed(), 0.0); plan.tasks], system.settings.cell.widths);
        each_batch(
            host,
            job,
            &mut tasks,
            |_| 1,
            |batch, tasks| {
                let (run, level) = (batch.run, &plan.levels[batch.run.level as usize]);
                for (rank, task) in batch.ranks.zip(tasks) {
                    let pair = &pairs.pairs[run.first_pair as usize + rank];
                    let centre = from_fn(|k| {
                        let fraction =
                            pair.place[k] + run.sides[1].exponent / run.exponent * pair.offset[k] / widths[k];
                        let (full, corner) = (f64::from(level.full[k]), f64::from(level.corner[k]));
                        (fraction * full - corner).rem_euclid(full)
                    });
                    let radius = if pair.radius < 0.0 { radius(run, pair, system.eps) } else { pair.radius };
                    let task_radius = if radius < level.least_radius { 0.0 } else { radius };
                    *task = (Task { centre, run: batch.number, rank: rank as u32 }, task_radius);
                }
            },
        );
        let (mut longest, mut entries) = (0f64, 0.0);
        for (task, radius) in &tasks {
            let run = &plan.runs[task.run as usize];
            let level = &plan.levels[run.level as usize];
            let reach = level.reach(*radius, run.rounded != 0);
            let held = |k: usize| f64::from(level.counts[k]) / f64::from(level.full[k]);
            longest = longest.max(reach);
            entries += (0..3)
                .map(|k| (1.0 + 2.0 * reach / level.planes[k] / f64::from(TILE[k])) * held(k))
                .product::<f64>();
        }
        // About half of the tiles in a task's box meet its sphere.
        if entries > 2e9 {
            return Err(too_many("tasks on its tiles"));
        }
        let span = plan.span(longest / widths.into_iter().fold(f64::MAX, f64::min))?;
        let images = lattice([-(span as i32 / 2); 3], [span as i32 / 2; 3]).collect();
        let mut lists =
            Self { by_place: (0..plan.tasks as u32).collect(), tasks, span, images, ..Self::default() };
        for (number, level) in plan.levels.iter().enumerate() {
            lists.bin(host, job, number)?;
            let own = level.first_task as usize..(level.first_task + level.tasks) as usize;
            let home = |task: usize| {
                let centre = lists.tasks[task].0.centre;
                level.tile_number(from_fn(|k| (centre[k] as i32 / TILE[k]).min(level.tiles[k] - 1)))
            };
            let mut next = vec![0; level.tile_count()];
            own.clone().for_each(|task| next[home(task)] += 1);
            consort_sdk::scan::exclusive(&mut next);
            for task in own.clone() {
                lists.by_place[own.start + next[home(task)] as usize] = task as u32;
                next[home(task)] += 1;
            }
        }
        Ok(lists)
    }

    /// Appends a level's lists, each in the order of its tasks.
    fn bin(&mut self, host: &Host, job: Job, number: usize) -> Result<()> {
        let level = &job.plan.levels[number];
        let own = &self.tasks[level.first_task as usize..][..level.tasks as usize];
        let share = own.len().div_ceil(4 * host.threads()).max(1);
        let span = self.span as i32;
        let mut found = vec![(vec![0; level.tile_count()], Vec::new()); own.len().div_ceil(share)];
        host.parallel_each(own.chunks(share).zip(&mut found), |part, (tasks, (counts, entries))| {
            let mut tiles = Vec::new();
            for ((task, radius), index) in tasks.iter().zip(level.first_task + (part * share) as u32..) {
                vectorized!(_ => reached(level, &job.plan.runs[task.run as usize], task.centre, *radius, &mut tiles));
                for &(tile, image) in &tiles {
                    let entry = image.iter().fold(index, |entry, own| entry * span as u32 + (own + span / 2) as u32);
                    counts[level.tile_number(tile)] += 1;
                    entries.push((level.tile_number(tile) as u32, entry));
                }
            }
        });
        let (mut end, mut first_chunks) = (self.entries.len(), vec![self.chunks.len()]);
        for tile in 0..level.tile_count() {
            let start = end;
            found.iter_mut().for_each(|(counts, _)| end += std::mem::replace(&mut counts[tile], end));
            let chunk = |first: usize| Chunk { level: number, tile, entries: first..end.min(first + CHUNK) };
            self.chunks.extend((start..end).step_by(CHUNK).map(chunk));
            first_chunks.push(self.chunks.len());
        }
        u32::try_from(end).map_err(|_| too_many("tasks on its tiles"))?;
        self.entries.resize_with(end, Default::default);
        host.parallel_each(found, |_, (mut next, entries)| {
            for (tile, entry) in entries {
                self.entries[next[tile as usize]].store(entry, Relaxed);
                next[tile as usize] += 1;
            }
        });
        self.first_chunks.push(first_chunks);
        Ok(())
    }

    /// Each entry's task, and the periods by which that is moved.
    pub fn entries(&self, chunk: &Chunk) -> Vec<(usize, [i32; 3])> {
        let count = self.images.len() as u32;
        let entries = self.entries[chunk.entries.clone()].iter().map(|entry| entry.load(Relaxed));
        entries.map(|entry| ((entry / count) as usize, self.images[(entry % count) as usize])).collect()
    }
}

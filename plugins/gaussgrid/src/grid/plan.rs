//! The tasks in runs of like ones, in the order in which both devices number them.

use std::f64::consts::{E, PI};

use bytemuck::{Pod, Zeroable};
use consort_sdk::{Buffer, Error, Result, rounded};

use super::levels::{Level, TILE};
use super::pairs::{Pairs, too_many};
use super::system::System;
use super::tables::{Side, Tables};
use crate::cell::Vector;
use crate::polynomial::terms;

/// The tasks that a warp, or a thread of the CPU, takes together.
pub const BATCH: usize = 32;
/// A task's gradients on its two atoms, and its virial.
pub const GRADIENTS: usize = 15;
/// The degrees that the forces and the virial add to the moments.
pub const FORCE_DEGREES: usize = 2;

/// The most that a task may reach: half a billion points.
const MOST_TILES: f64 = 5e5;

/// The tasks of one product of primitives. The twin of `Run` in `plan.cuh`.
///
/// Its polynomials are in w, the distance from the Gaussian's centre along the cell's axes times `root`. Any moment
/// in w is of the size of the first, so one fixed point serves them all.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub sides: [Side; 2],
    pub exponent: f64,
    /// Half the exponent's root.
    pub root: f64,
    /// What the integrals are multiplied by.
    pub volume: f64,
    /// No moment of a potential of one is twice as large.
    pub bound: f64,
    pub level: u32,
    pub degree: u32,
    /// Runs of one class can share a matrix product.
    pub class: u32,
    /// Whether each point needs its own exponential.
    pub direct: u32,
    /// Whether it has CP2K's orthorhombic footprint.
    pub rounded: u32,
    pub window: [[i32; 3]; 2],
    pub first_pair: u32,
    pub count: u32,
    pub first_task: u32,
    /// Where its tasks' terms start, without and with the degrees for forces.
    pub first_term: [u32; 2],
    /// Where their integrals start, one for each two parts.
    pub first_integral: u32,
    pub mask: u32,
}

/// A task as the tiles see it. The twin of `Task` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Task {
    /// In steps from the local grid's first point, within one period.
    pub centre: Vector,
    pub run: u32,
    pub rank: u32,
}

pub struct Plan {
    pub levels: Vec<Level>,
    pub tables: Tables,
    pub runs: Vec<Run>,
    /// Each batch's run, and the rank of its first task in that.
    pub batches: Vec<[u32; 2]>,
    /// The runs of each family in turn, and where each family's start.
    pub family_runs: Vec<u32>,
    pub family_starts: Vec<u32>,
    pub tasks: usize,
    pub terms: [usize; 2],
    pub integrals: usize,
    pub skewed: bool,
    /// What the grids are multiplied by.
    pub scale: f64,
}

/// What a device works from.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub system: &'a System,
    pub pairs: &'a Pairs,
    pub plan: &'a Plan,
}

/// The CPU or the GPU. Matrices are in blocks, and a buffer of grids holds all levels.
pub trait Device {
    /// Places the tasks, and lists each tile's.
    fn prepare(&mut self, job: Job) -> Result<()>;
    fn radii(&mut self, job: Job) -> Result<Vec<f64>>;
    fn collocate(&mut self, job: Job, matrix: &mut Buffer<f64>, grids: &mut Buffer<f64>) -> Result<()>;
    /// With a density matrix, it also gives each block's [`GRADIENTS`].
    fn integrate(
        &mut self,
        job: Job,
        grids: &mut Buffer<f64>,
        matrix: &mut Buffer<f64>,
        density: Option<&mut Buffer<f64>>,
    ) -> Result<Vec<f64>>;
    /// The integrals over all space, from [`free_moments`](super::tables::free_moments).
    fn overlap(&mut self, job: Job, moments: &[f64], matrix: &mut Buffer<f64>) -> Result<()>;
}

impl Run {
    pub fn integrals(&self) -> usize {
        (self.sides[0].parts * self.sides[1].parts) as usize
    }
}

impl Plan {
    pub fn new(system: &System, pairs: &Pairs) -> Result<Self> {
        let (cell, tables) = (&system.settings.cell, Tables::new(system));
        let mut levels: Vec<_> = (system.shapes.iter().enumerate())
            .map(|(level, shape)| shape.level(cell, system.first_point(level)))
            .collect();
        let (skewed, tile_radii) =
            (cell.is_skewed(), levels.iter().map(Level::tile_radius).collect::<Vec<_>>());
        let (mut runs, mut family_starts) = (Vec::new(), vec![0]);
        for family in &pairs.families {
            for product in &family.products {
                let sides =
                    [0, 1].map(|side| tables.sides[family.kinds[side]][product.primitives[side]][side]);
                let (exponent, degree) =
                    (sides[0].exponent + sides[1].exponent, sides[0].degree + sides[1].degree);
                let radius = match system.supplied {
                    Some(_) => pairs.pairs[family.first_pair..][..product.count]
                        .iter()
                        .fold(0.0, |most, pair| pair.radius.max(most)),
                    None => ((2.0 * f64::from(degree) - system.eps.ln()) / exponent).sqrt(),
                };
                let tiles =
                    (0..3).map(|k| 1.0 + 2.0 * radius / levels[product.level].planes[k] / f64::from(TILE[k]));
                if tiles.product::<f64>() > MOST_TILES {
                    return Err(Error::input(format!(
                        "a task of radius {} bohr reaches over too many tiles",
                        rounded(radius)
                    ))
                    .help("give it a smaller radius, or a coarser level"));
                }
                // Beyond this, the factors of a skewed Gaussian along the three axes could overflow.
                let steep = skewed && exponent * (radius + tile_radii[product.level]).powi(2) > 330.0;
                let (shape, planes) = (system.shapes[product.level], levels[product.level].planes);
                // A power of w is at most so much times the root of the Gaussian, and the fixed point has a bit to spare.
                let highest = (degree as usize + FORCE_DEGREES) as f64;
                let growth = (1.5 * (highest / (4.0 * E)).powf(highest / 2.0)).max(1.0);
                runs.push(Run {
                    sides,
                    exponent,
                    root: exponent.sqrt() / 2.0,
                    volume: if system.file.is_some() { 1.0 } else { shape.point_volume(cell) },
                    bound: growth
                        * planes.iter().map(|step| 1.0 + (PI / exponent).sqrt() / step).product::<f64>(),
                    level: product.level as u32,
                    degree,
                    direct: u32::from(system.settings.exact || steep),
                    rounded: u32::from(system.is_rounded(product.mask)),
                    window: shape.window(product.mask),
                    first_pair: family.first_pair as u32,
                    count: product.count as u32,
                    mask: product.mask,
                    ..Zeroable::zeroed()
                });
            }
            family_starts.push(runs.len() as u32);
        }
        let class = |run: &Run| {
            (run.level, run.direct, run.degree, run.mask, u64::from(skewed) * run.exponent.to_bits())
        };
        let mut order: Vec<_> = (0..runs.len()).collect();
        order.sort_by_key(|&run| class(&runs[run]));
        let mut family_runs = vec![0; runs.len()];
        (0..).zip(&order).for_each(|(number, &run)| family_runs[run] = number);
        let mut runs: Vec<_> = order.into_iter().map(|run| runs[run]).collect();
        for (number, alike) in (0..).zip(runs.chunk_by_mut(|a, b| class(a) == class(b))) {
            alike.iter_mut().for_each(|run| run.class = number);
        }
        let (mut tasks, mut all_terms, mut integrals, mut batches) = (0, [0; 2], 0, Vec::new());
        for (number, run) in (0..).zip(&mut runs) {
            (run.first_task, run.first_integral) = (tasks as u32, integrals as u32);
            run.first_term = all_terms.map(|first| first as u32);
            let (level, count) = (&mut levels[run.level as usize], run.count as usize);
            (level.first_task, level.tasks) = (run.first_task - level.tasks, level.tasks + run.count);
            (tasks, integrals) = (tasks + count, integrals + count * run.integrals());
            all_terms = [0, 1]
                .map(|kind| all_terms[kind] + count * terms(run.degree as usize + kind * FORCE_DEGREES));
            u32::try_from(all_terms[1].max(integrals)).map_err(|_| too_many("tasks"))?;
            batches.extend((0..run.count).step_by(BATCH).map(|rank| [number, rank]));
        }
        let scale = system.file.as_ref().map_or(1.0, |file| file.scale);
        Ok(Self {
            levels,
            tables,
            runs,
            batches,
            family_runs,
            family_starts,
            tasks,
            terms: all_terms,
            integrals,
            skewed,
            scale,
        })
    }

    pub fn highest_degree(&self) -> usize {
        self.runs.iter().map(|run| run.degree as usize).max().unwrap_or(0)
    }

    /// A tile's list holds task·span³ + image. This is the span, from how many periods the tasks reach.
    pub fn span(&self, periods: f64) -> Result<u32> {
        let span = 2.0 * periods.floor() + 3.0;
        if span.powi(3) * self.tasks as f64 >= f64::from(u32::MAX) || span > 101.0 {
            return Err(too_many("images of its tasks"));
        }
        Ok(span as u32)
    }

    /// The runs that have a task for a pair, each with that task's rank.
    pub fn tasks_of<'a>(
        &'a self,
        pairs: &Pairs,
        pair: u32,
    ) -> impl Iterator<Item = (&'a Run, usize)> + use<'a> {
        let family = pairs.pairs[pair as usize].family as usize;
        let own =
            &self.family_runs[self.family_starts[family] as usize..self.family_starts[family + 1] as usize];
        let ranked = own
            .iter()
            .map(move |&run| &self.runs[run as usize])
            .map(move |run| (run, (pair - run.first_pair) as usize));
        ranked.take_while(|(run, rank)| *rank < run.count as usize)
    }
}

//! The kernels' work on the CPU's threads. A task owns whole tiles, and the arithmetic is in double precision.

mod control;
pub mod ghosts;
mod openings;
mod solutes;
mod solvers;
mod tile;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use consort_sdk::Host;

use self::tile::Scratch;
use crate::model::*;
use crate::params::Scheme;
use crate::schedule::Work;

const TINY: f64 = 1e-200;

#[derive(Default)]
pub struct Cpu {
    scratch: Mutex<Vec<Box<Scratch>>>,
}

/// One turn, with the control block as it was at its start.
struct Job<'a> {
    m: &'a Model,
    variant: &'a Variant,
    c: Control,
    turn: Turn,
    /// What tasks add to it: `woken`, `recalled`, `next_fastest` and `next_mixing`.
    woken: AtomicU32,
    recalled: AtomicU32,
    fastest: AtomicU32,
    mixing: AtomicU32,
}

/// Bits that rise with a magnitude, and are highest for NaN.
fn magnitude(value: f64) -> u32 {
    (value as f32).abs().to_bits()
}

impl Cpu {
    pub fn run(&self, host: &Host, variant: &Variant, m: &Model, work: Work, turn: Turn) {
        let c = m.control.get(0);
        let [woken, recalled, fastest, mixing] =
            [c.woken, c.recalled, c.next_fastest, c.next_mixing].map(AtomicU32::new);
        let job = Job { m, variant, c, turn, woken, recalled, fastest, mixing };
        let (tiles, is_running) = (job.slots() / TILE - 1, c.is_running != 0);
        let (is_on, mixes) = (
            is_running && turn.substep >> c.depth_now == 0,
            turn.duties != 0 || (is_running && turn.substep < c.substeps),
        );
        let share_out = |count: usize, work: &(dyn Fn(std::ops::Range<usize>) + Sync)| {
            let each = (count / (8 * host.threads())).clamp(4, 32);
            if count <= each {
                work(0..count)
            } else {
                host.parallel_for(count.div_ceil(each), |task| {
                    work(task * each..count.min((task + 1) * each))
                })
            }
        };
        let each_active = |work: &(dyn Fn(usize) + Sync)| {
            share_out(c.active as usize, &|range| range.for_each(|n| work(m.active.get(n) as usize)))
        };
        let step = |list: Lent<u32>, count: u32, mends: bool| {
            let is_turn = |tile: &usize| {
                !variant.is_partitioned || mends || turn.duties != 0 || m.tiles.get(*tile).part == INNER
            };
            share_out(count as usize, &|range| {
                let pool = || self.scratch.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
                let taken = pool().pop();
                let mut scratch = taken.unwrap_or_else(consort_sdk::bytemuck::zeroed_box);
                let mut tiles =
                    list.range(range.start, range.len()).map(|tile| tile as usize).filter(is_turn).peekable();
                while let Some(tile) = tiles.next() {
                    job.step_tile(&mut scratch, tile, tiles.peek().copied(), mends);
                }
                pool().push(scratch);
            })
        };
        match work {
            Work::SurveyTiles => share_out(tiles, &|range| range.for_each(|tile| job.survey_tile(tile))),
            Work::GradeTiles if is_running => (0..tiles).for_each(|tile| job.grade_tile(tile)),
            Work::OpenWalls if is_on => (0..m.opening_count as usize).for_each(|wall| job.open_wall(wall)),
            Work::StepTiles if is_on && turn.duties != 0 => step(m.outer, m.outer.count() as u32, false),
            Work::StepTiles if is_on => step(m.active, c.active, false),
            Work::MendTiles => step(m.recalled, c.recalled, true),
            Work::ReconstructSolutes if is_on => each_active(&|tile| job.reconstruct_solutes(tile)),
            Work::CarrySolutes if is_on => each_active(&|tile| job.carry_solutes(tile)),
            Work::CloseCycle if is_running => each_active(&|tile| job.close_cycle(tile)),
            Work::TakeLosses if is_running => each_active(&|tile| job.take_losses(tile)),
            Work::SurveySolutes if mixes => each_active(&|tile| job.survey_solutes(tile)),
            Work::Disperse if mixes => each_active(&|tile| job.disperse(tile)),
            Work::PaceTiles if is_running => each_active(&|tile| job.pace_tile(tile)),
            _ => {}
        }
        let [woken, recalled, next_fastest, next_mixing] =
            [&job.woken, &job.recalled, &job.fastest, &job.mixing].map(|own| own.load(Relaxed));
        // In this order a task's tiles lie together, and find their halos in the cache.
        if matches!(work, Work::SurveyTiles) || (turn.duties & BEGINS != 0 && woken > c.active) {
            let mut tiles: Vec<_> = m.active.range(0, woken as usize).collect();
            tiles.sort();
            m.active.fill(0, tiles.into_iter());
        }
        let job = Job { c: Control { woken, recalled, next_fastest, next_mixing, ..c }, ..job };
        m.control.set(
            0,
            if matches!(work, Work::MendTiles | Work::ConcludeStage) && turn.duties != 0 {
                job.conclude()
            } else {
                job.c
            },
        );
    }
}

impl Job<'_> {
    fn slots(&self) -> usize {
        self.m.slots as usize
    }

    fn solutes(&self) -> usize {
        self.m.solute_count as usize
    }

    fn is_muscl(&self) -> bool {
        self.variant.scheme == Scheme::Muscl
    }

    fn level_of(&self, tile: usize) -> usize {
        if self.variant.is_local { self.m.levels.get(tile).into() } else { 0 }
    }

    /// A tile takes its step in the last substep that this covers.
    fn is_due(&self, level: usize) -> bool {
        (self.turn.substep + 1) & ((1 << level) - 1) == 0
    }

    fn step_of(&self, level: usize) -> f64 {
        self.c.step * f64::from(1 << level)
    }

    fn start_copy(&self, level: usize) -> usize {
        (self.c.parity ^ (self.turn.substep >> level & u32::from(self.variant.is_local))) as usize
    }

    fn input_copy(&self, level: usize) -> usize {
        if self.turn.stage == 1 && self.is_due(level) { 2 } else { self.start_copy(level) }
    }

    fn output_copy(&self, level: usize) -> usize {
        if self.is_muscl() && self.turn.stage == 0 { 2 } else { self.start_copy(level) ^ 1 }
    }

    /// The one that holds a whole step's result, until that step is ended.
    fn result_copy(&self) -> usize {
        self.c.parity as usize ^ usize::from(!self.variant.is_local)
    }

    /// Where a cell's value is in `water`.
    fn water_at(&self, copy: usize, part: usize, cell: usize) -> usize {
        (3 * copy + part) * self.slots() + cell
    }

    #[inline(always)]
    fn water(&self, copy: usize, cell: usize) -> [f64; 3] {
        let (all, first) = (self.m.water, self.water_at(copy, 0, cell));
        [all.get(first), all.get(first + self.slots()), all.get(first + 2 * self.slots())]
    }

    fn depth(&self, copy: usize, cell: usize) -> f64 {
        self.m.water.get(self.water_at(copy, 0, cell))
    }

    fn amount_at(&self, copy: usize, solute: usize, cell: usize) -> usize {
        (copy * self.solutes() + solute) * self.slots() + cell
    }

    fn pending_at(&self, stage: u32, part: usize, side: usize, cell: usize) -> usize {
        ((part * self.variant.stages() as usize + stage as usize) * self.variant.sides + side) * self.slots()
            + cell
    }

    /// What a cell has lost through a side in the first half of its step, over the whole step.
    fn earlier(&self, part: usize, side: usize, cell: usize) -> f64 {
        let stages = self.variant.stages();
        (0..stages).map(|stage| self.m.pending.get(self.pending_at(stage, part, side, cell))).sum::<f64>()
            / f64::from(2 * stages)
    }

    /// Makes a new value round evenly to single precision: see the kernels' `add_evenly`.
    #[inline(always)]
    fn evenly(&self, cell: usize, purpose: u32, before: f64, value: f64) -> f64 {
        if !self.m.water.is_narrow() || value == before {
            return value;
        }
        let place = cell as u32 + self.m.tiles.get(cell / TILE).shift + purpose * self.m.all_slots;
        let step = (self.c.steps as u32).wrapping_add(self.turn.substep).wrapping_mul(0x9e37_79b9);
        let key =
            step.wrapping_add(place.wrapping_mul(2).wrapping_add(self.turn.stage).wrapping_mul(0xc13f_a9a9));
        let phase = (key ^ (key >> 16)).wrapping_mul(0x7feb_352d) as i32;
        let unit = f64::from(f32::from_bits((value as f32).to_bits() & 0x7f80_0000));
        value + f64::from(phase) * 2f64.powi(-55) * unit
    }

    fn is_own(&self, tile: usize) -> bool {
        self.m.tiles.get(tile).part != GHOSTLY
    }

    fn inverse_area(&self, cell: usize) -> f64 {
        if self.variant.is_raster { self.m.rules.inverse_area.wide } else { self.m.inverse_areas.get(cell) }
    }

    fn inverse_width(&self, cell: usize) -> f64 {
        if self.variant.is_raster { self.m.rules.inverse_width } else { self.m.inverse_widths.get(cell) }
            .into()
    }

    fn manning(&self, cell: usize) -> f64 {
        if self.m.manning.exists() { self.m.manning.get(cell) } else { self.m.rules.manning.wide }
    }

    fn rainfall(&self, cell: usize) -> f64 {
        if self.m.rainfall.exists() { self.m.rainfall.get(cell) } else { 0.0 }
    }

    fn side_place(&self, side: usize, cell: usize) -> usize {
        if self.variant.is_raster { side } else { side * self.slots() + cell }
    }

    fn zone(&self, cell: usize) -> usize {
        if self.m.zones.exists() { self.m.zones.get(cell).into() } else { 0 }
    }

    fn gain(&self, cell: usize) -> Gain {
        if self.m.zone_count > 0 {
            self.m.gains.get(self.zone(cell))
        } else {
            consort_sdk::bytemuck::Zeroable::zeroed()
        }
    }

    fn neighbours(&self, tile: usize) -> impl Iterator<Item = usize> {
        let own = self.m.tiles.get(tile);
        self.m
            .neighbours
            .range(own.first_neighbour as usize, own.neighbours as usize)
            .map(|other| other as usize)
    }

    fn wake(&self, tile: usize) {
        if self.m.awake.atomic(tile).fetch_max(AWAKE, Relaxed) == 0 {
            self.m.active.set(self.woken.fetch_add(1, Relaxed) as usize, tile as u32);
        }
    }

    fn wake_neighbours(&self, tile: usize) {
        if self.m.awake.atomic(tile).load(Relaxed) != HAS_WOKEN {
            self.neighbours(tile).for_each(|other| self.wake(other));
            self.m.awake.atomic(tile).store(HAS_WOKEN, Relaxed);
        }
    }

    fn note_fastest(&self, tile: usize, rate: u32) {
        if rate > self.fastest.load(Relaxed) && self.is_own(tile) {
            self.fastest.fetch_max(rate, Relaxed);
        }
    }

    fn pace_tile(&self, tile: usize) {
        let pace = cells(tile).fold([0; 2], |[rate, fastest], cell| {
            let [h, hu, hv] = self.water(self.c.parity as usize, cell);
            let speed = (hu * hu + hv * hv).sqrt() / (h + TINY) + (self.m.rules.gravity.wide * h).sqrt();
            [rate.max(magnitude(speed * self.inverse_width(cell))), fastest.max(magnitude(speed))]
        });
        self.m.paces.set(tile, pace.map(f32::from_bits));
        self.note_fastest(tile, pace[0]);
    }

    fn copy_tile(&self, tile: usize, from: usize, to: usize) {
        let (m, first, mut values) = (self.m, tile * TILE, [0.0; TILE]);
        let parts = (0..3).map(|part| (m.water, [from, to].map(|copy| self.water_at(copy, part, first))));
        for (all, [from, to]) in parts.chain(
            (0..self.solutes())
                .map(|solute| (m.amounts, [from, to].map(|copy| self.amount_at(copy, solute, first)))),
        ) {
            all.load(from, &mut values);
            all.store(to, &values);
        }
    }

    fn survey_tile(&self, tile: usize) {
        let copy = self.c.parity as usize;
        [copy ^ 1, 2]
            .into_iter()
            .take(self.variant.stages() as usize)
            .for_each(|other| self.copy_tile(tile, copy, other));
        self.pace_tile(tile);
        // A flood ends here if its tile falls asleep.
        for cell in
            cells(tile).filter(|&cell| self.depth(copy, cell) == 0.0 && self.m.peaks.get(cell)[3] >= 0.0)
        {
            self.m.peaks.change(cell, |peaks| {
                self.m.times.change(cell, |times| {
                    times[1] += self.c.time as f32 - std::mem::replace(&mut peaks[3], -1.0)
                })
            });
        }
        let has_solute = |cell: usize| {
            (0..self.solutes()).any(|solute| self.m.amounts.get(self.amount_at(copy, solute, cell)) > 0.0)
        };
        if self.m.tiles.get(tile).is_fed != 0
            || cells(tile)
                .any(|cell| self.depth(copy, cell) > 0.0 || self.rainfall(cell) > 0.0 || has_solute(cell))
        {
            self.wake(tile);
            self.wake_neighbours(tile);
        }
    }

    fn close_cycle(&self, tile: usize) {
        let (level, copy) = (self.level_of(tile), self.c.parity as usize);
        if level == self.c.depth_now as usize {
            self.copy_tile(tile, copy ^ 1, copy);
        }
        let ring = self
            .m
            .halos
            .range(tile * self.variant.halo, self.variant.cut)
            .filter(|&entry| entry != NONE)
            .map(split);
        for (cell, side) in ring.filter(|own| self.level_of(own.0 / TILE) > level) {
            for stage in 0..self.variant.stages() {
                (0..3 + self.solutes())
                    .for_each(|part| self.m.pending.set(self.pending_at(stage, part, side, cell), 0.0));
            }
        }
    }

    fn grade_tile(&self, tile: usize) {
        let (m, sweep, tiles) = (self.m, self.turn.substep as usize, self.slots() / TILE);
        let (own, [rate, speed], before) = (m.tiles.get(tile), m.paces.get(tile), |tile: usize| {
            m.levels.get((sweep + 1) % 2 * tiles + tile)
        });
        let level = if sweep == 0 {
            let faster = self
                .neighbours(tile)
                .map(|other| m.paces.get(other)[1])
                .filter(|&theirs| theirs > 1.5 * speed);
            let rate = f64::from(faster.fold(rate, |rate, theirs| rate.max(theirs * own.inverse_width)));
            (1..=self.c.depth_now as usize)
                .take_while(|&level| own.is_driven == 0 && rate * self.step_of(level) <= m.rules.cfl)
                .count() as u8
        } else {
            let others = self.neighbours(tile).filter(|_| sweep > 1 || speed == 0.0);
            others.fold(before(tile), |level, other| level.min(before(other) + u8::from(sweep > 1)))
        };
        m.levels.set(sweep % 2 * tiles + tile, level);
    }
}

fn cells(tile: usize) -> std::ops::Range<usize> {
    tile * TILE..(tile + 1) * TILE
}

/// A cell, and the side in the bits above it.
fn split(entry: u32) -> (usize, usize) {
    ((entry & CELL_BITS) as usize, entry as usize >> 30)
}

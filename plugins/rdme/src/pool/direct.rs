//! Gillespie's direct method, with a replicate in each lane: the twin of `kernels/rdme/pool.cu`.
//!
//! The next event is a function of the state, its clock and its count of draws. So stopping to look changes nothing.

use consort_sdk::{Error, Result};

use super::program::{PROOF, Program, just_after};
use crate::math::{Stream, draw, uniform, wait};
use crate::network::bound::Propensity;

#[derive(Clone, Copy)]
pub struct Window {
    pub key: u64,
    pub until: f64,
    /// A replicate runs away if, at its pace, it would have more events than this before `horizon`.
    pub most_events: f64,
    pub horizon: f64,
}

impl Window {
    #[inline(always)]
    pub fn uniforms(&self, replicate: u32, draws: u64) -> [f64; 2] {
        let [a, b, c, d] = draw(self.key, replicate, draws as u32, Stream::Pool, 0, (draws >> 32) as u32);
        [uniform(a, b), uniform(c, d)]
    }

    /// Whether a total propensity needs no closer look.
    #[inline(always)]
    pub fn is_sound(&self, total: f64, time: f64, draws: u64) -> bool {
        (total * (self.horizon - time) <= self.most_events)
            | ((draws <= self.trusted_draws()) & (total <= f64::MAX))
    }

    #[inline(always)]
    pub fn trusted_draws(&self) -> u64 {
        (PROOF * self.most_events) as u64
    }

    pub fn check(&self, program: &Program, column: &[f64], stride: usize, replicate: usize) -> Result<()> {
        program
            .fault(column, stride, self.horizon, self.most_events)
            .map_or(Ok(()), |error| Err(of_replicate(error, replicate)))
    }
}

pub fn of_replicate(error: Error, replicate: usize) -> Error {
    if replicate > 0 { error.within(format!("replicate {replicate}")) } else { error }
}

/// Runs the replicates from `first` on, whose columns follow each other. A lane that is done takes the next one.
#[inline(always)]
pub fn run<const LANES: usize>(
    program: &Program,
    window: &Window,
    columns: &mut [f64],
    first: usize,
) -> Result<()> {
    let (rows, clock, mut waiting) = (program.rows(), program.clock_row(), 0..columns.len() / program.rows());
    let (mut state, mut sums) = (vec![[0.0; LANES]; rows], vec![[0.0; LANES]; program.propensities.len()]);
    let (mut replicates, mut draws, mut is_busy, mut is_due) =
        ([0u32; LANES], [0u64; LANES], [false; LANES], [false; LANES]);
    let is_timed = !program.events.is_empty() || !program.deadlines.is_empty();
    loop {
        if is_due.iter().fold(false, |any, own| any | !own) {
            for lane in (0..LANES).filter(|&lane| !is_due[lane]) {
                if is_busy[lane] {
                    state[clock + 1][lane] = draws[lane] as f64;
                    columns[(replicates[lane] as usize - first) * rows..]
                        .iter_mut()
                        .zip(&state)
                        .for_each(|(own, row)| *own = row[lane]);
                }
                let next = waiting.next();
                is_busy[lane] = next.is_some();
                if let Some(next) = next {
                    state.iter_mut().zip(&columns[next * rows..]).for_each(|(row, own)| row[lane] = *own);
                    (replicates[lane], draws[lane]) = ((first + next) as u32, state[clock + 1][lane] as u64);
                }
            }
            if !is_busy.contains(&true) {
                return Ok(());
            }
        }
        let (mut total, times) = ([0.0; LANES], state[clock]);
        for (own, sum) in program.propensities.iter().zip(&mut sums) {
            let mut rates = [0.0; LANES];
            if let Propensity::Product(slot, factors) = own {
                rates = [program.values[*slot]; LANES];
                for &(row, less) in factors {
                    let counts = &state[row];
                    (0..LANES).for_each(|lane| rates[lane] *= counts[lane] - less);
                }
            } else {
                (0..LANES).for_each(|lane| {
                    rates[lane] = own.value(&|row| state[row][lane], &program.values, just_after(times[lane]))
                });
            }
            if program.needs_checks {
                (0..LANES)
                    .for_each(|lane| rates[lane] = if rates[lane] < 0.0 { f64::NAN } else { rates[lane] });
            }
            (0..LANES).for_each(|lane| total[lane] += rates[lane]);
            *sum = total;
        }
        for counts in &state[..if program.needs_checks { program.species } else { 0 }] {
            (0..LANES)
                .for_each(|lane| total[lane] = if counts[lane] >= 0.0 { total[lane] } else { f64::NAN });
        }
        let ([mut nexts, mut targets], mut is_sound) = ([[0.0; LANES]; 2], true);
        for lane in 0..LANES {
            let [when, which] = window.uniforms(replicates[lane], draws[lane]);
            (nexts[lane], targets[lane]) = (times[lane] + wait(when, total[lane]), which * total[lane]);
            is_sound &= window.is_sound(total[lane], times[lane], draws[lane]);
        }
        for lane in
            (0..if is_sound { 0 } else { LANES }).filter(|&lane| is_busy[lane] && times[lane].is_finite())
        {
            state[clock + 1][lane] = draws[lane] as f64;
            window.check(program, &state.as_flattened()[lane..], LANES, replicates[lane] as usize)?;
        }
        for lane in 0..if is_timed { LANES } else { 0 } {
            let deadline = program.next_deadline(&state.as_flattened()[lane..], LANES, times[lane]);
            if deadline <= nexts[lane] {
                (nexts[lane], targets[lane]) = (deadline, f64::INFINITY);
            }
        }
        let mut later = times;
        for lane in 0..LANES {
            is_due[lane] = is_busy[lane] & (nexts[lane] <= window.until);
            (later[lane], draws[lane]) =
                (if is_due[lane] { nexts[lane] } else { times[lane] }, draws[lane] + u64::from(is_due[lane]));
        }
        state[clock] = later;
        (0..LANES).for_each(|lane| targets[lane] = if is_due[lane] { targets[lane] } else { f64::INFINITY });
        // Every lane takes every reaction's changes, times one or zero, since its choice is anyone's guess.
        let mut before = [0.0; LANES];
        for (sum, changes) in sums.iter().zip(&program.changes) {
            let passed: [f64; LANES] =
                std::array::from_fn(|lane| if sum[lane] > targets[lane] { 1.0 } else { 0.0 });
            for &(row, change) in changes {
                let counts = &mut state[row];
                (0..LANES).for_each(|lane| {
                    counts[lane] = (passed[lane] - before[lane]).mul_add(change, counts[lane])
                });
            }
            before = passed;
        }
        for lane in (0..if is_timed { LANES } else { 0 }).filter(|&lane| is_due[lane]) {
            let settled = program.settle(&mut state.as_flattened_mut()[lane..], LANES, later[lane]);
            settled.map_err(|error| of_replicate(error, replicates[lane] as usize))?;
        }
    }
}

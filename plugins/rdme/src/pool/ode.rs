//! The rate equations, by Radau IIA, which suits stiff networks.

use consort_sdk::{Error, Result, rounded};
use ivp::dense::StepInterpolant;
use ivp::ivp::FirstOrderSystem;
use ivp::matrix::MatrixStorage;
use ivp::methods::RADAU;
use ivp::solout::{ControlFlag, SolOut};

use super::program::{Program, just_after};
use crate::network::bound::Propensity;

/// Values below this share of the largest count, or of a constant's own size, need no relative accuracy.
const FLOOR: f64 = 1e-4;
/// Between two looks, where a long step could pass over a pulse or a trigger.
const FEWEST_STEPS: f64 = 200.0;
const MOST_EVENTS: usize = 1_000_000;

struct System<'a> {
    program: &'a Program,
    /// Laws and triggers see only times within these, which no deadline parts.
    span: [f64; 2],
}

/// Follows the steps, and stops at the first change of a trigger.
struct Watcher<'a> {
    system: &'a System<'a>,
    column: &'a mut [f64],
}

impl System<'_> {
    fn within(&self, time: f64) -> f64 {
        time.min(self.span[1].next_down()).max(just_after(self.span[0]))
    }
}

impl FirstOrderSystem for System<'_> {
    fn derivative(&self, time: f64, state: &[f64], rates: &mut [f64]) {
        let (program, time) = (self.program, self.within(time));
        rates.fill(0.0);
        for (own, changes) in program.propensities.iter().zip(&program.changes) {
            let rate = own.value(&|row| state[row], &program.values, time);
            changes.iter().for_each(|&(row, change)| rates[row] += change * rate);
        }
        program.rate_rules.iter().for_each(|(row, rate)| rates[*row] += program.value(rate, state, 1, time));
    }
}

impl Watcher<'_> {
    fn has_turned(&self, state: &[f64], time: f64) -> bool {
        let program = self.system.program;
        let holds = program
            .events
            .iter()
            .map(|own| program.value(&own.trigger, state, 1, self.system.within(time)) != 0.0);
        holds.enumerate().any(|(event, holds)| holds != (self.column[program.trigger_row(event)] != 0.0))
    }
}

impl SolOut for Watcher<'_> {
    fn solout(
        &mut self,
        before: f64,
        time: &mut f64,
        state: &mut [f64],
        between: Option<&StepInterpolant<'_>>,
    ) -> ControlFlag {
        let turning = between.filter(|_| *time > before && self.has_turned(state, *time));
        let (mut low, mut high, mut trial) = (before, *time, state.to_vec());
        self.column[..state.len()].copy_from_slice(state);
        while let Some(between) = turning.filter(|_| low.midpoint(high) > low && low.midpoint(high) < high) {
            let middle = low.midpoint(high);
            between.interpolate(middle, &mut trial);
            if self.has_turned(&trial, middle) {
                high = middle;
                self.column[..state.len()].copy_from_slice(&trial);
            } else {
                low = middle;
            }
        }
        self.column[self.system.program.clock_row()] = high;
        if turning.is_some() { ControlFlag::Interrupt } else { ControlFlag::Continue }
    }
}

pub fn run(program: &Program, column: &mut [f64], until: f64, tolerance: f64) -> Result<()> {
    let (count, clock) = (program.names.len(), program.clock_row());
    let laws = program
        .propensities
        .iter()
        .filter_map(|own| if let Propensity::Formula(own) = own { Some(own) } else { None });
    let is_watched = !program.events.is_empty()
        || laws.chain(program.rate_rules.iter().map(|own| &own.1)).any(|own| own.has_time());
    let fewest = if is_watched { FEWEST_STEPS } else { 1.0 };
    for _ in 0..MOST_EVENTS {
        let (start, state) = (column[clock], column[..count].to_vec());
        if start >= until {
            return Ok(());
        }
        let end = program.next_deadline(column, 1, start).min(until);
        let largest = state[..program.species].iter().fold(1f64, |most, own| most.max(own.abs()));
        let floors = (0..count).map(|row| {
            tolerance
                * FLOOR
                * if row < program.species {
                    largest
                } else if state[row] == 0.0 {
                    1.0
                } else {
                    state[row].abs()
                }
        });
        let system = System { program, span: [start, end] };
        // The solver takes no step that the clock cannot resolve.
        if end - start > 1e-13 * end && count > 0 {
            // Its default mass matrix stays zero, and it would convert one tolerance for all once for each row.
            let solver = RADAU::builder()
                .mass_storage(MatrixStorage::Identity)
                .max_step((end - start) / fewest)
                .max_steps(10_000_000)
                .first_step((1e-6 * (end - start)).max(1e-13 * end))
                .build();
            let mut watcher = Watcher { system: &system, column };
            let outcome = solver.solve(
                &system,
                start,
                &state,
                end,
                vec![tolerance; count].into(),
                floors.collect::<Vec<_>>().into(),
                Some(&mut watcher),
            );
            let (is_done, is_finite) = (
                outcome.is_ok_and(|own| own.status.is_success()),
                column[..count].iter().all(|own| own.is_finite()),
            );
            if !is_done || !is_finite {
                let worst =
                    (0..count).max_by(|&a, &b| column[a].abs().total_cmp(&column[b].abs())).unwrap_or(0);
                let (time, name, value) =
                    (rounded(column[clock]), &program.names[worst], rounded(column[worst]));
                return Err(Error::failed(format!(
                    "at t = {time} s the network runs away, or a rate is no number: `{name}` is {value}"
                ))
                .help("check its rates"));
            }
        }
        if end - column[clock] <= 1e-13 * end || count == 0 {
            column[clock] = end;
        }
        program.settle(column, 1, column[clock])?;
        let is_ruled = |row: usize| program.rate_rules.iter().any(|own| own.0 == row);
        let largest = column[..program.species].iter().copied().fold(largest, f64::max);
        if let Some(row) = (0..program.species).find(|&row| column[row] < -1e-2 * largest && !is_ruled(row)) {
            return Err(program.negative_count(row, column[row], column[clock]));
        }
    }
    Err(Error::failed(format!(
        "by t = {} s its triggers have turned a million times",
        rounded(column[clock])
    ))
    .help("let an event move the state away from its trigger"))
}

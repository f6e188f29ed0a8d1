//! The direct method for large networks. An event refreshes only the propensities that it changes, in a tree of sums.

use consort_sdk::Result;

use super::direct::{Window, of_replicate};
use super::program::{Program, just_after};
use crate::math::wait;

pub struct Tree {
    /// For each reaction, those whose propensities it changes.
    dependents: Vec<Vec<usize>>,
}

impl Tree {
    pub fn new(program: &Program) -> Self {
        let mut readers = vec![Vec::new(); program.rows()];
        program
            .propensities
            .iter()
            .enumerate()
            .for_each(|(number, own)| own.each_row(&mut |row| readers[row].push(number)));
        let dependents = |changes: &Vec<(usize, f64)>| {
            let mut all: Vec<_> = changes.iter().flat_map(|own| &readers[own.0]).copied().collect();
            all.sort_unstable();
            all.dedup();
            all
        };
        Self { dependents: program.changes.iter().map(dependents).collect() }
    }

    /// Each sum is made afresh from its two parts, so the tree follows from the state alone.
    pub fn run(
        &self,
        program: &Program,
        window: &Window,
        column: &mut [f64],
        replicate: usize,
    ) -> Result<()> {
        let (count, clock) = (program.propensities.len(), program.clock_row());
        let (leaves, mut is_stale) = (count.next_power_of_two(), true);
        let mut sums = vec![0.0; 2 * leaves];
        let rate = |column: &[f64], number: usize| {
            let own = program.propensities[number].value(
                &|row| column[row],
                &program.values,
                just_after(column[clock]),
            );
            if own < 0.0 { f64::NAN } else { own }
        };
        while column[clock].is_finite() {
            if std::mem::take(&mut is_stale) {
                window.check(program, column, 1, replicate)?;
                (0..count).for_each(|number| sums[leaves + number] = rate(column, number));
                (1..leaves).rev().for_each(|node| sums[node] = sums[2 * node] + sums[2 * node + 1]);
            }
            let (time, [when, which]) =
                (column[clock], window.uniforms(replicate as u32, column[clock + 1] as u64));
            if !window.is_sound(sums[1], time, column[clock + 1] as u64) {
                window.check(program, column, 1, replicate)?;
            }
            let (next, deadline) = (time + wait(when, sums[1]), program.next_deadline(column, 1, time));
            if next.min(deadline) > window.until {
                break;
            }
            (column[clock], column[clock + 1], is_stale) =
                (next.min(deadline), column[clock + 1] + 1.0, deadline <= next);
            if next < deadline {
                let (mut node, mut target) = (1, which * sums[1]);
                while node < leaves {
                    let goes_right = target >= sums[2 * node] && sums[2 * node + 1] > 0.0;
                    (node, target) =
                        if goes_right { (2 * node + 1, target - sums[2 * node]) } else { (2 * node, target) };
                }
                for &(row, change) in &program.changes[node - leaves] {
                    column[row] += change;
                    is_stale |= column[row] < 0.0;
                }
                for &number in &self.dependents[node - leaves] {
                    sums[leaves + number] = rate(column, number);
                    (1..=leaves.ilog2())
                        .map(|up| (leaves + number) >> up)
                        .for_each(|node| sums[node] = sums[2 * node] + sums[2 * node + 1]);
                }
            }
            if !program.events.is_empty() {
                is_stale |= program
                    .settle(column, 1, column[clock])
                    .map_err(|error| of_replicate(error, replicate))?;
            }
        }
        Ok(())
    }
}

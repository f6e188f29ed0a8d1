//! Solving for the levels at a window's end: the next guess, from what the earlier ones led to.

use consort_sdk::ranks::Rows;
use consort_sdk::{Array, Error, Result, Time};

use super::{Activity, Split};
use crate::ranks::{Ranks, Team};

/// Anderson's method keeps so many directions, and leaves out one that has less than this share of its own.
const MOST_DIRECTIONS: usize = 20;
const LEAST_NEWS: f64 = 1e-7;

#[derive(Clone, Copy, PartialEq)]
pub enum Acceleration {
    /// The relaxation stays as it is.
    Plain,
    Aitken,
    Anderson,
}

#[derive(Clone, Copy)]
pub struct Iteration {
    pub acceleration: Acceleration,
    /// On each coupling's change, over its own size.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// The share of the change that the first new guess takes.
    pub relaxation: f64,
}

/// One window's.
pub(super) struct Solver {
    settings: Iteration,
    pub count: usize,
    /// Each coupling's size, so that all count alike.
    scales: Vec<f64>,
    /// The last residual and outcome.
    last: Option<[Vec<f64>; 2]>,
    /// Orthonormal changes of the residual, each with its change of the outcome.
    directions: Vec<[Vec<f64>; 2]>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn plus(a: &[f64], times: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + times * b).collect()
}

impl Solver {
    pub fn new(settings: Iteration) -> Self {
        Self { settings, count: 0, scales: Vec::new(), last: None, directions: Vec::new() }
    }

    /// With the members at the window's end, says whether the guesses were right. If not, it leaves better ones.
    pub fn has_converged(&mut self, ranks: &Ranks, split: &Split, end: Time) -> Result<bool> {
        let (holds, mut pairs, mut worst) = (split.guesses.borrow(), Vec::new(), (0.0, ""));
        for hold in holds.iter() {
            let numbers = || ranks.whole(hold.values.rows()?).map(|all| all.to_vec::<f64>());
            let guess = numbers()?;
            let outcome = hold.perform(end).and_then(|()| numbers())?;
            let (change, size) =
                (plus(&outcome, -1.0, &guess), dot(&outcome, &outcome).max(dot(&guess, &guess)).sqrt());
            let error = if size == 0.0 { 0.0 } else { dot(&change, &change).sqrt() / size };
            if error.is_nan() || error > worst.0 {
                worst = (error, hold.label());
            }
            self.scales.extend((self.count == 0).then_some(if size > 0.0 { size } else { 1.0 }));
            pairs.push([guess, outcome]);
        }
        self.count += 1;
        if worst.0 <= self.settings.tolerance {
            return Ok(true);
        } else if self.count >= self.settings.max_iterations || worst.0.is_nan() {
            let ((error, label), count) = (worst, self.count);
            return Err(Error::failed(format!("the window that ends at t = {end} did not converge: after {count} iterations, {label} still changes by {error:.1e}"))
                .help("shorten the window, lower `relaxation`, try iterate: \"anderson\", or raise `max_iterations` or `tolerance`"));
        }
        let [guess, outcome] = [0, 1].map(|k| {
            pairs
                .iter()
                .zip(&self.scales)
                .flat_map(|(pair, scale)| pair[k].iter().map(move |own| own / scale))
                .collect::<Vec<_>>()
        });
        let mut next = self.improve(&guess, outcome).into_iter();
        for ((hold, pair), scale) in holds.iter().zip(&pairs).zip(&self.scales) {
            let own: Vec<_> = next.by_ref().take(pair[0].len()).map(|own| own * scale).collect();
            hold.values.set_rows(&Rows::all(Array::new(&own, &[own.len()])))?;
        }
        Ok(false)
    }

    fn improve(&mut self, guess: &[f64], outcome: Vec<f64>) -> Vec<f64> {
        let residual = plus(&outcome, -1.0, guess);
        if let Some([before, earlier]) = &self.last {
            let (mut change, mut effect) = (plus(&residual, -1.0, before), plus(&outcome, -1.0, earlier));
            let square = dot(&change, &change);
            match self.settings.acceleration {
                Acceleration::Aitken if square > 0.0 => {
                    self.settings.relaxation *= -dot(before, &change) / square
                }
                Acceleration::Anderson => {
                    if self.directions.len() == MOST_DIRECTIONS {
                        self.directions.clear();
                    }
                    for [own, its_effect] in &self.directions {
                        let along = dot(own, &change);
                        (change, effect) = (plus(&change, -along, own), plus(&effect, -along, its_effect));
                    }
                    let length = dot(&change, &change).sqrt();
                    if length > LEAST_NEWS * square.sqrt() {
                        self.directions
                            .push([change, effect].map(|all| all.iter().map(|own| own / length).collect()));
                    } else {
                        self.directions.clear();
                    }
                }
                _ => {}
            }
        }
        let next = match self.directions.is_empty() {
            true => plus(guess, self.settings.relaxation, &residual),
            false => self
                .directions
                .iter()
                .fold(outcome.clone(), |next, [own, effect]| plus(&next, -dot(own, &residual), effect)),
        };
        self.last = Some([residual, outcome]);
        next
    }
}

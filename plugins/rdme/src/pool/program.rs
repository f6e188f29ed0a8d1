//! A network as the well-mixed solvers run it. A replicate's state is a column of rows: the species, the constants
//! that vary, for each event whether its trigger holds and when it first fired, and last its clock and its draws.

use consort_sdk::{Error, Result, rounded};

use crate::math::MOST_COUNT;
use crate::network::Network;
use crate::network::bound::{Binder, Propensity};
use crate::network::expr::{Expr, Op};
use crate::values::about;

/// Of events that trigger each other at one instant.
pub const MOST_ROUNDS: usize = 100;

/// A fast start may die down, so a network runs away only after this share of the most events.
pub const PROOF: f64 = 1e-3;

pub struct Event {
    pub trigger: Expr,
    pub assignments: Vec<(usize, Expr)>,
    pub stops: bool,
}

pub struct Program {
    pub species: usize,
    /// The species and the constants that vary.
    pub names: Vec<String>,
    /// Each of those constants' place in the network.
    pub varying: Vec<usize>,
    pub values: Vec<f64>,
    pub reaction_names: Vec<String>,
    pub propensities: Vec<Propensity>,
    pub changes: Vec<Vec<(usize, f64)>>,
    pub events: Vec<Event>,
    /// The times at which a trigger or a law may change.
    pub deadlines: Vec<Expr>,
    pub rate_rules: Vec<(usize, Expr)>,
    pub derived: Vec<Expr>,
    /// Whether a propensity or a count could go below zero.
    pub needs_checks: bool,
}

/// Tests of the time are taken there, so that `>` and `>=` act alike.
pub fn just_after(time: f64) -> f64 {
    f64::from_bits(time.to_bits() + 1)
}

impl Program {
    pub fn new(network: &Network, is_stochastic: bool) -> Result<Self> {
        let (species, [_, constants]) = (network.species.len(), network.initial(0)?);
        let targets = network
            .events
            .iter()
            .flat_map(|own| &own.assignments)
            .chain(&network.rate_rules)
            .map(|own| &own.0);
        let is_swept = |leaf: &Expr| match *leaf {
            Expr::Constant(own) => !network.constants[own].each.is_empty(),
            _ => false,
        };
        let is_any_swept = (0..constants.len()).any(|own| is_swept(&Expr::Constant(own)));
        let varies = |&own: &usize| {
            let follows = is_any_swept && !matches!(network.constants[own].initial, Expr::Number(_));
            follows
                || is_swept(&Expr::Constant(own))
                || targets.clone().any(|target| *target == Expr::Constant(own))
        };
        let varying: Vec<_> = (0..constants.len()).filter(varies).collect();
        let rows = (0..constants.len())
            .map(|own| varying.binary_search(&own).ok().map(|place| species + place))
            .collect();
        let (mut binder, mut deadlines) = (Binder { constants, rows, values: Vec::new() }, Vec::new());
        let smoothly =
            || Error::input("it depends smoothly on the time, which the stochastic method cannot follow");
        let remedy = "compare `time` with a value, or take method: \"deterministic\"";
        if is_stochastic && !network.rate_rules.is_empty() {
            return Err(Error::input("a rate rule is not supported by the stochastic method")
                .help("take method: \"deterministic\""));
        }
        let (mut propensities, mut needs_checks) = (Vec::new(), !network.events.is_empty());
        for own in &network.reactions {
            let law = if is_stochastic { &own.law } else { &own.smooth_law };
            about(&own.name, network.check_values(law, &binder.constants))?;
            if !law.find_deadlines(&mut deadlines) && is_stochastic {
                return about(&own.name, Err(smoothly().help(remedy)));
            }
            propensities.push(binder.propensity(law));
            needs_checks |= match propensities.last() {
                Some(Propensity::Product(slot, _))
                    if is_stochastic && !(0.0..f64::MAX).contains(&binder.values[*slot]) =>
                {
                    return Err(Error::input(format!(
                        "`{}` has the rate constant {}",
                        own.name,
                        rounded(binder.values[*slot])
                    ))
                    .help("a rate must be finite, and cannot be negative"));
                }
                Some(Propensity::Product(_, factors)) => own
                    .changes
                    .iter()
                    .any(|&(own, change)| change < 0 && !factors.contains(&(own, f64::from(-change - 1)))),
                _ => true,
            };
        }
        let assign = |binder: &mut Binder, (target, value): &(Expr, Expr)| {
            network.check_values(value, &binder.constants)?;
            let Expr::Species(row) = binder.bind(target) else { unreachable!("a target varies") };
            let is_whole = is_stochastic && row < species;
            Ok((
                row,
                binder.bind(&if is_whole {
                    Op::Floor.of([value.clone() + 0.5.into()])
                } else {
                    value.clone()
                }),
            ))
        };
        let mut events = Vec::new();
        for own in &network.events {
            about(&own.name, network.check_values(&own.trigger, &binder.constants))?;
            if !own.trigger.find_deadlines(&mut deadlines) && is_stochastic {
                return about(&own.name, Err(smoothly().help(remedy)));
            }
            let assignments =
                about(&own.name, own.assignments.iter().map(|own| assign(&mut binder, own)).collect())?;
            events.push(Event { trigger: binder.bind(&own.trigger), assignments, stops: own.stops });
        }
        Ok(Self {
            names: network
                .species_names()
                .into_iter()
                .chain(varying.iter().map(|&own| network.constants[own].name.clone()))
                .collect(),
            reaction_names: network.reactions.iter().map(|own| own.name.clone()).collect(),
            changes: network
                .reactions
                .iter()
                .map(|own| own.changes.iter().map(|&(own, change)| (own, change.into())).collect())
                .collect(),
            rate_rules: network
                .rate_rules
                .iter()
                .map(|own| assign(&mut binder, own))
                .collect::<Result<_>>()?,
            deadlines: deadlines.iter().map(|own| binder.bind(own)).collect(),
            derived: network.derived.iter().map(|own| binder.bind(&own.1)).collect(),
            values: binder.values,
            species,
            varying,
            propensities,
            events,
            needs_checks,
        })
    }

    /// The next row has the time that it first fired, or −1.
    pub fn trigger_row(&self, event: usize) -> usize {
        self.names.len() + 2 * event
    }

    /// The time of the last change, which is infinite once it has stopped. The next row counts the draws.
    pub fn clock_row(&self) -> usize {
        self.trigger_row(self.events.len())
    }

    pub fn rows(&self) -> usize {
        self.clock_row() + 2
    }

    /// A column here is every `stride`th value of a slice.
    pub fn value(&self, formula: &Expr, column: &[f64], stride: usize, time: f64) -> f64 {
        formula.value(&|row| column[row * stride], &self.values, time)
    }

    pub fn next_deadline(&self, column: &[f64], stride: usize, time: f64) -> f64 {
        self.deadlines
            .iter()
            .map(|own| self.value(own, column, stride, time))
            .filter(|&own| own > time)
            .fold(f64::INFINITY, f64::min)
    }

    /// Fires the events whose triggers have come true, at an instant and just after it. It gives whether any did.
    pub fn settle(&self, column: &mut [f64], stride: usize, time: f64) -> Result<bool> {
        let mut rounds = 0;
        for instant in [time, just_after(time)].into_iter().take(1 + usize::from(!self.deadlines.is_empty()))
        {
            let endless = || {
                Error::failed(format!("at t = {} s its events trigger each other without end", rounded(time)))
            };
            rounds += (0..MOST_ROUNDS)
                .position(|_| !self.fire_events(column, stride, time, instant))
                .ok_or_else(endless)?;
        }
        Ok(rounds > 0)
    }

    /// Whether any did. All triggers and values are found before anything is set.
    fn fire_events(&self, column: &mut [f64], stride: usize, time: f64, instant: f64) -> bool {
        let mut changes = Vec::new();
        for (own, row) in self.events.iter().zip((self.trigger_row(0)..).step_by(2)) {
            let holds = self.value(&own.trigger, column, stride, instant) != 0.0;
            if std::mem::replace(&mut column[row * stride], holds.into()) == 0.0 && holds {
                changes.extend(
                    own.assignments
                        .iter()
                        .map(|(row, value)| (*row, self.value(value, column, stride, time))),
                );
                changes.push((
                    row + 1,
                    Some(column[(row + 1) * stride]).filter(|&first| first >= 0.0).unwrap_or(time),
                ));
                changes.extend(own.stops.then_some((self.clock_row(), f64::INFINITY)));
            }
        }
        changes.iter().for_each(|&(row, value)| column[row * stride] = value);
        !changes.is_empty()
    }

    pub fn negative_count(&self, species: usize, count: f64, time: f64) -> Error {
        Error::failed(format!("at t = {} s the count of `{}` is {}", rounded(time), self.names[species], rounded(count)))
            .help("a reaction's rate must be zero when it lacks a reactant, and an event cannot take more than there is")
    }

    /// What is wrong with a replicate's counts or propensities, if it cannot have `most` events before `until`.
    pub fn fault(&self, column: &[f64], stride: usize, until: f64, most: f64) -> Option<Error> {
        let (time, row) = (column[self.clock_row() * stride], |row: usize| column[row * stride]);
        let at = |text: String| Error::failed(format!("at t = {} s {text}", rounded(time)));
        if let Some(own) = (0..self.species).find(|&own| !(0.0..MOST_COUNT).contains(&row(own))) {
            return Some(self.negative_count(own, row(own), time));
        }
        let rates: Vec<_> =
            self.propensities.iter().map(|own| own.value(&row, &self.values, just_after(time))).collect();
        if let Some(own) = rates.iter().position(|&own| !(0.0..f64::INFINITY).contains(&own)) {
            let remedy =
                "a rate cannot be negative: check its constants, and write a reversible reaction as two";
            return Some(
                at(format!("`{}` has the rate {}", self.reaction_names[own], rounded(rates[own])))
                    .help(remedy),
            );
        }
        let (total, fastest) =
            (rates.iter().sum::<f64>(), (0..rates.len()).max_by(|&a, &b| rates[a].total_cmp(&rates[b]))?);
        (total * (until - time) > most && row(self.clock_row() + 1) > PROOF * most).then(|| {
            at(format!(
                "the network runs away: `{}` fires {} times a second",
                self.reaction_names[fastest],
                rounded(rates[fastest])
            ))
            .help("check its rates; if they are meant, raise `max_events`, or take method: \"deterministic\"")
        })
    }
}

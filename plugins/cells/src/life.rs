//! One step of growth, clearance, cycles, and division and death at random.

use std::f64::consts::FRAC_PI_6;

use consort_expr::Val;
use consort_sdk::{Error, Result};

use crate::engine::Cells;
use crate::fates::Fate;
use crate::params::Transition;
use crate::population::Cell;

/// The numbers of this step's draws. Those of the drives lie below.
const FIRST_DRAW: u16 = 20;

/// A way out of a phase.
pub struct Exit {
    from: usize,
    to: usize,
    kind: Option<usize>,
    /// A duration, or else a rate.
    timing: Result<f64, f64>,
    fate: Option<Fate>,
}

/// The phases in the order in which they are first named, and the ways between them.
pub fn cycle(transitions: &[Transition], types: &[String]) -> Result<(Vec<String>, Vec<Exit>)> {
    let mut phases: Vec<String> = Vec::new();
    let mut number = |name: &String| {
        phases.iter().position(|own| own == name).unwrap_or_else(|| {
            phases.push(name.clone());
            phases.len() - 1
        })
    };
    let exit = |own: &Transition| {
        let timing = match (own.duration, own.rate) {
            (Some(duration), None) => Ok(duration),
            (None, Some(rate)) => Err(rate),
            _ => {
                return Err(Error::input(format!(
                    "the way out of `{}` needs either a `duration` or a `rate`",
                    own.from
                )));
            }
        };
        let kind = |name: &String| {
            types
                .iter()
                .position(|own| own == name)
                .ok_or_else(|| Error::unknown("type", name, types.iter().map(String::as_str)))
        };
        let (fate, kind) = (
            own.dies.then_some(Fate::Die).or(own.divides.then_some(Fate::Divide)),
            own.r#type.as_ref().map(kind).transpose()?,
        );
        Ok(Exit {
            from: number(&own.from),
            to: number(own.to.as_ref().unwrap_or(&own.from)),
            kind,
            timing,
            fate,
        })
    };
    let exits = transitions
        .iter()
        .map(exit)
        .collect::<Result<_>>()
        .map_err(|error| error.within("`cycle`").parameter("cycle"))?;
    Ok((phases, exits))
}

/// Whether something that happens at a rate does so within a step.
pub fn happens<'a>(cell: Cell<'a>, rate: Val<'a>, dt: Val<'a>, draw: u16) -> Val<'a> {
    match rate.constant() {
        Some(0.0) => rate,
        _ => cell.get("id").random(draw).below(1.0 - (-rate * dt).exp()),
    }
}

impl Cells {
    pub fn has_life(&self) -> bool {
        ["growth", "division_rate", "death_rate", "necrosis_rate"].iter().any(|name| self.all.has(name))
            || self.clears()
            || !self.exits.is_empty()
            || !self.hill.is_empty()
    }

    fn clears(&self) -> bool {
        self.params.clearance.is_some() && self.all.has("dead")
    }

    pub fn live(&mut self, minutes: f64) -> Result<()> {
        self.apply_rules(minutes)?;
        self.all.keep(if self.exits.is_empty() {
            &["next fate"]
        } else {
            &["next fate", "phase", "phase_age"]
        })?;
        let (resizes, sheet) = (self.all.has("growth") || self.clears(), self.all.sheet(self.draws()));
        let (cell, dt) = (self.all.on(&sheet), sheet.number(minutes));
        let (is_dead, volume) = (cell.get("dead"), cell.get("volume"));
        let shrunk = volume * sheet.number((-self.params.clearance.unwrap_or(0.0) * minutes).exp());
        let next = is_dead.choose(shrunk, volume + cell.get("growth") * dt);
        let (diameter, changes) = ((next / FRAC_PI_6).cbrt(), !next.equals(volume));
        let mut fate = sheet.constant(0.0);
        let mut growth = None;
        if resizes {
            let is_cleared = is_dead & diameter.below(sheet.number(self.params.cleared_diameter));
            let diameter = (changes & !is_cleared).choose(diameter, cell.get("diameter"));
            let checked = cell.check("diameter", diameter, &[diameter - cell.get("diameter")]);
            growth = Some(checked.map_err(|error| error.within("by its `growth`"))?[0]);
            cell.set_diameter(diameter, changes);
            fate = Fate::Remove.when(is_cleared & sheet.constant(self.params.clearance.is_some().into()));
        }
        let rates =
            [("division_rate", Fate::Divide), ("death_rate", Fate::Die), ("necrosis_rate", Fate::Necrose)];
        for ((name, own), draw) in rates.into_iter().zip(FIRST_DRAW..) {
            fate = fate.max(own.when(happens(cell, cell.get(name), dt, draw) & !is_dead));
        }
        if !self.exits.is_empty() {
            fate = fate.max(follow_cycle(cell, &self.exits, dt));
        }
        cell.set("next fate", fate, 1.0);
        let has_fates = cell.largest(&[fate])?[0] > 0.0;
        growth.iter().for_each(|&growth| self.all.changes.resized(growth));
        if has_fates { self.meet_fates() } else { Ok(()) }
    }
}

/// Takes each cell along at most one way, and gives the fate that comes with it. Rates compete, and beat a duration.
fn follow_cycle<'a>(cell: Cell<'a>, exits: &[Exit], dt: Val<'a>) -> Val<'a> {
    let (sheet, runs, age) =
        (cell.sheet, !cell.get("dead") & !cell.get("arrested"), cell.get("phase_age") + dt);
    let is_open = |exit: &Exit| {
        let is_there = cell.get("phase").equals(exit.from as f64);
        exit.kind.map_or(is_there, |kind| is_there & cell.get("type").equals(kind as f64))
    };
    let rates: Vec<_> = exits
        .iter()
        .map(|exit| exit.timing.err().map(|rate| is_open(exit).choose(sheet.number(rate), 0.0)))
        .collect();
    let total = rates.iter().flatten().fold(sheet.constant(0.0), |total, &rate| total + rate);
    let (fires, pick) =
        (happens(cell, total, dt, FIRST_DRAW + 3), cell.get("id").random(FIRST_DRAW + 4) * total);
    let (mut before, mut taken, mut phase, mut fate) =
        (sheet.constant(0.0), sheet.constant(0.0), cell.get("phase"), sheet.constant(0.0));
    for (exit, rate) in exits.iter().zip(rates) {
        let is_due = match exit.timing {
            // Summed steps may fall short of a duration by their rounding.
            Ok(duration) => is_open(exit) & !fires & (age + 1e-6 * dt).at_least(sheet.number(duration)),
            Err(_) => {
                before = rate.map_or(before, |rate| before + rate);
                is_open(exit) & fires & pick.below(before)
            }
        };
        let takes = runs & is_due & !taken;
        phase = takes.choose(exit.to as f64, phase);
        fate = exit.fate.map_or(fate, |own| fate + own.when(takes));
        taken = taken | takes;
    }
    cell.set("phase", phase, taken);
    cell.set("phase_age", taken.choose(0.0, age), runs);
    fate
}

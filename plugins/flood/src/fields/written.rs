//! Taking back the fields that a script or a coupling has written.

use super::amount_factor;
use super::cell::Cell;
use crate::engine::Flood;
use crate::model::*;
use crate::setup::{DEEPEST, ROUGHEST};
use consort_expr::Op;
use consort_sdk::manifest::Field;
use consort_sdk::ranks::Team;
use consort_sdk::{ElementType, Error, Result, rounded};
use std::f64::consts::LN_2;

impl Flood {
    /// Refuses a written field unless all its cells inside are within a range.
    fn check(&self, field: &Field, [least, most]: [f64; 2]) -> Result<()> {
        let (sheet, width) = (self.runner.sheet(self.part.count(), 0), field.components.len().max(1));
        let cell = Cell {
            flood: self,
            sheet: &sheet,
            place: Some(sheet.load(self.shown.indices[0].strided(ElementType::U32, 0, 1))),
        };
        let each = (0..width)
            .map(|part| sheet.load(self.shown.copies[&field.name].strided(self.element(field), part, width)));
        let is_sound = each.fold(sheet.constant(1.0), |all, value| {
            all & value.at_least(sheet.number(least)) & value.at_most(sheet.number(most))
        });
        let last = sheet.largest(&[(is_sound | !cell.is_inside()).choose(-1.0, sheet.add(Op::Element))])?[0];
        match self
            .part
            .ranks
            .merged(if last < 0.0 { last } else { self.part.cell(last as usize) as f64 }, f64::max)?
        {
            ..0.0 => Ok(()),
            cell => {
                let (name, place, unit) = (&field.name, self.domain.name(cell as usize), &field.unit);
                Err(Error::input(format!(
                    "`{name}` must be from {} to {} {unit}, and is not in {place}",
                    rounded(least),
                    rounded(most)
                )))
            }
        }
    }

    /// Makes room for what a cause adds to the water, if it `moves_water`, and to the solutes.
    fn open_books(&mut self, cause: &str, moves_water: bool) -> Result<()> {
        for part in usize::from(!moves_water)..=self.solutes.len() {
            if !self.shown.booked.contains_key(&(cause.to_owned(), part)) {
                self.shown.booked.insert(
                    (cause.to_owned(), part),
                    self.host.buffer("what has been added to each cell", self.layout.slots())?,
                );
            }
        }
        Ok(())
    }

    pub fn take_back(&mut self, name: &str) -> Result<()> {
        let field = self.declaration(name)?;
        // Requests stay in view, as what was granted.
        self.shown.current.retain(|own| field.requests && own == name);
        let is_rounded = self.variant.real == ElementType::F32 && field.requests;
        [0, 2].into_iter().chain(is_rounded.then_some(3)).try_for_each(|which| self.index(which))?;
        let solute =
            self.solutes.iter().position(|own| name == own.0 || name.strip_suffix("_amount") == Some(&own.0));
        let (range, cause) = match name {
            "depth" => ([0.0, DEEPEST], "set"),
            "level" | "bed" => ([-DEEPEST, DEEPEST], "set"),
            "velocity" => ([-1e3, 1e3], ""),
            "manning" => ([0.0, ROUGHEST], ""),
            "rainfall" => ([0.0, 1e3], ""),
            _ if field.requests => ([-1e30, 1e30], "exchanged"),
            _ => ([0.0, 1e30], "set"),
        };
        self.check(&field, range).inspect_err(|_| self.shown.forget())?;
        let (slots, real) = (self.layout.slots(), self.variant.real);
        match name {
            "manning" if self.buffers.manning.is_empty() => {
                self.buffers.manning = self.host.buffer("the roughness", slots * real.bytes())?
            }
            "rainfall" => self.book_rainfall()?,
            "bed" | "velocity" | "manning" => {}
            _ => self.open_books(cause, solute.is_none())?,
        }
        if self.needs_survey != Some(true) && !matches!(name, "bed" | "manning") {
            self.keep_peaks()?;
        }
        if field.requests {
            self.grant(name, solute)?;
        }
        let sheet = self.runner.sheet(slots, self.control.steps);
        let (cell, width, rules) = (
            Cell { flood: self, sheet: &sheet, place: None },
            field.components.len().max(1),
            &self.model.rules,
        );
        let (number, h) =
            (sheet.load(self.shown.indices[2].strided(ElementType::U32, 0, 1)), sheet.load(cell.water(0)));
        let is_inside = number.below(f64::from(NONE));
        let given = |part: usize| {
            sheet.pick(
                self.shown.copies[name].strided(self.element(&field), part, width),
                self.part.count(),
                number,
            )
        };
        // A value that a closure has left alone keeps its bits.
        let changes = |part: usize| {
            let own = cell.value(name)[part];
            is_inside
                & (given(part) - own).abs().above(
                    own.abs() * if self.element(&field) == ElementType::F32 { 2f64.powi(-24) } else { 0.0 },
                )
        };
        let mut booked = Vec::new();
        match (name, solute) {
            ("bed", _) => {
                sheet.store(cell.part(&self.buffers.beds, 0), given(0) - sheet.number(self.datum), changes(0))
            }
            ("manning", _) => sheet.store(cell.part(&self.buffers.manning, 0), given(0), is_inside),
            ("rainfall", _) => sheet.store(cell.part(&self.buffers.rainfall, 0), given(0), is_inside),
            ("velocity", _) => (0..2).for_each(|k| {
                sheet.store(
                    cell.water(1 + k),
                    h * given(k),
                    changes(k) & h.at_least(sheet.number(rules.dry_depth.wide)),
                )
            }),
            (_, Some(solute)) if field.requests => {
                let added =
                    given(0) * cell.inverse_area() / sheet.number(amount_factor(&self.solutes[solute].1));
                booked.push((
                    cell.amount(solute),
                    1 + solute,
                    (sheet.load(cell.amount(solute)) + added).max(0.0),
                    is_inside,
                ));
            }
            (_, Some(solute)) => booked.push((cell.amount(solute), 1 + solute, h * given(0), changes(0))),
            _ => {
                let (next, when) = match name {
                    "depth" => (given(0), changes(0)),
                    "level" => (
                        (given(0) - sheet.number(self.datum) - cell.or(&self.buffers.beds, 0.0)).max(0.0),
                        changes(0),
                    ),
                    _ => ((h + given(0) * cell.inverse_area()).max(0.0), is_inside & !given(0).equals(0.0)),
                };
                let share = h.above(0.0).choose(next / h, 0.0);
                let (share, moves) = (
                    // What a dry cell has kept is no concentration to scale up.
                    if field.requests {
                        share.min(1.0)
                    } else {
                        h.below(sheet.number(rules.dry_depth.wide)).choose(share.min(1.0), share)
                    },
                    next.at_least(sheet.number(rules.dry_depth.wide)),
                );
                (1..3).for_each(|part| {
                    sheet.store(
                        cell.water(part),
                        moves.choose(sheet.load(cell.water(part)) * share, 0.0),
                        when,
                    )
                });
                booked.extend((0..self.solutes.len()).map(|solute| {
                    (
                        cell.amount(solute),
                        1 + solute,
                        sheet.load(cell.amount(solute)) * share,
                        when & h.above(0.0),
                    )
                }));
                booked.push((cell.water(0), 0, next, when));
            }
        }
        for (column, part, value, when) in booked {
            let book = self.shown.booked[&(cause.to_owned(), part)].strided(ElementType::F64, 0, 1);
            sheet.store(book, sheet.load(book) + (value - sheet.load(column)), when);
            // In single precision a small request is kept as often as it should be, as in the kernels' `add_evenly`.
            let last_bit = ((value.max(1e-30).ln() / LN_2).floor() * LN_2).exp() * f64::from(f32::EPSILON);
            let noise = || {
                (sheet.load(self.shown.indices[3].strided(ElementType::U32, 0, 1)).random(0) - 0.5) * last_bit
            };
            sheet.store(
                column,
                if is_rounded {
                    (value.above(0.0) & !value.equals(sheet.load(column))).choose(value + noise(), value)
                } else {
                    value
                },
                when,
            );
        }
        sheet.run()?;
        if matches!(name, "bed" | "manning" | "rainfall") {
            self.refresh_ghosts(GROUND)?;
        }
        if name == "rainfall" {
            self.measure_rainfall()?;
        }
        if !matches!(name, "bed" | "manning") {
            self.needs_survey = Some(true);
        }
        Ok(())
    }

    /// A step keeps the peaks of its start, so the last one's result has not been seen.
    fn keep_peaks(&self) -> Result<()> {
        let (sheet, Buffers { peaks, times, .. }) =
            (self.runner.sheet(self.layout.slots(), 0), &self.buffers);
        let (cell, now) = (
            Cell { flood: self, sheet: &sheet, place: None },
            sheet.number((self.control.time as f32).into()),
        );
        let (since, duration) =
            (peaks.strided(ElementType::F32, 3, 4), times.strided(ElementType::F32, 1, 2));
        let (is_flooded, was_flooded) = (
            sheet.load(cell.water(0)).above(sheet.number(self.model.rules.flood_depth.into())),
            sheet.load(since).at_least(0.0),
        );
        for (part, name) in ["max_depth", "max_speed", "max_hazard"].into_iter().enumerate() {
            sheet.store(peaks.strided(ElementType::F32, part, 4), cell.value(name)[0], 1.0);
        }
        sheet.store(times.strided(ElementType::F32, 0, 2), cell.value("arrival")[0], 1.0);
        sheet.store(duration, cell.value("duration")[0], was_flooded & !is_flooded);
        sheet.store(since, is_flooded.choose(was_flooded.choose(sheet.load(since), now), -1.0), 1.0);
        sheet.run()
    }

    /// Cuts each withdrawal to what its cell has.
    fn grant(&self, name: &str, solute: Option<usize>) -> Result<()> {
        let (sheet, asked) = (
            self.runner.sheet(self.part.count(), 0),
            self.shown.copies[name].strided(ElementType::F64, 0, 1),
        );
        let cell = Cell {
            flood: self,
            sheet: &sheet,
            place: Some(sheet.load(self.shown.indices[0].strided(ElementType::U32, 0, 1))),
        };
        let held = solute.map_or_else(
            || cell.read(cell.water(0)),
            |own| cell.read(cell.amount(own)) * sheet.number(amount_factor(&self.solutes[own].1)),
        );
        sheet.store(
            asked,
            cell.is_inside().choose(sheet.load(asked).max(-held / cell.inverse_area()), 0.0),
            1.0,
        );
        sheet.run()
    }
}

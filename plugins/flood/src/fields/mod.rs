//! Showing the tiles' values as fields, in the user's order, and taking them back.

mod maps;
mod rainfall;

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::LN_2;

use consort_expr::{Op, Sheet, Val};
use consort_sdk::bytemuck::{cast_slice, cast_slice_mut};
use consort_sdk::manifest::{Field, Values};
use consort_sdk::ranks::Team;
use consort_sdk::units::Unit;
use consort_sdk::{Buffer, ElementType, Error, Host, Result, Strided, View, rounded};

pub use self::maps::Pixels;
use crate::engine::Flood;
use crate::input::unit;
use crate::model::drivers::SoluteName;
use crate::model::*;
use crate::partition::NUMBERS;
use crate::setup::{DEEPEST, ROUGHEST};

const XY: [&str; 2] = ["x", "y"];

pub fn built_in() -> Vec<Field> {
    let (state, output) = (
        |name, unit, help| Field::state(name, "cells", unit, help),
        |name, unit, help| Field::output(name, "cells", unit, help),
    );
    vec![
        state("depth", "m", "Of the water"),
        state("level", "m", "Of the water's surface, or of a dry cell's bed"),
        state("velocity", "m/s", "The mean over the depth").components(&XY),
        output("speed", "m/s", "The velocity's size"),
        Field::input("bed", "cells", "m", "Its elevation; a change keeps the depth"),
        Field::input("manning", "cells", "", "Manning's n"),
        Field::input("rainfall", "cells", "m/s", "A source of water, besides a `rain` that is no raster"),
        Field::requests(
            "water",
            "cells",
            "m^3",
            "Water to add, clean and at rest, or to withdraw with its solutes",
        ),
        output("max_depth", "m", "The greatest depth so far"),
        output("max_level", "m", "The bed plus the greatest depth"),
        output("max_speed", "m/s", "The greatest speed so far"),
        output("max_hazard", "m^2/s", "The greatest h(|U| + 0.5 m/s) so far"),
        output("arrival", "s", "When it was first deeper than `flood_depth`, or −1 s"),
        output("duration", "s", "For how long it has been"),
        output("infiltrated", "m", "The depth that has soaked in"),
        output("inside", "", "False where a raster has no data; all else is zero there").values(Values::Flag),
        Field::output("gauge_position", "gauges", "m", "Where each gauge is").components(&["x", "y", "z"]),
        Field::output("gauge_depth", "gauges", "m", "The depth at each gauge"),
        Field::output("gauge_level", "gauges", "m", "The level at each gauge"),
        Field::output("gauge_velocity", "gauges", "m/s", "The velocity at each gauge").components(&XY),
        Field::output(
            "discharge",
            "ledger",
            "m^3/s",
            "In the last step, for each of the ledger's own entries: into the domain, or forwards",
        ),
    ]
}

pub fn of_mesh() -> [Field; 2] {
    [
        Field::output("nodes", "nodes", "m", "Their positions in plan, with z = 0")
            .components(&["x", "y", "z"]),
        Field::output("corners", "cells", "", "Each cell's nodes")
            .components(&["a", "b", "c", "d"])
            .values(Values::Whole),
    ]
}

/// The unit of a concentration times a volume.
pub fn amount_unit(concentration: &Unit) -> Unit {
    let own = if concentration.is_none() { unit("m^3") } else { unit(&format!("({concentration})*m^3")) };
    ["kg", "mol"]
        .map(unit)
        .into_iter()
        .find(|usual| !own.is_none() && own.dimension() == usual.dimension() && own.factor_to(usual).is_ok())
        .unwrap_or(own)
}

/// From a concentration times cubic metres to that unit.
pub fn amount_factor(concentration: &Unit) -> f64 {
    if concentration.is_none() {
        1.0
    } else {
        unit(&format!("({concentration})*m^3")).factor_to(&amount_unit(concentration)).unwrap_or(1.0)
    }
}

pub fn of_solute((name, unit): &SoluteName) -> [Field; 3] {
    [
        Field::state(name, "cells", &unit.to_string(), "Its concentration, or zero in a dry cell"),
        Field::requests(
            &format!("{name}_amount"),
            "cells",
            &amount_unit(unit).to_string(),
            "An amount to add, or to withdraw",
        ),
        Field::output(&format!("{name}_dispersion"), "cells", "m^2/s", "K").components(&["along", "across"]),
    ]
}

pub fn at_gauges((name, unit): &SoluteName) -> Field {
    Field::output(&format!("gauge_{name}"), "gauges", &unit.to_string(), "Its concentration at each gauge")
}

pub struct Shown {
    copies: BTreeMap<String, Buffer<u8>>,
    current: BTreeSet<String>,
    /// The place of each cell that is shown, and of each gauge; where each place's cell is shown; that cell's number in
    /// the whole; and that of each one shown.
    indices: [Buffer<u32>; 5],
    /// For each place, the depth or a solute's depth times concentration that has come from outside the steps. The
    /// key is the cause, and 0 for water or one more than the solute's number.
    pub booked: BTreeMap<(String, usize), Buffer<f64>>,
}

impl Shown {
    pub fn new(host: &Host) -> Result<Self> {
        let ((copies, current, booked), none) = (Default::default(), || host.buffer("", 0));
        Ok(Self { copies, current, booked, indices: [none()?, none()?, none()?, none()?, none()?] })
    }

    pub fn forget(&mut self) {
        self.current.clear();
    }
}

/// A cell on a sheet: the one in a given place, or else the one in the element's own.
#[derive(Clone, Copy)]
struct Cell<'a> {
    flood: &'a Flood,
    sheet: &'a Sheet<'a>,
    place: Option<Val<'a>>,
}

impl<'a> Cell<'a> {
    fn read(self, column: Strided<'a>) -> Val<'a> {
        self.place.map_or_else(
            || self.sheet.load(column),
            |place| self.sheet.pick(column, self.flood.layout.slots(), place),
        )
    }

    fn part(self, buffer: &'a Buffer<u8>, part: usize) -> Strided<'a> {
        buffer.strided(self.flood.variant.real, part * self.flood.layout.slots(), 1)
    }

    fn water(self, part: usize) -> Strided<'a> {
        self.part(&self.flood.buffers.water, 3 * self.flood.control.parity as usize + part)
    }

    fn amount(self, solute: usize) -> Strided<'a> {
        self.part(
            &self.flood.buffers.amounts,
            self.flood.control.parity as usize * self.flood.solutes.len() + solute,
        )
    }

    fn or(self, buffer: &'a Buffer<u8>, usual: f64) -> Val<'a> {
        if buffer.is_empty() { self.sheet.number(usual) } else { self.read(self.part(buffer, 0)) }
    }

    fn is_inside(self) -> Val<'a> {
        self.or(&self.flood.buffers.beds, 0.0).below(f64::from(OUTSIDE) / 2.0)
    }

    fn inverse_area(self) -> Val<'a> {
        self.or(&self.flood.buffers.inverse_areas, self.flood.model.rules.inverse_area.wide)
    }

    /// Any field of the cells, component by component.
    fn value(self, name: &str) -> Vec<Val<'a>> {
        let (Self { flood, sheet, .. }, rules, buffers) =
            (self, &self.flood.model.rules, &self.flood.buffers);
        let (h, zero, now) =
            (self.read(self.water(0)), sheet.constant(0.0), sheet.number(flood.control.time));
        let (bed, over_depth) =
            (self.or(&buffers.beds, 0.0) + sheet.number(flood.datum), |value: Val<'a>| {
                h.above(0.0).choose(value / h, 0.0)
            });
        let [u, v] = [1, 2].map(|part| over_depth(self.read(self.water(part))));
        let (speed, is_flooded) = ((u * u + v * v).sqrt(), h.above(sheet.number(rules.flood_depth.into())));
        let (peak, time) = (
            |part| self.read(buffers.peaks.strided(ElementType::F32, part, 4)),
            |part| self.read(buffers.times.strided(ElementType::F32, part, 2)),
        );
        let solute =
            |suffix: &str| flood.solutes.iter().position(|own| name.strip_suffix(suffix) == Some(&own.0));
        let values = match name {
            "depth" => vec![h],
            "level" => vec![bed + h],
            "velocity" => vec![u, v],
            "speed" => vec![speed],
            "bed" => vec![bed],
            "manning" => vec![self.or(&buffers.manning, rules.manning.wide)],
            "rainfall" => vec![self.or(&buffers.rainfall, 0.0)],
            "max_depth" => vec![peak(0).max(h)],
            "max_level" => vec![bed + peak(0).max(h)],
            "max_speed" => vec![peak(1).max(speed)],
            "max_hazard" => vec![peak(2).max(h * (speed + 0.5))],
            "arrival" => return vec![(time(0).below(0.0) & is_flooded).choose(now, time(0))],
            "duration" => vec![time(1) + peak(3).below(0.0).choose(zero, (now - peak(3)).max(0.0))],
            "infiltrated" if !buffers.soaked.is_empty() => {
                vec![self.read(buffers.soaked.strided(ElementType::F64, 0, 2))]
            }
            "inside" => vec![sheet.constant(1.0)],
            _ if let Some(solute) = solute("") => vec![
                h.at_least(sheet.number(rules.dry_depth.wide))
                    .choose(self.read(self.amount(solute)) / h, 0.0),
            ],
            _ if let Some(Ok(kind)) = solute("_dispersion").map(|solute| buffers.solutes.peek(solute)) => {
                let turbulence = self.or(&buffers.manning, rules.manning.wide)
                    * speed
                    * h.pow(5.0 / 6.0)
                    * sheet.number(rules.gravity.wide.sqrt());
                [kind.along, kind.across]
                    .map(|own| {
                        sheet.number(own)
                            * if kind.is_turbulent != 0 { turbulence } else { sheet.constant(1.0) }
                    })
                    .into()
            }
            _ => vec![zero],
        };
        values.into_iter().map(|value| self.is_inside().choose(value, 0.0)).collect()
    }
}

impl Flood {
    fn declaration(&self, name: &str) -> Result<Field> {
        let all: Vec<_> = built_in()
            .into_iter()
            .chain(self.own_fields.iter().cloned())
            .chain(of_mesh())
            .chain(self.solutes.iter().map(at_gauges))
            .collect();
        let known = all.iter().filter(|own| own.support == "cells").map(|own| own.name.as_str());
        all.iter().find(|own| own.name == name).cloned().ok_or_else(|| Error::unknown("field", name, known))
    }

    /// Levels and amounts need all their digits.
    fn element(&self, field: &Field) -> ElementType {
        match field.values {
            Values::Flag => ElementType::Bool,
            Values::Whole => ElementType::I32,
            _ if field.requests
                || field.support != "cells"
                || ["level", "bed", "max_level"].contains(&field.name.as_str()) =>
            {
                ElementType::F64
            }
            _ => self.variant.real,
        }
    }

    /// One part of a buffer in the engine's precision, on the CPU.
    pub fn fetch(&self, buffer: &Buffer<u8>, part: usize) -> Result<Vec<f64>> {
        let (slots, size) = (self.layout.slots(), self.variant.real.bytes());
        let mut values = vec![0.0; slots];
        if size == 8 {
            return buffer.copy_out(part * slots * 8, cast_slice_mut(&mut values)).map(|()| values);
        }
        let mut narrow = vec![0f32; slots];
        buffer.copy_out(part * slots * 4, cast_slice_mut(&mut narrow))?;
        values.iter_mut().zip(narrow).for_each(|(own, value)| *own = value.into());
        Ok(values)
    }

    fn index(&mut self, which: usize) -> Result<()> {
        if self.shown.indices[which].is_empty() {
            let (layout, part, outside) = (&self.layout, &self.part, (self.layout.slots() - TILE) as u32);
            let place = |cell: usize| {
                Some(layout.places[cell]).filter(|&own| part.places().contains(&(own as usize)))
            };
            let all = match which {
                0 => part.cells().map(|cell| layout.places[cell]).collect(),
                1 => self.gauges.cells.iter().map(|&cell| place(cell).unwrap_or(outside)).collect(),
                2 => {
                    let mut all = vec![NONE; layout.slots()];
                    (0..).zip(part.cells()).for_each(|(nth, cell)| {
                        place(cell).into_iter().for_each(|own| all[own as usize] = nth)
                    });
                    all
                }
                3 => layout.cells.clone(),
                _ => part.cells().map(|cell| cell as u32).collect(),
            };
            self.shown.indices[which] = self.host.buffer_from("the cells' order", &all)?;
        }
        Ok(())
    }

    pub fn show(&mut self, name: &str) -> Result<View> {
        if name == NUMBERS {
            return self.index(4).map(|()| View::dense(&self.shown.indices[4], &[self.part.count()]));
        }
        let field = self.declaration(name)?;
        let (width, element, is_gauge) =
            (field.components.len().max(1), self.element(&field), field.support == "gauges");
        let mut shape = match field.support.as_str() {
            "cells" => self.part.counts(&self.domain),
            "gauges" => vec![self.gauges.cells.len()],
            "ledger" => vec![self.drivers.len()],
            _ => vec![self.domain.as_mesh().map_or(0, |mesh| mesh.nodes.len())],
        };
        let (count, is_fixed) =
            (shape.iter().product::<usize>(), matches!(name, "nodes" | "corners" | "gauge_position"));
        if !(self.shown.current.contains(name) || (is_fixed && self.shown.copies.contains_key(name))) {
            let mut copy = self.shown.copies.remove(name).map_or_else(
                || self.host.buffer(&format!("the field `{name}`"), count * width * element.bytes()),
                Ok,
            )?;
            match (name, self.domain.as_mesh()) {
                // Flat, so that the host's integrals take the same areas as the scheme.
                ("nodes", Some(mesh)) => copy.overwrite()?.copy_from_slice(cast_slice(
                    &mesh.nodes.iter().map(|&[x, y, _]| [x, y, 0.0]).collect::<Vec<_>>(),
                )),
                ("corners", Some(mesh)) => copy.overwrite()?.copy_from_slice(cast_slice(
                    &self.part.cells().map(|cell| mesh.corners[cell]).collect::<Vec<_>>(),
                )),
                ("gauge_position", _) => copy.overwrite()?.copy_from_slice(cast_slice(
                    &self.gauges.points.iter().map(|&[x, y]| [x, y, 0.0]).collect::<Vec<_>>(),
                )),
                ("discharge", _) => copy.overwrite()?.copy_from_slice(cast_slice(&self.discharges()?)),
                _ => {
                    self.index(is_gauge.into())?;
                    let sheet = self.runner.sheet(count, 0);
                    let cell = Cell {
                        flood: self,
                        sheet: &sheet,
                        place: Some(sheet.load(self.shown.indices[usize::from(is_gauge)].strided(
                            ElementType::U32,
                            0,
                            1,
                        ))),
                    };
                    for (part, value) in cell
                        .value(if is_gauge { &name["gauge_".len()..] } else { name })
                        .into_iter()
                        .enumerate()
                    {
                        sheet.store(copy.strided(element, part, width), value, 1.0);
                    }
                    sheet.run()?;
                    if is_gauge && self.variant.is_partitioned {
                        self.part.ranks.sum::<f64>(cast_slice_mut(copy.update()?))?;
                    }
                }
            }
            self.shown.copies.insert(name.to_owned(), copy);
            self.shown.current.insert(name.to_owned());
        }
        shape.extend((width > 1).then_some(width));
        let strides: Vec<usize> = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
        Ok(View::strided(&self.shown.copies[name], element, 0, &shape, &strides))
    }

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

//! The saved state: each value of the cells in the user's order, and each driver's books by its name.

use consort_sdk::bytemuck::{Pod, cast_slice};
use consort_sdk::ranks::{Rows, Team};
use consort_sdk::{Array, Buffer, Element, ElementType, Error, Named, Param, Result, Value};

use crate::engine::Flood;
use crate::ledger::{copy_of, sum, walls};
use crate::model::*;

const VERSION: i64 = 1;

/// A tally and the latest discharge.
type Row = [f64; 5];

fn row_of(Tally { sums, rests }: Tally, latest: f64) -> Row {
    [sums[0], sums[1], rests[0], rests[1], latest]
}

/// What it passes stays in the domain.
fn is_inner(driver: &Driver) -> bool {
    matches!(driver.kind, WEIR | SECTION | CULVERT)
}

fn entries(value: Value) -> Vec<(String, Value)> {
    if let Value::Map(entries) = value { entries } else { Vec::new() }
}

fn list(values: &[f64]) -> Value {
    Value::Array(Array::new(values, &[values.len()]))
}

/// Puts saved rows of `width` numbers in their places. If the places are not as many, the first gets their sums.
fn spread(saved: &[f64], width: usize, rows: usize) -> Vec<f64> {
    let total =
        |part: usize| if part < width { sum(saved.iter().skip(part).step_by(width).copied()) } else { 0.0 };
    if saved.len() == rows * width { saved.to_vec() } else { (0..rows * width).map(total).collect() }
}

impl Flood {
    fn ordered<T: Element, const N: usize>(&self, values: &[[T; N]]) -> Value {
        let rows: Vec<_> = self.part.cells().map(|cell| values[self.layout.places[cell] as usize]).collect();
        self.part.rows(&self.domain, Array::new(rows.as_flattened(), &[rows.len(), N])).into_value()
    }

    fn saved_reals(&self, buffer: &Buffer<u8>, part: usize) -> Result<Value> {
        let values = if buffer.is_empty() { return Ok(Value::Null) } else { self.fetch(buffer, part)? };
        Ok(match self.variant.real {
            ElementType::F32 => {
                self.ordered(&values.into_iter().map(|value| [value as f32]).collect::<Vec<_>>())
            }
            _ => self.ordered::<f64, 1>(cast_slice(&values)),
        })
    }

    pub fn state(&mut self) -> Result<Value> {
        let (buffers, c, solutes) = (&self.buffers, self.control, self.solutes.len());
        let (flows, crossings, carried, spilt, losses) = (
            copy_of(&buffers.flows)?,
            self.by_opening(&buffers.crossings)?,
            copy_of(&buffers.carried)?,
            self.by_opening(&buffers.spilt)?,
            self.losses()?,
        );
        let booked = |part: usize| {
            let own = self.shown.booked.iter().filter(|own| own.0.1 == part);
            own.map(|((cause, _), values)| {
                Ok((cause.clone(), self.ordered::<f64, 1>(cast_slice(&copy_of(values)?))))
            })
            .collect::<Result<_>>()
            .map(Value::Map)
        };
        // A driver's rows are its walls, or it alone.
        let books = |row: &dyn Fn(usize, Option<usize>) -> Row| {
            let rows = |number: usize, driver: &Driver| {
                if driver.kind < RAIN {
                    walls(driver).map(|wall| row(number, Some(wall))).collect()
                } else {
                    vec![row(number, None)]
                }
            };
            Value::Map(
                self.drivers
                    .iter()
                    .enumerate()
                    .map(|(number, (name, driver))| (name.clone(), list(rows(number, driver).as_flattened())))
                    .collect(),
            )
        };
        let solute = |(own, (name, unit)): (usize, &(String, consort_sdk::units::Unit))| {
            let tally = |number: usize, wall: Option<usize>| {
                wall.map_or_else(|| carried[number * solutes + own].tally, |wall| spilt[wall * solutes + own])
            };
            let saved = [
                ("unit", unit.to_string().into_value()),
                ("start", self.start[1 + own].into_value()),
                ("amount", self.saved_reals(&buffers.amounts, c.parity as usize * solutes + own)?),
                ("booked", booked(1 + own)?),
                ("books", books(&|number, wall| row_of(tally(number, wall), 0.0))),
                (
                    "losses",
                    list(&losses.iter().skip(own).step_by(solutes).flatten().copied().collect::<Vec<_>>()),
                ),
            ];
            Ok((name.clone(), Value::map(saved)))
        };
        let passed = |number: usize, wall: Option<usize>| {
            let (tally, latest) = wall.map_or((flows[number].tally, flows[number].latest), |wall| {
                (crossings[wall].tally, crossings[wall].latest)
            });
            row_of(tally, latest)
        };
        let water = |part: usize| self.saved_reals(&buffers.water, 3 * c.parity as usize + part);
        let rate = |bits: u32| Value::Float(f32::from_bits(bits).into());
        Ok(Value::map([
            ("version", Value::Integer(VERSION)),
            ("time", self.now.into_value()),
            ("seconds", c.time.into_value()),
            ("steps", c.steps.into_value()),
            ("step", c.step.into_value()),
            // They are worked out again after a change from outside.
            ("fastest", if self.needs_survey == Some(true) { Value::Null } else { rate(c.fastest) }),
            ("mixing", rate(c.mixing)),
            ("levels", c.depth.into_value()),
            ("fingerprints", list(&self.fingerprints)),
            (
                "inner",
                self.drivers
                    .iter()
                    .filter(|own| is_inner(&own.1))
                    .map(|own| own.0.clone())
                    .collect::<Vec<_>>()
                    .into_value(),
            ),
            ("datum", self.datum.into_value()),
            ("depth", water(0)?),
            ("momentum_x", water(1)?),
            ("momentum_y", water(2)?),
            ("bed", self.saved_reals(&buffers.beds, 0)?),
            ("manning", self.saved_reals(&buffers.manning, 0)?),
            ("rainfall", self.saved_reals(&buffers.rainfall, 0)?),
            ("rainfall_since", self.rain_since.into_value()),
            ("peaks", self.ordered(&copy_of(&buffers.peaks)?)),
            ("times", self.ordered(&copy_of(&buffers.times)?)),
            (
                "soaked",
                if buffers.soaked.is_empty() {
                    Value::Null
                } else {
                    self.ordered(&copy_of(&buffers.soaked)?)
                },
            ),
            ("start", self.start[0].into_value()),
            ("booked", booked(0)?),
            ("books", books(&passed)),
            ("solutes", Value::Map(self.solutes.iter().enumerate().map(solute).collect::<Result<_>>()?)),
        ]))
    }

    /// Saved values in the tiles' order.
    fn placed<T: Element, const N: usize>(&self, saved: &Rows, outside: [T; N]) -> Result<Vec<[T; N]>> {
        if saved.shape != [self.domain.count(), N] {
            return Err(Error::input(format!(
                "the state is for {} cells, and this terrain has {}",
                saved.shape.first().unwrap_or(&0),
                self.domain.count()
            )));
        }
        let mut all = vec![outside; self.layout.slots()];
        self.part.ranks.each_part(saved, true, |part| {
            for (cell, values) in
                part.place.numbers(part.count()).zip(part.values.to_vec::<T>().as_chunks().0)
            {
                self.layout.place(cell).into_iter().for_each(|place| all[place] = *values);
            }
            Ok(())
        })?;
        Ok(all)
    }

    fn buffer_of<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.host.buffer_from("the saved state", values)
    }

    /// What the state lacks starts afresh. The books of a driver that is gone are counted with the start.
    pub fn restore(&mut self, mut saved: Value) -> Result<()> {
        if saved.extract::<i64>("version")? != VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let (host, real, slots, solutes) =
            (self.host.clone(), self.variant.real, self.layout.slots(), self.solutes.len());
        let column = |own: &Self, saved: &mut Value, key: &str, outside: f64| {
            saved
                .extract::<Option<Rows>>(key)?
                .map(|values| own.placed(&values, [outside]).map(Vec::into_flattened))
                .transpose()
        };
        let needed = |own: &Self, saved: &mut Value, key: &str, outside: f64| {
            column(own, saved, key, outside)?.ok_or_else(|| Error::input(format!("the state has no `{key}`")))
        };
        let water = [
            needed(self, &mut saved, "depth", 0.0)?,
            needed(self, &mut saved, "momentum_x", 0.0)?,
            needed(self, &mut saved, "momentum_y", 0.0)?,
        ];
        let (beds, shift) =
            (needed(self, &mut saved, "bed", OUTSIDE.into())?, saved.extract::<f64>("datum")? - self.datum);
        let lacking =
            self.part.places().filter(|&place| beds[place] > 1e20).find_map(|place| self.layout.cell(place));
        if let Some(&cell) = self.part.ranks.join(lacking.into_iter().collect())?.first() {
            return Err(Error::input(format!("the state has no data for {}", self.domain.name(cell))));
        }
        let (fingerprints, inner): (Array, Vec<String>) =
            (saved.extract("fingerprints")?, saved.extract("inner")?);
        let fingerprints: [f64; 3] = fingerprints
            .to_vec()
            .try_into()
            .map_err(|_| Error::input("the state needs three `fingerprints`"))?;
        let (manning, rainfall) =
            (column(self, &mut saved, "manning", 0.0)?, column(self, &mut saved, "rainfall", 0.0)?);
        let (peaks, times) = (
            self.placed(&saved.extract("peaks")?, [0.0, 0.0, 0.0, -1f32])?,
            self.placed(&saved.extract("times")?, [-1f32, 0.0])?,
        );
        let soaked =
            saved.extract::<Option<Rows>>("soaked")?.map(|own| self.placed(&own, [0f64; 2])).transpose()?;
        let mut parts =
            vec![(0, saved.extract::<f64>("start")?, saved.take("booked"), saved.take("books"), Vec::new())];
        let mut amounts = vec![vec![0.0; slots]; solutes];
        for (name, mut own) in entries(saved.take("solutes")) {
            let unit: String = own.extract("unit")?;
            let lacking = || {
                Error::input(format!("the state has the solute `{name}` [{unit}], and this engine does not"))
            };
            let number = self
                .solutes
                .iter()
                .position(|own| own.0 == name && own.1.to_string() == unit)
                .ok_or_else(lacking)?;
            amounts[number] = needed(self, &mut own, "amount", 0.0)?;
            parts.push((
                1 + number,
                own.extract("start")?,
                own.take("booked"),
                own.take("books"),
                own.extract::<Array>("losses")?.to_vec(),
            ));
        }

        let (buffers, mut start, mut booked) = (&self.buffers, vec![0.0; 1 + solutes], Vec::new());
        let zeros = |count: usize| vec![Row::default(); count];
        let (mut passed, mut carried, mut losses) = (
            [zeros(buffers.flows.len()), zeros(buffers.crossings.len())],
            [zeros(buffers.carried.len()), zeros(buffers.spilt.len())],
            vec![[0.0; 2]; buffers.losses.len()],
        );
        for (part, first, causes, books, lost) in parts {
            start[part] = first;
            for (cause, values) in Named::<Rows>::from_value(causes)?.0 {
                booked.push(((cause, part), self.buffer_of(self.placed(&values, [0f64])?.as_flattened())?));
            }
            for (name, rows) in Named::<Array>::from_value(books)?.0 {
                let was_inner = inner.contains(&name);
                let Some(number) =
                    self.drivers.iter().position(|own| own.0 == name && is_inner(&own.1) == was_inner)
                else {
                    start[part] += sum(rows
                        .to_vec::<f64>()
                        .as_chunks::<5>()
                        .0
                        .iter()
                        .filter(|_| !was_inner)
                        .map(|row| row[0] - row[1]));
                    continue;
                };
                let (driver, has_walls) = (&self.drivers[number].1, self.drivers[number].1.kind < RAIN);
                let places = if has_walls { walls(driver) } else { number..number + 1 };
                for (place, &row) in places.clone().zip(spread(&rows.to_vec(), 5, places.len()).as_chunks().0)
                {
                    *(if part == 0 {
                        &mut passed[usize::from(has_walls)][place]
                    } else {
                        &mut carried[usize::from(has_walls)][place * solutes + part - 1]
                    }) = row;
                }
            }
            if part > 0 {
                losses
                    .iter_mut()
                    .skip(self.part.places().start / 32 * solutes + part - 1)
                    .step_by(solutes)
                    .zip(
                        &spread(&lost, 2, (self.part.all_slots - TILE) / 32).as_chunks().0
                            [self.part.first_place() / 32..],
                    )
                    .for_each(|(own, row)| *own = *row);
            }
        }
        if let Some(soaked) = soaked.as_ref().filter(|_| buffers.soaked.is_empty()) {
            start[0] -= self.total(|place| soaked[place][0])?;
        }
        let fastest: Option<f64> = saved.extract("fastest")?;
        let bits = |rate: f64| (rate as f32).to_bits();
        let control = Control {
            time: saved.extract("seconds")?,
            steps: saved.extract("steps")?,
            step: saved.extract("step")?,
            fastest: bits(fastest.unwrap_or(0.0)),
            mixing: bits(saved.extract("mixing")?),
            depth: if self.variant.is_local { saved.extract::<u32>("levels")?.min(LEVELS - 1) } else { 0 },
            parity: 0,
            span: 0.0,
            ..self.control
        };
        (self.now, self.rain_since) = (saved.extract("time")?, saved.extract("rainfall_since")?);

        (self.control, self.start, self.needs_survey) = (control, start, Some(fastest.is_none()));
        self.buffers.rainfall = host.buffer("", 0)?;
        self.shown.booked.clear();
        if let Some(rainfall) = rainfall {
            self.keep_rainfall()?;
            fill_reals(&host, &mut self.buffers.rainfall, real, slots, |place| rainfall[place])?;
        }
        self.shown.booked.extend(booked);
        (self.buffers.peaks, self.buffers.times, self.buffers.losses) =
            (self.buffer_of(&peaks)?, self.buffer_of(&times)?, self.buffer_of(&losses)?);
        let buffers = &mut self.buffers;
        fill_reals(&host, &mut buffers.water, real, 3 * slots, |n| water[n / slots][n % slots])?;
        fill_reals(&host, &mut buffers.amounts, real, solutes * slots, |n| amounts[n / slots][n % slots])?;
        if fingerprints[0] == self.fingerprints[0] {
            fill_reals(&host, &mut buffers.beds, real, slots, |place| beds[place] + shift)?;
        }
        match manning {
            _ if fingerprints[1] != self.fingerprints[1] => {}
            Some(manning) => {
                buffers.manning = reals(&host, "the roughness", real, slots, |place| manning[place])?
            }
            None if self.has_uniform_roughness => buffers.manning = host.buffer("", 0)?,
            None => {}
        }
        let own = buffers.soaked.overwrite()?;
        own.iter_mut()
            .enumerate()
            .for_each(|(place, own)| *own = soaked.as_ref().map_or([0.0; 2], |soaked| soaked[place]));
        let tally = |row: &Row| Tally { sums: [row[0], row[1]], rests: [row[2], row[3]] };
        buffers
            .flows
            .update()?
            .iter_mut()
            .zip(&passed[0])
            .for_each(|(own, row)| (own.tally, own.latest) = (tally(row), row[4]));
        buffers
            .crossings
            .update()?
            .iter_mut()
            .zip(&passed[1])
            .for_each(|(own, row)| (own.tally, own.latest) = (tally(row), row[4]));
        buffers.carried.update()?.iter_mut().zip(&carried[0]).for_each(|(own, row)| own.tally = tally(row));
        buffers.spilt.update()?.iter_mut().zip(&carried[1]).for_each(|(own, row)| *own = tally(row));
        (self.frames_shown, self.fingerprints[2]) = (None, fingerprints[2]);
        self.measure_rainfall()?;
        self.follow_frames()
    }
}

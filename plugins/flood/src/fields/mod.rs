//! Showing the tiles' values as fields, in the user's order.

mod cell;
mod declared;
mod maps;
mod rainfall;
mod written;

use std::collections::{BTreeMap, BTreeSet};

use consort_sdk::bytemuck::{cast_slice, cast_slice_mut};
use consort_sdk::manifest::{Field, Values};
use consort_sdk::ranks::Team;
use consort_sdk::{Buffer, ElementType, Error, Host, Result, View};

use self::cell::Cell;
pub use self::declared::*;
pub use self::maps::Pixels;
use crate::engine::Flood;
use crate::model::*;
use crate::partition::NUMBERS;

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
}

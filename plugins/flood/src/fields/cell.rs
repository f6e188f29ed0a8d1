//! A cell's fields, as formulas of what the tiles hold.

use crate::engine::Flood;
use crate::model::*;
use consort_expr::{Sheet, Val};
use consort_sdk::{Buffer, ElementType, Strided};

/// A cell on a sheet: the one in a given place, or else the one in the element's own.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub flood: &'a Flood,
    pub sheet: &'a Sheet<'a>,
    pub place: Option<Val<'a>>,
}

impl<'a> Cell<'a> {
    pub fn read(self, column: Strided<'a>) -> Val<'a> {
        self.place.map_or_else(
            || self.sheet.load(column),
            |place| self.sheet.pick(column, self.flood.layout.slots(), place),
        )
    }

    pub fn part(self, buffer: &'a Buffer<u8>, part: usize) -> Strided<'a> {
        buffer.strided(self.flood.variant.real, part * self.flood.layout.slots(), 1)
    }

    pub fn water(self, part: usize) -> Strided<'a> {
        self.part(&self.flood.buffers.water, 3 * self.flood.control.parity as usize + part)
    }

    pub fn amount(self, solute: usize) -> Strided<'a> {
        self.part(
            &self.flood.buffers.amounts,
            self.flood.control.parity as usize * self.flood.solutes.len() + solute,
        )
    }

    pub fn or(self, buffer: &'a Buffer<u8>, usual: f64) -> Val<'a> {
        if buffer.is_empty() { self.sheet.number(usual) } else { self.read(self.part(buffer, 0)) }
    }

    pub fn is_inside(self) -> Val<'a> {
        self.or(&self.flood.buffers.beds, 0.0).below(f64::from(OUTSIDE) / 2.0)
    }

    pub fn inverse_area(self) -> Val<'a> {
        self.or(&self.flood.buffers.inverse_areas, self.flood.model.rules.inverse_area.wide)
    }

    /// Any field of the cells, component by component.
    pub fn value(self, name: &str) -> Vec<Val<'a>> {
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

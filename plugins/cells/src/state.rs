//! The saved state: each column by name, with each rank's cells in the order of their ids.

use consort_sdk::ranks::{Place, Rows};
use consort_sdk::{Array, Buffer, ElementType, Error, Param, Result, Value};

use crate::bonds::{BondColumns, Bonds};
use crate::columns::Keeping;
use crate::engine::Cells;
use crate::lineage::Lineage;
use crate::rows::{bytes_of, gather};

const VERSION: i64 = 1;

fn array(element: ElementType, shape: &[usize], bytes: &[u8]) -> Value {
    Value::Array(Array::from_bytes(element, shape, bytes).expect("the values fill their shape"))
}

/// A saved array as a buffer's bytes, in this instance's precision.
fn bytes(saved: &Array, element: ElementType, shape: &[usize], what: &str) -> Result<Vec<u8>> {
    match saved.shape() == shape {
        true if saved.element() == element => Ok(saved.bytes().to_vec()),
        true => Ok(bytes_of(element, saved.to_vec::<f64>().into_iter())),
        false => Err(Error::input(format!(
            "the saved `{what}` has the shape {:?}, and not {shape:?}",
            saved.shape()
        ))),
    }
}

impl Cells {
    pub fn state(&mut self) -> Result<Value> {
        let ids = self.all.strided("id", 0).map_or(Ok(Vec::new()), |ids| self.all.numbers(ids))?;
        let (bonds, ranks, own, total) = (
            self.bonds.table(&self.all)?,
            self.all.ranks.clone(),
            self.all.first..self.all.first + ids.len(),
            self.all.total,
        );
        let rows = |element: ElementType, width: usize, bytes: &[u8]| {
            let values =
                Array::from_bytes(element, &[own.len(), width], bytes).expect("the values fill their shape");
            Rows::new(&ranks, total, || Place::range(own.clone()), values).into_value()
        };
        let (all, mut order) = (&mut self.all, (0..ids.len() as u32).collect::<Vec<_>>());
        order.sort_unstable_by_key(|&slot| ids[slot as usize] as i64);
        let ordered = |buffer: &mut Buffer<u8>, element: ElementType, width: usize| {
            let mut rows = vec![0; order.len() * width * element.bytes()];
            gather(buffer.read()?, &mut rows, &order, width * element.bytes());
            Ok::<_, Error>(rows)
        };
        let (mut points, size) = (ordered(&mut all.points, all.real, 4)?, all.point_bytes());
        // The sign of a diameter is no part of the state.
        points.chunks_mut(size).for_each(|point| point[size - 1] &= 0x7f);
        let mut columns = Vec::new();
        for column in all.columns.iter_mut().filter(|column| column.keeping != Keeping::Scratch) {
            let (element, width) = (column.element, column.width());
            let Some(values) = &mut column.values else { continue };
            let saved = [
                ("values", rows(element, width, &ordered(values, element, width)?)),
                ("unit", column.field.unit.clone().into_value()),
                ("labels", column.field.labels.clone().into_value()),
            ];
            columns.push((column.field.name.clone(), Value::map(saved)));
        }
        let (shape, mut substances) = (self.substances.voxels.shape(), Vec::new());
        for own in &mut self.substances.each {
            let mut saved = vec![
                ("unit", own.unit.to_string().into_value()),
                ("levels", array(all.real, &shape, own.levels.read()?)),
            ];
            saved.push(("pins", array(all.real, &shape, own.pins.read()?)));
            saved.extend(
                own.has_pins
                    .then(|| own.pinned.read().map(|own| ("pinned", array(ElementType::Bool, &shape, own))))
                    .transpose()?,
            );
            substances.push((own.name.clone(), Value::map(saved)));
        }
        Ok(Value::map([
            ("version", Value::Integer(VERSION)),
            ("time", self.now.into_value()),
            ("replicates", all.replicates.into_value()),
            ("origin", all.origin.into_value()),
            ("points", rows(all.real, 4, &points)),
            ("columns", Value::Map(columns)),
            ("substances", Value::Map(substances)),
            ("bonds", bonds.into_value()),
            ("stiffest_bond", self.bonds.stiffest.into_value()),
            ("lineage", self.lineage.save()),
            ("capped", self.mechanics.capped.into_value()),
            ("has_tractor", self.has_tractor.into_value()),
        ]))
    }

    /// A field or a substance that was not saved gets its default, or keeps its levels.
    pub fn restore(&mut self, mut saved: Value) -> Result<()> {
        let all = &mut self.all;
        if saved.extract::<i64>("version")? != VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        } else if saved.extract::<u32>("replicates")? != all.replicates {
            return Err(Error::input("the state has another number of replicates"));
        }
        let entries = |value: Value| if let Value::Map(entries) = value { entries } else { Vec::new() };
        let points = saved.extract::<Rows>("points")?.values;
        let count = points.shape().first().copied().unwrap_or(0);
        let points = [bytes(&points, all.real, &[count, 4], "points")?, vec![0; all.point_bytes()]].concat();
        let (points, mut columns) = (all.host.buffer_from("the cells' positions", &points)?, Vec::new());
        for (name, mut own) in entries(saved.take("columns")) {
            let lacking =
                || Error::input(format!("the state has the field `{name}`, and this engine does not"));
            let place = all.find(&name).ok_or_else(lacking)?;
            let (column, unit, labels) =
                (&all.columns[place], own.extract::<String>("unit")?, own.extract::<Vec<String>>("labels")?);
            if unit != column.field.unit || !column.field.labels.starts_with(&labels) {
                return Err(Error::input(format!(
                    "the saved `{name}` has another unit or other labels: [{unit}] {}",
                    labels.join(", ")
                )));
            }
            let values = bytes(
                &own.extract::<Rows>("values")?.values,
                column.element,
                &[count, column.width()],
                &name,
            )?;
            columns.push((place, all.host.buffer_from(&format!("the cells' `{name}`"), &values)?));
        }
        let (shape, mut levels) = (self.substances.voxels.shape(), Vec::new());
        for (name, mut own) in entries(saved.take("substances")) {
            let unit: String = own.extract("unit")?;
            let lacking = || {
                Error::input(format!(
                    "the state has the substance `{name}` [{unit}], and this engine does not"
                ))
            };
            let place = self
                .substances
                .each
                .iter()
                .position(|own| own.name == name && own.unit.to_string() == unit)
                .ok_or_else(lacking)?;
            let pinned = own
                .extract::<Option<Array>>("pinned")?
                .map(|own| bytes(&own, ElementType::Bool, &shape, &name))
                .transpose()?;
            let mut reals = |what| bytes(&own.extract(what)?, all.real, &shape, &name);
            levels.push((place, reals("levels")?, reals("pins")?, pinned));
        }
        let (lineage, bonds) =
            (Lineage::load(saved.take("lineage"))?, saved.extract::<BondColumns>("bonds")?);

        (self.now, all.origin, self.has_tractor) =
            (saved.extract("time")?, saved.extract("origin")?, saved.extract("has_tractor")?);
        (all.points, all.count, self.lineage, self.mechanics.capped) =
            (points, count, lineage, saved.extract("capped")?);
        all.columns.iter_mut().for_each(|column| column.values = None);
        columns.into_iter().for_each(|(place, values)| all.columns[place].values = Some(values));
        for (place, levels, pins, pinned) in levels {
            let own = &mut self.substances.each[place];
            own.levels.overwrite()?.copy_from_slice(&levels);
            own.pins.overwrite()?.copy_from_slice(&pins);
            own.has_pins = pinned.is_some();
            own.pinned = pinned.map_or_else(
                || all.host.buffer("pinned voxels", own.pinned.len()),
                |own| all.host.buffer_from("pinned voxels", &own),
            )?;
        }
        all.changes.replaced();
        self.may_have_escaped = all.space.has(crate::params::Bound::Absorbing);
        self.params.affinity.is_some().then(|| all.keep(&["type"])).transpose()?;
        all.migrate()?;
        self.bonds = Bonds { stiffest: saved.extract("stiffest_bond")?, ..Bonds::new(&all.host)? };
        self.bonds.add(all, &bonds)
    }
}

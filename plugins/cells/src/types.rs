//! Cell types, and the defaults that each gives.

use consort_sdk::units::Unit;
use consort_sdk::{Buffer, Error, Given, Result};

use crate::columns::{Keeping, diameter_of};
use crate::population::Population;

pub const MOST_TYPES: usize = 256;

/// For each column that some type gives a default, every type's own, if it has one.
#[derive(Default)]
pub struct Types(Vec<(String, Vec<Option<[f64; 3]>>)>);

/// A type's name, and its defaults.
pub fn parts(given: &Given) -> Result<(&str, Vec<&(String, Given)>)> {
    match given {
        Given::Text(name) => Ok((name, Vec::new())),
        Given::Map(entries) => match entries.iter().find(|(key, _)| key == "name") {
            Some((_, Given::Text(name))) => {
                Ok((name, entries.iter().filter(|(key, _)| key != "name").collect()))
            }
            _ => Err(Error::input("a type needs a `name`")),
        },
        other => Err(other.mismatch("a name, or a map with a `name`")),
    }
}

/// The column that a default is for, and its value.
pub fn default_of(all: &Population, name: &str, given: &Given) -> Result<(String, [f64; 3])> {
    let settable = all.columns.iter().filter(|column| {
        let is_state = column.keeping == Keeping::Field || matches!(column.name(), "diameter" | "volume");
        column.field.input && is_state && column.name() != "tractor"
    });
    let diameter = match name {
        "volume" => diameter_of(all.column(name).value(given)?[0]),
        "radius" => 2.0 * given.number(&Unit::parse("µm")?).map_err(|error| error.within("`radius`"))?,
        "tractor" => {
            return Err(Error::input("`tractor` lasts for one step, so it has no default").help("use `flow`"));
        }
        _ => {
            let unknown = || Error::unknown("field", name, settable.clone().map(|column| column.name()));
            let column = settable.clone().find(|column| column.name() == name).ok_or_else(unknown)?;
            return Ok((name.to_owned(), column.value(given)?));
        }
    };
    let column = all.column("diameter");
    if column.accepts(diameter) {
        Ok(("diameter".into(), [diameter; 3]))
    } else {
        Err(column.refusal(diameter))
    }
}

impl Types {
    pub fn new(all: &Population, given: &[Given]) -> Result<Self> {
        let (mut own, count) = (Self::default(), all.column("type").field.labels.len());
        for (number, given) in given.iter().enumerate() {
            let (name, defaults) = parts(given)?;
            for (field, value) in defaults {
                let (column, value) = default_of(all, field, value)
                    .map_err(|error| error.within(format!("the type `{name}`")))?;
                if column == "type" {
                    return Err(Error::input("a type cannot give a default for `type`"));
                }
                let place = own.0.iter().position(|(known, _)| *known == column).unwrap_or_else(|| {
                    own.0.push((column, vec![None; count]));
                    own.0.len() - 1
                });
                own.0[place].1[number] = Some(value);
            }
        }
        Ok(own)
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn default_for(&self, name: &str, kind: usize) -> Option<[f64; 3]> {
        self.0.iter().find(|(own, _)| own == name).and_then(|(_, values)| values[kind])
    }

    /// Call it before types may change.
    pub fn remember(&self, all: &mut Population) -> Result<()> {
        all.keep(&["type", "former type"])?;
        let sheet = all.sheet(0);
        all.on(&sheet).set("former type", all.on(&sheet).get("type"), 1.0);
        sheet.run()
    }

    /// Gives each living cell whose type has changed since then the defaults of its new one, but for its size.
    /// `pending` has the copies that a pass may have written too, which get them where it has not.
    pub fn apply(&self, all: &mut Population, pending: &[(&str, &Buffer<u8>)]) -> Result<()> {
        for (name, values) in self.0.iter().filter(|(name, _)| name != "diameter") {
            all.keep(&[name])?;
            let sheet = all.sheet(0);
            let (cell, column, density) =
                (all.on(&sheet), all.column(name), all.density.filter(|_| name == "mass"));
            let changes = !cell.get("type").equals(cell.get("former type")) & !cell.get("dead");
            for part in 0..column.width() {
                let usual = sheet.number(density.map_or(column.default[part], |_| 0.0));
                let own = values
                    .iter()
                    .enumerate()
                    .filter_map(|(kind, value)| Some((kind as f64, (*value)?[part])));
                let value = own.fold(usual, |others, (kind, value)| {
                    cell.get("type").equals(kind).choose(sheet.number(value), others)
                });
                for (_, copy) in pending.iter().filter(|own| own.0 == name) {
                    let copy = copy.strided(column.element, part, column.width());
                    let shown = density.map_or(value, |own| {
                        value.above(0.0).choose(value, cell.get("volume") * sheet.number(own))
                    });
                    sheet.store(copy, shown, changes & cell.shows(name, part, sheet.load(copy)));
                }
                cell.set_part(name, part, value, changes);
            }
            sheet.run()?;
        }
        if self.columns().any(|name| name == "adhesion_range") {
            all.changes.placed();
        }
        all.changes.resized(0.0);
        Ok(())
    }
}

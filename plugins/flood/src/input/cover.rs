//! A cover gives each cell a value. It is one value, an array, a raster, or a list of layers, of which later ones lie
//! over earlier ones.

use std::collections::BTreeMap;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Host, Result, rounded};

use super::place::Place;
use super::raster::Raster;
use crate::domain::Domain;

/// NaN where nothing has been given.
#[derive(Clone)]
pub enum Cover {
    All(f64),
    Each(Vec<f64>),
}

/// What a cover is of.
pub struct Reader<'a> {
    pub host: &'a Host,
    pub domain: &'a Domain,
    pub unit: Unit,
    /// A raster is interpolated for cells that are smaller than its pixels.
    pub is_smooth: bool,
}

impl Cover {
    pub fn at(&self, cell: usize) -> f64 {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[cell],
        }
    }

    /// A number that tells it from another cover, and is zero for zeros.
    pub fn fingerprint(&self, domain: &Domain) -> f64 {
        (0..domain.count())
            .filter(|&cell| domain.is_inside(cell))
            .map(|cell| self.at(cell) * (1 + cell % 1021) as f64)
            .sum()
    }

    fn each(&mut self, count: usize) -> &mut Vec<f64> {
        if let Self::All(value) = *self {
            *self = Self::Each(vec![value; count]);
        }
        let Self::Each(values) = self else { unreachable!("it was just made so") };
        values
    }

    /// Refuses it unless every cell inside has a value within a range.
    pub fn within(self, domain: &Domain, least: f64, most: f64) -> Result<Self> {
        let count = if matches!(self, Self::All(_)) {
            domain.near(domain.bounds).next().map_or(0, |first| first + 1)
        } else {
            domain.count()
        };
        match (0..count).find(|&cell| !(least..=most).contains(&self.at(cell)) && domain.is_inside(cell)) {
            None => Ok(self),
            Some(cell) if self.at(cell).is_nan() => {
                Err(Error::input(format!("nothing gives it for {}", domain.name(cell)))
                    .help("give a list that starts with the value for everywhere else"))
            }
            Some(cell) => Err(Error::input(format!(
                "it must be from {} to {}, and is {} in {}",
                rounded(least),
                rounded(most),
                rounded(self.at(cell)),
                domain.name(cell)
            ))),
        }
    }
}

impl Reader<'_> {
    /// Lays what is given over what there is.
    pub fn read(&self, given: &Given, mut cover: Cover) -> Result<Cover> {
        match given {
            Given::Nothing => {}
            Given::Whole(_) | Given::Number(..) => cover = Cover::All(given.number(&self.unit)?),
            Given::List(layers)
                if layers.iter().any(|own| !matches!(own, Given::Whole(_) | Given::Number(..))) =>
            {
                for (number, layer) in layers.iter().enumerate() {
                    cover = self
                        .read(layer, cover)
                        .map_err(|error| error.within(format!("item {number} of the list")))?;
                }
            }
            Given::Map(_) if given.get("classes").is_some() => {
                self.lay(&mut cover, self.classified(given)?)?
            }
            Given::Map(_) => self.layer(given, &mut cover)?,
            _ if let Some(raster) = Raster::new(given, &self.unit, self.unit.to_string() == "m")? => {
                self.lay(&mut cover, raster.on(self.host, self.domain, self.is_smooth)?)?
            }
            _ => match given.numbers(&self.unit)? {
                _ if let Given::Numbers { values, .. } = given
                    && values.shape().len() > 1
                    && self.domain.as_mesh().is_none()
                    && values.shape()[..2] != self.domain.counts()[..2] =>
                {
                    return Err(Error::input(format!(
                        "its shape is {:?}, and the cells' is {:?}",
                        values.shape(),
                        self.domain.counts()
                    )));
                }
                values if values.len() == self.domain.count() => cover = Cover::Each(values),
                values => {
                    return Err(Error::input(format!(
                        "it has {} values, for {} cells",
                        values.len(),
                        self.domain.count()
                    )));
                }
            },
        }
        Ok(cover)
    }

    fn lay(&self, cover: &mut Cover, values: Vec<f64>) -> Result<()> {
        if values.iter().all(|value| value.is_nan()) {
            return Err(self.domain.missed("all the raster's data"));
        }
        cover
            .each(values.len())
            .iter_mut()
            .zip(values)
            .filter(|own| !own.1.is_nan())
            .for_each(|(own, value)| *own = value);
        Ok(())
    }

    /// A raster of land cover, with a value for each class.
    fn classified(&self, given: &Given) -> Result<Vec<f64>> {
        given.check_keys(&["raster", "classes"])?;
        let (map, mut classes) = (given.required("raster")?, BTreeMap::new());
        let mut raster = Raster::new(map, &Unit::default(), true)?.ok_or_else(|| map.mismatch("a raster"))?;
        match given.required("classes")? {
            Given::Map(entries) => {
                for (key, value) in entries {
                    let class = key
                        .parse()
                        .map_err(|_| Error::input(format!("a class is a whole number, and not `{key}`")))?;
                    classes.insert(
                        class,
                        value.number(&self.unit).map_err(|error| error.within(format!("the class {key}")))?,
                    );
                }
            }
            Given::Table(table) if table.0.len() == 2 => {
                classes.extend(
                    table.0[0]
                        .1
                        .numbers(&Unit::default())?
                        .into_iter()
                        .map(|class| class as i64)
                        .zip(table.0[1].1.numbers(&self.unit)?),
                );
            }
            other => return Err(other.mismatch("a map, or a table of two columns, from classes to values")),
        }
        for value in raster.values.iter_mut().filter(|value| !value.is_nan()) {
            let unknown = || {
                Error::input(format!("the raster has the class {value}, and `classes` does not"))
                    .help("give every class a value")
            };
            *value = *classes.get(&(*value as i64)).filter(|_| value.fract() == 0.0).ok_or_else(unknown)?;
        }
        raster.on(self.host, self.domain, false)
    }

    /// `#{ within, value }`, or `add` in place of `value`. Either may name a property of the features.
    fn layer(&self, given: &Given, cover: &mut Cover) -> Result<()> {
        given.check_keys(&["within", "value", "add"])?;
        let (within, amount) = match (given.get("value"), given.get("add")) {
            (Some(amount), None) | (None, Some(amount)) => (given.required("within")?, amount),
            _ => return Err(Error::input("a layer has either a `value` or an `add`")),
        };
        let parts = match (amount, within) {
            (Given::Text(_), Given::List(features)) => &features[..],
            _ => std::slice::from_ref(within),
        };
        let mut is_used = false;
        for (number, part) in parts.iter().enumerate() {
            let value = match amount {
                Given::Text(name) => {
                    let known = if let Some(Given::Map(entries)) = part.get("properties") {
                        &entries[..]
                    } else {
                        &[]
                    };
                    let lacking = || {
                        if known.iter().any(|own| own.0 == *name) {
                            Error::input(format!("its `{name}` is null"))
                                .help("give it a value, or leave the feature out")
                        } else {
                            Error::unknown("property", name, known.iter().map(|own| own.0.as_str()))
                        }
                        .within(format!("feature {number}"))
                    };
                    let own = part.get("properties").and_then(|own| own.get(name)).ok_or_else(lacking)?;
                    let is_bare_length = own.unit().is_none() && self.unit.to_string() == "m";
                    own.number(&if is_bare_length { Unit::default() } else { self.unit.clone() })
                        .map_err(|error| error.within(format!("`{name}` of feature {number}")))?
                }
                _ => amount.number(&self.unit)?,
            };
            let (cells, values) = (
                Place::new(part, self.domain.crs.as_ref())?.cells(self.domain)?,
                cover.each(self.domain.count()),
            );
            is_used |= !cells.is_empty();
            if let Some(&cell) =
                cells.iter().find(|&&cell| given.get("add").is_some() && values[cell].is_nan())
            {
                return Err(Error::input(format!(
                    "there is nothing to add to in {}",
                    self.domain.name(cell)
                ))
                .help("give a `value`, or a list that starts with one"));
            }
            cells.into_iter().for_each(|cell| {
                values[cell] = if given.get("add").is_some() { values[cell] + value } else { value }
            });
        }
        match is_used || parts.is_empty() {
            true => Ok(()),
            false => {
                Err(Error { message: "its place holds no cell's centre".into(), ..self.domain.missed("") })
            }
        }
    }
}

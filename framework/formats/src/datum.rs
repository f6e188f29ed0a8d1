//! Any plain value that a script can hold, read, write or give to an engine.

use std::fmt;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::{Array, Data, Table, number};

/// A number with a unit, which may be none.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: Unit,
}

impl Quantity {
    pub fn plain(value: f64) -> Self {
        Self { value, unit: Unit::default() }
    }

    pub fn value_in(&self, unit: &Unit) -> Result<f64> {
        Ok(self.value * self.unit.factor_to(unit)?)
    }

    /// Reads `0.5`, `0.5 nm`, `0.5nm` or, as scripts write it, `0.5.nm`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let numeric =
            text.find(|c: char| !(c.is_ascii_digit() || "+-−.eE".contains(c))).unwrap_or(text.len());
        let split =
            (1..=numeric).rev().find_map(|end| Some((number::parse(text.get(..end)?)?, &text[end..])));
        let (value, unit) = split.ok_or_else(|| Error::input(format!("`{text}` is not a number")))?;
        let unit = unit.strip_prefix('.').unwrap_or(unit).trim_start();
        Ok(Self {
            value,
            unit: if unit.starts_with('/') { Unit::parse(&format!("1{unit}")) } else { Unit::parse(unit) }?,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    Number(Quantity),
    Text(String),
    List(Vec<Datum>),
    Map(Vec<(String, Datum)>),
    Array(Array),
    Table(Table),
}

impl Datum {
    /// What it is, for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Null => "nothing".into(),
            Self::Bool(_) => "a bool".into(),
            Self::Integer(_) => "a plain number".into(),
            Self::Number(quantity) => quantity.unit.describe(),
            Self::Text(text) => format!("the text \"{}\"", crate::text::excerpt(text)),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
            Self::Array(array) => format!("an array of shape {:?}", array.shape()),
            Self::Table(_) => "a table".into(),
        }
    }

    pub fn mismatch(&self, expected: &str) -> Error {
        Error::input(format!("expected {expected}, found {}", self.describe()))
    }

    pub fn quantity(&self) -> Result<Quantity> {
        match self {
            Self::Integer(value) => Ok(Quantity::plain(*value as f64)),
            Self::Number(quantity) => Ok(quantity.clone()),
            other => Err(other.mismatch("a number")),
        }
    }

    /// An integer, or a plain number that is whole.
    pub fn integer(&self) -> Result<i64> {
        match self {
            Self::Integer(value) => Ok(*value),
            Self::Number(Quantity { value, unit })
                if unit.is_none() && value.fract() == 0.0 && value.abs() < 9e18 =>
            {
                Ok(*value as i64)
            }
            Self::Number(quantity) => Err(Error::input(format!("expected a whole number, found {quantity}"))),
            other => Err(other.mismatch("a whole number")),
        }
    }

    /// An array, from itself or from lists of equal length. A single value gives an array of one.
    pub fn array(&self) -> Result<Array> {
        Ok(match self {
            Self::Array(array) => array.clone(),
            Self::Bool(flag) => Array::column(Data::Bool(vec![*flag])),
            Self::Integer(value) => Array::column(Data::Integer(vec![*value])),
            Self::Number(Quantity { value, unit }) => {
                Array::column(Data::F64(vec![*value])).with_unit(unit.clone())
            }
            Self::Text(text) => Array::column(Data::Text(vec![text.as_str().into()])),
            Self::List(items) => {
                let row = |item: &Self| match item {
                    Self::List(_) | Self::Array(_) => {
                        item.array().and_then(|row| row.reshape(&[&[1], row.shape()].concat()))
                    }
                    _ => item.array(),
                };
                Array::concatenate(&items.iter().map(row).collect::<Result<Vec<_>>>()?)?
            }
            other => return Err(other.mismatch("an array or a list")),
        })
    }

    /// A table, from itself, a map of columns, a list of rows that are maps, or an array of positions.
    pub fn table(&self) -> Result<Table> {
        match self {
            Self::Table(table) => Ok(table.clone()),
            Self::Map(columns) => {
                let column = |(name, values): &(String, Self)| {
                    Ok((name.clone(), values.array().map_err(|error| error.within(format!("`{name}`")))?))
                };
                Table::new(columns.iter().map(column).collect::<Result<Vec<_>>>()?)
            }
            Self::List(rows) => {
                let mut columns: Vec<(String, Vec<Self>)> = Vec::new();
                for (number, row) in rows.iter().enumerate() {
                    let Self::Map(cells) = row else {
                        return Err(row.mismatch("a map for each row of a table"));
                    };
                    if number == 0 {
                        columns = cells.iter().map(|(name, _)| (name.clone(), Vec::new())).collect();
                    }
                    let odd =
                        || Error::input(format!("rows 0 and {number} of the table have different columns"));
                    for (name, column) in &mut columns {
                        column.push(cells.iter().find(|(own, _)| own == name).ok_or_else(odd)?.1.clone());
                    }
                    if cells.len() != columns.len() {
                        return Err(odd());
                    }
                }
                Self::Map(columns.into_iter().map(|(name, cells)| (name, Self::List(cells))).collect())
                    .table()
            }
            Self::Array(points) if matches!(points.shape(), [_, 2 | 3]) => {
                Table::new((0..points.shape()[1]).map(|k| (["x", "y", "z"][k], points.component(k))))
            }
            other => Err(other.mismatch("a table")),
        }
    }
}

/// A format's precision counts significant digits. Fifteen, the default, hides rounding noise.
impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&number::rounded(self.value, out.precision().unwrap_or(15)))?;
        if self.unit.is_none() { Ok(()) } else { write!(out, " {}", self.unit) }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = out.precision().unwrap_or(15);
        match self {
            Self::Null => out.write_str("()"),
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Integer(value) => write!(out, "{value}"),
            Self::Number(quantity) => quantity.fmt(out),
            Self::Text(text) => out.write_str(text),
            Self::List(items) => {
                write!(
                    out,
                    "[{}]",
                    items.iter().map(|item| format!("{item:.digits$}")).collect::<Vec<_>>().join(", ")
                )
            }
            Self::Map(entries) => {
                let entries: Vec<_> =
                    entries.iter().map(|(key, item)| format!("{key}: {item:.digits$}")).collect();
                write!(out, "#{{{}}}", entries.join(", "))
            }
            Self::Array(array) => array.fmt(out),
            Self::Table(table) => table.fmt(out),
        }
    }
}

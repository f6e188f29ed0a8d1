//! Values whose shape and units a manifest cannot declare, such as a user's own columns.

use crate::manifest::Kind;
use crate::units::Unit;
use crate::{Array, Error, Grid, Param, Result, Value};

/// A value as the script gave it, with its units. The engine checks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Given {
    /// It was left out.
    #[default]
    Nothing,
    /// True or false.
    Flag(bool),
    /// A bare whole number.
    Whole(i64),
    /// A number and its unit.
    Number(f64, Unit),
    /// A string.
    Text(String),
    /// `flaw` names the file and the line of its first value that was no number.
    Numbers {
        /// In any shape.
        values: Array,
        /// That of all of them.
        unit: Unit,
        /// Why they cannot be used as numbers, if so.
        flaw: Option<String>,
        /// Where the values lie, for a map.
        grid: Option<Box<Grid>>,
    },
    /// A column of text: its distinct words, and each row's place among them.
    Labels {
        /// Each once.
        words: Vec<String>,
        /// Indices into `words`.
        rows: Vec<u32>,
        /// Why the column was not read as numbers, if some of it could be.
        flaw: Option<String>,
    },
    /// Values of any kinds.
    List(Vec<Given>),
    /// Values by name.
    Map(Vec<(String, Given)>),
    /// Columns by name.
    Table(AnyTable),
}

/// Equally long columns of any names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnyTable(pub Vec<(String, Given)>);

/// A map whose keys the script chooses.
#[derive(Clone, Debug, PartialEq)]
pub struct Named<T>(pub Vec<(String, T)>);

impl Given {
    /// Numbers that are no map.
    pub fn array(values: Array, unit: Unit) -> Self {
        Self::Numbers { values, unit, flaw: None, grid: None }
    }

    /// The value of one of a map's keys, unless that is nothing.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|own| own.0 == key && own.1 != Self::Nothing).map(|own| &own.1)
    }

    /// The same, or an error.
    pub fn required(&self, key: &str) -> Result<&Self> {
        self.get(key).ok_or_else(|| Error::input(format!("`{key}` is missing")))
    }

    /// Refuses all but a map with only these keys.
    pub fn check_keys(&self, known: &[&str]) -> Result<()> {
        let Self::Map(entries) = self else { return Err(self.mismatch("a map")) };
        let odd = entries.iter().find(|own| !known.contains(&own.0.as_str()));
        odd.map_or(Ok(()), |own| Err(Error::unknown("setting", &own.0, known.iter().copied())))
    }

    /// What it is, for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Nothing => "nothing".into(),
            Self::Flag(_) => "a bool".into(),
            Self::Whole(_) => "a plain number".into(),
            Self::Number(_, unit) | Self::Numbers { unit, .. } => unit.describe(),
            Self::Text(text) => format!("the text \"{text}\""),
            Self::Labels { .. } => "text".into(),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
            Self::Table(_) => "a table".into(),
        }
    }

    /// The error for one that is not the `expected` thing.
    pub fn mismatch(&self, expected: &str) -> Error {
        Error::input(format!("expected {expected}, found {}", self.describe()))
    }

    /// That of its first number.
    pub fn unit(&self) -> Unit {
        match self {
            Self::Number(_, unit) | Self::Numbers { unit, .. } => unit.clone(),
            Self::List(items) => items.first().map(Self::unit).unwrap_or_default(),
            _ => Unit::default(),
        }
    }

    /// All its numbers, which must be finite, in a unit. Bools count as 0 and 1.
    pub fn numbers(&self, wanted: &Unit) -> Result<Vec<f64>> {
        let (mut values, flaw) = match self {
            Self::Flag(flag) => (vec![f64::from(*flag)], &None),
            Self::Whole(whole) => (vec![*whole as f64], &None),
            Self::Number(number, _) => (vec![*number], &None),
            Self::Numbers { values, flaw, .. } => (values.to_vec(), flaw),
            Self::List(items) => {
                return Ok(items
                    .iter()
                    .map(|item| item.numbers(wanted))
                    .collect::<Result<Vec<_>>>()?
                    .concat());
            }
            Self::Labels { flaw: Some(flaw), .. } => return Err(Error::input(flaw)),
            other => return Err(other.mismatch(&wanted.describe())),
        };
        let example = values.first().copied().filter(|_| !matches!(self, Self::Numbers { .. }));
        let factor = if values.is_empty() { 1.0 } else { unit_factor(&self.unit(), wanted, example)? };
        values.iter_mut().for_each(|value| *value *= factor);
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(values),
            Some(row) => Err(Error::input(match (flaw, example) {
                (Some(flaw), _) => flaw.clone(),
                (_, Some(value)) => format!("must be finite, but is {value}"),
                _ => format!("at index {row}: must be finite, but is {}", values[row]),
            })),
        }
    }

    /// Its one number, in a unit.
    pub fn number(&self, wanted: &Unit) -> Result<f64> {
        match self.numbers(wanted)?[..] {
            [number] => Ok(number),
            ref many => Err(Error::input(format!("expected one value, found {}", many.len()))),
        }
    }
}

/// The factor from `own` to `wanted`. A bare number (`example`, or a column) is refused with the fix.
pub fn unit_factor(own: &Unit, wanted: &Unit, example: Option<f64>) -> Result<f64> {
    if own.dimension().name().is_some()
        && own.dimension().name() == wanted.dimension().name()
        && own.is_none() == wanted.is_none()
    {
        // They may still differ by kT, for which the error has its own advice.
        return Ok(own.factor_to(wanted)?);
    }
    if let Some(factor) = own.factor_to(wanted).ok().filter(|_| !own.is_none()) {
        return Ok(factor);
    }
    let error = Error::input(format!("expected {}, found {}", wanted.describe(), own.describe()));
    let name = wanted.to_string().replace('Å', "angstrom").replace('µ', "u");
    let suffix =
        if name.chars().all(|c| c.is_ascii_alphabetic()) { name } else { format!("with_unit(\"{wanted}\")") };
    Err(match example {
        _ if wanted.is_none() => error.help("leave the unit out"),
        Some(value) => error.help(format!("give it such a unit, as in {}.{suffix}", crate::rounded(value))),
        None => error.help(format!(
            "give it such a unit, as in values.{suffix}, or in a CSV header, as in `name [{wanted}]`"
        )),
    })
}

/// Whatever is no plain value crosses as a map whose first key says what it is.
impl Param for Given {
    const OPTIONAL: bool = true;

    fn kind() -> Kind {
        Kind::Any
    }

    fn from_value(mut value: Value) -> Result<Self> {
        let first = match value {
            Value::Null => return Ok(Self::Nothing),
            Value::Bool(flag) => return Ok(Self::Flag(flag)),
            Value::Integer(whole) => return Ok(Self::Whole(whole)),
            Value::Text(text) => return Ok(Self::Text(text)),
            Value::List(_) => return Vec::from_value(value).map(Self::List),
            Value::Map(ref entries) => entries.first().map(|(key, _)| key.clone()).unwrap_or_default(),
            Value::Float(_) | Value::Array(_) => String::new(),
        };
        let unit = |value: &mut Value| Ok::<_, Error>(Unit::parse(&value.extract::<String>("unit")?)?);
        Ok(match first.as_str() {
            "number" => Self::Number(value.extract("number")?, unit(&mut value)?),
            "numbers" => Self::Numbers {
                values: value.extract("numbers")?,
                unit: unit(&mut value)?,
                flaw: value.extract("flaw")?,
                grid: value.take("grid").decode()?,
            },
            "words" => Self::Labels {
                words: value.extract("words")?,
                rows: value.extract::<Array>("rows")?.to_vec(),
                flaw: value.extract("flaw")?,
            },
            "map" => Self::Map(value.extract::<Named<_>>("map")?.0),
            "table" => Self::Table(AnyTable(value.extract::<Named<_>>("table")?.0)),
            _ => return Err(value.mismatch("a value with its units")),
        })
    }

    fn into_value(self) -> Value {
        let spell = |unit: Unit| ("unit", unit.to_string().into_value());
        match self {
            Self::Nothing => Value::Null,
            Self::Flag(flag) => Value::Bool(flag),
            Self::Whole(whole) => Value::Integer(whole),
            Self::Text(text) => Value::Text(text),
            Self::Number(number, unit) => Value::map([("number", Value::Float(number)), spell(unit)]),
            Self::Numbers { values, unit, flaw, grid } => Value::map([
                ("numbers", Value::Array(values)),
                spell(unit),
                ("flaw", flaw.into_value()),
                ("grid", Value::encode(&grid).expect("a grid is plain data")),
            ]),
            Self::Labels { words, rows, flaw } => Value::map([
                ("words", words.into_value()),
                ("rows", Value::Array(Array::new(&rows, &[rows.len()]))),
                ("flaw", flaw.into_value()),
            ]),
            Self::List(items) => items.into_value(),
            Self::Map(entries) => Value::map([("map", Named(entries).into_value())]),
            Self::Table(table) => Value::map([("table", Named(table.0).into_value())]),
        }
    }
}

impl Param for AnyTable {
    fn kind() -> Kind {
        Kind::AnyTable
    }

    fn from_value(value: Value) -> Result<Self> {
        match Given::from_value(value)? {
            Given::Table(table) => Ok(table),
            other => Err(other.mismatch("a table")),
        }
    }

    fn into_value(self) -> Value {
        Given::Table(self).into_value()
    }
}

impl<T: Param> Param for Named<T> {
    const OPTIONAL: bool = true;

    fn kind() -> Kind {
        Kind::Named { item: Box::new(T::kind()) }
    }

    fn from_value(value: Value) -> Result<Self> {
        let entry = |(name, value): (String, Value)| match T::from_value(value) {
            Ok(item) => Ok((name, item)),
            Err(error) => Err(error.within(format!("`{name}`"))),
        };
        match value {
            Value::Null => Ok(Self(Vec::new())),
            Value::Map(entries) => entries.into_iter().map(entry).collect::<Result<_>>().map(Self),
            other => Err(other.mismatch("a map")),
        }
    }

    fn into_value(self) -> Value {
        Value::Map(self.0.into_iter().map(|(name, item)| (name, item.into_value())).collect())
    }
}

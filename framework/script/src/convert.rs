//! Between Rhai's values and errors and ours.

use consort_formats::{Array, Datum, Quantity, Table};
use consort_sdk::{Error, Fault, Result};
use rhai::{Dynamic, EvalAltResult, Position};

use crate::fields::FieldHandle;
use crate::trajectories::FrameHandle;

pub type Outcome<T> = Result<T, Box<EvalAltResult>>;

const DEEPEST: usize = 64;

/// An error as Rhai carries it. A script cannot `catch` those that end the run.
pub fn raise(error: Error) -> Box<EvalAltResult> {
    Box::new(match error.fault {
        Fault::Cancelled | Fault::Device => {
            EvalAltResult::ErrorTerminated(Dynamic::from(error), Position::NONE)
        }
        _ => EvalAltResult::ErrorRuntime(Dynamic::from(error), Position::NONE),
    })
}

/// A field becomes a copy of its values, which may compute them.
pub fn to_datum(value: &Dynamic) -> Result<Datum> {
    nested(value, 0)
}

fn nested(value: &Dynamic, depth: usize) -> Result<Datum> {
    if depth > DEEPEST {
        return Err(Error::input(format!("lists and maps may nest at most {DEEPEST} deep")));
    }
    Ok(if let Ok(number) = value.as_float() {
        Datum::Number(Quantity::plain(number))
    } else if let Ok(number) = value.as_int() {
        Datum::Integer(number)
    } else if let Ok(flag) = value.as_bool() {
        Datum::Bool(flag)
    } else if value.is_unit() {
        Datum::Null
    } else if value.is_string() || value.is_char() {
        Datum::Text(value.to_string())
    } else if let Some(quantity) = value.read_lock::<Quantity>() {
        Datum::Number(quantity.clone())
    } else if let Some(array) = value.read_lock::<Array>() {
        Datum::Array(array.clone())
    } else if let Some(table) = value.read_lock::<Table>() {
        Datum::Table(table.clone())
    } else if let Some(field) = value.read_lock::<FieldHandle>() {
        Datum::Array(field.array()?)
    } else if let Some(frame) = value.read_lock::<FrameHandle>() {
        Datum::Array(frame.array())
    } else if let Ok(items) = value.as_array_ref() {
        Datum::List(items.iter().map(|item| nested(item, depth + 1)).collect::<Result<_>>()?)
    } else if let Ok(entries) = value.as_map_ref() {
        Datum::Map(
            entries
                .iter()
                .map(|(key, item)| Ok((key.to_string(), nested(item, depth + 1)?)))
                .collect::<Result<_>>()?,
        )
    } else {
        let found = describe(value);
        return Err(Error::input(format!(
            "expected a number, text, a list, a map, an array or a table, found {found}"
        )));
    })
}

/// Whether [`to_datum`] takes it, if it is not nested too deeply.
pub fn is_data(value: &Dynamic, depth: usize) -> bool {
    let is_whole = |item: &Dynamic| depth > DEEPEST || is_data(item, depth + 1);
    match (value.as_array_ref(), value.as_map_ref()) {
        (Ok(items), _) => items.iter().all(is_whole),
        (_, Ok(entries)) => entries.values().all(is_whole),
        _ => value.is::<FieldHandle>() || to_datum(value).is_ok(),
    }
}

pub fn to_dynamic(datum: Datum) -> Dynamic {
    match datum {
        Datum::Null => Dynamic::UNIT,
        Datum::Bool(flag) => flag.into(),
        Datum::Integer(number) => number.into(),
        Datum::Number(Quantity { value, unit }) if unit.is_none() => value.into(),
        Datum::Number(quantity) => Dynamic::from(quantity),
        Datum::Text(text) => text.into(),
        Datum::List(items) => Dynamic::from_array(items.into_iter().map(to_dynamic).collect()),
        Datum::Map(entries) => {
            Dynamic::from_map(entries.into_iter().map(|(key, item)| (key.into(), to_dynamic(item))).collect())
        }
        Datum::Array(array) => Dynamic::from(array),
        Datum::Table(table) => Dynamic::from(table),
    }
}

pub fn text(datum: &Datum) -> Result<&str> {
    if let Datum::Text(text) = datum { Ok(text) } else { Err(datum.mismatch("text")) }
}

/// A whole number that is not negative.
pub fn count(datum: &Datum) -> Result<usize> {
    usize::try_from(datum.integer()?).map_err(|_| Error::input(format!("expected a count, found {datum}")))
}

/// The items of a list, the rows of an array, or a single value as a list of one.
pub fn items(datum: &Datum) -> Vec<Datum> {
    match datum {
        Datum::List(items) => items.clone(),
        Datum::Array(array) => (0..array.rows()).map(|row| array.row(row)).collect(),
        other => vec![other.clone()],
    }
}

/// The values in a map of options, in the order of `names`. Those left out are nothing.
pub fn options<const N: usize>(given: Option<&Datum>, names: [&str; N]) -> Result<[Datum; N]> {
    let entries = match given {
        None => &[][..],
        Some(Datum::Map(entries)) => entries,
        Some(other) => return Err(other.mismatch("a map of options")),
    };
    if let Some((name, _)) = entries.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        return Err(Error::unknown("option", name, names).parameter(name));
    }
    Ok(names.map(|name| {
        entries.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone()).unwrap_or_default()
    }))
}

/// What a value is, for messages. It computes no field.
pub fn describe(value: &Dynamic) -> String {
    let is_plain = value.is::<Quantity>()
        || value.is::<Array>()
        || value.is::<Table>()
        || value.is_int()
        || value.is_float()
        || value.is_bool()
        || value.is_string()
        || value.is_unit();
    match value.flatten_clone() {
        list if list.is_array() => "a list".to_owned(),
        map if map.is_map() => "a map".to_owned(),
        plain if is_plain => to_datum(&plain).map_or_else(|_| "a value".to_owned(), |datum| datum.describe()),
        other => {
            let name = other.type_name().rsplit("::").next().unwrap_or_default();
            let name =
                name.trim_end_matches("Handle").replace("Fn", "function").replace("Selection", "engine");
            format!("a value of type {}", name.to_lowercase())
        }
    }
}

/// Whether a type stands for something that lives in a simulation.
pub fn is_handle(kind: std::any::TypeId) -> bool {
    use std::any::TypeId;
    [
        TypeId::of::<FieldHandle>(),
        TypeId::of::<crate::selection::Selection>(),
        TypeId::of::<crate::time::SimulationHandle>(),
    ]
    .contains(&kind)
}

/// An option that is false unless given.
pub fn flag(datum: &Datum, name: &str) -> Result<bool> {
    match datum {
        Datum::Null => Ok(false),
        Datum::Bool(flag) => Ok(*flag),
        other => Err(other.mismatch("true or false").within(format!("`{name}`")).parameter(name)),
    }
}

/// An option, if it is given.
pub fn optional<T>(datum: &Datum, name: &str, read: impl FnOnce(&Datum) -> Result<T>) -> Result<Option<T>> {
    let value = (*datum != Datum::Null).then(|| read(datum)).transpose();
    value.map_err(|error| error.within(format!("`{name}`")).parameter(name))
}

/// An option that is one of some words, if it is given.
pub fn choice<T: Copy, const N: usize>(
    datum: &Datum,
    name: &str,
    choices: [(&str, T); N],
) -> Result<Option<T>> {
    let pick = |word: &str| {
        let unknown = || Error::unknown("choice", word, choices.map(|(own, _)| own));
        choices.iter().find(|(own, _)| *own == word).map(|&(_, value)| value).ok_or_else(unknown)
    };
    let no_word = |error: Error| {
        error.help(format!("choose from {}", choices.map(|(own, _)| format!("\"{own}\"")).join(", ")))
    };
    optional(datum, name, |datum| text(datum).map_err(no_word).and_then(pick))
}

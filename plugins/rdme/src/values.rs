//! Small steps between a script's values and the engines' own.

use std::collections::HashSet;

use consort_sdk::manifest::Field;
use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, Array, Element, Engine, Error, Given, Params, Result, rounded};

use crate::math::MOST_COUNT;

pub fn unit(text: &str) -> Unit {
    Unit::parse(text).expect("the engine's own units are sound")
}

/// Says which parameter an error is about.
pub fn named(name: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.within(format!("`{name}`")).parameter(name)
}

/// Says which of a parameter's entries.
pub fn about<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(format!("`{name}`")))
}

pub fn place_of<'a>(
    what: &str,
    name: &str,
    names: impl IntoIterator<Item = &'a String> + Clone,
) -> Result<usize> {
    let unknown = || Error::unknown(what, name, names.clone().into_iter().map(String::as_str));
    names.clone().into_iter().position(|own| own == name).ok_or_else(unknown)
}

/// One name, or several.
pub fn names(given: &Given) -> Result<Vec<String>> {
    match given {
        Given::Nothing => Ok(Vec::new()),
        Given::Text(name) => Ok(vec![name.clone()]),
        Given::Labels { words, rows, .. } => {
            Ok(rows.iter().map(|&row| words[row as usize].clone()).collect())
        }
        Given::List(items) => items.iter().map(names).collect::<Result<Vec<_>>>().map(|all| all.concat()),
        other => Err(other.mismatch("a name, or a list of names")),
    }
}

pub fn not_negative(given: &Given, of: &str) -> Result<f64> {
    match given.number(&unit(of))? {
        value if value < 0.0 => {
            Err(Error::input(format!("it cannot be negative, and is {} {of}", rounded(value))))
        }
        value => Ok(value),
    }
}

pub fn whole(count: f64) -> Result<f64> {
    if !(0.0..MOST_COUNT).contains(&count) || count.fract() != 0.0 {
        return Err(Error::input(format!(
            "a count is a whole number from 0 to 9e15, and not {}",
            rounded(count)
        )));
    }
    Ok(count)
}

pub fn column<T: Element>(values: &[T], of: &str) -> Given {
    Given::array(Array::new(values, &[values.len()]), unit(of))
}

pub fn labels(words: Vec<String>) -> Given {
    Given::Labels { rows: (0..words.len() as u32).collect(), words, flaw: None }
}

pub fn table<'a>(columns: impl IntoIterator<Item = (&'a str, Given)>) -> AnyTable {
    AnyTable(columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect())
}

/// Refuses fields that a script could not reach by their names.
pub fn check_field_names<E: Engine>(fields: &[Field]) -> Result<()> {
    let own = E::manifest()
        .fields
        .into_iter()
        .map(|own| own.name)
        .chain(E::Params::parameters().into_iter().map(|own| own.name));
    let mut taken: HashSet<_> = own.collect();
    match fields.iter().find(|own| !taken.insert(own.name.clone())) {
        Some(own) => {
            Err(Error::input(format!("the engine has a `{}` already", own.name)).help("choose another name"))
        }
        None => Ok(()),
    }
}

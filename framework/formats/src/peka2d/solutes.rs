//! The `.SOLUTES` and `.SOLINITIAL` files.

use consort_sdk::Result;

use super::{Case, choice, end, not_negative, release, switch};
use crate::make::{column, map_of, quantity};
use crate::words::Words;
use crate::{Datum, beside};

struct Solute {
    name: String,
    initial: Datum,
    spreading: Option<(&'static str, Datum)>,
}

/// Each solute's name and parameters, in the order of the files' columns.
pub fn read(case: &Case, cell_count: usize) -> Result<Vec<(String, Datum)>> {
    let mut solutes = case.required("SOLUTES", solutes)?;
    case.optional(&beside::name(&case.control.path, "SOLINITIAL"), |words| {
        let mut columns = vec![Vec::new(); solutes.len()];
        for _ in 0..cell_count {
            for column in &mut columns {
                column.push(words.number("a concentration for each solute in each cell")?);
            }
        }
        for (solute, values) in solutes.iter_mut().zip(columns) {
            solute.initial = Datum::Array(column(values, "")?);
        }
        if solutes.is_empty() { Ok(()) } else { end(words) }
    })?;
    let entry = |Solute { name, initial, spreading }| {
        (name, map_of([("initial", initial)].into_iter().chain(spreading)))
    };
    Ok(solutes.into_iter().map(entry).collect())
}

fn solutes(words: &mut Words) -> Result<Vec<Solute>> {
    release(words)?;
    let count = words.count("the number of solutes")?;
    let diffusion = count > 0 && switch(words)?;
    let kinds =
        (0..count).map(|_| choice(words, "a diffusion type of 0, 1 or 2", 2)).collect::<Result<Vec<_>>>()?;
    let mut solutes = Vec::new();
    for kind in kinds {
        let (key, unit) = if kind == 1 { ("dispersion", "m^2/s") } else { ("turbulence", "") };
        let mut coefficient =
            || quantity(not_negative(words, "a diffusion coefficient of zero or more")?, unit);
        let pair = Datum::List(vec![coefficient()?, coefficient()?]);
        let spreading = (diffusion && kind != 0).then_some((key, pair));
        solutes.push(Solute { name: String::new(), initial: Datum::Null, spreading });
    }
    for index in 0..count {
        let name = identifier(words.word("a solute's name")?);
        if solutes[..index].iter().any(|other| other.name == name) {
            return Err(words.error(format!("two solutes are called {name}")).help("rename one"));
        }
        solutes[index].name = name;
    }
    for _ in 0..count * count {
        words.number("a reaction rate for each pair of solutes")?;
    }
    for solute in &mut solutes {
        solute.initial = quantity(words.number("an initial concentration")?, "")?;
    }
    Ok(solutes)
}

/// A name that a script can write after a dot.
fn identifier(name: &str) -> String {
    let word = name.trim_matches(['"', '\'']).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if word.starts_with(|c: char| c.is_ascii_alphabetic()) { word } else { format!("solute_{word}") }
}

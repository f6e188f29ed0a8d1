//! The `.OBCP` file, and the series that it names.

use consort_sdk::Result;

use super::{Case, HOUR, node, positive, release};
use crate::make::{column, integers, map_of, quantity};
use crate::words::{Words, whole};
use crate::{Datum, Table};

const DISCHARGE: (&str, &str) = ("discharge", "m^3/s");
const LEVEL: (&str, &str) = ("level", "m");

type Entries = Vec<(&'static str, Datum)>;

/// Whatever follows the counted boundaries is stale.
pub fn read(case: &Case, words: &mut Words, node_count: usize, solutes: &[&str]) -> Result<Vec<Datum>> {
    release(words)?;
    (0..words.count("the number of boundaries")?)
        .map(|_| boundary(case, words, node_count, solutes))
        .collect()
}

fn boundary(case: &Case, words: &mut Words, node_count: usize, solutes: &[&str]) -> Result<Datum> {
    let name = words.word("a boundary's name")?;
    let known = |word| whole(word).filter(|kind| matches!(kind, 1..=3 | 11..=15));
    let kind = words.parsed("a boundary type of 1 to 3 or 11 to 15", known)?;
    let file = words.word("the name of a boundary's file")?.rsplit(['/', '\\']).next().unwrap_or_default();
    let values = |words: &mut Words| {
        Ok(match kind {
            1 => ("inflow", series(words, &[DISCHARGE], solutes)?),
            2 => ("level", series(words, &[LEVEL], solutes)?),
            3 => ("supercritical", series(words, &[DISCHARGE, LEVEL], solutes)?),
            12 => ("level", series(words, &[LEVEL], &[])?),
            14 => ("froude", vec![("froude", quantity(positive(words, "a Froude number above zero")?, "")?)]),
            15 if has_one_word(words) => {
                ("normal_depth", vec![("slope", quantity(positive(words, "a slope above zero")?, "")?)])
            }
            _ => ("rating", rating(words)?),
        })
    };
    let (kind, values) = match kind {
        13 => ("free", Vec::new()),
        _ => case.optional(file, values)?.ok_or_else(|| {
            words.error(format!("the case has no {file}")).help("put it in the same folder as the .DAT file")
        })?,
    };
    let nodes = (0..words.count("a boundary's number of nodes")?).map(|_| node(words, node_count));
    let nodes = integers(nodes.collect::<Result<_>>()?, 1);
    let common = [("name", Datum::Text(name.into())), ("nodes", nodes), ("kind", Datum::Text(kind.into()))];
    Ok(map_of(common.into_iter().chain(values)))
}

fn has_one_word(words: &Words) -> bool {
    let mut words = words.clone();
    words.skip(1, "").is_ok() && words.is_done()
}

/// A series for each of `quantities`, which are names with units, and for each solute.
fn series(words: &mut Words, quantities: &[(&'static str, &str)], solutes: &[&str]) -> Result<Entries> {
    let names = quantities.iter().map(|(name, _)| name).chain(solutes);
    let mut columns = columns(words, &["time"].iter().chain(names).copied().collect::<Vec<_>>())?.into_iter();
    let time = column(columns.next().unwrap_or_default().iter().map(|hours| hours * HOUR).collect(), "s")?;
    let mut next = |unit: &str| {
        let values = column(columns.next().unwrap_or_default(), unit)?;
        Table::new([("time", time.clone()), ("value", values)]).map(Datum::Table)
    };
    let mut entries =
        quantities.iter().map(|&(name, unit)| Ok((name, next(unit)?))).collect::<Result<Entries>>()?;
    if !solutes.is_empty() {
        let concentrations = solutes.iter().map(|&name| Ok((name.to_owned(), next("")?)));
        entries.push(("concentrations", Datum::Map(concentrations.collect::<Result<_>>()?)));
    }
    Ok(entries)
}

fn rating(words: &mut Words) -> Result<Entries> {
    let columns = [LEVEL, DISCHARGE].into_iter().zip(columns(words, &[LEVEL.0, DISCHARGE.0])?);
    let columns = columns.map(|((name, unit), values)| Ok((name, column(values, unit)?)));
    Ok(vec![("rating", Datum::Table(Table::new(columns.collect::<Result<Vec<_>>>()?)?))])
}

/// A count, and that many rows whose first column never falls. Each is read as a line, so that
/// concentrations that are missing, or left over with the solutes off, cannot shift the columns.
fn columns(words: &mut Words, names: &[&str]) -> Result<Vec<Vec<f64>>> {
    let mut columns = vec![Vec::new(); names.len()];
    for _ in 0..words.parsed("a number of rows above zero", |word| whole(word).filter(|&rows| rows > 0))? {
        for (place, (column, name)) in columns.iter_mut().zip(names).enumerate() {
            if place > 0 && words.line_is_done() {
                return Err(words
                    .error(format!("the row has no {name}"))
                    .help(format!("each row holds {}", names.join(", "))));
            }
            column.push(words.number(&format!("a row's {name}"))?);
        }
        if let [.., before, now] = columns[0][..]
            && now < before
        {
            return Err(words
                .error(format!("the {} goes back from {before} to {now}", names[0]))
                .help("sort the rows"));
        }
        words.rest_of_line();
    }
    Ok(columns)
}

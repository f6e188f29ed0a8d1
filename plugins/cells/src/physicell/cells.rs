//! cells.csv. Version 1 has no header: x, y, z and a type's number. Version 2 has a header, types by name,
//! and further columns, which a row may leave out or `skip`.

use consort_sdk::{Error, Result};

use super::{Import, at, names, number, records};
use crate::types::MOST_TYPES;

pub fn read(text: &str, path: &str) -> Result<Import> {
    let rows = records(text, path)?;
    // Titles above the header are passed over.
    let mut wordy = rows.iter().take_while(|(_, fields)| fields.iter().all(|own| number(own).is_none()));
    let place = wordy.position(|(_, fields)| fields.iter().any(|own| own.eq_ignore_ascii_case("x")));
    let mut rows = rows.into_iter();
    let header = place.and_then(|place| rows.nth(place));
    if let Some((line, header)) = &header
        && (header.len() < 4
            || !["x", "y", "z"].iter().zip(header).all(|(axis, own)| own.eq_ignore_ascii_case(axis))
            || !header[3].to_lowercase().contains("type"))
    {
        return Err(at(path, *line, "the header must start with x, y, z and type")
            .help("for a plain table, give cells: read(file)"));
    }
    let further =
        header.iter().flat_map(|(_, header)| &header[4..]).map(|&name| (names::usual_case(name), 0));
    let first = [("position", 0), ("position", 1), ("position", 2), ("type", 0)]
        .map(|(name, part)| (name.to_owned(), part));
    let mut columns: Vec<_> =
        first.into_iter().chain(further).map(|(name, part)| (name, part, Vec::new())).collect();
    let (mut types, mut lines) = (Vec::<String>::new(), Vec::new());
    for (line, fields) in rows {
        let given = fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
        if given < 4 || given > columns.len() {
            return Err(at(
                path,
                line,
                format!(
                    "expected x, y, z, a type and at most {} more fields, found {given} in all",
                    columns.len() - 4
                ),
            ));
        }
        for (place, (name, _, values)) in columns.iter_mut().enumerate() {
            let field = fields.get(place).copied().unwrap_or_default();
            let wrong = |what: &str| {
                at(path, line, format!("expected {what} in field {}, found \"{field}\"", place + 1))
            };
            values.push(match place {
                3 if header.is_some() && !field.is_empty() => {
                    types.iter().position(|own| own == field).unwrap_or_else(|| {
                        types.push(field.to_owned());
                        types.len() - 1
                    }) as f64
                }
                3 => number(field)
                    .filter(|kind| kind.fract() == 0.0 && (0.0..MOST_TYPES as f64).contains(kind))
                    .ok_or_else(|| wrong("a type"))?,
                4.. if field.is_empty() || field.starts_with(['s', 'S']) => f64::NAN,
                4.. if name.is_empty() => return Err(wrong("nothing, as the header has no name")),
                _ => number(field).ok_or_else(|| wrong("a number"))?,
            });
        }
        if types.len() > MOST_TYPES {
            return Err(at(path, line, format!("there can be at most {MOST_TYPES} types")));
        }
        lines.push(line);
    }
    if lines.is_empty() && header.is_none() {
        return Err(Error::input(format!("{path} is empty")));
    } else if header.is_none() {
        types.extend(
            (0..=columns[3].2.iter().copied().fold(0.0, f64::max) as usize).map(|kind| kind.to_string()),
        );
    } else {
        // The types' numbers must not depend on the order of the rows.
        let met = types.clone();
        types.sort();
        columns[3]
            .2
            .iter_mut()
            .for_each(|kind| *kind = types.partition_point(|own| *own < met[*kind as usize]) as f64);
    }
    columns.retain(|(name, _, values)| {
        name.starts_with("custom:") || values.iter().any(|value| !value.is_nan())
    });
    Ok(Import { path: path.to_owned(), types, columns, lines, has_named_types: header.is_some() })
}

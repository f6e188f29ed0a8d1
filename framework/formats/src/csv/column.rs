//! Gives a CSV column its type.

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use super::layout::Layout;
use crate::file::Input;
use crate::pqr::shared_labels;
use crate::text::excerpt;
use crate::{Array, Data, number};

const MISSING: [&str; 6] = ["", "nan", "na", "n/a", "#n/a", "null"];

pub fn read(input: &Input, layout: &Layout, place: usize, name: &str, unit: Unit) -> Result<Array> {
    let all: Vec<_> = layout.rows.par_iter().map(|row| row.cell(place)).collect();
    let cells = || all.iter().copied();
    let fault = |row: usize, cause: &str| {
        let cell = excerpt(layout.rows[row].cell(place));
        input.error_at(layout.rows[row].line, format!("`{cell}` in the column `{name}` {cause}"))
    };
    let flawed = |mut array: Array, flaw: Option<Error>| {
        array.flaw = flaw.map(|error| error.message.into());
        array
    };

    if unit.is_none() && !layout.rows.is_empty() {
        if let Ok(integers) = parse_all(&all, |cell| cell.parse().ok()) {
            return Ok(Array::column(Data::Integer(integers)));
        }
        let flag = |cell: &str| ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
        if let Some(flags) = cells().map(|cell| flag(cell).map(|place| place == 1)).collect() {
            return Ok(Array::column(Data::Bool(flags)));
        }
    }
    // Ions are named NA, and a blank chain is a chain: gaps alone make no column of numbers.
    let wordy =
        unit.is_none() && cells().any(|cell| !cell.eq_ignore_ascii_case("nan")) && cells().all(is_missing);
    match numbers(&all, layout) {
        Ok(values) if !wordy => {
            let gap = values
                .iter()
                .position(|value| !value.is_finite())
                .map(|row| fault(row, "is not a finite number"));
            Ok(flawed(Array::column(Data::F64(values)).with_unit(unit), gap))
        }
        Err((row, cause)) if !unit.is_none() => Err(fault(row, cause)),
        other => {
            let (row, cause) = other.err().unwrap_or((0, "is not a number"));
            Ok(flawed(Array::column(Data::Text(shared_labels(cells()))), Some(fault(row, cause))))
        }
    }
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The values, or the row of the first that is doubtful and why.
fn numbers(cells: &[&str], layout: &Layout) -> Result<Vec<f64>, (usize, &'static str)> {
    let first_comma =
        layout.allows_commas.then(|| cells.par_iter().position_first(|cell| cell.contains(','))).flatten();
    if let Some(row) = first_comma {
        if cells.iter().any(|cell| cell.contains('.')) {
            return Err((row, "is not a number: the column mixes commas and points"));
        }
        // Semicolons part the cells exactly where commas are decimal.
        let grouped = |cell: &&str| {
            cell.split_once(',').is_none_or(|(whole, rest)| {
                rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0')
            })
        };
        if layout.separator != b';' && cells.iter().all(grouped) {
            return Err((
                row,
                "is ambiguous: write it with a decimal point, and without thousands separators",
            ));
        }
    }
    let value = |cell: &str| match cell {
        _ if is_missing(cell) => Some(f64::NAN),
        "inf" => Some(f64::INFINITY),
        "-inf" => Some(f64::NEG_INFINITY),
        _ if first_comma.is_some() => number::parse(&cell.replace(',', ".")),
        _ => number::parse(cell),
    };
    parse_all(cells, value).map_err(|row| (row, "is not a number"))
}

/// The values, or the first row that has none.
fn parse_all<T: Clone + Default + Send>(
    cells: &[&str],
    parse: impl Fn(&str) -> Option<T> + Sync,
) -> Result<Vec<T>, usize> {
    let mut values = vec![T::default(); cells.len()];
    let failed = values
        .par_iter_mut()
        .zip(cells)
        .position_first(|(value, cell)| parse(cell).map(|own| *value = own).is_none());
    failed.map_or(Ok(values), Err)
}

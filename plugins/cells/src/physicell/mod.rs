//! PhysiCell's files: cells.csv, snapshots and rules.

mod cells;
mod hill;
mod names;
mod rules;
mod snapshot;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Host, Path, Result};

pub use self::hill::Hill;
pub use self::names::word;
use self::rules::Rule;
pub use self::rules::read_rules;
use crate::columns::Column;
use crate::intake::Arrivals;
use crate::params::CellsParams;
use crate::population::Population;

/// Cells from a file, in the engine's units.
pub struct Import {
    path: String,
    /// What the numbers in the column `type` stand for.
    pub types: Vec<String>,
    /// By our name or else PhysiCell's, with the component. NaN keeps the default.
    columns: Vec<(String, usize, Vec<f64>)>,
    /// Each row's line, if the file is text.
    lines: Vec<usize>,
    has_named_types: bool,
}

fn at(path: &str, line: usize, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("{path}:{line}: {cause}"))
}

/// The lines of a CSV file that are neither blank nor comments, with their numbers, as fields.
fn records<'a>(text: &'a str, path: &str) -> Result<Vec<(usize, Vec<&'a str>)>> {
    let is_remark =
        |line: &str| ["//", "sep="].iter().any(|own| line.trim_start_matches([' ', '"']).starts_with(own));
    let lines = text.lines().zip(1..).filter(|(line, _)| !is_remark(line));
    // Spreadsheets part the fields by something else where commas are decimal.
    let parts =
        |separator: &char| lines.clone().filter(|(line, _)| line.matches(*separator).count() >= 3).count();
    let separator =
        [',', '\t', ';'].into_iter().max_by_key(parts).filter(|own| parts(own) > 0).unwrap_or(',');
    let split =
        |line: &'a str| line.split(separator).map(|own| own.trim().trim_matches('"')).collect::<Vec<_>>();
    let mut rows: Vec<_> = lines.map(|(line, number)| (number, split(line))).collect();
    rows.retain(|(_, fields)| fields.iter().any(|field| !field.is_empty()));
    let first_with = |mark: char| {
        rows.iter().find_map(|(line, fields)| {
            Some((*line, *fields.iter().find(|own| own.contains(mark) && number(own).is_some())?))
        })
    };
    let Some((line, comma)) = first_with(',').filter(|_| separator != ',') else { return Ok(rows) };
    let is_grouped = |field: &&str| {
        field.split_once(',').is_none_or(|(whole, rest)| {
            number(field).is_none() || (rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0'))
        })
    };
    let error = match first_with('.') {
        Some((line, point)) => at(path, line, format!("`{point}` is ambiguous beside `{comma}`")),
        None if separator != ';' && rows.iter().flat_map(|own| &own.1).all(is_grouped) => {
            at(path, line, format!("`{comma}` is ambiguous"))
        }
        None => return Ok(rows),
    };
    Err(error.help("write all numbers with a decimal point, and without thousands separators"))
}

fn number(field: &str) -> Option<f64> {
    field.parse().or_else(|_| field.replace(',', ".").parse()).ok().filter(|number: &f64| number.is_finite())
}

impl Import {
    /// Reads whichever file of cells is named. A snapshot also fills in the parameters that are not given.
    pub fn read(host: &Host, params: &mut CellsParams) -> Result<Option<Self>> {
        match (params.cells.is_some(), params.physicell_cells.clone(), params.physicell_snapshot.clone()) {
            (_, None, None) => Ok(None),
            (false, Some(path), None) => cells::read(&host.read_text(&path)?, &path.0).map(Some),
            (false, None, Some(Path(path))) => snapshot::read(host, &path, params).map(Some),
            _ => Err(Error::input("give only one of `cells`, `physicell_cells` and `physicell_snapshot`")
                .help("the command `add` adds more")),
        }
    }

    pub fn arrivals(self, all: &Population) -> Result<Arrivals> {
        let mut arrivals = Arrivals::default();
        let blame = |row: usize, error: Error| match self.lines.get(row) {
            Some(line) => error.within(format!("{}:{line}", self.path)),
            None => error.within(format!("{}: cell {} of the file", self.path, row + 1)),
        };
        let mut are_names_next = self.has_named_types;
        for (name, part, mut values) in self.columns {
            let are_names = name == "type" && std::mem::take(&mut are_names_next);
            let column = all.column(&names::column(all, &name).unwrap_or_else(|| names::word(&name)));
            for (row, value) in values.iter_mut().enumerate() {
                if are_names {
                    *value = column
                        .numbers(&Given::Text(self.types[*value as usize].clone()))
                        .map_err(|error| blame(row, error))?[0];
                } else if !(value.is_nan() || column.accepts(*value)) {
                    return Err(blame(row, column.refusal(*value)));
                }
            }
            if column.is_users && !name.starts_with("custom:") && name != "damage" {
                all.host.warn(&format!(
                    "{}: the engine does nothing with `{name}`, and keeps it as the field `{}`",
                    self.path,
                    column.name()
                ));
            }
            arrivals.push(all, column.name(), part, values).map_err(|error| error.within(&self.path))?;
        }
        Ok(arrivals)
    }
}

/// Fields for the custom data, and for the behaviours in a file of cells that the engine has no field for.
pub fn further_columns(all: &Population, import: Option<&Import>, rules: &[Rule]) -> Vec<Column> {
    let of_cells = import.iter().flat_map(|import| &import.columns).map(|own| own.0.as_str());
    let of_rules = rules
        .iter()
        .flat_map(|rule| [&*rule.signal, &*rule.behaviour])
        .filter(|name| name.starts_with("custom:") || *name == "damage");
    let mut words: Vec<String> = Vec::new();
    for word in of_cells.chain(of_rules).filter(|name| !names::is_known(all, name)).map(names::word) {
        words.extend((all.find(&word).is_none() && !words.contains(&word)).then_some(word));
    }
    words.iter().map(|word| crate::setup::users(word, &Given::Number(0.0, Unit::default()))).collect()
}

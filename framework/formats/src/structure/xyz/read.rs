//! The first frame of an XYZ file.

use std::collections::HashSet;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{AXES, UNITS, comment};
use crate::cell::Cell;
use crate::file::Input;
use crate::structure::{elements, labels, site};
use crate::text::excerpt;
use crate::vector::angstrom;
use crate::words::whole;
use crate::{Array, Data, Table, number};

const LAYOUT: &str = "an XYZ file has a count of atoms, one line of comment, and then a line for each atom";
const MOST_COLUMNS: usize = 1 << 14;

/// A line and its number.
type Line<'a> = (&'a str, usize);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Element,
    Position,
    Text,
    Real,
    Integer,
    Logical,
}

struct Column {
    name: String,
    kind: Kind,
    unit: Unit,
}

pub fn read(input: &Input) -> Result<Table> {
    let (text, path) = (input.text()?, input.path.display());
    let (count, (comment, comment_line), lines) = header(input, &text)?;
    let mut lines = lines.filter(|(line, _)| !line.trim().is_empty());
    let rows: Vec<_> = lines.by_ref().take(count).collect();
    if rows.len() < count {
        let cause = format!("{count} atoms are announced, and {} lines follow the comment", rows.len());
        return Err(input.error_at(comment_line - 1, cause).help(LAYOUT));
    }
    let declared = comment::value(comment, "Properties");
    let columns = columns(declared.unwrap_or("species:S:1:pos:R:3"), comment).map_err(|error| {
        input
            .error_at(comment_line, error.message)
            .help("write as in Properties=species:S:1:pos:R:3:forces:R:3")
    })?;

    let (mut cells, mut has_more) = (Vec::new(), false);
    for &(line, number) in &rows {
        let found = words(line).count();
        if found < columns.len() || (found > columns.len() && declared.is_some()) {
            let cause = format!("expected {} values, found {found}: `{}`", columns.len(), excerpt(line));
            return Err(input.error_at(number, cause).help(match declared {
                Some(_) => "each atom needs the values that Properties= lists; check the count of atoms too",
                None => "an atom's line is its element, x, y and z, parted by blanks; check the count of atoms too",
            }));
        }
        has_more |= found > columns.len();
        cells.extend(words(line).take(columns.len()));
    }
    let mut table = Table::default();
    for (place, column) in columns.iter().enumerate() {
        let cells = cells[place..].iter().step_by(columns.len()).zip(&rows);
        table.set(&column.name, column.parse(input, cells.map(|(&cell, &(_, line))| (cell, line)))?)?;
    }
    if !columns.iter().any(|column| column.name == "element") {
        let symbols = elements::symbols(&table).map_err(|error| error.within(&path))?;
        table.set("element", Array::column(Data::Text(symbols)))?;
    }

    match lines.next() {
        None => {}
        Some((line, _)) if announced(line).is_some() => site::warn_of_models(input),
        Some((line, number)) if is_atom(line) => {
            let cause = format!("{count} atoms are announced, and here is another: `{}`", excerpt(line));
            return Err(input.error_at(number, cause).help("correct the count on the first line"));
        }
        Some((_, number)) => tracing::warn!("{path}:{number}: the lines after the last atom are left out"),
    }
    if has_more {
        tracing::warn!("{path} has values after x, y and z, which are left out: Properties= would name them");
    }
    if declared.is_none() && comment.to_lowercase().contains("bohr") {
        tracing::warn!("{path} mentions bohr, but an XYZ file's lengths are read as Å");
    }
    Ok(table)
}

pub fn cell(input: &Input) -> Result<Option<Cell>> {
    let text = input.text()?;
    let (_, (comment, number), _) = header(input, &text)?;
    let Some(lattice) = comment::value(comment, "Lattice") else { return Ok(None) };
    let refuse = |cause: &str| {
        input
            .error_at(number, format!("the lattice `{}` {cause}", excerpt(lattice)))
            .help("write three vectors in Å: Lattice=\"ax ay az bx by bz cx cy cz\"")
    };
    let values: Option<Vec<_>> = comment::words(lattice).map(number::parse).collect();
    let vectors = match values.unwrap_or_default().as_chunks() {
        (&[a, b, c], []) => [a, b, c],
        (&[[a, b, c]], []) => [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]],
        _ => return Err(refuse("is not nine numbers")),
    };
    if vectors == [[0.0; 3]; 3] {
        return Ok(None);
    }
    let periodic = comment::value(comment, "pbc").unwrap_or_default();
    if comment::words(periodic).any(|word| logical(word) == Some(false)) {
        tracing::warn!(
            "{} has pbc=\"{periodic}\": its cell is not periodic along every axis",
            input.path.display()
        );
    }
    Cell::new(vectors).map(Some).ok_or_else(|| refuse("has no volume"))
}

/// The count of atoms, the comment, and the lines after it.
fn header<'a>(
    input: &Input,
    text: &'a str,
) -> Result<(usize, Line<'a>, impl Iterator<Item = Line<'a>> + use<'a>)> {
    let mut lines = text.lines().zip(1..).skip_while(|(line, _)| line.trim().is_empty());
    let (first, number) = lines.next().ok_or_else(|| input.error("the file is empty").help(LAYOUT))?;
    let count = announced(first).filter(|&count| count > 0).ok_or_else(|| {
        input.error_at(number, format!("expected a count of atoms, found `{}`", excerpt(first))).help(LAYOUT)
    })?;
    let comment = lines.next().ok_or_else(|| input.error_at(number, "the file ends here").help(LAYOUT))?;
    Ok((count, comment, lines))
}

fn announced(line: &str) -> Option<usize> {
    whole(line.trim().trim_start_matches('\u{feff}'))?.try_into().ok()
}

/// Whether it could be an atom's, in any order of columns.
fn is_atom(line: &str) -> bool {
    words(line).filter_map(number::parse).count() >= 3 && words(line).any(|word| element(word).is_some())
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace().map(|word| word.trim_matches('"'))
}

/// A column for each value on an atom's line.
fn columns(properties: &str, comment: &str) -> Result<Vec<Column>> {
    let parts: Vec<_> = properties.split(':').collect();
    let (triples, []) = parts.as_chunks() else {
        return Err(Error::input(format!("`{}` is not a list of name:type:count", excerpt(properties))));
    };
    let units: Vec<_> = comment::value(comment, UNITS).unwrap_or_default().split_whitespace().collect();
    let mut columns = Vec::new();
    for &[name, kind, width] in triples {
        let refuse = |cause| Error::input(format!("the property `{name}:{kind}:{width}` {cause}"));
        let width = width.parse().ok().filter(|width| (1..=MOST_COLUMNS - columns.len()).contains(width));
        let width: usize = width.ok_or_else(|| refuse("has an impossible count"))?;
        let (name, kind) = match (&*name.to_lowercase(), &*kind.to_uppercase(), width) {
            ("species" | "element", "S" | "I", 1) => ("element", Kind::Element),
            ("pos" | "positions", "R", 3) => (name, Kind::Position),
            ("z", "I", 1) => ("number", Kind::Integer),
            (_, "S", _) => (name, Kind::Text),
            (_, "R", _) => (name, Kind::Real),
            (_, "I", _) => (name, Kind::Integer),
            (_, "L", _) => (name, Kind::Logical),
            _ => return Err(refuse("has a type other than S, R, I and L")),
        };
        let noted = units.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix(':'));
        let unit = if kind == Kind::Position { angstrom() } else { Unit::parse(noted.unwrap_or_default())? };
        columns.extend((0..width).map(|k| {
            let name = match width {
                _ if kind == Kind::Position => AXES[k].to_owned(),
                1 => name.to_owned(),
                3 => format!("{name}_{}", AXES[k]),
                _ => format!("{name}_{k}"),
            };
            Column { name, kind, unit: unit.clone() }
        }));
    }
    let mut names = HashSet::new();
    if let Some(twice) = columns.iter().find(|column| !names.insert(column.name.as_str())) {
        return Err(Error::input(format!("two properties give the column `{}`", twice.name)));
    } else if !columns.iter().any(|column| column.kind == Kind::Position) {
        return Err(Error::input("the properties lack `pos:R:3`"));
    } else if !(names.contains("element") || names.contains("number")) {
        return Err(Error::input("the properties lack `species:S:1`"));
    }
    Ok(columns)
}

impl Column {
    fn parse<'a>(&self, input: &Input, cells: impl Iterator<Item = Line<'a>>) -> Result<Array> {
        let refuse = |(cell, line): Line, expected: &str| {
            input
                .error_at(line, format!("`{}` is not {expected} (the column `{}`)", excerpt(cell), self.name))
                .help("correct the line, or name the file's columns with Properties=")
        };
        macro_rules! all {
            ($parse:expr, $expected:literal) => {
                cells
                    .map(|cell| $parse(cell.0).ok_or_else(|| refuse(cell, $expected)))
                    .collect::<Result<Vec<_>>>()?
            };
        }
        let real = |cell: &str| cell.parse().ok().or_else(|| number::parse(cell));
        let data = match self.kind {
            Kind::Element => return Ok(labels(all!(element, "an element").into_iter())),
            Kind::Text => return Ok(labels(cells.map(|(cell, _)| cell))),
            Kind::Position => Data::F64(all!(number::parse, "a number")),
            Kind::Real => Data::F64(all!(real, "a number")),
            Kind::Integer => Data::Integer(all!(whole, "a whole number")),
            Kind::Logical => Data::Bool(all!(logical, "T or F")),
        };
        Ok(Array::column(data).with_unit(self.unit.clone()))
    }
}

/// A label stays as it is: only the user knows whether `CA` is calcium.
fn element(word: &str) -> Option<&str> {
    if word.starts_with(char::is_alphabetic) { Some(word) } else { elements::symbol(whole(word)?) }
}

fn logical(word: &str) -> Option<bool> {
    match &*word.to_lowercase() {
        "t" | "true" | "1" => Some(true),
        "f" | "false" | "0" => Some(false),
        _ => None,
    }
}

//! Writes extended XYZ.

use std::io::Write;
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{AXES, UNITS};
use crate::cell::Cell;
use crate::file::write_whole;
use crate::structure::elements;
use crate::text::{Watcher, write_chunked};
use crate::vector::finite_positions;
use crate::{Array, Data, Table, map, number};

/// What ASE, and so most readers, take a property of that dimension to be in.
const CUSTOMARY: [&str; 5] = ["Å", "eV", "eV/Å", "e", "Da"];

/// One column, or a vector's three.
struct Property<'a> {
    name: &'a str,
    columns: Vec<Array>,
}

pub fn write(path: &Path, atoms: &Table, cell: Option<Cell>, watcher: Watcher) -> Result<()> {
    let (symbols, positions) = (elements::symbols(atoms)?, finite_positions(atoms)?);
    if symbols.is_empty() {
        return Err(Error::input("there are no atoms to write"));
    } else if let Some(row) =
        symbols.iter().position(|own| !(is_word(own) && own.starts_with(char::is_alphabetic)))
    {
        return Err(Error::input(format!("row {row}: `{}` is not an element", symbols[row]))
            .help("give each atom a symbol, such as \"Cl\""));
    }
    let properties = properties(atoms)?;
    let header = format!("{}\n{}\n", atoms.rows(), comment(&properties, cell));
    write_whole(path, |file| {
        file.write_all(header.as_bytes())?;
        write_chunked(file, atoms.rows(), 1 << 12, watcher, |rows, text| {
            for row in rows {
                text.extend(symbols[row].bytes());
                for length in positions[row] {
                    text.push(b' ');
                    number::push_exact(length, text);
                }
                for column in properties.iter().flat_map(|property| &property.columns) {
                    text.push(b' ');
                    match column.data() {
                        Data::F32(values) => number::push_exact(values[row], text),
                        Data::F64(values) => number::push_exact(values[row], text),
                        Data::Integer(values) => text.extend(values[row].to_string().bytes()),
                        Data::Bool(values) => text.push(if values[row] { b'T' } else { b'F' }),
                        Data::Text(values) => text.extend(values[row].bytes()),
                    }
                }
                text.push(b'\n');
            }
        })
    })
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"')
}

fn properties(atoms: &Table) -> Result<Vec<Property<'_>>> {
    let fixed = ["element", "x", "y", "z"].map(|name| atoms.position(name));
    let mut others = Vec::new();
    for (place, (name, column)) in atoms.columns().iter().enumerate() {
        // The format cannot hold a blank, such as a PDB file's missing chain.
        let has_blanks =
            matches!(column.data(), Data::Text(texts) if !texts.iter().all(|text| is_word(text)));
        if !(has_blanks || fixed.contains(&Some(place))) {
            let unit = CUSTOMARY
                .iter()
                .flat_map(|own| Unit::parse(own))
                .find(|own| column.unit.factor_to(own).is_ok());
            others.push((name.as_str(), unit.map_or_else(|| Ok(column.clone()), |unit| column.to(&unit))?));
        }
    }
    let (mut properties, mut rest) = (Vec::new(), &others[..]);
    while let Some((first, column)) = rest.first() {
        let is_vector = |stem: &&str| {
            let belongs = |((name, own), axis): (&(&str, Array), &str)| {
                *name == format!("{stem}_{axis}") && own.unit == column.unit && letter(own) == letter(column)
            };
            rest.len() >= 3 && rest.iter().zip(AXES).all(belongs) && atoms.position(stem).is_none()
        };
        let (name, width) = first.strip_suffix("_x").filter(is_vector).map_or((*first, 1), |stem| (stem, 3));
        let is_taken = ["species", "element", "pos", "positions", "z"].contains(&&*name.to_lowercase());
        if is_taken || !is_word(name) || name.contains([':', '=', '\'', '\\', '[', '{']) {
            return Err(Error::input(format!("an XYZ file cannot have a property called `{name}`"))
                .help("rename the column, with letters, digits and underscores"));
        }
        properties
            .push(Property { name, columns: rest[..width].iter().map(|(_, own)| own.clone()).collect() });
        rest = &rest[width..];
    }
    Ok(properties)
}

fn letter(column: &Array) -> char {
    match column.data() {
        Data::F32(_) | Data::F64(_) => 'R',
        Data::Integer(_) => 'I',
        Data::Bool(_) => 'L',
        Data::Text(_) => 'S',
    }
}

fn comment(properties: &[Property], cell: Option<Cell>) -> String {
    let lattice = cell.map(|cell| {
        let components: Vec<_> = cell.0.as_flattened().iter().map(|length| format!("{length:?}")).collect();
        format!("Lattice=\"{}\" ", components.join(" "))
    });
    let (mut line, mut units) = (lattice.unwrap_or_default() + "Properties=species:S:1:pos:R:3", Vec::new());
    for Property { name, columns } in properties {
        line += &format!(":{name}:{}:{}", letter(&columns[0]), columns.len());
        if !columns[0].unit.is_none() {
            units.push(format!("{name}:{}", map::ascii(&columns[0].unit)));
        }
    }
    if !units.is_empty() {
        line += &format!(" {UNITS}=\"{}\"", units.join(" "));
    }
    line + if cell.is_some() { " pbc=\"T T T\"" } else { " pbc=\"F F F\"" }
}

//! PDB files, which have fixed columns.

use std::ops::Range;

use consort_sdk::Result;

use super::hybrid36;
use super::site::{self, Site};
use crate::cell::Cell;
use crate::file::Input;
use crate::text::{excerpt, starts_with_keyword};
use crate::{Table, number};

pub fn read(input: &Input) -> Result<Table> {
    let text = input.text()?;
    let (mut sites, mut ended, mut hexadecimal) = (Vec::<Site>::new(), false, false);
    for (line, number) in text.lines().zip(1..) {
        let line = line.trim_start_matches('\u{feff}');
        // VMD parts its frames with END.
        ended |= !sites.is_empty() && (line.starts_with("END") || line.starts_with("MODEL"));
        if !is_atom(line) {
            continue;
        } else if ended {
            site::warn_of_models(input);
            break;
        }
        // VMD goes on from residue 9999 in hexadecimal.
        let resid = field(line, 22..26);
        hexadecimal |= resid == "2710" && sites.last().is_some_and(|last| last.resid == 9999);
        let large = i64::from_str_radix(resid, 16).ok().filter(|&resid| hexadecimal && resid > 9999);
        hexadecimal = large.is_some();
        sites.push(atom(line, large).map_err(|cause| {
            input
                .error_at(number, format!("{cause}: `{}`", excerpt(line)))
                .help("a PDB file has fixed columns; if this is PQR, read it with #{ format: \"pqr\" }")
        })?);
    }
    if sites.is_empty() {
        return Err(input.error("no line starts with ATOM or HETATM").help("check that this is a PDB file"));
    }
    site::table(input, sites)
}

/// The first CRYST1 record, of a PDB or PQR file.
pub fn cell(input: &Input) -> Result<Option<Cell>> {
    let text = input.text()?;
    let Some((line, number)) = text.lines().zip(1..).find(|(line, _)| starts_with_keyword(line, "CRYST1"))
    else {
        return Ok(None);
    };
    let six = |fields: &mut dyn Iterator<Item = &str>| -> Option<[f64; 6]> {
        fields.take(6).map(number::parse).collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let columns = [6..15, 15..24, 24..33, 33..40, 40..47, 47..54];
    six(&mut line[6..].split_whitespace())
        .or_else(|| six(&mut columns.into_iter().map(|range| field(line, range))))
        .ok_or("a number is missing or damaged")
        .and_then(site::cell)
        .map_err(|cause| {
            input
                .error_at(number, format!("{cause}: `{}`", excerpt(line)))
                .help("the line is: CRYST1 a b c α β γ, in Å and degrees")
        })
}

/// Indented and lower-case records count, so that they are read or refused, and never skipped.
fn is_atom(line: &str) -> bool {
    let line = line.trim_start();
    let starts = |name: &str| starts_with_keyword(line, name);
    starts("HETATM") || (starts("ATOM") && !line[4..].starts_with(char::is_alphabetic))
}

fn field(line: &str, columns: Range<usize>) -> &str {
    line.get(columns.start..columns.end.min(line.len())).unwrap_or_default().trim()
}

fn atom(line: &str, resid: Option<i64>) -> Result<Site<'_>, String> {
    if line.len() < 54 {
        return Err("the line ends before its coordinates do".into());
    } else if !line.bytes().take(66).all(|byte| byte.is_ascii() && byte != b'\t') {
        return Err("a tab or special character shifts the columns".into());
    }
    let value = |meaning: &str, columns: Range<usize>| {
        let (text, first, last) = (field(line, columns.clone()), columns.start + 1, columns.end);
        number::parse(text)
            .ok_or_else(|| format!("`{text}` is not a number ({meaning}, columns {first}–{last})"))
    };
    let optional = |meaning, columns: Range<usize>| match field(line, columns.clone()) {
        "" => Ok(f64::NAN),
        _ => value(meaning, columns),
    };
    if field(line, 29..30).starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return Err("x starts before column 31".into());
    }
    // CHARMM's long residue numbers spill into the insertion code.
    let end = if line.as_bytes()[26].is_ascii_digit() { 27 } else { 26 };
    let resid = resid.or_else(|| hybrid36::decode(field(line, 22..end), 4));
    let element = field(line, 76..78);
    Ok(Site {
        // Past 99,999 atoms, some writers put stars.
        serial: hybrid36::decode(field(line, 6..11), 5).unwrap_or(0),
        name: field(line, 12..16),
        alternate: field(line, 16..17),
        resname: field(line, 17..21),
        chain: field(line, 21..22),
        resid: resid.ok_or("the residue has no number in columns 23–26")?,
        insertion: field(line, end..27),
        position: [value("x", 30..38)?, value("y", 38..46)?, value("z", 46..54)?],
        occupancy: optional("the occupancy", 54..60)?,
        bfactor: optional("the B factor", 60..66)?,
        segment: field(line, 72..76),
        // Old entries have a line number here.
        element: if element.bytes().all(|byte| byte.is_ascii_alphabetic()) { element } else { "" },
    })
}

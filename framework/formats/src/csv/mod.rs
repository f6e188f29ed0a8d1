//! CSV, as spreadsheets and people save it. Headers are `name [unit]`, or `name` alone.

mod column;
mod layout;

use std::io::Write;
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use crate::file::{Input, write_whole};
use crate::pqr::shared_labels;
use crate::text::{Watcher, write_chunked};
use crate::{Array, Data, Table, number};

pub fn read(input: &Input) -> Result<Table> {
    read_keeping_text(input, &|_| false)
}

/// The columns that are known to hold text stay as they are written, though they look like numbers.
pub fn read_keeping_text(input: &Input, is_text: &(dyn Fn(&str) -> bool + Sync)) -> Result<Table> {
    let text = input.text()?;
    let layout = layout::find(input, &text)?;
    let mut headers: Vec<(usize, String, Unit)> = Vec::new();
    for (place, cell) in layout.header.cells().enumerate() {
        let at_header =
            |error: Error| error.within(format!("{}:{}", input.path.display(), layout.header.line));
        let (name, unit) = name_and_unit(unguarded(cell.trim())).map_err(at_header)?;
        if name.is_empty() && layout.rows.iter().all(|row| row.cell(place).is_empty()) {
            continue;
        }
        // pandas and R leave the header of their index blank.
        let name = if name.is_empty() { format!("column_{}", place + 1) } else { name.to_owned() };
        if headers.iter().any(|(_, earlier, _)| *earlier == name) {
            return Err(at_header(
                Error::input(format!("two columns are named `{name}`")).help("rename one"),
            ));
        }
        headers.push((place, name, unit));
    }
    let columns: Vec<_> = headers
        .into_par_iter()
        .map(|(place, name, unit)| {
            if is_text(&name) {
                return Ok((
                    name,
                    Array::column(Data::Text(shared_labels(layout.rows.iter().map(|row| row.cell(place))))),
                ));
            }
            column::read(input, &layout, place, &name, unit).map(|column| (name, column))
        })
        .collect();
    Table::new(columns.into_iter().collect::<Result<Vec<_>>>()?)
}

/// Round brackets hold a unit only if it reads as one: `depth (m)`, but not `rate (fitted)`.
fn name_and_unit(header: &str) -> Result<(&str, Unit)> {
    if let Some((name, unit)) =
        header.strip_suffix([']', '］']).and_then(|rest| rest.rsplit_once(['[', '［']))
    {
        return Ok((name.trim(), Unit::parse(if unit.trim() == "-" { "" } else { unit })?));
    }
    let round = header.strip_suffix([')', '）']).and_then(|rest| rest.split_once(['(', '（']));
    Ok(round
        .and_then(|(name, unit)| Some((name.trim(), Unit::parse(unit).ok()?)))
        .unwrap_or((header, Unit::default())))
}

pub fn write(path: &Path, table: &Table, watcher: Watcher) -> Result<()> {
    write_whole(path, |file| {
        file.write_all(&header(&table.headers()))?;
        write_chunked(file, table.rows(), 4096, watcher, |rows, text| {
            for row in rows {
                for (_, column) in table.columns() {
                    match column.data() {
                        Data::F32(values) => number::push_exact(values[row], text),
                        Data::F64(values) => number::push_exact(values[row], text),
                        Data::Integer(values) => _ = write!(text, "{}", values[row]),
                        Data::Bool(values) => text.extend(values[row].to_string().bytes()),
                        Data::Text(values) => push_text(&values[row], text),
                    }
                    text.push(b',');
                }
                end_line(text);
            }
        })
    })
}

/// Whether a spreadsheet would run it, or would once the apostrophes that guard such text are gone.
fn is_formula(cell: &str) -> bool {
    let bare = cell.trim_start_matches('\'').trim_start();
    bare.len() > 1 && bare.starts_with(['=', '+', '-', '@']) && number::parse(bare).is_none()
}

/// Takes off the apostrophe that [`push_text`] puts on.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// Adds a cell that stays text in a spreadsheet.
fn push_text(cell: &str, text: &mut Vec<u8>) {
    let guard = if is_formula(cell) { "'" } else { "" };
    if cell.contains([',', ';', '\t', '"', '\n', '\r', '#']) {
        text.extend(format!("\"{guard}{}\"", cell.replace('"', "\"\"")).bytes());
    } else {
        text.extend(guard.bytes().chain(cell.bytes()));
    }
}

/// The first line of a file.
pub fn header(names: &[String]) -> Vec<u8> {
    let mut line = Vec::new();
    for name in names {
        push_text(name, &mut line);
        line.push(b',');
    }
    end_line(&mut line);
    line
}

fn end_line(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(text: &str) -> Result<Table> {
        read(&Input::from_bytes("t.csv", text))
    }

    #[test]
    fn ordinary_variants_read_the_same() {
        let clean = table("id,x [nm],label\n1,1.5,a\n2,-0.25,b\n").unwrap();
        assert_eq!(clean.headers(), ["id", "x [nm]", "label"]);
        assert_eq!(*clean.column("X").unwrap().numbers().unwrap(), [1.5, -0.25]);
        for text in [
            "id;x [nm];label\r\n1;1,5;a\r\n2;-0,25;b",
            "sep=;\nid;x [nm];label\n1;1.5;a\n2;-0.25;b\n",
            "id\tx (nm)\tlabel\n1\t1,5\ta\n2\t−0,25\tb\n",
            "My probes, second try\n\n# a note\nid, x [nm], label\n1, 1.5, a\n\n,,\n2, -0.25, \"b\"\n",
            "Probes,,\n,,\nid,x [nm],label,,\n1,1.5,a,,\n2,-2.5e-1,b,,\n",
            "id,x [nm],label\n1,1.5,a\n# from,\"run 3\n2,-0.25,b\n",
            "# id,x [nm],label\n1,1.5,a\n2,-0.25,b\n",
            "id  x [nm]  label\n1   1.5     a\n2   -0.25   b\n",
        ] {
            let as_json = |table| crate::json::labelled(&crate::Datum::Table(table)).to_string();
            assert_eq!(as_json(table(text).unwrap()), as_json(clean.clone()), "{text}");
        }
    }

    #[test]
    fn faults_name_their_line() {
        for (text, line) in [
            ("x,y\n1,2\n3\n4,5\n", 3),
            ("x,y\n1,2\n3,4,5\n6,7\n", 3),
            ("x,y\n1,5,2,5\n3,5,4,5\n", 2),
            ("x [m],y\n1,2\noops,3\n", 3),
            ("x [furlong]\n1\n", 1),
            ("x,x\n1,2\n", 1),
            ("1,2\n3,4\n", 1),
            ("x,y\n1,\"2\n3,4\n", 2),
            ("x,y\n1,a\n2,\"b\n3,c\n4,d", 3),
            ("x,y\n1,\"a\n2,b\n3,c\"\n4,d\n", 2),
        ] {
            let error = table(text).expect_err(text);
            assert!(error.message.starts_with(&format!("t.csv:{line}: ")), "{text}: {error}");
        }
    }

    #[test]
    fn a_long_file_keeps_its_order_and_its_lines() {
        let rows: String =
            (0..100_000).map(|n| format!("{n},{n}.5\n{}", if n % 7 == 0 { "\n" } else { "" })).collect();
        let long = table(&format!("id,x [m]\n{rows}")).unwrap();
        assert!(
            long.column("x")
                .unwrap()
                .numbers()
                .unwrap()
                .iter()
                .zip(0..)
                .all(|(&x, n)| x == f64::from(n) + 0.5)
        );
        assert_eq!(long.rows(), 100_000);
        for last in ["1,oops", "1"] {
            let error = table(&format!("id,x [m]\n{rows}{last}\n{rows}{last}")).unwrap_err();
            assert!(error.message.starts_with("t.csv:114288: "), "{error}");
        }
    }

    #[test]
    fn doubtful_numbers_are_not_guessed() {
        for text in ["x;y\n1.234,5;1\n", "x;y\n1,5;1\n1.234;1\n", "x\ty\n1,234\t1\n", "x,y\n1O,1\n2,1\n"] {
            let error = table(text).unwrap().column("x").unwrap().numbers().expect_err(text);
            assert!(error.message.starts_with("t.csv:"), "{error}");
        }
    }
}

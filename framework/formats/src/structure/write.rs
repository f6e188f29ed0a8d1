//! Writes PQR and PDB files.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{hybrid36, texts};
use crate::file::write_whole;
use crate::vector::{Vector, finite_positions};
use crate::{Label, Table};

/// The columns that both formats have, with defaults for those that the table lacks.
struct Atoms {
    serial: Vec<i64>,
    name: Vec<Label>,
    resname: Vec<Label>,
    chain: Vec<Label>,
    resid: Vec<i64>,
    insertion: Vec<Label>,
    position: Vec<Vector>,
}

/// Values are always parted by blanks, which is what APBS needs.
pub fn pqr(path: &Path, table: &Table) -> Result<()> {
    let atoms = Atoms::new(table)?;
    let charge = table.column("charge").map_err(|_| {
        Error::input("a .pqr file needs a `charge` column")
            .help("add one with atoms.with_charges(…), or write a .pdb")
    })?;
    let in_unit =
        |column: &crate::Array, unit| Ok::<_, Error>(column.to(&Unit::parse(unit)?)?.numbers()?.into_owned());
    let charge = in_unit(charge, "e").map_err(|error| error.within("`charge`"))?;
    let radius =
        table.column("radius").map_or_else(|_| Ok(vec![0.0; table.rows()]), |column| in_unit(column, "Å"));
    let radius = radius.map_err(|error| error.within("`radius`"))?;
    lines(path, table.rows(), |row| {
        let [name, resname, chain, insertion] = atoms.labels(row);
        let (serial, resid, [x, y, z]) = (atoms.serial[row], atoms.resid[row], atoms.position[row]);
        let (charge, radius) = (charge[row], radius[row]);
        if let Some(label) = [name, resname, chain].iter().find(|label| label.contains(char::is_whitespace)) {
            return Err(format!("the label `{label}` has a blank in it"));
        } else if resname.len() == 5 && chain.is_empty() {
            return Err(format!("without a chain, `{resname}` would be read as a residue and a chain"));
        } else if !(charge.is_finite() && (0.0..f64::INFINITY).contains(&radius)) {
            return Err(format!("the charge is {charge} and the radius {radius}"));
        }
        Ok(format!(
            "ATOM {serial:6} {name:<4} {resname:<4} {chain:1} {resid:4}{insertion:1} \
             {x:11.5} {y:11.5} {z:11.5} {charge:10.7} {radius:7.5}"
        ))
    })
}

pub fn pdb(path: &Path, table: &Table) -> Result<()> {
    let atoms = Atoms::new(table)?;
    let reals = |name, default: f64| -> Result<Vec<f64>> {
        let Ok(column) = table.column(name) else { return Ok(vec![default; table.rows()]) };
        Ok(column.numbers()?.iter().map(|&value| if value.is_nan() { default } else { value }).collect())
    };
    let (occupancy, bfactor) = (reals("occupancy", 1.0)?, reals("bfactor", 0.0)?);
    let (segment, element) = (labels(table, "segment", ""), labels(table, "element", ""));
    lines(path, table.rows(), |row| {
        let [name, resname, chain, insertion] = atoms.labels(row);
        let (segment, element) = (&*segment[row], element[row].to_uppercase());
        let fields =
            [("name", name, 4), ("resname", resname, 4), ("chain", chain, 1), ("segment", segment, 4)];
        for (column, label, width) in fields.into_iter().chain([("element", element.as_str(), 2)]) {
            if label.len() > width || !label.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                return Err(too_wide(column, label));
            }
        }
        let whole =
            |column, value, width| hybrid36::encode(value, width).ok_or_else(|| too_wide(column, value));
        let (serial, resid) = (whole("serial", atoms.serial[row], 5)?, whole("resid", atoms.resid[row], 4)?);
        let [x, y, z] = atoms.position[row].map(|value| fixed("coordinate", value, 8, 3));
        let (x, y, z) = (x?, y?, z?);
        let (occupancy, bfactor) =
            (fixed("occupancy", occupancy[row], 6, 2)?, fixed("bfactor", bfactor[row], 6, 2)?);
        // The element's symbol ends in column 14, which tells calcium from an alpha carbon.
        let name = if name.len() < 4 && element.len() < 2 { format!(" {name}") } else { name.to_owned() };
        let resname = format!("{resname:>3}");
        Ok(format!(
            "ATOM  {serial:>5} {name:<4} {resname:<4}{chain:1}{resid:>4}{insertion:1}   \
             {x}{y}{z}{occupancy}{bfactor}      {segment:<4}{element:>2}"
        ))
    })
}

fn too_wide(column: &str, value: impl std::fmt::Display) -> String {
    format!("the {column} `{value}` does not fit a PDB file's columns")
}

/// Gives up decimals before it gives up.
fn fixed(column: &str, value: f64, width: usize, decimals: usize) -> Result<String, String> {
    let mut texts = (1..=decimals).rev().map(|decimals| format!("{value:width$.decimals$}"));
    texts.find(|text| text.len() == width && value.is_finite()).ok_or_else(|| too_wide(column, value))
}

fn lines(path: &Path, rows: usize, line: impl Fn(usize) -> Result<String, String>) -> Result<()> {
    write_whole(path, |file| {
        let mut out = BufWriter::new(file);
        for row in 0..rows {
            let refuse = |cause| {
                Error::input(format!("row {row}: {cause}")).help("change that value, or write a .csv")
            };
            writeln!(out, "{}", line(row).map_err(|cause| io::Error::other(refuse(cause)))?)?;
        }
        writeln!(out, "END")?;
        out.flush()
    })
}

fn labels(table: &Table, name: &str, default: &str) -> Vec<Label> {
    let default = Label::from(default);
    let Ok(column) = table.column(name) else { return vec![default; table.rows()] };
    texts(column).into_iter().map(|label| if label.is_empty() { default.clone() } else { label }).collect()
}

impl Atoms {
    fn new(table: &Table) -> Result<Self> {
        let integers = |name| -> Result<Vec<i64>> {
            let Ok(column) = table.column(name) else { return Ok((1..=table.rows() as i64).collect()) };
            let value = |row| column.value(row).integer().map_err(|error| error.within(format!("`{name}`")));
            (0..table.rows()).map(value).collect()
        };
        let (position, insertion) = (finite_positions(table)?, labels(table, "insertion", ""));
        let is_code = |code: &Label| code.len() <= 1 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        if let Some(row) = insertion.iter().position(|code| !is_code(code)) {
            return Err(Error::input(format!(
                "row {row}: the insertion code `{}` is not one letter",
                insertion[row]
            )));
        }
        Ok(Self {
            serial: integers("serial")?,
            name: labels(table, "name", "X"),
            resname: labels(table, "resname", "UNK"),
            chain: labels(table, "chain", ""),
            resid: integers("resid")?,
            insertion,
            position,
        })
    }

    fn labels(&self, row: usize) -> [&str; 4] {
        [&self.name, &self.resname, &self.chain, &self.insertion].map(|column| &*column[row])
    }
}

//! Elements' symbols and atomic numbers.

use consort_sdk::{Error, Result};

use super::texts;
use crate::{Label, Table};

/// By atomic number. The first is a ghost or dummy atom.
const SYMBOLS: [&str; 119] = [
    "X", "H", "He", "Li", "Be", "B", "C", "N", "O", "F", "Ne", "Na", "Mg", "Al", "Si", "P", "S", "Cl", "Ar",
    "K", "Ca", "Sc", "Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr",
    "Rb", "Sr", "Y", "Zr", "Nb", "Mo", "Tc", "Ru", "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I", "Xe",
    "Cs", "Ba", "La", "Ce", "Pr", "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu",
    "Hf", "Ta", "W", "Re", "Os", "Ir", "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn", "Fr", "Ra",
    "Ac", "Th", "Pa", "U", "Np", "Pu", "Am", "Cm", "Bk", "Cf", "Es", "Fm", "Md", "No", "Lr", "Rf", "Db",
    "Sg", "Bh", "Hs", "Mt", "Ds", "Rg", "Cn", "Nh", "Fl", "Mc", "Lv", "Ts", "Og",
];

pub fn symbol(number: i64) -> Option<&'static str> {
    SYMBOLS.get(usize::try_from(number).ok()?).copied()
}

/// From the column `element` or, without that, `number`.
pub fn symbols(atoms: &Table) -> Result<Vec<Label>> {
    let column = atoms.column("element").or_else(|_| atoms.column("number")).map_err(|_| {
        Error::input("the atoms have no column `element` or `number`")
            .help("add one: atoms.with_column(\"element\", [\"O\", \"H\", \"H\"])")
    })?;
    if column.is_text() {
        return Ok(texts(column));
    }
    let of_row = |row| {
        let number = column.value(row);
        number.integer().ok().and_then(symbol).map(Label::from).ok_or_else(|| {
            Error::input(format!("row {row}: {number} is not an atomic number"))
                .help("give 1 to 118, or 0 for a ghost atom")
        })
    };
    (0..atoms.rows()).map(of_row).collect()
}

/// The same as atomic numbers. Letter case does not count, since PDB files have `CL`.
pub fn numbers(atoms: &Table) -> Result<Vec<usize>> {
    let number = |(row, label): (usize, &Label)| {
        let label = if matches!(&**label, "D" | "T") { "H" } else { label };
        SYMBOLS.iter().position(|own| own.eq_ignore_ascii_case(label)).ok_or_else(|| {
            Error::input(format!("row {row}: `{label}` is not an element"))
                .help("give a symbol such as \"Cl\", or \"X\" for a ghost atom")
        })
    };
    symbols(atoms)?.iter().enumerate().map(number).collect()
}

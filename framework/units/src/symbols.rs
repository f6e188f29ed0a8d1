//! The unit symbols and their sizes.

use crate::Dimension as D;
use crate::constants::*;

/// A unit with a name of its own. Its size in SI is `mantissa` × 10^`decade`, kept apart so that
/// conversions between prefixes are exact.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub name: String,
    pub dimension: D,
    pub mantissa: f64,
    pub decade: i32,
}

/// Spellings (the first is shown), dimension, mantissa, decade, and the prefixes that it takes.
type Row = (&'static [&'static str], D, f64, i32, &'static str);

const E: f64 = ELEMENTARY_CHARGE;
const ROWS: &[Row] = &[
    (&["m"], D::LENGTH, 1.0, 0, "fpnumcdk"),
    (&["Å", "A", "\u{212b}", "angstrom", "Angstrom"], D::LENGTH, 1.0, -10, ""),
    (&["bohr", "Bohr"], D::LENGTH, BOHR, 0, ""),
    (&["ft"], D::LENGTH, 3048.0, -4, ""),
    (&["inch"], D::LENGTH, 254.0, -4, ""),
    (&["ha"], D::of(2, 0, 0, 0), 1.0, 4, ""),
    (&["L", "l"], D::of(3, 0, 0, 0), 1.0, -3, "fpnum"),
    (&["g"], D::MASS, 1.0, -3, "fpnumk"),
    (&["Da"], D::MASS, DALTON, 0, "k"),
    (&["s"], D::TIME, 1.0, 0, "fpnum"),
    (&["min"], D::TIME, 60.0, 0, ""),
    (&["h", "hour", "hr"], D::TIME, 3600.0, 0, ""),
    (&["day"], D::TIME, 86400.0, 0, ""),
    (&["year", "yr"], D::TIME, 365.25 * 86400.0, 0, ""),
    (&["Hz"], D::of(0, 0, -1, 0), 1.0, 0, "kMG"),
    (&["K"], D::TEMPERATURE, 1.0, 0, ""),
    (&["kT"], D::THERMAL, 1.0, 0, ""),
    (&["C"], D::CHARGE, 1.0, 0, "pnum"),
    (&["e"], D::CHARGE, E, 0, ""),
    (&["debye"], D::of(1, 0, 0, 1), 1.0 / 299_792_458.0, -21, ""),
    (&["V"], D::POTENTIAL, 1.0, 0, "umkM"),
    (&["N"], D::FORCE, 1.0, 0, "fpnumk"),
    (&["Pa"], D::PRESSURE, 1.0, 0, "mkMG"),
    (&["bar"], D::PRESSURE, 1.0, 5, ""),
    (&["mmHg"], D::PRESSURE, 133_322_387_415.0, -9, ""),
    (&["J"], D::ENERGY, 1.0, 0, "mk"),
    (&["W"], D::of(2, 1, -3, 0), 1.0, 0, "umkM"),
    (&["cal"], D::ENERGY, CALORIE, 0, "k"),
    (&["eV"], D::ENERGY, E, 0, "mk"),
    (&["Ha", "hartree", "Hartree"], D::ENERGY, HARTREE, 0, ""),
    (&["Ry"], D::ENERGY, HARTREE / 2.0, 0, ""),
    (&["mol"], D::NONE, AVOGADRO, 0, "fpnum"),
    (&["M"], D::of(-3, 0, 0, 0), AVOGADRO, 3, "fpnum"),
    (&["rad"], D::NONE, 1.0, 0, ""),
    (&["deg"], D::NONE, std::f64::consts::PI / 180.0, 0, ""),
    (&["%", "percent"], D::NONE, 1.0, -2, ""),
];

const PREFIXES: [(char, i32); 10] = [
    ('f', -15),
    ('p', -12),
    ('n', -9),
    ('u', -6),
    ('m', -3),
    ('c', -2),
    ('d', -1),
    ('k', 3),
    ('M', 6),
    ('G', 9),
];

pub(crate) fn lookup(text: &str) -> Option<Symbol> {
    let symbol = |name: String, row: &Row, shift: i32| Symbol {
        name,
        dimension: row.1,
        mantissa: row.2,
        decade: row.3 + shift,
    };
    // Headers spell these out.
    let text = match text {
        "sec" | "second" | "seconds" => "s",
        "minute" | "minutes" => "min",
        "hours" | "hrs" => "h",
        "days" => "day",
        "years" => "year",
        "in" | "inches" => "inch",
        "feet" => "ft",
        other => other,
    };
    if let Some(row) = ROWS.iter().find(|row| row.0.contains(&text)) {
        return Some(symbol(row.0[0].to_owned(), row, 0));
    }
    let mut letters = text.chars();
    let prefix = letters.next().map(|first| if matches!(first, 'µ' | 'μ') { 'u' } else { first })?;
    let &(_, shift) = PREFIXES.iter().find(|(letter, _)| *letter == prefix)?;
    let row = ROWS.iter().find(|row| row.0.contains(&letters.as_str()) && row.4.contains(prefix))?;
    Some(symbol(format!("{}{}", if prefix == 'u' { 'µ' } else { prefix }, row.0[0]), row, shift))
}

/// Electrostatics writes these with the Coulomb constant left out: `e/A` is a potential.
pub(crate) fn electrostatic(text: &str) -> Option<Symbol> {
    let plain =
        text.replace(' ', "").replace("angstrom", "A").replace(['Å', '\u{212b}'], "A").replace('²', "^2");
    let (dimension, charges, lengths) = match plain.as_str() {
        "e/A" => (D::POTENTIAL, 1, 1),
        "e/A^2" => (D::FIELD, 1, 2),
        "e^2/A" => (D::ENERGY, 2, 1),
        "e^2/A^2" => (D::FORCE, 2, 2),
        _ => return None,
    };
    Some(Symbol { name: plain, dimension, mantissa: COULOMB * E.powi(charges), decade: 10 * lengths })
}

/// The names that can follow a number in a script, as in `10.um`.
pub fn suffixes() -> Vec<String> {
    let mut names = Vec::new();
    for (spellings, _, _, _, prefixes) in ROWS {
        let words = spellings.iter().filter(|name| name.chars().all(|c| c.is_ascii_alphabetic()));
        names.extend(words.map(|name| (*name).to_owned()));
        names.extend(prefixes.chars().map(|prefix| format!("{prefix}{}", spellings[0])));
    }
    names
}

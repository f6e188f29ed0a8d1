//! Reads a cube file.

use consort_sdk::{Error, Result};

use super::bohr;
use crate::file::Input;
use crate::structure::{elements, integers, labels, numbers};
use crate::text::excerpt;
use crate::vector::Vector;
use crate::words::whole;
use crate::{Array, Table, map, number};

pub struct Cube {
    /// With a fourth axis if there are several values at a node.
    pub map: Array,
    /// A fault in the atoms' lines does not spoil the map.
    pub atoms: Result<Table>,
    /// The numbers of the orbitals, if the file lists any.
    pub orbitals: Array,
}

/// Other programs' cubes may hold a density or an orbital, so their values get no unit.
pub fn read(input: &Input) -> Result<Cube> {
    let text = input.text()?;
    let mut lines = Lines { input, rest: &text, number: 0 };
    let unit = map::commented_unit(input, &[lines.take()?, lines.take()?].concat())?;
    let (atoms, origin, width) = lines.count_and_vector()?;
    let width = match width.map(whole) {
        // Some programs put a zero here.
        None | Some(Some(0)) => 1,
        Some(Some(width @ 1..)) => width as usize,
        _ => return Err(lines.refuse("the origin is followed by something other than a count of values")),
    };
    let axes = [lines.count_and_vector()?, lines.count_and_vector()?, lines.count_and_vector()?];
    let counts = axes.map(|(count, ..)| count.unsigned_abs() as usize);
    let nodes = map::size(counts).ok_or_else(|| lines.refuse("the counts of nodes are impossible"))?;
    if axes[0].0 > 0 && axes.iter().any(|axis| axis.0 < 0) {
        return Err(input
            .error_at(4, "the counts of nodes differ in sign, so the lengths may be bohr or Å")
            .help("make all three positive for bohr, or negative for Å"));
    }
    let factor = if axes[0].0 < 0 { 1.0 } else { bohr()? };
    // Rounding far below the file's precision gives back the round numbers that went in.
    let scaled = |vector: Vector| vector.map(|length| (length * factor * 1e9).round() / 1e9);

    let listed =
        (0..atoms.unsigned_abs()).map(|_| Ok((lines.take()?, lines.number))).collect::<Result<Vec<_>>>()?;
    let orbitals = if atoms < 0 { lines.orbitals()? } else { Vec::new() };
    if atoms < 0 && width != 1 && width != orbitals.len() {
        return Err(lines.refuse(&format!("{} orbitals are listed, and line 3 has {width}", orbitals.len())));
    }
    let width = width.max(orbitals.len());
    map::size([nodes, width, 1])
        .ok_or_else(|| lines.refuse("the count of values at a node is impossible"))?;
    let values = map::values(input, lines.rest, lines.number + 1, nodes, width)?;
    if ends_within_a_number(lines.rest) {
        return Err(input
            .error_at(text.lines().count(), "the last value is cut short")
            .help("check that this is a whole cube file"));
    }
    Ok(Cube {
        map: map::new(input, values, scaled(origin), axes.map(|(_, step, _)| scaled(step)), counts)?
            .with_unit(unit),
        atoms: table(input, &listed, scaled),
        orbitals: integers(orbitals.into_iter()),
    })
}

/// `6.56256E-09` without its last digit is still a number, but narrower than those before it.
fn ends_within_a_number(values: &str) -> bool {
    let words: Vec<_> =
        values.split_ascii_whitespace().rev().take(4).map(|word| word.trim_start_matches('-')).collect();
    let is_wider = |word: &&str| {
        word.contains(['E', 'e']) && word.len() == words[1].len() && word.len() > words[0].len()
    };
    !values.ends_with(char::is_whitespace) && words.len() == 4 && words[1..].iter().all(is_wider)
}

fn table(input: &Input, lines: &[(&str, usize)], scaled: impl Fn(Vector) -> Vector) -> Result<Table> {
    let atom = |line: &str| {
        let [kind, charge, x, y, z] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let (kind, at) = (whole(kind)?, [number::parse(x)?, number::parse(y)?, number::parse(z)?]);
        Some((elements::symbol(kind)?, kind, number::parse(charge)?, scaled(at)))
    };
    let atoms = lines.iter().map(|&(line, number)| {
        atom(line).ok_or_else(|| {
            input
                .error_at(number, format!("expected an atom, found `{}`", excerpt(line)))
                .help("the line is an atomic number from 0 to 118, a charge, x, y and z")
        })
    });
    let atoms = atoms.collect::<Result<Vec<_>>>()?;
    let axis = |k: usize| numbers(atoms.iter().map(|atom| atom.3[k]), "Å");
    Table::new([
        ("element", labels(atoms.iter().map(|atom| atom.0))),
        ("number", integers(atoms.iter().map(|atom| atom.1))),
        ("charge", numbers(atoms.iter().map(|atom| atom.2), "e")?),
        ("x", axis(0)?),
        ("y", axis(1)?),
        ("z", axis(2)?),
    ])
}

struct Lines<'a> {
    input: &'a Input,
    rest: &'a str,
    /// Of the line last taken.
    number: usize,
}

impl<'a> Lines<'a> {
    fn take(&mut self) -> Result<&'a str> {
        self.number += 1;
        let line;
        (line, self.rest) =
            self.rest.split_once('\n').ok_or_else(|| self.refuse("the header is cut short"))?;
        Ok(line)
    }

    /// With the word after them, if there is one.
    fn count_and_vector(&mut self) -> Result<(i64, Vector, Option<&'a str>)> {
        let line = self.take()?;
        let parse = || {
            let words: Vec<_> = line.split_whitespace().collect();
            let &[count, x, y, z] = words.first_chunk()?;
            let vector = [number::parse(x)?, number::parse(y)?, number::parse(z)?];
            Some((count.parse().ok()?, vector, words.get(4).copied()))
        };
        parse()
            .ok_or_else(|| self.refuse(&format!("expected a count and three lengths: `{}`", excerpt(line))))
    }

    /// A count and as many numbers, which Gaussian wraps at ten to a line.
    fn orbitals(&mut self) -> Result<Vec<i64>> {
        let mut list = Vec::<i64>::new();
        loop {
            let line = self.take()?;
            let more: Result<Vec<i64>, _> = line.split_whitespace().map(str::parse).collect();
            list.extend(more.iter().flatten());
            match list.first().map(|&count| (count, list.len() as i64 - 1)) {
                Some((count @ 1.., found)) if more.is_ok() && found == count => return Ok(list.split_off(1)),
                Some((count, found)) if more.is_ok() && found < count => {}
                _ => {
                    let cause =
                        format!("expected a count of orbitals and their numbers: `{}`", excerpt(line));
                    return Err(self
                        .refuse(&cause)
                        .help("a negative count of atoms, on line 3, announces them"));
                }
            }
        }
    }

    fn refuse(&self, cause: &str) -> Error {
        self.input.error_at(self.number, cause).help("check that this is a whole cube file")
    }
}

//! CP2K's basis set files.

use consort_sdk::Result;

use super::{Line, entry};
use crate::basis::{HIGHEST_L, Set, contraction_norm};

const MOST: usize = 1000;

/// The first basis of this name for this element.
pub fn read(path: &str, text: &str, element: &str, name: &str) -> Result<Vec<Set>> {
    let (header, mut lines) = entry(path, text, element, name, "basis")?;
    sets(header, &mut lines)
}

/// The valence electrons that a basis was made for, if one of its names ends as in `-q6`.
pub fn valence(path: &str, text: &str, element: &str, name: &str) -> Option<usize> {
    entry(path, text, element, name, "basis")
        .ok()?
        .0
        .words()
        .find_map(|word| word.to_lowercase().rsplit_once("-q")?.1.parse().ok())
}

fn sets<'a>(header: Line<'a>, lines: &mut impl Iterator<Item = Line<'a>>) -> Result<Vec<Set>> {
    let mut next = || lines.next().ok_or_else(|| header.error("the file ends inside this basis"));
    let mut sets = Vec::new();
    for _ in 0..next()?.count(0, "the number of sets", 1, MOST)? {
        let head = next()?;
        let lowest = head.count(1, "the lowest l", 0, HIGHEST_L)?;
        let mut set = Set { exponents: Vec::new(), shells: Vec::new() };
        for l in lowest..=head.count(2, "the highest l", lowest, HIGHEST_L)? {
            let count = head.count(4 + l - lowest, "a number of shells", 0, MOST)?;
            set.shells.extend(vec![(l, Vec::new()); count]);
        }
        for _ in 0..head.count(3, "the number of exponents", 1, MOST)? {
            let row = next()?;
            set.exponents.push(row.exponent(0)?);
            for (column, shell) in (1..).zip(&mut set.shells) {
                shell.1.push(row.number(column, "a coefficient for each shell")?);
            }
        }
        let is_void = |(l, own): &(usize, Vec<f64>)| !contraction_norm(&set.exponents, own, *l).is_normal();
        if set.shells.is_empty() || set.shells.iter().any(is_void) {
            return Err(head.error("this set has no shells, or one that is zero everywhere"));
        }
        sets.push(set);
    }
    match lines.next().filter(|line| line.number(0, "").is_ok()) {
        Some(line) => Err(line.error("the basis has more rows than it announces").help("correct its counts")),
        None => Ok(sets),
    }
}

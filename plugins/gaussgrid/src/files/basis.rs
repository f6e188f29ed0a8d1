//! CP2K's basis set files.

use consort_sdk::{Error, Result};

use super::{Line, lines};
use crate::basis::{HIGHEST_L, Set, contraction_norm};

const MOST: usize = 1000;

/// The first basis of this name for this element.
pub fn read(path: &str, text: &str, element: &str, name: &str) -> Result<Vec<Set>> {
    let mut lines = lines(path, text).filter_map(|mut line| {
        line.text = line.text.split(['#', '!']).next()?.trim_end();
        (!line.text.is_empty()).then_some(line)
    });
    let mut others = Vec::new();
    while let Some(line) = lines.next() {
        if line.words().next().is_some_and(|word| word.eq_ignore_ascii_case(element)) {
            if line.words().skip(1).any(|word| word.eq_ignore_ascii_case(name)) {
                return sets(line, &mut lines);
            }
            others.extend(line.words().skip(1));
        }
    }
    Err(if others.is_empty() {
        Error::input(format!("{path} has no basis for the element {element}"))
            .help("add one to it in CP2K's format, or give another file")
    } else {
        let known = Error::unknown("basis", name, others);
        Error { message: format!("{path} has no basis `{name}` for the element {element}"), ..known }
    })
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

//! The files of other programs.

pub mod basis;
pub mod gth;
pub mod molden;
pub mod task;

use std::fmt::Display;

use consort_sdk::{Error, Result};

/// A line that is not blank.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    path: &'a str,
    number: usize,
    pub text: &'a str,
}

pub fn lines<'a>(path: &'a str, text: &'a str) -> impl Iterator<Item = Line<'a>> {
    let all = text.lines().zip(1..).map(move |(text, number)| Line { path, number, text: text.trim() });
    all.filter(|line| !line.text.is_empty())
}

/// In one of CP2K's data files, the header of the first entry of this name for this element, and the lines after it.
fn entry<'a>(
    path: &'a str,
    text: &'a str,
    element: &str,
    name: &str,
    what: &str,
) -> Result<(Line<'a>, impl Iterator<Item = Line<'a>> + use<'a>)> {
    let mut lines = lines(path, text).filter_map(|mut line| {
        line.text = line.text.split(['#', '!']).next()?.trim_end();
        (!line.text.is_empty()).then_some(line)
    });
    let mut others = Vec::new();
    while let Some(line) = lines.next() {
        if line.words().next().is_some_and(|word| word.eq_ignore_ascii_case(element)) {
            if line.words().skip(1).any(|word| word.eq_ignore_ascii_case(name)) {
                return Ok((line, lines));
            }
            others.extend(line.words().skip(1));
        }
    }
    Err(if others.is_empty() {
        Error::input(format!("{path} has no {what} for the element {element}"))
            .help("add one to it in CP2K's format, or give another file")
    } else {
        let known = Error::unknown(what, name, others);
        Error { message: format!("{path} has no {what} `{name}` for the element {element}"), ..known }
    })
}

impl<'a> Line<'a> {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(format!("{}:{}: {cause}", self.path, self.number))
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.split_whitespace()
    }

    pub fn word(&self, index: usize, what: &str) -> Result<&'a str> {
        self.words().nth(index).ok_or_else(|| self.error(format!("the line ends before {what}")))
    }

    /// A finite number, which may have Fortran's exponents: `1D-3` or `1.0-100`.
    pub fn number(&self, index: usize, what: &str) -> Result<f64> {
        let word = self.word(index, what)?;
        let fortran = || match word.rfind(['+', '-']) {
            Some(sign)
                if word.len() == sign + 4 && word[..sign].contains('.') && !word.contains(['D', 'd']) =>
            {
                format!("{}e{}", &word[..sign], &word[sign..]).parse()
            }
            _ => word.replace(['D', 'd'], "e").parse(),
        };
        let number = word.parse().or_else(|_| fortran()).ok().filter(|number: &f64| number.abs() < 1e150);
        number.ok_or_else(|| self.error(format!("expected {what}, found `{word}`")))
    }

    pub fn numbers(&self, first: usize, what: &str) -> Result<[f64; 3]> {
        Ok([self.number(first, what)?, self.number(first + 1, what)?, self.number(first + 2, what)?])
    }

    /// A whole number from `least` to `most`.
    pub fn whole(&self, index: usize, what: &str, least: i64, most: i64) -> Result<i64> {
        let word = self.word(index, what)?;
        let whole = word.parse().ok().filter(|whole| (least..=most).contains(whole));
        whole.ok_or_else(|| self.error(format!("expected {what}, from {least} to {most}, found `{word}`")))
    }

    pub fn count(&self, index: usize, what: &str, least: usize, most: usize) -> Result<usize> {
        self.whole(index, what, least as i64, most as i64).map(|whole| whole as usize)
    }

    /// A Gaussian's exponent.
    pub fn exponent(&self, index: usize) -> Result<f64> {
        let exponent = self.number(index, "an exponent")?;
        if !(1e-6..=1e12).contains(&exponent) {
            return Err(self.error(format!("the exponent {exponent:e} is not between 1e-6 and 1e12")));
        }
        Ok(exponent)
    }
}

//! Tests of one column. Numbers are in the column's own unit.

use consort_sdk::{Error, Result};

use super::tokens::Token;
use crate::{Array, Data, number};

/// Rows with any of the values, or in any range `a to b`.
pub fn among(column: &Array, mut values: &[Token]) -> Result<Vec<bool>> {
    if let Data::Text(labels) = column.data() {
        if values.iter().any(|value| value.is("to")) {
            return Err(
                Error::input("a range needs a column of numbers").help("list the values, or use * and ?")
            );
        }
        let fits = |value: &Token, label: &str| match value.quoted {
            true => value.text == label,
            false => matches(value.text.as_bytes(), label.as_bytes()),
        };
        return Ok(labels.iter().map(|label| values.iter().any(|value| fits(value, label))).collect());
    }
    let mut ranges = Vec::new();
    while let [low, rest @ ..] = values {
        let high;
        (high, values) = match rest {
            [to, high, later @ ..] if to.is("to") => (high, later),
            _ => (low, rest),
        };
        let range = comparable(column, low)?..=comparable(column, high)?;
        if range.is_empty() {
            return Err(Error::input(format!("the range {} to {} runs backwards", low.text, high.text)));
        }
        ranges.push(range);
    }
    Ok(column.numbers()?.iter().map(|value| ranges.iter().any(|range| range.contains(value))).collect())
}

pub fn compare(column: &Array, operator: &str, value: &Token) -> Result<Vec<bool>> {
    let test: fn(&f64, &f64) -> bool = match operator {
        "==" | "=" => return among(column, &[*value]),
        "!=" => return Ok(among(column, &[*value])?.into_iter().map(|equal| !equal).collect()),
        "<" => f64::lt,
        "<=" => f64::le,
        ">" => f64::gt,
        ">=" => f64::ge,
        _ => return Err(Error::unknown("comparison", operator, ["<", "<=", ">", ">=", "==", "!="])),
    };
    let (values, limit) = (column.numbers()?, comparable(column, value)?);
    Ok(values.iter().map(|value| test(value, &limit)).collect())
}

pub fn number(token: &Token) -> Result<f64> {
    number::parse(token.text).ok_or_else(|| {
        Error::input(format!("expected a number, found `{}`", token.text))
            .help("numbers have no unit here, and a range is written 3 to 9")
    })
}

/// Rounded as the column's values are.
fn comparable(column: &Array, token: &Token) -> Result<f64> {
    number(token)
        .map(|value| if matches!(column.data(), Data::F32(_)) { f64::from(value as f32) } else { value })
}

/// `*` is any text and `?` one character. Going back only to the last star keeps this quadratic.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let (mut p, mut t, mut star) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), star) {
            (Some(b'*'), _) => (p, star) = (p + 1, Some((p + 1, t))),
            (Some(&byte), _) if byte == b'?' || byte == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

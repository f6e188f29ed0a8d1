//! Reads unit text such as `kcal/mol/Å`, `m² s⁻¹` or `s/m^(1/3)`.

use crate::dimension::WHOLE;
use crate::symbols::{self, Symbol};
use crate::{UnitError, closest};

pub(crate) type Factors = Vec<(Symbol, i32)>;

const LONGEST_TEXT: usize = 200;
pub(crate) const LARGEST_POWER: i32 = 100 * WHOLE;
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

pub(crate) fn factors(text: &str) -> Result<Factors, UnitError> {
    let malformed = || {
        UnitError::new(
            format!("cannot read the unit \"{text:.LONGEST_TEXT$}\""),
            "join symbols with * and /, and write powers with ^, as in \"m^2/s\"",
        )
    };
    if text.len() > LONGEST_TEXT {
        return Err(malformed());
    } else if ["°C", "°F", "degC", "degF"].contains(&text.trim()) {
        return Err(UnitError::new(format!("\"{text}\" has a zero of its own"), "give temperatures in K"));
    }
    if let Some(symbol) = symbols::electrostatic(text) {
        return Ok(vec![(symbol, WHOLE)]);
    }
    let mut product = Factors::new();
    let mut rest = text.trim();
    let mut sign = 1;
    while !rest.is_empty() {
        let (term, after) = if let Some(inner) = rest.strip_prefix('(') {
            let end = closing_bracket(inner).ok_or_else(malformed)?;
            (factors(&inner[..end])?, &inner[end + 1..])
        } else if let Some(after) = rest.strip_prefix('1') {
            (Factors::new(), after)
        } else {
            let end = rest.find(|c: char| !(c.is_alphabetic() || c == '%')).unwrap_or(rest.len());
            if end == 0 {
                return Err(malformed());
            }
            (vec![(symbol(&rest[..end])?, WHOLE)], &rest[end..])
        };
        let (power, after) = power(after)
            .filter(|_| !term.is_empty() || !after.starts_with(char::is_numeric))
            .ok_or_else(malformed)?;
        for (symbol, twelfths) in term {
            let raised = twelfths * power * sign;
            if raised % WHOLE != 0 || raised.abs() > LARGEST_POWER * WHOLE {
                return Err(malformed());
            }
            multiply(&mut product, symbol, raised / WHOLE);
        }
        if after.starts_with(char::is_alphanumeric) {
            return Err(malformed());
        }
        rest = after.trim_start();
        sign = if rest.starts_with('/') { -1 } else { 1 };
        if let Some(next) = rest.strip_prefix(['/', '*', '·']) {
            rest = next.trim_start();
            if rest.is_empty() {
                return Err(malformed());
            }
        }
    }
    Ok(product)
}

pub(crate) fn multiply(product: &mut Factors, symbol: Symbol, twelfths: i32) {
    match product.iter_mut().find(|(present, _)| *present == symbol) {
        Some((_, power)) => *power += twelfths,
        None => product.push((symbol, twelfths)),
    }
    product.retain(|&(_, power)| power != 0);
}

fn symbol(name: &str) -> Result<Symbol, UnitError> {
    symbols::lookup(name).ok_or_else(|| {
        let known = symbols::suffixes();
        let help = match closest(name, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean \"{near}\"?"),
            None => "units look like \"nm\", \"kcal/mol\" or \"m^2/s\"".to_owned(),
        };
        UnitError::new(format!("unknown unit \"{name}\""), help)
    })
}

fn closing_bracket(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })
}

/// The power that starts `text`, in twelfths (one, if there is none), and what follows it.
fn power(text: &str) -> Option<(i32, &str)> {
    let marked = text.strip_prefix('^').or_else(|| text.strip_prefix("**"));
    let text = marked.unwrap_or(text);
    let (value, rest): (f64, _) = if let Some(inner) = marked.and_then(|text| text.strip_prefix('(')) {
        let (fraction, rest) = inner.split_once(')')?;
        let (top, bottom) = fraction.split_once('/').unwrap_or((fraction, "1"));
        (top.trim().parse::<f64>().ok()? / bottom.trim().parse::<f64>().ok()?, rest)
    } else {
        let plain = |c: char| match SUPERSCRIPTS.iter().position(|&s| s == c) {
            Some(digit) => char::from_digit(digit as u32, 10),
            None if c == '⁻' => Some('-'),
            None => (c.is_ascii_digit() || c == '-' || c == '.').then_some(c),
        };
        let end = text.find(|c| plain(c).is_none()).unwrap_or(text.len());
        if end == 0 && marked.is_none() {
            return Some((WHOLE, text));
        }
        (text[..end].chars().filter_map(plain).collect::<String>().parse().ok()?, &text[end..])
    };
    Some((twelfths(value * f64::from(WHOLE))?, rest))
}

/// `value` as an exponent, if it is a whole number of twelfths.
pub(crate) fn twelfths(value: f64) -> Option<i32> {
    let fits = (value - value.round()).abs() < 1e-9 && value.abs() <= f64::from(LARGEST_POWER);
    fits.then(|| value.round() as i32)
}

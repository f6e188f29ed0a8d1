//! Reactions and formulas as text.

use consort_sdk::{Error, Result};

use super::expr::{Expr, Op};

const DEEPEST: usize = 64;
const LONGEST: usize = 20_000;
const FUNCTIONS: [(&str, Op, usize); 8] = [
    ("exp", Op::Exp, 1),
    ("ln", Op::Ln, 1),
    ("sqrt", Op::Sqrt, 1),
    ("abs", Op::Abs, 1),
    ("floor", Op::Floor, 1),
    ("min", Op::Min, 2),
    ("max", Op::Max, 2),
    ("select", Op::Choose, 3),
];
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["<=", ">=", "==", "!=", "<", ">"], &["+", "-"], &["*", "/"]];

/// Names, and how many of each.
pub type Side<'a> = Vec<(&'a str, u32)>;

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The two sides of "A + 2 B -> C", and whether its arrow goes both ways.
pub fn equation(text: &str) -> Result<([Side<'_>; 2], bool)> {
    let (sides, is_reversible) =
        text.split_once("<->").map_or_else(|| (text.split_once("->"), false), |own| (Some(own), true));
    let example = "write it as \"A + 2 B -> C\", \"A <-> B\" or \"-> A\"";
    let (left, right) = sides.ok_or_else(|| Error::input("it has no arrow").help(example))?;
    let [left, right] = [left, right].map(|side| {
        let terms = side.split('+').filter(|_| !["", "0", "∅"].contains(&side.trim()));
        let term = |term| {
            let name = str::trim(term).trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = &term.trim()[..term.trim().len() - name.len()];
            let (name, times) =
                (name.trim_start_matches([' ', '*']), if digits.is_empty() { Ok(1) } else { digits.parse() });
            match times {
                Ok(times @ 1..=1_000_000) if is_name(name) => Ok((name, times)),
                _ => Err(Error::input(format!("\"{}\" is no whole number of a species", term.trim()))
                    .help(example)),
            }
        };
        terms.map(term).collect::<Result<Side>>()
    });
    Ok(([left?, right?], is_reversible))
}

/// `meaning` gives that of a name. `[A]` stands for `A / volume`.
pub fn formula(text: &str, meaning: &dyn Fn(&str) -> Result<Expr>) -> Result<Expr> {
    if text.len() > LONGEST {
        return Err(Error::input("a formula has at most 20,000 characters"));
    }
    let mut parser = Parser { rest: text, meaning, depth: 0 };
    let found = parser.operation(0).and_then(|own| {
        if parser.rest.trim().is_empty() { Ok(own) } else { Err(parser.expected("an operator")) }
    });
    found.map_err(|error| error.within(format!("\"{text}\"")))
}

struct Parser<'a> {
    rest: &'a str,
    meaning: &'a dyn Fn(&str) -> Result<Expr>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        match self.rest.trim() {
            "" => Error::input(format!("expected {what} at its end")),
            rest => Error::input(format!("expected {what} before \"{rest}\"")),
        }
    }

    fn takes(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn needs(&mut self, token: &str) -> Result<()> {
        if self.takes(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn operation(&mut self, level: usize) -> Result<Expr> {
        let Some(tokens) = OPERATORS.get(level) else { return self.signed() };
        let mut a = self.operation(level + 1)?;
        while let Some(&token) = tokens.iter().find(|token| self.takes(token)) {
            let b = self.operation(level + 1)?;
            a = match token {
                "||" => Op::Or.of([a, b]),
                "&&" => Op::And.of([a, b]),
                "<=" => Op::AtMost.of([a, b]),
                ">=" => Op::AtMost.of([b, a]),
                "<" => Op::Below.of([a, b]),
                ">" => Op::Below.of([b, a]),
                "==" => Op::Equals.of([a, b]),
                "!=" => Op::Not.of([Op::Equals.of([a, b])]),
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                _ => a / b,
            };
        }
        Ok(a)
    }

    fn signed(&mut self) -> Result<Expr> {
        self.depth += 1;
        let own = if self.depth > DEEPEST {
            return Err(Error::input("it is nested too deeply"));
        } else if self.takes("-") {
            Expr::from(-1.0) * self.signed()?
        } else if self.takes("!") {
            Op::Not.of([self.signed()?])
        } else {
            let base = self.atom()?;
            if self.takes("^") || self.takes("**") { Op::Power.of([base, self.signed()?]) } else { base }
        };
        self.depth -= 1;
        Ok(own)
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let goes_on = |&(at, c): &(usize, char)| {
            c.is_ascii_alphanumeric()
                || c == '_'
                || (is_number && (c == '.' || ("+-".contains(c) && rest[..at].ends_with(['e', 'E']))))
        };
        let (word, after) = rest.split_at(rest.char_indices().take_while(goes_on).count());
        self.rest = after;
        word
    }

    fn atom(&mut self) -> Result<Expr> {
        if self.takes("(") {
            return self.operation(0).and_then(|own| self.needs(")").map(|()| own));
        } else if self.takes("[") {
            let own = (self.meaning)(self.word())? / (self.meaning)("volume")?;
            return self.needs("]").map(|()| own);
        }
        let word = self.word();
        if word.is_empty() {
            return Err(self.expected("a number or a name"));
        } else if !is_name(word) {
            return word
                .parse()
                .map(Expr::Number)
                .map_err(|_| Error::input(format!("`{word}` is no number")));
        } else if !self.takes("(") {
            return (self.meaning)(word);
        }
        let unknown = || Error::unknown("function", word, FUNCTIONS.map(|own| own.0));
        let (_, op, count) = FUNCTIONS.into_iter().find(|own| own.0 == word).ok_or_else(unknown)?;
        let operand = |n: usize| {
            self.operation(0).and_then(|own| self.needs(if n == count { ")" } else { "," }).map(|()| own))
        };
        (1..=count).map(operand).collect::<Result<_>>().map(|operands| Expr::Apply(op, operands))
    }
}

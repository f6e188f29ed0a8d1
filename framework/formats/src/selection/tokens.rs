//! Cuts a selection into words.

use consort_sdk::{Error, Result};

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Quoted text is always a value, and has no wildcards.
    pub quoted: bool,
}

impl Token<'_> {
    pub fn is(&self, word: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_comparison(&self) -> bool {
        !self.quoted && self.text.starts_with(is_comparing)
    }
}

fn is_comparing(c: char) -> bool {
    "<>=!".contains(c)
}

pub fn split(selection: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), selection.trim());
    while let Some(first) = rest.chars().next() {
        // A quote inside a word is a prime, as in O5'.
        let quoted = matches!(first, '"' | '\'');
        let end = match first {
            _ if quoted => {
                Some(rest[1..].find(first).ok_or_else(|| Error::input("a quote is never closed"))? + 2)
            }
            '(' | ')' => Some(1),
            _ if is_comparing(first) => rest.find(|c| !is_comparing(c)),
            _ => rest.find(|c: char| c.is_whitespace() || is_comparing(c) || "()".contains(c)),
        };
        let (text, later) = rest.split_at(end.unwrap_or(rest.len()));
        tokens.push(Token { text: if quoted { &text[1..text.len() - 1] } else { text }, quoted });
        rest = later.trim_start();
    }
    Ok(tokens)
}

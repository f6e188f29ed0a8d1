//! A guard for engines that read XML with a parser that recurses.

use crate::{Error, Result};

const DEEPEST: usize = 1000;

/// Refuses elements that nest so deeply that they could overflow the stack.
pub fn check_depth(text: &str) -> Result<()> {
    let (mut rest, mut depth) = (text, 0usize);
    while let Some((_, tag)) = rest.split_once('<') {
        let opaque =
            [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")].into_iter().find(|own| tag.starts_with(own.0));
        let mut quote = None;
        let is_end = |letter| {
            match (quote, letter) {
                (None, '"' | '\'') => quote = Some(letter),
                (Some(open), _) if open == letter => quote = None,
                _ => {}
            }
            quote.is_none() && letter == '>'
        };
        let end = opaque.map_or_else(|| tag.find(is_end), |(_, end)| tag.find(end));
        let (inside, after) = tag.split_at(end.unwrap_or(tag.len()));
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if opaque.is_none() && !inside.ends_with('/') {
            depth += 1;
        }
        if depth > DEEPEST {
            let line = text[..text.len() - tag.len()].lines().count();
            return Err(Error::input(format!("line {line}: elements may nest at most {DEEPEST} deep"))
                .help("check that they are closed"));
        }
        rest = after;
    }
    Ok(())
}

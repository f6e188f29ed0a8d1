//! The second line of an extended XYZ file: `key=value` pairs, or any text at all.

/// The value of a key in any letter case, without its quotes or brackets.
pub fn value<'a>(comment: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = comment.trim_start();
    while !rest.is_empty() {
        let (own, after) = item(rest, |c| c.is_whitespace() || c == '=');
        rest = after.trim_start();
        if let Some(after) = rest.strip_prefix('=') {
            let (value, after) = item(after.trim_start(), char::is_whitespace);
            if own.eq_ignore_ascii_case(key) {
                return Some(value);
            }
            rest = after.trim_start();
        }
    }
    None
}

/// The words of a value that is a list or a matrix.
pub fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| c.is_whitespace() || "[],".contains(c)).filter(|word| !word.is_empty())
}

/// A key or a value, and what follows it. One whose quote is never closed is a bare word.
fn item(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    enclosed(text).unwrap_or_else(|| text.split_at(text.find(ends).unwrap_or(text.len())))
}

fn enclosed(text: &str) -> Option<(&str, &str)> {
    const MARKS: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('{', '}'), ('[', ']')];
    let (open, close) = MARKS.into_iter().find(|&(open, _)| text.starts_with(open))?;
    let inside = &text[open.len_utf8()..];
    let (mut depth, mut letters) = (0, inside.char_indices());
    loop {
        match letters.next()? {
            (_, '\\') => _ = letters.next(),
            (at, letter) if letter == close && depth == 0 => {
                return Some((&inside[..at], &inside[at + close.len_utf8()..]));
            }
            (_, letter) if letter == close => depth -= 1,
            (_, letter) if letter == open => depth += 1,
            _ => {}
        }
    }
}

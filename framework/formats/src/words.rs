//! Reads a file word by word, whatever its line breaks, and knows where it is.

use std::fmt::Display;

use consort_sdk::{Error, Result};

use crate::file::Input;
use crate::number;
use crate::text::excerpt;

#[derive(Clone)]
pub struct Words<'a> {
    input: &'a Input,
    bytes: &'a [u8],
    /// Where the last thing read starts and ends.
    start: usize,
    end: usize,
    /// Places are then bytes, not lines.
    pub binary: bool,
}

impl<'a> Words<'a> {
    /// `bytes` is the input's text, or the input itself if it has binary parts.
    pub fn new(input: &'a Input, bytes: &'a [u8]) -> Self {
        Self { input, bytes, start: 0, end: 0, binary: false }
    }

    /// The place of the last thing read, for [`Self::error_at`].
    pub fn place(&self) -> usize {
        self.start
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.error_at(self.start, cause)
    }

    pub fn error_at(&self, place: usize, cause: impl Display) -> Error {
        if self.binary {
            return self.input.error(format!("at byte {place}: {cause}"));
        }
        self.input.error_at(self.bytes[..place].iter().filter(|&&byte| byte == b'\n').count() + 1, cause)
    }

    fn cut_short(&self, what: &str) -> Error {
        self.error(format!("the file ends where {what} should follow"))
            .help("check that the file is whole, and that its counts are right")
    }

    pub fn is_done(&self) -> bool {
        self.bytes[self.end..].trim_ascii_start().is_empty()
    }

    pub fn line_is_done(&self) -> bool {
        self.bytes[self.end..].iter().take_while(|&&byte| byte != b'\n').all(u8::is_ascii_whitespace)
    }

    /// Takes the rest of the line, with its end.
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let line = self.bytes[self.end..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        self.end += line.len();
        line.trim_ascii()
    }

    /// Goes past the next `mark`.
    pub fn skip_past(&mut self, mark: &str) -> Result<()> {
        let found = self.bytes[self.end..].windows(mark.len()).position(|own| own == mark.as_bytes());
        self.end += found.ok_or_else(|| self.cut_short(mark))? + mark.len();
        Ok(())
    }

    pub fn raw<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let bytes = *self.bytes[self.end..].first_chunk().ok_or_else(|| self.cut_short(what))?;
        (self.start, self.end) = (self.end, self.end + N);
        Ok(bytes)
    }

    fn next(&mut self, what: &str) -> Result<&'a [u8]> {
        let rest = self.bytes[self.end..].trim_ascii_start();
        if rest.is_empty() {
            return Err(self.cut_short(what));
        }
        let length = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
        self.start = self.bytes.len() - rest.len();
        self.end = self.start + length;
        Ok(&rest[..length])
    }

    /// The next word, if `parse` accepts it as `what`.
    pub fn parsed<T>(&mut self, what: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let word = self.next(what)?;
        str::from_utf8(word).ok().and_then(parse).ok_or_else(|| {
            self.error(format!("expected {what}, found `{}`", excerpt(&String::from_utf8_lossy(word))))
                .help("check this line, and the counts before it")
        })
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.parsed(what, Some)
    }

    pub fn skip(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.next(what).map(drop))
    }

    pub fn number(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, number::parse)
    }

    pub fn integer(&mut self, what: &str) -> Result<i64> {
        self.parsed(what, whole)
    }

    pub fn count(&mut self, what: &str) -> Result<usize> {
        self.parsed(what, |word| whole(word)?.try_into().ok())
    }
}

/// An integer, even if it is written as `3.0`.
pub fn whole(word: &str) -> Option<i64> {
    let decimal = || number::parse(word).filter(|value| value.fract() == 0.0 && value.abs() < 9e15);
    word.parse().ok().or_else(|| decimal().map(|value| value as i64))
}

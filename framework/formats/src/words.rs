//! Reads a file word by word, whatever its line breaks, and knows where it is.

use std::fmt::Display;

use consort_sdk::{Error, Result};
use rayon::prelude::*;

use crate::file::Input;
use crate::number;
use crate::text::{PIECE_BYTES, excerpt};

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

    /// Reads `count` records of `width` words each, on all threads, and gives them in runs. `read` is told a
    /// record's number, from 0, and adds it to its run.
    pub fn records<Run: Default + Send>(
        &mut self,
        count: usize,
        width: usize,
        read: impl Fn(&mut Self, usize, &mut Run) -> Result<()> + Sync,
    ) -> Result<Vec<Run>> {
        let cut = |&from: &usize| {
            let blank = self.bytes.get(from + PIECE_BYTES..)?.iter().position(u8::is_ascii_whitespace)?;
            Some(from + PIECE_BYTES + blank)
        };
        let cuts: Vec<_> = std::iter::successors(Some(self.end), cut).collect();
        let words_in = |ends: &[usize]| {
            let piece = &self.bytes[ends[0]..ends[1]];
            let starts = piece
                .windows(2)
                .filter(|pair| pair[0].is_ascii_whitespace() & !pair[1].is_ascii_whitespace());
            starts.count() + usize::from(!piece[0].is_ascii_whitespace())
        };
        let counts: Vec<_> = cuts.par_windows(2).map(words_in).collect();
        // Each run's first record, the cut before it, and the words between. A run starts only where there are
        // words enough for a record, so that a short file ends within one, which then knows the last word's place.
        let (mut runs, mut before) = (vec![(0, self.end, 0)], 0);
        for (&cut, &words) in cuts.iter().zip(&counts) {
            let first = usize::div_ceil(before, width);
            if (1..count).contains(&first) && words >= 2 * width {
                runs.push((first, cut, first * width - before));
            }
            before += words;
        }
        let read_run = |(n, &(first, cut, between)): (usize, &(usize, usize, usize))| {
            let (mut words, mut run) = (Self { end: cut, ..self.clone() }, Run::default());
            words.skip(between, "a word")?;
            (first..runs.get(n + 1).map_or(count, |next| next.0))
                .try_for_each(|number| read(&mut words, number, &mut run))?;
            Ok((run, words))
        };
        let results: Vec<Result<_>> = runs.par_iter().enumerate().map(read_run).collect();
        results
            .into_iter()
            .map(|result| {
                let run;
                (run, *self) = result?;
                Ok(run)
            })
            .collect()
    }
}

/// An integer, even if it is written as `3.0`.
pub fn whole(word: &str) -> Option<i64> {
    let decimal = || number::parse(word).filter(|value| value.fract() == 0.0 && value.abs() < 9e15);
    word.parse().ok().or_else(|| decimal().map(|value| value as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNT: usize = 90_000;

    /// The middle words of records of three, which come after a title and before a last word.
    fn middles(text: &str, count: usize) -> Result<Vec<i64>> {
        let input = Input::from_bytes("f", text);
        let mut words = Words::new(&input, text.as_bytes());
        words.word("a title")?;
        let runs = words.records(count, 3, |words, number, run: &mut Vec<_>| {
            assert_eq!(words.count("a number")?, number);
            run.push(words.integer("a value")?);
            words.skip(1, "a mark")
        })?;
        assert_eq!(words.word("the end")?, "end");
        Ok(runs.concat())
    }

    fn records(between: &str, after: impl Fn(usize) -> String) -> String {
        (0..COUNT).map(|n| format!("{n}{between}-{n}{between}x{}", after(n))).collect()
    }

    #[test]
    fn records_are_read_in_order_however_they_are_spaced() {
        let right: Vec<_> = (0..COUNT as i64).map(|n| -n).collect();
        let gaps = |n| " ".repeat(if n % 30_000 == 5 { 3 * PIECE_BYTES } else { 1 });
        for body in [records(" ", |_| "\n".into()), records("\n\t", |_| " ".into()), records(" ", gaps)] {
            assert_eq!(middles(&format!("title {body}end {body}"), COUNT).unwrap(), right);
        }
    }

    #[test]
    fn the_first_fault_among_records_names_its_line() {
        let body = format!("title\n{}", records(" ", |_| "\n".into()));
        let spoilt = body.replace("-40000 ", "oops ").replace("-80000 ", "oops ");
        assert!(middles(&spoilt, COUNT).unwrap_err().message.starts_with("f:40002: expected a value"));
        for (blanks, count) in [(0, COUNT + 1), (3 * PIECE_BYTES, COUNT + 1), (0, usize::MAX)] {
            let error = middles(&(body.clone() + &"\n".repeat(blanks)), count).unwrap_err();
            assert!(error.message.starts_with("f:90001: the file ends where a number"), "{error}");
        }
    }
}

//! The one text decoder, and parallel text output.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use consort_sdk::Result;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rayon::prelude::*;

use crate::file::Input;

/// How much text a thread reads at a time.
pub(crate) const PIECE_BYTES: usize = 1 << 18;

impl Input {
    /// The contents as text with `\n` line ends, from UTF-8, UTF-16 or Windows-1252.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        let bytes = self.bytes.as_slice();
        let mut text = match Encoding::for_bom(bytes).or_else(|| unmarked_utf16(bytes)) {
            Some((encoding, mark)) => encoding
                .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
                .ok_or_else(|| self.error(format!("the {} text is damaged or cut short", encoding.name())))?,
            None => str::from_utf8(bytes)
                .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed),
        };
        // DOS marked the end of a file with Ctrl-Z.
        if text.contains('\r') || text.ends_with('\u{1a}') {
            text = text
                .trim_end_matches('\u{1a}')
                .replace("\r\r\n", "\n")
                .replace("\r\n", "\n")
                .replace('\r', "\n")
                .into();
        }
        let refuse = |at: usize, cause: &str| self.error_at(text[..at].matches('\n').count() + 1, cause);
        if let Some(at) = text.find('\0') {
            return Err(refuse(at, "this is binary data, not text")
                .help("check that the file is whole, and that its name matches its format"));
        } else if let Some(at) = text.find('\u{1b}') {
            return Err(
                refuse(at, "there is a terminal's colour code here").help("save the file without colours")
            );
        }
        Ok(text)
    }
}

/// UTF-16 without a byte-order mark shows as a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => Some((UTF_16LE, 0)),
        [0, 1..=255, 0, 1..=255, ..] => Some((UTF_16BE, 0)),
        _ => None,
    }
}

/// Cuts text at line ends into pieces for threads, each with the number of its first line.
pub fn pieces(text: &str) -> Vec<(usize, &str)> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let end = rest.bytes().skip(PIECE_BYTES).position(|byte| byte == b'\n');
        let (piece, later) = rest.split_at(end.map_or(rest.len(), |end| PIECE_BYTES + end + 1));
        pieces.push(piece);
        rest = later;
    }
    let lines: Vec<_> =
        pieces.par_iter().map(|piece| piece.bytes().filter(|&byte| byte == b'\n').count()).collect();
    let firsts = lines.iter().scan(1, |next, lines| Some(std::mem::replace(next, *next + lines)));
    firsts.zip(pieces).collect()
}

/// Whether a line starts with a keyword, in any letter case.
pub(crate) fn starts_with_keyword(line: &str, keyword: &str) -> bool {
    line.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword))
}

/// A line short enough to quote in a message.
pub fn excerpt(line: &str) -> String {
    const LONGEST: usize = 80;
    let line = line.trim();
    line.char_indices().nth(LONGEST).map_or_else(|| line.to_owned(), |(end, _)| format!("{}…", &line[..end]))
}

/// Hears what fraction of a long write is done, and may stop it with an error.
pub type Watcher<'a> = &'a (dyn Fn(f64) -> Result<()> + Sync);

/// Writes `count` items in order. Threads format one round of chunks while the last is written.
pub fn write_chunked(
    out: &mut (impl Write + Send),
    count: usize,
    chunk: usize,
    watcher: Watcher,
    format: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let round = 2 * rayon::current_num_threads();
    let (mut ready, mut filling) = (vec![Vec::new(); round], vec![Vec::new(); round]);
    for first in (0..count + round * chunk).step_by(round * chunk) {
        let fill = |(number, text): (usize, &mut Vec<u8>)| {
            let start = first + number * chunk;
            text.clear();
            if start < count {
                format(start..count.min(start + chunk), text);
            }
        };
        let write = || ready.iter().try_for_each(|text| out.write_all(text));
        rayon::join(write, || filling.par_iter_mut().enumerate().for_each(fill)).0?;
        std::mem::swap(&mut ready, &mut filling);
        watcher((first as f64 / count.max(1) as f64).min(1.0)).map_err(io::Error::other)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16 = |mark: &str, order: fn(u16) -> [u8; 2]| {
            format!("{mark}x Å\r\n1\r\n").encode_utf16().flat_map(order).collect::<Vec<_>>()
        };
        let files = [
            "x Å\n1\n".into(),
            "\u{feff}x Å\r\n1\r\n".into(),
            b"x \xc5\r1\r\x1a".to_vec(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
        ];
        for bytes in files {
            assert_eq!(Input::from_bytes("f", bytes).text().unwrap(), "x Å\n1\n");
        }
        let binary = Input::from_bytes("f", *b"ab\ncd\0").text().unwrap_err();
        assert!(binary.message.starts_with("f:2: this is binary"));
    }

    #[test]
    fn chunks_come_out_in_order() {
        for count in [0, 1, 7, 1000] {
            let mut out = Vec::new();
            write_chunked(&mut out, count, 7, &|_| Ok(()), |range, text| text.extend(range.map(|n| n as u8)))
                .unwrap();
            assert_eq!(out, (0..count).map(|n| n as u8).collect::<Vec<_>>());
        }
    }
}

//! OpenDX maps, in the dialect that VMD, PyMOL, ChimeraX, APBS and NAMD all read.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Grid, Result};

use crate::file::{Input, write_whole};
use crate::text::{Watcher, excerpt, starts_with_keyword, write_chunked};
use crate::{Array, Data, map, number};

/// Values to a task: whole lines of three.
const CHUNK: usize = 3 << 13;

pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let header = header(&map::grid(map, "dx")?, &map.unit);
    let doubles = if matches!(map.data(), Data::F32(_)) { Default::default() } else { map.numbers()? };
    write_whole(path, |file| {
        file.write_all(header.as_bytes())?;
        write_chunked(file, map.size(), CHUNK, watcher, |range, text| match map.data() {
            Data::F32(values) => singles(&values[range], text),
            _ => exact(&doubles, range, text),
        })?;
        file.write_all(FOOTER.as_bytes())
    })
}

const FOOTER: &str = r#"attribute "dep" string "positions"
object "regular positions regular connections" class field
component "positions" value 1
component "connections" value 2
component "data" value 3
"#;

/// Lengths are in Å, as every molecular viewer assumes. VMD allows comments only at the top.
fn header(grid: &Grid, unit: &Unit) -> String {
    let triple = |vector: [f64; 3]| vector.map(|length| number::rounded(length, 15)).join(" ");
    let [nx, ny, nz] = grid.counts;
    let [a, b, c] = grid.steps.map(triple);
    let unit = map::unit_comment(unit);
    format!(
        "# Written by Consort. Lengths in A, {unit}\n\
         object 1 class gridpositions counts {nx} {ny} {nz}\n\
         origin {}\ndelta {a}\ndelta {b}\ndelta {c}\n\
         object 2 class gridconnections counts {nx} {ny} {nz}\n\
         object 3 class array type double rank 0 items {} data follows\n",
        triple(grid.origin),
        nx * ny * nz
    )
}

fn singles(values: &[f32], text: &mut Vec<u8>) {
    text.resize(14 * values.len() + number::ROOM, 0);
    let mut end = 0;
    for line in values.chunks(3) {
        for &value in line {
            let room = text[end..].first_chunk_mut().expect("a value takes at most 14 bytes");
            end += number::seven_digits(value, room) + 1;
            text[end - 1] = b' ';
        }
        text[end - 1] = b'\n';
    }
    text.truncate(end);
}

fn exact(values: &[f64], range: Range<usize>, text: &mut Vec<u8>) {
    for index in range {
        number::push_exact(values[index], text);
        text.push(if index % 3 == 2 || index + 1 == values.len() { b'\n' } else { b' ' });
    }
}

/// The lines that may follow the values.
const CLOSINGS: [&str; 4] = ["attribute", "object", "component", "end"];

pub fn read(input: &Input) -> Result<Array> {
    // Binary values are not text, so only what comes before them is decoded.
    let binary = binary_start(&input.bytes);
    let text =
        binary.map_or_else(|| input.text(), |start| Ok(String::from_utf8_lossy(&input.bytes[..start])))?;
    let (mut counts, mut origin, mut steps, mut end) = (None, None, Vec::new(), 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        end += line.len();
        let refuse = |cause: &str| {
            input
                .error_at(number, format!("{cause}: `{}`", excerpt(line)))
                .help("Consort reads OpenDX files with one number at each node of a regular grid")
        };
        let lowered = line.to_ascii_lowercase();
        let words: Vec<_> = lowered.split_whitespace().map(|word| word.trim_matches('"')).collect();
        let vector =
            |words: &[&str]| three(words, number::parse).ok_or_else(|| refuse("expected three numbers"));
        match words[..] {
            ["origin", ref rest @ ..] => origin = Some(vector(rest)?),
            ["delta", ref rest @ ..] => steps.push(vector(rest)?),
            ["object", _, "class", "gridpositions", "counts", ref rest @ ..] => {
                let parsed = three(rest, |word| word.parse().ok());
                let sized = parsed.and_then(|counts| Some((counts, map::size(counts)?)));
                counts = Some(sized.ok_or_else(|| refuse("expected three counts"))?);
            }
            ["object", _, "class", "array", ..] => {
                let (Some((counts, size)), Some(origin), Ok(steps)) = (counts, origin, steps[..].try_into())
                else {
                    return Err(refuse("counts, an origin and three deltas must come before the values"));
                };
                let after = |key: &str| words.iter().skip_while(|word| **word != key).nth(1).copied();
                if after("items").and_then(|items| items.parse().ok()) != Some(size) {
                    return Err(refuse(&format!(
                        "the grid has {size} nodes, which is not the number of items"
                    )));
                }
                let values = match binary {
                    Some(start) => binary_values(&input.bytes[start..], size, words.contains(&"msb"))
                        .ok_or_else(|| refuse("the binary values are cut short, or are not floats"))?,
                    None => map::values(input, before_closing(&text[end..]), number + 1, size, 1)?,
                };
                let unit = map::commented_unit(input, &text[..end])?;
                return Ok(map::new(input, values, origin, steps, counts)?.with_unit(unit));
            }
            _ => {}
        }
    }
    Err(input.error("no `class array` line announces any values").help("check that this is an OpenDX map"))
}

fn three<T>(words: &[&str], parse: fn(&str) -> Option<T>) -> Option<[T; 3]> {
    let &[a, b, c] = words else { return None };
    Some([parse(a)?, parse(b)?, parse(c)?])
}

fn before_closing(text: &str) -> &str {
    let closes =
        |line: &str| line.starts_with('#') || CLOSINGS.iter().any(|word| starts_with_keyword(line, word));
    let lines = text.split_inclusive('\n').take_while(|line| !closes(line.trim_start()));
    &text[..lines.map(str::len).sum()]
}

fn binary_start(bytes: &[u8]) -> Option<usize> {
    let mut end = 0;
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        end += line.len();
        if line.starts_with(b"object") && line.trim_ascii_end().ends_with(b"follows") {
            let mut words = line.split(u8::is_ascii_whitespace);
            return words.any(|word| word == b"binary" || word == b"ieee").then_some(end);
        }
    }
    None
}

/// VMD writes single precision and calls it double, so the width is told by where the values end.
fn binary_values(bytes: &[u8], size: usize, big_endian: bool) -> Option<Data> {
    let ending = |width: usize| {
        let (values, rest) = bytes.split_at_checked(width * size)?;
        let rest = rest.trim_ascii_start();
        (rest.is_empty() || CLOSINGS.iter().any(|word| rest.starts_with(word.as_bytes()))).then_some(values)
    };
    if let Some(values) = ending(4) {
        let decode = if big_endian { f32::from_be_bytes } else { f32::from_le_bytes };
        return Some(Data::F32(values.as_chunks().0.iter().copied().map(decode).collect()));
    }
    let decode = if big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
    Some(Data::F64(ending(8)?.as_chunks().0.iter().copied().map(decode).collect()))
}

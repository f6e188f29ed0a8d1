//! OpenDX maps, in the dialect that VMD, PyMOL, ChimeraX, APBS and NAMD all read.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};

use crate::file::write_whole;
use crate::text::{Watcher, write_chunked};
use crate::{Array, Data, number};

/// Values to a task: whole lines of three.
const CHUNK: usize = 3 << 13;

pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let Some(grid) = map.grid.as_deref().filter(|_| map.shape().len() == 3) else {
        return Err(Error::input("a .dx file holds one number at each node of a grid")
            .help("write a field on a grid, such as an engine's map; other arrays go in .npy or .zarr"));
    };
    let header = header(grid, &map.unit)?;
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
fn header(grid: &Grid, unit: &Unit) -> Result<String> {
    let to_angstrom = Unit::parse(&grid.unit)?.factor_to(&Unit::parse("Å")?)?;
    let triple = |vector: [f64; 3]| vector.map(|length| number::rounded(length * to_angstrom, 15)).join(" ");
    let [nx, ny, nz] = grid.counts;
    let [a, b, c] = grid.steps.map(triple);
    let unit = unit.to_string().replace('Å', "A").replace('µ', "u");
    Ok(format!(
        "# Written by Consort. Lengths in A, values in [{unit}]\n\
         object 1 class gridpositions counts {nx} {ny} {nz}\n\
         origin {}\ndelta {a}\ndelta {b}\ndelta {c}\n\
         object 2 class gridconnections counts {nx} {ny} {nz}\n\
         object 3 class array type double rank 0 items {} data follows\n",
        triple(grid.origin),
        nx * ny * nz
    ))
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

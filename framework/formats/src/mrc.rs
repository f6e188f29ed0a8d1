//! MRC and CCP4 maps: a header of 256 words, counted here from 1 as in the standard, and then values.

use std::io::Write;
use std::path::Path;

use consort_sdk::{Error, Result};

use crate::cell::Cell;
use crate::file::{Input, format_of, write_whole};
use crate::text::{Watcher, write_chunked};
use crate::vector::dot;
use crate::{Array, Data, map, memory, number, strided_offsets};

const HEADER: usize = 1024;
const LABELS: usize = 224;

/// Reads the value at the start of some bytes, which may be big-endian.
type Decoder = fn(&[u8], bool) -> f32;

pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let grid = map::grid(map, &format_of(path))?;
    let steps = Cell::new(grid.steps)
        .filter(|own| Cell::from_cosines(own.lengths(), own.cosines()).is_some_and(|read| read.is_close(own)))
        .ok_or_else(|| {
            Error::input("an MRC file cannot hold a grid in this orientation").help("write a .dx or .cube")
        })?;
    let converted: Vec<f32>;
    let values = match map.data() {
        Data::F32(values) => values,
        _ => {
            converted = map.numbers()?.iter().map(|&value| value as f32).collect();
            &converted
        }
    };
    // Some readers add the start to the origin and others choose one, so only one is ever set.
    let start = steps.reciprocal().map(|axis| dot(axis, grid.origin));
    let on_lattice = start.iter().all(|index| (index - index.round()).abs() < 1e-5 && index.abs() < 1e9);
    if !on_lattice && format_of(path) != "mrc" {
        let name = path.file_name().unwrap_or_default().display();
        tracing::warn!(
            "{name}: the origin is no multiple of the spacing, so CCP4 programs will shift this map"
        );
    }

    let mut header = [0; HEADER];
    let mut put = |word: usize, values: &[u32]| {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        header[4 * (word - 1)..][..bytes.len()].copy_from_slice(&bytes);
    };
    let (counts, real) = (grid.counts.map(|count| count as u32), |value: f64| (value as f32).to_bits());
    let [least, most, mean, deviation] = statistics(values).map(real);
    put(1, &counts);
    put(4, &[2]);
    match on_lattice {
        true => put(5, &start.map(|index| index.round() as i32 as u32)),
        false => put(50, &grid.origin.map(real)),
    }
    put(8, &counts);
    put(11, &[0, 1, 2].map(|k| real(steps.lengths()[k] * f64::from(counts[k]))));
    put(14, &steps.cosines().map(|cosine| real(cosine.acos().to_degrees())));
    // The axis order, the statistics and the space group; the version; the machine stamp and one label.
    put(17, &[1, 2, 3, least, most, mean, 1]);
    put(28, &[20140]);
    put(53, &[u32::from_le_bytes(*b"MAP "), 0x4444, deviation, 1]);
    let label = format!("{:80}", format!("Written by Consort, {}", map::unit_comment(&map.unit)));
    header[LABELS..][..80].copy_from_slice(&label.as_bytes()[..80]);

    let [nx, ny, nz] = grid.counts;
    write_whole(path, |file| {
        file.write_all(&header)?;
        write_chunked(file, ny * nz, (1usize << 16).div_ceil(nx), watcher, |rows, bytes| {
            for row in rows {
                let along_x = values[row % ny * nz + row / ny..].iter().step_by(ny * nz);
                bytes.extend(along_x.flat_map(|value| value.to_le_bytes()));
            }
        })
    })
}

fn statistics(values: &[f32]) -> [f64; 4] {
    let (count, values) = (values.len() as f64, values.iter().map(|&value| f64::from(value)));
    let (least, most, sum) =
        values.clone().fold((f64::INFINITY, f64::NEG_INFINITY, 0.0), |(least, most, sum), value| {
            (value.min(least), value.max(most), sum + value)
        });
    let squares: f64 = values.map(|value| (value - sum / count).powi(2)).sum();
    [least, most, sum / count, (squares / count).sqrt()]
}

pub fn read(input: &Input) -> Result<Array> {
    let refuse = |cause: &str| input.error(cause).help("check that this is a whole MRC or CCP4 map");
    let (header, body) =
        input.bytes.split_at_checked(HEADER).ok_or_else(|| refuse("the header is cut short"))?;
    // Old files have no machine stamp, but the axis order is 1, 2 or 3 in only one byte order.
    let big_endian = header[64] == 0;
    let integer = |word: usize| i32::from_le_bytes(little(&header[4 * (word - 1)..], big_endian));
    let integers = |word: usize| [0, 1, 2].map(|k| integer(word + k));
    // By way of the shortest decimal, so that 0.3 stays 0.3.
    let reals =
        |word| integers(word).map(|bits| f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN));

    let [Some(x), Some(y), Some(z)] = [1, 2, 3].map(|axis| integers(17).iter().position(|&own| own == axis))
    else {
        return Err(refuse("the header's axis order is not one of 1, 2, 3"));
    };
    let (stored, places) = (integers(1).map(|count| count.max(0) as usize), [x, y, z]);
    let size = map::size(stored).ok_or_else(|| refuse("the counts of nodes are impossible"))?;
    let (width, decode): (usize, Decoder) = match integer(4) {
        0 => (1, |bytes, _| f32::from(bytes[0] as i8)),
        1 => (2, |bytes, order| f32::from(i16::from_le_bytes(little(bytes, order)))),
        2 => (4, |bytes, order| f32::from_le_bytes(little(bytes, order))),
        6 => (2, |bytes, order| f32::from(u16::from_le_bytes(little(bytes, order)))),
        mode => {
            return Err(input
                .error(format!("Consort cannot read mode {mode}"))
                .help("save the map as 32-bit floats"));
        }
    };
    let body = body.get(integer(24) as u32 as usize..).and_then(|body| body.get(..width * size));
    let body = body.ok_or_else(|| refuse(&format!("the file is too short for its {size} values")))?;

    let spacing = [0, 1, 2].map(|k| reals(11)[k] / f64::from(integers(8)[k]));
    let spacing = spacing.map(|step| number::rounded(step, 15).parse().unwrap_or(step));
    let angles = if reals(14) == [0.0; 3] { [90.0; 3] } else { reals(14) };
    let steps = Cell::from_angles(spacing, angles).ok_or_else(|| {
        input.error("the header gives no spacing").help("set the voxel size where the map was made")
    })?;
    let origin = match reals(50) {
        [0.0, 0.0, 0.0] => steps.at(places.map(|place| f64::from(integers(5)[place]))),
        origin => origin,
    };
    let counts = places.map(|place| stored[place]);
    memory::room_for("the map", &counts, 4)?;
    let strides = places.map(|place| width * stored[..place].iter().product::<usize>());
    let values = strided_offsets(&counts, &strides).map(|at| decode(&body[at..], big_endian)).collect();
    let unit = map::commented_unit(input, &String::from_utf8_lossy(&header[LABELS..]))?;
    Ok(map::new(input, Data::F32(values), origin, steps.0, counts)?.with_unit(unit))
}

/// The first bytes, with the least significant first.
fn little<const N: usize>(bytes: &[u8], big_endian: bool) -> [u8; N] {
    std::array::from_fn(|k| bytes[if big_endian { N - 1 - k } else { k }])
}

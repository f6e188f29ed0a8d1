//! ESRI's ASCII grids.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use consort_geo::Crs;
use consort_sdk::Result;

use super::{Layout, Output, USUAL_NODATA, height_unit, tidy};
use crate::beside::{Open, read_prj};
use crate::file::{Input, write_whole};
use crate::text::{Watcher, excerpt, write_chunked};
use crate::{Array, map, number};

const KEYS: [&str; 10] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
];
const HEADER: &str =
    "an ASCII grid starts with ncols, nrows, xllcorner, yllcorner and cellsize, each with its number";

pub fn read(input: &Input, open: Open) -> Result<Array> {
    let text = input.text()?;
    // ArcGIS writes the decimal comma of its computer's language.
    let text: Cow<str> =
        if !text.contains('.') && text.contains(',') { text.replace(',', ".").into() } else { text };
    let (header, body, first_line) = header(input, &text)?;
    let [columns, rows, x, y, x_centre, y_centre, size, dx, dy, nodata] = header;
    let need = |value: Option<f64>, key: &str| {
        value.ok_or_else(|| input.error_at(first_line, format!("the header lacks `{key}`")).help(HEADER))
    };
    let counts = [need(columns, "ncols")? as usize, need(rows, "nrows")? as usize];
    let (dx, dy) = (need(dx.or(size), "cellsize")?, need(dy.or(size), "cellsize")?);
    let west = need(x.or(x_centre.map(|x| x - 0.5 * dx)), "xllcorner")?;
    let south = need(y.or(y_centre.map(|y| y - 0.5 * dy)), "yllcorner")?;
    let values = Array::column(map::values(input, body, first_line, counts[0].saturating_mul(counts[1]), 1)?);
    let values = values.numbers()?;

    let crs = read_prj(input, open)?;
    let (unit, factor) =
        crs.as_ref().and_then(Crs::metres_per_height).map_or(Ok((Default::default(), 1.0)), height_unit)?;
    // The format's default.
    let nodata = nodata.or(values.contains(&USUAL_NODATA).then_some(USUAL_NODATA));
    let layout =
        Layout { counts, corner: [west, south + counts[1] as f64 * dy], steps: [dx, -dy], crs, nodata };
    Ok(layout.map(input, &values, |value| value * factor)?.with_unit(unit))
}

/// The value of each of [`KEYS`], the text after them, and its first line.
fn header<'a>(input: &Input, text: &'a str) -> Result<([Option<f64>; 10], &'a str, usize)> {
    let (mut values, mut end, mut number) = ([None; 10], 0, 1);
    for line in text.split_inclusive('\n') {
        let words: Vec<_> = line.split_whitespace().take(3).collect();
        if let Some(word) = words.first() {
            if !word.starts_with(char::is_alphabetic) || word.parse::<f64>().is_ok() {
                break;
            }
            let refuse =
                |cause: &str| input.error_at(number, format!("{cause}: `{}`", excerpt(line))).help(HEADER);
            let key = word.to_lowercase().replace("centre", "center");
            let key = if key == "nodata" { "nodata_value" } else { &key };
            let place = KEYS.iter().position(|own| *own == key).ok_or_else(|| refuse("unknown key"))?;
            let value =
                if let [_, value] = words[..] { number::parse(value).or(value.parse().ok()) } else { None };
            let (what, valid): (_, fn(&f64) -> bool) = match key {
                "ncols" | "nrows" => ("a count above zero", |value| *value >= 1.0 && value.fract() == 0.0),
                "cellsize" | "dx" | "dy" => ("a size above zero", |value| *value > 0.0),
                _ => ("one number", |_| true),
            };
            let value = value.filter(valid).ok_or_else(|| refuse(&format!("expected {what}")))?;
            if values[place].replace(value).is_some() {
                return Err(refuse("this key comes twice"));
            }
        }
        (end, number) = (end + line.len(), number + 1);
    }
    Ok((values, &text[end..], number))
}

pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let output = Output::new(map, "asc")?;
    let Layout { counts: [nx, ny], corner: [west, north], steps: [dx, dy], .. } = output.layout;
    let south = tidy(north + ny as f64 * dy);
    let size = if dx == -dy { format!("cellsize {dx}") } else { format!("dx {dx}\ndy {}", -dy) };
    let push = |value: f64, text: &mut Vec<u8>| match output.is_single() {
        true => number::push_exact(value as f32, text),
        false => number::push_exact(value, text),
    };
    let mut header =
        format!("ncols {nx}\nnrows {ny}\nxllcorner {west}\nyllcorner {south}\n{size}\nNODATA_value ")
            .into_bytes();
    push(output.nodata, &mut header);
    header.push(b'\n');
    write_whole(path, |file| {
        file.write_all(&header)?;
        write_chunked(file, ny, (1 << 16) / nx + 1, watcher, |rows, text| {
            for (row, column) in rows.flat_map(|row| (0..nx).map(move |column| (row, column))) {
                push(output.value(column, row), text);
                text.push(if column + 1 == nx { b'\n' } else { b' ' });
            }
        })
    })
}

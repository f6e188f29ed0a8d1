//! GeoTIFF.

use std::io::{self, BufWriter, Cursor, Seek, Write};
use std::path::Path;

use consort_geo::{Crs, GeoKey, GeoKeys, US_SURVEY_FOOT};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use tiff::TiffResult;
use tiff::encoder::{TiffEncoder, TiffKind};
use tiff::tags::{Tag, Type};

use super::pixels::{self, header_error};
use super::tags::{self, Decoder, Tags};
use super::{Layout, Output, height_unit};
use crate::file::{Input, write_whole};
use crate::text::{Watcher, excerpt};
use crate::{Array, number};

pub fn read(input: &Input) -> Result<Array> {
    let in_header = |error| header_error(input, error);
    let mut decoder = Decoder::new(Cursor::new(&input.bytes[..])).map_err(in_header)?;
    let tags = Tags::read(&mut decoder).map_err(in_header)?;
    let (corner, steps) = position(input, &tags)?;
    let crs = Crs::from_geokeys(&tags.keys).map_err(|error| error.within(input.path.display()))?;
    let parse = |what: &str, text: &str| {
        text.parse().ok().or_else(|| number::parse(&text.replace(',', "."))).ok_or_else(|| {
            input
                .error(format!("the {what} `{}` is not a number", excerpt(text)))
                .help("set it anew with gdal_edit")
        })
    };
    let nodata = (!tags.nodata.is_empty()).then(|| parse("nodata value", &tags.nodata)).transpose()?;
    let item = |role, default| tags.band_item(role).map_or(Ok(default), |text| parse(role, text));
    let (scale, offset) = (item("scale", 1.0)?, item("offset", 0.0)?);
    let (unit, factor) = unit(input, &tags, crs.as_ref())?;

    let pixels = pixels::read(input, &mut decoder, nodata.unwrap_or(0.0))?;
    if nodata.is_none() && pixels::has_mask(&mut decoder) {
        let path = input.path.display();
        tracing::warn!("the mask in {path} is not used: `gdalwarp -dstnodata -9999` turns it into nodata");
    }
    let largest = f64::from(f32::MAX);
    let as_sample = |nodata: f64| {
        if pixels.single && nodata.is_finite() {
            f64::from(nodata.clamp(-largest, largest) as f32)
        } else {
            nodata
        }
    };
    let layout = Layout { counts: pixels.counts, corner, steps, crs, nodata: nodata.map(as_sample) };
    Ok(layout.map(input, &pixels.rows, |raw| (raw * scale + offset) * factor)?.with_unit(unit))
}

/// The first pixel's outer corner, and the steps from it.
fn position(input: &Input, tags: &Tags) -> Result<([f64; 2], [f64; 2])> {
    const WARP: &str = "resample it to north-up pixels: gdalwarp -r bilinear IN.tif OUT.tif";
    let ([x, y], [dx, dy]) = match (&tags.pixel_scale[..], &tags.tiepoints[..], &tags.transformation[..]) {
        (&[dx, dy, ..], &[i, j, _, x, y, ..], _) => ([x - i * dx, y + j * dy], [dx, -dy]),
        (.., &[dx, x_by_row, _, x, y_by_column, dy, _, y, ..]) => {
            if x_by_row.abs() > 1e-9 * dx.abs() || y_by_column.abs() > 1e-9 * dy.abs() {
                return Err(input.error("the raster is rotated").help(WARP));
            }
            ([x, y], [dx, dy])
        }
        (_, [_, ..], _) => return Err(input.error("the raster is placed only by control points").help(WARP)),
        _ => {
            return Err(input.error("this TIFF has no position").help(
                "give it one: gdal_translate -a_srs EPSG:CODE -a_ullr WEST NORTH EAST SOUTH IN.tif OUT.tif; \
                 leave out -a_ullr if a .tfw file lies beside it",
            ));
        }
    };
    let shift = if tags.keys.code(GeoKeys::RASTER_TYPE) == Some(2) { 0.5 } else { 0.0 };
    Ok(([x - shift * dx, y - shift * dy], [dx, dy]))
}

/// The unit of the values, and the factor into it. As in GDAL, the band's own comes before the system's.
fn unit(input: &Input, tags: &Tags, crs: Option<&Crs>) -> Result<(Unit, f64)> {
    let name = tags.band_item("unittype").unwrap_or_default();
    let metres = match &*name.to_lowercase() {
        "" => tags.keys.metres_per_height().or(crs.and_then(Crs::metres_per_height)),
        "metre" | "meter" | "metres" | "meters" => Some(1.0),
        "foot" | "feet" => Some(0.3048),
        "us survey foot" | "us-ft" | "ftus" | "foot_us" => Some(US_SURVEY_FOOT),
        _ => match Unit::parse(name) {
            Ok(unit) => return Ok((unit, 1.0)),
            Err(_) => {
                tracing::warn!(
                    "{} is in `{name}`, an unknown unit: its values get none",
                    input.path.display()
                );
                None
            }
        },
    };
    metres.map_or(Ok((Unit::default(), 1.0)), height_unit)
}

/// A tile's side, in pixels.
const TILE: usize = 256;

pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let output = Output::new(map, "tif")?;
    let keys = output.layout.crs.as_ref().map(Crs::geokeys).transpose()?;
    let [across, down] = output.layout.counts.map(|count| count.div_ceil(TILE));
    let (mut tiles, count, round) = (Vec::new(), across * down, 16 * rayon::current_num_threads());
    for first in (0..count).step_by(round) {
        let corners =
            (first..count.min(first + round)).into_par_iter().map(|tile| [tile % across, tile / across]);
        tiles.par_extend(corners.map(|corner| tile(&output, corner.map(|place| place * TILE))));
        watcher(tiles.len() as f64 / count as f64)?;
    }
    // Offsets have 32 bits in a classic file, and the tags take some room.
    let big = tiles.iter().map(|tile| tile.len() + 16).sum::<usize>() > u32::MAX as usize - (1 << 20);
    write_whole(path, |file| {
        let mut file = BufWriter::new(file);
        let written = match big {
            true => {
                TiffEncoder::new_big(&mut file).and_then(|file| image(file, &output, keys, &map.unit, &tiles))
            }
            false => {
                TiffEncoder::new(&mut file).and_then(|file| image(file, &output, keys, &map.unit, &tiles))
            }
        };
        written.map_err(|error| match error {
            tiff::TiffError::IoError(error) => error,
            other => io::Error::other(Error::failed(format!("cannot write {}: {other}", path.display()))),
        })?;
        file.flush()
    })
}

/// The compressed tile whose first pixel is in this column and row.
fn tile(output: &Output, [left, top]: [usize; 2]) -> Vec<u8> {
    let ([nx, ny], width) = (output.layout.counts, if output.is_single() { 4 } else { 8 });
    let mut bytes = vec![0; TILE * TILE * width];
    for (row, line) in (top..ny).zip(bytes.chunks_exact_mut(TILE * width)) {
        for (column, sample) in (left..nx).zip(line.chunks_exact_mut(width)) {
            match (output.value(column, row), width) {
                (value, 4) => sample.copy_from_slice(&(value as f32).to_ne_bytes()),
                (value, _) => sample.copy_from_slice(&value.to_ne_bytes()),
            }
        }
    }
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

fn image<W: Write + Seek, K: TiffKind>(
    mut file: TiffEncoder<W, K>,
    output: &Output,
    keys: Option<GeoKeys>,
    unit: &Unit,
    tiles: &[Vec<u8>],
) -> TiffResult<()> {
    let Layout { counts: [nx, ny], corner: [west, north], steps: [dx, dy], .. } = output.layout;
    let mut tags = file.image_directory()?;
    let (mut offsets, mut sizes) = (Vec::new(), Vec::new());
    for tile in tiles {
        offsets.push(K::convert_offset(tags.write_data(&tile[..])?)?);
        sizes.push(K::convert_offset(tile.len() as u64)?);
    }
    // Tags must start on a word.
    tags.write_data(&[0u8; 4][..4 - tiles.iter().map(Vec::len).sum::<usize>() % 4])?;
    tags.write_tag(Tag::TileOffsets, K::convert_slice(&offsets))?;
    tags.write_tag(Tag::TileByteCounts, K::convert_slice(&sizes))?;
    tags.write_tag(Tag::ImageWidth, u32::try_from(nx)?)?;
    tags.write_tag(Tag::ImageLength, u32::try_from(ny)?)?;
    let (deflate, grey, float) = (8, 1, 3);
    for (tag, value) in [
        (Tag::TileWidth, TILE as u16),
        (Tag::TileLength, TILE as u16),
        (Tag::SamplesPerPixel, 1),
        (Tag::BitsPerSample, if output.is_single() { 32 } else { 64 }),
        (Tag::SampleFormat, float),
        (Tag::Compression, deflate),
        (Tag::PhotometricInterpretation, grey),
    ] {
        tags.write_tag(tag, value)?;
    }
    tags.write_tag(Tag::ModelPixelScaleTag, &[dx, -dy, 0.0][..])?;
    tags.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, west, north, 0.0][..])?;
    if let Some(mut keys) = keys {
        keys.0.insert(GeoKeys::RASTER_TYPE, GeoKey::Code(1));
        tags::write_keys(&mut tags, &keys)?;
    }
    tags.write_tag(Tag::GdalNodata, &format!("{:?}", output.nodata).to_lowercase()[..])?;
    if !unit.is_none() {
        // As bytes, since a unit such as µm is not ASCII.
        let item = tags::unit_item(&unit.to_string()) + "\0";
        let entry = tags.write_entry_bytes(Type::ASCII, item.as_bytes())?;
        tags.extend_from(&[(tags::GDAL_METADATA, entry)].into_iter().collect());
    }
    tags.finish()
}

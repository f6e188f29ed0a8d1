//! Reads the first band of a TIFF image.

use consort_sdk::{Error, Result};
use rayon::prelude::*;
use tiff::TiffError;
use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::blocks::{Compression, Encoding, Format, Predictor};
use super::tags::Decoder;
use crate::file::Input;
use crate::memory;

const COPY_AGAIN: &str = "check that the file is whole, and that it is a GeoTIFF";

pub fn header_error(input: &Input, error: TiffError) -> Error {
    match error {
        TiffError::UnsupportedError(cause) => unsupported(input, &cause.to_string()),
        _ => input.error(format!("the TIFF header is damaged or cut short ({error})")).help(COPY_AGAIN),
    }
}

fn unsupported(input: &Input, what: &str) -> Error {
    input
        .error(format!("Consort cannot read this kind of TIFF: {what}"))
        .help("write it plainly: gdal_translate -b 1 -ot Float32 -co COMPRESS=DEFLATE IN.tif OUT.tif")
}

pub struct Pixels {
    pub counts: [usize; 2],
    pub rows: Vec<f64>,
    /// Whether the samples were 32-bit floats.
    pub single: bool,
}

/// `absent` fills the blocks that a sparse file leaves out.
pub fn read(input: &Input, decoder: &mut Decoder, absent: f64) -> Result<Pixels> {
    let in_header = |error| header_error(input, error);
    let [nx, ny] = <[u32; 2]>::from(decoder.dimensions().map_err(in_header)?).map(|count| count as usize);
    let encoding = encoding(input, decoder)?;
    let (kind, offsets, sizes) = match decoder.get_chunk_type() {
        ChunkType::Strip => ("strip", Tag::StripOffsets, Tag::StripByteCounts),
        ChunkType::Tile => ("tile", Tag::TileOffsets, Tag::TileByteCounts),
    };
    let offsets = decoder.get_tag_u64_vec(offsets).map_err(in_header)?;
    let sizes = decoder.get_tag_u64_vec(sizes).map_err(in_header)?;
    let (width, height) = (encoding.block[0], encoding.block[1].min(ny));
    if nx.min(width).min(height) == 0
        || offsets.len().min(sizes.len()) < nx.div_ceil(width) * ny.div_ceil(height)
    {
        return Err(input
            .error(format!("the TIFF header's {kind}s do not cover its image"))
            .help(COPY_AGAIN));
    }
    let across = nx.div_ceil(width);
    let place = |block: usize| format!("{kind} {}, from row {},", block + 1, block / across * height + 1);
    let packed = |block: usize| {
        let bytes =
            input.bytes.get(offsets[block] as usize..).and_then(|rest| rest.get(..sizes[block] as usize));
        bytes.ok_or_else(|| {
            let cause =
                format!("the file is cut short: {} lies beyond byte {}", place(block), input.bytes.len());
            input.error(cause).help(COPY_AGAIN)
        })
    };
    let blocks = (0..across * ny.div_ceil(height)).map(packed).collect::<Result<Vec<_>>>()?;
    // The expanded blocks, the rows, and the map that they become.
    let what = format!("{}, with {nx} × {ny} pixels,", input.path.display());
    memory::room_for(&what, &[nx.max(width), ny], 16 + encoding.bands * encoding.width)?;

    let mut rows = vec![0.0; nx * ny];
    let fill = |(band, rows): (usize, &mut [f64])| {
        (band * across..).zip((0..nx).step_by(width)).try_for_each(|(block, left)| {
            let lines = rows.chunks_exact_mut(nx).map(|row| &mut row[left..nx.min(left + width)]);
            if blocks[block].is_empty() {
                lines.for_each(|line| line.fill(absent));
                return Ok(());
            }
            let damaged =
                |error| input.error(format!("{} is damaged ({error})", place(block))).help(COPY_AGAIN);
            encoding.decode(blocks[block], lines).map_err(damaged)
        })
    };
    let failure = rows.par_chunks_mut(nx * height).enumerate().map(fill).find_map_first(Result::err);
    let single = encoding.format == Format::Float && encoding.width == 4;
    failure.map_or(Ok(Pixels { counts: [nx, ny], rows, single }), Err)
}

fn encoding(input: &Input, decoder: &mut Decoder) -> Result<Encoding> {
    // Each of these tags is 1 by default, and the same for every band.
    let mut value = |tag| match decoder.find_tag_unsigned_vec::<u16>(tag) {
        Ok(values) => Ok(values.and_then(|values| values.first().copied()).map_or(1, usize::from)),
        Err(error) => Err(header_error(input, error)),
    };
    let compression = match value(Tag::Compression)? {
        1 => Compression::None,
        5 => Compression::Lzw,
        8 | 32946 => Compression::Deflate,
        32773 => Compression::PackBits,
        50000 => Compression::Zstd,
        other => return Err(unsupported(input, &format!("its compression is number {other}"))),
    };
    let predictor = match value(Tag::Predictor)? {
        _ if matches!(compression, Compression::None | Compression::PackBits) => Predictor::None,
        2 => Predictor::Samples,
        3 => Predictor::Bytes,
        _ => Predictor::None,
    };
    let (format, bits) = match (value(Tag::SampleFormat)?, value(Tag::BitsPerSample)?) {
        (1, bits @ (8 | 16 | 32 | 64)) => (Format::Unsigned, bits),
        (2, bits @ (8 | 16 | 32 | 64)) => (Format::Signed, bits),
        (3, bits @ (32 | 64)) => (Format::Float, bits),
        (format, bits) => {
            return Err(unsupported(input, &format!("its samples have {bits} bits and format {format}")));
        }
    };
    let bands = value(Tag::SamplesPerPixel)?.max(1);
    if bands > 1 {
        tracing::warn!("{} has {bands} bands: only the first is used", input.path.display());
    }
    Ok(Encoding {
        compression,
        predictor,
        format,
        width: bits / 8,
        bands: if value(Tag::PlanarConfiguration)? == 2 { 1 } else { bands },
        big_endian: decoder.byte_order() == ByteOrder::BigEndian,
        block: <[u32; 2]>::from(decoder.chunk_dimensions()).map(|count| count as usize),
    })
}

/// Whether a later image in the file is a mask.
pub fn has_mask(decoder: &mut Decoder) -> bool {
    let mut next = decoder.image_ifd().directory().next();
    let mut later = std::iter::from_fn(|| {
        let directory = decoder.read_directory(next?).ok()?;
        next = directory.next();
        Some(decoder.read_directory_tags(&directory).get_tag_u32(Tag::NewSubfileType).unwrap_or(0))
    });
    // A damaged file's images may form a ring.
    later.by_ref().take(64).any(|kind| kind & 4 != 0)
}

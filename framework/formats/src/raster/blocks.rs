//! Decodes a TIFF's strips and tiles.
//!
//! The `tiff` crate's own decoder (0.11) fails on some sound LZW tiles, refuses the palettes of
//! land-cover maps, and stops before Deflate's checksum.

use std::io::{self, ErrorKind, Read};

use flate2::bufread::ZlibDecoder;
use weezl::decode::Decoder as LzwDecoder;
use weezl::{BitOrder, LzwStatus};

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    PackBits,
    Lzw,
    Deflate,
    Zstd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Predictor {
    None,
    /// Each sample is its difference from the one to its left.
    Samples,
    /// A row holds all its samples' highest bytes first, and so on, each as a difference.
    Bytes,
}

pub struct Encoding {
    pub compression: Compression,
    pub predictor: Predictor,
    pub format: Format,
    pub big_endian: bool,
    /// The bytes in a sample: 1, 2, 4 or 8.
    pub width: usize,
    /// The samples in a block's pixel.
    pub bands: usize,
    /// A block's columns and rows, with its padding.
    pub block: [usize; 2],
}

impl Encoding {
    /// Fills the lines that a block covers from its first band.
    pub fn decode<'a>(
        &self,
        packed: &[u8],
        lines: impl ExactSizeIterator<Item = &'a mut [f64]>,
    ) -> io::Result<()> {
        let row_length = self.block[0] * self.bands * self.width;
        let mut bytes = vec![0; row_length * lines.len()];
        self.expand(packed, &mut bytes, row_length.saturating_mul(self.block[1]))?;
        let row = match self.width {
            1 => Self::row::<1>,
            2 => Self::row::<2>,
            4 => Self::row::<4>,
            _ => Self::row::<8>,
        };
        bytes.chunks_exact_mut(row_length).zip(lines).for_each(|(bytes, line)| row(self, bytes, line));
        Ok(())
    }

    /// Fills `bytes` from the start of a block that is at most `longest`.
    fn expand(&self, mut packed: &[u8], bytes: &mut [u8], longest: usize) -> io::Result<()> {
        let mut checked = |source: &mut dyn Read| {
            source.read_exact(bytes)?;
            // The checksum comes after the padding.
            io::copy(&mut source.take(longest as u64), &mut io::sink()).map(drop)
        };
        match self.compression {
            Compression::Deflate => checked(&mut ZlibDecoder::new(packed)),
            Compression::Zstd => checked(&mut zstd::Decoder::with_buffer(packed)?.single_frame()),
            Compression::None => packed.read_exact(bytes),
            Compression::PackBits => unpack_bits(packed, bytes),
            Compression::Lzw => expand_lzw(packed, bytes),
        }
    }

    fn row<const WIDTH: usize>(&self, bytes: &mut [u8], line: &mut [f64]) {
        if self.predictor == Predictor::Bytes {
            (self.bands..bytes.len())
                .for_each(|at| bytes[at] = bytes[at].wrapping_add(bytes[at - self.bands]));
        }
        let (count, spare, mut last) = (bytes.len() / WIDTH, 64 - 8 * WIDTH, 0u64);
        for (value, sample) in line.iter_mut().zip((0..).step_by(self.bands)) {
            // From the highest byte to the lowest.
            let place = |byte: usize| match self.predictor {
                Predictor::Bytes => byte * count + sample,
                _ if self.big_endian => sample * WIDTH + byte,
                _ => sample * WIDTH + WIDTH - 1 - byte,
            };
            let bits = (0..WIDTH).fold(0, |bits, byte| bits << 8 | u64::from(bytes[place(byte)]));
            last = if self.predictor == Predictor::Samples { last.wrapping_add(bits) } else { bits };
            *value = match self.format {
                Format::Unsigned => (last << spare >> spare) as f64,
                Format::Signed => ((last << spare) as i64 >> spare) as f64,
                Format::Float if WIDTH == 4 => f32::from_bits(last as u32).into(),
                Format::Float => f64::from_bits(last),
            };
        }
    }
}

fn unpack_bits(mut packed: &[u8], bytes: &mut [u8]) -> io::Result<()> {
    let (mut end, mut byte) = (0, [0]);
    while end < bytes.len() {
        packed.read_exact(&mut byte)?;
        let (header, start) = (byte[0] as i8, end);
        if header != i8::MIN {
            end = bytes.len().min(start + usize::from(header.unsigned_abs()) + 1);
            match header {
                0.. => packed.read_exact(&mut bytes[start..end])?,
                _ => packed.read_exact(&mut byte).map(|()| bytes[start..end].fill(byte[0]))?,
            }
        }
    }
    Ok(())
}

/// Some writers leave out the end code, so what follows the last byte does not count.
fn expand_lzw(mut packed: &[u8], mut bytes: &mut [u8]) -> io::Result<()> {
    let mut decoder = LzwDecoder::with_tiff_size_switch(BitOrder::Msb, 8);
    loop {
        let step = decoder.decode_bytes(packed, bytes);
        (packed, bytes) = (&packed[step.consumed_in..], &mut bytes[step.consumed_out..]);
        match step.status {
            _ if bytes.is_empty() => return Ok(()),
            Ok(LzwStatus::Ok) => {}
            Ok(_) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

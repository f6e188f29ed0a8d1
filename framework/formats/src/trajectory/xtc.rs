//! XTC: compressed frames in nm. `molly` unpacks them, and trusts their headers, so those are checked here.

use std::panic::{AssertUnwindSafe, catch_unwind};

use consort_sdk::Result;
use molly::reader::{FIRSTIDX, MAGICINTS};

use super::{Frame, Layout, Scratch, Source};
use crate::cell::Cell;

/// Magic number, atoms, step, time, cell, and atoms again.
const HEADER: usize = 56;
/// After the precision, the bounds and the size of small steps, comes the count of packed bytes.
const COUNT: usize = HEADER + 32;
/// Up to this many atoms are stored as plain floats.
const MOST_UNPACKED: usize = 9;

pub struct Xtc {
    atoms: usize,
    /// Where each frame starts, and the last ends.
    offsets: Vec<u64>,
}

impl Xtc {
    pub fn new(source: &Source) -> Result<Self> {
        let mut bytes = Vec::new();
        let opening = source.read(0, 8, &mut bytes)?;
        if count_bytes(opening).is_none() || word(opening, 4) <= 0 {
            return Err(source.error("this does not start as an XTC file does"));
        }
        let (mut xtc, mut at) = (Self { atoms: word(opening, 4) as usize, offsets: vec![0] }, 0);
        loop {
            let header = source.read(at, (source.size - at).min(COUNT as u64 + 8), &mut bytes)?;
            match xtc
                .length(header)
                .map_err(|cause| source.error(format!("frame {} is damaged: {cause}", xtc.frames())))?
            {
                Some(length) if length <= source.size - at => at += length,
                _ => return Ok(xtc),
            }
            xtc.offsets.push(at);
        }
    }

    /// The bytes in the frame that starts so; nothing if even its header is cut short.
    fn length(&self, bytes: &[u8]) -> Result<Option<u64>, &'static str> {
        if bytes.len() < HEADER {
            return Ok(None);
        }
        let width = count_bytes(bytes).ok_or("it does not start with XTC's magic number")?;
        if [4, HEADER - 4].iter().any(|&at| word(bytes, at) as usize != self.atoms) {
            return Err("its number of atoms is not the first frame's");
        } else if self.atoms <= MOST_UNPACKED {
            return Ok(Some((HEADER + 12 * self.atoms) as u64));
        }
        let Some(count) = bytes.get(COUNT..COUNT + width) else { return Ok(None) };
        let count = count.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let span = |k: usize| word(bytes, HEADER + 16 + 4 * k).checked_sub(word(bytes, HEADER + 4 + 4 * k));
        // An atom takes at least a bit, and less than 16 bytes.
        let sound = (self.atoms as u64 / 8..16 * self.atoms as u64).contains(&count)
            && (f32::MIN_POSITIVE..f32::INFINITY).contains(&f32::from_bits(word(bytes, HEADER) as u32))
            && (0..3).all(|k| span(k).is_some_and(|span| (0..i32::MAX).contains(&span)))
            && (FIRSTIDX..MAGICINTS.len()).contains(&(word(bytes, COUNT - 4) as usize));
        if sound {
            Ok(Some((COUNT + width) as u64 + count.next_multiple_of(4)))
        } else {
            Err("its header is impossible")
        }
    }
}

fn word(bytes: &[u8], at: usize) -> i32 {
    i32::from_be_bytes([0, 1, 2, 3].map(|k| bytes[at + k]))
}

/// The width of the count of packed bytes, which the magic number tells.
fn count_bytes(header: &[u8]) -> Option<usize> {
    match word(header, 0) {
        1995 => Some(4),
        2023 => Some(8),
        _ => None,
    }
}

/// Steps through the packed bits without unpacking them, to see that they hold exactly the atoms.
fn walk(frame: &[u8], atoms: usize) -> Option<()> {
    let packed = &frame[COUNT + count_bytes(frame)?..];
    let sizes = [0, 4, 8].map(|k| (word(frame, HEADER + 16 + k) - word(frame, HEADER + 4 + k)) as u128 + 1);
    let bits = |size: u128| size.ilog2() as usize + 1;
    let apart = sizes.iter().any(|&size| size > 0xff_ffff);
    let large = if apart { sizes.into_iter().map(bits).sum() } else { bits(sizes.iter().product()) };
    let (mut small, mut at, mut run, mut read) = (word(frame, COUNT - 4) as usize, 0, 0, 0);
    // An atom in full, a flag, five bits for a new run length if it is set, and a run of small steps.
    while read < atoms {
        at += large;
        let pair = [*packed.get(at / 8)?, packed.get(at / 8 + 1).copied().unwrap_or(0)];
        let six = usize::from(u16::from_be_bytes(pair) << (at % 8) >> 10);
        let mut next = small;
        if let Some(code) = six.checked_sub(32) {
            (at, run, next) = (at + 5, code / 3, small + code % 3 - 1);
        }
        (at, read) = (at + 1 + run * small, read + 1 + run);
        small = (FIRSTIDX..MAGICINTS.len()).contains(&next).then_some(next)?;
    }
    let count = word(frame, frame.len() - packed.len() - 4) as u32;
    (read == atoms && at.div_ceil(8) as u32 == count && at <= 8 * packed.len()).then_some(())
}

impl Layout for Xtc {
    fn atoms(&self) -> usize {
        self.atoms
    }

    fn frames(&self) -> usize {
        self.offsets.len() - 1
    }

    fn end(&self) -> u64 {
        self.offsets[self.frames()]
    }

    fn read(&self, source: &Source, frame: &mut Frame, scratch: &mut Scratch) -> Result<()> {
        let Scratch { bytes, packed, unpacked } = scratch;
        let (start, end) = (self.offsets[frame.index], self.offsets[frame.index + 1]);
        let bytes = source.read(start, end - start, bytes)?;
        // Damage makes `molly` panic. The checks should leave it none to find.
        let unpack =
            || molly::XTCReader::new(bytes).read_frame_with_scratch(unpacked, packed, &Default::default());
        if self.length(bytes) != Ok(Some(end - start))
            || (self.atoms > MOST_UNPACKED && walk(bytes, self.atoms).is_none())
            || !matches!(catch_unwind(AssertUnwindSafe(unpack)), Ok(Ok(())))
        {
            return Err(source.damaged(frame.index, "its positions cannot be unpacked"));
        }
        frame.positions.clear();
        frame.positions.extend(unpacked.positions.as_chunks::<3>().0.iter().map(|nm| nm.map(|nm| 10.0 * nm)));
        frame.cell = Cell::new(unpacked.boxvec_cols_2d().map(|vector| vector.map(|nm| 10.0 * f64::from(nm))));
        Ok(())
    }
}

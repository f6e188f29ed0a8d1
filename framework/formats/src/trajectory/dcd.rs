//! DCD: Fortran records, each between two markers that give its length.

use consort_sdk::Result;

use super::{Frame, Layout, Scratch, Source};
use crate::cell::Cell;

pub struct Dcd {
    dialect: Dialect,
    atoms: usize,
    frames: usize,
    has_cell: bool,
    /// Three, or four with CHARMM's fourth dimension.
    axes: u64,
    /// Where the first frame starts.
    start: u64,
    /// With fixed atoms: the others, which alone are in later frames, and the first frame.
    free: Option<(Vec<usize>, Vec<[f32; 3]>)>,
}

#[derive(Clone, Copy)]
struct Dialect {
    big_endian: bool,
    /// A marker's bytes.
    marker: usize,
}

impl Dialect {
    fn integer(self, bytes: &[u8]) -> u64 {
        let push = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// Takes a record of a known length off the front of `bytes`.
    fn take<'a>(self, bytes: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
        let (open, body) = (bytes.split_off(..self.marker)?, bytes.split_off(..length)?);
        (self.integer(open) == length as u64 && bytes.split_off(..self.marker)? == open).then_some(body)
    }

    /// Reads the header's record at `at`, and moves past it.
    fn record(self, source: &Source, at: &mut u64) -> Result<Vec<u8>> {
        let (mut bytes, marker) = (Vec::new(), self.marker as u64);
        let length = self.integer(source.read(*at, marker, &mut bytes)?);
        // The closing marker is checked first, so that a wrong length takes no memory.
        if self.integer(source.read((*at + marker).saturating_add(length), marker, &mut bytes)?) != length {
            return Err(source.error("the DCD header is damaged"));
        }
        source.read(*at + marker, length, &mut bytes)?;
        *at += length + 2 * marker;
        Ok(bytes)
    }
}

impl Dcd {
    pub fn new(source: &Source) -> Result<Self> {
        let mut bytes = Vec::new();
        let opening = source.read(0, 12, &mut bytes)?;
        let dialect = [(false, 4), (true, 4), (false, 8), (true, 8)]
            .map(|(big_endian, marker)| Dialect { big_endian, marker })
            .into_iter()
            .find(|own| {
                own.integer(&opening[..own.marker]) == 84 && opening[own.marker..].starts_with(b"CORD")
            })
            .ok_or_else(|| source.error("this does not start as a DCD file of coordinates does"))?;
        let mut start = 0;
        let integers =
            |bytes: Vec<u8>| bytes.chunks(4).map(|word| dialect.integer(word) as usize).collect::<Vec<_>>();
        let control = integers(dialect.record(source, &mut start)?).split_off(1);
        let _title = dialect.record(source, &mut start)?;
        let [atoms @ (1..)] = integers(dialect.record(source, &mut start)?)[..] else {
            return Err(source.error("the DCD header gives no number of atoms"));
        };
        // X-PLOR, which has no version, keeps half of its time step where CHARMM has the cell flag.
        let flag = |place: usize| control[19] != 0 && control[place] != 0;
        let (has_cell, axes) = (flag(10), 3 + u64::from(flag(11)));
        let mut dcd = Self { dialect, atoms, frames: 0, has_cell, axes, start, free: None };
        let mut free = None;
        if control[8] != 0 {
            let serials = integers(dialect.record(source, &mut dcd.start)?);
            if serials.len() + control[8] != atoms || !serials.iter().all(|atom| (1..=atoms).contains(atom)) {
                return Err(source.error("the list of atoms that are not fixed is damaged"));
            }
            free = Some(serials.iter().map(|serial| serial - 1).collect::<Vec<_>>());
        }
        // The header's count of frames is often stale.
        let Some(later) = source.size.checked_sub(dcd.start + dcd.frame_bytes(atoms)) else { return Ok(dcd) };
        dcd.frames = 1 + (later / dcd.frame_bytes(free.as_ref().map_or(atoms, Vec::len))) as usize;
        if let Some(free) = free {
            let mut first = Frame::default();
            dcd.read(source, &mut first, &mut Scratch::default())?;
            dcd.free = Some((free, first.positions));
        }
        Ok(dcd)
    }

    fn frame_bytes(&self, atoms: usize) -> u64 {
        let markers = 2 * self.dialect.marker as u64;
        u64::from(self.has_cell) * (48 + markers) + self.axes * (4 * atoms as u64 + markers)
    }

    fn offset(&self, frame: usize) -> u64 {
        let moving = self.free.as_ref().map_or(self.atoms, |(free, _)| free.len());
        let later = |frames| self.frame_bytes(self.atoms) + frames as u64 * self.frame_bytes(moving);
        self.start + frame.checked_sub(1).map_or(0, later)
    }
}

impl Layout for Dcd {
    fn atoms(&self) -> usize {
        self.atoms
    }

    fn frames(&self) -> usize {
        self.frames
    }

    fn end(&self) -> u64 {
        self.offset(self.frames)
    }

    fn read(&self, source: &Source, frame: &mut Frame, scratch: &mut Scratch) -> Result<()> {
        let (index, dialect) = (frame.index, self.dialect);
        let free = self.free.as_ref().filter(|_| index > 0);
        let stored = free.map_or(self.atoms, |(free, _)| free.len());
        let mut bytes = source.read(self.offset(index), self.frame_bytes(stored), &mut scratch.bytes)?;
        let mut take = |length| {
            dialect
                .take(&mut bytes, length)
                .ok_or_else(|| source.damaged(index, "a record has the wrong length"))
        };
        frame.cell = None;
        if self.has_cell {
            let record = take(48)?;
            let values = std::array::from_fn(|k| f64::from_bits(dialect.integer(&record[8 * k..8 * k + 8])));
            // Without periodic boundaries, NAMD writes a 1 Å cube and others write zeros.
            let lengths = [values[0], values[2], values[5]];
            if !lengths.contains(&0.0) && lengths != [1.0; 3] {
                frame.cell =
                    Some(cell(values).ok_or_else(|| source.damaged(index, "its cell has no volume"))?);
            }
        }
        let axes = [take(4 * stored)?, take(4 * stored)?, take(4 * stored)?].map(|axis| axis.as_chunks().0);
        let words = axes[0].iter().zip(axes[1]).zip(axes[2]).map(|((&x, &y), &z)| [x, y, z]);
        let decode = if dialect.big_endian { f32::from_be_bytes } else { f32::from_le_bytes };
        frame.positions.clear();
        match free {
            Some((free, first)) => {
                frame.positions.extend(first);
                free.iter().zip(words).for_each(|(&atom, words)| frame.positions[atom] = words.map(decode));
            }
            // Each order has its own loop, so that the conversion is inlined.
            None if dialect.big_endian => {
                frame.positions.extend(words.map(|words| words.map(f32::from_be_bytes)))
            }
            None => frame.positions.extend(words.map(|words| words.map(f32::from_le_bytes))),
        }
        Ok(())
    }
}

/// The six numbers are A, γ, B, β, α, C with cosines or degrees, or half of CHARMM's symmetric matrix.
pub fn cell([a, gamma, b, beta, alpha, c]: [f64; 6]) -> Option<Cell> {
    let (lengths, angles) = ([a, b, c], [alpha, beta, gamma]);
    if angles.iter().all(|angle| angle.abs() <= 1.0) {
        return Cell::from_cosines(lengths, angles);
    }
    let matrix = || Cell::new([[a, gamma, beta], [gamma, b, alpha], [beta, alpha, c]]);
    // A matrix with positive entries could pass for angles too, but no simulation's are so sharp.
    let is_matrix =
        angles.iter().any(|&angle| angle < 40.0) && angles.iter().all(|&entry| 2.0 * entry < a.min(b).min(c));
    if is_matrix { matrix() } else { Cell::from_angles(lengths, angles).or_else(matrix) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_matrix_with_positive_entries_is_not_read_as_degrees() {
        let (long, short) = (47.14, 11.785);
        let right = Cell::new([[long, short, short], [short, long, short], [short, short, long]]);
        assert_eq!(cell([long, short, long, short, short, long]), right);
    }
}

//! Writes DCD files as NAMD does. The file is valid after every frame.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use consort_sdk::{Error, Result};

use super::dcd;
use crate::cell::Cell;
use crate::file::{unwritable, write_bytes};

pub struct DcdWriter {
    path: PathBuf,
    file: File,
    atoms: usize,
    has_cell: bool,
    frames: u32,
    end: u64,
    bytes: Vec<u8>,
}

impl DcdWriter {
    pub fn create(path: &Path, atoms: usize, has_cell: bool) -> Result<Self> {
        // A marker counts a record's bytes in 31 bits.
        if !(1..1 << 29).contains(&atoms) {
            return Err(Error::input(format!("a DCD frame cannot hold {atoms} atoms")));
        }
        // Steps between frames, the time step, the cell flag and CHARMM's version.
        let mut control = [0; 20];
        (control[2], control[9], control[10], control[19]) = (1, 1f32.to_bits(), has_cell.into(), 24);
        let mut bytes = Vec::new();
        record(&mut bytes, std::iter::once(*b"CORD").chain(control.map(u32::to_le_bytes)));
        let title = format!("\u{1}\0\0\0{:80}", "REMARKS Written by Consort");
        record(&mut bytes, title.bytes().map(|byte| [byte]));
        record(&mut bytes, [(atoms as u32).to_le_bytes()].into_iter());
        write_bytes(path, &bytes)?;
        let file = File::options().write(true).open(path).map_err(|error| unwritable(path, &error))?;
        Ok(Self { path: path.to_owned(), file, atoms, has_cell, frames: 0, end: bytes.len() as u64, bytes })
    }

    /// What [`DcdWriter::reopen`] needs, once the frames so far are on the disk.
    pub fn save(&self) -> Result<[u64; 4]> {
        self.file.sync_data().map_err(|error| unwritable(&self.path, &error))?;
        Ok([self.atoms as u64, self.has_cell.into(), self.frames.into(), self.end])
    }

    /// Goes on from a saved state, without the frames that came after it.
    pub fn reopen(path: &Path, [atoms, has_cell, frames, end]: [u64; 4]) -> Result<Self> {
        let (failed, frames) = (|error| unwritable(path, &error), frames as u32);
        let file = File::options().write(true).open(path).map_err(failed)?;
        if file.metadata().map_err(failed)?.len() < end {
            return Err(Error::input(format!("{} has lost frames since the checkpoint", path.display())));
        }
        [8, 20]
            .into_iter()
            .try_for_each(|at| file.write_all_at(&frames.to_le_bytes(), at))
            .and_then(|()| file.set_len(end))
            .map_err(failed)?;
        Ok(Self {
            path: path.to_owned(),
            file,
            atoms: atoms as usize,
            has_cell: has_cell != 0,
            frames,
            end,
            bytes: Vec::new(),
        })
    }

    /// Positions are in Å.
    pub fn add(&mut self, positions: &[[f32; 3]], cell: Option<&Cell>) -> Result<()> {
        if positions.len() != self.atoms {
            return Err(Error::input(format!(
                "this frame has {} atoms, and the first had {}",
                positions.len(),
                self.atoms
            ))
            .help("a trajectory has the same atoms in every frame"));
        } else if cell.is_some() != self.has_cell {
            return Err(Error::input("only some of the frames have a cell")
                .help("give one with every frame, or with none"));
        }
        self.bytes.clear();
        if let Some(cell) = cell {
            record(&mut self.bytes, six_numbers(cell)?.into_iter().map(f64::to_le_bytes));
        }
        for axis in 0..3 {
            record(&mut self.bytes, positions.iter().map(|position| position[axis].to_le_bytes()));
        }
        // The header counts frames at byte 8, and steps at byte 20.
        let count = (self.frames + 1).to_le_bytes();
        for (bytes, at) in [(self.bytes.as_slice(), self.end), (&count, 8), (&count, 20)] {
            self.file.write_all_at(bytes, at).map_err(|error| unwritable(&self.path, &error))?;
        }
        (self.frames, self.end) = (self.frames + 1, self.end + self.bytes.len() as u64);
        Ok(())
    }
}

fn record<const N: usize>(bytes: &mut Vec<u8>, values: impl Iterator<Item = [u8; N]>) {
    let start = bytes.len();
    bytes.extend([0; 4]);
    bytes.extend(values.flatten());
    let marker = ((bytes.len() - start - 4) as u32).to_le_bytes();
    bytes[start..start + 4].copy_from_slice(&marker);
    bytes.extend(marker);
}

/// Whichever convention reads back as the same vectors.
fn six_numbers(cell: &Cell) -> Result<[f64; 6]> {
    let ([a, b, c], [alpha, beta, gamma], rows) = (cell.lengths(), cell.cosines(), cell.0);
    [[a, gamma, b, beta, alpha, c], [rows[0][0], rows[1][0], rows[1][1], rows[2][0], rows[2][1], rows[2][2]]]
        .into_iter()
        .find(|&values| dcd::cell(values).is_some_and(|read| read.is_close(cell)))
        .ok_or_else(|| {
            Error::input("a DCD file cannot hold a cell in this orientation")
                .help("turn the system so that the first vector lies along x, and the second in the xy plane")
        })
}

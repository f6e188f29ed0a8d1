//! Between whole matrices and their blocks.

use std::collections::HashMap;

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Host, Result};

use super::pairs::Block;
use crate::kernels::{Kernels, fill};

/// A matrix in the two forms that scripts see. The whole one is made only if it is asked for.
pub struct Matrix {
    pub blocks: Buffer<f64>,
    pub whole: Buffer<f64>,
    pub blocks_are_current: bool,
    pub whole_is_current: bool,
}

pub struct Packer {
    host: Host,
    kernels: Kernels,
    blocks: Buffer<Block>,
    size: usize,
}

impl Matrix {
    pub fn new(host: &Host) -> Result<Self> {
        let (blocks, whole) = (host.buffer("a matrix", 0)?, host.buffer("a matrix", 0)?);
        Ok(Self { blocks, whole, blocks_are_current: false, whole_is_current: false })
    }

    pub fn outdate(&mut self) {
        (self.blocks_are_current, self.whole_is_current) = (false, false);
    }
}

impl Block {
    /// Each element's row and column in the whole matrix.
    pub fn places(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [rows, columns] =
            [0, 1].map(|k| self.start[k] as usize..(self.start[k] + self.shape[k]) as usize);
        rows.flat_map(move |row| columns.clone().map(move |column| [row, column]))
    }

    /// Its elements of a matrix, twice over if it stands for its mirror image too.
    pub fn counted(&self, matrix: &[f64]) -> Vec<f64> {
        matrix[self.elements()].iter().map(|value| f64::from(1 + self.mirrored) * value).collect()
    }
}

/// A block that stands for its mirror image too gets the mean of both.
pub fn pack(blocks: &[Block], size: usize, whole: &[f64], values: &mut [f64]) {
    for block in blocks {
        for (value, [row, column]) in values[block.elements()].iter_mut().zip(block.places()) {
            let own = whole[row * size + column];
            *value = if block.mirrored == 0 { own } else { 0.5 * (own + whole[column * size + row]) };
        }
    }
}

pub fn unpack(blocks: &[Block], size: usize, values: &[f64], whole: &mut [f64]) {
    whole.fill(0.0);
    for block in blocks {
        for (&value, [row, column]) in values[block.elements()].iter().zip(block.places()) {
            whole[row * size + column] = value;
            if block.mirrored != 0 {
                whole[column * size + row] = value;
            }
        }
    }
}

/// Values in another pattern of blocks. A block that is new is zero.
pub fn carried(values: &[f64], old: &[Block], new: &[Block]) -> Vec<f64> {
    let old: HashMap<_, _> = old.iter().map(|block| (block.atoms, block.elements())).collect();
    let mut carried = vec![0.0; new.last().map_or(0, |block| block.elements().end)];
    for (block, range) in new.iter().filter_map(|block| Some((block, old.get(&block.atoms)?))) {
        carried[block.elements()].copy_from_slice(&values[range.clone()]);
    }
    carried
}

impl Packer {
    pub fn new(host: &Host, size: usize) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            kernels: Kernels::new(host),
            blocks: host.buffer("the blocks", 0)?,
            size,
        })
    }

    fn launch(
        &mut self,
        name: &'static str,
        blocks: &[Block],
        from: &Buffer<f64>,
        to: &mut Buffer<f64>,
    ) -> Result<()> {
        fill(&mut self.blocks, "the blocks", blocks)?;
        let (count, size) = (blocks.len() as u32, self.size as u64);
        let arguments = [
            Arg::read(&self.blocks),
            Arg::value(&count),
            Arg::value(&size),
            Arg::read(from),
            Arg::update(to),
        ];
        self.kernels.launch(name, &Source::default(), Launch::threads(32 * blocks.len()), &arguments)
    }

    /// Fills the blocks from the whole.
    pub fn pack(&mut self, blocks: &[Block], matrix: &mut Matrix) -> Result<()> {
        if self.host.has_gpu() {
            return self.launch("blocks/pack", blocks, &matrix.whole, &mut matrix.blocks);
        }
        pack(blocks, self.size, matrix.whole.read()?, matrix.blocks.overwrite()?);
        Ok(())
    }

    /// Brings the whole up to date.
    pub fn unpack(&mut self, blocks: &[Block], matrix: &mut Matrix) -> Result<()> {
        if matrix.whole_is_current {
            return Ok(());
        }
        matrix.whole.make_room("a whole matrix", self.size * self.size)?;
        if self.host.has_gpu() {
            self.host.clear(&mut matrix.whole)?;
            self.launch("blocks/unpack", blocks, &matrix.blocks, &mut matrix.whole)?;
        } else {
            unpack(blocks, self.size, matrix.blocks.read()?, matrix.whole.overwrite()?);
        }
        matrix.whole_is_current = true;
        Ok(())
    }
}

//! Moving the rows of a column, on either device.

use consort_sdk::bytemuck::cast_slice;
use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Element, ElementType, Host, Result, with_element};

const ROWS_PER_TASK: usize = 16_384;

/// Some numbers as a column's bytes.
pub fn bytes_of(element: ElementType, numbers: impl Iterator<Item = f64>) -> Vec<u8> {
    with_element!(element, T => cast_slice(&numbers.map(T::from_f64).collect::<Vec<_>>()).to_vec())
}

pub struct Mover {
    host: Host,
    kernel: Option<consort_sdk::gpu::Kernel>,
}

impl Mover {
    pub fn new(host: &Host, on_gpu: bool) -> Result<Self> {
        let source = Source::default().file("cells/rows.cu", include_str!("../../../kernels/cells/rows.cu"));
        let kernel = on_gpu.then(|| host.compile("cells/rows", &source)?.kernel("copy_rows")).transpose()?;
        Ok(Self { host: host.clone(), kernel })
    }

    /// A buffer whose memory is there already, so that a shortage shows before anything has changed.
    pub fn buffer(&self, label: &str, bytes: usize) -> Result<Buffer<u8>> {
        let mut buffer = self.host.buffer(label, bytes)?;
        match self.kernel {
            Some(_) => buffer.address_to_read().map(drop)?,
            None => buffer.read().map(drop)?,
        }
        Ok(buffer)
    }

    /// `addresses` are those of the rows, their new place, and the lists of sources and targets.
    fn launch(&self, addresses: [u64; 4], count: usize, first: usize, row: usize) -> Result<()> {
        let unit = [8, 4].into_iter().find(|unit| row.is_multiple_of(*unit)).unwrap_or(1);
        let numbers = [count, first, row / unit, unit].map(|number| number as u32);
        let arguments: Vec<_> =
            addresses.iter().map(Arg::value).chain(numbers.iter().map(Arg::value)).collect();
        self.kernel
            .iter()
            .try_for_each(|kernel| kernel.launch(Launch::threads(count * row / unit), &arguments))
    }

    /// Copies `count` rows to those from `first` on.
    pub fn append(
        &self,
        from: &mut Buffer<u8>,
        to: &mut Buffer<u8>,
        count: usize,
        first: usize,
        row: usize,
    ) -> Result<()> {
        if self.kernel.is_some() {
            return self.launch([from.address_to_read()?, to.address_to_update()?, 0, 0], count, first, row);
        }
        to.update()?[first * row..][..count * row].copy_from_slice(&from.read()?[..count * row]);
        Ok(())
    }

    /// Copies rows within a column: `moves` has the sources, and then as many targets. No target is a source.
    pub fn copy_within(
        &self,
        column: &mut Buffer<u8>,
        moves: &mut Buffer<u32>,
        count: usize,
        row: usize,
    ) -> Result<()> {
        if self.kernel.is_some() {
            let (column, moves) = (column.address_to_update()?, moves.address_to_read()?);
            return self.launch([column, column, moves, moves + 4 * count as u64], count, 0, row);
        }
        let (column, (sources, targets)) = (column.update()?, moves.read()?.split_at(count));
        for (&source, &target) in sources.iter().zip(targets) {
            column.copy_within(source as usize * row..(source as usize + 1) * row, target as usize * row);
        }
        Ok(())
    }

    /// Row `places[n]` of `to` becomes row n of `from`.
    pub fn place(
        &self,
        from: &mut Buffer<u8>,
        to: &mut Buffer<u8>,
        places: &mut Buffer<u32>,
        row: usize,
    ) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        } else if self.kernel.is_some() {
            return self.launch(
                [from.address_to_read()?, to.address_to_update()?, 0, places.address_to_read()?],
                places.len(),
                0,
                row,
            );
        }
        let to = to.update()?;
        from.read()?
            .chunks(row)
            .zip(places.read()?)
            .for_each(|(own, &place)| to[place as usize * row..][..row].copy_from_slice(own));
        Ok(())
    }

    /// Row n of `to` becomes row `order[n]` of `from`.
    pub fn permute(
        &self,
        from: &mut Buffer<u8>,
        to: &mut Buffer<u8>,
        order: &mut Buffer<u32>,
        count: usize,
        row: usize,
    ) -> Result<()> {
        if self.kernel.is_some() {
            return self.launch(
                [from.address_to_read()?, to.address_to_update()?, order.address_to_read()?, 0],
                count,
                0,
                row,
            );
        }
        let (from, order) = (from.read()?, &order.read()?[..count]);
        let parts = to.overwrite()?.chunks_mut(ROWS_PER_TASK * row).zip(order.chunks(ROWS_PER_TASK));
        // A size that is known when compiling makes each copy one instruction.
        self.host.parallel_each(parts, |_, (to, order)| match row {
            4 => gather(from, to, order, 4),
            8 => gather(from, to, order, 8),
            24 => gather(from, to, order, 24),
            _ => gather(from, to, order, row),
        });
        Ok(())
    }
}

#[inline(always)]
pub fn gather(from: &[u8], to: &mut [u8], order: &[u32], row: usize) {
    for (to, &source) in to.chunks_exact_mut(row).zip(order) {
        to.copy_from_slice(&from[source as usize * row..][..row]);
    }
}

//! Where a map is written: whole on the GPU or, if it is too large for that, slab by slab to the host.

use std::ops::Range;

use consort_sdk::simd::Real;
use consort_sdk::{Buffer, Host, Result};

pub struct Output<'a, T> {
    host: &'a Host,
    values: &'a mut Buffer<T>,
    slab: Option<Buffer<T>>,
}

impl<'a, T: Real> Output<'a, T> {
    /// With `slab`, no part is longer than that, and the GPU holds one at a time.
    pub fn new(host: &'a Host, values: &'a mut Buffer<T>, slab: Option<usize>) -> Result<Self> {
        Ok(Self { host, values, slab: slab.map(|len| host.buffer("a slab of the map", len)).transpose()? })
    }

    /// Lets `launch` write a part of the values, to a buffer that starts at the given index. Parts come in order.
    pub fn fill(
        &mut self,
        part: Range<usize>,
        launch: impl FnOnce(&mut Buffer<T>, usize) -> Result<()>,
    ) -> Result<()> {
        let Some(slab) = &mut self.slab else {
            launch(self.values, 0)?;
            return self.host.mark_complete(self.values, part.end);
        };
        launch(slab, part.start)?;
        let pieces = self.values.update()?[part].chunks_mut(1 << 18).zip(slab.read()?.chunks(1 << 18));
        self.host.parallel_each(pieces, |_, (to, from)| to.copy_from_slice(&from[..to.len()]));
        self.host.check_cancelled()
    }
}

/// Ranges of layers of tiles, of at most `most` each. A slab is copied to the host while the next is
/// computed, and copying is about three times slower, so each may be three times the last. The first just fills the GPU.
pub fn slabs(layers: usize, points_per_layer: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    const FIRST_POINTS: usize = 1 << 21;
    let first = 0..FIRST_POINTS.div_ceil(points_per_layer).min(layers).min(most);
    std::iter::successors(Some(first), move |last| {
        (last.end < layers).then(|| last.end..(last.end + most.min(3 * last.len())).min(layers))
    })
}

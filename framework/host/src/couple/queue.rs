//! Lines up the requests to each of a target's elements: by writer, and then by id.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use bytemuck::cast_slice_mut;
use consort_abi::{Handle, access};
use consort_sdk::gpu::Source;
use consort_sdk::{ElementType, Result};

use crate::pass::{Extent, Scratch};
use crate::ranks::Team;
use crate::store::{Argument, Step};
use crate::{Elements, Runtime};

pub(super) struct Queues {
    runtime: Rc<Runtime>,
    /// For each element, what earlier writers have asked for. On a GPU the head of its list follows that.
    words: Rc<Scratch>,
    is_stale: Cell<bool>,
    kernels: OnceCell<Vec<Handle>>,
}

impl Queues {
    /// A request is its element or −1, its size, its id, what is ahead of it, and on a GPU the next in its list.
    pub const WIDTH: usize = 5;

    pub fn on(elements: &Elements) -> Self {
        let (words, runtime) = (
            Scratch::new(
                &elements.member.runtime,
                "the queues of requests",
                Extent::Whole(elements.clone()),
                ElementType::U64,
                2,
            ),
            elements.member.runtime.clone(),
        );
        Self { runtime, words, is_stale: Cell::new(true), kernels: OnceCell::new() }
    }

    /// Comes before the first writer of a transfer.
    pub fn begin(&self) {
        self.is_stale.set(true);
    }

    /// Fills in what is ahead of each request.
    pub fn line_up(&self, requests: &Scratch, on_gpu: bool) -> Result<()> {
        let (count, list, words) =
            (requests.bytes()? / (8 * Self::WIDTH), requests.buffer()?, self.words.buffer()?);
        let (is_split, ranks) = (requests.portion()?.is_some(), &self.runtime.ranks);
        let (mut store, is_stale) = (self.runtime.store(), self.is_stale.get());
        if on_gpu && ranks.is_alone() {
            if self.kernels.get().is_none() {
                let source = Source::default()
                    .file("host/queue.cu", include_str!("../../../../kernels/host/queue.cu"));
                let module = store.compile("host/queue", source.text())?;
                _ = self.kernels.set(
                    ["join", "count_ahead", "leave"]
                        .into_iter()
                        .map(|name| store.kernel(module, name))
                        .collect::<Result<_>>()?,
                );
            }
            if self.is_stale.take() {
                store.submit(Step::Clear(words))?;
            }
            return self.kernels.get().into_iter().flatten().try_for_each(|&kernel| {
                let arguments = smallvec::smallvec![
                    Argument::Buffer(list, access::UPDATE),
                    Argument::value(count as u64),
                    Argument::Buffer(words, access::UPDATE),
                ];
                let blocks = [count.div_ceil(256) as u32, 1, 1];
                store.submit(Step::Launch {
                    kernel,
                    blocks,
                    threads: [256, 1, 1],
                    shared_bytes: 0,
                    arguments,
                })
            });
        }
        let rows: &mut [[f64; Self::WIDTH]] = cast_slice_mut(store.on_host(list, access::UPDATE)?);
        let mut waiting: Vec<_> =
            (0..count).filter(|&row| rows[row][0] >= 0.0).map(|row| (rows[row], Some(row))).collect();
        if is_split {
            let all = ranks.gather(&waiting.iter().map(|own| own.0).collect::<Vec<_>>())?;
            waiting.extend(ranks.others().flat_map(|rank| &all[rank]).map(|&request| (request, None)));
        }
        if waiting.is_empty() {
            return Ok(());
        }
        waiting.sort_unstable_by(|a, b| a.0[2].total_cmp(&b.0[2]));
        let totals: &mut [[u64; 2]] =
            cast_slice_mut(store.on_host(words, if is_stale { access::OVERWRITE } else { access::UPDATE })?);
        if self.is_stale.take() {
            totals.fill([0; 2]);
        }
        for (request, _) in &mut waiting {
            let total = &mut totals[request[0] as usize][0];
            (request[3], *total) = (*total as f64, *total + request[1] as u64);
        }
        let rows: &mut [[f64; Self::WIDTH]] = cast_slice_mut(store.on_host(list, access::UPDATE)?);
        waiting
            .into_iter()
            .filter_map(|(request, row)| row.zip(Some(request)))
            .for_each(|(row, request)| rows[row] = request);
        Ok(())
    }
}

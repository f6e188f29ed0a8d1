//! Buffers that stand for others. Reading one reads its lender, and it gets a copy only when either is about to change.

use consort_abi::{Handle, access};
use consort_sdk::Result;
use consort_sdk::gpu::Source;

use super::{Argument, HOST, Step, Store, find};

impl Store {
    /// Makes `borrower` hold what `lender` does, and says whether that can be. A graph keeps its buffers' addresses.
    pub fn borrow_from(&mut self, borrower: Handle, lender: Handle) -> Result<bool> {
        let lender = self.lender_of(lender);
        let (owner, bytes) = find(&mut self.buffers, lender).map(|own| (own.owner, own.bytes))?;
        let own = find(&mut self.buffers, borrower)?;
        // An engine may hold one of its buffers while it writes another.
        if borrower == lender
            || own.bytes != bytes
            || own.is_in_graph
            || (own.owner == owner && owner != HOST)
        {
            return Ok(false);
        }
        self.holder(borrower, access::OVERWRITE)?;
        self.loans.push([borrower, lender]);
        Ok(true)
    }

    /// Ends a loan whose values nobody will read again.
    pub fn forgo(&mut self, borrower: Handle) {
        self.loans.retain(|loan| loan[0] != borrower);
    }

    pub(super) fn lender_of(&self, handle: Handle) -> Handle {
        self.loans.iter().find(|loan| loan[0] == handle).map_or(handle, |loan| loan[1])
    }

    /// The buffer that has a handle's values. Before a write that is its own, and no other's.
    pub fn holder(&mut self, handle: Handle, access: u32) -> Result<Handle> {
        if access & access::OVERWRITE == 0 {
            return Ok(self.lender_of(handle));
        } else if access & access::READ == 0 {
            self.forgo(handle);
        }
        self.repay(|loan| loan.contains(&handle)).map(|()| handle)
    }

    /// Ends some loans with a copy, on the side that has the values.
    pub(super) fn repay(&mut self, is_due: impl Fn(&[Handle; 2]) -> bool) -> Result<()> {
        while let Some(place) = self.loans.iter().position(&is_due) {
            let [borrower, lender] = self.loans.swap_remove(place);
            let bytes = self.size(lender)?;
            self.usage.copied += bytes as u64;
            if self.is_on_device(lender)? {
                self.aside_from_graph(|store| store.copy_on_device(borrower, lender, bytes / 4))?;
            } else {
                let first = self.on_host(lender, access::READ)?.as_ptr();
                let own = self.on_host(borrower, access::OVERWRITE)?;
                // SAFETY: the lender's memory is another allocation of this size, which the store still has.
                own.copy_from_slice(unsafe { std::slice::from_raw_parts(first, bytes) });
            }
        }
        Ok(())
    }

    fn copy_on_device(&mut self, to: Handle, from: Handle, words: usize) -> Result<()> {
        if self.copier == Handle::default() {
            let source =
                Source::default().file("host/copy.cu", include_str!("../../../../kernels/host/copy.cu"));
            self.copier =
                self.compile("host/copy", source.text()).and_then(|module| self.kernel(module, "copy"))?;
        }
        let arguments = smallvec::smallvec![
            Argument::Buffer(to, access::OVERWRITE),
            Argument::Buffer(from, access::READ),
            Argument::value(words as u64),
        ];
        let (kernel, blocks) = (self.copier, [words.div_ceil(4 * 256) as u32, 1, 1]);
        self.submit(Step::Launch { kernel, blocks, threads: [256, 1, 1], shared_bytes: 0, arguments })
    }
}

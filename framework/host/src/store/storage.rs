//! A buffer of the host's own.

use std::cell::Cell;
use std::rc::Rc;

use consort_abi::{Handle, access};
use consort_sdk::Result;

use super::HOST;
use crate::Runtime;

/// It has no buffer until one is asked for, and frees it when dropped.
pub struct Storage {
    runtime: Rc<Runtime>,
    label: String,
    buffer: Cell<(Handle, usize)>,
}

impl Storage {
    pub fn new(runtime: &Rc<Runtime>, label: &str) -> Self {
        Self { runtime: runtime.clone(), label: label.to_owned(), buffer: Cell::default() }
    }

    /// Its buffer or, if that has another size, a new one of zeros.
    pub fn sized(&self, bytes: usize) -> Result<Handle> {
        let (old, size) = self.buffer.get();
        if old != Handle::default() && size == bytes {
            return Ok(old);
        }
        let mut store = self.runtime.store();
        let new = store.create(HOST, &self.label, bytes as u64)?;
        store.release(old);
        self.buffer.set((new, bytes));
        Ok(new)
    }

    pub fn buffer(&self) -> Option<Handle> {
        Some(self.buffer.get().0).filter(|&buffer| buffer != Handle::default())
    }

    /// A copy of its bytes as numbers.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let Some(buffer) = self.buffer() else { return Ok(Vec::new()) };
        self.runtime.store().on_host(buffer, access::READ).map(|bytes| bytemuck::cast_slice(bytes).to_vec())
    }

    pub fn set_numbers(&self, numbers: &[f64]) -> Result<()> {
        let buffer = self.sized(size_of_val(numbers))?;
        self.runtime
            .store()
            .on_host(buffer, access::OVERWRITE)
            .map(|bytes| bytes.copy_from_slice(bytemuck::cast_slice(numbers)))
    }

    pub fn empty(&self) {
        self.runtime.store().release(self.buffer.take().0);
    }

    pub fn swap(&self, other: &Self) {
        self.buffer.swap(&other.buffer);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.empty();
    }
}

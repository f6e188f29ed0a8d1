//! Evenly spaced values in a buffer of any type, for code that learns its columns at run time.

use std::marker::PhantomData;

use consort_abi::{Handle, access};

use crate::{Buffer, Element, ElementType, Error, Host, Result, with_element};

/// It borrows its buffer, so no slice of that can exist beside it.
#[derive(Clone, Copy, PartialEq)]
pub struct Strided<'a> {
    /// The values' type.
    pub element: ElementType,
    /// From one value to the next, in values.
    pub stride: usize,
    handle: Handle,
    offset: usize,
    buffer_bytes: usize,
    borrow: PhantomData<&'a ()>,
}

/// A [`Strided`] on the CPU, which any thread may read.
#[derive(Clone, Copy)]
pub struct HostValues<'a> {
    first: *const u8,
    element: ElementType,
    stride: usize,
    count: usize,
    borrow: PhantomData<&'a ()>,
}

// SAFETY: it only reads.
unsafe impl Sync for HostValues<'_> {}

impl<T> Buffer<T> {
    /// `offset` and `stride` count values of the type `element`.
    pub fn strided(&self, element: ElementType, offset: usize, stride: usize) -> Strided<'_> {
        // SAFETY: the result borrows this buffer, whose size this is.
        unsafe { Strided::from_handle(self.handle, self.bytes(), element, offset, stride) }
    }
}

impl<'a> Strided<'a> {
    /// For the host, whose buffers are no [`Buffer`].
    ///
    /// # Safety
    /// The buffer has that many bytes, and nothing frees it or holds a slice of it during `'a`.
    #[doc(hidden)]
    pub unsafe fn from_handle(
        handle: Handle,
        buffer_bytes: usize,
        element: ElementType,
        offset: usize,
        stride: usize,
    ) -> Self {
        Self { element, stride, handle, offset, buffer_bytes, borrow: PhantomData }
    }

    /// Whether both lie in one buffer.
    pub fn shares_buffer_with(&self, other: &Self) -> bool {
        self.handle == other.handle
    }

    /// How many values its buffer holds.
    pub fn capacity(&self) -> usize {
        match (self.buffer_bytes / self.element.bytes()).checked_sub(self.offset + 1) {
            Some(rest) => rest.checked_div(self.stride).map_or(usize::MAX, |steps| steps + 1),
            None => 0,
        }
    }

    /// The address of the first of `count` values, on the GPU or else the CPU, made current to read or update.
    pub fn address(&self, host: &Host, count: usize, on_gpu: bool, updates: bool) -> Result<u64> {
        if count > self.capacity() {
            return Err(Error::failed("a column reaches past its buffer"));
        }
        let (access, mut address, mut data) =
            (if updates { access::UPDATE } else { access::READ }, 0, std::ptr::null_mut());
        // SAFETY: the context is valid, and the results outlive the call.
        host.check(unsafe {
            match on_gpu {
                true => (host.table.buffer_device)(host.context, self.handle, access, &mut address),
                false => (host.table.buffer_host)(host.context, self.handle, access, &mut data),
            }
        })?;
        Ok(address + (data.expose_provenance() + self.offset * self.element.bytes()) as u64)
    }

    /// The address on the GPU of the first of `count` values, to read.
    pub fn on_device(&self, host: &Host, count: usize) -> Result<u64> {
        self.address(host, count, true, false)
    }

    /// The first `count` values on the CPU, to read.
    pub fn on_host(&self, host: &Host, count: usize) -> Result<HostValues<'a>> {
        let first = std::ptr::with_exposed_provenance(self.address(host, count, false, false)? as usize);
        Ok(HostValues { first, element: self.element, stride: self.stride, count, borrow: PhantomData })
    }
}

impl HostValues<'_> {
    /// # Panics
    /// If the index is out of range, or `T` is not of its size.
    #[inline(always)]
    pub fn get<T: Element>(&self, index: usize) -> T {
        assert!(index < self.count && size_of::<T>() == self.element.bytes());
        // SAFETY: the range was checked against the buffer, which is aligned and borrowed.
        unsafe { self.first.cast::<T>().add(index * self.stride).read() }
    }

    /// A value of any type, as an `f64`.
    #[inline(always)]
    pub fn number(&self, index: usize) -> f64 {
        with_element!(self.element, T => self.get::<T>(index).to_f64())
    }
}

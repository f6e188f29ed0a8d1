//! Bulk data that the host keeps, on the CPU, the GPU or both.

use std::marker::PhantomData;

use bytemuck::Pod;
use consort_abi::{Handle, MAX_RANK, RawView, access};

use crate::raw::lend_str;
use crate::{Element, ElementType, Host, Result};

/// An array in the host's store. The host tracks which copy is current and copies only when it must.
pub struct Buffer<T> {
    host: Host,
    pub(crate) handle: Handle,
    len: usize,
    values: PhantomData<T>,
}

impl Host {
    /// A buffer of zeros. `label` names it if there is no room for it.
    pub fn buffer<T: Pod>(&self, label: &str, len: usize) -> Result<Buffer<T>> {
        const { assert!(align_of::<T>() <= 64) };
        let mut handle = Handle::default();
        let bytes = len.saturating_mul(size_of::<T>()) as u64;
        // SAFETY: the context is valid, and the label and the handle outlive the call.
        self.check(unsafe { (self.table.buffer_create)(self.context, lend_str(label), bytes, &mut handle) })?;
        Ok(Buffer { host: self.clone(), handle, len, values: PhantomData })
    }

    /// A buffer that holds a copy of `values`.
    pub fn buffer_from<T: Pod>(&self, label: &str, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.buffer(label, values.len())?;
        buffer.overwrite()?.copy_from_slice(values);
        Ok(buffer)
    }
}

impl<T> Buffer<T> {
    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }
}

impl<T: Pod> Buffer<T> {
    /// Replaces it with zeros unless it has `len` values. One that has had to grow gets a quarter more.
    pub fn make_room(&mut self, label: &str, len: usize) -> Result<()> {
        if self.len < len {
            *self = self
                .host
                .buffer(label, if self.len == 0 { len } else { len.max(self.len + self.len / 4) })?;
        }
        Ok(())
    }

    /// Its address on the GPU, for a kernel that is about to read it through a struct of arguments.
    pub fn address_to_read(&self) -> Result<u64> {
        self.on_device(access::READ)
    }

    /// The same for a kernel that changes it.
    pub fn address_to_update(&mut self) -> Result<u64> {
        self.on_device(access::UPDATE)
    }

    fn on_device(&self, access: u32) -> Result<u64> {
        let (host, mut address) = (&self.host, 0);
        // SAFETY: the context is valid, and the address outlives the call.
        host.check(unsafe { (host.table.buffer_device)(host.context, self.handle, access, &mut address) })?;
        Ok(address)
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values on the CPU. It takes `&mut` because it may have to fetch them from the GPU.
    pub fn read(&mut self) -> Result<&[T]> {
        self.on_host(access::READ).map(|values| &*values)
    }

    /// The values on the CPU, to change.
    pub fn update(&mut self) -> Result<&mut [T]> {
        self.on_host(access::UPDATE)
    }

    /// Room on the CPU for new values. What it holds may be out of date.
    pub fn overwrite(&mut self) -> Result<&mut [T]> {
        self.on_host(access::OVERWRITE)
    }

    /// One value, without copying the rest from the GPU.
    pub fn peek(&self, index: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.copy_out(index, &mut value).map(|()| value[0])
    }

    /// The same for the values from `first` on.
    pub fn copy_out(&self, first: usize, values: &mut [T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let (host, into) = (&self.host, bytemuck::cast_slice_mut::<T, u8>(values));
        let offset = first.saturating_mul(size_of::<T>()) as u64;
        // SAFETY: `into` has room for the bytes asked for, and the host checks the offset.
        host.check(unsafe {
            (host.table.buffer_peek)(host.context, self.handle, offset, into.as_mut_ptr(), into.len())
        })
    }

    fn on_host(&mut self, access: u32) -> Result<&mut [T]> {
        let mut data = std::ptr::null_mut();
        // SAFETY: the context is valid, and `data` outlives the call.
        self.host.check(unsafe {
            (self.host.table.buffer_host)(self.host.context, self.handle, access, &mut data)
        })?;
        // SAFETY: the host gave aligned, initialised room for `len` values. During a call it writes
        // there only when asked through this buffer, which the slice keeps borrowed.
        Ok(unsafe { std::slice::from_raw_parts_mut(data.cast(), self.len) })
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: the context is valid.
        unsafe { (self.host.table.release)(self.host.context, self.handle) }
    }
}

/// Where a field lies in a buffer. The host checks it against the buffer and the support.
#[derive(Clone, Copy)]
pub struct View(pub(crate) RawView);

impl View {
    /// The start of a buffer as an array with the last axis fastest. `shape` is the support's,
    /// followed by the number of components if the field has any.
    pub fn dense<T: Element>(buffer: &Buffer<T>, shape: &[usize]) -> Self {
        let mut strides = [1; MAX_RANK];
        (1..shape.len().min(MAX_RANK)).rev().for_each(|axis| strides[axis - 1] = strides[axis] * shape[axis]);
        Self::strided(buffer, T::TYPE, 0, shape, &strides[..shape.len().min(MAX_RANK)])
    }

    /// The same layout, `offset` elements into the buffer.
    #[must_use]
    pub fn starting_at(self, offset: usize) -> Self {
        Self(RawView { offset: offset as u64, ..self.0 })
    }

    /// Any regular layout inside a buffer of any type. `offset` and `strides` count elements.
    pub fn strided<T>(
        buffer: &Buffer<T>,
        element: ElementType,
        offset: usize,
        shape: &[usize],
        strides: &[usize],
    ) -> Self {
        assert!(
            shape.len() == strides.len() && shape.len() <= MAX_RANK,
            "a view needs a stride for each axis"
        );
        let padded =
            |values: &[usize]| std::array::from_fn(|axis| values.get(axis).map_or(0, |&value| value as u64));
        Self(RawView {
            buffer: buffer.handle,
            element: element as u32,
            rank: shape.len() as u32,
            offset: offset as u64,
            shape: padded(shape),
            strides: padded(strides),
        })
    }
}

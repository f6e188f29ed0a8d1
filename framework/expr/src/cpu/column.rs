//! Reading and writing a slot's values, a block at a time.

use std::marker::PhantomData;

use consort_sdk::{Element, ElementType, with_element};

use super::BLOCK;
use crate::{Layout, Store};

/// A slot's values in the host's memory.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    first: *mut u8,
    pub(super) layout: Layout,
    pub(super) stride: Option<usize>,
    /// Nothing writes its memory during the pass, so it can be read where it lies.
    pub(super) is_still: bool,
    memory: PhantomData<&'a mut [u8]>,
}

// SAFETY: by the promise of `Column::new`, each element that is written is used by one thread only.
unsafe impl Sync for Column<'_> {}

impl Column<'_> {
    /// # Safety
    /// `first` is aligned, and valid for the layout's span while the column is used. Memory that a pass
    /// writes is not `still`, belongs to one element alone, and is read by no other.
    pub unsafe fn new(first: *mut u8, layout: Layout, is_still: bool) -> Self {
        Self { first, layout, stride: layout.stride(), is_still, memory: PhantomData }
    }

    /// The same from an address.
    ///
    /// # Safety
    /// As for [`Column::new`].
    pub unsafe fn at((address, layout): (u64, Layout), is_still: bool) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(std::ptr::with_exposed_provenance_mut(address as usize), layout, is_still) }
    }

    /// Panics unless `len` values from `start` on lie within the column.
    #[inline(always)]
    pub(super) fn pointer<T>(&self, start: usize, stride: usize, len: usize) -> *mut T {
        assert!(len == 0 || start + (len - 1) * stride < self.layout.span());
        self.first.cast::<T>().wrapping_add(start)
    }

    /// All the values from its first to its last. Panics unless it is still, and of that type.
    #[inline(always)]
    pub(super) fn still<T: Element>(&self) -> &[T] {
        assert!(self.is_still && self.layout.element == T::TYPE);
        // SAFETY: the span is valid, and nothing writes it during the pass.
        unsafe { std::slice::from_raw_parts(self.first.cast(), self.layout.span()) }
    }

    #[inline(always)]
    pub(super) fn read(&self, start: usize, stride: usize, out: &mut [f64]) {
        with_element!(self.layout.element, T => {
            let first = self.pointer::<T>(start, stride, out.len());
            // SAFETY: `pointer` checked the range.
            let value = |offset: usize| unsafe { first.add(offset).read() }.to_f64();
            match stride {
                1 => fill(out, value),
                _ => fill(out, |n| value(n * stride)),
            }
        })
    }

    /// Gives the first value that does not fit. Those that do are stored all the same.
    #[inline(always)]
    pub(super) fn write(
        &self,
        start: usize,
        stride: usize,
        store: &Store,
        values: &[f64],
        when: Option<&[f64]>,
    ) -> Option<usize> {
        with_element!(self.layout.element, T => {
            let first = self.pointer::<T>(start, stride, values.len());
            let fits = |value: f64| match T::TYPE {
                ElementType::F32 | ElementType::F64 => T::from_f64(value).to_f64().is_finite(),
                // The cast saturates, and the largest integers would round back to the value.
                _ => (T::from_f64(value).to_f64() == value) & (value.abs() < 9e18),
            };
            // SAFETY: `pointer` checked the range, and these elements are this thread's alone.
            let put = |offset: usize, value: f64| unsafe { first.add(offset).write(T::from_f64(value)) };
            // With no early exit, the usual case vectorises.
            let all_fit = !store.checked || values.iter().fold(true, |all, &value| all & fits(value));
            match (all_fit, when, stride) {
                (true, None, 1) => values.iter().enumerate().for_each(|(n, &value)| put(n, value)),
                _ => {
                    let wanted = (0..values.len()).filter(|&n| when.is_none_or(|when| when[n] != 0.0));
                    let stored = wanted.clone().filter(|&n| all_fit || fits(values[n]));
                    stored.for_each(|n| put(n * stride, values[n]));
                    return wanted.take_while(|_| !all_fit).find(|&n| !fits(values[n]));
                }
            }
            None
        })
    }

    #[inline(always)]
    pub(super) fn offset(&self, indices: [usize; 3]) -> usize {
        (0..3).map(|axis| indices[axis] * self.layout.strides[axis]).sum()
    }

    #[inline(always)]
    pub(super) fn gather(&self, elements: &[f64], out: &mut [f64]) {
        let (size, [_, ny, nz]) = (self.layout.size() as f64, self.layout.counts.map(|count| count as f64));
        let is_one = |element: f64| (element >= 0.0) & (element < size) & (element.floor() == element);
        let [sx, sy, sz] = self.layout.strides.map(|stride| stride as f64);
        if size == 0.0 {
            return out.fill(f64::NAN);
        }
        // Offsets are found in floating point, where they are exact and the loops vectorise.
        let known = elements.iter().map(|&element| if is_one(element) { element } else { 0.0 });
        match self.stride {
            Some(stride) => out.iter_mut().zip(known).for_each(|(out, own)| *out = own * stride as f64),
            None => out.iter_mut().zip(known).for_each(|(out, own)| {
                let line = (own / nz).floor();
                let plane = (line / ny).floor();
                *out = plane * sx + (line - plane * ny) * sy + (own - line * nz) * sz;
            }),
        }
        with_element!(self.layout.element, T => {
            for out in out.iter_mut() {
                // SAFETY: the offset is that of one of the layout's elements.
                *out = unsafe { self.first.cast::<T>().add(whole(*out)).read() }.to_f64();
            }
        });
        if !elements.iter().fold(true, |all, &element| all & is_one(element)) {
            out.iter_mut().zip(elements).filter(|own| !is_one(*own.1)).for_each(|own| *own.0 = f64::NAN);
        }
    }

    /// See [`Op::Between`](crate::Op::Between). Only the loads are scalar.
    #[inline(always)]
    pub(super) fn between(&self, places: [&[f64]; 3], out: &mut [f64]) {
        let (Layout { counts, strides, .. }, len) = (self.layout, out.len().min(BLOCK));
        if self.layout.size() == 0 {
            return out.fill(f64::NAN);
        }
        let mut shares = [[0.0; BLOCK]; 3];
        out.fill(0.0);
        for k in 0..3 {
            let (last, stride) = ((counts[k].max(2) - 2) as f64, strides[k] as f64);
            for ((offset, share), &at) in out.iter_mut().zip(&mut shares[k]).zip(places[k]) {
                let low = if at > 0.0 { at.floor() } else { 0.0 };
                let low = if low < last { low } else { last };
                (*offset, *share) = (*offset + low * stride, at - low);
            }
        }
        let [dx, dy, dz] = [0, 1, 2].map(|k| if counts[k] > 1 { strides[k] } else { 0 });
        let blend = |share: f64, a: f64, b: f64| a * (1.0 - share) + b * share;
        with_element!(self.layout.element, T => {
            for n in 0..len {
                let (first, [x, y, z]) = (whole(out[n]), [shares[0][n], shares[1][n], shares[2][n]]);
                // SAFETY: along each axis the index is that of an element, and so is the next unless its step is zero.
                let value = |at: usize| unsafe { self.first.cast::<T>().add(first + at).read() }.to_f64();
                let line = |at: usize| blend(z, value(at), value(at + dz));
                out[n] = blend(x, blend(y, line(0), line(dy)), blend(y, line(dx), line(dx + dy)));
            }
        })
    }
}

/// A whole number below 2⁵², which is in the low bits of this sum.
#[inline(always)]
fn whole(number: f64) -> usize {
    ((number + (1u64 << 52) as f64).to_bits() & ((1 << 52) - 1)) as usize
}

#[inline(always)]
pub(super) fn fill(out: &mut [f64], value: impl Fn(usize) -> f64) {
    for (n, out) in out.iter_mut().enumerate() {
        *out = value(n);
    }
}

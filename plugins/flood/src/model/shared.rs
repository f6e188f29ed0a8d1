//! Structs that the kernels and the CPU share. Each is declared once, here, and its C++ is written from that.

use std::marker::PhantomData;
use std::ops::Range;

use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::Both;
use consort_sdk::{Buffer, ElementType, Result};

/// A type that has a twin in C++.
pub trait Twin: Pod {
    fn name() -> String;

    fn member(name: &str) -> String {
        format!("{} {name}; ", Self::name())
    }
}

macro_rules! twins {
    ($($rust:ty: $cpp:literal),*) => {
        $(impl Twin for $rust {
            fn name() -> String {
                $cpp.into()
            }
        })*
    };
}
twins!(u8: "u8", u16: "u16", u32: "u32", u64: "u64", f32: "float", f64: "double", Both: "Both", Reals: "Lent<Real>", RealPairs: "Lent<Pack<Real, 2>>");

/// In a struct it is a plain array, and in a buffer one that loads at once.
impl<T: Twin, const N: usize> Twin for [T; N] {
    fn name() -> String {
        format!("Pack<{}, {N}>", T::name())
    }

    fn member(name: &str) -> String {
        T::member(&format!("{name}[{N}]"))
    }
}

/// Declares constants and structs, and `declarations`, which gives them in C++.
macro_rules! shared {
    (
        $($(#[$constant_doc:meta])* const $constant:ident: $kind:ty = $value:expr;)*
        ---
        $($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*
    ) => {
        $($(#[$constant_doc])* pub const $constant: $kind = $value;)*
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, consort_sdk::bytemuck::Pod, consort_sdk::bytemuck::Zeroable)]
            #[bytemuck(crate = "consort_sdk::bytemuck")]
            pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

            impl Twin for $name {
                fn name() -> String {
                    stringify!($name).into()
                }
            }
        )*

        pub fn declarations() -> String {
            let mut text = "template <class T> struct Lent { T* at; u64 length; INLINE operator T*() const { return at; } INLINE T* operator->() const { return at; } };\n".to_owned();
            $(text += &format!("constexpr {} {} = {:?};\n", <$kind>::name(), stringify!($constant), $constant);)*
            $(text += &format!("struct {} {{ {}}};\n", stringify!($name), [$(<$type>::member(stringify!($field))),*].concat());)*
            text
        }
    };
}
pub(super) use shared;

/// A buffer's values on the device that steps, or none.
///
/// On the CPU many tasks hold copies at once, as a kernel's blocks do. That is sound because of what
/// [`Lent::new`] asks, and every index is checked.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lent<T> {
    address: u64,
    length: u64,
    values: PhantomData<T>,
}

// SAFETY: it is two integers.
unsafe impl<T> Zeroable for Lent<T> {}
// SAFETY: likewise.
unsafe impl<T: Pod> Pod for Lent<T> {}

impl<T: Twin> Twin for Lent<T> {
    fn name() -> String {
        format!("Lent<{}>", T::name())
    }
}

impl<T: Pod> Lent<T> {
    /// # Safety
    /// While it is used, nothing else touches or frees the buffer, no task writes a value that another reads or
    /// writes except through [`Lent::atomic`], and one that is `on_gpu` goes only to kernels.
    pub unsafe fn new(buffer: &mut Buffer<T>, on_gpu: bool) -> Result<Self> {
        let address = match buffer.len() {
            0 => 0,
            _ if on_gpu => buffer.address_to_update()?,
            _ => buffer.update()?.as_mut_ptr().expose_provenance() as u64,
        };
        Ok(Self { address, length: buffer.len() as u64, values: PhantomData })
    }

    pub fn exists(self) -> bool {
        self.length > 0
    }

    pub fn count(self) -> usize {
        self.length as usize
    }

    #[inline(always)]
    fn pointer(self, first: usize, count: usize) -> *mut T {
        assert!(first + count <= self.length as usize);
        std::ptr::with_exposed_provenance_mut::<T>(self.address as usize).wrapping_add(first)
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        // SAFETY: the index is checked, and `new` rules out a race.
        unsafe { self.pointer(index, 1).read() }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: likewise.
        unsafe { self.pointer(index, 1).write(value) }
    }

    pub fn change(self, index: usize, change: impl FnOnce(&mut T)) {
        let mut value = self.get(index);
        change(&mut value);
        self.set(index, value);
    }

    /// The addresses of some values, or of none if there is no buffer.
    pub fn span(self, first: usize, count: usize) -> Range<usize> {
        let [start, end] = [first, first + count].map(|n| self.address as usize + n * size_of::<T>());
        if self.exists() { start..end } else { 0..0 }
    }

    /// The values from `first` on, each as it is asked for.
    #[inline(always)]
    pub fn range(self, first: usize, count: usize) -> impl Iterator<Item = T> + Clone {
        let start = self.pointer(first, count);
        // SAFETY: the range is checked, and `new` rules out a race.
        (0..count).map(move |n| unsafe { start.add(n).read() })
    }

    #[inline(always)]
    pub fn fill(self, first: usize, values: impl ExactSizeIterator<Item = T>) {
        let (count, start) = (values.len(), self.pointer(first, values.len()));
        // SAFETY: likewise.
        (0..count).zip(values).for_each(|(n, value)| unsafe { start.add(n).write(value) });
    }
}

impl Lent<u32> {
    pub fn atomic(&self, index: usize) -> &std::sync::atomic::AtomicU32 {
        // SAFETY: the index is checked, and tasks that share a value all come this way.
        unsafe { std::sync::atomic::AtomicU32::from_ptr(self.pointer(index, 1)) }
    }
}

/// Values of the engine's precision, which the CPU reads and writes as `f64`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Reals {
    address: u64,
    /// Twice the number of values, and one more for single precision.
    shape: u64,
}

/// The same, which kernels load two at a time.
#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct RealPairs(pub Reals);

impl Reals {
    pub fn new(bytes: Lent<u8>, real: ElementType) -> Self {
        Self {
            address: bytes.address,
            shape: bytes.length / real.bytes() as u64 * 2 + u64::from(real == ElementType::F32),
        }
    }

    pub fn exists(self) -> bool {
        self.shape > 1
    }

    #[inline(always)]
    pub fn is_narrow(self) -> bool {
        self.shape & 1 == 1
    }

    #[inline(always)]
    fn typed<T>(self) -> Lent<T> {
        Lent { address: self.address, length: self.shape / 2, values: PhantomData }
    }

    pub fn span(self, first: usize, count: usize) -> Range<usize> {
        if self.is_narrow() {
            self.typed::<f32>().span(first, count)
        } else {
            self.typed::<f64>().span(first, count)
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        if self.is_narrow() { self.typed::<f32>().get(index).into() } else { self.typed().get(index) }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: f64) {
        if self.is_narrow() { self.typed().set(index, value as f32) } else { self.typed().set(index, value) }
    }

    #[inline(always)]
    pub fn load(self, first: usize, into: &mut [f64]) {
        match (self.is_narrow(), into.len()) {
            (true, count) => into
                .iter_mut()
                .zip(self.typed::<f32>().range(first, count))
                .for_each(|(own, value)| *own = value.into()),
            (false, count) => {
                into.iter_mut().zip(self.typed().range(first, count)).for_each(|(own, value)| *own = value)
            }
        }
    }

    #[inline(always)]
    pub fn store(self, first: usize, values: &[f64]) {
        match self.is_narrow() {
            true => self.typed().fill(first, values.iter().map(|&value| value as f32)),
            false => self.typed().fill(first, values.iter().copied()),
        }
    }
}

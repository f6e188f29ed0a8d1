//! The types that arrays and fields hold.

use bytemuck::Pod;
use consort_abi::element as code;

/// The type of an array's or a field's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum ElementType {
    /// `f32`.
    F32 = code::F32,
    /// `f64`.
    F64 = code::F64,
    /// `i32`.
    I32 = code::I32,
    /// `i64`.
    I64 = code::I64,
    /// `u8`.
    U8 = code::U8,
    /// `u16`.
    U16 = code::U16,
    /// `u32`.
    U32 = code::U32,
    /// `u64`.
    U64 = code::U64,
    /// One byte, 0 or 1.
    Bool = code::BOOL,
}

impl ElementType {
    /// From its number at the boundary.
    pub fn from_code(code: u32) -> Option<Self> {
        use ElementType::*;
        [F32, F64, I32, I64, U8, U16, U32, U64, Bool].into_iter().find(|&element| element as u32 == code)
    }

    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::Bool => 1,
            Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

/// A Rust type that stands for an [`ElementType`].
pub trait Element: Pod + Send + Sync {
    /// The type that it stands for.
    const TYPE: ElementType;
    /// Its name in CUDA C++.
    const CUDA: &str;
    /// As `as` does.
    fn to_f64(self) -> f64;
    /// Rounds or saturates, as `as` does.
    fn from_f64(value: f64) -> Self;
}

macro_rules! elements {
    ($($rust:ty => $variant:ident $cuda:literal),*) => {$(
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
            const CUDA: &str = $cuda;
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
elements!(f32 => F32 "float", f64 => F64 "double", i32 => I32 "int", i64 => I64 "i64");
elements!(u8 => U8 "u8", u16 => U16 "u16", u32 => U32 "u32", u64 => U64 "u64");

/// Evaluates `$body` with `$alias` naming the Rust type of an [`ElementType`].
#[macro_export]
macro_rules! with_element {
    ($element:expr, $alias:ident => $body:expr) => {
        $crate::with_element!(@each $element, $alias, $body,
            F32 f32, F64 f64, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, Bool u8)
    };
    (@each $element:expr, $alias:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $element {
            $($crate::ElementType::$variant => {
                type $alias = $rust;
                $body
            })*
        }
    };
}

//! The self-describing value tree in which small things cross.

use std::ffi::c_void;

/// Borrowed UTF-8, with no terminator.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawStr {
    pub data: *const u8,
    pub len: usize,
}

/// One node of a tree. Its `kind` says what the other members mean; unused ones are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawValue {
    pub kind: u32,
    /// For arrays, one of [`element`].
    pub element: u32,
    /// A bool, an integer, or the bits of a float.
    pub bits: u64,
    /// Text, or an array's values with the last axis fastest.
    pub data: *const u8,
    pub data_len: usize,
    /// A list's items, a map's keys and values in turn, or an array's shape as integers.
    pub items: *const RawValue,
    pub item_count: usize,
}

/// Values of [`RawValue::kind`].
pub mod kind {
    pub const NULL: u32 = 0;
    pub const BOOL: u32 = 1;
    pub const INTEGER: u32 = 2;
    pub const FLOAT: u32 = 3;
    pub const TEXT: u32 = 4;
    pub const LIST: u32 = 5;
    pub const MAP: u32 = 6;
    pub const ARRAY: u32 = 7;
}

/// Element types of arrays and fields.
pub mod element {
    pub const F32: u32 = 1;
    pub const F64: u32 = 2;
    pub const I32: u32 = 3;
    pub const I64: u32 = 4;
    pub const U8: u32 = 5;
    pub const U16: u32 = 6;
    pub const U32: u32 = 7;
    pub const U64: u32 = 8;
    /// One byte, 0 or 1.
    pub const BOOL: u32 = 9;
}

/// Where a call sends its result or its error. `send` copies the tree; a later one replaces it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Reply {
    pub receiver: *mut c_void,
    pub send: unsafe extern "C" fn(receiver: *mut c_void, value: *const RawValue),
}

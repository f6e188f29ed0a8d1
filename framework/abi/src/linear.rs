//! The host's extension for dense linear algebra in `f64`.

use crate::{Context, Handle, Status};

/// The name and revision by which `extension` gives a [`LinearAlgebraTable`].
pub const LINEAR_ALGEBRA: (&str, u32) = ("consort.linear_algebra", 1);

/// Rows that follow each other from the start of a buffer, without gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawMatrix {
    pub buffer: Handle,
    /// As it is stored.
    pub rows: u32,
    pub columns: u32,
    /// Any but zero uses its transpose.
    pub transposed: u32,
}

/// The work is queued on the GPU if the run has one with cuBLAS and cuSOLVER, and else done on the host's threads.
/// Neither function may be called while a graph is recorded.
#[repr(C)]
pub struct LinearAlgebraTable {
    /// `product` becomes `factor`·`left`·`right` + `kept`·`product`. It is stored by rows, in a buffer of its own,
    /// and is not read if `kept` is zero.
    pub multiply: unsafe extern "C" fn(
        context: Context,
        factor: f64,
        left: RawMatrix,
        right: RawMatrix,
        kept: f64,
        product: Handle,
    ) -> Status,
    /// Replaces the rows of a symmetric matrix by its orthonormal eigenvectors, and fills another buffer with the
    /// eigenvalues, from the lowest.
    pub eigensolve:
        unsafe extern "C" fn(context: Context, matrix: Handle, size: u32, values: Handle) -> Status,
}

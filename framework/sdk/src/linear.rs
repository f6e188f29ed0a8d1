//! Dense products and eigenproblems, which the host runs on the GPU or on its threads.

use consort_abi::{LINEAR_ALGEBRA, LinearAlgebraTable, RawMatrix};

use crate::raw::lend_str;
use crate::{Buffer, Error, Host, Result};

/// The start of a buffer as a matrix, stored by rows.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    buffer: &'a Buffer<f64>,
    stored: [usize; 2],
    transposed: bool,
}

/// A count that is too large for the boundary is too large for any buffer, so the host refuses it.
fn narrowed(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

impl<'a> Matrix<'a> {
    /// The buffer must hold at least so many values.
    pub fn new(buffer: &'a Buffer<f64>, rows: usize, columns: usize) -> Self {
        Self { buffer, stored: [rows, columns], transposed: false }
    }

    /// The same values, used as their transpose.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    /// Its rows and columns as a factor, so those of the transpose if that is taken.
    pub fn shape(self) -> [usize; 2] {
        let [rows, columns] = self.stored;
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }

    fn raw(self) -> RawMatrix {
        let [rows, columns] = self.stored.map(narrowed);
        RawMatrix { buffer: self.buffer.handle, rows, columns, transposed: u32::from(self.transposed) }
    }
}

/// The host's extension for linear algebra.
#[derive(Clone)]
pub struct LinearAlgebra {
    host: Host,
    table: &'static LinearAlgebraTable,
}

impl Host {
    /// The extension, or an error if the host lacks it.
    pub fn linear_algebra(&self) -> Result<LinearAlgebra> {
        let (name, revision) = LINEAR_ALGEBRA;
        // SAFETY: the name outlives the call, which gives null or a static table of the type that goes with it.
        let table =
            unsafe { (self.table.extension)(lend_str(name), revision).cast::<LinearAlgebraTable>().as_ref() };
        let table =
            table.ok_or_else(|| Error::failed("this host has no linear algebra").help("update Consort"))?;
        Ok(LinearAlgebra { host: self.clone(), table })
    }
}

impl LinearAlgebra {
    /// Sets `product` to `left`·`right`, and grows it if it must.
    pub fn multiply(&self, left: Matrix, right: Matrix, product: &mut Buffer<f64>) -> Result<()> {
        product.make_room("a product of matrices", left.shape()[0] * right.shape()[1])?;
        self.multiply_add(1.0, left, right, 0.0, product)
    }

    /// Sets `product` to `factor`·`left`·`right` + `kept`·`product`.
    pub fn multiply_add(
        &self,
        factor: f64,
        left: Matrix,
        right: Matrix,
        kept: f64,
        product: &mut Buffer<f64>,
    ) -> Result<()> {
        // SAFETY: the context is valid, and the host checks the buffers and their sizes.
        self.host.check(unsafe {
            (self.table.multiply)(self.host.context, factor, left.raw(), right.raw(), kept, product.handle)
        })
    }

    /// Replaces the rows of a symmetric matrix by its eigenvectors, and gives the eigenvalues, from the lowest.
    pub fn eigensolve(&self, matrix: &mut Buffer<f64>, size: usize) -> Result<Vec<f64>> {
        let mut values = self.host.buffer("eigenvalues", size)?;
        // SAFETY: the context is valid, and the host checks the buffers and their sizes.
        self.host.check(unsafe {
            (self.table.eigensolve)(self.host.context, matrix.handle, narrowed(size), values.handle)
        })?;
        values.read().map(<[f64]>::to_vec)
    }
}

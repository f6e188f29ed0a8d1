//! Dense linear algebra on the store's buffers: with the GPU's libraries if the run has them, and else on the CPU.

use consort_abi::{Handle, RawMatrix, access};
use consort_dense::Gemm;
use consort_sdk::{Error, Result};

use crate::Runtime;
use crate::device::Solvers;
use crate::store::{HOST, Store};

/// Refuses a buffer that lacks room for a matrix, or a matrix too large for the libraries' integers.
fn check_holds(store: &mut Store, buffer: Handle, [rows, columns]: [usize; 2]) -> Result<()> {
    if store.is_recording() {
        return Err(Error::failed("an engine asked for linear algebra inside a graph"));
    } else if rows.max(columns) > i32::MAX as usize || rows * columns > store.size(buffer)? / 8 {
        return Err(Error::failed(format!(
            "an engine's buffer is too small for a matrix of {rows} by {columns}"
        )));
    }
    Ok(())
}

/// Writing part of a buffer must keep the rest.
fn writing(store: &mut Store, buffer: Handle, values: usize) -> Result<u32> {
    Ok(if store.size(buffer)? == 8 * values { access::OVERWRITE } else { access::UPDATE })
}

fn doubles(store: &mut Store, buffer: Handle, access: u32, count: usize) -> Result<*mut [f64]> {
    Ok(bytemuck::cast_slice_mut(&mut store.on_host(buffer, access)?[..8 * count]))
}

impl Runtime {
    fn solvers(&self) -> Option<&Solvers> {
        let start = || {
            let started = self.store().device().ok()?.solvers()?;
            let warn = |error: &Error| {
                tracing::warn!(
                    "{}",
                    [&error.message].into_iter().chain(&error.help).cloned().collect::<Vec<_>>().join(": ")
                );
            };
            started.inspect_err(warn).ok()
        };
        self.solvers.get_or_init(start).as_ref()
    }

    pub(crate) fn multiply(
        &self,
        alpha: f64,
        [left, right]: [RawMatrix; 2],
        beta: f64,
        product: Handle,
    ) -> Result<()> {
        let (solvers, store) = (self.solvers(), &mut *self.store());
        let stored = |matrix: RawMatrix| [matrix.rows as usize, matrix.columns as usize];
        let [[rows, inner], [other, columns]] = [left, right].map(|matrix| {
            let [rows, columns] = stored(matrix);
            if matrix.transposed == 0 { [rows, columns] } else { [columns, rows] }
        });
        if inner != other || [left.buffer, right.buffer].contains(&product) {
            return Err(Error::failed("an engine multiplied matrices that do not fit, or into one of them"));
        }
        check_holds(store, left.buffer, stored(left))?;
        check_holds(store, right.buffer, stored(right))?;
        check_holds(store, product, [rows, columns])?;
        if rows * columns == 0 {
            return Ok(());
        }
        // Read by columns, each matrix is its transpose, so the factors change places.
        let transposed = [right, left].map(|matrix| matrix.transposed != 0);
        let gemm = Gemm { m: columns, n: rows, k: inner, transposed, alpha, beta };
        let written = if beta == 0.0 { writing(store, product, rows * columns)? } else { access::UPDATE };
        if let Some(solvers) = solvers {
            let [a, b] = [right, left].map(|matrix| store.on_device(matrix.buffer, access::READ));
            return solvers.multiply(&gemm, [a?, b?, store.on_device(product, written)?]);
        }
        let c = doubles(store, product, written, rows * columns)?;
        let count = |matrix: RawMatrix| stored(matrix).iter().product::<usize>();
        let (a, b) = if left.buffer == right.buffer {
            let both = doubles(store, left.buffer, access::READ, count(left).max(count(right)))?;
            (both, both)
        } else {
            (
                doubles(store, right.buffer, access::READ, count(right))?,
                doubles(store, left.buffer, access::READ, count(left))?,
            )
        };
        // SAFETY: a buffer's host copy never moves, the store stays borrowed, and the product is neither factor.
        unsafe { gemm.run([&*a, &*b], &mut *c) };
        Ok(())
    }

    pub(crate) fn eigensolve(&self, matrix: Handle, size: usize, values: Handle) -> Result<()> {
        let (solvers, store) = (self.solvers(), &mut *self.store());
        check_holds(store, matrix, [size, size])?;
        check_holds(store, values, [1, size])?;
        if matrix == values {
            return Err(Error::failed("an engine gave one buffer for a matrix and its eigenvalues"));
        } else if size == 0 {
            return Ok(());
        }
        let failed =
            |cause: &str| Error::failed(format!("cannot diagonalise a matrix of size {size}: {cause}"));
        let written = writing(store, values, size)?;
        let Some(solvers) = solvers else {
            let values = doubles(store, values, written, size)?;
            let matrix = doubles(store, matrix, access::UPDATE, size * size)?;
            // SAFETY: a buffer's host copy never moves, the store stays borrowed, and the two differ.
            return unsafe { consort_dense::eigensolve(&mut *matrix, &mut *values) }.map_err(failed);
        };
        let (vectors, energies) =
            (store.on_device(matrix, access::UPDATE)?, store.on_device(values, written)?);
        let room = solvers.room(size as i32, [vectors, energies])?;
        let (bytes, mut outcome) = (8 * room as u64, [0; 4]);
        let work = store.create(HOST, "the eigensolver's work", bytes + 8)?;
        let solved = store.on_device(work, access::OVERWRITE).and_then(|start| {
            solvers.eigensolve(size as i32, room, [vectors, energies, start, start + bytes])?;
            store.peek(work, bytes as usize, &mut outcome)
        });
        store.release(work);
        solved?;
        let mut found = vec![0.0f64; size];
        store.peek(values, 0, bytemuck::cast_slice_mut(&mut found))?;
        match i32::from_ne_bytes(outcome) {
            _ if !found.iter().all(|value| value.is_finite()) => {
                Err(failed("the matrix holds a value that is not finite"))
            }
            0 => Ok(()),
            ..0 => Err(failed("cuSOLVER refused an argument")),
            _ => Err(failed("it did not converge")),
        }
    }
}

//! Dense products and eigenproblems through faer, in BLAS's terms so that the GPU's libraries take the same calls.
//!
//! It is a crate of its own so that faer's generic code is compiled once, and not at each change of the host.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// C = alpha·op(A)·op(B) + beta·C, with all three stored by columns without gaps.
#[derive(Clone, Copy)]
pub struct Gemm {
    /// C is m by n, and the sums have k terms.
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transposed: [bool; 2],
    pub alpha: f64,
    pub beta: f64,
}

/// Small jobs end sooner on one thread.
fn threads(multiplications: usize) -> Par {
    if multiplications < 1 << 23 { Par::Seq } else { Par::rayon(0) }
}

impl Gemm {
    /// The rows and columns of A and B as they are stored.
    pub fn stored(&self) -> [[usize; 2]; 2] {
        let turned = |[rows, columns]: [usize; 2], is_turned| {
            if is_turned { [columns, rows] } else { [rows, columns] }
        };
        [turned([self.m, self.k], self.transposed[0]), turned([self.k, self.n], self.transposed[1])]
    }

    pub fn run(&self, factors: [&[f64]; 2], c: &mut [f64]) {
        let [a, b] = [0, 1].map(|side| {
            let [rows, columns] = self.stored()[side];
            let stored = MatRef::from_column_major_slice(&factors[side][..rows * columns], rows, columns);
            if self.transposed[side] { stored.transpose() } else { stored }
        });
        let c = &mut c[..self.m * self.n];
        if self.beta != 0.0 && self.beta != 1.0 {
            c.iter_mut().for_each(|value| *value *= self.beta);
        }
        let (c, accumulate) = (
            MatMut::from_column_major_slice_mut(c, self.m, self.n),
            if self.beta == 0.0 { Accum::Replace } else { Accum::Add },
        );
        matmul(c, accumulate, a, b, self.alpha, threads(self.m * self.n * self.k));
    }
}

/// Replaces a symmetric matrix by its eigenvectors, one after another, and fills `values`. It fails if a value is not
/// finite, if memory is short, or if the iteration does not end.
pub fn eigensolve(matrix: &mut [f64], values: &mut [f64]) -> Result<(), &'static str> {
    let size = values.len();
    if !matrix.iter().all(|value| value.is_finite()) {
        return Err("the matrix holds a value that is not finite");
    }
    let (original, threads) = (matrix.to_vec(), threads(size.pow(3)));
    let room = self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, threads, Default::default());
    self_adjoint_evd(
        MatRef::from_column_major_slice(&original, size, size),
        DiagMut::from_slice_mut(values),
        Some(MatMut::from_column_major_slice_mut(matrix, size, size)),
        threads,
        MemStack::new(&mut MemBuffer::try_new(room).map_err(|_| "there is too little memory")?),
        Default::default(),
    )
    .map_err(|_| "it did not converge")
}

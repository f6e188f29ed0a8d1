//! Whole matrices that know their shape, on whichever device the host's linear algebra runs.

use consort_sdk::linear::{LinearAlgebra, Matrix};
use consort_sdk::{Array, Buffer, Host, Param, Result, Value};

use crate::grid::misfit;
use crate::vectors::Vectors;

pub struct Dense {
    pub values: Buffer<f64>,
    pub rows: usize,
    pub columns: usize,
}

pub struct Algebra {
    pub host: Host,
    linear: LinearAlgebra,
    pub vectors: Vectors,
}

impl Dense {
    pub fn count(&self) -> usize {
        self.rows * self.columns
    }

    pub fn all(&self) -> Matrix<'_> {
        self.first(self.rows)
    }

    /// So many of its rows.
    pub fn first(&self, rows: usize) -> Matrix<'_> {
        Matrix::new(&self.values, rows, self.columns)
    }

    pub fn transpose(&self) -> Matrix<'_> {
        self.all().transpose()
    }

    pub fn save(&mut self) -> Result<Value> {
        Ok(Value::Array(Array::new(self.values.read()?, &[self.rows, self.columns])))
    }
}

impl Algebra {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self { host: host.clone(), linear: host.linear_algebra()?, vectors: Vectors::new(host) })
    }

    pub fn zeros(&self, rows: usize, columns: usize) -> Result<Dense> {
        Ok(Dense { values: self.host.buffer("a whole matrix", rows * columns)?, rows, columns })
    }

    pub fn by_rows(&self, values: &[f64], columns: usize) -> Result<Dense> {
        Ok(Dense {
            values: self.host.buffer_from("a whole matrix", values)?,
            rows: values.len() / columns.max(1),
            columns,
        })
    }

    /// What [`Dense::save`] gave, which must have a shape that `fits`.
    pub fn load(&self, saved: Value, fits: impl Fn([usize; 2]) -> bool) -> Result<Dense> {
        let array = Array::from_value(saved)?;
        match *array.shape() {
            [rows, columns] if fits([rows, columns]) => self.by_rows(&array.to_vec(), columns),
            _ => Err(misfit()),
        }
    }

    pub fn product(&self, left: Matrix, right: Matrix) -> Result<Dense> {
        let mut product = self.zeros(left.shape()[0], right.shape()[1])?;
        self.multiply_add(1.0, left, right, 0.0, &mut product.values).map(|()| product)
    }

    /// Sets `sum` to `factor`·`left`·`right` + `kept`·`sum`.
    pub fn multiply_add(
        &self,
        factor: f64,
        left: Matrix,
        right: Matrix,
        kept: f64,
        sum: &mut Buffer<f64>,
    ) -> Result<()> {
        self.host.check_cancelled()?;
        self.linear.multiply_add(factor, left, right, kept, sum)
    }

    /// A matrix in the basis of the rows of `basis`.
    pub fn transformed(&self, basis: Matrix, matrix: Matrix) -> Result<Dense> {
        self.product(self.product(basis, matrix)?.all(), basis.transpose())
    }

    /// Replaces a symmetric matrix's rows by its eigenvectors, and gives the eigenvalues from the lowest.
    pub fn eigensolve(&self, matrix: &mut Dense) -> Result<Vec<f64>> {
        self.linear.eigensolve(&mut matrix.values, matrix.rows)
    }

    /// Rows that are orthonormal under an overlap matrix, and span all but its nearly dependent directions.
    pub fn orthonormal(&self, mut overlap: Dense) -> Result<Dense> {
        const DEPENDENT: f64 = 1e-7;
        let (values, size) = (self.eigensolve(&mut overlap)?, overlap.columns);
        let kept = overlap.values.read()?.chunks(size).zip(values).filter(|own| own.1 >= DEPENDENT);
        let scaled = kept.flat_map(|(row, value)| row.iter().map(move |own| own / value.sqrt()));
        self.by_rows(&scaled.collect::<Vec<_>>(), size)
    }

    /// The lowest so many solutions of an eigenproblem by rows, in the span of an orthonormal basis, and all values.
    pub fn orbitals(&self, basis: &Dense, matrix: Matrix, count: usize) -> Result<(Dense, Vec<f64>)> {
        let mut vectors = self.transformed(basis.all(), matrix)?;
        let values = self.eigensolve(&mut vectors)?;
        Ok((self.product(vectors.first(count.min(basis.rows)), basis.all())?, values))
    }

    /// The sum of matrices of one shape, each times its weight.
    pub fn sum(&mut self, terms: Vec<(f64, &mut Dense)>) -> Result<Dense> {
        let mut sum = self.zeros(terms[0].1.rows, terms[0].1.columns)?;
        let terms = terms.into_iter().map(|(weight, term)| (weight, &mut term.values));
        self.vectors.add(sum.count(), terms, &mut sum.values).map(|()| sum)
    }
}

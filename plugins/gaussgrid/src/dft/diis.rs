//! Pulay's direct inversion in the iterative subspace: the mean of past matrices whose residual is least.

use consort_sdk::{Result, Value};

use super::dense::{Algebra, Dense};

const DEPTH: usize = 10;

struct Entry {
    matrix: Dense,
    residual: Dense,
    /// Of its residual with those before it, and last with itself.
    products: Vec<f64>,
}

#[derive(Default)]
pub struct Diis(Vec<Entry>);

impl Diis {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes a Kohn–Sham matrix and its residual, and gives the square of that one's norm.
    pub fn push(&mut self, algebra: &mut Algebra, matrix: Dense, mut residual: Dense) -> Result<f64> {
        if self.0.len() == DEPTH {
            self.0.remove(0);
            self.0.iter_mut().for_each(|entry| _ = entry.products.remove(0));
        }
        let (count, others) =
            (residual.count(), self.0.iter_mut().map(|entry| Some(&mut entry.residual.values)));
        let products =
            others.chain([None]).map(|other| algebra.vectors.dot(count, &mut residual.values, other));
        let products: Vec<_> = products.collect::<Result<_>>()?;
        let square = products[products.len() - 1];
        self.0.push(Entry { matrix, residual, products });
        Ok(square)
    }

    /// None if it holds nothing.
    pub fn extrapolate(&mut self, algebra: &mut Algebra) -> Result<Option<Dense>> {
        let count = self.0.len();
        if count == 0 {
            return Ok(None);
        }
        // The residuals fall by many orders, so each is scaled to one.
        let scales = Vec::from_iter(
            self.0.iter().enumerate().map(|(own, entry)| 1.0 / entry.products[own].max(1e-60).sqrt()),
        );
        let cosine = |(i, j): (usize, usize)| self.0[i.max(j)].products[i.min(j)] * scales[i] * scales[j];
        let mut vectors = algebra.by_rows(
            &Vec::from_iter((0..count * count).map(|index| cosine((index / count, index % count)))),
            count,
        )?;
        let (values, mut weights) = (algebra.eigensolve(&mut vectors)?, vec![0.0; count]);
        for (vector, value) in vectors.values.read()?.chunks(count).zip(values) {
            let share =
                vector.iter().zip(&scales).map(|(own, scale)| own * scale).sum::<f64>() / value.max(1e-12);
            (0..count).for_each(|index| weights[index] += share * vector[index] * scales[index]);
        }
        let total: f64 = weights.iter().sum();
        algebra
            .sum(
                weights
                    .iter()
                    .zip(&mut self.0)
                    .map(|(weight, entry)| (weight / total, &mut entry.matrix))
                    .collect(),
            )
            .map(Some)
    }

    pub fn save(&mut self) -> Result<Value> {
        let entries = self.0.iter_mut().map(|entry| {
            Ok(Value::map([("matrix", entry.matrix.save()?), ("residual", entry.residual.save()?)]))
        });
        entries.collect::<Result<_>>().map(Value::List)
    }

    /// The matrices are squares of one size, and the residuals of another.
    pub fn load(algebra: &mut Algebra, entries: Vec<Value>, size: usize) -> Result<Self> {
        let mut diis = Self::default();
        for mut entry in entries {
            let matrix = algebra.load(entry.take("matrix"), |shape| shape == [size; 2])?;
            let rank = diis.0.first().map(|first| first.residual.rows);
            let residual =
                algebra.load(entry.take("residual"), |shape| shape == [rank.unwrap_or(shape[0]); 2])?;
            diis.push(algebra, matrix, residual)?;
        }
        Ok(diis)
    }
}

//! Statistics whose bits depend neither on the number of threads nor on the device.

use consort_sdk::sum::{FixedScale, FixedSum};
use consort_sdk::{Element, Result, vectorized};
use rayon::prelude::*;

use crate::{Array, Data};

/// The least and the greatest value; both NaN if any value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    pub min: f64,
    pub max: f64,
}

/// Numbers that can be reduced, wherever they are. Two passes give every statistic.
pub trait Statistics {
    fn count(&self) -> usize;
    fn extremes(&self) -> Result<Extremes>;
    /// Σ (x − `centre`), or the sum of its squares.
    fn fixed_sum(&self, scale: FixedScale, centre: f64, squared: bool) -> Result<FixedSum>;

    fn sum(&self) -> Result<f64> {
        moment(self, 0.0, false)
    }

    fn mean(&self) -> Result<f64> {
        Ok(self.sum()? / self.count() as f64)
    }

    /// The standard deviation, with n − 1.
    fn sd(&self) -> Result<f64> {
        Ok((moment(self, self.mean()?, true)? / (self.count() as f64 - 1.0)).sqrt())
    }

    fn rms(&self) -> Result<f64> {
        Ok((moment(self, 0.0, true)? / self.count() as f64).sqrt())
    }
}

fn moment(values: &(impl Statistics + ?Sized), centre: f64, squared: bool) -> Result<f64> {
    if values.count() == 0 {
        return Ok(0.0);
    }
    let Extremes { min, max } = values.extremes()?;
    let [low, high] = [min, max].map(|value| term(value, centre, squared));
    if !(low.is_finite() && high.is_finite()) {
        return Ok(low + high);
    }
    let scale = FixedScale::new(low.abs().max(high.abs()), values.count());
    Ok(scale.value(values.fixed_sum(scale, centre, squared)?))
}

#[inline]
fn term(value: f64, centre: f64, squared: bool) -> f64 {
    if squared { (value - centre) * (value - centre) } else { value - centre }
}

const CHUNK: usize = 1 << 15;

/// The least, the greatest and whether any is NaN, by integers that order as the values do, since those vectorise.
#[inline(always)]
fn extremes_of<T: Element>(values: &[T]) -> (f64, f64, bool) {
    // It is its own inverse.
    let ordered = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for key in values.iter().map(|value| ordered(value.to_f64().to_bits() as i64)) {
        (least, greatest) = (least.min(key), greatest.max(key));
    }
    let [min, max] = [least, greatest].map(|key| f64::from_bits(ordered(key) as u64));
    (min, max, min.is_nan() || max.is_nan())
}

impl<T: Element> Statistics for &[T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn extremes(&self) -> Result<Extremes> {
        const NONE: (f64, f64, bool) = (f64::INFINITY, f64::NEG_INFINITY, false);
        let merge = |a: (f64, f64, bool), b: (f64, f64, bool)| (a.0.min(b.0), a.1.max(b.1), a.2 | b.2);
        let of_chunk = |chunk: &[T]| vectorized!(_ => extremes_of(chunk));
        let (min, max, any_nan) = self.par_chunks(CHUNK).map(of_chunk).reduce(|| NONE, merge);
        Ok(if any_nan { Extremes { min: f64::NAN, max: f64::NAN } } else { Extremes { min, max } })
    }

    fn fixed_sum(&self, scale: FixedScale, centre: f64, squared: bool) -> Result<FixedSum> {
        let of_chunk = |chunk: &[T]| {
            vectorized!(_ => {
                let mut sum = FixedSum::default();
                for value in chunk {
                    sum = sum.merge(scale.words_in_lanes(term(value.to_f64(), centre, squared)).into());
                }
                sum
            })
        };
        Ok(self.par_chunks(CHUNK).map(of_chunk).reduce(FixedSum::default, FixedSum::merge))
    }
}

impl Statistics for Array {
    fn count(&self) -> usize {
        self.size()
    }

    fn extremes(&self) -> Result<Extremes> {
        if let Data::F32(values) = self.data() {
            values.as_slice().extremes()
        } else {
            (&*self.numbers()?).extremes()
        }
    }

    fn fixed_sum(&self, scale: FixedScale, centre: f64, squared: bool) -> Result<FixedSum> {
        match self.data() {
            Data::F32(values) => values.as_slice().fixed_sum(scale, centre, squared),
            _ => (&*self.numbers()?).fixed_sum(scale, centre, squared),
        }
    }
}

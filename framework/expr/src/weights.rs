//! The tables of [`Op::Weighted`](crate::Op::Weighted): sparse matrices that are products of one factor for each axis.
//!
//! A table is 32-bit words. It starts with a [`Header`] for each factor. `kernels/host/tables.cuh` reads it too.

use consort_sdk::Element;
use consort_sdk::bytemuck::{Pod, Zeroable, cast_slice, try_cast_slice};

/// Rows of up to so many terms are padded to one length, which vectorises.
const MOST_PADDED: usize = 4;

/// Takes the source's elements along one of its axes to the target's along one of its own.
#[derive(Clone, Default)]
pub struct Factor {
    pub axis: usize,
    /// Where each row's terms end.
    ends: Vec<u32>,
    columns: Vec<u32>,
    weights: Vec<f64>,
}

/// The offsets count words.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Header {
    rows: u32,
    axis: u32,
    /// If it is not zero, all rows have so many terms, and the kth terms of all rows lie together.
    width: u32,
    starts: u32,
    columns: u32,
    weights: u32,
}

const HEADER_WORDS: usize = 3 * size_of::<Header>() / 4;

impl Factor {
    pub fn new(axis: usize) -> Self {
        Self { axis, ..Self::default() }
    }

    /// One row, which takes the first element.
    pub fn unit() -> Self {
        let mut own = Self::new(0);
        own.push_row([(0, 1.0)]);
        own
    }

    pub fn push_row(&mut self, terms: impl IntoIterator<Item = (usize, f64)>) {
        for (column, weight) in terms.into_iter().filter(|term| term.1 != 0.0) {
            self.columns.push(column as u32);
            self.weights.push(weight);
        }
        self.ends.push(self.columns.len() as u32);
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    fn span(&self, row: usize) -> std::ops::Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.span(row).map(|term| (self.columns[term] as usize, self.weights[term]))
    }

    fn pack(&self, words: &mut Vec<u32>) -> Header {
        let lengths = (0..self.rows()).map(|row| self.span(row).len());
        let width = Some(lengths.clone().max().unwrap_or(0))
            .filter(|&width| width <= MOST_PADDED && lengths.min() > Some(0))
            .unwrap_or(0);
        let (mut columns, mut weights, starts) = (Vec::new(), Vec::new(), words.len() as u32);
        for (k, span) in (0..width).flat_map(|k| (0..self.rows()).map(move |row| (k, self.span(row)))) {
            columns.push(self.columns[(span.start + k).min(span.end - 1)]);
            weights.push(if k < span.len() { self.weights[span.start + k] } else { 0.0 });
        }
        if width == 0 {
            words.extend([0].iter().chain(&self.ends));
            (columns, weights) = (self.columns.clone(), self.weights.clone());
        }
        let first = words.len();
        words.extend(columns);
        words.resize(words.len().next_multiple_of(2), 0);
        let [rows, axis, width, columns, at] =
            [self.rows(), self.axis, width, first, words.len()].map(|own| own as u32);
        words.extend(cast_slice::<f64, u32>(&weights));
        Header { rows, axis, width, starts, columns, weights: at }
    }
}

/// The table for a target whose elements run through the factors' rows, the last fastest. None if it is too large.
pub fn pack(factors: &[Factor; 3]) -> Option<Vec<u32>> {
    let (mut words, mut ordered) = (vec![0; HEADER_WORDS], factors.each_ref());
    // The inner loop should be long.
    ordered.sort_by_key(|factor| factor.rows() != 1);
    let headers = ordered.map(|factor| factor.pack(&mut words));
    words[..HEADER_WORDS].copy_from_slice(cast_slice(&headers));
    (words.len() <= i32::MAX as usize).then_some(words)
}

struct Rows<'a> {
    count: usize,
    width: usize,
    stride: usize,
    starts: &'a [u32],
    columns: &'a [u32],
    weights: &'a [f64],
}

impl Rows<'_> {
    #[inline(always)]
    fn terms(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (first, count, step) = match self.width {
            0 => (self.starts[row] as usize, (self.starts[row + 1] - self.starts[row]) as usize, 1),
            width => (row, width, self.count),
        };
        (0..count)
            .map(move |k| first + k * step)
            .map(|at| (self.columns[at] as usize * self.stride, self.weights[at]))
    }
}

/// The target's values from its element `first` on. `strides` are the source's.
#[inline(always)]
pub(crate) fn apply<T: Element>(
    table: &[u32],
    source: &[T],
    strides: [usize; 3],
    first: usize,
    out: &mut [f64],
) {
    const LINE: usize = 2048;
    let numbers: &[f64] = try_cast_slice(table).expect("a table is aligned, and ends with a weight");
    let [a, b, c] = [0, 1, 2].map(|k| {
        let header = cast_slice::<u32, Header>(&table[..HEADER_WORDS])[k];
        Rows {
            count: header.rows as usize,
            width: header.width as usize,
            stride: strides[header.axis as usize],
            starts: &table[header.starts as usize..],
            columns: &table[header.columns as usize..],
            weights: &numbers[header.weights as usize / 2..],
        }
    });
    let (mut rest, mut line, mut lines) = (out, Vec::new(), Vec::new());
    let (mut i, mut j, mut start) = (first / c.count / b.count, first / c.count % b.count, first % c.count);
    while !rest.is_empty() {
        let out = rest.split_off_mut(..rest.len().min(c.count - start)).expect("the length is within it");
        lines.clear();
        a.terms(i).for_each(|p| lines.extend(b.terms(j).map(|q| (p.0 + q.0, p.1 * q.1))));
        let columns = |k: usize| &c.columns[k * c.count + start..][..out.len()];
        let (low, high) = (0..c.width).map(columns).fold((u32::MAX, 0), |(low, high), own| {
            own.iter().fold((low, high), |(low, high), &column| (low.min(column), high.max(column)))
        });
        if c.width > 0 && ((high - low) as usize) < LINE.min(8 * out.len()) {
            // The lines are summed first, since the run's elements share them.
            let length = (high - low) as usize + 1;
            line.clear();
            line.resize(length, 0.0);
            for &(offset, weight) in &lines {
                let values = &source[offset + low as usize * c.stride..][..(length - 1) * c.stride + 1];
                match c.stride {
                    0 | 1 => line.iter_mut().zip(values).for_each(|(sum, own)| *sum += weight * own.to_f64()),
                    stride => line
                        .iter_mut()
                        .zip(values.iter().step_by(stride))
                        .for_each(|(sum, own)| *sum += weight * own.to_f64()),
                }
            }
            let count = out.len();
            out.fill(0.0);
            for at in (0..c.width).map(|k| k * c.count + start) {
                for ((sum, &column), weight) in
                    out.iter_mut().zip(&c.columns[at..][..count]).zip(&c.weights[at..][..count])
                {
                    // SAFETY: the line reaches from the least of these columns to the greatest.
                    *sum += weight * unsafe { line.get_unchecked((column - low) as usize) };
                }
            }
        } else {
            for (out, row) in out.iter_mut().zip(start..) {
                let across =
                    |at: usize| lines.iter().fold(0.0, |sum, own| sum + own.1 * source[own.0 + at].to_f64());
                *out = c.terms(row).fold(0.0, |sum, (at, weight)| sum + weight * across(at));
            }
        }
        (i, j, start) = if j + 1 == b.count { (i + 1, 0, 0) } else { (i, j + 1, 0) };
    }
}

//! The tables of [`Op::Weighted`](crate::Op::Weighted): sparse matrices that are products of one factor for each axis.
//!
//! A table is 32-bit words. It starts with a [`Header`] for each factor. `kernels/host/tables.cuh` reads it too.

use std::cell::Cell;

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
    /// The least and the greatest column.
    reach: [u32; 2],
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
        let (first, reach) =
            (words.len(), [columns.iter().min(), columns.iter().max()].map(|own| own.copied().unwrap_or(0)));
        words.extend(columns);
        words.resize(words.len().next_multiple_of(2), 0);
        let [rows, axis, width, columns, at] =
            [self.rows(), self.axis, width, first, words.len()].map(|own| own as u32);
        words.extend(cast_slice::<f64, u32>(&weights));
        Header { rows, axis, width, starts, columns, weights: at, reach }
    }
}

/// The table for a target whose elements run through the factors' rows, the last fastest, and the terms in each
/// factor's rows, or zero where they differ. None if it is too large.
pub fn pack(factors: &[Factor; 3]) -> Option<(Vec<u32>, [u8; 3])> {
    let (mut words, mut ordered) = (vec![0; HEADER_WORDS], factors.each_ref());
    // The inner loop should be long.
    ordered.sort_by_key(|factor| factor.rows() != 1);
    let headers = ordered.map(|factor| factor.pack(&mut words));
    words[..HEADER_WORDS].copy_from_slice(cast_slice(&headers));
    (words.len() <= i32::MAX as usize).then_some((words, headers.map(|own| own.width as u8)))
}

struct Rows<'a> {
    count: usize,
    width: usize,
    stride: usize,
    reach: [u32; 2],
    starts: &'a [u32],
    columns: &'a [u32],
    weights: &'a [f64],
}

impl Rows<'_> {
    /// Where a row's terms begin, how many there are, and how far apart.
    #[inline(always)]
    fn span(&self, row: usize) -> [usize; 3] {
        match self.width {
            0 => [self.starts[row] as usize, (self.starts[row + 1] - self.starts[row]) as usize, 1],
            width => [row, width, self.count],
        }
    }

    /// An offset in the source, and its weight.
    #[inline(always)]
    fn term(&self, at: usize) -> (usize, f64) {
        (self.columns[at] as usize * self.stride, self.weights[at])
    }

    /// The columns that some rows of one width reach, or a few more.
    #[inline(always)]
    fn reach(&self, start: usize, count: usize) -> [usize; 2] {
        let [mut low, mut high] = self.reach;
        if (high - low) as usize > 2 * count {
            (low, high) = (high, low);
            for k in 0..self.width {
                for &column in &self.columns[k * self.count + start..][..count] {
                    (low, high) = (low.min(column), high.max(column));
                }
            }
        }
        [low as usize, high as usize]
    }

    /// Weighs a line whose first value is that of the column `low`.
    #[inline(always)]
    fn weigh<const WIDTH: usize>(&self, line: &[f64], low: usize, start: usize, out: &mut [f64]) {
        let first = |k: usize| k * self.count + start;
        let columns: [_; WIDTH] = std::array::from_fn(|k| &self.columns[first(k)..][..out.len()]);
        let weights: [_; WIDTH] = std::array::from_fn(|k| &self.weights[first(k)..][..out.len()]);
        for (n, out) in out.iter_mut().enumerate() {
            let mut sum = 0.0;
            for k in 0..WIDTH {
                // SAFETY: the line covers these rows' reach, and `n` is within each of the slices.
                sum += unsafe {
                    weights[k].get_unchecked(n)
                        * line.get_unchecked(*columns[k].get_unchecked(n) as usize - low)
                };
            }
            *out = sum;
        }
    }
}

/// Adds some of the source's lines, each given by its offset and weight, to one that starts as zeros if `is_first`.
#[inline(always)]
fn add_lines<T: Element, const COUNT: usize>(
    line: &mut [f64],
    source: &[T],
    stride: usize,
    lines: [(usize, f64); COUNT],
    is_first: bool,
) {
    let values = lines.map(|(offset, _)| &source[offset..][..(line.len() - 1) * stride + 1]);
    for (n, own) in line.iter_mut().enumerate() {
        let mut sum = if is_first { 0.0 } else { *own };
        for k in 0..COUNT {
            // SAFETY: each slice reaches to the line's last value.
            sum += lines[k].1 * unsafe { values[k].get_unchecked(n * stride) }.to_f64();
        }
        *own = sum;
    }
}

#[inline(always)]
fn sum_lines<T: Element>(line: &mut [f64], source: &[T], stride: usize, lines: &[(usize, f64)]) {
    let (fours, rest) = lines.as_chunks::<4>();
    for (number, &four) in fours.iter().enumerate() {
        add_lines(line, source, stride, four, number == 0);
    }
    for (number, &one) in rest.iter().enumerate() {
        add_lines(line, source, stride, [one], number + fours.len() == 0);
    }
}

/// A sum of lines, and the lines.
type Room = (Vec<f64>, Vec<(usize, f64)>);

thread_local! {
    static ROOM: Cell<Room> = const { Cell::new((Vec::new(), Vec::new())) };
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
    const LONGEST_LINE: usize = 2048;
    let numbers: &[f64] = try_cast_slice(table).expect("a table is aligned, and ends with a weight");
    let [a, b, c] = [0, 1, 2].map(|k| {
        let header = cast_slice::<u32, Header>(&table[..HEADER_WORDS])[k];
        Rows {
            count: header.rows as usize,
            width: header.width as usize,
            stride: strides[header.axis as usize],
            reach: header.reach,
            starts: &table[header.starts as usize..],
            columns: &table[header.columns as usize..],
            weights: &numbers[header.weights as usize / 2..],
        }
    });
    let (mut rest, (mut line, mut lines)) = (out, ROOM.take());
    line.resize(LONGEST_LINE, 0.0);
    let (mut i, mut j, mut start) = (first / c.count / b.count, first / c.count % b.count, first % c.count);
    while !rest.is_empty() {
        let out = rest.split_off_mut(..rest.len().min(c.count - start)).expect("the length is within it");
        let (along_a, along_b) = (a.span(i), b.span(j));
        lines.clear();
        for p in 0..along_a[1] {
            for q in 0..along_b[1] {
                let (p, q) = (a.term(along_a[0] + p * along_a[2]), b.term(along_b[0] + q * along_b[2]));
                lines.push((p.0 + q.0, p.1 * q.1));
            }
        }
        let [low, high] =
            if c.width > 0 && !lines.is_empty() { c.reach(start, out.len()) } else { [0, usize::MAX] };
        if high - low < LONGEST_LINE.min(8 * out.len()) {
            // The lines are summed first, since the run's elements share them.
            let (line, source) = (&mut line[..=high - low], &source[low * c.stride..]);
            match c.stride {
                1 => sum_lines(line, source, 1, &lines),
                stride => sum_lines(line, source, stride, &lines),
            }
            match c.width {
                1 => c.weigh::<1>(line, low, start, out),
                2 => c.weigh::<2>(line, low, start, out),
                3 => c.weigh::<3>(line, low, start, out),
                _ => c.weigh::<MOST_PADDED>(line, low, start, out),
            }
        } else if let ([(0, 1.0)], 0) = (&lines[..], c.width) {
            // A plain sparse matrix, as a mesh has.
            for (out, ends) in out.iter_mut().zip(c.starts[start..].windows(2)) {
                let span = ends[0] as usize..ends[1] as usize;
                let terms = c.columns[span.clone()].iter().zip(&c.weights[span]);
                *out = terms
                    .fold(0.0, |sum, (&at, weight)| sum + weight * source[at as usize * c.stride].to_f64());
            }
        } else {
            for (out, row) in out.iter_mut().zip(start..) {
                let [first, count, step] = c.span(row);
                let across =
                    |at: usize| lines.iter().fold(0.0, |sum, own| sum + own.1 * source[own.0 + at].to_f64());
                *out = (0..count)
                    .map(|k| c.term(first + k * step))
                    .fold(0.0, |sum, (at, weight)| sum + weight * across(at));
            }
        }
        (i, j, start) = if j + 1 == b.count { (i + 1, 0, 0) } else { (i, j + 1, 0) };
    }
    ROOM.set((line, lines));
}

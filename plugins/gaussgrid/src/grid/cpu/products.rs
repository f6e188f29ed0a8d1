//! From the matrix to the tasks' polynomials and back, with a task in each lane. The twin of `product.cuh`.

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use consort_sdk::simd::SimdFloat;

use crate::grid::pairs::Pair;
use crate::grid::plan::{FORCE_DEGREES, GRADIENTS, Job, Run};
use crate::grid::tables::{SLOPES, Side};
use crate::lanes::{Lanes, Row, Simd, all, exp, lanes};
use crate::polynomial::{HIGHEST_DEGREE, INDICES, terms};

#[derive(Clone, Copy)]
pub enum Moments<'a> {
    /// Over the grid, with so many degrees more than the tasks'.
    Summed(&'a [AtomicU64], usize),
    Free(&'a [f64]),
}

pub struct Batch<'a> {
    pub job: Job<'a>,
    pub run: &'a Run,
    pub number: u32,
    pub ranks: Range<usize>,
}

/// Eight tasks, of which the last may be repeated to fill the lanes.
struct Group<'a, S: Simd> {
    ranks: [usize; 8],
    pairs: [&'a Pair; 8],
    /// From each atom to the Gaussian's centre.
    shifts: [[Lanes<S>; 3]; 2],
    height: Lanes<S>,
    weight: Lanes<S>,
}

/// Rewrites a polynomial about an atom as one about the centre.
#[inline(always)]
fn shift<S: Simd>(values: &mut [Lanes<S>], degree: usize, by: &[Lanes<S>; 3]) {
    for &[lower, upper, axis] in &INDICES.shifts[degree] {
        values[lower] = values[upper].mul_add(by[axis], values[lower]);
    }
}

/// Its adjoint, which takes moments about the centre to those about the atom.
#[inline(always)]
fn shift_moments<S: Simd>(values: &mut [Lanes<S>], degree: usize, by: &[Lanes<S>; 3]) {
    for &[lower, upper, axis] in INDICES.shifts[degree].iter().rev() {
        values[upper] = values[lower].mul_add(by[axis], values[upper]);
    }
}

/// The moments of each term times a polynomial.
#[inline(always)]
fn weigh<S: Simd>(simd: S, moments: &[Lanes<S>], polynomial: &[Lanes<S>], weighed: &mut [Lanes<S>]) {
    for (own, products) in weighed.iter_mut().zip(&INDICES.products) {
        *own = all(simd, 0.0);
        for (value, &product) in polynomial.iter().zip(products) {
            *own = value.mul_add(moments[product as usize], *own);
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, values: &[Lanes<S>], table: &[f64]) -> Lanes<S> {
    let mut sum = all(simd, 0.0);
    for (value, &factor) in values.iter().zip(table) {
        sum = value.mul_add(factor, sum);
    }
    sum
}

impl Batch<'_> {
    #[inline(always)]
    fn group<S: Simd>(&self, simd: S, number: usize) -> Group<'_, S> {
        let ranks: [usize; 8] =
            from_fn(|lane| (self.ranks.start + 8 * number + lane).min(self.ranks.end - 1));
        let pairs = ranks.map(|rank| &self.job.pairs.pairs[self.run.first_pair as usize + rank]);
        let [a, b] = self.run.sides.map(|side| side.exponent / self.run.exponent);
        let mut shifts = [[all(simd, 0.0); 3]; 2];
        for axis in [0, 1, 2] {
            let offset = lanes(simd, pairs.map(|pair| pair.offset[axis]));
            (shifts[0][axis], shifts[1][axis]) = (offset * b, offset * -a);
        }
        let height = exp(simd, lanes(simd, pairs.map(|pair| -a * b * self.run.exponent * pair.square)));
        Group { ranks, pairs, shifts, height, weight: lanes(simd, pairs.map(|pair| f64::from(pair.weight))) }
    }

    #[inline(always)]
    fn table(&self, side: &Side, term: usize, part: usize) -> &[f64] {
        let count = terms(side.degree as usize);
        &self.job.plan.tables.values
            [side.first_value as usize + (term * side.parts as usize + part) * count..][..count]
    }

    /// The polynomial about the centre that the matrix gives the other side, for one part of this one.
    #[inline(always)]
    fn partner<S: Simd>(
        &self,
        simd: S,
        group: &Group<S>,
        matrix: &[f64],
        [side, term, part]: [usize; 3],
        sum: &mut [Lanes<S>],
    ) {
        let (other, parts) = (&self.run.sides[1 - side], &self.job.plan.tables.parts);
        let own = parts[self.run.sides[side].first_part as usize + part];
        sum.fill(all(simd, 0.0));
        for (index, &function) in
            parts[other.first_part as usize..][..other.parts as usize].iter().enumerate()
        {
            let (row, column) = if side == 0 { (own, function) } else { (function, own) };
            let element = row * group.pairs[0].columns + column;
            let weight = lanes(simd, group.pairs.map(|pair| matrix[(pair.first_element + element) as usize]));
            for (sum, &value) in sum.iter_mut().zip(self.table(other, term, index)) {
                *sum = weight.mul_add(value, *sum);
            }
        }
        shift(sum, other.degree as usize, &group.shifts[1 - side]);
    }

    /// One part's polynomial about the centre.
    #[inline(always)]
    fn part<S: Simd>(&self, simd: S, group: &Group<S>, term: usize, part: usize, values: &mut [Lanes<S>]) {
        for (own, &value) in values.iter_mut().zip(self.table(&self.run.sides[0], term, part)) {
            *own = all(simd, value);
        }
        shift(values, self.run.sides[0].degree as usize, &group.shifts[0]);
    }

    /// Each part of one side, for each of the operator's terms.
    fn parts(&self, side: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let parts = self.run.sides[side].parts as usize;
        (0..self.job.system.settings.operator.terms.len())
            .flat_map(move |term| (0..parts).map(move |part| (term, part)))
    }

    /// What takes a term of each degree from w to lengths.
    fn stretches(&self, first: f64) -> [f64; HIGHEST_DEGREE] {
        let (mut next, step) = (first, 1.0 / self.run.root);
        from_fn(|_| (next, next *= step).0)
    }

    /// Fills `moments` in the order of [`at`](crate::polynomial::at), in lengths, and with the Gaussian's height.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, group: &Group<S>, source: Moments, moments: &mut [Lanes<S>]) {
        let (run, is_free) = (self.run, matches!(source, Moments::Free(_)));
        let stretches = self.stretches(if is_free { run.root.powi(-3) } else { run.volume });
        let extra = if let Moments::Summed(_, extra) = source { extra } else { 0 };
        let slots = &INDICES.slots[run.degree as usize + extra];
        let firsts = group.ranks.map(|rank| run.first_term[extra.min(1)] as usize + rank * slots.len());
        for (term, (moment, &[slot, degree])) in moments.iter_mut().zip(slots).enumerate() {
            let own = match source {
                Moments::Summed(summed, _) => {
                    firsts.map(|first| f64::from_bits(summed[first + slot].load(Relaxed)))
                }
                Moments::Free(free) => [free[term]; 8],
            };
            *moment = lanes(simd, own) * group.height * stretches[degree];
        }
    }

    #[inline(always)]
    pub fn expand<S: Simd>(&self, simd: S, matrix: &[f64], coefficients: &mut [f64]) {
        let ([a, b], degree) =
            (self.run.sides.map(|side| terms(side.degree as usize)), self.run.degree as usize);
        let mut room = vec![all(simd, 0.0); a + b + terms(degree)];
        let (first, rest) = room.split_at_mut(a);
        let ((second, sum), stretches) = (rest.split_at_mut(b), self.stretches(self.job.plan.scale));
        for (number, tasks) in coefficients.chunks_mut(8 * terms(degree)).enumerate() {
            let group = self.group(simd, number);
            sum.fill(all(simd, 0.0));
            for (term, part) in self.parts(0) {
                self.part(simd, &group, term, part, first);
                self.partner(simd, &group, matrix, [0, term, part], second);
                for (a, products) in first.iter().zip(&INDICES.products) {
                    for (&b, &product) in second.iter().zip(products) {
                        sum[product as usize] = a.mul_add(b, sum[product as usize]);
                    }
                }
            }
            for (&sum, &[slot, own]) in sum.iter().zip(&INDICES.slots[degree]) {
                let values = Row::of(sum * group.height * group.weight * stretches[own]).0;
                tasks[slot..]
                    .iter_mut()
                    .step_by(terms(degree))
                    .zip(values)
                    .for_each(|(own, value)| *own = value);
            }
        }
    }

    #[inline(always)]
    pub fn contract<S: Simd>(&self, simd: S, source: Moments, integrals: &mut [f64]) {
        let ([a, b], other) = (self.run.sides.map(|side| terms(side.degree as usize)), &self.run.sides[1]);
        let mut room = vec![all(simd, 0.0); a + b + terms(self.run.degree as usize)];
        let (first, rest) = room.split_at_mut(a);
        let ((second, moments), width) = (rest.split_at_mut(b), self.run.integrals());
        integrals.fill(0.0);
        for (number, tasks) in integrals.chunks_mut(8 * width.max(1)).enumerate() {
            let group = self.group(simd, number);
            self.load(simd, &group, source, moments);
            for (term, part) in self.parts(0) {
                self.part(simd, &group, term, part, first);
                weigh(simd, moments, first, second);
                shift_moments(second, other.degree as usize, &group.shifts[1]);
                for column in 0..other.parts as usize {
                    let values = Row::of(dot(simd, second, self.table(other, term, column))).0;
                    let own = tasks[part * other.parts as usize + column..].iter_mut().step_by(width);
                    own.zip(values).for_each(|(own, value)| *own += value);
                }
            }
        }
    }

    #[inline(always)]
    pub fn gradients<S: Simd>(
        &self,
        simd: S,
        source: Moments,
        matrix: &[f64],
        slopes: &[f64],
        gradients: &mut [f64],
    ) {
        let mut moments = vec![all(simd, 0.0); terms(self.run.degree as usize + FORCE_DEGREES)];
        let (mut partner, mut weighed) = (moments.clone(), moments.clone());
        for (number, tasks) in gradients.chunks_mut(8 * GRADIENTS).enumerate() {
            let (group, mut sums) = (self.group(simd, number), [all(simd, 0.0); GRADIENTS]);
            self.load(simd, &group, source, &mut moments);
            for (side, own) in self.run.sides.iter().enumerate() {
                let degree = own.degree as usize + FORCE_DEGREES;
                let partner = &mut partner[..terms(self.run.sides[1 - side].degree as usize)];
                let weighed = &mut weighed[..terms(degree)];
                let mut slopes = slopes[own.first_slope as usize..].chunks(terms(degree));
                for (term, part) in self.parts(side) {
                    self.partner(simd, &group, matrix, [side, term, part], partner);
                    weigh(simd, &moments, partner, weighed);
                    shift_moments(weighed, degree, &group.shifts[side]);
                    for (slope, table) in (0..SLOPES).zip(&mut slopes) {
                        sums[if slope < 3 { 3 * side + slope } else { 3 + slope }] +=
                            dot(simd, weighed, table);
                    }
                }
            }
            for (index, sum) in sums.into_iter().enumerate() {
                let own = tasks[index..].iter_mut().step_by(GRADIENTS);
                own.zip(Row::of(sum * group.weight).0).for_each(|(own, value)| *own = value);
            }
        }
    }
}

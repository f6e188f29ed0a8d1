//! What all ranks do together, built on sending and receiving.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};

use super::{Place, Rows};
use crate::sum::{FixedScale, FixedSum};
use crate::{Array, Error, Result};

fn out_of_step() -> Error {
    Error::failed("the ranks are out of step: a message has the wrong size")
}

/// But for `send` and the two that receive, every rank must call each method at the same point. With one rank, none sends anything.
pub trait Team {
    /// This rank's number, from 0.
    fn rank(&self) -> usize;
    /// How many ranks there are.
    fn count(&self) -> usize;
    /// It does not wait.
    fn send(&self, to: usize, bytes: &[u8]) -> Result<()>;
    /// Waits for a rank's next message.
    fn receive(&self, from: usize) -> Result<Vec<u8>>;

    /// Whether there is only one rank.
    fn is_alone(&self) -> bool {
        self.count() == 1
    }

    /// The other ranks' numbers.
    fn others(&self) -> impl Iterator<Item = usize> {
        let own = self.rank();
        (0..self.count()).filter(move |&rank| rank != own)
    }

    /// This rank's even share of so many things.
    fn share_of(&self, total: usize) -> Range<usize> {
        total * self.rank() / self.count()..total * (self.rank() + 1) / self.count()
    }

    /// Waits for a rank's next message, as values.
    fn receive_values<T: Pod>(&self, from: usize) -> Result<Vec<T>> {
        let bytes = self.receive(from)?;
        bytes.len().is_multiple_of(size_of::<T>()).then(|| pod_collect_to_vec(&bytes)).ok_or_else(out_of_step)
    }

    /// Gives each rank its list, and takes one from each.
    fn swap<T: Pod>(&self, mut each: Vec<Vec<T>>) -> Result<Vec<Vec<T>>> {
        self.others().try_for_each(|rank| self.send(rank, cast_slice(&std::mem::take(&mut each[rank]))))?;
        self.others().try_for_each(|rank| self.receive_values(rank).map(|theirs| each[rank] = theirs))?;
        Ok(each)
    }

    /// Every rank's list.
    fn gather<T: Pod>(&self, own: &[T]) -> Result<Vec<Vec<T>>> {
        self.others().try_for_each(|rank| self.send(rank, cast_slice(own)))?;
        (0..self.count())
            .map(|rank| if rank == self.rank() { Ok(own.to_vec()) } else { self.receive_values(rank) })
            .collect()
    }

    /// Those lists, end to end.
    fn join<T: Pod>(&self, own: Vec<T>) -> Result<Vec<T>> {
        if self.is_alone() { Ok(own) } else { self.gather(&own).map(|all| all.concat()) }
    }

    /// Merges each value over the ranks, in their order, so that all get the same bits.
    fn combine<T: Pod>(&self, values: &mut [T], merge: impl Fn(T, T) -> T) -> Result<()> {
        if self.is_alone() {
            return Ok(());
        }
        let own = values.to_vec();
        self.others().try_for_each(|rank| self.send(rank, cast_slice(&own)))?;
        for rank in 0..self.count() {
            let theirs = (rank != self.rank()).then(|| self.receive_values(rank)).transpose()?;
            let theirs = Some(theirs.as_ref().unwrap_or(&own)).filter(|all| all.len() == own.len());
            for (value, &next) in values.iter_mut().zip(theirs.ok_or_else(out_of_step)?) {
                *value = if rank == 0 { next } else { merge(*value, next) };
            }
        }
        Ok(())
    }

    /// The same for one value.
    fn merged<T: Pod>(&self, value: T, merge: impl Fn(T, T) -> T) -> Result<T> {
        let mut all = [value];
        self.combine(&mut all, merge).map(|()| all[0])
    }

    /// Replaces each value by its sum over the ranks.
    fn sum<T: Pod + std::ops::Add<Output = T>>(&self, values: &mut [T]) -> Result<()> {
        self.combine(values, |a, b| a + b)
    }

    /// The sum of all ranks' counts.
    fn total(&self, count: usize) -> Result<usize> {
        self.merged(count, usize::saturating_add)
    }

    /// A NaN is larger than all.
    fn largest(&self, mut values: Vec<f64>) -> Result<Vec<f64>> {
        self.combine(&mut values, |a, b| if a.is_nan() || a > b { a } else { b }).map(|()| values)
    }

    /// Whether it holds on any rank.
    fn any(&self, holds: bool) -> Result<bool> {
        self.merged(u8::from(holds), u8::max).map(|found| found != 0)
    }

    /// What [`fixed_sum`](crate::sum::fixed_sum) would give for all ranks' terms.
    fn fixed_sum(&self, terms: &[f64]) -> Result<f64> {
        let bound = terms.iter().fold(0.0, |bound, term| term.abs().max(bound));
        let own = [bound, terms.len() as f64, terms.iter().filter(|term| !term.is_finite()).sum()];
        let [bound, count, flaws] = self.merged(own, |a, b| [a[0].max(b[0]), a[1] + b[1], a[2] + b[2]])?;
        if !flaws.is_finite() {
            return Ok(flaws);
        }
        let (scale, mut sum) = (FixedScale::new(bound, count as usize), FixedSum::default());
        terms.iter().for_each(|&term| scale.add(&mut sum, term));
        self.merged(sum, FixedSum::merge).map(|sum| scale.value(sum))
    }

    /// Shows each rank's rows in turn, so that none need hold them all. They go to rank 0 alone unless they are `for_all`.
    /// Rows that are whole are shown once.
    fn each_part(
        &self,
        rows: &Rows,
        for_all: bool,
        mut visit: impl FnMut(&Rows) -> Result<()>,
    ) -> Result<()> {
        let (mut runs, mut numbers) = (&[][..], &[][..]);
        match &rows.place {
            Place::All => return visit(rows),
            Place::Runs(own) => runs = own,
            Place::Numbered(own) => numbers = own,
        }
        let shape = rows.values.shape();
        let parts = [cast_slice(shape), cast_slice(runs), cast_slice(numbers), rows.values.bytes()];
        for from in 0..self.count() {
            if from == self.rank() {
                for to in self.others().filter(|&to| for_all || to == 0) {
                    parts.iter().try_for_each(|bytes| self.send(to, bytes))?;
                }
                visit(rows)?;
            } else if for_all || self.rank() == 0 {
                let (shape, runs, numbers) =
                    (self.receive_values(from)?, self.receive_values(from)?, self.receive_values(from)?);
                let values = Array::from_bytes(rows.values.element(), &shape, &self.receive(from)?)
                    .ok_or_else(out_of_step)?;
                let place = runs.try_into().map_or(Place::Numbered(numbers), Place::Runs);
                visit(&Rows { shape: rows.shape.clone(), place, values })?;
            }
        }
        Ok(())
    }

    /// All the rows, on every rank.
    fn whole(&self, rows: Rows) -> Result<Array> {
        if matches!(rows.place, Place::All) {
            return Ok(rows.values);
        }
        let mut all = Array::zeros(rows.values.element(), &rows.shape);
        self.each_part(&rows, true, |part| part.copy_into(all.bytes_mut())).map(|()| all)
    }
}

//! Sharing the cells among ranks, in slabs across the axis along which they spread most.
//!
//! Forces are summed in fixed point and draws go by ids, so it changes no result which rank has a cell.

use consort_expr::{Op, Val};
use consort_sdk::Result;
use consort_sdk::ranks::Team;

use crate::population::{Cell, Population};

/// Of each rank's cells, to find the cuts by.
const SAMPLE: f64 = 1024.0;
/// The slabs are cut again when one has so much more than its share.
const MOST_LOAD: f64 = 1.1;

#[derive(Default)]
pub struct Slabs {
    pub axis: usize,
    /// Between one rank's and the next's.
    cuts: Vec<f64>,
}

impl<'a> Cell<'a> {
    /// The largest of each value, over all ranks.
    pub fn largest(self, values: &[Val<'a>]) -> Result<Vec<f64>> {
        self.all.ranks.largest(self.sheet.largest(values)?)
    }
}

impl Population {
    /// After cells have come or gone on any rank.
    pub fn recount(&mut self) -> Result<()> {
        let counts = self.ranks.join(vec![self.count])?;
        (self.first, self.total) = (counts[..self.ranks.rank()].iter().sum(), counts.iter().sum());
        Ok(())
    }

    fn cut_slabs(&self) -> Result<Slabs> {
        let sheet = self.sheet(0);
        let is_sampled = sheet
            .add(Op::Element)
            .random(0)
            .below(sheet.number(SAMPLE * self.ranks.count() as f64 / self.total as f64));
        let rows = sheet.select(is_sampled, &self.on(&sheet).place())?;
        let sample: Vec<[f64; 4]> = self.ranks.join(rows.as_chunks().0.to_vec())?;
        let sorted = [1, 2, 3].map(|part| {
            let mut all: Vec<_> = sample.iter().map(|row| row[part]).collect();
            all.sort_by(f64::total_cmp);
            all
        });
        let at = |axis: usize, share: f64| {
            sorted[axis].get((share * sample.len() as f64) as usize).copied().unwrap_or(0.0)
        };
        let spread = |axis: usize| at(axis, 0.9) - at(axis, 0.1);
        let axis = (0..3).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
        Ok(Slabs {
            axis,
            cuts: (1..self.ranks.count())
                .map(|rank| at(axis, rank as f64 / self.ranks.count() as f64))
                .collect(),
        })
    }

    /// Hands each cell to the rank whose slab it is in.
    pub fn migrate(&mut self) -> Result<()> {
        self.recount()?;
        if self.ranks.is_alone() || self.total == 0 {
            return Ok(());
        }
        let is_crowded = self.count as f64 > MOST_LOAD * self.total as f64 / self.ranks.count() as f64 + 8.0;
        if self.ranks.any(is_crowded)? || self.slabs.cuts.is_empty() {
            self.slabs = self.cut_slabs()?;
        }
        let (Slabs { axis, cuts }, rank, sheet) = (&self.slabs, self.ranks.rank(), self.sheet(0));
        let (at, mut lists) = (self.on(&sheet).place()[*axis], vec![Vec::new(); self.ranks.count()]);
        let [low, high] = [(rank.wrapping_sub(1), f64::MIN), (rank, f64::MAX)]
            .map(|(cut, end)| sheet.number(*cuts.get(cut).unwrap_or(&end)));
        for &[slot, at] in sheet.select(at.below(low) | at.at_least(high), &[at])?.as_chunks().0 {
            lists[cuts.partition_point(|&cut| cut <= at)].push(slot as u32);
        }
        let parcels = self.pack(&lists).and_then(|own| self.ranks.swap(own))?;
        self.remove(lists.concat())?;
        self.unpack(&parcels)?;
        self.recount()
    }

    /// For each list of slots, those cells' rows: one column's after another's.
    pub fn pack(&mut self, lists: &[Vec<u32>]) -> Result<Vec<Vec<u8>>> {
        let (slots, mut parcels) = (lists.concat(), vec![Vec::new(); lists.len()]);
        if slots.is_empty() {
            return Ok(parcels);
        }
        let mut order = self.host.buffer_from("cells for other ranks", &slots)?;
        for (_, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns) {
            let mut picked = self.host.buffer("cells for other ranks", slots.len() * row)?;
            self.mover.permute(buffer, &mut picked, &mut order, slots.len(), row)?;
            let mut rest = picked.read()?;
            for (parcel, list) in parcels.iter_mut().zip(lists) {
                parcel.extend_from_slice(rest.split_off(..list.len() * row).unwrap_or_default());
            }
        }
        Ok(parcels)
    }

    /// Puts packed cells after those that there are, and gives how many each parcel had.
    pub fn unpack(&mut self, parcels: &[Vec<u8>]) -> Result<Vec<usize>> {
        let cell_bytes: usize =
            Self::buffers(&mut self.points, self.real, &mut self.columns).map(|own| own.2).sum();
        let counts: Vec<_> = parcels.iter().map(|own| own.len() / cell_bytes).collect();
        let (more, mut before) = (counts.iter().sum(), 0);
        if more == 0 {
            return Ok(counts);
        }
        self.reserve(more, usize::MAX)?;
        for (_, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns) {
            let rows: Vec<_> = parcels
                .iter()
                .zip(&counts)
                .map(|(own, count)| &own[count * before..][..count * row])
                .collect();
            let mut rows = self.host.buffer_from("cells from other ranks", &rows.concat())?;
            self.mover.append(&mut rows, buffer, more, self.count, row)?;
            before += row;
        }
        self.copy_cells(&[], &[], self.count + more).map(|()| counts)
    }
}

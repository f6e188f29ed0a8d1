//! Verlet lists on the CPU.

use consort_sdk::search::{Boxes, Coarse, Wanted};
use consort_sdk::simd::Simd;
use consort_sdk::{Element, Host, vectorized};

use super::physics::{Physics, Reach};

/// The cells that are listed and stepped together, whose sums stay in the nearest cache.
pub const CHUNK: usize = 128;
pub const CHUNKS_PER_TASK: usize = 8;

/// The neighbours of one chunk of cells.
#[derive(Default)]
pub struct List {
    /// Where each cell's entries start, and then where the last one's end.
    pub starts: Vec<u32>,
    /// From any cell's start it has as many entries as the longest list, though those past its own mean nothing.
    pub entries: Vec<u32>,
}

/// Points that are sorted into boxes.
pub struct Sorted<'a, T> {
    pub points: &'a [[T; 4]],
    pub coarse: &'a Coarse,
    pub boxes: &'a Boxes,
    /// None where the reference tests all pairs.
    pub starts: Option<&'a [u32]>,
    pub group: &'a (dyn Fn(usize) -> u32 + Sync),
}

#[inline(always)]
pub fn widen<T: Element>(point: &[T; 4]) -> [f64; 4] {
    [point[0].to_f64(), point[1].to_f64(), point[2].to_f64(), point[3].to_f64()]
}

/// From `q` to `p`, between their nearest images, and the square of that.
#[inline(always)]
pub fn offset(boxes: &Boxes, p: [f64; 4], q: [f64; 4]) -> ([f64; 3], f64) {
    let d = boxes.nearest_image([p[0] - q[0], p[1] - q[1], p[2] - q[2]]);
    (d, d[0] * d[0] + d[1] * d[1] + d[2] * d[2])
}

impl<T: Element> Sorted<'_, T> {
    /// Lists from `found` on the cells within reach of one, but for giants, and gives the new end.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        i: usize,
        (physics, reach): (&Physics, &Reach),
        entries: &mut Vec<u32>,
        found: usize,
    ) -> usize {
        let ([x, y, z, diameter], skin, group) = (widen(&self.points[i]), reach.skin.wide, (self.group)(i));
        let Some(starts) = self.starts else {
            entries.truncate(found);
            entries.extend(
                (0..self.points.len()).filter(|&j| j != i && (self.group)(j) == group).map(|j| j as u32),
            );
            return entries.len();
        };
        let wanted = Wanted {
            own: physics.half_of(diameter) + physics.half[1].wide + skin,
            slope: physics.half[0].wide,
            radius: (physics.half_of(diameter) + reach.half.wide).min(physics.cutoff.wide) + skin,
            largest: reach.giant.wide,
        };
        self.coarse.around(simd, (self.boxes, starts), i, [x, y, z], group, wanted, entries, found)
    }

    /// No one searches for a giant: each gives itself to the cells that it finds.
    fn giants_pairs(&self, physics: &Physics, reach: &Reach) -> Vec<[u32; 2]> {
        let giants: Vec<_> =
            (0..self.points.len()).filter(|&i| self.coarse.is_above(i, reach.giant.wide)).collect();
        let (mut pairs, mut found) = (Vec::new(), Vec::new());
        for &i in &giants {
            let (p, count) = (
                widen(&self.points[i]),
                vectorized!(simd => self.search(simd, i, (physics, reach), &mut found, 0)),
            );
            let is_near = |&&j: &&usize| {
                let (q, is_other) = (widen(&self.points[j]), j != i && (self.group)(i) == (self.group)(j));
                is_other && offset(self.boxes, p, q).1.sqrt() < physics.reach(p[3], q[3]) + reach.skin.wide
            };
            pairs.extend(
                found[..count]
                    .iter()
                    .copied()
                    .chain(giants.iter().filter(is_near).map(|&j| j as u32))
                    .map(|j| [j, i as u32]),
            );
        }
        pairs.sort_unstable();
        pairs
    }

    pub fn list(&self, host: &Host, physics: &Physics, reach: &Reach, lists: &mut Vec<List>) {
        let count = self.points.len();
        let given = if reach.giant.wide.is_finite() && self.starts.is_some() {
            self.giants_pairs(physics, reach)
        } else {
            Vec::new()
        };
        lists.resize_with(count.div_ceil(CHUNK), List::default);
        host.parallel_each(lists.chunks_mut(CHUNKS_PER_TASK), |task, lists| {
            for (List { starts, entries }, first) in
                lists.iter_mut().zip((task * CHUNKS_PER_TASK * CHUNK..).step_by(CHUNK))
            {
                let (mut given, mut found) =
                    (&given[given.partition_point(|pair| (pair[0] as usize) < first)..], 0);
                starts.resize(CHUNK + 1, 0);
                vectorized!(simd => for (end, i) in starts[1..].iter_mut().zip(first..) {
                    if i < count {
                        found = self.search(simd, i, (physics, reach), entries, found);
                    }
                    while let Some(&[_, giant]) = given.first().filter(|pair| pair[0] as usize == i) {
                        entries.resize(entries.len().max(found + 1), 0);
                        (entries[found], found, given) = (giant, found + 1, &given[1..]);
                    }
                    *end = found as u32;
                });
                let longest = starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
                entries.resize(entries.len().max(found + longest as usize), 0);
            }
        });
    }
}

impl List {
    /// The neighbours of some of the chunk's cells.
    #[inline(always)]
    pub fn of(&self, cells: std::ops::Range<usize>) -> &[u32] {
        &self.entries[self.starts[cells.start] as usize..self.starts[cells.end] as usize]
    }
}

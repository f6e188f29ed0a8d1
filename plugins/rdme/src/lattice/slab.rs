//! A rank's part of the lattice: whole planes along z. Sites keep the numbers that they have in the whole, and so their draws.

use std::ops::Range;

use consort_sdk::bytemuck::{Pod, cast_slice};
use consort_sdk::ranks::{Ranks, Team, balanced_cuts};
use consort_sdk::{Result, Share};

use super::{Molecule, Shape};

/// So that the plane above a slab is never the one below it.
pub const FEWEST_PLANES: usize = 2;
/// What an empty site costs a step, in molecules.
const SITE_COST: f64 = 0.01;

#[derive(Clone)]
pub struct Slab {
    pub ranks: Ranks,
    /// Each rank's first plane, and then how many planes there are.
    cuts: Vec<u32>,
    /// The sites in a plane.
    pub plane: u32,
}

/// Some sites in a row, which may go on past the last to the first.
#[derive(Clone, Copy)]
pub struct Window {
    pub first: u32,
    pub count: u32,
    all: u32,
}

impl Window {
    /// Below its count, if it has the site.
    #[inline(always)]
    pub fn place(&self, site: u32) -> usize {
        site.wrapping_sub(self.first).wrapping_add(if site < self.first { self.all } else { 0 }) as usize
    }
}

impl Slab {
    /// Cuts so that each rank has about the same work, given the molecules in each plane.
    pub fn balanced(ranks: Ranks, shape: &Shape, molecules: &[u64]) -> Self {
        let (plane, count) = (shape.counts[0] * shape.counts[1], ranks.count());
        let costs: Vec<_> = molecules.iter().map(|&own| own as f64 + SITE_COST * f64::from(plane)).collect();
        let cuts = balanced_cuts(&costs, count, FEWEST_PLANES).into_iter().map(|cut| cut as u32).collect();
        Self { ranks, cuts, plane }
    }

    pub fn planes(&self) -> Range<u32> {
        self.cuts[self.ranks.rank()]..self.cuts[self.ranks.rank() + 1]
    }

    pub fn sites(&self) -> Range<u32> {
        self.planes().start * self.plane..self.planes().end * self.plane
    }

    /// Its sites, and those that a hop from them can reach.
    pub fn window(&self) -> Window {
        let (own, all) = (self.sites(), self.cuts[self.ranks.count()] * self.plane);
        let edge = if self.ranks.is_alone() { 0 } else { self.plane };
        Window {
            first: own.start.checked_sub(edge).unwrap_or(all - edge),
            count: own.len() as u32 + 2 * edge,
            all,
        }
    }

    pub fn share(&self) -> Option<Share> {
        let planes = self.planes();
        (!self.ranks.is_alone()).then(|| Share::Slab {
            axis: 2,
            start: planes.start as usize,
            count: planes.len(),
        })
    }

    /// The ranks below and above, as if z were periodic.
    pub fn neighbours(&self) -> [usize; 2] {
        [self.ranks.count() - 1, 1].map(|by| (self.ranks.rank() + by) % self.ranks.count())
    }

    /// Sends one list down and one up.
    pub fn send<T: Pod>(&self, lists: [&[T]; 2]) -> Result<()> {
        self.neighbours()
            .into_iter()
            .zip(lists)
            .try_for_each(|(rank, list)| self.ranks.send(rank, cast_slice(list)))
    }

    /// What has been sent down to it, and what up.
    pub fn receive<T: Pod>(&self) -> Result<[Vec<T>; 2]> {
        let [below, above] = self.neighbours();
        Ok([self.ranks.receive_values(above)?, self.ranks.receive_values(below)?])
    }

    /// Fills the outer planes of a window's values.
    pub fn fill_edges(&self, values: &mut [f64]) -> Result<()> {
        if self.ranks.is_alone() {
            return Ok(());
        }
        let (plane, end) = (self.plane as usize, values.len() - self.plane as usize);
        self.send([&values[plane..2 * plane], &values[end - plane..end]])?;
        let [top, bottom] = self.receive()?;
        values[end..].copy_from_slice(&top);
        values[..plane].copy_from_slice(&bottom);
        Ok(())
    }

    /// Hands each molecule to the rank that has its site.
    pub fn settle(&self, molecules: Vec<Molecule>) -> Result<Vec<Molecule>> {
        if self.ranks.is_alone() {
            return Ok(molecules);
        }
        let mut each = vec![Vec::new(); self.ranks.count()];
        for own in molecules {
            each[self.cuts.partition_point(|&cut| cut <= own.site() / self.plane) - 1].push(own);
        }
        self.ranks.swap(each).map(|all| all.concat())
    }
}

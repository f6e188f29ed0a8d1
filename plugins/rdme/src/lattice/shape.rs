//! The lattice's sites, and a molecule in one.

use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::{Centring, Error, Grid, Result};

/// A site's number has x fastest and z slowest, so that a slab is a range of them.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub counts: [u32; 3],
    pub spacing: f64,
    /// The lowest corner.
    pub origin: [f64; 3],
}

/// They sort by site, and then by species. Like molecules need no identity.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Molecule(pub u64);

impl Molecule {
    pub fn new(site: u32, species: u32) -> Self {
        Self(u64::from(site) << 16 | u64::from(species))
    }

    pub fn site(self) -> u32 {
        (self.0 >> 16) as u32
    }

    pub fn species(self) -> u32 {
        self.0 as u32 & 0xffff
    }
}

impl Shape {
    pub const LONGEST: usize = 65_534;

    pub fn new(counts: [usize; 3], spacing: f64, origin: [f64; 3]) -> Result<Self> {
        if counts.iter().any(|count| !(1..=Self::LONGEST).contains(count))
            || counts.iter().product::<usize>() > 4_000_000_000
        {
            return Err(Error::input(
                "a lattice has from 1 to 65,534 sites along each axis, and at most four billion",
            ));
        }
        Ok(Self { counts: counts.map(|count| count as u32), spacing, origin })
    }

    pub fn sites(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).product()
    }

    /// Of one site.
    pub fn litres(&self) -> f64 {
        1e3 * self.spacing.powi(3)
    }

    #[inline(always)]
    pub fn site(&self, [x, y, z]: [u32; 3]) -> u32 {
        (z * self.counts[1] + y) * self.counts[0] + x
    }

    pub fn index(&self, site: u32) -> [u32; 3] {
        let [nx, ny, _] = self.counts;
        [site % nx, site / nx % ny, site / nx / ny]
    }

    /// Its place in an array of the shape [x, y, z].
    pub fn z_fastest(&self, site: usize) -> usize {
        let [x, y, z] = self.index(site as u32);
        ((x * self.counts[1] + y) * self.counts[2] + z) as usize
    }

    pub fn centre(&self, index: [u32; 3]) -> [f64; 3] {
        [0, 1, 2].map(|k| self.origin[k] + (f64::from(index[k]) + 0.5) * self.spacing)
    }

    /// The site at an offset from another, if there is one.
    pub fn beside(&self, index: [u32; 3], by: [i64; 3], periodic: [bool; 3]) -> Option<u32> {
        let along = |k: usize| {
            let (own, count) = (i64::from(index[k]) + by[k], i64::from(self.counts[k]));
            (periodic[k] || (0..count).contains(&own)).then(|| own.rem_euclid(count) as u32)
        };
        Some(self.site([along(0)?, along(1)?, along(2)?]))
    }

    /// The sites that share a corner with one.
    pub fn around(self, site: u32, periodic: [bool; 3]) -> impl Iterator<Item = u32> {
        let index = self.index(site);
        (0..27).filter_map(move |n| self.beside(index, [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1], periodic))
    }

    /// The high faces belong to the last sites.
    pub fn locate(&self, point: [f64; 3], periodic: [bool; 3]) -> Option<u32> {
        let along = [0, 1, 2].map(|k| (point[k] - self.origin[k]) / self.spacing);
        let index = [0, 1, 2].map(|k| if along[k] == f64::from(self.counts[k]) && !periodic[k] { along[k] - 1.0 } else { along[k].floor() } as i64);
        self.beside([0; 3], index, periodic)
    }

    pub fn name(&self, site: u32) -> String {
        format!("the site {:?}", self.index(site))
    }

    pub fn grid(&self, periodic: [bool; 3]) -> Grid {
        let grid = Grid::regular(
            self.centre([0; 3]),
            [self.spacing; 3],
            self.counts.map(|count| count as usize),
            "m",
        );
        Grid { centring: Centring::Cell, periodic, ..grid }
    }
}

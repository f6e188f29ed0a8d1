//! A rank's part of the domain: a range of the tiles, in their order along a raster's x or through a mesh's bisections.
//!
//! It also has ghosts: other ranks' cells, in tiles that hold nothing else. They are stepped like its own, and then
//! replaced. There are enough rings of them for a whole stage to come out right in its own cells.

use std::ops::Range;

use consort_sdk::ranks::{Place, Ranks, Rows, Team, balanced_cuts};
use consort_sdk::{Array, Host, Result, Share};

use crate::domain::{Domain, Shape};
use crate::model::drivers::Drivers;
use crate::model::tiles::{Layout, SIDE};
use crate::model::*;

/// The field that lists a mesh's own cells. No solute can have this name.
pub const NUMBERS: &str = "own cells";

pub struct Part {
    pub ranks: Ranks,
    /// Its own among the tiles that it has, and the number of each of those in the whole.
    pub tiles: Range<usize>,
    whole_tiles: Vec<usize>,
    /// As in [`Model::all_slots`].
    pub all_slots: usize,
    /// The cells that its fields show: a raster's with those outside, or else a mesh's, rising.
    span: Range<usize>,
    listed: Option<Vec<u32>>,
    /// By rank, the ghosts that the clock waits for, and the others.
    pub ghosts: [Vec<Vec<u32>>; 2],
}

impl Part {
    /// Also gives the cell in each of its places. The ghosts are so many `rings` deep.
    pub fn new(
        host: &Host,
        domain: &Domain,
        drivers: &Drivers,
        rings: usize,
        is_local: bool,
    ) -> Result<(Self, Vec<u32>)> {
        let all = Layout::order(domain);
        let count = all.len() / TILE;
        // A raster is cut only between columns of tiles, so that a rank's cells are a slab of its grid.
        let column_cells =
            if let Shape::Raster { grid, .. } = &domain.shape { SIDE * grid.counts[1] } else { 0 };
        let column = |tile: usize| {
            let first =
                all[tile * TILE..].iter().find(|&&cell| cell != NONE).map_or(0, |&cell| cell as usize);
            first.checked_div(column_cells).unwrap_or(tile)
        };
        let starts: Vec<_> =
            (0..count).filter(|&tile| tile == 0 || column(tile) != column(tile - 1)).chain([count]).collect();
        let obstacle = match is_local {
            true => Some("`local_steps` has no partitions"),
            false => (starts.len() <= host.rank_count()).then_some("it has too few cells to share"),
        };
        let (ranks, all_slots) = (host.join_ranks_unless("flood", obstacle)?, all.len() + TILE);
        let (span, ghosts) = (0..domain.count(), Default::default());
        let mut part = Self {
            ranks,
            tiles: 0..count,
            whole_tiles: (0..count).collect(),
            all_slots,
            span,
            listed: None,
            ghosts,
        };
        if part.ranks.is_alone() {
            return Ok((part, all));
        }
        let costs: Vec<_> = starts.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
        let cuts: Vec<_> =
            balanced_cuts(&costs, part.ranks.count(), 1).into_iter().map(|cut| starts[cut]).collect();
        let own = cuts[part.ranks.rank()]..cuts[part.ranks.rank() + 1];
        let mut cells: Vec<_> =
            all[own.start * TILE..own.end * TILE].iter().copied().filter(|&cell| cell != NONE).collect();
        let needs = needs(domain, drivers, &cells, rings);
        if column_cells > 0 {
            let first = |tile: usize| match tile {
                0 => 0,
                _ if tile == count => domain.count(),
                _ => column(tile) * column_cells,
            };
            part.span = first(own.start)..first(own.end);
        } else {
            cells.sort_unstable();
            (part.span, part.listed) = (0..cells.len(), Some(cells));
        }
        let mut kept = Vec::new();
        (part.whole_tiles, part.ghosts) =
            (Vec::new(), [(); 2].map(|()| vec![Vec::new(); part.ranks.count()]));
        for (tile, cells) in all.chunks(TILE).enumerate() {
            let need = |cell: u32| needs.get(cell as usize).copied().unwrap_or(Need::None);
            if cells.iter().all(|&cell| need(cell) == Need::None) {
                continue;
            }
            part.whole_tiles.push(tile);
            kept.extend(cells.iter().map(|&cell| if need(cell) == Need::None { NONE } else { cell }));
            let owner = cuts.partition_point(|&cut| cut <= tile) - 1;
            for &cell in cells.iter().filter(|&&cell| !own.contains(&tile) && need(cell) != Need::None) {
                part.ghosts[usize::from(need(cell) == Need::Stepped)][owner].push(cell);
            }
        }
        let first = part.whole_tiles.partition_point(|&tile| tile < own.start);
        part.tiles = first..first + own.len();
        Ok((part, kept))
    }

    /// Those of its own tiles.
    pub fn places(&self) -> Range<usize> {
        self.tiles.start * TILE..self.tiles.end * TILE
    }

    /// The first of those, in the whole.
    pub fn first_place(&self) -> usize {
        self.whole_tiles[self.tiles.start] * TILE
    }

    /// Of the cells that its fields show.
    pub fn count(&self) -> usize {
        self.span.len()
    }

    pub fn cell(&self, nth: usize) -> usize {
        self.listed.as_ref().map_or(self.span.start + nth, |all| all[nth] as usize)
    }

    pub fn cells(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).map(|nth| self.cell(nth))
    }

    /// Of its fields.
    pub fn counts(&self, domain: &Domain) -> Vec<usize> {
        let mut all = domain.counts();
        all[0] = self.count() / all[1..].iter().product::<usize>();
        all
    }

    pub fn share(&self, domain: &Domain) -> Option<Share> {
        let count = self.counts(domain)[0];
        (!self.ranks.is_alone()).then(|| match self.listed {
            Some(_) => Share::Listed { count, numbers: NUMBERS.into() },
            None => Share::Slab { axis: 0, start: self.span.start / (self.count() / count), count },
        })
    }

    /// Values for each of its cells, among those of all.
    pub fn rows(&self, domain: &Domain, values: Array) -> Rows {
        let place = || self.listed.clone().map_or(Place::range(self.span.clone()), Place::Numbered);
        Rows::new(&self.ranks, domain.count(), place, values)
    }

    /// Says which part each tile is of, and lists those that must wait for the ghosts. They never sleep, since what
    /// would wake them happens elsewhere.
    pub fn mark(&self, layout: &Layout, tiles: &mut [Tile]) -> Vec<u32> {
        let is_ghost = |tile: usize| tile < layout.tiles() && !self.tiles.contains(&tile);
        for (number, tile) in tiles.iter_mut().enumerate() {
            tile.shift = ((self.whole_tiles[number] - number) * TILE) as u32;
            tile.part = match is_ghost(number) {
                true => GHOSTLY,
                false
                    if !self.ranks.is_alone() && layout.halo(number).any(|place| is_ghost(place / TILE)) =>
                {
                    OUTER
                }
                false => INNER,
            };
            tile.is_fed |= u32::from(tile.part != INNER);
        }
        (0..).zip(tiles).filter(|own| own.1.part != INNER).map(|own| own.0).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    None,
    Stepped,
    /// A boundary or a source measures it, and every rank works out what those do.
    Measured,
}

/// A weir's flow depends on its last, so every rank steps the cells around each one.
fn needs(domain: &Domain, drivers: &Drivers, own: &[u32], rings: usize) -> Vec<Need> {
    let (mut all, mut ring) = (vec![Need::None; domain.count()], [own, &drivers.cells_at_weirs()].concat());
    ring.iter().for_each(|&cell| all[cell as usize] = Need::Stepped);
    for _ in 0..rings {
        let beyond = |cell: usize| domain.sides(cell).filter_map(move |side| domain.across(cell, side));
        let next = ring.iter().flat_map(|&cell| beyond(cell as usize)).map(|other| other.0);
        ring = next
            .filter(|&cell| std::mem::replace(&mut all[cell], Need::Stepped) == Need::None)
            .map(|cell| cell as u32)
            .collect();
    }
    drivers.measured_cells().into_iter().for_each(|cell| all[cell as usize] = Need::Measured);
    all
}

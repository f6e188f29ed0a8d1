//! The pairs of atoms, in all their images, that have tasks, and the blocks of the matrix that go with them.
//!
//! The pairs of two kinds are a family, sorted by distance. The tasks of two primitives are then the family's first
//! so many pairs, so the tasks themselves need not be listed here.

use std::array::from_fn;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use consort_sdk::{Error, Host, Result};

use super::system::{Supplied, System};
use crate::basis::Kind;
use crate::cell::{Vector, combine, dot, lattice, minus};

/// The twin of `Pair` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Pair {
    /// The first atom, in fractions of the cell.
    pub place: Vector,
    /// From it to the second, along [`Cell::axes`](crate::cell::Cell::axes).
    pub offset: Vector,
    pub square: f64,
    /// The radius of a supplied task, or −1.
    pub radius: f64,
    pub first_element: u32,
    pub columns: u32,
    pub family: u32,
    /// 2 for a pair that stands for its mirror image too.
    pub weight: u32,
}

/// The twin of `Block` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Block {
    pub atoms: [u32; 2],
    /// Its first row and column in the whole matrix.
    pub start: [u32; 2],
    pub shape: [u32; 2],
    pub first_element: u32,
    /// Its pairs, as a range of [`Pairs::images`].
    pub images: [u32; 2],
    /// Whether its transpose is in the matrix too.
    pub mirrored: u32,
}

/// The tasks of two primitives in a family.
pub struct Product {
    pub primitives: [usize; 2],
    pub count: usize,
    pub level: usize,
    pub mask: u32,
}

pub struct Family {
    pub kinds: [usize; 2],
    pub first_pair: usize,
    /// With the most tasks first.
    pub products: Vec<Product>,
}

/// A pair as the script would name it.
#[derive(Clone, Copy)]
pub struct Link {
    pub atoms: [u32; 2],
    pub image: [i32; 3],
    square: f64,
    radius: f64,
}

#[derive(Default)]
pub struct Pairs {
    pub pairs: Vec<Pair>,
    pub links: Vec<Link>,
    pub families: Vec<Family>,
    /// Sorted by their atoms.
    pub blocks: Vec<Block>,
    pub images: Vec<u32>,
    /// In all blocks.
    pub elements: usize,
}

pub fn too_many(what: &str) -> Error {
    Error::input(format!("the system has too many {what}")).help(
        "see that the cell has the right unit; else take fewer atoms, a larger `eps` or a less diffuse basis",
    )
}

impl Block {
    pub fn elements(&self) -> std::ops::Range<usize> {
        let first = self.first_element as usize;
        first..first + self.shape[0] as usize * self.shape[1] as usize
    }
}

impl Pairs {
    pub fn new(host: &Host, system: &System, places: &[Vector]) -> Result<Self> {
        let mut all = Self::default();
        match &system.supplied {
            Some(tasks) => all.take_supplied(system, places, tasks)?,
            None => all.find(host, system, places)?,
        }
        let cell = &system.settings.cell;
        let fractions: Vec<_> = places.iter().map(|&place| cell.fractions(place)).collect();
        let mut family = 0;
        for (index, link) in all.links.iter().enumerate() {
            while all.families.get(family + 1).is_some_and(|next| next.first_pair <= index) {
                family += 1;
            }
            let [a, b] = link.atoms.map(|atom| atom as usize);
            all.pairs.push(Pair {
                place: fractions[a].map(|fraction| fraction - fraction.floor()),
                offset: from_fn(|k| {
                    (fractions[b][k] - fractions[a][k] + f64::from(link.image[k])) * cell.widths[k]
                }),
                square: link.square,
                radius: link.radius,
                first_element: 0,
                columns: system.kinds[system.kind_of[b]].functions as u32,
                family: family as u32,
                weight: 1 + u32::from(system.symmetric && a != b),
            });
        }
        all.make_blocks(system)?;
        Ok(all)
    }

    fn find(&mut self, host: &Host, system: &System, places: &[Vector]) -> Result<()> {
        let (neighbours, kinds) = (neighbours(host, system, places)?, system.kinds.len());
        let mut families = vec![Vec::new(); kinds * kinds];
        for link in neighbours.iter().flatten() {
            let [a, b] = link.atoms.map(|atom| system.kind_of[atom as usize]);
            families[a * kinds + b].push(*link);
        }
        host.parallel_each(&mut families, |_, links| links.sort_by_key(|link| link.square.to_bits()));
        for (family, links) in families.iter().enumerate().filter(|family| !family.1.is_empty()) {
            let (own, mut products) = ([family / kinds, family % kinds], Vec::new());
            for (first, a) in system.kinds[own[0]].primitives.iter().enumerate() {
                for (second, b) in system.kinds[own[1]].primitives.iter().enumerate() {
                    let count = links.partition_point(|link| link.square <= (a.radius + b.radius).powi(2));
                    let level = system.level_for(a.exponent + b.exponent);
                    let local = system.shapes[level].local;
                    let mask = if local.counts == system.shapes[level].full && local.border == [0; 3] {
                        0
                    } else {
                        63
                    };
                    products.extend((count > 0).then_some(Product {
                        primitives: [first, second],
                        count,
                        level,
                        mask,
                    }));
                }
            }
            products.sort_by_key(|product| std::cmp::Reverse(product.count));
            self.families.push(Family { kinds: own, first_pair: self.links.len(), products });
            self.links.extend(links);
        }
        Ok(())
    }

    /// Supplied tasks that are alike make a family of one product.
    fn take_supplied(&mut self, system: &System, places: &[Vector], tasks: &[Supplied]) -> Result<()> {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (row, task) in tasks.iter().enumerate() {
            let shift = combine(task.image.map(f64::from), &system.settings.cell.vectors);
            let offset = minus(shift, minus(places[task.atoms[0]], places[task.atoms[1]]));
            check_fits(system, task, places[task.atoms[0]], offset)
                .map_err(|error| error.within(format!("task {row}")))?;
            let atoms = task.atoms.map(|atom| atom as u32);
            let link = Link { atoms, image: task.image, square: dot(offset, offset), radius: task.radius };
            let kinds = task.atoms.map(|atom| system.kind_of[atom]);
            families.entry((kinds, task.primitives, task.level, task.mask)).or_default().push(link);
        }
        for ((kinds, primitives, level, mask), mut links) in families {
            links.sort_by_key(|link| (link.square.to_bits(), link.atoms, link.image));
            let products = vec![Product { primitives, count: links.len(), level, mask }];
            self.families.push(Family { kinds, first_pair: self.links.len(), products });
            self.links.extend(links);
        }
        Ok(())
    }

    fn make_blocks(&mut self, system: &System) -> Result<()> {
        // Two stable counting sorts put the pairs in the order of their atoms.
        self.images = (0..self.links.len() as u32).collect();
        for side in [1, 0] {
            let mut next = vec![0; system.kind_of.len()];
            self.links.iter().for_each(|link| next[link.atoms[side] as usize] += 1);
            consort_sdk::scan::exclusive(&mut next);
            for pair in self.images.clone() {
                let place = &mut next[self.links[pair as usize].atoms[side] as usize];
                self.images[*place as usize] = pair;
                *place += 1;
            }
        }
        let mut first = 0;
        for own in self.images.chunk_by(|&a, &b| self.links[a as usize].atoms == self.links[b as usize].atoms)
        {
            let atoms = self.links[own[0] as usize].atoms;
            let block = Block {
                atoms,
                start: atoms.map(|atom| system.first_function[atom as usize] as u32),
                shape: atoms.map(|atom| system.kinds[system.kind_of[atom as usize]].functions as u32),
                first_element: u32::try_from(self.elements)
                    .map_err(|_| too_many("elements in its matrix"))?,
                images: [first, first + own.len() as u32],
                mirrored: self.pairs[own[0] as usize].weight - 1,
            };
            own.iter().for_each(|&pair| self.pairs[pair as usize].first_element = block.first_element);
            (first, self.elements) = (block.images[1], block.elements().end);
            self.blocks.push(block);
        }
        u32::try_from(self.elements).map(drop).map_err(|_| too_many("elements in its matrix"))
    }

    pub fn products(&self) -> impl Iterator<Item = &Product> {
        self.families.iter().flat_map(|family| &family.products)
    }
}

/// Each atom's pairs, through a cell list in fractions of the cell.
fn neighbours(host: &Host, system: &System, places: &[Vector]) -> Result<Vec<Vec<Link>>> {
    let (cell, radii) = (&system.settings.cell, system.kinds.iter().map(Kind::radius).collect::<Vec<_>>());
    let range = 2.0 * radii.iter().copied().fold(1e-3, f64::max);
    let most = (places.len() as f64).cbrt().ceil();
    let bins = cell.widths.map(|width| (2.0 * width / range).clamp(1.0, most) as i32);
    let around: Vector = from_fn(|k| (range / cell.widths[k] * f64::from(bins[k])).ceil());
    let searched: f64 = (0..3).map(|k| (2.0 * around[k] + 1.0) / f64::from(bins[k])).product();
    if searched * (places.len() as f64).powi(2) > 4e9 || searched > 1e6 {
        return Err(too_many("pairs of atoms within reach of each other"));
    }
    let number = |bin: [i32; 3]| ((bin[0] * bins[1] + bin[1]) * bins[2] + bin[2]) as usize;
    // Each atom's bin, its place when it is moved into the cell, and the cells by which it was out.
    let homes: Vec<([i32; 3], Vector, [i32; 3])> = (places.iter())
        .map(|&place| {
            let fractions = cell.fractions(place);
            let cells = fractions.map(f64::floor);
            let bin = from_fn(|k| (((fractions[k] - cells[k]) * f64::from(bins[k])) as i32).min(bins[k] - 1));
            (bin, minus(place, combine(cells, &cell.vectors)), cells.map(|cells| cells as i32))
        })
        .collect();
    let mut members = vec![Vec::new(); bins.iter().product::<i32>() as usize];
    homes.iter().enumerate().for_each(|(atom, home)| members[number(home.0)].push(atom));
    let mut found = vec![Vec::new(); places.len()];
    host.parallel_each(&mut found, |a, links| {
        let (home, place, cells) = homes[a];
        let ends = |sign: f64| from_fn(|k| home[k] + (sign * around[k]) as i32);
        for bin in lattice(ends(-1.0), ends(1.0)) {
            let image: [i32; 3] = from_fn(|k| bin[k].div_euclid(bins[k]));
            let seen_from = minus(place, combine(image.map(f64::from), &cell.vectors));
            for &b in members[number(from_fn(|k| bin[k] - image[k] * bins[k]))]
                .iter()
                .filter(|&&b| b >= a || !system.symmetric)
            {
                let offset = minus(homes[b].1, seen_from);
                let square = dot(offset, offset);
                if square <= (radii[system.kind_of[a]] + radii[system.kind_of[b]]).powi(2) {
                    let image = from_fn(|k| image[k].wrapping_add(cells[k]).wrapping_sub(homes[b].2[k]));
                    links.push(Link { atoms: [a as u32, b as u32], image, square, radius: -1.0 });
                }
            }
        }
    });
    Ok(found)
}

/// As in CP2K, a task with no mask on an orthorhombic grid must lie within the part that is held.
fn check_fits(system: &System, task: &Supplied, place: Vector, offset: Vector) -> Result<()> {
    let (shape, cell) = (system.shapes[task.level], &system.settings.cell);
    if !system.is_rounded(task.mask) || shape.local.counts == shape.full {
        return Ok(());
    }
    let level = shape.level(cell, 0);
    let [a, b] = [0, 1].map(|side| {
        system.kinds[system.kind_of[task.atoms[side]]].primitives[task.primitives[side]].exponent
    });
    let centre = cell.fractions(from_fn(|k| place[k] + b / (a + b) * offset[k]));
    let leaves = |k: usize| {
        let steps = (1e-8 + level.rounded(task.radius) / level.planes[k]).floor();
        let first = (centre[k] * f64::from(level.full[k])).floor() - steps - f64::from(level.corner[k]);
        first.rem_euclid(f64::from(level.full[k])) + 2.0 * steps + 1.0 >= f64::from(level.counts[k])
    };
    if task.radius >= level.least_radius && (0..3).any(|k| level.counts[k] < level.full[k] && leaves(k)) {
        return Err(
            Error::input("it reaches beyond the local grid").help("give it a mask, or widen that grid")
        );
    }
    Ok(())
}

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
use crate::bins::Bins;
use crate::cell::{Cell, Vector, combine, dot, minus};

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
    /// Family by family.
    pub pairs: Vec<Pair>,
    pub families: Vec<Family>,
    /// Sorted by their atoms, as the blocks are.
    links: Vec<Link>,
    pub blocks: Vec<Block>,
    /// Each link's pair, and each pair's link.
    pub images: Vec<u32>,
    order: Vec<u32>,
    /// In all blocks.
    pub elements: usize,
}

/// A family's links, each with the bits of its square, which sort as that does.
type Members = Vec<(u64, u32)>;

pub fn too_many(what: &str) -> Error {
    Error::input(format!("the system has too many {what}")).help(
        "see that the cell has the right unit; else take fewer atoms, a larger `eps` or a less diffuse basis",
    )
}

pub fn bins(cell: &Cell, places: &[Vector], range: f64) -> Result<Bins> {
    Bins::new(cell, places, range).ok_or_else(|| too_many("pairs of atoms within reach of each other"))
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
        let first_elements = all.make_blocks(system)?;
        let cell = &system.settings.cell;
        let fractions: Vec<_> = places.iter().map(|&place| cell.fractions(place)).collect();
        let wrapped: Vec<_> =
            fractions.iter().map(|own| own.map(|fraction| fraction - fraction.floor())).collect();
        let Self { pairs, families, links, order, .. } = &mut all;
        *pairs = bytemuck::zeroed_vec(links.len());
        host.parallel_each(pairs.chunks_mut(2048), |part, pairs| {
            for (index, pair) in (2048 * part..).zip(pairs) {
                let link = &links[order[index] as usize];
                let [a, b] = link.atoms.map(|atom| atom as usize);
                *pair = Pair {
                    place: wrapped[a],
                    offset: from_fn(|k| {
                        (fractions[b][k] - fractions[a][k] + f64::from(link.image[k])) * cell.widths[k]
                    }),
                    square: link.square,
                    radius: link.radius,
                    first_element: first_elements[order[index] as usize],
                    columns: system.kinds[system.kind_of[b]].functions as u32,
                    family: families.partition_point(|family| family.first_pair <= index) as u32 - 1,
                    weight: 1 + u32::from(system.symmetric && a != b),
                };
            }
        });
        Ok(all)
    }

    fn add_family(&mut self, kinds: [usize; 2], products: Vec<Product>, members: &Members) {
        self.families.push(Family { kinds, first_pair: self.order.len(), products });
        self.order.extend(members.iter().map(|member| member.1));
    }

    fn find(&mut self, host: &Host, system: &System, places: &[Vector]) -> Result<()> {
        self.links = neighbours(host, system, places)?.concat();
        let (kinds, tight_above) = (system.kinds.len(), system.tight_above());
        let mut families = vec![Members::new(); kinds * kinds];
        for (index, link) in (0..).zip(&self.links) {
            let [a, b] = link.atoms.map(|atom| system.kind_of[atom as usize]);
            families[a * kinds + b].push((link.square.to_bits(), index));
        }
        host.parallel_each(&mut families, |_, members| members.sort_unstable_by_key(|member| member.0));
        for (family, members) in families.iter().enumerate().filter(|family| !family.1.is_empty()) {
            let (own, mut products) = ([family / kinds, family % kinds], Vec::new());
            for (first, a) in system.kinds[own[0]].primitives.iter().enumerate() {
                for (second, b) in system.kinds[own[1]].primitives.iter().enumerate() {
                    let count =
                        members.partition_point(|member| member.0 <= (a.radius + b.radius).powi(2).to_bits());
                    let level = system.level_for(a.exponent + b.exponent);
                    let local = system.shapes[level].local;
                    let mask = if local.counts == system.shapes[level].full && local.border == [0; 3] {
                        0
                    } else {
                        63
                    };
                    products.extend(
                        (count > 0 && a.exponent + b.exponent <= tight_above).then_some(Product {
                            primitives: [first, second],
                            count,
                            level,
                            mask,
                        }),
                    );
                }
            }
            products.sort_by_key(|product| std::cmp::Reverse(product.count));
            self.add_family(own, products, members);
        }
        Ok(())
    }

    /// Supplied tasks that are alike make a family of one product.
    fn take_supplied(&mut self, system: &System, places: &[Vector], tasks: &[Supplied]) -> Result<()> {
        let (mut families, mut tasks) =
            (BTreeMap::<_, Members>::new(), Vec::from_iter(tasks.iter().enumerate()));
        tasks.sort_by_key(|(_, task)| (task.atoms, task.image));
        for (row, task) in tasks {
            let shift = combine(task.image.map(f64::from), &system.settings.cell.vectors);
            let offset = minus(shift, minus(places[task.atoms[0]], places[task.atoms[1]]));
            check_fits(system, task, places[task.atoms[0]], offset)
                .map_err(|error| error.within(format!("task {row}")))?;
            let (atoms, square) = (task.atoms.map(|atom| atom as u32), dot(offset, offset));
            let like = (task.atoms.map(|atom| system.kind_of[atom]), task.primitives, task.level, task.mask);
            families.entry(like).or_default().push((square.to_bits(), self.links.len() as u32));
            self.links.push(Link { atoms, image: task.image, square, radius: task.radius });
        }
        for ((kinds, primitives, level, mask), members) in families {
            self.add_family(kinds, vec![Product { primitives, count: members.len(), level, mask }], &members);
        }
        Ok(())
    }

    /// Gives the first element of each link's block.
    fn make_blocks(&mut self, system: &System) -> Result<Vec<u32>> {
        self.images = vec![0; self.links.len()];
        (0..).zip(&self.order).for_each(|(pair, &link)| self.images[link as usize] = pair);
        let mut first_elements = Vec::with_capacity(self.links.len());
        for own in self.links.chunk_by(|a, b| a.atoms == b.atoms) {
            let (atoms, first) = (own[0].atoms, first_elements.len());
            let block = Block {
                atoms,
                start: atoms.map(|atom| system.first_function[atom as usize] as u32),
                shape: atoms.map(|atom| system.kinds[system.kind_of[atom as usize]].functions as u32),
                first_element: self.elements as u32,
                images: [first, first + own.len()].map(|end| end as u32),
                mirrored: u32::from(system.symmetric && atoms[0] != atoms[1]),
            };
            first_elements.resize(first + own.len(), block.first_element);
            self.elements = block.elements().end;
            u32::try_from(self.elements).map_err(|_| too_many("elements in its matrix"))?;
            self.blocks.push(block);
        }
        Ok(first_elements)
    }

    /// The links of a product's tasks.
    pub fn links_of(&self, family: &Family, product: &Product) -> impl Iterator<Item = &Link> {
        self.order[family.first_pair..][..product.count].iter().map(|&link| &self.links[link as usize])
    }

    /// The cells by which a block's second atom is moved in each of its pairs.
    pub fn images_in(&self, block: &Block) -> impl Iterator<Item = [i32; 3]> + use<'_> {
        self.links[block.images[0] as usize..block.images[1] as usize].iter().map(|link| link.image)
    }

    /// The atoms of the closest pair that crosses the cell's faces, and their distance.
    pub fn closest_across(&self) -> Option<([u32; 2], f64)> {
        let across = self.links.iter().filter(|link| link.image != [0; 3]);
        across.min_by(|a, b| a.square.total_cmp(&b.square)).map(|link| (link.atoms, link.square.sqrt()))
    }

    pub fn products(&self) -> impl Iterator<Item = &Product> {
        self.families.iter().flat_map(|family| &family.products)
    }
}

/// Each atom's pairs in the order of their second atoms.
fn neighbours(host: &Host, system: &System, places: &[Vector]) -> Result<Vec<Vec<Link>>> {
    let (cell, radii) = (&system.settings.cell, system.kinds.iter().map(Kind::radius).collect::<Vec<_>>());
    let range = 2.0 * radii.iter().copied().fold(1e-3, f64::max);
    let bins = bins(cell, places, range)?;
    let mut found = vec![Vec::new(); places.len()];
    host.parallel_each(&mut found, |a, links| {
        bins.each_near(a, if system.symmetric { a } else { 0 }, |b, offset, image| {
            let square = dot(offset, offset);
            if square <= (radii[system.kind_of[a]] + radii[system.kind_of[b]]).powi(2) {
                links.push(Link { atoms: [a as u32, b as u32], image, square, radius: -1.0 });
            }
        });
        links.sort_by_key(|link| link.atoms[1]);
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

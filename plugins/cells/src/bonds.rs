//! Springs between pairs of cells.
//!
//! A bonded cell carries a tag, which it loses when it divides or dies. A bond names two tags, so nothing
//! has to be rewritten when the cells are reordered.

use std::collections::{BTreeMap, HashMap};

use consort_sdk::bytemuck::{Pod, Zeroable, cast_slice_mut};
use consort_sdk::{Buffer, Columns, Error, Host, Params, Result};

use crate::population::Population;

/// The kernels' `Link`. A broken one has no stiffness.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Link {
    pub tags: [u32; 2],
    pub stiffness: f64,
    pub rest: f64,
    pub breaking: f64,
}

#[derive(Params, Default)]
pub struct BondColumns {
    /// One cell's id
    pub a: Vec<i64>,
    /// The other's
    pub b: Vec<i64>,
    /// The force for each length of stretch; zero removes the bond
    #[param(unit = "1/min", min = 0.0)]
    pub stiffness: Vec<f64>,
    /// By default that at which the two touch
    #[param(unit = "µm", min = 0.0)]
    pub rest_length: Option<Vec<f64>>,
    /// The length beyond which it breaks; never by default
    #[param(unit = "µm", min = 0.0)]
    pub breaking_length: Option<Vec<f64>>,
}

#[derive(Params)]
pub struct BondArguments {
    /// A row for each bond. It replaces an earlier one between the same cells
    pub bonds: Columns<BondColumns>,
}

pub struct Bonds {
    pub links: Buffer<Link>,
    /// By tag, one more than its cell's slot, or zero.
    pub slots: Buffer<u32>,
    /// The population's `slots` counter when that was filled.
    pub located_at: Option<u64>,
    /// The largest stiffness that a bond has ever had, which the sums' scale allows for.
    pub stiffest: f64,
}

/// It stands for never, and is finite so that a table of bonds can be given again.
const UNBREAKABLE: f64 = 1e30;

impl Bonds {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            links: host.buffer("bonds", 0)?,
            slots: host.buffer("bonds' cells", 0)?,
            located_at: None,
            stiffest: 0.0,
        })
    }

    /// The stiffness, rest length and breaking length of each bond that holds, by its cells' ids.
    fn holding(&mut self, all: &Population) -> Result<BTreeMap<[i64; 2], [f64; 3]>> {
        let tags = all.gathered(all.strided("bond tag", 0))?;
        let ids: HashMap<_, _> = tags
            .iter()
            .zip(all.gathered(all.strided("id", 0))?)
            .map(|(&tag, id)| (tag as u32, id as i64))
            .collect();
        let bond = |link: &Link| {
            let ends = [*ids.get(&link.tags[0])?, *ids.get(&link.tags[1])?];
            (link.stiffness > 0.0).then_some((ends, [link.stiffness, link.rest, link.breaking]))
        };
        Ok(self.links.read()?.iter().filter_map(bond).collect())
    }

    pub fn table(&mut self, all: &Population) -> Result<BondColumns> {
        let bonds = if self.links.is_empty() { BTreeMap::new() } else { self.holding(all)? };
        let [a, b] = [0, 1].map(|k| bonds.keys().map(|ends| ends[k]).collect());
        let [stiffness, rest, breaking] = [0, 1, 2].map(|k| bonds.values().map(|own| own[k]).collect());
        Ok(BondColumns { a, b, stiffness, rest_length: Some(rest), breaking_length: Some(breaking) })
    }

    pub fn add(&mut self, all: &mut Population, new: &BondColumns) -> Result<()> {
        if new.a.is_empty() {
            return Ok(());
        }
        let slots: HashMap<_, _> = all
            .gathered(all.strided("id", 0))?
            .into_iter()
            .enumerate()
            .map(|(slot, id)| (id as i64, slot))
            .collect();
        let (mut bonds, diameters) = (self.holding(all)?, all.gathered(Some(all.packed(3)))?);
        let [dead, replicates] = ["dead", "replicate"].map(|name| all.gathered(all.strided(name, 0)));
        let (dead, replicates) = (dead?, replicates?);
        for (row, (&a, &b)) in new.a.iter().zip(&new.b).enumerate() {
            let refuse = |cause: String| Error::input(format!("in row {} of the bonds: {cause}", row + 1));
            let living = |id: i64| {
                slots.get(&id).copied().filter(|&slot| dead.get(slot).is_none_or(|&own| own == 0.0))
            };
            let slot = |id: i64| living(id).ok_or_else(|| refuse(format!("no living cell has the id {id}")));
            let (first, second) = (slot(a)?, slot(b)?);
            if a == b || replicates.get(first) != replicates.get(second) {
                return Err(refuse("a bond joins two cells of one replicate".into()));
            }
            let rest = new
                .rest_length
                .as_ref()
                .map_or(diameters[first].abs().midpoint(diameters[second].abs()), |own| own[row]);
            bonds.insert(
                [a.min(b), a.max(b)],
                [new.stiffness[row], rest, new.breaking_length.as_ref().map_or(UNBREAKABLE, |own| own[row])],
            );
        }
        let (mut tags, mut count) = (vec![0u32; all.total], 0);
        let mut tag = |id: i64| {
            let tag = &mut tags[slots[&id]];
            if *tag == 0 {
                count += 1;
                *tag = count;
            }
            *tag
        };
        let link = |(ends, &[stiffness, rest, breaking]): (&[i64; 2], &[f64; 3])| Link {
            tags: ends.map(&mut tag),
            stiffness,
            rest,
            breaking,
        };
        let links: Vec<_> = bonds.iter().filter(|(_, own)| own[0] > 0.0).map(link).collect();
        all.keep(&["bond tag"])?;
        *self = Self {
            links: all.host.buffer_from("bonds", &links)?,
            slots: all.host.buffer("bonds' cells", count as usize + 1)?,
            located_at: None,
            stiffest: new.stiffness.iter().copied().fold(self.stiffest, f64::max),
        };
        let tags = &tags[all.first..][..all.count];
        if let Some(column) = &mut all.column_mut("bond tag").values {
            cast_slice_mut(column.overwrite()?)[..tags.len()].copy_from_slice(tags);
        }
        all.changes.resized(0.0);
        Ok(())
    }
}

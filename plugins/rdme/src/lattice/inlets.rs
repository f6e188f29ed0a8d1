//! Where molecules come from: reservoirs beyond faces and in sites, and sources.

use consort_sdk::{Error, Result};

use super::setup::{Face, Setup};
use super::site::{Ground, Outcome};
use super::tables::{Inlet, Tables};
use crate::math::{Stream, draw, exp, uniform};

/// An inlet's way is one of the six faces, or one of these.
pub const IN_SITE: u32 = 6;
const IN_BRICK: u32 = 7;
const BRICK: u32 = 16;
/// A larger mean is cut into pieces, each with its own draw.
const LARGEST_MEAN: f64 = 16.0;
const MOST_INLETS: f64 = 5e7;
const COUNT_DRAW: u32 = 255;

impl Inlet {
    pub fn way(&self) -> u32 {
        self.index >> 8 & 7
    }
}

/// A source draws for whole bricks, and births in sites of the wrong type are dropped.
pub fn find(setup: &Setup, ground: &Ground) -> Result<Vec<Inlet>> {
    let (Ground { tables, types, .. }, shape, mut all) = (*ground, setup.shape, Vec::new());
    let mut add = |site: u32, species: u32, way: u32, gate: u32, whole: f64| {
        let pieces = (whole / LARGEST_MEAN).ceil();
        if !(0.0..=2e6).contains(&pieces) || pieces + all.len() as f64 > MOST_INLETS {
            return Err(Error::input("a source or a reservoir brings too many molecules in a step")
                .help("check its rate or concentration"));
        }
        let (mean, none) = (whole / pieces, exp(-whole / pieces));
        all.extend((0..pieces as u32).map(|piece| Inlet {
            mean,
            none,
            site,
            species,
            index: piece << 11 | way << 8,
            gate,
        }));
        Ok(())
    };
    let sites = || tables.sites.clone();
    for (face, own) in setup.faces.iter().enumerate() {
        let Face::Open(reservoir) = own else { continue };
        let is_on_face =
            |&site: &u32| shape.index(site)[face / 2] == (shape.counts[face / 2] - 1) * (face as u32 % 2);
        for site in sites().take_while(|_| !reservoir.is_empty()).filter(is_on_face) {
            let kind = types[site as usize];
            for &(species, mean) in reservoir.iter().filter(|own| setup.can_hold(own.0, kind)) {
                add(
                    site,
                    species,
                    face as u32,
                    tables.face_gates[face],
                    mean * tables.chances[ground.matrix_place(species, kind, kind)],
                )?;
            }
        }
    }
    for (kind, reservoir) in setup.reservoirs.iter().enumerate().filter(|own| !own.1.is_empty()) {
        let is_edge = |site: u32| {
            shape.around(site, setup.periodic()).any(|other| usize::from(types[other as usize]) != kind)
        };
        for site in sites().filter(|&site| usize::from(types[site as usize]) == kind && is_edge(site)) {
            reservoir.iter().try_for_each(|&(species, mean)| {
                add(
                    site,
                    species,
                    IN_SITE,
                    tables.type_gates[kind] / 2,
                    mean * exp(-ground.potential(species, site)),
                )
            })?;
        }
    }
    if tables.traits.len() > setup.species.len() {
        let mut bricks = std::collections::BTreeMap::<_, [bool; 256]>::new();
        // A brick that a cut passes through is drawn on both sides of it.
        let layer = shape.site([0, 0, 1]) as usize * BRICK as usize;
        let rows = sites().start as usize / layer * layer
            ..(sites().end as usize).next_multiple_of(layer).min(types.len());
        for row in rows.step_by(shape.counts[0] as usize).map(|row| row as u32) {
            for (x, part) in (0..)
                .step_by(BRICK as usize)
                .zip(types[row as usize..][..shape.counts[0] as usize].chunks(BRICK as usize))
            {
                let has = bricks
                    .entry(shape.site(shape.index(row + x).map(|own| own / BRICK * BRICK)))
                    .or_insert([false; 256]);
                part.iter().for_each(|&kind| has[usize::from(kind)] = true);
            }
        }
        for token in tables.species..tables.traits.len() as u32 {
            let rule = &tables.rules[tables.traits[token as usize].rules[0] as usize];
            for (&site, _) in bricks
                .iter()
                .filter(|own| setup.happens[rule.reaction as usize].iter().zip(own.1).any(|(a, b)| a & b))
            {
                add(
                    site,
                    token,
                    IN_BRICK,
                    0,
                    rule.rate * tables.step * f64::from(brick_sides(tables, site).iter().product::<u32>()),
                )?;
            }
        }
    }
    Ok(all)
}

fn brick_sides(tables: &Tables, corner: u32) -> [u32; 3] {
    [0, 1, 2].map(|k| (tables.shape.counts[k] - tables.shape.index(corner)[k]).min(BRICK))
}

/// Gives each molecule that an inlet brings in a step, after its hops, or a token where it is born.
pub fn feed(ground: &Ground, inlet: &Inlet, step: u32, mut bring: impl FnMut(Outcome)) {
    let (tables, words) = (ground.tables, |rank: u32| {
        draw(ground.key, inlet.site, step, Stream::Inlet, inlet.species, inlet.index | rank)
    });
    let [high, low, ..] = words(COUNT_DRAW);
    let (chance, mut term, mut sum, mut rank) = (uniform(high, low), inlet.none, inlet.none, 0);
    while chance > sum && rank < COUNT_DRAW && term > 1e-30 {
        let (own, mut index) = (words(rank), tables.shape.index(inlet.site));
        if inlet.way() == IN_BRICK {
            (0..3).for_each(|k| {
                index[k] += ((u64::from(own[k]) * u64::from(brick_sides(tables, inlet.site)[k])) >> 32) as u32
            });
            let rule = &tables.rules[tables.traits[inlet.species as usize].rules[0] as usize];
            let site = tables.shape.site(index);
            if tables.sites.contains(&site) && ground.happens(rule, ground.types[site as usize]) {
                bring(Ok(index));
            }
        } else {
            match ground.hop(
                index,
                inlet.species,
                own,
                if inlet.way() == IN_SITE { 0 } else { inlet.way() as usize / 2 + 1 },
            ) {
                Err(gate) if gate == inlet.gate => {}
                outcome => bring(outcome),
            }
        }
        rank += 1;
        term = term * inlet.mean / f64::from(rank);
        sum += term;
    }
}

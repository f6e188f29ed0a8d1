//! What makes a step too long, and what stops a run.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use consort_sdk::{Error, Host, Result, rounded};

use super::setup::Setup;
use super::site::{Fault, Ground};

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub setup: &'a Setup,
    pub step: f64,
    pub most_events: u32,
    pub most_molecules: usize,
}

impl Limits<'_> {
    pub fn check(&self, molecules: usize) -> Result<()> {
        if molecules <= self.most_molecules { Ok(()) } else { Err(self.too_many()) }
    }

    fn too_many(&self) -> Error {
        let remedy = "check the amounts, and whether the network runs away; if so many are meant, raise `max_molecules`";
        Error::failed(format!("there would be over {} molecules", self.most_molecules)).help(remedy)
    }

    /// One with no reaction is of too many molecules.
    pub fn fault(&self, Fault { site, reaction, runs_away }: Fault, step: u64) -> Error {
        let Some(reaction) = self.setup.network.reactions.get(reaction as usize) else {
            return self.too_many();
        };
        let (name, site, time) =
            (&reaction.name, self.setup.shape.name(site), rounded(step as f64 * self.step));
        if runs_away {
            Error::failed(format!("at t = {time} s the network runs away: {site} has over {} events in a step, such as `{name}`", self.most_events))
                .help("check its rates; if they are meant, give a shorter `step` or raise `max_events`")
        } else {
            Error::failed(format!(
                "at t = {time} s, in {site}, the rate of `{name}` is negative, endless or no number"
            ))
            .help("mend its `rate`")
        }
    }
}

/// Refuses a step in which a molecule's two hops along an axis have more than certainty between them. It gives the
/// highest mean of the two.
pub fn hop_chances(host: &Host, setup: &Setup, ground: &Ground) -> Result<f64> {
    let (tables, types) = (ground.tables, setup.kinds.len());
    let kinds: BTreeMap<_, _> = setup
        .species
        .iter()
        .zip(0..)
        .map(|(own, species)| ((own.class, own.charge.to_bits(), own.potential), species))
        .collect();
    let worst = Mutex::new((0.0, 0, String::new()));
    let note = |sum: f64, species: u32, place: &dyn Fn() -> String| {
        let mut worst = worst.lock().unwrap_or_else(PoisonError::into_inner);
        if sum.total_cmp(&worst.0).is_gt() {
            *worst = (sum, species, place());
        }
    };
    for &species in kinds.values() {
        let first = ground.matrix_place(species, 0, 0);
        for (pair, chance) in tables.chances[first..first + types * types].iter().enumerate() {
            note(2.0 * chance, species, &|| {
                format!("from `{}` to `{}`", setup.type_names[pair / types], setup.type_names[pair % types])
            });
        }
        let plane = setup.shape.site([0, 0, 1]);
        let planes = if tables.drifts.get(species as usize).is_some_and(|own| *own != [0.0; 2]) {
            tables.sites.len() as u32 / plane
        } else {
            0
        };
        host.parallel_for(planes as usize, |z| {
            let sites = (tables.sites.start + z as u32 * plane..).take(plane as usize);
            let sum = |site: u32, axis: usize| {
                (0..2)
                    .map(|way| ground.way(setup.shape.index(site), species, 2 * axis + way).1)
                    .sum::<f64>()
                    .abs()
            };
            if let Some((sum, site)) = sites
                .flat_map(|site| (0..3).map(move |axis| (sum(site, axis), site)))
                .max_by(|a, b| a.0.total_cmp(&b.0))
            {
                note(sum, species, &|| format!("in the potential at {}", setup.shape.name(site)));
            }
        });
    }
    let (sum, species, place) = worst.into_inner().unwrap_or_else(PoisonError::into_inner);
    match sum {
        ..=1.000_000_000_001 => Ok(sum / 2.0),
        _ if sum.is_nan() => Err(Error::input(format!("there is a value that is no number {place}"))),
        _ => {
            let (name, step, longest) = (
                &setup.network.species[species as usize].name,
                rounded(tables.step),
                rounded(tables.step / sum),
            );
            Err(Error::input(format!("a step of {step} s is too long for `{name}` {place}"))
                .help(format!("the longest `step` is {longest} s, and half of that mixes better")))
        }
    }
}

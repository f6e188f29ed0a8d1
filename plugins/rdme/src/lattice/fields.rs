//! The lattice's fields: each species in each site, the types, the potentials and the totals.

use std::collections::{HashMap, HashSet};

use consort_sdk::bytemuck::{cast_slice, cast_slice_mut};
use consort_sdk::manifest::{Field, Values};
use consort_sdk::ranks::Team;
use consort_sdk::{Buffer, ElementType, Error, Result, View};

use super::Lattice;
use crate::values::unit;

#[derive(Default)]
pub struct Shown {
    copies: HashMap<String, Buffer<u8>>,
    current: HashSet<String>,
}

impl Shown {
    pub fn forget(&mut self) {
        self.current.clear();
    }
}

pub fn built_in() -> Vec<Field> {
    vec![
        Field::state("type", "sites", "", "Each site's").values(Values::Whole),
        Field::input("potential", "sites", "kT/e", "Each species drifts in its `charge` times this"),
        Field::output("totals", "species", "", "Each species' molecules, in the order of `census()`")
            .values(Values::Whole),
    ]
}

/// What a species' field shows.
#[derive(Clone, Copy, PartialEq)]
enum Aspect {
    Count,
    Concentration,
    Amount,
    Potential,
}

const ASPECTS: [(&str, Aspect); 4] = [
    ("", Aspect::Count),
    ("_concentration", Aspect::Concentration),
    ("_amount", Aspect::Amount),
    ("_potential", Aspect::Potential),
];

impl Lattice {
    pub fn own_fields(&self) -> Vec<Field> {
        let each = self.setup.network.species.iter().zip(&self.setup.species).flat_map(|(symbol, own)| {
            let [count, concentration, amount, potential] =
                ASPECTS.map(|own| format!("{}{}", symbol.name, own.0));
            let all = [
                Field::state(&count, "sites", "", "Its molecules").values(Values::Whole).extensive(),
                Field::output(&concentration, "sites", "M", "The same over the site's volume"),
                Field::requests(&amount, "sites", "", "Whole molecules to add or withdraw")
                    .values(Values::Whole),
            ];
            all.into_iter().chain(
                own.potential.map(|_| Field::input(&potential, "sites", "kT", "It drifts in this too")),
            )
        });
        each.collect()
    }

    fn aspect(&self, name: &str) -> Option<(u32, Aspect)> {
        ASPECTS.into_iter().find_map(|(suffix, aspect)| {
            Some((self.setup.network.species_called(name.strip_suffix(suffix)?)? as u32, aspect))
        })
    }

    pub fn make_potentials(&mut self) -> Result<()> {
        let count = 1 + self.setup.species.iter().filter(|own| own.potential.is_some()).count();
        if self.potentials.is_empty() {
            self.potentials =
                self.host.buffer("the potentials", count * self.slab.window().count as usize)?;
        }
        Ok(())
    }

    fn copy(&mut self, name: &str, bytes: usize) -> Result<Buffer<u8>> {
        self.shown
            .copies
            .remove(name)
            .map_or_else(|| self.host.buffer(&format!("the field `{name}`"), bytes), Ok)
    }

    pub fn show(&mut self, name: &str) -> Result<View> {
        let ([nx, ny, _], first, window) =
            (self.setup.shape.counts, self.slab.sites().start, self.slab.window());
        let (sites, counts, aspect) = (
            self.slab.sites().len(),
            [nx as usize, ny as usize, self.slab.planes().len()],
            self.aspect(name),
        );
        let strides = [1, counts[0], counts[0] * counts[1]];
        let element = match (name, aspect) {
            ("potential", _) | (_, Some((_, Aspect::Potential))) => {
                let own = aspect.and_then(|own| self.setup.species[own.0 as usize].potential).unwrap_or(0);
                return self.make_potentials().map(|()| {
                    View::strided(
                        &self.potentials,
                        ElementType::F64,
                        own * window.count as usize + window.place(first),
                        &counts,
                        &strides,
                    )
                });
            }
            ("totals", _) => ElementType::I64,
            ("type", _) | (_, Some((_, Aspect::Count))) => ElementType::I32,
            _ => ElementType::F64,
        };
        if !self.shown.current.contains(name) {
            let mut copy = self.copy(
                name,
                if name == "totals" { self.setup.species.len() } else { sites } * element.bytes(),
            )?;
            self.collect()?;
            match aspect {
                _ if name == "totals" => copy.overwrite()?.copy_from_slice(cast_slice(&self.totals()?)),
                None => cast_slice_mut(copy.overwrite()?)
                    .iter_mut()
                    .zip(&self.types.read()?[first as usize..])
                    .for_each(|(own, &kind)| *own = i32::from(kind)),
                Some((species, Aspect::Count)) => {
                    self.survey.by_site(&mut self.held, [species, first], &mut copy, None)?
                }
                Some((species, Aspect::Concentration)) => {
                    let (mut counts, molar) = (
                        self.copy("", 4 * sites)?,
                        unit("1/L").factor_to(&unit("M"))? / self.setup.shape.litres(),
                    );
                    self.survey.by_site(
                        &mut self.held,
                        [species, first],
                        &mut counts,
                        Some((molar, &mut copy)),
                    )?;
                    self.shown.copies.insert(String::new(), counts);
                }
                // What was last granted stays in view.
                Some(_) => {}
            }
            self.shown.copies.insert(name.to_owned(), copy);
            self.shown.current.insert(name.to_owned());
        }
        let copy = &self.shown.copies[name];
        Ok(if name == "totals" {
            View::strided(copy, element, 0, &[self.setup.species.len()], &[1])
        } else {
            View::strided(copy, element, 0, &counts, &strides)
        })
    }

    pub fn take_back(&mut self, name: &str) -> Result<()> {
        let aspect = self.aspect(name);
        if name == "potential" || aspect.is_some_and(|own| own.1 == Aspect::Potential) {
            self.has_sound_tables = false;
            if !self.slab.ranks.is_alone() {
                let mut each = self.potentials.update()?.chunks_mut(self.slab.window().count as usize);
                each.try_for_each(|own| self.slab.fill_edges(own))?;
            }
            return self.retable();
        }
        let mut copy = self.copy(name, 0)?;
        self.shown.current.remove(name);
        let outcome = match aspect {
            Some((species, Aspect::Count)) => self.set_counts(name, species, cast_slice(copy.read()?)),
            Some((species, _)) => self.grant(species, &mut copy),
            None => {
                let (given, count): (&[i32], _) = (cast_slice(copy.read()?), self.setup.kinds.len());
                match given.iter().position(|own| !(0..count as i32).contains(own)) {
                    Some(site) => Err(Error::input(format!(
                        "`type` must be from 0 to {}, and is {} in {}",
                        count - 1,
                        given[site],
                        self.setup.shape.name(self.slab.sites().start + site as u32)
                    ))),
                    None => {
                        let all = self.slab.ranks.join(given.iter().map(|&own| own as u8).collect());
                        all.and_then(|all| self.retype(&all))
                    }
                }
            }
        };
        self.shown.copies.insert(name.to_owned(), copy);
        outcome
    }

    fn set_counts(&mut self, name: &str, species: u32, counts: &[i32]) -> Result<()> {
        let (setup, first) = (&self.setup, self.slab.sites().start);
        let types = &self.types.read()?[first as usize..];
        if let Some(site) = (0..counts.len())
            .find(|&site| counts[site] < 0 || (counts[site] > 0 && !setup.can_hold(species, types[site])))
        {
            let (place, kind) =
                (setup.shape.name(first + site as u32), &setup.type_names[usize::from(types[site])]);
            return Err(Error::input(format!(
                "`{name}` cannot be {} in {place}, which is `{kind}`",
                counts[site]
            )));
        }
        let mut changes: Vec<_> = counts.iter().map(|&own| f64::from(own)).collect();
        self.collect()?;
        self.held
            .read()?
            .iter()
            .filter(|own| own.species() == species)
            .for_each(|own| changes[(own.site() - first) as usize] -= 1.0);
        self.grant(species, &mut self.host.buffer_from("the changes", cast_slice(&changes))?)
    }
}

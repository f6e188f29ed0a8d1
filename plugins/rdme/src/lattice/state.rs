//! The saved state. Species, types, reactions and gates go by their names, so that another model can start from it.

use std::collections::HashMap;

use consort_sdk::bytemuck::{cast_slice, cast_vec};
use consort_sdk::ranks::{Place, Rows, Team};
use consort_sdk::{Array, Element, Error, Param, Result, Time, Value};

use super::{Lattice, Molecule};
use crate::files::lm::Frame;

const VERSION: i64 = 1;

fn list<T: Element>(values: &[T]) -> Value {
    Value::Array(Array::new(values, &[values.len()]))
}

fn values<T: Element>(saved: &mut Value, key: &str) -> Result<Vec<T>> {
    saved.extract::<Array>(key).map(|own| own.to_vec())
}

/// The place of each saved name among those that there are now. Of several alike, each takes the next.
fn places(saved: &[String], own: &[String]) -> Vec<Option<usize>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    own.iter().enumerate().rev().for_each(|(place, name)| all.entry(name).or_default().push(place));
    saved.iter().map(|name| all.get_mut(name).and_then(Vec::pop)).collect()
}

impl Lattice {
    fn reaction_names(&self) -> Vec<String> {
        self.setup.network.reactions.iter().map(|own| own.name.clone()).collect()
    }

    pub fn state(&mut self) -> Result<Value> {
        self.collect()?;
        let frame = |own: &Frame| {
            Value::map([
                ("time", own.time.into_value()),
                ("counts", list(&own.counts)),
                ("molecules", list::<u64>(cast_slice(&own.molecules))),
                ("types", list(&own.types)),
            ])
        };
        let (ranks, (tallies, edited)) = (&self.slab.ranks, self.books()?);
        let sorted: &[u64] = cast_slice(self.held.sorted()?);
        let molecules = Rows::joined(ranks, Array::new(sorted, &[sorted.len()]))?;
        let (own, window, sites) = (self.slab.sites(), self.slab.window(), self.setup.shape.sites());
        let each = self.potentials.read()?.chunks(window.count as usize);
        let (total, values) =
            (each.len() * sites, each.flat_map(|all| &all[window.place(own.start)..][..own.len()]));
        let (place, values): (_, Vec<_>) =
            (|| Place::Runs([own.start as usize, own.len(), sites]), values.copied().collect());
        let potentials = Rows::new(ranks, total, place, Array::new(&values, &[values.len()]));
        let (tables, gains) = (&self.tables, self.tables.gains(&tallies));
        let crossings = (0..tables.gate_names.len() as u32).flat_map(|gate| {
            &tallies[tables.tally(gate, 0, false)..tables.tally(gate, tables.species, false)]
        });
        let expected = (0..self.start.len()).map(|own| self.start[own] + gains[own].iter().sum::<i64>());
        Ok(Value::map([
            ("version", Value::Integer(VERSION)),
            ("time", self.now().into_value()),
            ("counts", list(&self.setup.shape.counts)),
            ("edits", self.edits.into_value()),
            ("species", self.setup.network.species_names().into_value()),
            ("type_names", self.setup.type_names.clone().into_value()),
            ("reactions", self.reaction_names().into_value()),
            ("gates", tables.gate_names.clone().into_value()),
            ("events", list(&tallies[..tables.rules.len()])),
            ("crossings", list(&crossings.copied().collect::<Vec<_>>())),
            ("unedited", list(&expected.collect::<Vec<_>>())),
            ("edited", list(edited.as_flattened())),
            ("molecules", molecules.into_value()),
            ("types", list(self.types.read()?)),
            ("potentials", potentials.into_value()),
            ("clocks", self.stepper.clocks().map_or(list::<f64>(&[]), |own| list(own.0.as_flattened()))),
            ("clocks_hold", (self.is_loaded && self.stepper.clocks().is_some()).into_value()),
            ("frames", Value::List(self.frames.iter().map(frame).collect())),
        ]))
    }

    /// The books of what is gone are counted with the start.
    pub fn restore(&mut self, mut saved: Value) -> Result<()> {
        if saved.extract::<i64>("version")? != VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let (counts, time, sites) =
            (values::<u32>(&mut saved, "counts")?, saved.extract::<Time>("time")?, self.setup.shape.sites());
        if counts != self.setup.shape.counts {
            return Err(Error::input(format!("the state is for a lattice of {counts:?} sites")));
        } else if time.0 % self.step.0 != 0 {
            return Err(Error::input(format!(
                "the state is at {time}, which is no multiple of the step, {}",
                self.step
            )));
        }
        let mut matched = |key: &str, own: &[String], needs_all: bool| {
            let names: Vec<String> = saved.extract(key)?;
            let found = places(&names, own);
            match found.iter().position(|own| own.is_none() && needs_all) {
                Some(lacking) => Err(Error::input(format!(
                    "the state has `{}`, and this lattice does not",
                    names[lacking]
                ))),
                None => Ok(found),
            }
        };
        let (species, kinds) = (
            matched("species", &self.setup.network.species_names(), true)?,
            matched("type_names", &self.setup.type_names, true)?,
        );
        let (reactions, gates) = (
            matched("reactions", &self.reaction_names(), false)?,
            matched("gates", &self.tables.gate_names, false)?,
        );
        let damaged = || Error::input("the state has a molecule or a site that does not fit its own lattice");
        let molecule = |own: Molecule| {
            Some(Molecule::new(
                Some(own.site()).filter(|&site| (site as usize) < sites)?,
                (*species.get(own.species() as usize)?)? as u32,
            ))
        };
        let (ranks, own, mut molecules) = (self.slab.ranks.clone(), self.slab.sites(), Vec::new());
        ranks.each_part(&saved.extract("molecules")?, true, |part| {
            for one in part.values.to_vec::<u64>() {
                molecules.extend(
                    Some(molecule(Molecule(one)).ok_or_else(damaged)?)
                        .filter(|one| own.contains(&one.site())),
                );
            }
            Ok(())
        })?;
        let types = values::<u8>(&mut saved, "types")?
            .into_iter()
            .map(|own| Some((*kinds.get(usize::from(own))?)? as u8))
            .collect::<Option<Vec<_>>>();
        let types = types.filter(|own| own.len() == sites).ok_or_else(damaged)?;
        let mut tallies = vec![0; self.tallies.len()];
        reactions
            .iter()
            .zip(values(&mut saved, "events")?)
            .filter_map(|(place, count)| place.zip(Some(count)))
            .for_each(|(place, count)| tallies[place] = count);
        let places = gates.iter().flat_map(|gate| {
            species.iter().flat_map(move |own| [false, true].map(|leaves| gate.zip(*own).zip(Some(leaves))))
        });
        for (((gate, own), leaves), count) in
            places.zip(values(&mut saved, "crossings")?).filter_map(|(place, count)| place.zip(Some(count)))
        {
            tallies[self.tables.tally(gate as u32, own as u32, leaves)] = count;
        }
        let (mut start, mut edited) = (vec![0; self.start.len()], vec![[0; 2]; self.start.len()]);
        let (unedited, edits) =
            (values::<i64>(&mut saved, "unedited")?, values::<i64>(&mut saved, "edited")?);
        species
            .iter()
            .flatten()
            .zip(unedited)
            .zip(edits.as_chunks().0)
            .for_each(|((&own, count), edits)| (start[own], edited[own]) = (count, *edits));
        start
            .iter_mut()
            .zip(self.tables.gains(&tallies))
            .for_each(|(own, gains)| *own -= gains.iter().sum::<i64>());
        let frame = |mut own: Value| {
            let molecules = cast_vec(values::<u64>(&mut own, "molecules")?);
            Ok(Frame {
                time: own.extract("time")?,
                counts: values(&mut own, "counts")?,
                molecules,
                types: values(&mut own, "types")?,
            })
        };
        let is_same = species.iter().copied().eq((0..self.start.len()).map(Some));
        let frames = saved
            .extract::<Vec<Value>>("frames")?
            .into_iter()
            .filter(|_| is_same)
            .map(frame)
            .collect::<Result<_>>()?;
        let (potentials, clocks, edits) = (
            saved.extract::<Rows>("potentials")?,
            values::<f64>(&mut saved, "clocks")?,
            saved.extract("edits")?,
        );

        if ranks.rank() > 0 {
            tallies.fill(0);
            edited.fill([0; 2]);
        }
        self.held.write(molecules.len(), molecules)?;
        (self.tallies, self.start, self.edited, self.frames, self.steps) =
            (tallies, start, edited, frames, (time.0 / self.step.0) as u64);
        (self.is_loaded, self.is_collected) = (false, true);
        if !potentials.shape.contains(&0) {
            self.make_potentials()?;
        }
        let (window, all) = (self.slab.window(), self.potentials.overwrite()?);
        all.fill(0.0);
        ranks.each_part(&potentials, true, |part| {
            for (number, value) in part.place.numbers(part.count()).zip(part.values.to_vec::<f64>()) {
                let (place, count) = (window.place((number % sites) as u32), window.count as usize);
                all.get_mut(number / sites * count + place)
                    .filter(|_| place < count)
                    .into_iter()
                    .for_each(|own| *own = value);
            }
            Ok(())
        })?;
        self.retype(&types)?;
        self.edits = edits;
        if let Some((own, are_kept)) = self.stepper.clocks() {
            (*own, *are_kept) = (clocks.as_chunks().0.to_vec(), saved.extract("clocks_hold")?);
            if *are_kept {
                self.with_job(|_, _| Ok(()))?;
            }
        }
        Ok(())
    }
}

//! What happens in one site, and to one molecule: the twin of `kernels/rdme/site.cuh`.

use consort_sdk::Buffer;

use super::tables::{NONE, REFLECTS, Rule, Tables, WRAPS, threshold};
use crate::math::{Stream, bernoulli, draw, exp, ln_positive, uniform, wait};

/// A site's index, or else the gate by which a molecule has left.
pub type Outcome = Result<[u32; 3], u32>;

/// A site's species in order, with their counts. Some may be zero.
#[derive(Clone, Default)]
pub struct Bag(pub Vec<(u32, u32)>);

/// What has gone wrong in a site.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub site: u32,
    pub reaction: u32,
    pub runs_away: bool,
}

impl Bag {
    pub fn count(&self, species: u32) -> u32 {
        self.0.binary_search_by_key(&species, |own| own.0).map_or(0, |place| self.0[place].1)
    }

    pub fn add(&mut self, species: u32, change: i32) {
        match self.0.binary_search_by_key(&species, |own| own.0) {
            Ok(place) => self.0[place].1 = self.0[place].1.saturating_add_signed(change),
            Err(place) => self.0.insert(place, (species, change as u32)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub tables: &'a Tables,
    pub types: &'a [u8],
    /// The shared one, and then each species' own.
    pub potentials: &'a [f64],
    pub key: u64,
}

/// Whether a word makes a hop. Bernoulli's function lies between 1 − x/2 and x²/12 more, which nearly always settles it.
#[inline(always)]
fn is_below(word: u32, chance: f64, rise: f64) -> bool {
    if rise == 0.0 {
        return word < threshold(chance);
    }
    let (scaled, word_value) = (chance * 4_294_967_296.0, f64::from(word));
    let least = scaled * (1.0 - 0.5 * rise);
    word_value + 2.0 < least
        || (word_value - 2.0 < least + scaled * rise * rise / 12.0
            && word < threshold(chance * bernoulli(rise)))
}

impl<'a> Ground<'a> {
    pub fn new(
        tables: &'a Tables,
        types: &'a mut Buffer<u8>,
        potentials: &'a mut Buffer<f64>,
        key: u64,
    ) -> consort_sdk::Result<Self> {
        Ok(Self { tables, types: types.read()?, potentials: potentials.read()?, key })
    }

    pub fn happens(&self, rule: &Rule, kind: u8) -> bool {
        self.tables.happens[rule.types as usize + usize::from(kind)] != 0
    }

    #[inline(always)]
    pub fn matrix_place(&self, species: u32, from: u8, to: u8) -> usize {
        (self.tables.traits[species as usize].matrix + u32::from(from) * self.tables.types + u32::from(to))
            as usize
    }

    /// In kT.
    #[inline(always)]
    pub fn potential(&self, species: u32, site: u32) -> f64 {
        let Some(&[charge, own]) = self.tables.drifts.get(species as usize) else { return 0.0 };
        let (place, count) = (self.tables.window.place(site), self.tables.window.count as usize);
        charge * self.potentials[place]
            + if own > 0.0 { self.potentials[own as usize * count + place] } else { 0.0 }
    }

    /// Where a hop through one of a site's faces leads, and its chance.
    #[inline(always)]
    pub fn way(&self, index: [u32; 3], species: u32, face: usize) -> (Outcome, f64) {
        let (next, chance, rise) = self.step_up(index, species, face);
        (next, if rise == 0.0 { chance } else { chance * bernoulli(rise) })
    }

    /// The same with the chance that it would have on the level, and how far the potential rises.
    #[inline(always)]
    fn step_up(&self, mut index: [u32; 3], species: u32, face: usize) -> (Outcome, f64, f64) {
        let (tables, axis, is_up) = (self.tables, face / 2, face % 2 == 1);
        let (site, last) = (tables.shape.site(index), tables.shape.counts[axis] - 1);
        let kind = self.types[site as usize];
        index[axis] = match tables.face_gates[face] {
            _ if index[axis] != if is_up { last } else { 0 } => {
                if is_up {
                    index[axis] + 1
                } else {
                    index[axis] - 1
                }
            }
            WRAPS => last - index[axis],
            REFLECTS => return (Ok(index), 0.0, 0.0),
            gate => return (Err(gate), tables.chances[self.matrix_place(species, kind, kind)], 0.0),
        };
        let next = tables.shape.site(index);
        let chance = tables.chances[self.matrix_place(species, kind, self.types[next as usize])];
        let rise = if tables.drifts.is_empty() {
            0.0
        } else {
            self.potential(species, next) - self.potential(species, site)
        };
        (Ok(index), chance, rise)
    }

    /// A molecule's hops along the axes from `first` on, with a word for each.
    #[inline(always)]
    pub fn hop(&self, mut index: [u32; 3], species: u32, words: [u32; 4], first: usize) -> Outcome {
        let gate_at = |index: [u32; 3]| {
            self.tables.type_gates[usize::from(self.types[self.tables.shape.site(index) as usize])]
        };
        for (axis, &word) in words[..3].iter().enumerate().skip(first) {
            // The word's lowest values go down and its highest up, and most are far from either.
            for (is_up, word) in [word, !word].into_iter().enumerate() {
                if word > self.tables.highest_threshold {
                    continue;
                }
                let (next, chance, rise) = self.step_up(index, species, 2 * axis + is_up);
                if is_below(word, chance, rise) {
                    index = next?;
                    break;
                }
            }
            if self.tables.gate_names.len() > 1 && gate_at(index) & 1 == 1 {
                break;
            }
        }
        if gate_at(index) == 0 { Ok(index) } else { Err(gate_at(index) / 2) }
    }

    /// Adds up the propensities in their order, as far as the first rule that takes the sum above `target`.
    /// A rate that is negative or no number ends it too.
    pub fn add_up(&self, bag: &Bag, kind: u8, target: f64) -> (f64, Option<&Rule>) {
        let (tables, mut total) = (self.tables, 0.0);
        for &(species, _) in bag.0.iter().filter(|own| own.1 > 0 && own.0 < tables.species) {
            let [first, last] = tables.traits[species as usize].rules;
            for rule in tables.rules[first as usize..last as usize]
                .iter()
                .filter(|rule| bag.count(rule.partner) > 0 && self.happens(rule, kind))
            {
                let counts = tables.needs(rule).iter().flat_map(|&[own, times]| {
                    (0..times as u32).map(move |less| bag.count(own as u32).saturating_sub(less))
                });
                let rate = match rule.formula {
                    NONE => counts.fold(rule.rate, |rate, count| rate * f64::from(count)),
                    _ if counts.min() == Some(0) => 0.0,
                    formula => tables.formulas[formula as usize].value(
                        &|own| bag.count(own as u32).into(),
                        &tables.values,
                        0.0,
                    ),
                };
                total += if rate >= 0.0 { rate } else { f64::NAN };
                if total > target || total.is_nan() {
                    return (total, Some(rule));
                }
            }
        }
        (total, None)
    }

    /// Gillespie's direct method for one step, with the tokens' births at uniform times. It gives whether anything happened.
    ///
    /// The first wait's high bits are the spare word of the first molecule's hop, so most sites need no draw of their own.
    #[inline(always)]
    pub fn react(&self, bag: &mut Bag, site: u32, step: u32, tally: &mut Vec<u32>) -> Result<bool, Fault> {
        let (tables, kind, mut time, mut has_reacted) = (self.tables, self.types[site as usize], 0.0, false);
        let spare = draw(self.key, site, step, Stream::Hop, bag.0[0].0, 0)[3];
        for event in 0.. {
            let (total, flawed) = self.add_up(bag, kind, f64::MAX);
            if let Some(rule) = flawed {
                return Err(Fault { site, reaction: rule.reaction, runs_away: false });
            }
            let total = if tables.is_single_event && has_reacted { 0.0 } else { total };
            let tokens = || bag.0.iter().filter(|own| own.0 >= tables.species);
            let (unborn, words) = (
                tokens().map(|own| own.1).sum::<u32>(),
                draw(self.key, site, step, Stream::Reaction, 0, event),
            );
            let (mut delay, mut rule) =
                (wait(uniform(if event == 0 { spare } else { words[0] }, words[1]), total), None);
            if unborn > 0 {
                let own = draw(self.key, site, step, Stream::Birth, 0, event);
                let birth = (tables.step - time)
                    * (1.0 - exp(ln_positive(uniform(own[0], own[1])) / f64::from(unborn)));
                let mut rank = (uniform(own[2], own[3]) * f64::from(unborn)) as u32;
                if let Some(token) = tokens()
                    .find(|own| rank.checked_sub(own.1).map(|rest| rank = rest).is_none())
                    .filter(|_| birth <= delay)
                {
                    (delay, rule) =
                        (birth, Some(&tables.rules[tables.traits[token.0 as usize].rules[0] as usize]));
                }
            } else if time + delay > tables.step {
                return Ok(event > 0);
            }
            has_reacted |= rule.is_none();
            let rule = rule
                .or_else(|| self.add_up(bag, kind, uniform(words[2], words[3]) * total).1)
                .expect("the target is below the total");
            if event >= tables.max_events {
                return Err(Fault { site, reaction: rule.reaction, runs_away: true });
            }
            time += delay;
            tables.changes(rule).iter().for_each(|&[species, change]| bag.add(species as u32, change));
            tally.push(rule.reaction);
        }
        unreachable!("the events are capped")
    }
}

//! What a step looks up, laid out alike for both devices. The records have twins in `kernels/rdme/model.cuh`.

use std::collections::HashMap;
use std::ops::Range;

use consort_sdk::bytemuck::{Pod, Zeroable};

use super::Shape;
use super::params::{Kind, LatticeParams, Method};
use super::setup::{FACES, Face, Setup, SiteLaw};
use super::slab::{Slab, Window};
use crate::network::expr::Expr;

pub const NONE: u32 = u32::MAX;
/// In place of a face's gate.
pub const REFLECTS: u32 = NONE;
pub const WRAPS: u32 = NONE - 1;
/// From events in a step to a word of 32 random bits above which none happens, with room for rounding.
pub const WORD_BOUND: f64 = 4_294_967_296.0 * 1.0001;

/// Above every word, and yet nothing when there is none of a reactant.
pub const CERTAIN: f64 = 1e20;

/// Of a species, or of a token: a birth that a source has put in a site for the coming step.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Traits {
    /// Where its matrix of chances starts.
    pub matrix: u32,
    /// The word above which nothing happens to it when it is alone.
    pub alone: f32,
    /// The rules that it leads.
    pub rules: [u32; 2],
}

/// A reaction. One of its reactants leads it, so a site looks only at those of its own species.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Rule {
    pub rate: f64,
    /// Another reactant, or its leader again.
    pub partner: u32,
    /// Where its row of `happens` starts.
    pub types: u32,
    /// Its terms are the reactants, and then the changes.
    pub first_term: u32,
    pub term_counts: [u16; 2],
    pub formula: u32,
    pub reaction: u32,
}

/// The other reactant of all the rules that a species leads, or [`NONE`] for any, and what one such pair adds to the
/// word above which nothing happens.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Partner {
    species: u32,
    bound: f32,
}

/// A Poisson number of molecules in each step.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Inlet {
    pub mean: f64,
    /// The chance of none.
    pub none: f64,
    pub site: u32,
    pub species: u32,
    /// For its draws: which piece of a large mean it is, above its way, above a byte for the molecule.
    pub index: u32,
    pub gate: u32,
}

pub struct Tables {
    pub shape: Shape,
    /// This rank's, and those whose potentials it has.
    pub sites: Range<u32>,
    pub window: Window,
    pub step: f64,
    pub species: u32,
    pub types: u32,
    pub traits: Vec<Traits>,
    /// For each species, its charge and which potential is its own, or zero. It is empty if none drifts.
    pub drifts: Vec<[f64; 2]>,
    /// Of a hop, and the same in 32 bits.
    pub chances: Vec<f64>,
    pub thresholds: Vec<u32>,
    /// No word above this makes a hop anywhere.
    pub highest_threshold: u32,
    /// A gate is where molecules enter and leave. The first is for tokens.
    pub gate_names: Vec<String>,
    pub face_gates: [u32; 6],
    /// Zero for none, or twice the gate, and one more if it absorbs at once.
    pub type_gates: Vec<u32>,
    pub rules: Vec<Rule>,
    pub terms: Vec<[i32; 2]>,
    pub happens: Vec<u8>,
    pub formulas: Vec<Expr>,
    pub values: Vec<f64>,
    /// By a site's molecules, the word above which nothing happens there.
    pub crowds: [f32; 256],
    pub inlets: Vec<Inlet>,
    pub max_events: u32,
    pub max_molecules: usize,
    pub is_single_event: bool,
}

pub fn threshold(chance: f64) -> u32 {
    (chance * 4_294_967_296.0 + 0.5) as u32
}

impl Tables {
    /// All but the inlets.
    pub fn new(setup: &Setup, params: &LatticeParams, slab: &Slab, step: f64) -> Self {
        let (types, shape) = (setup.kinds.len(), setup.shape);
        let mut gate_names = vec![String::new()];
        let mut gate = |name: &str| (gate_names.len() as u32, gate_names.push(name.to_owned())).0;
        let face_gates = std::array::from_fn(|face| match setup.faces[face] {
            Face::Closed => REFLECTS,
            Face::Periodic => WRAPS,
            Face::Open(_) => gate(FACES[face]),
        });
        let type_gates = setup.kinds.iter().zip(&setup.type_names).map(|(kind, name)| match kind {
            Kind::Open | Kind::Wall => 0,
            _ => 2 * gate(name) + u32::from(*kind == Kind::Absorbing),
        });
        let type_gates = type_gates.collect();
        let chances: Vec<_> =
            setup.classes.iter().flatten().map(|own| own * step / shape.spacing.powi(2)).collect();
        let drifts = setup.species.iter().map(|own| [own.charge, own.potential.unwrap_or(0) as f64]);
        let (rules, terms, happens, formulas, inlets) = Default::default();
        let mut own = Self {
            species: setup.species.len() as u32,
            types: types as u32,
            traits: setup
                .species
                .iter()
                .map(|own| Traits { matrix: (own.class * types * types) as u32, ..Traits::zeroed() })
                .collect(),
            drifts: if drifts.clone().any(|own| own != [0.0; 2]) { drifts.collect() } else { Vec::new() },
            highest_threshold: u32::MAX,
            thresholds: chances.iter().copied().map(threshold).collect(),
            values: setup.values.clone(),
            crowds: [0.0; 256],
            max_events: params.max_events,
            max_molecules: params.max_molecules,
            is_single_event: params.method == Method::SingleEvent,
            sites: slab.sites(),
            window: slab.window(),
            shape,
            step,
            chances,
            gate_names,
            face_gates,
            type_gates,
            rules,
            terms,
            happens,
            formulas,
            inlets,
        };
        own.add_rules(setup);
        own.bound_rules();
        own
    }

    fn add_rules(&mut self, setup: &Setup) {
        let (reactions, mut uses, mut rows) =
            (&setup.network.reactions, vec![0; setup.species.len()], HashMap::new());
        reactions.iter().flat_map(|own| &own.reactants).for_each(|own| uses[own.0] += 1);
        let mut led = Vec::new();
        for (number, own) in reactions.iter().enumerate() {
            // The reactant with the fewest reactions leads, so that a ribosome need not look for every messenger.
            let leader = own.reactants.iter().map(|own| own.0).min_by_key(|&own| uses[own]);
            led.push((leader.unwrap_or(self.traits.len()), number));
            self.traits
                .extend(leader.is_none().then_some(Traits { alone: f32::INFINITY, ..Traits::zeroed() }));
        }
        led.sort_unstable();
        for (leader, number) in led {
            let (own, place) = (&reactions[number], self.rules.len() as u32);
            let token = (leader >= setup.species.len()).then_some([leader as i32, -1]);
            let (rate, formula) = match &setup.laws[number] {
                SiteLaw::MassAction(rate) => (*rate, NONE),
                SiteLaw::Formula(formula) => {
                    (f64::INFINITY, (self.formulas.len() as u32, self.formulas.push(formula.clone())).0)
                }
            };
            let types = *rows.entry(&setup.happens[number]).or_insert_with(|| {
                (
                    self.happens.len() as u32,
                    self.happens.extend(setup.happens[number].iter().map(|&own| u8::from(own))),
                )
                    .0
            });
            self.rules.push(Rule {
                partner: own.reactants.iter().map(|own| own.0).find(|&own| own != leader).unwrap_or(leader)
                    as u32,
                first_term: self.terms.len() as u32,
                term_counts: [own.reactants.len(), own.changes.len() + token.iter().len()]
                    .map(|count| count as u16),
                reaction: number as u32,
                rate,
                types,
                formula,
            });
            self.terms.extend(own.reactants.iter().map(|own| [own.0 as i32, own.1 as i32]));
            self.terms.extend(own.changes.iter().map(|own| [own.0 as i32, own.1]).chain(token));
            let rules = &mut self.traits[leader].rules;
            *rules = [if rules[1] > 0 { rules[0] } else { place }, place + 1];
        }
    }

    /// Only sites that fail these bounds are looked at closely, so they change no result.
    fn bound_rules(&mut self) {
        let (mut sums, mut endless) = (HashMap::<_, f64>::new(), 255);
        for rule in self.rules.iter().filter(|own| own.term_counts[0] > 0) {
            let needs = self.needs(rule);
            match needs.iter().map(|own| own[1] as usize).sum() {
                order @ (1 | 2) => {
                    *sums.entry((order, needs[0][0], needs[needs.len() - 1][0])).or_default() +=
                        rule.rate * f64::from(needs[0][1])
                }
                order => endless = endless.min(order),
            }
        }
        let mut most = [0f64; 2];
        for ((order, species, _), sum) in sums {
            most[order - 1] = most[order - 1].max(sum * self.step * WORD_BOUND).min(CERTAIN);
            if order == 1 {
                self.traits[species as usize].alone = (sum * self.step * WORD_BOUND) as f32;
            }
        }
        let bound = |count: f64| (most[0] * count + most[1] * count * (count - 1.0) / 2.0) as f32;
        self.crowds =
            std::array::from_fn(|count| if count < endless { bound(count as f64) } else { f32::INFINITY });
    }

    pub fn partners(&self) -> Vec<Partner> {
        let of = |traits: &Traits| {
            let order = |rule: &Rule| self.needs(rule).iter().map(|own| own[1]).sum::<i32>();
            let rules = self.rules[traits.rules[0] as usize..traits.rules[1] as usize]
                .iter()
                .filter(|rule| order(rule) > 1);
            let bound = rules
                .clone()
                .map(|rule| if order(rule) == 2 { rule.rate * self.step * WORD_BOUND } else { f64::INFINITY })
                .sum::<f64>();
            Partner {
                species: rules
                    .map(|rule| rule.partner)
                    .reduce(|a, b| if a == b { a } else { NONE })
                    .unwrap_or(NONE),
                bound: bound as f32,
            }
        };
        self.traits.iter().map(of).collect()
    }

    pub fn needs(&self, rule: &Rule) -> &[[i32; 2]] {
        &self.terms[rule.first_term as usize..][..rule.term_counts[0].into()]
    }

    pub fn changes(&self, rule: &Rule) -> &[[i32; 2]] {
        &self.terms[rule.first_term as usize + usize::from(rule.term_counts[0])..]
            [..rule.term_counts[1].into()]
    }

    /// The tallies are each reaction's events and then, by gate and species, what has entered and left.
    pub fn tally(&self, gate: u32, species: u32, leaves: bool) -> usize {
        self.rules.len() + 2 * (gate as usize * self.traits.len() + species as usize) + usize::from(leaves)
    }

    pub fn tally_count(&self) -> usize {
        self.tally(self.gate_names.len() as u32, 0, false)
    }

    /// What tallies have added to each species and token: by reactions, by entering and by leaving.
    pub fn gains(&self, tallies: &[u64]) -> Vec<[i64; 3]> {
        let mut all = vec![[0; 3]; self.traits.len()];
        for rule in &self.rules {
            self.changes(rule).iter().for_each(|&[species, change]| {
                all[species as usize][0] += i64::from(change) * tallies[rule.reaction as usize] as i64
            });
        }
        for (place, &count) in tallies[self.rules.len()..].iter().enumerate() {
            all[place / 2 % self.traits.len()][1 + place % 2] +=
                if place % 2 == 0 { count as i64 } else { -(count as i64) };
        }
        all
    }
}

//! Species, reactions and events, whatever they were read from. Amounts are molecules, volumes litres and times seconds.

pub mod bound;
pub mod expr;
pub mod script;
mod text;

use std::collections::{BTreeMap, HashMap};

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use self::expr::Expr;

pub const MOST_SPECIES: usize = 65_535;

/// A species or a constant.
#[derive(Clone)]
pub struct Symbol {
    pub name: String,
    pub initial: Expr,
    /// In place of that, a value for each replicate.
    pub each: Vec<f64>,
    /// As a script gave it.
    pub unit: Option<Unit>,
    /// It is in a model's own units, which are not molecules, litres and seconds.
    pub is_foreign: bool,
}

#[derive(Clone)]
pub struct Reaction {
    pub name: String,
    /// Species, in order, with how many it needs and how many it adds.
    pub reactants: Vec<(usize, u32)>,
    pub changes: Vec<(usize, i32)>,
    /// Its events in a second, and the same where counts are real numbers.
    pub law: Expr,
    pub smooth_law: Expr,
    /// For a law of a whole compartment, the litres of that, or NaN where nothing says. Others hold in any volume.
    pub compartment: Option<Expr>,
    /// The types of site in which it happens, unless that is all.
    pub within: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Event {
    pub name: String,
    pub trigger: Expr,
    /// Whether a trigger that holds from the start fires.
    pub fires_at_start: bool,
    /// Each sets a species or a constant.
    pub assignments: Vec<(Expr, Expr)>,
    pub stops: bool,
}

#[derive(Clone, Default)]
pub struct Network {
    pub species: Vec<Symbol>,
    pub constants: Vec<Symbol>,
    pub reactions: Vec<Reaction>,
    pub events: Vec<Event>,
    /// How fast a species or a constant changes by itself.
    pub rate_rules: Vec<(Expr, Expr)>,
    /// Species that follow from the others.
    pub derived: Vec<(String, Expr)>,
    /// The constant that is the volume, and the litres in its unit.
    pub volume: Option<(usize, f64)>,
    meanings: HashMap<String, Expr>,
}

impl Reaction {
    pub fn new(name: String, [reactants, products]: [&[(usize, u32)]; 2], law: Expr) -> Self {
        let (mut needs, mut changes) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, i32>::new());
        reactants.iter().for_each(|&(species, times)| *needs.entry(species).or_default() += times);
        for (side, sign) in [(reactants, -1), (products, 1)] {
            side.iter()
                .for_each(|&(species, times)| *changes.entry(species).or_default() += sign * times as i32);
        }
        let (reactants, changes) =
            (needs.into_iter().collect(), changes.into_iter().filter(|own| own.1 != 0).collect());
        Self { name, reactants, changes, smooth_law: law.clone(), law, compartment: None, within: None }
    }

    pub fn order(&self) -> u32 {
        self.reactants.iter().map(|own| own.1).sum()
    }

    /// Makes its law a coefficient times the reactants' falling factorials.
    pub fn with_mass_action(self, coefficient: &Expr) -> Self {
        let factors = || {
            self.reactants
                .iter()
                .flat_map(|&(species, times)| (0..times).map(move |less| (Expr::Species(species), less)))
        };
        let law =
            factors().fold(coefficient.clone(), |law, (count, less)| law * (count - f64::from(less).into()));
        Self { law, smooth_law: factors().fold(coefficient.clone(), |law, (count, _)| law * count), ..self }
    }
}

impl Network {
    /// Gives a species, or else a constant, its first value. It is added if it is new.
    pub fn define(&mut self, name: &str, is_species: bool, initial: Expr) -> Result<&mut Symbol> {
        if !text::is_name(name) {
            return Err(Error::input(format!("`{name}` is no name: use letters, digits and underscores")));
        } else if self.species.len() > MOST_SPECIES {
            return Err(Error::input("a network has at most 65,535 species"));
        }
        let all = if is_species { &mut self.species } else { &mut self.constants };
        let fresh = if is_species { Expr::Species } else { Expr::Constant }(all.len());
        let symbol =
            Symbol { name: name.to_owned(), initial, each: Vec::new(), unit: None, is_foreign: false };
        match (self.meanings.entry(name.to_owned()).or_insert(fresh), is_species) {
            (&mut Expr::Species(own), true) | (&mut Expr::Constant(own), false) => {
                if own == all.len() {
                    all.push(symbol)
                } else {
                    all[own] = symbol
                }
                Ok(&mut all[own])
            }
            _ => Err(Error::input(format!("`{name}` names both a species and a constant"))),
        }
    }

    pub fn meaning(&self, name: &str) -> Result<Expr> {
        let known = self.species.iter().chain(&self.constants).map(|own| own.name.as_str());
        let derived = || self.derived.iter().find(|own| own.0 == name).map(|own| own.1.clone());
        let builtin = || match (name, self.volume) {
            ("time", _) => Some(Expr::Time),
            ("volume", Some((own, litres))) => Some(Expr::Constant(own) * litres.into()),
            _ => None,
        };
        self.meanings
            .get(name)
            .cloned()
            .or_else(derived)
            .or_else(builtin)
            .ok_or_else(|| Error::unknown("name", name, known))
    }

    pub fn constant_called(&self, name: &str) -> Option<&Symbol> {
        if let Some(&Expr::Constant(own)) = self.meanings.get(name) {
            Some(&self.constants[own])
        } else {
            None
        }
    }

    pub fn species_called(&self, name: &str) -> Option<usize> {
        if let Some(&Expr::Species(own)) = self.meanings.get(name) { Some(own) } else { None }
    }

    pub fn find_species(&self, name: &str) -> Result<usize> {
        let unknown = || Error::unknown("species", name, self.species.iter().map(|own| own.name.as_str()));
        self.species_called(name).ok_or_else(unknown)
    }

    pub fn species_names(&self) -> Vec<String> {
        self.species.iter().map(|own| own.name.clone()).collect()
    }

    /// The first values of the species and of the constants, which may follow from each other.
    pub fn initial(&self, replicate: usize) -> Result<[Vec<f64>; 2]> {
        let (all, first) = ([&self.species, &self.constants], self.species.len());
        let mut values = vec![f64::NAN; first + self.constants.len()];
        let mut waiting: Vec<_> = all.into_iter().flatten().enumerate().collect();
        while let Some(&(_, stuck)) = waiting.first() {
            let before = waiting.len();
            waiting.retain(|&(place, own)| {
                values[place] = own
                    .each
                    .get(replicate)
                    .copied()
                    .unwrap_or_else(|| own.initial.value(&|own| values[own], &values[first..], 0.0));
                // A constant that has no value is an error only where it is used.
                values[place].is_nan() && (place < first || !matches!(own.initial, Expr::Number(_)))
            });
            if waiting.len() == before {
                return Err(Error::input(format!(
                    "`{}` has no first value, or one that depends on itself",
                    stuck.name
                )));
            }
        }
        let constants = values.split_off(first);
        Ok([values, constants])
    }

    /// Refuses a formula that uses a constant without a value.
    pub fn check_values(&self, formula: &Expr, constants: &[f64]) -> Result<()> {
        let mut lacking = None;
        formula.each_leaf(&mut |leaf| match leaf {
            &Expr::Constant(own) if constants[own].is_nan() => lacking = Some(own),
            _ => {}
        });
        match lacking {
            Some(own) if self.volume.is_some_and(|volume| volume.0 == own) => {
                Err(Error::input("it needs the volume").help("give the pool its `volume`"))
            }
            Some(own) => Err(Error::input(format!("`{}` has no value", self.constants[own].name))
                .help("give it one in `constants`")),
            None => Ok(()),
        }
    }
}

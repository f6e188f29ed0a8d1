//! A script's species, constants, reactions and events, laid over those of any model.

use std::collections::HashMap;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Host, Named, Params, Result, unit_factor};

use super::expr::{Expr, Op};
use super::{Event, Network, Reaction, text};
use crate::values::{about, names, not_negative, unit};

/// Above it, the combinations overflow.
const HIGHEST_ORDER: u32 = 16;

#[derive(Clone, Params)]
pub struct ReactionParams {
    /// Such as "A + 2 B -> C", "A <-> B" or "-> A"
    pub equation: Option<String>,
    /// By default its equation. With the name of a model's reaction, it changes that one
    pub name: Option<String>,
    /// The molar rate constant, or a constant's name; for <->, a list of two
    pub k: Given,
    /// Or else the stochastic one: how often each combination of reactants reacts
    pub c: Given,
    /// Or else a formula for the events in a second, of counts, [concentrations] and constants
    pub rate: Given,
    /// On a lattice, the types of site in which it happens; by default all
    pub within: Given,
}

#[derive(Clone, Params)]
pub struct EventParams {
    /// The field NAME_time has when it first happened
    pub name: Option<String>,
    /// A test, such as "X >= 100" or "time >= 25". It happens each time that this comes true
    pub when: String,
    /// New values of species or constants, as numbers or formulas
    pub set: Named<Given>,
    /// The replicate then stays as it is
    #[param(default = false)]
    pub stop: bool,
}

/// From a unit of molecules, volumes and times to the same in litres and seconds.
fn plain_factor(own: &Unit) -> Result<f64> {
    let mut all =
        (-4..=4).flat_map(|litres| (-2..=2).map(move |seconds| unit(&format!("L^{litres}*s^{seconds}"))));
    all.find_map(|plain| own.factor_to(&plain).ok())
        .ok_or_else(|| Error::input(format!("{own} is not made of amounts, volumes and times")))
}

impl Network {
    /// Each is one number, or one for each replicate.
    pub fn add_constants(&mut self, given: &Named<Given>, replicates: usize) -> Result<()> {
        for (name, own) in &given.0 {
            let (factor, mut each) =
                (about(name, plain_factor(&own.unit()))?, about(name, own.numbers(&own.unit()))?);
            each.iter_mut().for_each(|value| *value *= factor);
            if each.len() != 1 && each.len() != replicates {
                return Err(Error::input(format!(
                    "`{name}` has {} values, for {replicates} replicates",
                    each.len()
                )));
            }
            let is_foreign = self.constant_called(name).is_some_and(|own| own.is_foreign);
            if is_foreign && !own.unit().is_none() {
                return Err(Error::input(format!("`{name}` is in the model's own units"))
                    .help("give it as a bare number in those"));
            }
            let symbol = self.define(name, false, each[0].into())?;
            symbol.is_foreign = is_foreign;
            (symbol.unit, symbol.each) = (Some(own.unit()), if each.len() > 1 { each } else { Vec::new() });
        }
        Ok(())
    }

    /// A misspelt name would otherwise leave a model's own constant as it was.
    pub fn warn_of_unused(&self, host: &Host, given: &Named<Given>) {
        let pairs =
            self.events.iter().flat_map(|own| &own.assignments).chain(&self.rate_rules).map(|own| &own.1);
        let others = self.events.iter().map(|own| &own.trigger).chain(self.derived.iter().map(|own| &own.1));
        let (firsts, mut is_used) = (
            self.species.iter().chain(&self.constants).map(|own| &own.initial),
            vec![false; self.constants.len()],
        );
        for formula in self.reactions.iter().map(|own| &own.law).chain(pairs).chain(others).chain(firsts) {
            formula.each_leaf(&mut |leaf| {
                if let Expr::Constant(own) = leaf {
                    is_used[*own] = true
                }
            });
        }
        if let Some((name, _)) = given
            .0
            .iter()
            .find(|own| matches!(self.meaning(&own.0), Ok(Expr::Constant(own)) if !is_used[own]))
        {
            host.warn(&format!("nothing uses the constant `{name}`"));
        }
    }

    /// Sets the volume in litres, and makes sure that there is one.
    pub fn set_volume(&mut self, litres: Option<f64>) -> Result<()> {
        if self.volume.is_none() {
            self.define("_volume", false, f64::NAN.into())?;
            self.volume = Some((self.constants.len() - 1, 1.0));
        }
        if let Some((litres, (own, unit))) = litres.zip(self.volume) {
            self.constants[own].initial = (litres / unit).into();
        }
        Ok(())
    }

    /// A count, or a concentration in a volume.
    pub fn amount(&self, given: &Given, litres: Expr) -> Result<Expr> {
        if given.unit().dimension() == unit("M").dimension() {
            return not_negative(given, "1/L").map(|own| Expr::from(own) * litres);
        }
        not_negative(given, "")
            .map(Expr::from)
            .map_err(|error| error.help("give a count, or a concentration such as 5.nM"))
    }

    /// That of a name in a script's formula.
    fn own_meaning(&self, name: &str) -> Result<Expr> {
        match self.meaning(name)? {
            Expr::Constant(own) if self.constants[own].is_foreign => Err(Error::input(format!(
                "`{name}` is in the model's own units, and not in molecules, litres and seconds"
            ))
            .help("give a constant of your own, with its unit")),
            own => Ok(own),
        }
    }

    pub fn formula(&self, given: &Given) -> Result<Expr> {
        match given {
            Given::Text(text) => text::formula(text, &|name| self.own_meaning(name)),
            _ => Ok((given.number(&given.unit())? * plain_factor(&given.unit())?).into()),
        }
    }

    pub fn add_reactions(&mut self, given: &[ReactionParams]) -> Result<()> {
        let models: HashMap<_, _> =
            self.reactions.iter().enumerate().map(|(place, own)| (own.name.clone(), place)).collect();
        for (number, own) in given.iter().enumerate() {
            let name = own
                .name
                .clone()
                .or(own.equation.clone())
                .unwrap_or_else(|| format!("item {number} of the list"));
            let earlier = own.name.as_ref().and_then(|name| models.get(name).copied());
            let mut made = about(&name, self.reaction(own, &name, earlier))?.into_iter();
            let backwards = earlier.and_then(|_| models.get(&format!("{name}, backwards")).copied());
            if let Some((place, first)) = earlier.and_then(|place| made.next().map(|first| (place, first))) {
                self.reactions[place] = first;
            }
            // A new equation replaces both ways, and a new place is for both.
            if let Some(place) = backwards {
                let before = &self.reactions[place];
                self.reactions[place] = match (made.next(), &own.equation) {
                    (Some(second), _) => second,
                    (None, Some(_)) => {
                        Reaction { compartment: None, ..before.clone().with_mass_action(&0.0.into()) }
                    }
                    (None, None) => {
                        Reaction { within: self.reactions[place - 1].within.clone(), ..before.clone() }
                    }
                };
            }
            self.reactions.extend(made);
        }
        Ok(())
    }

    /// One, or two for a reversible one.
    fn reaction(&self, given: &ReactionParams, name: &str, earlier: Option<usize>) -> Result<Vec<Reaction>> {
        let mut ways = match (&given.equation, earlier) {
            (Some(text), _) => {
                let (sides, is_reversible) = text::equation(text)?;
                let [left, right] = sides.map(|side| {
                    side.into_iter()
                        .map(|(name, times)| Ok((self.find_species(name)?, times)))
                        .collect::<Result<Vec<_>>>()
                });
                let (left, right) = (left?, right?);
                let ways =
                    [(name.to_owned(), [&left[..], &right]), (format!("{name}, backwards"), [&right, &left])];
                ways.into_iter()
                    .take(1 + usize::from(is_reversible))
                    .map(|(name, sides)| Reaction::new(name, sides, 0.0.into()))
                    .collect()
            }
            (None, Some(place)) => vec![self.reactions[place].clone()],
            (None, None) => {
                return Err(Error::input(
                    "it needs an `equation`, or the `name` of one of the model's reactions",
                ));
            }
        };
        if given.within != Given::Nothing {
            let within = about("within", names(&given.within))?;
            ways.iter_mut().for_each(|own| own.within = Some(within.clone()));
        }
        let laws: Vec<_> = [("k", &given.k), ("c", &given.c), ("rate", &given.rate)]
            .into_iter()
            .filter(|own| *own.1 != Given::Nothing)
            .collect();
        let (kind, law) = match laws[..] {
            [one] => one,
            [] if given.equation.is_none() => return Ok(ways),
            _ => {
                return Err(Error::input("give one of `k`, `c` and `rate`")
                    .help("`k` is the molar constant, and `c` the stochastic one"));
            }
        };
        let each = match law {
            Given::List(items) => items.clone(),
            Given::Numbers { unit, .. } => {
                law.numbers(unit)?.into_iter().map(|own| Given::Number(own, unit.clone())).collect()
            }
            Given::Labels { .. } => names(law)?.into_iter().map(Given::Text).collect(),
            one => vec![one.clone()],
        };
        if each.len() != ways.len() {
            return Err(Error::input(format!("`{kind}` takes one value for ->, and a list of two for <->")));
        }
        ways.into_iter()
            .zip(&each)
            .map(|(own, law)| about(kind, self.with_law(Reaction { compartment: None, ..own }, kind, law)))
            .collect()
    }

    fn with_law(&self, own: Reaction, kind: &str, given: &Given) -> Result<Reaction> {
        let order = own.order();
        if kind == "rate" {
            let law = if let Given::Text(_) = given {
                self.formula(given)?
            } else {
                not_negative(given, "1/s")?.into()
            };
            return Ok(Reaction { smooth_law: law.clone(), law, ..own });
        } else if order > HIGHEST_ORDER {
            return Err(Error::input("mass action takes at most 16 reactants").help("give a `rate`"));
        }
        let (wanted, usual) = match (kind, order) {
            ("c", _) | (_, 1) => ("1/s".to_owned(), "1/s".to_owned()),
            (_, 0) => ("1/(L*s)".into(), "M/s".into()),
            (_, 2) => ("L/s".into(), "1/(M*s)".into()),
            _ => (format!("L^{}/s", order - 1), format!("1/(M^{}*s)", order - 1)),
        };
        let constant = match given {
            Given::Text(name) => match self.own_meaning(name)? {
                own @ Expr::Constant(place) => self.constants[place]
                    .unit
                    .iter()
                    .try_for_each(|own| unit_factor(own, &unit(&usual), None).map(drop))
                    .map(|()| own)?,
                _ => return Err(Error::input(format!("`{name}` is no constant"))),
            },
            _ => not_negative(given, &usual).and_then(|_| given.number(&unit(&wanted)))?.into(),
        };
        let coefficient = match kind {
            "c" => {
                constant
                    / own.reactants.iter().flat_map(|own| 1..=own.1).map(f64::from).product::<f64>().into()
            }
            _ if order == 1 => constant,
            _ => constant * Op::Power.of([self.meaning("volume")?, (1.0 - f64::from(order)).into()]),
        };
        Ok(own.with_mass_action(&coefficient))
    }

    pub fn add_events(&mut self, given: &[EventParams]) -> Result<()> {
        for own in given {
            let name = own.name.clone().unwrap_or_else(|| format!("event_{}", self.events.len() + 1));
            let assignment = |(target, value): &(String, Given)| match self.meaning(target)? {
                target @ Expr::Species(_) if !matches!(value, Given::Text(_)) => {
                    Ok((target, self.amount(value, self.meaning("volume")?)?))
                }
                target @ (Expr::Species(_) | Expr::Constant(_)) => Ok((target, self.formula(value)?)),
                Expr::Apply(..) if let ("volume", Some((own, litres))) = (target.as_str(), self.volume) => {
                    Ok((Expr::Constant(own), self.formula(value)? / litres.into()))
                }
                _ => Err(Error::input(format!("`{target}` cannot be set"))),
            };
            let trigger = about(&name, self.formula(&Given::Text(own.when.clone())))?;
            let assignments = about(&name, own.set.0.iter().map(assignment).collect())?;
            self.events.push(Event { name, trigger, fires_at_start: true, assignments, stops: own.stop });
        }
        Ok(())
    }
}

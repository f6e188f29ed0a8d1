//! PhysiCell's rules at work. For a behaviour and a direction, H = Σ(s/half)ⁿ / (1 + Σ(s/half)ⁿ). The value
//! goes from the type's default towards its maximum by H of the increasing signals, and from there towards
//! its minimum by H of the decreasing ones.

use std::collections::BTreeMap;

use consort_expr::gather::Gatherer;
use consort_expr::pairs::variable;
use consort_expr::{Op, Val};
use consort_sdk::manifest::Values;
use consort_sdk::{Buffer, ElementType, Error, Result};

use super::names;
use super::rules::Rule;
use crate::engine::{Cells, minutes};
use crate::intake::Arrivals;
use crate::life::happens;
use crate::population::{Cell, Population};
use crate::substances::Substances;
use crate::types::Types;

/// Draws for changes of type are numbered from here.
const FIRST_DRAW: u16 = 100;

#[derive(Clone, Copy, PartialEq)]
enum Contact {
    Type(usize),
    Live,
    Dead,
    Apoptotic,
    Necrotic,
}

enum Signal {
    Field(String),
    Apoptotic,
    Time,
    /// By its place among the contacts that are counted.
    Contacts(usize),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Behaviour {
    Column(String),
    Become(usize),
}

struct Term {
    signal: Signal,
    increases: bool,
    saturation: f64,
    half: f64,
    power: f64,
    applies_to_dead: bool,
}

#[derive(Default)]
pub struct Hill {
    /// By behaviour and type.
    terms: BTreeMap<Behaviour, BTreeMap<usize, Vec<Term>>>,
    contacts: Vec<Contact>,
    /// The search for contacts, and a row of counts for each cell.
    counting: Option<(Gatherer, Buffer<f64>)>,
    /// A row of the behaviours' new values, so that no rule sees another's.
    staged: Option<Buffer<f64>>,
}

impl Hill {
    pub fn new(all: &Population, substances: &Substances, rules: &[Rule], skips: bool) -> Result<Self> {
        let (mut own, mut refused, types) = (Self::default(), Vec::new(), &all.column("type").field.labels);
        let kind = |name: &str| types.iter().position(|own| own == name);
        for rule in rules {
            let contact = rule.signal.strip_prefix("contact with ").and_then(|name| match name {
                "live cell" | "live cells" => Some(Contact::Live),
                "dead cell" | "dead cells" => Some(Contact::Dead),
                "apoptotic cell" | "apoptotic cells" => Some(Contact::Apoptotic),
                "necrotic cell" | "necrotic cells" => Some(Contact::Necrotic),
                name => kind(name).map(Contact::Type),
            });
            let signal = match (rule.signal.as_str(), contact) {
                ("apoptotic", _) => Some(Signal::Apoptotic),
                ("time", _) => Some(Signal::Time),
                (_, Some(contact)) => {
                    Some(Signal::Contacts(own.contacts.iter().take_while(|&&own| own != contact).count()))
                }
                (name, _) => names::signal(all, substances, name).map(Signal::Field),
            };
            let becomes = ["transform to ", "transition to "]
                .iter()
                .find_map(|verb| kind(rule.behaviour.strip_prefix(verb)?));
            let behaviour = becomes
                .map(Behaviour::Become)
                .or_else(|| names::column(all, &rule.behaviour).map(Behaviour::Column));
            let unknown = [
                ("type", &rule.kind, kind(&rule.kind).is_some()),
                ("signal", &rule.signal, signal.is_some()),
                ("behaviour", &rule.behaviour, behaviour.is_some()),
            ];
            refused.extend(
                unknown
                    .iter()
                    .filter(|own| !own.2)
                    .map(|(what, name, _)| format!("{}: the {what} `{name}`", rule.place)),
            );
            let (Some(kind), Some(signal), Some(behaviour)) = (kind(&rule.kind), signal, behaviour) else {
                continue;
            };
            match &behaviour {
                Behaviour::Column(name)
                    if all.column(name).keeping != crate::columns::Keeping::Field
                        || !all.column(name).field.input =>
                {
                    return Err(Error::input(format!("{}: a rule cannot set `{name}`", rule.place)));
                }
                Behaviour::Column(name) if !all.column(name).accepts(rule.saturation) => {
                    return Err(all.column(name).refusal(rule.saturation).within(&rule.place));
                }
                _ => own.contacts.extend(contact.filter(|contact| !own.contacts.contains(contact))),
            }
            let Rule { increases, saturation, half, power, applies_to_dead, .. } = *rule;
            own.terms.entry(behaviour).or_default().entry(kind).or_default().push(Term {
                signal,
                increases,
                saturation,
                half,
                power,
                applies_to_dead,
            });
        }
        let list = refused.join("\n  ");
        if !(refused.is_empty() || skips) {
            return Err(Error::input(format!("these parts of the rules are not supported, or name what the engine has not been given:\n  {list}"))
                .help("declare the `types` and `substances` that are missing; skip_unsupported: true runs without the other rules")
                .parameter("physicell_rules"));
        } else if !refused.is_empty() {
            all.host.warn(&format!("cells: the rules with these parts are left out:\n  {list}"));
        }
        Ok(own)
    }

    /// Rules start from a type's default, which PhysiCell's settings file gives and a script may forget.
    pub fn warn_of_bases(&self, all: &Population, types: &Types, given: &Arrivals) {
        let mut doubts = Vec::new();
        for (behaviour, by_kind) in &self.terms {
            let Behaviour::Column(name) = behaviour else { continue };
            for (&kind, terms) in by_kind {
                let (own, label) = (types.default_for(name, kind), &all.column("type").field.labels[kind]);
                let base = own.unwrap_or(all.column(name).default)[0];
                let top = terms.iter().rfind(|term| term.increases).map_or(base, |term| term.saturation);
                let acts =
                    |term: &Term| if term.increases { term.saturation > base } else { term.saturation < top };
                let differs = |values: &[f64]| values.iter().any(|&value| value != base && !value.is_nan());
                let doubt = match terms.iter().all(acts) {
                    false => "from which a rule cannot go the way that it says",
                    true if own.is_none() && given.get(name, 0).is_some_and(differs) => {
                        "and not from the cells' own values"
                    }
                    true => continue,
                };
                doubts.push(format!(
                    "`{name}` of `{label}` starts from {}, {doubt}",
                    consort_sdk::rounded(base)
                ));
            }
        }
        if !doubts.is_empty() {
            all.host.warn(&format!(
                "cells: give the rules their base values in `types`:\n  {}",
                doubts.join("\n  ")
            ));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Neighbours are those within the range of adhesion, as in PhysiCell.
    fn count_contacts(&mut self, all: &mut Population) -> Result<()> {
        let sheet = all.sheet(0);
        let cell = all.on(&sheet);
        let radius = cell.largest(&[cell.get("diameter") * cell.get("adhesion_range")])?[0];
        if self.counting.is_none() {
            self.counting = Some((Gatherer::new(&all.host, all.on_gpu)?, all.host.buffer("", 0)?));
        }
        all.with_ghosts(1.001 * radius, |all| self.count_within(all, radius))
    }

    fn count_within(&mut self, all: &Population, radius: f64) -> Result<()> {
        let Some((gatherer, counts)) = self.counting.as_mut().filter(|_| all.count > 0) else {
            return Ok(());
        };
        counts.make_room("the cells' contacts", all.count * (self.contacts.len() + 1))?;
        let sheet = all.sheet(0);
        let cell = all.on(&sheet);
        let other =
            |name: &str| all.strided(name, 0).map_or_else(|| cell.get(name), |values| sheet.other(values));
        let (own, theirs) = (
            cell.get("diameter") * cell.get("adhesion_range"),
            sheet.other(all.packed(3)).abs() * other("adhesion_range"),
        );
        let is_dead = other("dead");
        let counted = self.contacts.iter().map(|contact| match *contact {
            Contact::Type(kind) => other("type").equals(kind as f64) & !is_dead,
            Contact::Live => !is_dead,
            Contact::Dead => is_dead,
            Contact::Apoptotic => is_dead & !other("necrotic"),
            Contact::Necrotic => other("necrotic"),
        });
        let outputs: Vec<_> = [sheet.add(Op::Variable(variable::DISTANCE)).below(0.5 * (own + theirs))]
            .into_iter()
            .chain(counted)
            .collect();
        sheet.gather(gatherer, (&all.for_search(), radius), &outputs, counts.strided(ElementType::F64, 0, 1))
    }
}

impl Cells {
    fn signal<'a>(&'a self, cell: Cell<'a>, signal: &Signal) -> Val<'a> {
        match (signal, &self.hill.counting) {
            (Signal::Field(name), _) => match self.value(cell, name)[..] {
                [x, y, z] => (x * x + y * y + z * z).sqrt(),
                ref one => one[0],
            },
            (Signal::Apoptotic, _) => cell.get("dead") & !cell.get("necrotic"),
            (Signal::Time, _) => cell.sheet.number(minutes(self.now)),
            (Signal::Contacts(place), counting) => {
                let (_, counts) = counting.as_ref().expect("contacts are counted first");
                cell.sheet.load(counts.strided(ElementType::F64, place + 1, self.hill.contacts.len() + 1))
            }
        }
    }

    /// A behaviour's value for one type, and whether its rules apply to the cell.
    fn response<'a>(&'a self, cell: Cell<'a>, kind: usize, base: f64, terms: &[Term]) -> (Val<'a>, Val<'a>) {
        let (sheet, is_alive) = (cell.sheet, !cell.get("dead"));
        let value = [true, false].into_iter().fold(sheet.number(base), |value, increases| {
            let terms = terms.iter().filter(|term| term.increases == increases);
            let Some(last) = terms.clone().next_back() else { return value };
            let sum = terms.fold(sheet.constant(0.0), |sum, term| {
                let own = (self.signal(cell, &term.signal).max(0.0) / sheet.number(term.half))
                    .pow(sheet.number(term.power));
                sum + if term.applies_to_dead { own } else { is_alive.choose(own, 0.0) }
            });
            let sum = sum.min(1e300);
            value + (sheet.number(last.saturation) - value) * (sum / (1.0 + sum))
        });
        let is_kind = cell.get("type").equals(kind as f64);
        (value, if terms.iter().any(|term| term.applies_to_dead) { is_kind } else { is_kind & is_alive })
    }

    pub fn apply_rules(&mut self, step: f64) -> Result<()> {
        if self.hill.is_empty() {
            return Ok(());
        }
        let column =
            |own: &Behaviour| if let Behaviour::Column(name) = own { Some(name.clone()) } else { None };
        let columns: Vec<_> = self.hill.terms.keys().filter_map(column).collect();
        let (width, retypes) = (columns.len(), columns.len() < self.hill.terms.len());
        self.all.keep(&columns.iter().map(String::as_str).collect::<Vec<_>>())?;
        retypes.then(|| self.types.remember(&mut self.all)).transpose()?;
        (!self.hill.contacts.is_empty()).then(|| self.hill.count_contacts(&mut self.all)).transpose()?;
        let field =
            |term: &Term| if let Signal::Field(name) = &term.signal { Some(name.clone()) } else { None };
        let fields: Vec<_> =
            self.hill.terms.values().flat_map(BTreeMap::values).flatten().filter_map(field).collect();
        fields.iter().try_for_each(|name| self.prepare(name))?;
        let mut staged = self.hill.staged.take().map_or_else(|| self.all.host.buffer("", 0), Ok)?;
        staged.make_room("the rules' results", self.all.count * width)?;
        let result = |place: usize| staged.strided(ElementType::F64, place, width);

        for (place, name) in columns.iter().enumerate() {
            let (sheet, column) = (self.all.sheet(0), self.all.column(name));
            let cell = self.all.on(&sheet);
            let value = self.hill.terms[&Behaviour::Column(name.clone())].iter().fold(
                cell.get(name),
                |others, (&kind, terms)| {
                    let (value, applies) = self.response(
                        cell,
                        kind,
                        self.types.default_for(name, kind).unwrap_or(column.default)[0],
                        terms,
                    );
                    applies.choose(
                        if column.field.values == Values::Real { value } else { (value + 0.5).floor() },
                        others,
                    )
                },
            );
            sheet.store(result(place), value, 1.0);
            sheet.run()?;
        }
        let sheet = self.all.sheet(self.draws());
        let (cell, dt) = (self.all.on(&sheet), sheet.number(step));
        let mut next = cell.get("type");
        for (behaviour, by_kind) in self.hill.terms.iter().rev() {
            let &Behaviour::Become(other) = behaviour else { continue };
            for (&kind, terms) in by_kind {
                let (rate, applies) = self.response(cell, kind, 0.0, terms);
                next =
                    (applies & happens(cell, rate, dt, FIRST_DRAW + other as u16)).choose(other as f64, next);
            }
        }
        if retypes {
            cell.set("type", next, 1.0);
        }
        sheet.run()?;
        for (place, name) in columns.iter().enumerate() {
            let sheet = self.all.sheet(0);
            self.all.on(&sheet).set(name, sheet.load(result(place)), 1.0);
            sheet.run()?;
        }
        self.hill.staged = Some(staged);
        self.all.changes.resized(0.0);
        if columns.iter().any(|name| name == "adhesion_range") {
            self.all.changes.placed();
        }
        if retypes { self.types.apply(&mut self.all, &[]) } else { Ok(()) }
    }
}

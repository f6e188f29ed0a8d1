//! The values that a closure has while it is compiled.

use std::cell::Cell;
use std::rc::Rc;

use consort_expr::Node;
use consort_formats::{Array, Data, Datum, Table};
use consort_host::Elements;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use super::Lowering;
use crate::convert::{describe, items, to_datum, to_dynamic};
use crate::fields::FieldHandle;
use crate::syntax::Function;
use crate::time::{RecordingHandle, SimulationHandle};

/// Longer arrays are indexed, and not computed with.
const LONGEST_VECTOR: usize = 32;

#[derive(Clone)]
pub enum Term {
    /// The same for every element, and known now.
    Known(Rc<Known>),
    Number(Number),
    Flag(Node),
    /// A whole number that stands for one of some words.
    Label(Node, Rc<[String]>),
    /// The points within a radius that pass some tests.
    Neighbours(Node, Vec<Term>),
    /// The second of two points.
    Other,
    /// Its items, and their names if they have some.
    Vector(Vec<Term>, Rc<[String]>),
    Record(Vec<(String, Term)>),
    /// An element, or its neighbour on a grid.
    Element(Elements, [i32; 3]),
    /// Part of a simulation's state, which is read at each launch.
    State(SimulationHandle, Vec<Datum>),
    /// A closure that was made inside another, with what it captured.
    Function(Rc<Function>, Vec<Term>),
    /// A slice of an array: how many axes have been indexed, and the number of the slice.
    Slice(Array, usize, Node),
    Row(Table, Number),
    /// What two branches give that do not agree. It is an error only if it is used.
    Clash(Error),
}

pub struct Known {
    pub value: Dynamic,
    /// It follows from the closure's text alone, and so may be part of the kernel's.
    pub is_literal: bool,
    node: Cell<Option<Node>>,
}

#[derive(Clone)]
pub struct Number {
    pub node: Node,
    pub unit: Unit,
    pub is_whole: bool,
}

impl Number {
    pub fn real(node: Node, unit: Unit) -> Self {
        Self { node, unit, is_whole: false }
    }

    pub fn whole(node: Node) -> Self {
        Self { node, unit: Unit::default(), is_whole: true }
    }
}

impl Term {
    pub fn known(value: Dynamic, is_literal: bool) -> Self {
        if value.is::<RecordingHandle>() {
            return Self::Clash(
                super::unsupported("a recording").help("read it in a callback, or take its series first"),
            );
        }
        let value = match value
            .read_lock::<std::ops::RangeInclusive<i64>>()
            .map(|range| *range.start()..range.end().saturating_add(1))
        {
            Some(range) => Dynamic::from(range),
            None => value,
        };
        Self::Known(Rc::new(Known { value, is_literal, node: Cell::default() }))
    }

    pub fn literal(value: impl Into<Dynamic>) -> Self {
        Self::known(value.into(), true)
    }

    pub fn captured(value: &Dynamic) -> Self {
        match value.flatten_clone() {
            locked if locked.is_shared() => Self::Clash(
                Error::input(
                    "a closure cannot use the list or map through which its own engine or field was reached",
                )
                .help("take that out first: let field = …"),
            ),
            plain => Self::known(plain, false),
        }
    }

    /// The number of the label that it names, if it is text.
    pub fn among(&self, labels: &[String]) -> Result<Self> {
        let Some(word) = self.as_known::<rhai::ImmutableString>() else { return Ok(self.clone()) };
        let place = labels.iter().position(|label| *label == *word);
        let unknown = || Error::unknown("label", &word, labels.iter().map(String::as_str));
        place.map(|place| Self::literal(place as i64)).ok_or_else(unknown)
    }

    pub fn nothing() -> Self {
        Self::literal(())
    }

    pub fn vector(items: impl IntoIterator<Item = Term>) -> Self {
        Self::Vector(items.into_iter().collect(), Rc::default())
    }

    pub fn as_known<T: Clone + 'static>(&self) -> Option<T> {
        if let Self::Known(known) = self {
            known.value.read_lock::<T>().map(|value| value.clone())
        } else {
            None
        }
    }

    /// Its value, which may not differ from element to element.
    pub fn datum(&self, what: &str) -> Result<Datum> {
        match self {
            Self::Known(known) if !known.value.is::<FieldHandle>() => to_datum(&known.value),
            Self::Vector(items, _) => {
                items.iter().map(|item| item.datum(what)).collect::<Result<_>>().map(Datum::List)
            }
            Self::Clash(error) => Err(error.clone()),
            _ => {
                Err(Error::input(format!("{what} must be the same for every element, and fixed for the run")))
            }
        }
    }

    pub fn mismatch(&self, expected: &str) -> Error {
        let (found, help) = match self {
            Self::Clash(error) => return error.clone(),
            Self::Known(known) if known.value.is::<FieldHandle>() => (
                "a whole field".to_owned(),
                Some(
                    "for this element's value write element.name or field[element]; a statistic belongs in a callback, which can leave it in sim.state",
                ),
            ),
            Self::Known(known) if known.value.is_unit() => {
                ("nothing".to_owned(), Some("end with the value, and give each `if` an `else`"))
            }
            Self::Known(known) => (describe(&known.value), None),
            Self::Number(number) => (number.unit.describe(), None),
            Self::Flag(_) => ("a bool".to_owned(), Some("for a number write if flag { 1 } else { 0 }")),
            Self::Vector(items, _) => {
                (format!("a vector of {}", items.len()), Some("take a component such as .x, or its .norm()"))
            }
            Self::Label(..) => ("a label".to_owned(), None),
            Self::Neighbours(..) => {
                ("neighbours".to_owned(), Some("reduce them, as with .count() or .mean(|other| …)"))
            }
            Self::Element(..) | Self::Other => ("an element".to_owned(), Some("name one of its fields")),
            Self::Record(_) | Self::Row(..) | Self::State(..) => ("a map".to_owned(), None),
            Self::Function(..) => ("a function".to_owned(), None),
            Self::Slice(..) => ("an array".to_owned(), None),
        };
        Error { help: help.map(str::to_owned), ..Error::input(format!("expected {expected}, found {found}")) }
    }
}

impl Lowering {
    /// A number, a flag or a vector of them, if the term can be one; otherwise itself.
    pub fn resolve(&mut self, term: &Term) -> Result<Term> {
        Ok(match term {
            Term::Label(node, _) => Term::Number(Number::whole(*node)),
            Term::Known(known) => match plain(&known.value) {
                Some(datum @ (Datum::Integer(_) | Datum::Number(_) | Datum::Bool(_))) => {
                    let array = datum.array()?;
                    let value = array.numbers()?[0];
                    let fresh = || {
                        if known.is_literal {
                            self.formula.graph.constant(value)
                        } else {
                            self.formula.number(value)
                        }
                    };
                    let node = known.node.get().unwrap_or_else(fresh);
                    known.node.set(Some(node));
                    typed(&array, node, known.value.is_int())
                }
                Some(list @ (Datum::List(_) | Datum::Array(_)))
                    if list.array().is_ok_and(|array| array.rows() <= LONGEST_VECTOR && !array.is_text()) =>
                {
                    let items = items(&list)
                        .into_iter()
                        .map(|item| self.resolve(&Term::known(to_dynamic(item), known.is_literal)));
                    Term::vector(items.collect::<Result<Vec<_>>>()?)
                }
                _ => term.clone(),
            },
            Term::Vector(items, names) => Term::Vector(
                items.iter().map(|item| self.resolve(item)).collect::<Result<_>>()?,
                names.clone(),
            ),
            Term::State(simulation, path) => {
                let (simulation, path) = (simulation.clone(), path.clone());
                let name = format!("state {} {path:?}", simulation.get()?.number);
                self.live(name, Rc::new(move || simulation.get()?.state_at(&path)))?
                    .unwrap_or_else(|| term.clone())
            }
            Term::Slice(array, axes, _) if array.shape()[*axes] <= LONGEST_VECTOR => {
                let items = (0..array.shape()[*axes] as i64).map(|index| {
                    self.index(term, &Term::literal(index)).and_then(|item| self.resolve(&item))
                });
                Term::vector(items.collect::<Result<Vec<_>>>()?)
            }
            other => other.clone(),
        })
    }

    /// Numbers that are asked for at each launch, in the unit and shape that they have now. Those of
    /// one name are asked for once.
    pub(super) fn live(&mut self, name: String, read: Rc<dyn Fn() -> Result<Datum>>) -> Result<Option<Term>> {
        if let Some(known) = self.live.get(&name) {
            return Ok(Some(known.clone()));
        }
        let datum = read()?;
        let Some(first) = datum
            .array()
            .ok()
            .filter(|array| !array.is_text() && array.shape().len() == 1 && array.size() <= LONGEST_VECTOR)
        else {
            return Ok(None);
        };
        let mut terms = Vec::new();
        for index in 0..first.size() {
            let (read, unit, size) = (read.clone(), first.unit.clone(), first.size());
            let node = self.formula.live(move || match read()?.array()? {
                now if now.size() == size => Ok(now.numbers()?[index] * now.unit.factor_to(&unit)?),
                now => Err(Error::input(format!(
                    "a closure was compiled for {size} value(s) where there are now {}",
                    now.size()
                ))),
            })?;
            terms.push(typed(&first, node, false));
        }
        let term = if crate::arithmetic::is_single(&datum) { terms.remove(0) } else { Term::vector(terms) };
        Ok(Some(self.live.entry(name).or_insert(term).clone()))
    }

    /// A number or a flag, or a vector of them.
    pub fn values(&mut self, term: Term) -> Result<Term> {
        let is_single = |term: &Term| matches!(term, Term::Number(_) | Term::Flag(_));
        let resolved = self.resolve(&term)?;
        let parts =
            if let Term::Vector(items, _) = &resolved { &items[..] } else { std::slice::from_ref(&resolved) };
        parts
            .iter()
            .find(|part| !is_single(part))
            .map_or(Ok(()), |odd| Err(odd.mismatch("a number, a bool or a vector")))?;
        Ok(resolved)
    }

    pub fn number(&mut self, term: &Term) -> Result<Number> {
        match self.resolve(term)? {
            Term::Number(number) => Ok(number),
            other => Err(other.mismatch("a number")),
        }
    }

    pub fn flag(&mut self, term: &Term) -> Result<Node> {
        match self.resolve(term)? {
            Term::Flag(node) => Ok(node),
            other => Err(other.mismatch("true or false")),
        }
    }

    /// Three lengths in one unit; a missing z is zero.
    pub fn place(&mut self, term: &Term) -> Result<([Node; 3], Unit)> {
        let term = match term {
            Term::Element(..) | Term::Other => self.property(term, "position")?,
            other => self.resolve(other)?,
        };
        let Term::Vector(items, _) = &term else { return Err(term.mismatch("a position")) };
        let (mut nodes, unit) =
            ([self.formula.graph.constant(0.0); 3], self.number(items.first().unwrap_or(&term))?.unit);
        if !(2..=3).contains(&items.len()) {
            return Err(term.mismatch("a position of two or three lengths"));
        }
        for (node, item) in nodes.iter_mut().zip(items) {
            *node = self.number(item).and_then(|number| self.convert(&number, &unit))?;
        }
        Ok((nodes, unit))
    }

    /// `yes` where the condition holds, and `no` elsewhere.
    pub(super) fn merge(&mut self, condition: Node, yes: Term, no: Term) -> Term {
        match (self.formula.graph.value(condition), &yes, &no) {
            (Some(0.0), ..) => return no,
            (Some(_), ..) => return yes,
            (_, Term::Known(a), Term::Known(b))
                if Rc::ptr_eq(a, b) || (a.value.is_unit() && b.value.is_unit()) =>
            {
                return yes;
            }
            _ => {}
        }
        self.merge_unlike(condition, &yes, &no).unwrap_or_else(Term::Clash)
    }

    fn merge_unlike(&mut self, condition: Node, yes: &Term, no: &Term) -> Result<Term> {
        Ok(match (self.resolve(yes)?, self.resolve(no)?) {
            (Term::Flag(a), Term::Flag(b)) => Term::Flag(self.formula.graph.select(condition, a, b)),
            (Term::Number(a), Term::Number(b)) => {
                let factor = crate::arithmetic::common("choose between", &a.unit, &b.unit)?;
                let other = self.formula.graph.with(consort_expr::Binary::Multiply, b.node, factor);
                Term::Number(Number {
                    node: self.formula.graph.select(condition, a.node, other),
                    is_whole: a.is_whole && b.is_whole && factor == 1.0,
                    ..a
                })
            }
            (Term::Vector(a, names), Term::Vector(b, _)) if a.len() == b.len() => {
                Term::Vector(a.into_iter().zip(b).map(|(a, b)| self.merge(condition, a, b)).collect(), names)
            }
            (Term::Record(a), Term::Record(b))
                if a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0) =>
            {
                Term::Record(
                    a.into_iter()
                        .zip(b)
                        .map(|((name, a), (_, b))| (name, self.merge(condition, a, b)))
                        .collect(),
                )
            }
            (Term::Number(_), other) | (other, Term::Number(_)) => {
                return Err(other.mismatch("a number from both branches"));
            }
            (_, other) => {
                return Err(other.mismatch("numbers, bools or vectors of one kind from both branches"));
            }
        })
    }
}

/// None for a handle, whose values must not be fetched.
pub(super) fn plain(value: &Dynamic) -> Option<Datum> {
    let has_field = |value: &Dynamic| value.is::<FieldHandle>();
    (!has_field(value) && !value.as_array_ref().is_ok_and(|items| items.iter().any(has_field)))
        .then(|| to_datum(value).ok())
        .flatten()
}

/// A node as a value of an array's type and unit.
pub(super) fn typed(like: &Array, node: Node, is_whole: bool) -> Term {
    match like.data() {
        Data::Bool(_) => Term::Flag(node),
        _ => Term::Number(Number { node, unit: like.unit.clone(), is_whole }),
    }
}

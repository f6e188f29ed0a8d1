//! Expressions, and the properties and indices of values.

use std::rc::Rc;

use consort_expr::{Binary, Node, Unary};
use consort_formats::{Array, Data, Datum, Table};
use consort_host::pass::Source;
use consort_sdk::units::{Unit, suffixes};
use consort_sdk::{Error, Result};
use rhai::{Expr, ImmutableString};

use super::term::{plain, typed};
use super::{Lowering, Number, Term, unsupported};
use crate::convert::to_dynamic;
use crate::fields::FieldHandle;
use crate::selection::Selection;
use crate::syntax::{Link, chain};
use crate::time::SimulationHandle;

impl Lowering {
    pub(super) fn expression(&mut self, expression: &Expr) -> Result<Term> {
        let result = match expression {
            Expr::DynamicConstant(value, _) => Ok(Term::literal((**value).clone())),
            Expr::BoolConstant(flag, _) => Ok(Term::literal(*flag)),
            Expr::IntegerConstant(number, _) => Ok(Term::literal(*number)),
            Expr::FloatConstant(number, _) => Ok(Term::literal(**number)),
            Expr::StringConstant(text, _) => Ok(Term::literal(text.clone())),
            Expr::Unit(_) => Ok(Term::nothing()),
            Expr::Array(items, _) => {
                items.iter().map(|item| self.expression(item)).collect::<Result<Vec<_>>>().map(Term::vector)
            }
            Expr::Map(parts, _) => {
                let entries =
                    parts.0.iter().map(|(key, value)| Ok((key.name.to_string(), self.expression(value)?)));
                entries
                    .collect::<Result<std::collections::BTreeMap<_, _>>>()
                    .map(|entries| Term::Record(entries.into_iter().collect()))
            }
            Expr::Variable(variable, ..) if variable.2.is_empty() => self.variable(&variable.1),
            Expr::Variable(variable, ..) => self.constant(variable.2.root(), &variable.1),
            Expr::ThisPtr(_) => self.variable("this"),
            Expr::Stmt(block) => self.block(block.statements()),
            Expr::FnCall(call, position) => self.call(call, None, *position),
            Expr::And(parts, _) => self.connect(parts, true),
            Expr::Or(parts, _) => self.connect(parts, false),
            Expr::Coalesce(parts, _) => parts.iter().try_fold(Term::nothing(), |found, part| {
                if found.as_known::<()>().is_some() { self.expression(part) } else { Ok(found) }
            }),
            Expr::Dot(..) | Expr::Index(..) => {
                let (root, links) = chain(expression);
                self.expression(root)
                    .and_then(|root| links.iter().try_fold(root, |value, link| self.follow(value, link)))
            }
            _ => Err(unsupported("text")),
        };
        self.at(expression.position(), result)
    }

    fn variable(&mut self, name: &str) -> Result<Term> {
        if let Some(variable) = self.frame().variables.iter().rfind(|variable| variable.name == name) {
            return Ok(variable.value.clone());
        }
        let file = self.frame().file.clone();
        let function = self.session.sources.functions_in(&file, "", name).pop();
        function
            .map(|function| Term::Function(function, Vec::new()))
            .ok_or_else(|| Error::input(format!("unknown variable `{name}`")))
    }

    fn constant(&mut self, alias: &str, name: &str) -> Result<Term> {
        let file = self.frame().file.clone();
        let value = self.closures.last().and_then(|open| open.closure.constant(&file, alias, name));
        value
            .as_ref()
            .map(Term::captured)
            .ok_or_else(|| Error::input(format!("unknown constant `{alias}::{name}`")))
    }

    /// `&&` or `||`. A later part counts only for the elements that the earlier ones leave open.
    fn connect(&mut self, parts: &[Expr], is_and: bool) -> Result<Term> {
        let mut open: Option<Node> = None;
        for part in parts {
            let condition = open.unwrap_or_else(|| self.formula.graph.flag(true));
            let (value, end, is_all) = self.only_where(condition, |own| own.expression(part))?;
            if !is_all {
                let graph = &mut self.formula.graph;
                let settled = graph.unary(Unary::Not, condition);
                let others = graph.binary(Binary::And, self.active, settled);
                self.active = graph.binary(Binary::Or, others, end);
            }
            match value.as_known::<bool>() {
                Some(holds) if holds == is_and => continue,
                Some(_) if open.is_none() => return Ok(value),
                _ => {}
            }
            let flag = self.flag(&value);
            let (flag, graph) = (self.at(part.start_position(), flag)?, &mut self.formula.graph);
            let stays_open = if is_and { flag } else { graph.unary(Unary::Not, flag) };
            open = Some(graph.binary(Binary::And, condition, stays_open));
        }
        Ok(open.map_or(Term::literal(is_and), |open| {
            Term::Flag(if is_and { open } else { self.formula.graph.unary(Unary::Not, open) })
        }))
    }

    pub(super) fn follow(&mut self, value: Term, link: &Link) -> Result<Term> {
        let (position, result) = match *link {
            Link::Property(name, position) => (position, self.property(&value, name)),
            Link::Index(index) => {
                (index.start_position(), self.expression(index).and_then(|key| self.index(&value, &key)))
            }
            Link::Method(call, position) => (position, self.call(call, Some(value), position)),
        };
        self.at(position, result)
    }

    pub fn property(&mut self, value: &Term, name: &str) -> Result<Term> {
        let is_unit = || suffixes().iter().any(|suffix| suffix == name);
        match value {
            Term::Clash(error) => Err(error.clone()),
            Term::Element(elements, offset) => self.of_element(elements, *offset, name),
            Term::Other => self.of_other(name),
            Term::State(simulation, path) => {
                Ok(Term::State(simulation.clone(), [&path[..], &[Datum::Text(name.to_owned())]].concat()))
            }
            Term::Record(entries) => {
                let unknown = || Error::unknown("key", name, entries.iter().map(|(own, _)| own.as_str()));
                entries
                    .iter()
                    .find(|(own, _)| own == name)
                    .map(|(_, value)| value.clone())
                    .ok_or_else(unknown)
            }
            Term::Row(table, row) => self.index(
                &Term::known(to_dynamic(Datum::Array(table.column(name)?.clone())), false),
                &Term::Number(row.clone()),
            ),
            Term::Known(known) => self
                .known_property(&known.value, name)
                .map(|found| found.unwrap_or_else(|value| Term::known(value, known.is_literal))),
            Term::Vector(items, names) if names.is_empty() && is_unit() && !items.is_empty() => {
                self.function("with_unit", vec![value.clone(), Term::literal(name.to_owned())])
            }
            _ => match self.resolve(value)? {
                Term::Vector(items, _) if name == "len" => Ok(Term::literal(items.len() as i64)),
                Term::Vector(items, names) if !is_unit() || names.iter().any(|own| own == name) => {
                    Ok(items[self.place_in(items.len(), &names, &Term::literal(name.to_owned()))?].clone())
                }
                Term::Number(_) if !is_unit() => {
                    Err(Error::unknown("unit", name, suffixes().iter().map(String::as_str)))
                }
                other => self.function("with_unit", vec![other, Term::literal(name.to_owned())]),
            },
        }
    }

    /// A term, or else a value that is as known as its owner.
    fn known_property(&mut self, owner: &rhai::Dynamic, name: &str) -> Result<Result<Term, rhai::Dynamic>> {
        if let Some(simulation) = owner.read_lock::<SimulationHandle>() {
            return match name {
                "state" => Ok(Ok(Term::State(simulation.clone(), Vec::new()))),
                "time" if std::rc::Weak::ptr_eq(&Rc::downgrade(&simulation.get()?), &self.simulation) => {
                    self.time().map(Ok)
                }
                "time" => Err(Error::input("this is the time of another simulation")),
                _ => Err(Error::unknown("property", name, ["time", "state"])),
            };
        } else if let Some(member) = owner.read_lock::<Selection>().map(|selection| selection.member.clone())
            && let Some(parameter) = member
                .engine
                .as_ref()
                .and_then(|engine| engine.declared_parameter(name))
                .filter(|own| own.changeable)
                .cloned()
            && let Some(live) = self.live(
                format!("parameter {:p} {name}", Rc::as_ptr(&member)),
                Rc::new(move || {
                    member.engine.as_ref().map_or(Ok(Datum::Null), |engine| engine.parameter(&parameter))
                }),
            )?
        {
            return Ok(Ok(live));
        } else if let Ok(entries) = owner.as_map_ref() {
            return entries
                .get(name)
                .cloned()
                .map(Err)
                .ok_or_else(|| Error::unknown("key", name, entries.keys().map(|key| key.as_str())));
        }
        // These would be read once, and not at each launch.
        let changes = |field: &FieldHandle| match name {
            "unit" | "origin" | "spacing" | "grid" => false,
            "shape" | "size" | "len" => {
                !field.of.filters.is_empty()
                    || !field.elements().and_then(|own| own.grid()).is_ok_and(|grid| grid.is_some())
            }
            _ => !field.expression().is_ok_and(|own| own.components.iter().any(|own| own == name)),
        };
        let is_changeable = |own: &Selection| {
            own.member
                .engine
                .as_ref()
                .and_then(|engine| engine.declared_parameter(name))
                .is_some_and(|own| own.changeable)
        };
        if owner.read_lock::<FieldHandle>().is_some_and(|field| changes(&field))
            || owner.read_lock::<Selection>().is_some_and(|own| is_changeable(&own))
        {
            return Err(unsupported(&format!("`{name}`, which may change during a run,")));
        }
        let getter = self.interpret(&format!("get${name}"), vec![owner.clone()]);
        match getter {
            Err(_) if owner.is_int() || owner.is_float() => {
                Err(Error::unknown("unit", name, suffixes().iter().map(String::as_str)))
            }
            Err(_) if owner.is_array() => self
                .interpret("array", vec![owner.clone()])
                .and_then(|array| self.interpret("index$get$", vec![array, name.into()])),
            Err(_) => self.interpret("index$get$", vec![owner.clone(), name.into()]),
            found => found,
        }
        .map(Err)
    }

    /// Which of a vector's items a name or a number picks.
    pub(super) fn place_in(&self, len: usize, names: &[String], key: &Term) -> Result<usize> {
        match key.datum("the index of a part that is set")? {
            Datum::Text(name) => {
                let known: Vec<&str> = if names.is_empty() {
                    crate::arrays::AXES.into_iter().take(len).collect()
                } else {
                    names.iter().map(String::as_str).collect()
                };
                known
                    .iter()
                    .position(|&own| own == name)
                    .ok_or_else(|| Error::unknown("component", &name, known))
            }
            other => match crate::arrays::rows(&other.integer()?.into(), len)? {
                crate::arrays::Rows::One(place) => Ok(place),
                crate::arrays::Rows::Many(_) => unreachable!("an integer picks one row"),
            },
        }
    }

    pub(super) fn index(&mut self, value: &Term, key: &Term) -> Result<Term> {
        if let Some(name) = key.as_known::<ImmutableString>() {
            return self.property(value, &name);
        }
        match (value, key) {
            (Term::Known(_), Term::Element(_, offset)) => match value.as_known::<FieldHandle>() {
                Some(field) => field.lower_at(self, *offset),
                None => self.array_at(&value.datum("an array")?.array()?, *offset),
            },
            (Term::Known(known), _) if known.value.is::<FieldHandle>() => Err(value.mismatch("an array")),
            (Term::Known(list), Term::Known(index)) => match list.value.as_array_ref() {
                Ok(items) => Ok(Term::known(
                    items[self.place_in(items.len(), &[], key)?].clone(),
                    list.is_literal && index.is_literal,
                )),
                Err(_) => self
                    .interpret("index$get$", vec![list.value.clone(), index.value.clone()])
                    .map(|item| Term::known(item, false)),
            },
            (Term::State(simulation, path), Term::Known(_)) => {
                Ok(Term::State(simulation.clone(), [&path[..], &[key.datum("an index")?]].concat()))
            }
            (Term::Vector(items, names), Term::Known(_)) => {
                Ok(items[self.place_in(items.len(), names, key)?].clone())
            }
            (Term::Known(known), _) if known.value.is::<Table>() => {
                Ok(Term::Row(known.value.clone_cast(), self.number(key)?))
            }
            (Term::Known(known), _) => {
                let array = plain(&known.value).ok_or_else(|| value.mismatch("an array"))?.array()?;
                let first = self.formula.graph.constant(0.0);
                self.index(&Term::Slice(array, 0, first), key)
            }
            (Term::Slice(array, axes, slice), _) => {
                let (count, index) = (array.shape()[*axes], self.wrapped_index(key, array.shape()[*axes])?);
                let start = self.formula.graph.with(Binary::Multiply, *slice, count as f64);
                let slice = self.formula.graph.binary(Binary::Add, start, index);
                self.slice(array, axes + 1, slice)
            }
            _ => match self.resolve(value)? {
                Term::Vector(items, _) if !items.is_empty() => {
                    let index = self.wrapped_index(key, items.len())?;
                    let beyond = self.void(&items[0]);
                    Ok(items.into_iter().enumerate().fold(beyond, |others, (place, item)| {
                        let is_this = self.formula.graph.with(Binary::Equal, index, place as f64);
                        self.merge(is_this, item, others)
                    }))
                }
                other => Err(other.mismatch("something to index")),
            },
        }
    }

    /// What an index out of range gives in place of such an item: NaN, or false.
    fn void(&mut self, like: &Term) -> Term {
        match like {
            Term::Number(number) => {
                Term::Number(Number { node: self.formula.graph.constant(f64::NAN), ..number.clone() })
            }
            Term::Flag(_) => Term::Flag(self.formula.graph.flag(false)),
            Term::Vector(items, names) => {
                Term::Vector(items.iter().map(|item| self.void(item)).collect(), names.clone())
            }
            other => Term::Clash(other.mismatch("numbers or bools to choose among")),
        }
    }

    /// From the end if it is negative, and NaN if it is out of range.
    fn wrapped_index(&mut self, key: &Term, count: usize) -> Result<Node> {
        let index = self.number(key)?;
        if !(index.is_whole && index.unit.is_none()) {
            return Err(Error::input("an index must be a whole number")
                .help("make it one, as with floor(x / spacing)"));
        }
        let graph = &mut self.formula.graph;
        let (is_negative, from_end) =
            (graph.with(Binary::Less, index.node, 0.0), graph.with(Binary::Add, index.node, count as f64));
        let index = graph.select(is_negative, from_end, index.node);
        let (is_below, is_within, nan) = (
            graph.with(Binary::Less, index, 0.0),
            graph.with(Binary::Less, index, count as f64),
            graph.constant(f64::NAN),
        );
        let within = graph.select(is_within, index, nan);
        Ok(graph.select(is_below, nan, within))
    }

    /// A value, once every axis has been indexed.
    pub(super) fn slice(&mut self, array: &Array, axes: usize, slice: Node) -> Result<Term> {
        if axes < array.shape().len() {
            return Ok(Term::Slice(array.clone(), axes, slice));
        }
        let source = self.table(array)?;
        let value = self.formula.gather(&source, slice)?;
        Ok(match array.data() {
            Data::Bool(_) => Term::Flag(self.formula.graph.with(Binary::Equal, value, 1.0)),
            data => typed(array, value, matches!(data, Data::Integer(_))),
        })
    }

    pub fn table(&mut self, array: &Array) -> Result<Source> {
        if let Some((_, source)) = self
            .tables
            .iter()
            .find(|(own, _)| std::ptr::eq(own.data(), array.data()) || own.data() == array.data())
        {
            return Ok(source.clone());
        }
        let source = Source::of_values(&self.session.runtime, "a captured array", &array.numbers()?)?;
        self.tables.push((array.clone(), source.clone()));
        Ok(source)
    }

    pub(super) fn time(&mut self) -> Result<Term> {
        let clock = self.formula.over.member.clock.clone();
        let node = self.time.map_or_else(|| self.formula.live(move || Ok(clock.get().seconds())), Ok)?;
        self.time = Some(node);
        Ok(Term::Number(Number::real(node, Unit::parse("s")?)))
    }
}

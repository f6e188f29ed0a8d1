//! A point's neighbours, and closures of two points.

use std::rc::Rc;

use consort_expr::gather::Fold;
use consort_expr::pairs::variable;
use consort_expr::{Binary, Node, Op, Unary};
use consort_host::Elements;
use consort_host::pass::Source;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Value};

use super::elements::named;
use super::{Lowering, Number, Term};
use crate::arrays::AXES;
use crate::closure::Closure;

const METHODS: [&str; 7] = ["filter", "count", "sum", "mean", "min", "max", "nearest"];
/// Draws tell apart ids below this.
const IDS: f64 = (1u64 << 48) as f64;

/// What a closure of two points is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairing {
    Reduction,
    Parameter,
}

impl Lowering {
    fn length_unit(&self) -> Result<Unit> {
        Ok(Unit::parse(&self.formula.over.member.declaration(&self.formula.points()?.positions)?.unit)?)
    }

    fn distance(&mut self) -> Result<Term> {
        Ok(Term::Number(Number::real(
            self.formula.graph.add(Op::Variable(variable::DISTANCE)),
            self.length_unit()?,
        )))
    }

    pub(super) fn neighbours(&mut self, radius: &Term) -> Result<Term> {
        let (unit, radius) = (self.length_unit()?, self.number(radius)?);
        Ok(Term::Neighbours(self.convert(&radius, &unit)?, Vec::new()))
    }

    pub(super) fn of_other(&mut self, name: &str) -> Result<Term> {
        let member = self.formula.over.member.clone();
        if name == "id" {
            return Ok(Term::Number(Number::whole(self.formula.other_id()?)));
        } else if name == "position" || AXES.contains(&name) {
            let unit = self.length_unit()?;
            let along =
                |k| Number::real(self.formula.graph.add(Op::Variable(variable::POSITION + k)), unit.clone());
            let position = named((0..3).map(along).map(Term::Number).collect(), &AXES);
            return if name == "position" { Ok(position) } else { self.property(&position, name) };
        }
        self.check_aligned(&Elements::of(&member, name)?)?;
        let nodes = Source::of_field(&member, name)?
            .iter()
            .map(|own| self.formula.other(own))
            .collect::<Result<_>>()?;
        self.as_field(&member, name, nodes)
    }

    /// What keys a draw inside a reduction: a number for the pair.
    pub(super) fn pair_id(&mut self, own_draw: Node) -> Result<Node> {
        let (other, graph) = (self.formula.other_id()?, &mut self.formula.graph);
        let spread = graph.with(Binary::Multiply, own_draw, IDS);
        let spread = graph.unary(Unary::Floor, spread);
        let sum = graph.binary(Binary::Add, spread, other);
        Ok(graph.with(Binary::Remainder, sum, IDS))
    }

    /// Compiles a closure of the other point and, if it takes that too, the distance.
    fn of_pair(&mut self, closure: &Term) -> Result<Term> {
        if self.pairing.is_some() {
            return Err(Error::input("a closure of two points cannot look at further neighbours")
                .help("keep that reduction in a field, by an earlier operation"));
        }
        let (function, captures) = self.callable(closure, 2).or_else(|_| self.callable(closure, 1))?;
        let (mut arguments, arity) =
            (vec![Term::Other, self.distance()?], function.parameters.len() - captures.len());
        if arity > 2 {
            return Err(Error::input("this closure is given the neighbour and its distance: |other, r| …"));
        }
        arguments.truncate(arity);
        let may_write = std::mem::take(&mut self.may_write);
        self.pairing = Some(Pairing::Reduction);
        let result = self.inline(&function, captures, arguments, None);
        (self.may_write, self.pairing) = (may_write, None);
        result
    }

    pub(super) fn on_neighbours(
        &mut self,
        name: &str,
        radius: Node,
        tests: &[Term],
        given: &[Term],
    ) -> Result<Term> {
        let (tests, fold, closure, otherwise) = match (name, given) {
            ("filter", [_]) => return Ok(Term::Neighbours(radius, [tests, given].concat())),
            ("count", [] | [_]) => ([tests, given].concat(), Fold::Sum, None, None),
            ("sum", [closure]) => (tests.to_vec(), Fold::Sum, Some(closure), None),
            ("mean" | "min" | "max" | "nearest", [closure, otherwise @ ..]) if otherwise.len() < 2 => {
                let folds = [("min", Fold::Min), ("max", Fold::Max), ("nearest", Fold::Nearest)];
                let fold = folds.iter().find(|(own, _)| *own == name).map_or(Fold::Sum, |&(_, fold)| fold);
                (tests.to_vec(), fold, Some(closure), otherwise.first())
            }
            _ if METHODS.contains(&name) => {
                return Err(Error::input(format!("`{name}` takes a closure of the neighbour: |other, r| …")));
            }
            _ => return Err(Error::unknown("reduction over neighbours", name, METHODS)),
        };
        let mut when = self.formula.graph.flag(true);
        for test in &tests {
            let passes = self.of_pair(test).and_then(|result| self.flag(&result))?;
            when = self.formula.graph.binary(Binary::And, when, passes);
        }
        let value =
            closure.map(|own| self.of_pair(own).and_then(|result| self.values(result))).transpose()?;
        let items = match &value {
            Some(Term::Vector(items, _)) => items.clone(),
            single => single.iter().cloned().collect(),
        };
        let node = |item: &Term| match item {
            Term::Flag(node) if fold == Fold::Nearest => Ok(*node),
            Term::Number(number) => Ok(number.node),
            other => Err(other.mismatch("a number")),
        };
        let nodes = items.iter().map(node).collect::<Result<Vec<_>>>()?;
        let totals = self.formula.reduce_neighbours(radius, fold, when, &nodes)?;
        let (count, graph) = (totals[0], &mut self.formula.graph);
        let mut results = items.iter().zip(&totals[1..]).map(|(item, &total)| match item {
            Term::Number(own) if name == "mean" => {
                Term::Number(Number::real(graph.binary(Binary::Divide, total, count), own.unit.clone()))
            }
            Term::Number(own) => Term::Number(Number { node: total, ..own.clone() }),
            _ => Term::Flag(graph.with(Binary::Equal, total, 1.0)),
        });
        let result = match value {
            Some(Term::Vector(_, names)) => Term::Vector(results.collect(), names),
            _ => results.next().unwrap_or(Term::Number(Number::whole(count))),
        };
        let Some(otherwise) = otherwise else { return Ok(result) };
        let zero = self.formula.graph.constant(0.0);
        let has_any = self.formula.graph.binary(Binary::Less, zero, count);
        self.spread(&[result, otherwise.clone()], &|own, both| match own.merge(
            has_any,
            both[0].clone(),
            both[1].clone(),
        ) {
            Term::Clash(error) => Err(error.within("the value for no neighbours")),
            merged => Ok(merged),
        })
    }

    /// Compiles a closure of two points and their distance, which an engine is to keep.
    pub fn into_pair_function(mut self, closure: &Rc<Closure>, unit: &Unit) -> Result<Value> {
        if closure.arity() != 3 {
            return Err(Error::input("it takes a closure of two points and their distance: |a, b, r| …"));
        }
        self.pairing = Some(Pairing::Parameter);
        let arguments = vec![self.element(), Term::Other, self.distance()?];
        let result = self.apply_to(closure, arguments).and_then(|result| self.number(&result));
        let result = result
            .and_then(|number| self.convert(&number, unit))
            .inspect_err(|_| self.blame_result(closure))?;
        if self.time.is_some() || !self.live.is_empty() {
            return Err(Error::input(
                "a closure that an engine keeps cannot read the time, the state or a parameter",
            )
            .help("capture a number, and set the closure again when that changes"));
        }
        self.formula.pair_function(result)?.encode()
    }
}

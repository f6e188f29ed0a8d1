//! Arithmetic and comparisons, with the interpreter's rules for units.

use consort_expr::{Binary, Node, Unary};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{Lowering, Number, Term};
use crate::arithmetic::{Operator, common};
use crate::maths::Units;

impl Lowering {
    /// Its bare value in another unit.
    pub fn convert(&mut self, number: &Number, unit: &Unit) -> Result<Node> {
        let factor = consort_host::binding::factor(
            &number.unit,
            unit,
            Some(self.formula.graph.value(number.node).unwrap_or(2.0)),
        )?;
        Ok(self.formula.graph.with(Binary::Multiply, number.node, factor))
    }

    /// Applies a function of single values to each item of any vectors among its arguments.
    pub(super) fn spread(
        &mut self,
        arguments: &[Term],
        function: &impl Fn(&mut Self, &[Term]) -> Result<Term>,
    ) -> Result<Term> {
        let arguments =
            arguments.iter().map(|argument| self.resolve(argument)).collect::<Result<Vec<_>>>()?;
        let Some(Term::Vector(first, names)) =
            arguments.iter().find(|argument| matches!(argument, Term::Vector(..)))
        else {
            return function(self, &arguments);
        };
        let item = |argument: &Term, place: usize| match argument {
            Term::Vector(items, _) if items.len() == first.len() => Ok(items[place].clone()),
            Term::Vector(..) => Err(argument.mismatch(&format!("a vector of {}", first.len()))),
            single => Ok(single.clone()),
        };
        let results = (0..first.len()).map(|place| {
            self.spread(
                &arguments.iter().map(|argument| item(argument, place)).collect::<Result<Vec<_>>>()?,
                function,
            )
        });
        Ok(Term::Vector(results.collect::<Result<_>>()?, names.clone()))
    }

    pub(super) fn arithmetic(&mut self, operator: Operator, left: &Term, right: &Term) -> Result<Term> {
        // An exponent that gives a unit must be known, and any other is the quicker for it.
        let exponent =
            right.datum("").and_then(|datum| datum.quantity()).ok().filter(|_| operator == Operator::Power);
        self.spread(&[left.clone(), right.clone()], &|own, pair| {
            let (a, mut b) = (own.number(&pair[0])?, own.number(&pair[1])?);
            let (unit, right_factor, factor) =
                operator.units(&a.unit, &b.unit, exponent.as_ref().map(|exponent| exponent.value))?;
            let graph = &mut own.formula.graph;
            b.node = exponent
                .as_ref()
                .filter(|exponent| exponent.value == 2.0)
                .map_or(b.node, |_| graph.constant(2.0));
            let converted = graph.with(Binary::Multiply, b.node, right_factor);
            let bare = graph.binary(operator.function(), a.node, converted);
            let keeps_whole = match operator {
                // A GPU's other powers may be off in the last digit.
                Operator::Power => exponent.as_ref().is_some_and(|exponent| exponent.value == 2.0),
                other => !matches!(other, Operator::Divide | Operator::Hypot | Operator::Atan2),
            };
            let is_whole = a.is_whole && b.is_whole && keeps_whole && (right_factor, factor) == (1.0, 1.0);
            Ok(Term::Number(Number { node: graph.with(Binary::Multiply, bare, factor), unit, is_whole }))
        })
    }

    pub(super) fn compare(&mut self, symbol: &str, left: &Term, right: &Term) -> Result<Term> {
        if left.as_known::<()>().or(right.as_known()).is_some() && matches!(symbol, "==" | "!=") {
            let clash = [self.resolve(left)?, self.resolve(right)?]
                .into_iter()
                .find(|side| matches!(side, Term::Clash(_)));
            return clash.map_or(Ok(Term::literal(symbol == "!=")), |clash| Err(clash.mismatch("a value")));
        }
        let (left, right) = match (left, right) {
            (Term::Label(_, labels), _) | (_, Term::Label(_, labels)) => {
                (left.among(labels)?, right.among(labels)?)
            }
            _ => (left.clone(), right.clone()),
        };
        let (a, b, factor) = match (self.resolve(&left)?, self.resolve(&right)?) {
            (Term::Flag(a), Term::Flag(b)) => (a, b, 1.0),
            (a, b) => {
                let (a, b) = (self.number(&a)?, self.number(&b)?);
                (a.node, b.node, common("compare", &a.unit, &b.unit)?)
            }
        };
        let graph = &mut self.formula.graph;
        let mut b = graph.with(Binary::Multiply, b, factor);
        if factor != 1.0 {
            // The conversion's own rounding makes no difference.
            let (gap, size) = (graph.binary(Binary::Subtract, a, b), graph.unary(Unary::Abs, a));
            let (gap, allowed) =
                (graph.unary(Unary::Abs, gap), graph.with(Binary::Multiply, size, 4.0 * f64::EPSILON));
            let (is_close, is_finite) =
                (graph.binary(Binary::AtMost, gap, allowed), graph.unary(Unary::IsFinite, a));
            let is_equal = graph.binary(Binary::And, is_close, is_finite);
            b = graph.select(is_equal, a, b);
        }
        let node = match symbol {
            "<" => graph.binary(Binary::Less, a, b),
            "<=" => graph.binary(Binary::AtMost, a, b),
            ">" => graph.binary(Binary::Less, b, a),
            ">=" => graph.binary(Binary::AtMost, b, a),
            _ => graph.binary(Binary::Equal, a, b),
        };
        Ok(Term::Flag(if symbol == "!=" { graph.unary(Unary::Not, node) } else { node }))
    }

    pub(super) fn maths(
        &mut self,
        name: &str,
        units: Units,
        function: Unary,
        argument: &Term,
    ) -> Result<Term> {
        self.spread(std::slice::from_ref(argument), &|own, single| {
            let number = own.number(&single[0])?;
            let (factor, unit) = units.plan(name, &number.unit)?;
            let converted = own.formula.graph.with(Binary::Multiply, number.node, factor);
            let is_whole = match function {
                Unary::Floor | Unary::Ceil | Unary::Round | Unary::Truncate | Unary::Sign => true,
                other => number.is_whole && matches!(other, Unary::Abs | Unary::Negate),
            };
            Ok(Term::Number(Number { node: own.formula.graph.unary(function, converted), unit, is_whole }))
        })
    }

    /// The same values, taken to be in another unit or converted to it.
    pub(super) fn relabel(
        &mut self,
        argument: &Term,
        change: impl Fn(&Unit) -> Result<(f64, Unit)>,
    ) -> Result<Term> {
        self.spread(std::slice::from_ref(argument), &|own, single| {
            let number = own.number(&single[0])?;
            let (factor, unit) = change(&number.unit)?;
            Ok(Term::Number(Number {
                node: own.formula.graph.with(Binary::Multiply, number.node, factor),
                unit,
                is_whole: number.is_whole && factor == 1.0,
            }))
        })
    }

    /// A vector's items joined by an operator.
    pub(super) fn fold(&mut self, operator: Operator, vector: &Term) -> Result<Term> {
        match self.resolve(vector)? {
            Term::Vector(items, _) if items.iter().any(|item| matches!(item, Term::Vector(..))) => {
                Err(Error::input("a compiled closure reduces a vector, and not a list of them"))
            }
            Term::Vector(items, _) if !items.is_empty() => items[1..]
                .iter()
                .try_fold(items[0].clone(), |all, item| self.arithmetic(operator, &all, item)),
            other => Err(other.mismatch("a vector")),
        }
    }
}

//! Amounts: copied, deposited, remapped or located, and perhaps made whole. Their sums depend on no order.

use std::cell::Cell;
use std::rc::Rc;

use consort_expr::Binary::*;
use consort_expr::{Node, Op, Unary};
use consort_formats::Statistics;
use consort_sdk::manifest::Values;
use consort_sdk::sum::FixedScale;
use consort_sdk::{ElementType, Error, Result};

use super::{Kind, Mapping, Outside, Route};
use crate::Elements;
use crate::pass::{Expression, Formula, Pass, Reduction, Scratch, Stencil, Weights};

/// Cubic weights overshoot, and more so beside gaps, but never by this much.
const MOST_WEIGHT: f64 = 16.0;

/// A source's amounts and where they go, kept so that the target's answer cannot change them.
pub(crate) struct Parcels {
    hold: Pass,
    /// Over the source's elements. It reads what is kept.
    pub formula: Formula,
    pub amount: Node,
    /// Elements of the target, and what goes to each.
    pub parts: Vec<(Node, Node)>,
    /// What falls outside, if any can.
    pub missed: Option<Expression>,
    /// What the amounts are made from.
    pub input: Formula,
    amounts: [Pass; 1],
    scatter: Pass,
}

/// For each of a target's elements, the fixed-point sums of what is offered and of what is asked for.
pub(crate) struct Sums {
    pub words: Rc<Scratch>,
    /// What one in each of a sum's two words is worth.
    weights: Rc<Cell<[f64; 2]>>,
}

impl Route {
    /// The amounts on the target's elements, or for an alias of their shape, and those that fall outside.
    pub(crate) fn amount(
        &self,
        source: &Expression,
        to: &Elements,
    ) -> Result<(Expression, Option<Expression>)> {
        let is_whole = self.mapping == Some(Mapping::Integer);
        match self.choose(source, to, true)? {
            Mapping::Alias if !is_whole => return Ok((or_zero(self.alias(&single(source)?, to)?), None)),
            Mapping::Remap if !is_whole => return self.remap(&single(source)?, to),
            _ => {}
        }
        let (parcels, sums, mut formula) =
            (self.parcels(source, to, is_whole)?, Rc::new(Sums::on(to)), Formula::new(to));
        let ([offered, asked], missed) = (sums.at(&mut formula, None)?, parcels.missed.clone());
        formula.after(&parcels.input.clone(), vec![sums.words.clone()], move || {
            sums.gather(&[&parcels]).map(drop)
        });
        let (values, when) = (vec![formula.graph.binary(Add, offered, asked)], formula.graph.flag(true));
        let kind = if is_whole { Values::Whole } else { Values::Real };
        Ok((
            Expression { formula, values, when, kind, extensive: true, plain: None, ..source.clone() },
            missed,
        ))
    }

    fn remap(&self, source: &Expression, to: &Elements) -> Result<(Expression, Option<Expression>)> {
        let (matrix, mut formula) = (self.matrix(source.over(), to, None, true)?, Formula::new(to));
        let (mut all, mut missed) = (or_zero(source.clone()), None);
        if let Some((shares, _)) = &matrix.cover {
            let (element, mut lost) = (all.formula.graph.add(Op::Element), all.clone());
            (all.plain, lost.plain) = (None, None);
            let (share, graph) = (lost.formula.gather(shares, element)?, &mut lost.formula.graph);
            let one = graph.constant(1.0);
            let rest = graph.binary(Subtract, one, share);
            lost.values[0] = graph.binary(Multiply, lost.values[0], rest);
            all.formula = lost.formula.clone();
            let inside = all.formula.graph.with(Equal, lost.values[0], 0.0);
            self.admit(&mut all.formula, all.when, inside, &format!("{}, in part at least", to.title()))?;
            missed = (self.outside == Outside::Skip).then_some(lost);
        }
        let dense = source.kind != Values::Real || to.kind()? == Kind::Mesh;
        let sources = self.masked(&mut formula, &all, dense)?.0;
        let (values, when) = (vec![matrix.apply(&mut formula, &sources[0])?], formula.graph.flag(true));
        let mapped = Expression {
            formula,
            values,
            when,
            kind: Values::Real,
            extensive: true,
            plain: None,
            ..source.clone()
        };
        Ok((mapped, missed))
    }

    pub(crate) fn parcels(&self, source: &Expression, to: &Elements, is_whole: bool) -> Result<Parcels> {
        let (mapping, source) = (self.choose(source, to, true)?, or_zero(single(source)?));
        if mapping == Mapping::Remap {
            let (mapped, missed) = self.remap(&source, to)?;
            return Ok(Parcels { missed, ..self.packed(&mapped, to, Mapping::Alias, is_whole)? });
        } else if is_whole && self.weights == Some(Weights::Cubic) {
            return Err(Error::input("`weights`: cubic ones can be below zero, and so are no chances")
                .parameter("weights"));
        }
        self.packed(&source, to, mapping, is_whole)
    }

    /// Parcels of amounts that are on the target's elements already.
    pub(crate) fn parcels_in_place(
        &self,
        source: &Expression,
        to: &Elements,
        is_whole: bool,
    ) -> Result<Parcels> {
        self.packed(source, to, Mapping::Alias, is_whole)
    }

    /// A whole amount is rounded at random, and goes to one element, for which the weights are chances.
    fn packed(
        &self,
        source: &Expression,
        to: &Elements,
        mapping: Mapping,
        is_whole: bool,
    ) -> Result<Parcels> {
        let (over, mut holding, weights) =
            (source.over(), source.formula.clone(), self.weights.unwrap_or(Weights::Linear));
        let (mut amount, zero, one) =
            (source.values[0], holding.graph.constant(0.0), holding.graph.constant(1.0));
        let salt = holding.number(self.salt);
        if is_whole {
            let (draw, graph) = (holding.random(salt, 0)?, &mut holding.graph);
            let (size, sign) = (graph.unary(Unary::Abs, amount), graph.unary(Unary::Sign, amount));
            let whole = graph.unary(Unary::Floor, size);
            let rest = graph.binary(Subtract, size, whole);
            let rises = graph.binary(Less, draw, rest);
            let size = graph.binary(Add, whole, rises);
            amount = graph.binary(Multiply, size, sign);
        }
        let mut place = [zero; 3];
        let (corners, inside) = match mapping {
            Mapping::Alias => {
                over.line_up(to, &mut holding).map(|()| (vec![(holding.graph.add(Op::Element), one)], one))?
            }
            _ => {
                place = self.placement(over, to)?.place(&mut holding)?;
                if mapping == Mapping::Locate {
                    let found = to.mesh()?.locator(&to.member.runtime)?.find(&mut holding, place)?;
                    (vec![(found.cell, one)], found.inside)
                } else {
                    shares(&mut holding, to, place, weights).map(|own| (own.corners, own.inside))?
                }
            }
        };
        let missed = (self.outside == Outside::Skip && mapping != Mapping::Alias).then(|| {
            let values = vec![holding.graph.select(inside, zero, amount)];
            Expression { formula: holding.clone(), values, plain: None, ..source.clone() }
        });
        let is_empty = holding.graph.with(Equal, amount, 0.0);
        let has_any = holding.graph.unary(Unary::Not, is_empty);
        let takes_part = self.admit(&mut holding, has_any, inside, &to.title())?;
        let mut kept = vec![holding.graph.select(takes_part, amount, zero)];
        if is_whole || corners.len() == 1 {
            let (draw, mut before, mut element) = (holding.random(salt, 1)?, corners[0].1, corners[0].0);
            for &(own, weight) in &corners[1..] {
                let is_earlier = holding.graph.binary(Less, draw, before);
                (element, before) = (
                    holding.graph.select(is_earlier, element, own),
                    holding.graph.binary(Add, before, weight),
                );
            }
            kept.push(element);
        } else {
            kept.extend(place);
        }
        let held = kept
            .iter()
            .flat_map(|_| Scratch::on(over, "a coupling's amounts", ElementType::F64, 1).sources());
        let held: Vec<_> = held.collect();
        holding.store_all(&held, &kept)?;

        let mut formula = Formula::new(over);
        let held = held.iter().map(|source| formula.load(source, [0; 3])).collect::<Result<Vec<_>>>()?;
        let (amount, always) = (held[0], formula.graph.flag(true));
        let parts: Vec<_> = match held[1..] {
            [x, y, z] => {
                let corners = shares(&mut formula, to, [x, y, z], weights)?.corners;
                corners
                    .into_iter()
                    .map(|(element, weight)| (element, formula.graph.binary(Multiply, amount, weight)))
                    .collect()
            }
            _ => vec![(held[1], amount)],
        };
        let pairs: Vec<_> = parts.iter().flat_map(|&(element, part)| [element, part]).collect();
        let (amounts, scatter) =
            ([formula.pass(&self.label, &[amount, always])], formula.pass(&self.label, &pairs));
        Ok(Parcels {
            hold: holding.pass(&self.label, &[]),
            formula,
            amount,
            parts,
            missed,
            input: source.formula.clone(),
            amounts,
            scatter,
        })
    }
}

/// A grid's elements without data get none, and a place that is nearest to one lies outside.
fn shares(formula: &mut Formula, grid: &Elements, place: [Node; 3], weights: Weights) -> Result<Stencil> {
    let mut stencil = formula.stencil(grid, place, &grid.length_unit()?, weights)?;
    let Some(mask) = grid.mask()? else { return Ok(stencil) };
    let nearest = formula.stencil(grid, place, &grid.length_unit()?, Weights::Nearest)?;
    let (has_data, total) = (formula.interpolate(&mask, &nearest)?, formula.interpolate(&mask, &stencil)?);
    for (element, weight) in &mut stencil.corners {
        let (own, graph) = (formula.gather(&mask, *element)?, &mut formula.graph);
        let own = graph.binary(Multiply, own, *weight);
        let own = graph.binary(Divide, own, total);
        *weight = graph.select(has_data, own, *weight);
    }
    Ok(Stencil { inside: formula.graph.binary(And, stencil.inside, has_data), steps: None, ..stencil })
}

fn single(source: &Expression) -> Result<Expression> {
    match source.components.is_empty() {
        true => Ok(source.clone()),
        false => Err(Error::input("only a single amount can be mapped")
            .help("take one component at a time, as in field.x")),
    }
}

/// A selection's amounts, for all elements.
fn or_zero(mut source: Expression) -> Expression {
    if source.is_filtered() {
        let graph = &mut source.formula.graph;
        let zero = graph.constant(0.0);
        (source.values, source.when, source.plain) =
            (vec![graph.select(source.when, source.values[0], zero)], graph.flag(true), None);
    }
    source
}

impl Sums {
    pub fn on(elements: &Elements) -> Self {
        Self {
            words: Scratch::on(elements, "the sums of deposits", ElementType::I64, 4),
            weights: Rc::default(),
        }
    }

    /// What is offered and what is asked for, at each element or at some other.
    pub fn at(&self, formula: &mut Formula, element: Option<Node>) -> Result<[Node; 2]> {
        let weights = self.weights(formula)?;
        self.weighed(formula, weights, element)
    }

    pub fn weights(&self, formula: &mut Formula) -> Result<[Node; 2]> {
        let (high, low) = (self.weights.clone(), self.weights.clone());
        Ok([formula.uniform(move || Ok(high.get()[0]))?, formula.uniform(move || Ok(low.get()[1]))?])
    }

    /// The same as [`Sums::at`], for a formula that has the weights already.
    pub fn weighed(
        &self,
        formula: &mut Formula,
        weights: [Node; 2],
        element: Option<Node>,
    ) -> Result<[Node; 2]> {
        let mut words = Vec::new();
        for (number, source) in self.words.sources().iter().enumerate() {
            let word = match element {
                Some(element) => formula.gather(source, element)?,
                None => formula.load(source, [0; 3])?,
            };
            words.push(formula.graph.binary(Multiply, word, weights[number % 2]));
        }
        Ok([0, 2].map(|first| formula.graph.binary(Add, words[first], words[first + 1])))
    }

    /// Gives the size of each one's largest amount, and how many it has.
    pub fn gather(&self, all: &[&Parcels]) -> Result<Vec<(f64, usize)>> {
        let mut sizes = Vec::new();
        for parcels in all {
            parcels.hold.run()?;
            let amounts = Reduction::new(&parcels.amounts, false)?;
            parcels.formula.over.member.runtime.poll()?;
            if !amounts.bound().is_finite() {
                return Err(Error::failed(format!(
                    "an amount from {} is not finite",
                    parcels.formula.over.member.name
                ))
                .help("look for a division by zero in the source"));
            }
            sizes.push((amounts.bound(), amounts.count()));
        }
        let bound = sizes.iter().fold(0.0, |bound, own| own.0.max(bound));
        let scale = FixedScale::new(
            MOST_WEIGHT * bound,
            all.iter().zip(&sizes).map(|(own, size)| own.parts.len() * size.1).sum(),
        );
        self.weights.set(scale.weights());
        all[0].scatter.clear(&self.words)?;
        all.iter()
            .try_for_each(|own| own.scatter.scatter(own.parts.len(), scale, &self.words))
            .map(|()| sizes)
    }
}

impl Parcels {
    /// Of the amounts that are kept, none of which is larger than `bound`.
    pub fn total(&self, bound: f64) -> Result<f64> {
        self.amounts[0].total(bound)
    }
}

//! Levels: copied, sampled, remapped or located.

use consort_expr::Binary::*;
use consort_expr::{Node, Op, Unary};
use consort_sdk::manifest::Values;
use consort_sdk::{ElementType, Error, Result, Support};

use super::{Kind, Mapping, OUTSIDE_HELP, Outside, Route};
use crate::Elements;
use crate::pass::{Expression, Formula, Source, Stencil, Weights, sum};

const AXES: [&str; 3] = ["x", "y", "z"];

/// Values at the target's elements, or a gradient along the source's axes, and where the source reaches.
type Found = (Vec<Node>, Node);

impl Route {
    /// Its elements are the target's or, for an alias, of their shape. It may have stores, which only check.
    pub(crate) fn level(&self, source: &Expression, to: &Elements) -> Result<Expression> {
        let (mapping, from, mut formula) = (self.choose(source, to, false)?, source.over(), Formula::new(to));
        if mapping == Mapping::Alias {
            let mut own = self.alias(source, to)?;
            if matches!(self.outside, Outside::Value(_)) {
                self.fill_outside(&mut own)?;
            }
            return Ok(own);
        }
        let mut source = source.clone();
        if let Some(mask) = from.mask()? {
            let element = source.formula.graph.add(Op::Element);
            let has_data = source.formula.gather(&mask, element)?;
            source.when = source.formula.graph.binary(And, source.when, has_data);
            self.check_options(&source, mapping, false)?;
        }
        let source = &source;
        let is_separable =
            (from.kind()?, to.kind()?) == (Kind::Grid, Kind::Grid) && !self.gradient && !source.is_filtered();
        let (values, inside) = match mapping {
            Mapping::Locate => self.locate(&mut formula, source)?,
            Mapping::Sample if !is_separable => self.sample(&mut formula, source)?,
            _ => self.weigh(&mut formula, source, mapping)?,
        };
        let others =
            format!("{}{}", if source.is_filtered() { "the part with data of " } else { "" }, from.title());
        let always = formula.graph.flag(true);
        let when = self.admit(&mut formula, always, inside, &others)?;
        let is_copied = mapping != Mapping::Remap && self.weights_for(source) == Weights::Nearest;
        let kind = if is_copied { source.kind } else { Values::Real };
        let mut mapped = Expression { formula, values, when, kind, plain: None, ..source.clone() };
        if self.gradient {
            let (unit, factor) = source.unit.times(&to.length_unit()?.pow(-1.0)?);
            let factor = factor / self.placement(from, to)?.scale;
            mapped
                .values
                .iter_mut()
                .for_each(|value| *value = mapped.formula.graph.with(Multiply, *value, factor));
            (mapped.unit, mapped.components) = (unit, AXES.map(str::to_owned).into());
        }
        self.turn(&mut mapped);
        if self.outside != Outside::Skip {
            self.fill_outside(&mut mapped)?;
        }
        Ok(mapped)
    }

    /// A list of elements lines up with a grid's, which have z fastest.
    pub(super) fn alias(&self, source: &Expression, to: &Elements) -> Result<Expression> {
        if source.over().with_support(Support::shape)? == to.with_support(Support::shape)? {
            let mut own = source.clone();
            return source.over().line_up(to, &mut own.formula).map(|()| own);
        }
        let mut formula = Formula::new(to);
        source.over().line_up(to, &mut formula)?;
        let (element, (sources, mask)) =
            (formula.graph.add(Op::Element), self.masked(&mut formula, source, false)?);
        let values = sources.iter().map(|own| formula.gather(own, element)).collect::<Result<_>>()?;
        let when =
            mask.map(|mask| formula.gather(&mask, element)).transpose()?.unwrap_or(formula.graph.flag(true));
        Ok(Expression { formula, values, when, plain: None, ..source.clone() })
    }

    /// A vector's x, y and z turn with the frame. One in a plane has nothing across it.
    fn turn(&self, mapped: &mut Expression) {
        let (axes, count) = (self.frame.unwrap_or_default().axes, mapped.components.len());
        if axes != [0, 1, 2] && (2..=3).contains(&count) && mapped.components == AXES[..count] {
            let mut turned = vec![mapped.formula.graph.constant(0.0); 3];
            mapped.values.iter().zip(axes).for_each(|(&value, axis)| turned[axis] = value);
            (mapped.values, mapped.components) = (turned, AXES.map(str::to_owned).into());
        }
    }

    fn fill_outside(&self, mapped: &mut Expression) -> Result<()> {
        // Without a value of its own, a refused element has one that fails no second check.
        let value = match &self.outside {
            Outside::Value(given) => {
                let factor = crate::binding::factor(&given.unit, &mapped.unit, Some(given.value));
                given.value * factor.map_err(|error| error.within("`outside`").parameter("outside"))?
            }
            _ => 0.0,
        };
        if mapped.is_filtered() {
            let (value, graph) = (mapped.formula.number(value), &mut mapped.formula.graph);
            mapped.values.iter_mut().for_each(|own| *own = graph.select(mapped.when, *own, value));
            (mapped.when, mapped.plain) = (graph.flag(true), None);
        }
        Ok(())
    }

    /// Its values, which are zero outside a selection, and for a selection ones where it is. A `dense` source
    /// is real, and lies in order.
    pub(super) fn masked(
        &self,
        formula: &mut Formula,
        source: &Expression,
        dense: bool,
    ) -> Result<(Vec<Source>, Option<Source>)> {
        let mut all = Expression { plain: source.plain.clone().filter(|_| !dense), ..source.clone() };
        if source.is_filtered() {
            let graph = &mut all.formula.graph;
            let zero = graph.constant(0.0);
            all.values = source
                .values
                .iter()
                .map(|&own| graph.select(source.when, own, zero))
                .chain([source.when])
                .collect();
            (all.when, all.plain) = (graph.flag(true), None);
        }
        let mut sources = formula.stage(&self.label, &all)?;
        let mask = sources.pop_if(|_| source.is_filtered());
        Ok((sources, mask))
    }

    fn sample(&self, formula: &mut Formula, source: &Expression) -> Result<Found> {
        let (from, weights, (sources, mask)) =
            (source.over(), self.weights_for(source), self.masked(formula, source, false)?);
        let (place, unit) =
            (self.placement(from, &formula.over)?.inverse().place(formula)?, from.length_unit()?);
        let mut stencil = formula.stencil(from, place, &unit, weights)?;
        if weights == Weights::Nearest {
            self.remember(formula, &mut stencil, None)?;
        }
        let mut values =
            sources.iter().map(|own| formula.interpolate(own, &stencil)).collect::<Result<Vec<_>>>()?;
        let (mut inside, mut share) = (stencil.inside, None);
        if let Some(mask) = &mask {
            let nearest = formula.stencil(from, place, &unit, Weights::Nearest)?;
            let (is_selected, own) =
                (formula.interpolate(mask, &nearest)?, formula.interpolate(mask, &stencil)?);
            values.iter_mut().for_each(|value| *value = formula.graph.binary(Divide, *value, own));
            (inside, share) = (formula.graph.binary(And, inside, is_selected), Some(own));
        }
        if !self.gradient {
            return Ok((values, inside));
        }
        let mut terms = [const { Vec::new() }; 3];
        for (stencil, direction) in formula.slopes(from, place, &unit, weights)? {
            let mut slope = formula.interpolate(&sources[0], &stencil)?;
            if let Some((mask, share)) = mask.as_ref().zip(share) {
                // The slope of a quotient.
                let (own, graph) = (formula.interpolate(mask, &stencil)?, &mut formula.graph);
                let own = graph.binary(Multiply, own, values[0]);
                let rest = graph.binary(Subtract, slope, own);
                slope = graph.binary(Divide, rest, share);
            }
            (0..3).for_each(|k| terms[k].push(formula.graph.binary(Multiply, slope, direction[k])));
        }
        Ok((terms.map(|terms| sum(&mut formula.graph, &terms)).into(), inside))
    }

    /// Keeps where elements lie from one transfer to the next, unless an engine moves them.
    fn remember(&self, formula: &mut Formula, stencil: &mut Stencil, cell: Option<&mut Node>) -> Result<()> {
        if formula.over.is_reordered()? {
            return Ok(());
        }
        // A mesh numbers its cells and nodes in 32 bits.
        let number = if cell.is_some() { ElementType::U32 } else { ElementType::F64 };
        let corners = stencil
            .corners
            .iter_mut()
            .flat_map(|(element, weight)| [(element, number), (weight, ElementType::F64)]);
        let all =
            corners.chain([(&mut stencil.inside, ElementType::Bool)]).chain(cell.map(|cell| (cell, number)));
        let all: Vec<_> = all.filter(|own| formula.graph.value(*own.0).is_none()).collect();
        if !all.is_empty() {
            let kept = formula
                .remembered(&self.label, &all.iter().map(|own| (*own.0, own.1)).collect::<Vec<_>>())?;
            all.into_iter().zip(kept).for_each(|((node, _), kept)| *node = kept);
        }
        Ok(())
    }

    fn weigh(&self, formula: &mut Formula, source: &Expression, mapping: Mapping) -> Result<Found> {
        let (to, weights) =
            (formula.over.clone(), (mapping == Mapping::Sample).then(|| self.weights_for(source)));
        let matrix = self.matrix(source.over(), &to, weights, false)?;
        let dense = source.kind != Values::Real || to.kind()? == Kind::Mesh;
        let (sources, mask) = self.masked(formula, source, dense)?;
        let mut values = sources.iter().map(|own| matrix.apply(formula, own)).collect::<Result<Vec<_>>>()?;
        let (element, mut inside) = (formula.graph.add(Op::Element), formula.graph.flag(true));
        if let Some((covered, missed)) = matrix.cover.as_ref().filter(|_| self.outside != Outside::Nearest) {
            if self.outside == Outside::Refuse {
                let cause =
                    format!("{missed} elements of {} lie outside {}", to.title(), source.over().title());
                return Err(Error::input(cause).help(OUTSIDE_HELP));
            }
            inside = formula.gather(covered, element)?;
        }
        if let Some(mask) = mask {
            let (share, graph) = (matrix.apply(formula, &mask)?, &mut formula.graph);
            values.iter_mut().for_each(|value| *value = graph.binary(Divide, *value, share));
            let zero = graph.constant(0.0);
            let has_any = graph.binary(Less, zero, share);
            inside = graph.binary(And, inside, has_any);
        }
        Ok((values, inside))
    }

    /// Linear between the nodes, which have weighted means of their cells.
    fn locate(&self, formula: &mut Formula, source: &Expression) -> Result<Found> {
        let (from, mesh) = (source.over(), source.over().mesh()?);
        let place = self.placement(from, &formula.over)?.inverse().place(formula)?;
        let mut found = mesh.locator(&from.member.runtime)?.find(formula, place)?;
        found.nodes.inside = found.inside;
        if !self.gradient {
            self.remember(formula, &mut found.nodes, Some(&mut found.cell))?;
        }
        let mut inside = found.nodes.inside;
        if source.is_filtered() {
            let mut mask = Expression { values: vec![source.when], plain: None, ..source.clone() };
            mask.when = mask.formula.graph.flag(true);
            let mask = formula.stage(&self.label, &mask)?;
            let is_selected = formula.gather(&mask[0], found.cell)?;
            inside = formula.graph.binary(And, inside, is_selected);
        }
        if self.weights_for(source) == Weights::Nearest {
            let sources = self.masked(formula, source, false)?.0;
            return Ok((
                sources.iter().map(|own| formula.gather(own, found.cell)).collect::<Result<_>>()?,
                inside,
            ));
        }
        let (mut nodes, means) = (
            Formula::new(&Elements::of(&from.member, &mesh.node_field)?),
            mesh.node_means(&from.member.runtime)?,
        );
        let (sources, mask) = self.masked(&mut nodes, source, source.kind != Values::Real)?;
        let mut values = sources.iter().map(|own| nodes.weighted(own, &means)).collect::<Result<Vec<_>>>()?;
        if let Some(share) = mask.map(|mask| nodes.weighted(&mask, &means)).transpose()? {
            values.iter_mut().for_each(|value| *value = nodes.graph.binary(Divide, *value, share));
        }
        let at_nodes = Expression {
            when: nodes.graph.flag(true),
            formula: nodes,
            values,
            plain: None,
            ..source.clone()
        };
        let sources = formula.stage(&self.label, &at_nodes)?;
        let mut values = match self.gradient {
            true => found
                .slopes
                .iter()
                .map(|own| formula.interpolate(&sources[0], own))
                .collect::<Result<Vec<_>>>()?,
            false => {
                sources.iter().map(|own| formula.interpolate(own, &found.nodes)).collect::<Result<_>>()?
            }
        };
        values.extend(self.gradient.then(|| formula.graph.constant(0.0)));
        Ok((values, inside))
    }
}

/// The values of a grid or a mesh at some points, which must be inside it.
pub fn sample_at(source: &Expression, points: &Elements) -> Result<Expression> {
    if source.is_filtered() {
        return Err(Error::input("only a whole field can be sampled"));
    }
    let route = Route { outside: Outside::Skip, weights: Some(Weights::Linear), ..Route::default() };
    let mut sampled = route.level(&Expression { extensive: false, ..source.clone() }, points)?;
    let outside = sampled.formula.graph.unary(Unary::Not, sampled.when);
    let strays = Expression { when: outside, ..sampled.clone() }.positions()?;
    if let Some(&row) = strays.rows()?.unwrap_or_else(|| vec![0]).first() {
        let place = strays.array_of(Some(&[row]), 1.0, strays.unit.clone())?.row(0);
        return Err(Error::input(format!("point {row}, at {place}, lies outside {}", source.over().title())));
    }
    sampled.when = sampled.formula.graph.flag(true);
    Ok(sampled)
}

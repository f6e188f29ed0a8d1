//! Which of a grid's elements lie around a place, and with what weights.

use consort_expr::Binary::*;
use consort_expr::{Graph, Node, Op, Unary};
use consort_formats::vector::cross;
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Grid, Result};

use super::geometry::{sum, volume};
use super::{Formula, Source};
use crate::Elements;

/// A place within this many steps of a grid's edge is on it.
const EDGE: f64 = 1e-9;

/// Catmull and Rom's weights of four elements, as polynomials in the share of the way from the second to the third.
const CUBIC: [[f64; 4]; 4] =
    [[0.0, -0.5, 1.0, -0.5], [1.0, 0.0, -2.5, 1.5], [0.0, 0.5, 2.0, -1.5], [0.0, 0.0, -0.5, 0.5]];

#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Nearest,
    Linear,
    Cubic,
}

/// The elements of a grid around a place, with weights that sum to one. A place outside has the nearest.
pub struct Stencil {
    pub corners: Vec<(Node, Node)>,
    pub inside: Node,
    /// For linear weights within a grid: the place, in steps along each axis, from which one operation does it all.
    pub steps: Option<[Node; 3]>,
}

/// A place along one of a grid's axes, in steps from its first element.
pub(crate) struct Along<'a> {
    pub grid: &'a Grid,
    pub axis: usize,
    pub at: Node,
    pub count: Node,
}

impl Along<'_> {
    fn clamped(&self, graph: &mut Graph, at: Node, spare: f64) -> Node {
        let (above, last) = (graph.with(Max, at, 0.0), graph.with(Subtract, self.count, 1.0 + spare));
        if self.grid.periodic[self.axis] { at } else { graph.binary(Min, above, last) }
    }

    pub fn is_inside(&self, graph: &mut Graph) -> Node {
        let within = self.clamped(graph, self.at, 0.0);
        let gap = graph.binary(Subtract, self.at, within);
        let gap = graph.unary(Unary::Abs, gap);
        graph.with(AtMost, gap, EDGE + if self.grid.centring == Centring::Cell { 0.5 } else { 0.0 })
    }

    /// Indices and their weights, or else the weights' slopes.
    pub fn terms(&self, graph: &mut Graph, weights: Weights, slopes: bool) -> Vec<(Node, Node)> {
        let (at, one) = (self.clamped(graph, self.at, 0.0), graph.constant(1.0));
        let rounded =
            if weights == Weights::Nearest { graph.with(Add, at, 0.5) } else { self.clamped(graph, at, 1.0) };
        let low = graph.unary(Unary::Floor, rounded);
        let share = graph.binary(Subtract, at, low);
        let (first, shares) = match (weights, slopes) {
            (Weights::Nearest, _) => (0, vec![one]),
            (Weights::Linear, false) => (0, vec![graph.binary(Subtract, one, share), share]),
            (Weights::Linear, true) => (0, vec![graph.constant(-1.0), one]),
            (Weights::Cubic, _) => (-1, self.cubic(graph, low, share, slopes).into()),
        };
        let index = |graph: &mut Graph, by: i32| {
            let index = if by == 0 { low } else { graph.with(Add, low, by.into()) };
            if !self.grid.periodic[self.axis] {
                return if matches!(by, 0 | 1) { index } else { self.clamped(graph, index, 0.0) };
            }
            let turns = graph.binary(Divide, index, self.count);
            let turns = graph.unary(Unary::Floor, turns);
            let whole = graph.binary(Multiply, turns, self.count);
            graph.binary(Subtract, index, whole)
        };
        (first..).zip(shares).map(|(by, share)| (index(graph, by), share)).collect()
    }

    /// Past an edge, the line through the last two elements goes on.
    fn cubic(&self, graph: &mut Graph, low: Node, share: Node, slopes: bool) -> [Node; 4] {
        let mut all = CUBIC.map(|[a, b, c, d]| {
            let (highest, rest) = if slopes { (3.0 * d, &[2.0 * c, b][..]) } else { (d, &[c, b, a][..]) };
            rest.iter().fold(graph.constant(highest), |sum, &next| {
                let product = graph.binary(Multiply, sum, share);
                graph.with(Add, product, next)
            })
        });
        if !self.grid.periodic[self.axis] {
            let last = graph.with(Subtract, self.count, 2.0);
            let ends = [graph.with(Equal, low, 0.0), graph.binary(Equal, low, last)];
            for (is_end, order) in ends.into_iter().zip([[0, 1, 2], [3, 2, 1]]) {
                let beyond = graph.binary(Multiply, all[order[0]], is_end);
                for (place, times) in order.into_iter().zip([-1.0, 2.0, -1.0]) {
                    let part = graph.with(Multiply, beyond, times);
                    all[place] = graph.binary(Add, all[place], part);
                }
            }
        }
        all
    }
}

impl Formula {
    /// An axis of one element reaches everywhere.
    pub fn stencil(
        &mut self,
        elements: &Elements,
        place: [Node; 3],
        unit: &Unit,
        weights: Weights,
    ) -> Result<Stencil> {
        self.stencil_along(elements, place, unit, weights, None)
    }

    /// For each axis that has more than one element: the weights of the slope along it, and how that slope
    /// counts towards the gradient's x, y and z, in the grid's unit.
    pub(crate) fn slopes(
        &mut self,
        elements: &Elements,
        place: [Node; 3],
        unit: &Unit,
        weights: Weights,
    ) -> Result<Vec<(Stencil, [Node; 3])>> {
        let counts = elements.grid()?.map_or([1; 3], |grid| grid.counts);
        let axis = |axis: usize| {
            Ok((
                self.stencil_along(elements, place, unit, weights, Some(axis))?,
                self.steps_per_length(elements, axis)?,
            ))
        };
        (0..3).filter(|&axis| counts[axis] > 1).map(axis).collect()
    }

    fn steps_per_length(&mut self, elements: &Elements, axis: usize) -> Result<[Node; 3]> {
        let mut own = |k: usize| {
            self.of_grid(elements, ("inverse", 3 * axis + k), move |grid| {
                cross(grid.steps[(axis + 1) % 3], grid.steps[(axis + 2) % 3])[k] / volume(grid)
            })
        };
        Ok([own(0)?, own(1)?, own(2)?])
    }

    fn stencil_along(
        &mut self,
        elements: &Elements,
        place: [Node; 3],
        unit: &Unit,
        weights: Weights,
        slope: Option<usize>,
    ) -> Result<Stencil> {
        let no_grid = || {
            Error::input(format!(
                "only a grid has values between its elements here, and {} has `{}`",
                elements.member.name, elements.support
            ))
            .help("for a mesh, write field.onto(points)[point]")
        };
        let grid = &elements.grid()?.ok_or_else(no_grid)?;
        let (factor, mut offsets) = (crate::binding::factor(unit, &Unit::parse(&grid.unit)?, None)?, place);
        for (k, offset) in offsets.iter_mut().enumerate() {
            let (own, origin) = (
                self.graph.with(Multiply, *offset, factor),
                self.of_grid(elements, ("origin", k), move |grid| grid.origin[k])?,
            );
            *offset = self.graph.binary(Subtract, own, origin);
        }
        let (mut corners, mut inside) = (vec![(None, self.graph.constant(1.0))], self.graph.flag(true));
        let mut steps = [self.graph.constant(0.0); 3];
        for axis in (0..3).filter(|&axis| grid.counts[axis] > 1) {
            let at = if grid.spacing().is_some() {
                let step = self.of_grid(elements, ("step", 4 * axis), move |grid| grid.steps[axis][axis])?;
                self.graph.binary(Divide, offsets[axis], step)
            } else {
                let inverse = self.steps_per_length(elements, axis)?;
                let terms = [0, 1, 2].map(|k| self.graph.binary(Multiply, offsets[k], inverse[k]));
                sum(&mut self.graph, &terms)
            };
            let count = self.of_grid(elements, ("count", axis), move |grid| grid.counts[axis] as f64)?;
            let stride = self.of_grid(elements, ("stride", axis), move |grid| {
                grid.counts[axis + 1..].iter().product::<usize>() as f64
            })?;
            let (along, graph) = (Along { grid, axis, at, count }, &mut self.graph);
            let is_inside = along.is_inside(graph);
            inside = graph.binary(And, inside, is_inside);
            steps[axis] = along.clamped(graph, at, 0.0);
            let before = std::mem::take(&mut corners);
            for (index, weight) in along.terms(graph, weights, slope == Some(axis)) {
                let part = graph.binary(Multiply, index, stride);
                corners.extend(before.iter().map(|&(element, own)| {
                    (
                        Some(element.map_or(part, |own| graph.binary(Add, own, part))),
                        graph.binary(Multiply, own, weight),
                    )
                }));
            }
        }
        let first = self.graph.constant(0.0);
        Ok(Stencil {
            corners: corners.into_iter().map(|own| (own.0.unwrap_or(first), own.1)).collect(),
            inside,
            steps: (weights == Weights::Linear && slope.is_none() && grid.periodic == [false; 3])
                .then_some(steps),
        })
    }

    pub fn interpolate(&mut self, source: &Source, stencil: &Stencil) -> Result<Node> {
        if let Some(steps) = stencil.steps.filter(|_| !source.is_a_list()) {
            return self.slot(source, true).map(|slot| self.graph.add(Op::Between(slot, steps)));
        }
        let term = |&(element, weight): &(Node, Node)| {
            self.gather(source, element).map(|value| self.graph.binary(Multiply, value, weight))
        };
        let terms = stencil.corners.iter().map(term).collect::<Result<Vec<_>>>()?;
        Ok(sum(&mut self.graph, &terms))
    }
}

//! Nodes for where elements are, and how large they are.

use consort_expr::Binary::*;
use consort_expr::{Graph, Node, Op, Unary};
use consort_formats::vector::{cross, dot};
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Grid, Points, Result, Support};

use super::{Formula, Source};
use crate::Elements;
use crate::member::grid_of;

pub(crate) fn sum(graph: &mut Graph, terms: &[Node]) -> Node {
    terms.iter().copied().reduce(|a, b| graph.binary(Add, a, b)).unwrap_or_else(|| graph.constant(0.0))
}

pub(super) fn volume(grid: &Grid) -> f64 {
    dot(grid.steps[0], cross(grid.steps[1], grid.steps[2]))
}

impl Formula {
    /// One of a grid's numbers. A grid may stretch, but a kernel is made for its kind.
    pub(super) fn of_grid(
        &mut self,
        elements: &Elements,
        name: (&'static str, usize),
        number: impl Fn(&Grid) -> f64 + 'static,
    ) -> Result<Node> {
        if let Some(&(.., node)) =
            self.geometry.iter().find(|(own, own_name, _)| own.is(elements) && *own_name == name)
        {
            return Ok(node);
        }
        let known = elements.clone();
        let kind = |grid: &Grid| (grid.spacing().is_some(), grid.counts.map(|count| count > 1));
        let (elements, first) = (elements.clone(), elements.grid()?.as_ref().map(kind));
        let node = self.uniform(move || {
            let value = elements.with_support(|support| {
                grid_of(support).filter(|grid| Some(kind(grid)) == first).map(&number)
            })?;
            value.ok_or_else(|| {
                Error::input(format!(
                    "the grid of {} has turned or flattened since the run began",
                    elements.member.name
                ))
            })
        })?;
        self.geometry.push((known, name, node));
        Ok(node)
    }

    /// Each element's stable id, or else its number.
    pub fn id(&mut self) -> Result<Node> {
        match self.over.support()? {
            Support::Points(Points { ids: Some(ids), .. }) => {
                Ok(self.load_field(&self.over.member.clone(), &ids)?[0])
            }
            _ => Ok(self.graph.add(Op::Element)),
        }
    }

    /// A grid's step along one of its axes, as a length.
    pub fn spacing(&mut self, axis: usize) -> Result<Node> {
        self.of_grid(&self.over.clone(), ("spacing", axis), move |grid| {
            dot(grid.steps[axis], grid.steps[axis]).sqrt()
        })
    }

    /// Each element's place; for a mesh, the mean of its corners.
    pub fn position(&mut self) -> Result<([Node; 3], Unit)> {
        let (over, zero) = (self.over.clone(), self.graph.constant(0.0));
        let mut position = [zero; 3];
        match over.support()? {
            Support::Grid(grid) => {
                for (k, position) in position.iter_mut().enumerate() {
                    let mut terms = Vec::new();
                    for axis in (0..3).filter(|&axis| axis == k || grid.spacing().is_none()) {
                        let (index, step) = (
                            self.graph.add(Op::Index(axis)),
                            self.of_grid(&over, ("step", 3 * axis + k), move |grid| grid.steps[axis][k])?,
                        );
                        terms.push(self.graph.binary(Multiply, index, step));
                    }
                    let (origin, offset) = (
                        self.of_grid(&over, ("origin", k), move |grid| grid.origin[k])?,
                        sum(&mut self.graph, &terms),
                    );
                    *position = self.graph.binary(Add, origin, offset);
                }
                Ok((position, Unit::parse(&grid.unit)?))
            }
            Support::Points(Points { positions, .. }) => {
                position
                    .iter_mut()
                    .zip(self.load_field(&over.member, &positions)?)
                    .for_each(|(own, node)| *own = node);
                Ok((position, Unit::parse(&over.member.declaration(&positions)?.unit)?))
            }
            Support::Mesh { nodes, corners, .. } => {
                let (corners, is_quad, unit) = self.mesh_corners(&nodes, &corners)?;
                let count = self.graph.with(Add, is_quad, 3.0);
                for (k, position) in position.iter_mut().enumerate() {
                    let fourth = self.graph.select(is_quad, corners[3][k], zero);
                    let total = sum(&mut self.graph, &[corners[0][k], corners[1][k], corners[2][k], fourth]);
                    *position = self.graph.binary(Divide, total, count);
                }
                Ok((position, unit))
            }
            Support::Index { .. } => {
                Err(Error::input(format!("the elements of `{}` have no positions", over.support)))
            }
        }
    }

    /// A triangle's fourth corner is its first.
    fn mesh_corners(&mut self, nodes: &str, corners: &str) -> Result<([[Node; 3]; 4], Node, Unit)> {
        let (member, zero) = (self.over.member.clone(), self.graph.constant(0.0));
        let (mut indices, mut places) = (self.load_field(&member, corners)?, [[zero; 3]; 4]);
        indices.resize(4, self.graph.constant(-1.0));
        let is_quad = self.graph.binary(AtMost, zero, indices[3]);
        indices[3] = self.graph.select(is_quad, indices[3], indices[0]);
        for (place, index) in places.iter_mut().zip(indices) {
            for (own, source) in place.iter_mut().zip(Source::of_field(&member, nodes)?) {
                *own = self.gather(&source, index)?;
            }
        }
        Ok((places, is_quad, Unit::parse(&member.declaration(nodes)?.unit)?))
    }

    /// Each element's volume, or its area on a mesh or a flat grid. A grid's end nodes have half a step.
    pub fn measure(&mut self) -> Result<(Node, Unit)> {
        let over = self.over.clone();
        match over.support()? {
            Support::Grid(grid) => {
                let mut measure = self.of_grid(&over, ("measure", 0), |grid| {
                    let normal = cross(grid.steps[0], grid.steps[1]);
                    if grid.flat { dot(normal, normal).sqrt() } else { volume(grid).abs() }
                })?;
                for axis in (0..3)
                    .filter(|&k| grid.centring == Centring::Node && !grid.periodic[k] && grid.counts[k] > 1)
                {
                    let (index, last) = (
                        self.graph.add(Op::Index(axis)),
                        self.of_grid(&over, ("last", axis), move |grid| grid.counts[axis] as f64 - 1.0)?,
                    );
                    let graph = &mut self.graph;
                    let (is_first, is_last) =
                        (graph.with(Equal, index, 0.0), graph.binary(Equal, index, last));
                    let (is_end, half) =
                        (graph.binary(Or, is_first, is_last), graph.with(Multiply, measure, 0.5));
                    measure = graph.select(is_end, half, measure);
                }
                Ok((measure, Unit::parse(&grid.unit)?.pow(if grid.flat { 2.0 } else { 3.0 })?))
            }
            Support::Mesh { nodes, corners, .. } => {
                let (p, _, unit) = self.mesh_corners(&nodes, &corners)?;
                let graph = &mut self.graph;
                let [a, b] = [(2, 0), (3, 1)]
                    .map(|(to, from)| [0, 1, 2].map(|k| graph.binary(Subtract, p[to][k], p[from][k])));
                let squares = [(1, 2), (2, 0), (0, 1)].map(|(m, n)| {
                    let (first, second) =
                        (graph.binary(Multiply, a[m], b[n]), graph.binary(Multiply, a[n], b[m]));
                    let part = graph.binary(Subtract, first, second);
                    graph.binary(Multiply, part, part)
                });
                let total = sum(graph, &squares);
                let twice = graph.unary(Unary::Sqrt, total);
                Ok((graph.with(Multiply, twice, 0.5), unit.pow(2.0)?))
            }
            _ => Err(Error::input(format!("the elements of `{}` have no volume or area", over.support))
                .help("take their sum")),
        }
    }
}

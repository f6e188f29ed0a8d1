//! Where one support lies in another's coordinates.

use consort_expr::Binary::{Add, Multiply};
use consort_expr::Node;
use consort_formats::{Statistics, number};
use consort_sdk::units::Unit;
use consort_sdk::{Centring, Error, Points, Result, Support};

use super::{Kind, Mapping, Outside, Route};
use crate::Elements;
use crate::binding::factor;
use crate::pass::{Expression, Formula};

/// The source's axis k lies along the target's `axes[k]`. A position is scaled, and then offset along the target's axes.
#[derive(Clone, Copy, PartialEq)]
pub struct Frame {
    pub axes: [usize; 3],
    pub scale: f64,
    /// In metres where a script gives it, and else in the target's unit.
    pub offset: [f64; 3],
}

impl Default for Frame {
    fn default() -> Self {
        Self { axes: [0, 1, 2], scale: 1.0, offset: [0.0; 3] }
    }
}

impl Frame {
    pub(super) fn inverse(self) -> Self {
        let mut axes = [0; 3];
        (0..3).for_each(|k| axes[self.axes[k]] = k);
        Self { axes, scale: 1.0 / self.scale, offset: self.axes.map(|axis| -self.offset[axis] / self.scale) }
    }

    /// A coordinate along the source's axis, as one along the target's.
    pub(super) fn carry(self, axis: usize, coordinate: f64) -> f64 {
        coordinate * self.scale + self.offset[self.axes[axis]]
    }

    /// The positions of a formula's elements, on the other side.
    pub(super) fn place(self, formula: &mut Formula) -> Result<[Node; 3]> {
        let (own, graph) = (formula.position()?.0, &mut formula.graph);
        let mut place = own;
        for (k, axis) in self.axes.into_iter().enumerate() {
            let scaled = graph.with(Multiply, own[k], self.scale);
            place[axis] =
                if self.offset[axis] == 0.0 { scaled } else { graph.with(Add, scaled, self.offset[axis]) };
        }
        Ok(place)
    }
}

impl Elements {
    pub(super) fn length_unit(&self) -> Result<Unit> {
        Ok(Unit::parse(&match self.support()? {
            Support::Grid(grid) => grid.unit,
            Support::Mesh { nodes: field, .. } | Support::Points(Points { positions: field, .. }) => {
                self.member.declaration(&field)?.unit
            }
            Support::Index { .. } => return Err(Error::input(format!("{} have no positions", self.title()))),
        })?)
    }

    /// How far it reaches along x, y and z. Without elements, that is everywhere.
    fn reach(&self) -> Result<[[f64; 2]; 3]> {
        let mut reach = [[f64::NEG_INFINITY, f64::INFINITY]; 3];
        match self.support()? {
            Support::Grid(grid) => {
                let margin = if grid.centring == Centring::Cell { 0.5 } else { 0.0 };
                let is_endless = |axis: usize| grid.periodic[axis] || grid.counts[axis] == 1;
                for k in
                    (0..3).filter(|&k| (0..3).all(|axis| !is_endless(axis) || grid.steps[axis][k] == 0.0))
                {
                    let ends = (0..3).map(|axis| {
                        [-margin, grid.counts[axis] as f64 - 1.0 + margin]
                            .map(|end| end * grid.steps[axis][k])
                    });
                    reach[k] =
                        ends.fold([grid.origin[k]; 2], |sum, [a, b]| [sum[0] + a.min(b), sum[1] + a.max(b)]);
                }
            }
            Support::Mesh { .. } => reach[..2].copy_from_slice(&self.mesh()?.reach),
            Support::Points(Points { count: 1.., positions, .. }) => {
                let all = Expression::of_field(&self.member, &positions)?;
                for (reach, &value) in reach.iter_mut().zip(&all.values) {
                    let found =
                        Expression { values: vec![value], ..all.clone() }.reduce(|own| own.extremes())?;
                    *reach = [found.min, found.max];
                }
            }
            _ => {}
        }
        Ok(reach)
    }
}

impl Route {
    /// Its frame, from the source's unit of length to the target's.
    pub(super) fn placement(&self, from: &Elements, to: &Elements) -> Result<Frame> {
        let (frame, unit) = (self.frame.unwrap_or_default(), to.length_unit()?);
        let per_metre = factor(&Unit::parse("m")?, &unit, None)?;
        Ok(Frame {
            scale: frame.scale * factor(&from.length_unit()?, &unit, None)?,
            offset: frame.offset.map(|metres| metres * per_metre),
            ..frame
        })
    }

    /// Refuses supports that lie apart. Points may yet move in, if something is said of those outside.
    pub fn check_overlap(&self, source: &Expression, to: &Elements, is_amount: bool) -> Result<()> {
        let from = source.over();
        if self.choose(source, to, is_amount)? == Mapping::Alias {
            return Ok(());
        }
        let (frame, own, other, unit) =
            (self.placement(from, to)?, from.reach()?, to.reach()?, to.length_unit()?);
        for (k, axis) in frame.axes.into_iter().enumerate() {
            let (a, b) = (own[k].map(|end| frame.carry(k, end)), other[axis]);
            let slack = 1e-9 * (a[1] - a[0]).max(b[1] - b[0]);
            if a[0] > b[1] + slack || b[0] > a[1] + slack {
                let [a, b] = [a, b].map(|ends| ends.map(|end| number::rounded(end, 7)).join(" to "));
                let cause = format!(
                    "{} and {} do not overlap: along {} one lies from {a} {unit}, and the other from {b} {unit}",
                    from.title(),
                    to.title(),
                    ["x", "y", "z"][axis]
                );
                if self.outside == Outside::Refuse || ![from.kind()?, to.kind()?].contains(&Kind::Points) {
                    return Err(Error::input(cause)
                        .help("check their units and origins, or give frame: #{ offset, scale }"));
                }
                tracing::warn!("{}: {cause}", self.label);
                break;
            }
        }
        Ok(())
    }
}

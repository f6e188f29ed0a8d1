//! Weights between supports that stay where they are, which are worked out once.

use std::rc::Rc;

use consort_expr::weights::{Factor, pack};
use consort_expr::{Graph, Node};
use consort_sdk::{Error, Grid, Result};

use super::overlap::{self, Shared};
use super::{Frame, Route};
use crate::member::grid_of;
use crate::pass::{Along, Formula, Source, Weights};
use crate::{Elements, Runtime};

/// A cell that has less than this share within the other support lies outside, and one that lacks less inside.
const SLIVER: f64 = 1e-9;

pub(super) struct Matrix {
    sides: Rc<[(Elements, Option<Grid>); 2]>,
    pub edition: u64,
    table: Table,
    /// Unless all are within the other support: for a level whether each target is, and for an amount
    /// the share of each source that is; and how many fall short.
    pub cover: Option<(Source, usize)>,
}

/// Some weights, and their part of [`Matrix::cover`].
type Part = (Factor, Vec<f64>);

/// Packed weights, and their factors' widths.
pub(super) type Table = (Source, [u8; 3]);

pub(super) fn table(runtime: &Rc<Runtime>, factors: &[Factor; 3]) -> Result<Table> {
    let too_large =
        || Error::input("the mapping has over 700 million weights").help("choose \"sample\" or \"deposit\"");
    let (words, widths) = pack(factors).ok_or_else(too_large)?;
    Ok((Source::of_values(runtime, "a mapping's weights", &words)?, widths))
}

fn are_current(sides: &[(Elements, Option<Grid>); 2]) -> bool {
    sides
        .iter()
        .all(|(elements, grid)| elements.with_support(|now| grid_of(now) == grid.as_ref()).unwrap_or(false))
}

impl Matrix {
    pub fn is_current(&self) -> bool {
        are_current(&self.sides)
    }

    pub fn apply(&self, formula: &mut Formula, source: &Source) -> Result<Node> {
        let sides = self.sides.clone();
        // It is asked at each launch, only to refuse.
        formula.uniform(move || match are_current(&sides) {
            true => Ok(0.0),
            false => Err(Error::input(
                "a grid has changed since the run began, and `onto` has the weights of the old one",
            )),
        })?;
        formula.weighted(source, &self.table)
    }
}

impl Route {
    /// With `weights` it samples a grid at another's elements, and without it remaps.
    pub(super) fn matrix(
        &self,
        from: &Elements,
        to: &Elements,
        weights: Option<Weights>,
        is_amount: bool,
    ) -> Result<Rc<Matrix>> {
        if let Some(known) = self.matrix.borrow().as_ref().filter(|known| known.is_current()) {
            return Ok(known.clone());
        }
        let (frame, runtime) = (self.placement(from, to)?, &to.member.runtime);
        let sides = [(from.clone(), from.grid()?), (to.clone(), to.grid()?)];
        if weights.is_none() {
            overlap::check_images(from, to, frame)?;
        }
        let (back, scaled) = (frame.inverse(), |shared| scaled(shared, is_amount));
        let parts = match (&sides[0].1, &sides[1].1, weights) {
            (Some(source), Some(target), Some(weights)) => {
                [0, 1, 2].map(|axis| samples(source, target, back, axis, weights))
            }
            (Some(source), Some(target), _) => {
                [0, 1, 2].map(|axis| scaled(overlap::along(source, target, back, axis, is_amount)))
            }
            _ if frame.axes != [0, 1, 2] => {
                return Err(Error::input("a remap cannot turn a mesh's axes")
                    .help("choose \"sample\", \"deposit\" or \"locate\""));
            }
            (Some(source), ..) => {
                let plan = overlap::in_plan(&*to.mesh()?, source, back);
                [
                    (Factor::unit(), vec![1.0]),
                    scaled(plan.transposed(1)),
                    scaled(overlap::layers(source).transposed(2)),
                ]
            }
            (_, target, _) => {
                let target = target.as_ref().expect("one side of a remap is a grid");
                let plan = overlap::in_plan(&*from.mesh()?, target, frame);
                [(Factor::unit(), vec![1.0]), scaled(plan), scaled(overlap::layers(target))]
            }
        };
        // The parts are in the order of the target's axes.
        let order =
            if is_amount && sides.iter().all(|side| side.1.is_some()) { frame.axes } else { [0, 1, 2] };
        let [a, b, c] = order.map(|k| &parts[k].1);
        let shares = || a.iter().flat_map(|a| b.iter().flat_map(move |b| c.iter().map(move |c| a * b * c)));
        let cover = match [a, b, c].into_iter().flatten().any(|&share| share < 1.0) {
            true => {
                let all: Vec<_> = shares().collect();
                Some((
                    Source::of_values(runtime, "a mapping's cover", &all)?,
                    shares().filter(|&share| share < 1.0).count(),
                ))
            }
            false => None,
        };
        let matrix = Matrix {
            sides: Rc::new(sides),
            table: table(runtime, &parts.map(|part| part.0))?,
            cover,
            edition: self.edition() + 1,
        };
        Ok(self.matrix.borrow_mut().insert(Rc::new(matrix)).clone())
    }
}

/// A graph of constants works out the weights that a kernel would.
fn samples(source: &Grid, target: &Grid, back: Frame, own: usize, weights: Weights) -> Part {
    let (axis, mut inside) = (back.axes[own], Vec::new());
    let mut factor = Factor::new(axis);
    for index in 0..target.counts[own] {
        if source.counts[axis] == 1 {
            factor.push_row([(0, 1.0)]);
            inside.push(1.0);
            continue;
        }
        let (place, mut graph) =
            (back.carry(own, target.origin[own] + index as f64 * target.steps[own][own]), Graph::default());
        let at = graph.constant((place - source.origin[axis]) / source.steps[axis][axis]);
        let along = Along { grid: source, axis, at, count: graph.constant(source.counts[axis] as f64) };
        let (terms, is_inside) = (along.terms(&mut graph, weights, false), along.is_inside(&mut graph));
        let value = |node| graph.value(node).expect("constants give constants");
        factor.push_row(terms.into_iter().map(|(index, weight)| (value(index) as usize, value(weight))));
        inside.push(value(is_inside));
    }
    (factor, inside)
}

/// A level's weights sum to one for each target, and an amount's for each source that lies within.
fn scaled(Shared { axis, mut terms, sources, targets }: Shared, is_amount: bool) -> Part {
    let (sizes, side) = if is_amount { (&sources, 1) } else { (&targets, 0) };
    let mut covered = vec![0.0; sizes.len()];
    terms.sort_by_key(|term| term.0);
    terms.iter().for_each(|(pair, size)| covered[pair[side] as usize] += size);
    let share = |(&covered, &size): (&f64, &f64)| match is_amount {
        true if covered == 0.0 => 0.0,
        true if covered < (1.0 - SLIVER) * size => covered / size,
        true => 1.0,
        false => f64::from(covered > SLIVER * size),
    };
    let (shares, mut factor, mut rest): (Vec<_>, _, _) =
        (covered.iter().zip(sizes).map(share).collect(), Factor::new(axis), &terms[..]);
    for row in 0..targets.len() as u32 {
        let own = rest.split_off(..rest.partition_point(|term| term.0[0] == row)).unwrap_or_default();
        let weight = |&(pair, size): &([u32; 2], f64)| {
            let whole = pair[side] as usize;
            (pair[1] as usize, size / covered[whole] * if is_amount { shares[whole] } else { 1.0 })
        };
        // What a level has outside is never used, and rows of one length are quicker.
        factor.push_row(own.iter().map(weight).chain((own.is_empty() && !is_amount).then_some((0, 1.0))));
    }
    (factor, shares)
}

//! The method written plainly, to check the fast paths against: one thread, double precision, no
//! cells, and every transfer in three dimensions at once.

use std::array::from_fn;

use consort_sdk::{Buffer, Host, Result};

use crate::evaluation::Solver;
use crate::ewald::Ewald;
use crate::geometry::{Level, Point, add_scaled, dot, unflatten};
use crate::lattice::Hierarchy;
use crate::model::{Inputs, Model, Targets};
use crate::params::TargetSet;
use crate::{spline, tables};

pub struct Reference {
    pub set: TargetSet,
    /// None for the exact sum.
    pub hierarchy: Option<Hierarchy>,
}

impl Solver<f64> for Reference {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<f64>) -> Result<()> {
        let (inputs, values) = (model.inputs(self.set)?, values.overwrite()?);
        let lattice = self
            .hierarchy
            .as_ref()
            .map(|hierarchy| lattice_potentials(host, hierarchy, &inputs))
            .transpose()?;
        let (pair, count) = (pair_law(&inputs, self.hierarchy.as_ref())?, inputs.targets.len());
        let progress = host.progress("msm: reference", count);
        for index in 0..count {
            let (target, mut sums) = (inputs.targets.position(index), [0.0; 4]);
            let mut add = |amount: f64, values: [f64; 4]| (0..4).for_each(|k| sums[k] += amount * values[k]);
            inputs
                .atoms
                .iter()
                .zip(inputs.charges)
                .for_each(|(&atom, &charge)| add(charge, pair(add_scaled(target, -1.0, atom))));
            if let Some((hierarchy, potentials)) = self.hierarchy.as_ref().zip(lattice.as_ref()) {
                under_spline(hierarchy, target).for_each(|(node, weights)| add(potentials[node], weights));
            }
            values[index] = sums[0];
            if let Targets::Points(_) = inputs.targets {
                values[count + 3 * index..][..3].copy_from_slice(&sums[1..]);
            }
            progress.advance(1);
            host.check_cancelled()?;
        }
        Ok(())
    }
}

type PairLaw = Box<dyn Fn(Point) -> [f64; 4]>;

/// A unit charge's potential and field at the end of an arm: all of it, or what the lattices leave.
fn pair_law(inputs: &Inputs, hierarchy: Option<&Hierarchy>) -> Result<PairLaw> {
    let &Inputs { interaction, cell, among_atoms, .. } = inputs;
    let along = |[value, push]: [f64; 2], arm: Point| [value, push * arm[0], push * arm[1], push * arm[2]];
    Ok(match hierarchy.map(|hierarchy| hierarchy.softened(0)) {
        Some(smooth) => Box::new(move |arm| {
            let parts = cell.images(arm, smooth.cutoff).map(|image| {
                let (squared, [value, push]) =
                    (dot(image, image), interaction.shaped(dot(image, image), among_atoms));
                along([value - smooth.value(squared), push + 2.0 * smooth.slope(squared)], image)
            });
            parts.fold([0.0; 4], |sums, part| from_fn(|k| sums[k] + part[k]))
        }),
        None if cell.is_open() => {
            Box::new(move |arm| along(interaction.shaped(dot(arm, arm), among_atoms), arm))
        }
        None => {
            let ewald = Ewald::new(inputs.split(1, 0.0))?;
            let smooth = ewald.split.smooth_series();
            Box::new(move |arm| ewald.pair(&smooth, arm, among_atoms))
        }
    })
}

fn nodes(level: Level) -> impl Iterator<Item = [i32; 3]> {
    (0..level.nodes()).map(move |index| unflatten(index, level.shape()).map(|n| n as i32))
}

/// Where a level's node, counted from its first, is in the array of all levels.
fn place(level: Level, [i, j, k]: [i32; 3]) -> usize {
    level.offset as usize + ((i * level.counts[1] + j) * level.counts[2] + k) as usize
}

/// Every way to take one item from each of three lists.
fn triples<T: Copy>([xs, ys, zs]: [Vec<T>; 3]) -> impl Iterator<Item = [T; 3]> {
    let shape = [xs.len(), ys.len(), zs.len()];
    (0..shape.iter().product())
        .map(move |index| unflatten(index, shape))
        .map(move |[i, j, k]| [xs[i], ys[j], zs[k]])
}

/// The finest nodes around a position, each with its weight and minus the weight's gradient.
fn under_spline(hierarchy: &Hierarchy, position: Point) -> impl Iterator<Item = (usize, [f64; 4])> {
    let (order, at) = (hierarchy.scheme.order, hierarchy.frame.nodes(hierarchy.frame.wrap(position)));
    let along = |k: usize| {
        let tap = |node| {
            (
                hierarchy.index(0, k, node),
                spline::value(order, at[k] - f64::from(node)),
                spline::slope(order, at[k] - f64::from(node)),
            )
        };
        (spline::first_node(order, at[k])..).take(order).map(tap).collect()
    };
    triples(from_fn(along)).map(|[(i, x, dx), (j, y, dy), (k, z, dz)]| {
        let field = hierarchy.frame.field([dx * y * z, x * dy * z, x * y * dz]);
        (place(hierarchy.levels[0], [i, j, k]), [x * y * z, field[0], field[1], field[2]])
    })
}

/// Each pair of a coarse node and a fine one under it, with its weight.
fn transfers(hierarchy: &Hierarchy, fine: usize) -> impl Iterator<Item = (usize, usize, f64)> {
    let (passes, weights, levels) =
        (hierarchy.passes(fine), spline::transfer_weights(hierarchy.scheme.order), &hierarchy.levels);
    nodes(levels[fine + 1]).flat_map(move |node| {
        let under = triples(from_fn(|k| passes[k].under(node[k], &weights).collect()));
        under.map(move |[(i, x), (j, y), (k, z)]| {
            (place(levels[fine + 1], node), place(levels[fine], [i, j, k]), x * y * z)
        })
    })
}

fn lattice_potentials(host: &Host, hierarchy: &Hierarchy, inputs: &Inputs) -> Result<Vec<f64>> {
    let mut charges = host.buffer::<f64>("the lattices", hierarchy.nodes())?;
    let (charges, mut potentials, top) =
        (charges.overwrite()?, vec![0.0; hierarchy.nodes()], hierarchy.levels.len() - 1);
    for (&atom, charge) in inputs.atoms.iter().zip(inputs.charges) {
        under_spline(hierarchy, atom).for_each(|(node, weights)| charges[node] += charge * weights[0]);
    }
    for fine in 0..top {
        transfers(hierarchy, fine)
            .for_each(|(coarse, under, weight)| charges[coarse] += weight * charges[under]);
    }
    for (number, &level) in hierarchy.levels.iter().enumerate() {
        let table = if number == top {
            tables::top(host, hierarchy)?
        } else {
            tables::stencil(host, hierarchy, number)
        };
        for from in nodes(level).filter(|&from| charges[place(level, from)] != 0.0) {
            // Each node within reach along an axis, and its offset.
            let [xs, ys, zs]: [Vec<_>; 3] = from_fn(|k| {
                let radius = if number == top { level.counts[k] } else { hierarchy.radius as i32 };
                let wraps = hierarchy.cell.periodic[k] && number < top;
                let reached = (-radius..=radius).map(|offset| {
                    (
                        if wraps { (from[k] + offset).rem_euclid(level.counts[k]) } else { from[k] + offset },
                        offset,
                    )
                });
                reached.filter(|(node, _)| (0..level.counts[k]).contains(node)).collect()
            });
            let charge = charges[place(level, from)];
            for (&(i, x), &(j, y)) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                zs.iter()
                    .for_each(|&(k, z)| potentials[place(level, [i, j, k])] += charge * table.at([x, y, z]));
            }
            host.check_cancelled()?;
        }
    }
    for fine in (0..top).rev() {
        transfers(hierarchy, fine)
            .for_each(|(coarse, under, weight)| potentials[under] += weight * potentials[coarse]);
    }
    Ok(potentials)
}

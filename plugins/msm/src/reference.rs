//! The method written plainly, to check the fast paths against: one thread, double precision, no
//! cells, and every transfer in three dimensions at once.

use std::array::from_fn;

use consort_sdk::{Buffer, Host, Result};

use crate::evaluation::Solver;
use crate::geometry::{Level, Point, unflatten};
use crate::kernel::{CONTACT, Softened};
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
        let softened = self.hierarchy.as_ref().map(|hierarchy| (hierarchy.softened(0), hierarchy.cutoff));
        let count = inputs.targets.len();
        let progress = host.progress("msm: reference", count);
        for index in 0..count {
            let target = inputs.targets.position(index);
            let mut sums = pairs(&inputs, target, softened.as_ref());
            if let Some((hierarchy, potentials)) = self.hierarchy.as_ref().zip(lattice.as_ref()) {
                for (node, weights) in under_spline(hierarchy, target) {
                    (0..4).for_each(|k| sums[k] += weights[k] * potentials[node]);
                }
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

/// The potential and field from all pairs, or from what a softened kernel leaves within its cutoff.
fn pairs(inputs: &Inputs, target: Point, softened: Option<&(Softened, f64)>) -> [f64; 4] {
    let mut sums = [0.0; 4];
    for (atom, charge) in inputs.atoms.iter().zip(inputs.charges) {
        let arm: Point = from_fn(|k| target[k] - atom[k]);
        let squared: f64 = arm.iter().map(|length| length * length).sum();
        let direct = if squared < CONTACT * CONTACT { 0.0 } else { 1.0 / squared.sqrt() };
        let (value, push) = match softened {
            None => (direct, direct.powi(3)),
            Some((_, cutoff)) if squared >= cutoff * cutoff => continue,
            Some((smooth, _)) => {
                (direct - smooth.value(squared), direct.powi(3) + 2.0 * smooth.slope(squared))
            }
        };
        sums[0] += charge * value;
        (0..3).for_each(|k| sums[k + 1] += charge * push * arm[k]);
    }
    sums
}

fn cube(first: [i32; 3], side: usize) -> impl Iterator<Item = [i32; 3]> {
    (0..side.pow(3)).map(move |index| from_fn(|k| first[k] + unflatten(index, [side; 3])[k] as i32))
}

fn nodes(level: Level) -> impl Iterator<Item = (usize, [i32; 3])> {
    (0..level.nodes()).map(move |index| {
        (
            level.offset as usize + index,
            from_fn(|k| level.first[k] + unflatten(index, level.shape())[k] as i32),
        )
    })
}

/// A node's place in the array of all levels, if the level has it.
fn place(level: Level, node: [i32; 3]) -> Option<usize> {
    let within = |index: i32, k: usize| {
        Some(node[k] - level.first[k])
            .filter(|n| (0..level.counts[k]).contains(n))
            .map(|n| index * level.counts[k] + n)
    };
    (0..3).try_fold(0, within).map(|index| level.offset as usize + index as usize)
}

/// The finest nodes around a position, each with its weight and minus the weight's gradient.
fn under_spline(hierarchy: &Hierarchy, position: Point) -> impl Iterator<Item = (usize, [f64; 4])> {
    let (order, at) = (hierarchy.scheme.order, hierarchy.frame.nodes(position));
    let first = at.map(|u| spline::first_node(order, u));
    let along = |function: fn(usize, f64) -> f64| -> [Vec<f64>; 3] {
        from_fn(|k| (first[k]..).take(order).map(|node| function(order, at[k] - f64::from(node))).collect())
    };
    let (values, slopes) = (along(spline::value), along(spline::slope));
    cube(first, order).map(move |node| {
        let [[x, y, z], [dx, dy, dz]] =
            [&values, &slopes].map(|table| from_fn(|k| table[k][(node[k] - first[k]) as usize]));
        let scale = -1.0 / hierarchy.spacing;
        let index = place(hierarchy.levels[0], node).expect("the lattice covers every position");
        (index, [x * y * z, scale * dx * y * z, scale * x * dy * z, scale * x * y * dz])
    })
}

/// Each pair of a coarse node and a fine one under it, with its weight.
fn transfers(hierarchy: &Hierarchy, fine: usize) -> impl Iterator<Item = (usize, usize, f64)> {
    let (order, levels) = (hierarchy.scheme.order, &hierarchy.levels);
    nodes(levels[fine + 1]).flat_map(move |(coarse, node)| {
        let (first, weights) = (node.map(|n| 2 * n - order as i32 / 2), spline::transfer_weights(order));
        cube(first, order + 1).filter_map(move |under| {
            Some((
                coarse,
                place(levels[fine], under)?,
                (0..3).map(|k| weights[(under[k] - first[k]) as usize]).product(),
            ))
        })
    })
}

fn lattice_potentials(host: &Host, hierarchy: &Hierarchy, inputs: &Inputs) -> Result<Vec<f64>> {
    let (mut charges, mut potentials) =
        (host.buffer::<f64>("the lattices", hierarchy.nodes())?, vec![0.0; hierarchy.nodes()]);
    let (charges, top) = (charges.overwrite()?, hierarchy.levels.len() - 1);
    for (&atom, charge) in inputs.atoms.iter().zip(inputs.charges) {
        under_spline(hierarchy, atom).for_each(|(node, weights)| charges[node] += charge * weights[0]);
    }
    for fine in 0..top {
        transfers(hierarchy, fine)
            .for_each(|(coarse, under, weight)| charges[coarse] += weight * charges[under]);
    }
    for (number, &level) in hierarchy.levels.iter().enumerate() {
        let (table, radius) = match number == top {
            true => (tables::top(hierarchy), level.counts),
            false => (tables::stencil(hierarchy, number), [hierarchy.radius as i32; 3]),
        };
        for (source, from) in nodes(level).filter(|&(source, _)| charges[source] != 0.0) {
            let [xs, ys, zs] = from_fn(|k| {
                (from[k] - radius[k]).max(level.first[k])
                    ..(from[k] + radius[k] + 1).min(level.first[k] + level.counts[k])
            });
            for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
                let line = place(level, [x, y, zs.start]).expect("the ranges lie within the level");
                for (target, z) in (line..).zip(zs.clone()) {
                    potentials[target] += charges[source] * table.at([x - from[0], y - from[1], z - from[2]]);
                }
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

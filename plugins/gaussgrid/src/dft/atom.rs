//! The first guess: each kind of atom alone, spherical and in its own basis, solved in the LDA on a radial grid.

use std::f64::consts::PI;

use consort_sdk::Result;

use super::dense::Algebra;
use super::pseudo::{Pseudo, radial_normaliser};
use crate::basis::{Kind, Shell};
use crate::potentials::pade;

/// The grid runs from 0.001 to about 40 bohr.
const POINTS: usize = 425;
const GROWTH: f64 = 0.025;
const ITERATIONS: usize = 16;
const MIXING: f64 = 0.4;

type Radial = Vec<f64>;

fn radial(function: impl Fn(f64) -> f64) -> Radial {
    (0..POINTS).map(|point| function(1e-3 * (GROWTH * point as f64).exp())).collect()
}

/// The integral of a product of functions times r².
fn integral(radii: &Radial, factors: &[&Radial]) -> f64 {
    (0..POINTS)
        .map(|point| factors.iter().fold(GROWTH * radii[point].powi(3), |product, own| product * own[point]))
        .sum()
}

fn pairs(count: usize, element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..count * count).map(|index| element(index / count, index % count)).collect()
}

/// The kinetic energy and the projectors' among the shells of one l.
fn fixed_matrix(radii: &Radial, pseudo: &Pseudo, shells: &[&Shell], values: &[Radial]) -> Vec<f64> {
    let l = shells[0].l;
    let curved = |shell: &&Shell| {
        radial(|r| {
            shell
                .radial
                .iter()
                .map(|&[a, c]| {
                    c * r.powi(l as i32) * a * ((2 * l + 3) as f64 - 2.0 * a * r * r) * (-a * r * r).exp()
                })
                .sum()
        })
    };
    let curved: Vec<_> = shells.iter().map(curved).collect();
    let (radius, coupling) =
        pseudo.gth.channels.get(l).map_or((1.0, &[][..]), |own| (own.radius, &own.coupling));
    let projector = |power: usize| {
        radial(|r| {
            radial_normaliser(power, radius) * r.powi(power as i32) * (-0.5 * (r / radius).powi(2)).exp()
        })
    };
    let projected = |own: &Radial| {
        Vec::from_iter((0..coupling.len()).map(|i| integral(radii, &[own, &projector(l + 2 * i)])))
    };
    let projected: Vec<_> = values.iter().map(projected).collect();
    pairs(shells.len(), |a, b| {
        let nonlocal = pairs(coupling.len(), |i, j| projected[a][i] * coupling[i][j] * projected[b][j]);
        integral(radii, &[&values[a], &curved[b]]) + nonlocal.iter().sum::<f64>()
    })
}

/// The Hartree and exchange-correlation potential of a density.
fn screening(radii: &Radial, density: &Radial) -> Radial {
    let shells =
        Vec::from_iter(radii.iter().zip(density).map(|(r, own)| 4.0 * PI * GROWTH * r.powi(3) * own));
    let (mut inside, mut outside) =
        (0.0, shells.iter().zip(radii).map(|(charge, r)| charge / r).sum::<f64>());
    let potential = |point: usize| {
        (inside, outside) = (inside + shells[point], outside - shells[point] / radii[point]);
        inside / radii[point] + outside + pade(density[point]).potential
    };
    (0..POINTS).map(potential).collect()
}

/// Rows over the atom's functions whose outer products sum to half its density matrix.
pub fn orbitals(algebra: &Algebra, kind: &Kind, pseudo: &Pseudo) -> Result<Vec<Vec<f64>>> {
    let (radii, mut channels) = (radial(|r| r), Vec::new());
    for (l, &electrons) in pseudo.gth.electrons.iter().enumerate() {
        let shells: Vec<_> = kind.shells.iter().filter(|shell| shell.l == l).collect();
        if electrons > 0 && !shells.is_empty() {
            let value = |shell: &&Shell| {
                radial(|r| shell.radial.iter().map(|&[a, c]| c * r.powi(l as i32) * (-a * r * r).exp()).sum())
            };
            let values: Vec<_> = shells.iter().map(value).collect();
            let overlap = pairs(shells.len(), |a, b| integral(&radii, &[&values[a], &values[b]]));
            let basis = algebra.orthonormal(algebra.by_rows(&overlap, shells.len())?)?;
            channels.push((electrons, fixed_matrix(&radii, pseudo, &shells, &values), shells, values, basis));
        }
    }
    let bare = radial(|r| {
        let square = 2.0 * pseudo.exponent * r * r;
        let polynomial = pseudo.gth.coefficients.iter().rev().fold(0.0, |sum, own| sum * square + own);
        polynomial * (-square / 2.0).exp() - pseudo.charge * libm::erf(pseudo.exponent.sqrt() * r) / r
    });
    let (mut density, mut rows) = (vec![0.0; POINTS], Vec::new());
    for iteration in 0..ITERATIONS {
        let (screening, mixing) = (screening(&radii, &density), if iteration == 0 { 1.0 } else { MIXING });
        let potential = bare.iter().zip(screening).map(|(bare, own)| bare + own).collect();
        density.iter_mut().for_each(|own| *own *= 1.0 - mixing);
        rows.clear();
        for (electrons, fixed, shells, values, basis) in channels.iter().filter(|channel| channel.4.rows > 0)
        {
            let (count, width) = (shells.len(), 2 * shells[0].l + 1);
            let matrix = pairs(count, |a, b| {
                fixed[a * count + b] + integral(&radii, &[&values[a], &values[b], &potential])
            });
            let (mut orbitals, _) = algebra.orbitals(
                basis,
                algebra.by_rows(&matrix, count)?.all(),
                electrons.div_ceil(2 * width),
            )?;
            for (level, orbital) in orbitals.values.read()?.chunks(count).enumerate() {
                let held = (electrons - 2 * width * level).min(2 * width) as f64;
                for (point, sum) in density.iter_mut().enumerate() {
                    *sum += mixing * held / (4.0 * PI)
                        * orbital.iter().zip(values).map(|(c, own)| c * own[point]).sum::<f64>().powi(2);
                }
                for m in 0..width {
                    let mut row = vec![0.0; kind.functions];
                    shells
                        .iter()
                        .zip(orbital)
                        .for_each(|(shell, c)| row[shell.first + m] = c * (held / (2 * width) as f64).sqrt());
                    rows.push(row);
                }
            }
        }
    }
    Ok(rows)
}

//! The atoms' cores: their Gaussian charges on the grid, and what corrects those to point charges.

use std::array::from_fn;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use consort_sdk::{Error, Host, Result, rounded};

use super::pseudo::Pseudo;
use crate::analytic::{Embedding, Gradients};
use crate::cell::{Cell, Vector, combine, dot, lattice, length, minus};
use crate::grid::bins;
use crate::potentials::Mesh;

/// No two atoms may be closer, in bohr. It is under a third of the shortest bond.
const CLOSEST: f64 = 0.4;

#[derive(Clone, Copy)]
pub struct Cores<'a> {
    pub pseudos: &'a [Pseudo],
    pub kind_of: &'a [usize],
    pub places: &'a [Vector],
}

/// Refuses atoms that lie on each other, in any image.
pub fn check_apart(cell: &Cell, places: &[Vector]) -> Result<()> {
    let (bins, mut found) = (bins(cell, places, CLOSEST)?, None);
    for a in 0..places.len() {
        bins.each_near(a, a, |b, offset, image| {
            if length(offset) < CLOSEST && (b != a || image != [0; 3]) {
                found.get_or_insert((a, b, length(offset), image != [0; 3]));
            }
        });
    }
    let Some((a, b, distance, is_image)) = found else { return Ok(()) };
    let across = if is_image { " across the cell's faces" } else { "" };
    Err(Error::input(format!("atoms {} and {} overlap: they are {} bohr apart{across}", a + 1, b + 1, rounded(distance)))
        .help("atoms count from 1 here; remove one that is listed twice, and see that the positions and the cell have the right unit"))
}

impl<'a> Cores<'a> {
    pub fn of(&self, atom: usize) -> &'a Pseudo {
        &self.pseudos[self.kind_of[atom]]
    }

    /// Visits the points that an atom's core reaches: the place in a grid, the way from the atom, and the density
    /// counted as the electrons' is.
    fn each_point(&self, mesh: &Mesh, atom: usize, mut visit: impl FnMut(usize, Vector, f64)) {
        let (pseudo, fractions) =
            (self.of(atom), mesh.cell.fractions(self.places[atom]).map(|own| own.rem_euclid(1.0)));
        let height = -pseudo.charge * (pseudo.exponent / PI).powf(1.5);
        let end = |sign: f64| -> Vector {
            from_fn(|k| (fractions[k] + sign * pseudo.reach / mesh.cell.widths[k]) * mesh.counts[k] as f64)
        };
        for point in lattice(end(-1.0).map(|own| own.ceil() as i32), end(1.0).map(|own| own.floor() as i32)) {
            let offset = combine(
                from_fn(|k| f64::from(point[k]) / mesh.counts[k] as f64 - fractions[k]),
                &mesh.cell.vectors,
            );
            let square = dot(offset, offset);
            if square <= pseudo.reach.powi(2) {
                visit(mesh.index(point), offset, height * (-pseudo.exponent * square).exp());
            }
        }
    }

    pub fn collocate(&self, mesh: &Mesh, grid: &mut [f64]) {
        grid.fill(0.0);
        (0..self.places.len())
            .for_each(|atom| self.each_point(mesh, atom, |index, _, density| grid[index] += density));
    }

    /// Adds the gradients of their energy in a potential, without the share of the points' volume in the strain.
    pub fn differentiate(
        &self,
        host: &Host,
        mesh: &Mesh,
        potential: &[f64],
        gradients: &mut Gradients,
    ) -> Result<()> {
        gradients.add_each(host, self.places.len(), |atom, gradients| {
            let scale = 2.0 * self.of(atom).exponent * mesh.point_volume();
            self.each_point(mesh, atom, |index, offset, density| {
                gradients.push(
                    atom,
                    offset.map(|own| -own),
                    offset.map(|own| own * scale * density * potential[index]),
                );
            });
        })
    }

    /// What the grid counts of each core with itself.
    pub fn self_energy(&self) -> f64 {
        (0..self.places.len())
            .map(|atom| self.of(atom).charge.powi(2) * (self.of(atom).exponent / TAU).sqrt())
            .sum()
    }

    /// What two point charges have beyond two Gaussians. It adds the gradients of that.
    pub fn overlap_energy(&self, cell: &Cell, gradients: &mut Gradients) -> Result<f64> {
        let range = 1.5 * self.pseudos.iter().map(|pseudo| pseudo.reach).fold(0.0, f64::max);
        let (bins, mut energy) = (bins(cell, self.places, range)?, 0.0);
        for a in 0..self.places.len() {
            bins.each_near(a, a, |b, offset, image| {
                let (r, width) =
                    (length(offset), (1.0 / self.of(a).exponent + 1.0 / self.of(b).exponent).sqrt());
                if r < range && (b != a || image != [0; 3]) {
                    let charges = self.of(a).charge * self.of(b).charge * if a == b { 0.5 } else { 1.0 };
                    let own = charges * libm::erfc(r / width) / r;
                    let slope =
                        -(own + charges * FRAC_2_SQRT_PI / width * (-(r / width).powi(2)).exp()) / (r * r);
                    gradients.push(b, offset, offset.map(|along| slope * along));
                    gradients.push(a, [0.0; 3], offset.map(|along| -slope * along));
                    energy += own;
                }
            });
        }
        Ok(energy)
    }

    /// Their energy, as points, among the surrounding charges. It adds the gradients of that.
    pub fn embedding_energy(&self, embedding: &Embedding, gradients: &mut Gradients) -> Result<f64> {
        let mut energy = 0.0;
        for (atom, &place) in self.places.iter().enumerate() {
            for (index, charge) in embedding.charges.iter().enumerate() {
                let (offset, width) = (minus(charge.place, place), charge.charge_radius);
                let (r, charges) = (length(offset), self.of(atom).charge * charge.charge);
                if r.max(width) < 1e-3 {
                    return Err(Error::input(format!(
                        "the bare charge {} lies on atom {}",
                        index + 1,
                        atom + 1
                    ))
                    .help("both count from 1 here; remove the charge, or give it a `charge_radius`"));
                }
                let x = r / width;
                // The series spares a difference of nearly equal terms.
                let (own, slope) = if x < 1e-3 {
                    (
                        FRAC_2_SQRT_PI / width * (1.0 - x * x / 3.0),
                        FRAC_2_SQRT_PI / width.powi(3) * (0.4 * x * x - 2.0 / 3.0),
                    )
                } else {
                    let (own, bell) = (
                        libm::erf(x) / r,
                        if x < 30.0 { FRAC_2_SQRT_PI / width * (-x * x).exp() } else { 0.0 },
                    );
                    (own, (bell - own) / (r * r))
                };
                gradients.push(
                    self.places.len() + index,
                    offset,
                    offset.map(|along| charges * slope * along),
                );
                gradients.push(atom, [0.0; 3], offset.map(|along| -charges * slope * along));
                energy += charges * own;
            }
        }
        Ok(energy)
    }
}

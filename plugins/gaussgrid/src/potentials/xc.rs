//! The exchange-correlation potential. Gradients are those of the Fourier series, as one real matrix along each axis.

use std::array::from_fn;
use std::f64::consts::PI;

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Choice, Host, Result};

use super::Mesh;
use super::functionals::{pade, pbe};
use crate::axis::{Pass, Passes};
use crate::cell::{Matrix, Vector, dot, product, transposed};
use crate::kernels::Kernels;
use crate::vectors::{SHARE, Vectors};

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Functional {
    Pade,
    Pbe,
}

/// What only a functional of the gradient needs.
struct Gradient {
    /// For each axis, the derivative by its fraction of the cell, and the transpose of that.
    passes: Passes,
    starts: [[usize; 2]; 3],
    slopes: [Buffer<f64>; 3],
    /// The energy's derivatives by those.
    fluxes: [Buffer<f64>; 3],
    spare: Buffer<f64>,
}

pub struct Xc {
    host: Host,
    kernels: Kernels,
    vectors: Vectors,
    gradient: Option<Gradient>,
    /// For each electron.
    energies: Buffer<f64>,
    pub potential: Buffer<f64>,
}

/// What a point gives the slope at the one so far after it. An even grid's last wave has no slope at any point.
fn slope(apart: usize, count: usize) -> f64 {
    if apart == 0 {
        return 0.0;
    }
    let (sine, cosine) = (PI * apart as f64 / count as f64).sin_cos();
    let sign = if apart.is_multiple_of(2) { PI } else { -PI };
    sign * if count.is_multiple_of(2) { cosine } else { 1.0 } / sine
}

impl Gradient {
    fn new(host: &Host, mesh: &Mesh) -> Result<Self> {
        let mut values = Vec::new();
        let starts = mesh.counts.map(|count| {
            [1.0, -1.0].map(|sign| {
                let (start, apart) = (values.len(), |index| (index % count + count - index / count) % count);
                values.extend((0..count * count).map(|index| sign * slope(apart(index), count)));
                start
            })
        });
        let grid = || host.buffer("the density's gradient", mesh.points());
        Ok(Self {
            passes: Passes::new(host, &values)?,
            starts,
            slopes: [grid()?, grid()?, grid()?],
            fluxes: [grid()?, grid()?, grid()?],
            spare: grid()?,
        })
    }
}

impl Xc {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            kernels: Kernels::new(host),
            vectors: Vectors::new(host),
            gradient: None,
            energies: host.buffer("grids", 0)?,
            potential: host.buffer("grids", 0)?,
        })
    }

    /// Fills `potential`. The mesh's counts never change.
    pub fn solve(&mut self, functional: Functional, mesh: &Mesh, density: &mut Buffer<f64>) -> Result<()> {
        self.energies.make_room("the exchange-correlation energy", mesh.points())?;
        self.potential.make_room("the exchange-correlation potential", mesh.points())?;
        let gradient = self.gradient.take();
        if functional == Functional::Pade {
            return self.local(mesh.points(), density);
        }
        let mut gradient = gradient.map_or_else(|| Gradient::new(&self.host, mesh), Ok)?;
        let starts = gradient.starts;
        let pass =
            |axis: usize, way: usize| Pass::along(axis, mesh.counts, mesh.counts, starts[axis][way], false);
        for (axis, slopes) in gradient.slopes.iter_mut().enumerate() {
            gradient.passes.run(pass(axis, 0), density, None, slopes)?;
        }
        self.semilocal(mesh, density, &mut gradient)?;
        for (axis, fluxes) in gradient.fluxes.iter_mut().enumerate() {
            std::mem::swap(&mut self.potential, &mut gradient.spare);
            let added = Pass { addend: 0, ..pass(axis, 1) };
            gradient.passes.run(added, fluxes, Some(&mut gradient.spare), &mut self.potential)?;
        }
        self.gradient = Some(gradient);
        Ok(())
    }

    fn local(&mut self, count: usize, density: &mut Buffer<f64>) -> Result<()> {
        let Self { host, kernels, energies, potential, .. } = self;
        if host.has_gpu() {
            let arguments =
                [Arg::value(&count), Arg::read(density), Arg::overwrite(energies), Arg::overwrite(potential)];
            return kernels.launch("xc/pade", &Source::default(), Launch::threads(count), &arguments);
        }
        let (density, results) = (density.read()?, [energies.overwrite()?, potential.overwrite()?]);
        each_point(host, results, |index| {
            let point = pade(density[index]);
            [point.energy, point.potential]
        });
        Ok(())
    }

    fn semilocal(&mut self, mesh: &Mesh, density: &mut Buffer<f64>, gradient: &mut Gradient) -> Result<()> {
        let (Self { host, kernels, energies, potential, .. }, count) = (self, mesh.points());
        let Gradient { slopes: [x, y, z], fluxes: [along_x, along_y, along_z], .. } = gradient;
        let metric = product(&mesh.cell.reciprocal, &transposed(&mesh.cell.reciprocal));
        let results = [energies, potential, along_x, along_y, along_z];
        if host.has_gpu() {
            let mut arguments = vec![Arg::value(&count), Arg::value(&metric)];
            arguments
                .extend([&*density, x, y, z].map(Arg::read).into_iter().chain(results.map(Arg::overwrite)));
            return kernels.launch("xc/pbe", &Source::default(), Launch::threads(count), &arguments);
        }
        let (density, slopes) = (density.read()?, [x.read()?, y.read()?, z.read()?]);
        let [a, b, c, d, e] = results.map(Buffer::overwrite);
        each_point(host, [a?, b?, c?, d?, e?], |index| {
            let slopes: Vector = slopes.map(|slopes| slopes[index]);
            let raised = metric.map(|row| dot(row, slopes));
            let point = pbe(density[index], dot(raised, slopes));
            let [x, y, z] = raised.map(|slope| 2.0 * point.by_sigma * slope);
            [point.energy, point.potential, x, y, z]
        });
        Ok(())
    }

    /// Of the density that it was last solved for.
    pub fn energy(&mut self, mesh: &Mesh, density: &mut Buffer<f64>) -> Result<f64> {
        Ok(self.vectors.dot(mesh.points(), &mut self.energies, Some(density))? * mesh.point_volume())
    }

    /// What the energy gains under a strain through the gradient alone, if the density keeps its values.
    pub fn strain(&mut self, mesh: &Mesh) -> Result<Matrix> {
        let mut sums = Matrix::default();
        if let Some(Gradient { slopes, fluxes, .. }) = &mut self.gradient {
            for (a, b) in (0..9).map(|index| (index / 3, index % 3)) {
                sums[a][b] = self.vectors.dot(mesh.points(), &mut slopes[a], Some(&mut fluxes[b]))?;
            }
        }
        let sums = product(&transposed(&mesh.cell.reciprocal), &product(&sums, &mesh.cell.vectors));
        Ok(from_fn(|i| sums[i].map(|sum| -sum * mesh.point_volume())))
    }
}

/// Fills several grids with what `work` gives for each point.
fn each_point<const N: usize>(host: &Host, grids: [&mut [f64]; N], work: impl Fn(usize) -> [f64; N] + Sync) {
    let count = grids[0].len().div_ceil(SHARE);
    let mut grids = grids.map(|grid| grid.chunks_mut(SHARE));
    let parts = (0..count).map(|_| grids.each_mut().map(|grid| grid.next().unwrap_or_default()));
    host.parallel_each(parts, |part, mut grids| {
        for index in 0..grids[0].len() {
            grids.iter_mut().zip(work(part * SHARE + index)).for_each(|(grid, value)| grid[index] = value);
        }
    });
}

//! One explicit step: the launch of the kernel, and the same work on the CPU.

use consort_sdk::Result;
use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch};

use crate::Heat;

/// One step's coefficients. Requests for energy are granted by a step of no length.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Step {
    counts: [u32; 3],
    periodic: [u32; 3],
    diffusion: f64,
    cooling: f64,
    joules_per_kelvin: f64,
}

impl Heat {
    pub(crate) fn step(&mut self, seconds: f64, joules_per_kelvin: f64) -> Result<()> {
        let Self { host, params, fields: [temperature, ambient, energy], next, .. } = self;
        let (mut counts, mut periodic) =
            (params.counts.0.map(|n| n as u32), params.periodic.0.map(u32::from));
        // Axes of one cell go first, which moves no value and keeps the rows long.
        let flat_axes = counts.iter().rev().take_while(|&&count| count == 1).count();
        [&mut counts, &mut periodic].into_iter().for_each(|axes| axes.rotate_right(flat_axes));
        let (diffusion, cooling) =
            (seconds * params.diffusivity / params.spacing.powi(2), seconds * params.cooling);
        let step = Step { counts, periodic, diffusion, cooling, joules_per_kelvin };
        if let Some(kernel) = &self.kernel {
            let (launch, old, ambient) =
                (Launch::threads(next.len()), Arg::read(temperature), Arg::read(ambient));
            kernel.launch(
                launch,
                &[Arg::value(&step), old, ambient, Arg::update(energy), Arg::overwrite(next)],
            )?;
        } else {
            let (old, ambient, row) = (temperature.read()?, ambient.read()?, counts[2] as usize);
            let chunk = (1usize << 15).next_multiple_of(row);
            let chunks = next.overwrite()?.chunks_mut(chunk).zip(energy.update()?.chunks_mut(chunk));
            host.parallel_each(chunks, |number, (next, energy)| {
                for (n, (next, energy)) in next.chunks_mut(row).zip(energy.chunks_mut(row)).enumerate() {
                    step_row(&step, number * chunk + n * row, old, ambient, energy, next);
                }
            });
        }
        std::mem::swap(temperature, next);
        Ok(())
    }
}

/// The kernel's work for the row of cells that starts at `first`.
fn step_row(s: &Step, first: usize, old: &[f64], ambient: &[f64], energy: &mut [f64], next: &mut [f64]) {
    let n = next.len();
    let sides = |axis: usize, cell: usize, stride: usize| {
        let (at, last) = (cell / stride % s.counts[axis] as usize, s.counts[axis] as usize - 1);
        let wrap = s.periodic[axis] as usize * last * stride;
        [
            if at > 0 { cell - stride } else { cell + wrap },
            if at < last { cell + stride } else { cell - wrap },
        ]
    };
    let ([south, north], [west, east]) = (sides(1, first, n), sides(0, first, n * s.counts[1] as usize));
    let [own, south, north, west, east] = [first, south, north, west, east].map(|start| &old[start..][..n]);
    let diffused = |k: usize, below: f64, above: f64| {
        let pair = |a: f64, b: f64| (a - own[k]) + (b - own[k]);
        own[k] + s.diffusion * (pair(below, above) + pair(south[k], north[k]) + pair(west[k], east[k]))
    };
    (1..n - 1).for_each(|k| next[k] = diffused(k, own[k - 1], own[k + 1]));
    for k in [0, n - 1] {
        let [below, above] = sides(2, first + k, 1);
        next[k] = diffused(k, old[below], old[above]);
    }
    if s.cooling > 0.0 {
        (0..n).for_each(|k| next[k] += s.cooling * (ambient[first + k] - own[k]));
    }
    for (value, energy) in next.iter_mut().zip(energy).take_while(|_| s.joules_per_kelvin > 0.0) {
        *energy = energy.max(-value.max(0.0) * s.joules_per_kelvin);
        *value = (*value + *energy / s.joules_per_kelvin).max(value.min(0.0));
    }
}

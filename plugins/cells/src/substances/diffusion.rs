//! Diffusion with decay: implicit sweeps along each axis, or explicit substeps. The structs mirror
//! `kernels/cells/diffusion.cu`.

use std::ops::{Add, Mul, Sub};

use consort_sdk::bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use consort_sdk::gpu::{Arg, Both, Launch, Module};
use consort_sdk::{Buffer, Element, ElementType, Error, Host, Result, search, vectorized};

use super::{Substance, Transport, Voxels};
use crate::params::Solver;
use crate::population::Population;
use crate::rows::bytes_of;

const SHARED_BYTES: usize = 46 << 10;
/// Lines that the CPU solves side by side, where they do not lie so.
const LANES: usize = 16;
const VOXELS_PER_TASK: usize = 1 << 15;
const MOST_SUBSTEPS: f64 = 1e6;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Sweep {
    faces: [Both; 2],
    closing: [Both; 2],
    lines: u32,
    stride: u32,
    length: u32,
    /// The lines that a block of the GPU takes; all its threads, if they do not fit its shared memory.
    abreast: u32,
    is_periodic: u32,
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Stencil {
    rates: [Both; 3],
    decay: Both,
    ghosts: [[[Both; 2]; 2]; 3],
    counts: [u32; 3],
    periodic: [u32; 3],
    voxels: u64,
}

pub struct Diffusion {
    /// What the sweeps were prepared for, and each with its coefficients.
    prepared: Option<Transport>,
    sweeps: Vec<(Sweep, Buffer<u8>)>,
    next: Buffer<u8>,
    module: Option<Module>,
}

trait Real: Element + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}
impl Real for f32 {}
impl Real for f64 {}

type Pins<'a, T> = Option<(&'a [u8], &'a [T])>;

pub fn module(all: &Population) -> Result<Module> {
    let text = include_str!("../../../../kernels/cells/diffusion.cu");
    all.host.compile("cells/diffusion", &search::source(all.real).file("cells/diffusion.cu", text))
}

impl Diffusion {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self { prepared: None, sweeps: Vec::new(), next: host.buffer("", 0)?, module: None })
    }
}

impl Sweep {
    /// With the inverse pivots, the factors and the periodic correction of Thomas's method, one after another.
    fn new(
        transport: &Transport,
        voxels: &Voxels,
        axis: usize,
        minutes: f64,
        real: ElementType,
    ) -> (Self, Vec<f64>) {
        let (n, alpha) =
            (voxels.counts[axis], transport.diffusivity * minutes / voxels.spacing[axis].powi(2));
        let (is_periodic, faces) = (voxels.periodic[axis] && n > 1, transport.faces[axis]);
        let mut diagonal = vec![1.0 + 2.0 * alpha + transport.decay * minutes / voxels.dimensions as f64; n];
        // Sherman and Morrison's formula takes the two corners out of a periodic system.
        let shift = diagonal[0];
        for (end, face) in [0, n - 1].into_iter().zip(faces) {
            diagonal[end] += match face {
                _ if is_periodic && end == 0 => shift,
                _ if is_periodic => alpha * alpha / shift,
                // A held face is half a voxel away.
                Some(_) => alpha,
                None => -alpha,
            };
        }
        let mut inverses: Vec<f64> = Vec::with_capacity(n);
        diagonal
            .iter()
            .for_each(|own| inverses.push(1.0 / (own - alpha * alpha * inverses.last().unwrap_or(&0.0))));
        let (factors, mut correction): (Vec<_>, _) =
            (inverses.iter().map(|inverse| alpha * inverse).collect(), vec![0.0; n]);
        let mut closing = [0.0; 2];
        if is_periodic {
            (correction[0], correction[n - 1]) = (-shift * inverses[0], -alpha * inverses[n - 1]);
            (1..n).for_each(|k| correction[k] += factors[k] * correction[k - 1]);
            (0..n - 1).rev().for_each(|k| correction[k] += factors[k] * correction[k + 1]);
            closing = [1.0, alpha / shift]
                .map(|weight| weight / (1.0 + correction[0] + alpha / shift * correction[n - 1]));
        }
        let abreast = [32, 16, 4].into_iter().find(|lines| n * (lines + 1) * real.bytes() <= SHARED_BYTES);
        let own = Self {
            lines: (voxels.total() / n) as u32,
            stride: voxels.counts[axis + 1..].iter().product::<usize>() as u32,
            faces: faces.map(|face| (2.0 * alpha * face.unwrap_or(0.0)).into()),
            closing: closing.map(Both::from),
            length: n as u32,
            abreast: abreast.unwrap_or(256) as u32,
            padding: 0,
            is_periodic: is_periodic.into(),
        };
        (own, [inverses, factors, correction].concat())
    }

    /// Solves lines that lie side by side: `rows[k]` has the kth value of each.
    #[inline(always)]
    fn solve<T: Real>(&self, rows: &mut [&mut [T]], coefficients: &[T]) {
        let (n, number) = (rows.len(), |both: Both| T::from_f64(both.wide));
        let (inverses, factors, correction) =
            (&coefficients[..n], &coefficients[n..2 * n], &coefficients[2 * n..]);
        for (end, face) in [0, n - 1].into_iter().zip(self.faces).filter(|(_, face)| face.wide != 0.0) {
            rows[end].iter_mut().for_each(|value| *value = *value + number(face));
        }
        rows[0].iter_mut().for_each(|value| *value = *value * inverses[0]);
        for k in 1..n {
            let [before, own] = rows.get_disjoint_mut([k - 1, k]).expect("they differ");
            own.iter_mut()
                .zip(&**before)
                .for_each(|(value, &before)| *value = *value * inverses[k] + factors[k] * before);
        }
        for k in (0..n - 1).rev() {
            let [own, after] = rows.get_disjoint_mut([k, k + 1]).expect("they differ");
            own.iter_mut().zip(&**after).for_each(|(value, &after)| *value = *value + factors[k] * after);
        }
        if self.is_periodic != 0 {
            let ends = rows[0].iter().zip(&*rows[n - 1]);
            let amounts: Vec<_> = ends
                .map(|(&first, &last)| number(self.closing[0]) * first + number(self.closing[1]) * last)
                .collect();
            for (row, &share) in rows.iter_mut().zip(correction) {
                row.iter_mut().zip(&amounts).for_each(|(value, &amount)| *value = *value - amount * share);
            }
        }
    }

    fn on_host<T: Real>(&self, host: &Host, levels: &mut [T], coefficients: &[T], pins: Pins<T>) {
        let (n, stride) = (self.length as usize, self.stride as usize);
        if stride < LANES {
            // Whole lines are turned into a tile, in which they lie side by side.
            let slab = n * stride;
            host.parallel_each(
                levels.chunks_mut(VOXELS_PER_TASK.next_multiple_of(LANES * slab)),
                |_, part| {
                    let mut tile = vec![T::zeroed(); LANES * slab];
                    vectorized!(_ => for slabs in part.chunks_mut(LANES * slab) {
                        for (lane, own) in slabs.chunks(slab).enumerate() {
                            tile.chunks_exact_mut(LANES).zip(own).for_each(|(row, &value)| row[lane] = value);
                        }
                        self.solve(&mut tile.chunks_mut(LANES * stride).collect::<Vec<_>>(), coefficients);
                        for (lane, own) in slabs.chunks_mut(slab).enumerate() {
                            tile.chunks_exact(LANES).zip(own).for_each(|(row, value)| *value = row[lane]);
                        }
                    });
                },
            );
        } else {
            let width = (VOXELS_PER_TASK / n).max(64).next_multiple_of(LANES);
            let mut bundles: Vec<Vec<&mut [T]>> = Vec::new();
            for slab in levels.chunks_mut(n * stride) {
                let first = bundles.len();
                bundles.resize_with(first + stride.div_ceil(width), || Vec::with_capacity(n));
                slab.chunks_mut(stride).for_each(|row| {
                    bundles[first..]
                        .iter_mut()
                        .zip(row.chunks_mut(width))
                        .for_each(|(all, own)| all.push(own))
                });
            }
            let per_task = (VOXELS_PER_TASK / (n * stride.min(width))).max(1);
            host.parallel_each(
                bundles.chunks_mut(per_task),
                |_, own| vectorized!(_ => for rows in own { self.solve(rows, coefficients) }),
            );
        }
        let Some(pins) = pins else { return };
        host.parallel_each(
            levels.chunks_mut(4 * VOXELS_PER_TASK),
            |task, part| vectorized!(_ => pin(part, task * 4 * VOXELS_PER_TASK, pins)),
        );
    }
}

#[inline(always)]
fn pin<T: Real>(levels: &mut [T], first: usize, (pinned, pins): (&[u8], &[T])) {
    for ((level, &is_pinned), &pin) in levels.iter_mut().zip(&pinned[first..]).zip(&pins[first..]) {
        *level = if is_pinned != 0 { pin } else { *level };
    }
}

impl Stencil {
    /// And how many substeps keep it from making new extremes.
    fn new(transport: &Transport, voxels: &Voxels, minutes: f64) -> Result<(Self, usize)> {
        let rates = voxels.spacing.map(|spacing| transport.diffusivity * minutes / spacing.powi(2));
        let sides = |axis: usize| {
            let held = transport.faces[axis].iter().flatten().count() as f64;
            if voxels.counts[axis] == 1 { 2.0 * held } else { 2.0 + held.min(1.0) }
        };
        let needed = transport.decay * minutes + (0..3).map(|axis| sides(axis) * rates[axis]).sum::<f64>();
        let substeps = (needed * (1.0 - 1e-12)).ceil().max(1.0);
        if substeps > MOST_SUBSTEPS {
            return Err(Error::input(format!("the explicit solver would need {substeps:e} substeps"))
                .help("use diffusion_method: \"implicit\""));
        }
        let mut own = Self {
            rates: rates.map(|rate| (rate / substeps).into()),
            decay: (transport.decay * minutes / substeps).into(),
            ghosts: transport.faces.map(|faces| {
                faces.map(|face| face.map_or([0.0, 1.0], |level| [2.0 * level, -1.0]).map(Both::from))
            }),
            counts: voxels.counts.map(|count| count as u32),
            periodic: voxels.periodic.map(u32::from),
            voxels: voxels.total() as u64,
        };
        // A flat z goes first, which moves no value and keeps the rows long.
        if voxels.counts[2] == 1 {
            own.rates.rotate_right(1);
            own.ghosts.rotate_right(1);
            [&mut own.counts, &mut own.periodic].into_iter().for_each(|axes| axes.rotate_right(1));
        }
        Ok((own, substeps as usize))
    }

    fn on_host<T: Real>(&self, host: &Host, from: &[T], to: &mut [T], pins: Pins<T>) {
        let ([_, ny, n], number) =
            (self.counts.map(|count| count as usize), |both: Both| T::from_f64(both.wide));
        let (rates, decay, chunk) =
            (self.rates.map(number), number(self.decay), VOXELS_PER_TASK.next_multiple_of(n));
        // Each side of a voxel as another voxel, and what makes a ghost of that.
        let side = |axis: usize, side: usize, voxel: usize| {
            let (stride, last) = ([ny * n, n, 1][axis], self.counts[axis] as usize - 1);
            let plain = [T::zeroed(), T::from_f64(1.0)];
            match (voxel / stride % (last + 1) == side * last, self.periodic[axis] != 0, side) {
                (false, _, 0) => (voxel - stride, plain),
                (false, ..) => (voxel + stride, plain),
                (_, true, 0) => (voxel + last * stride, plain),
                (_, true, _) => (voxel - last * stride, plain),
                _ => (voxel, self.ghosts[axis][side].map(number)),
            }
        };
        host.parallel_each(to.chunks_mut(chunk), |task, part| {
            vectorized!(_ => {
                for (row, first) in part.chunks_mut(n).zip((task * chunk..).step_by(n)) {
                    let own = &from[first..][..n];
                    let ends = [(0, 0), (1, n - 1)].map(|(which, k)| side(2, which, first + k)).map(|(at, [a, b])| a + b * from[at]);
                    let along = |own: T, below: T, above: T| own - decay * own + rates[2] * ((below - own) + (above - own));
                    for k in [0, n - 1] {
                        row[k] = along(own[k], if k > 0 { own[k - 1] } else { ends[0] }, *own.get(k + 1).unwrap_or(&ends[1]));
                    }
                    row[1..].iter_mut().zip(own.windows(3)).for_each(|(next, three)| *next = along(three[1], three[0], three[2]));
                    for (axis, rate) in rates.into_iter().enumerate().take(2) {
                        let [(below, [a, b]), (above, [c, d])] = [0, 1].map(|which| side(axis, which, first));
                        for ((next, &own), (&below, &above)) in row.iter_mut().zip(own).zip(from[below..].iter().zip(&from[above..])) {
                            *next = *next + rate * ((a + b * below - own) + (c + d * above - own));
                        }
                    }
                }
                pins.into_iter().for_each(|pins| pin(part, task * chunk, pins));
            })
        });
    }
}

impl Substance {
    pub(super) fn diffuse(
        &mut self,
        all: &Population,
        voxels: &Voxels,
        minutes: f64,
        solver: Solver,
    ) -> Result<()> {
        let own = &mut self.diffusion;
        if own.prepared.take() != Some(self.transport) {
            let sweep = |axis| {
                let (sweep, coefficients) = Sweep::new(&self.transport, voxels, axis, minutes, all.real);
                Ok((
                    sweep,
                    all.host.buffer_from(
                        "a sweep's coefficients",
                        &bytes_of(all.real, coefficients.into_iter()),
                    )?,
                ))
            };
            own.sweeps = (0..voxels.dimensions).map(sweep).collect::<Result<_>>()?;
        }
        own.prepared = Some(self.transport);
        let explicit = (solver == Solver::Explicit)
            .then(|| Stencil::new(&self.transport, voxels, minutes))
            .transpose()?;
        own.next
            .make_room("a substance's next levels", if explicit.is_some() { self.levels.len() } else { 0 })?;
        match (all.on_gpu, all.real) {
            (true, _) => self.on_device(all, explicit),
            (_, ElementType::F32) => self.on_host::<f32>(&all.host, explicit),
            _ => self.on_host::<f64>(&all.host, explicit),
        }
    }

    fn on_device(&mut self, all: &Population, explicit: Option<(Stencil, usize)>) -> Result<()> {
        let Self { levels, diffusion: Diffusion { sweeps, next, module: kept, .. }, .. } = self;
        let module = match kept {
            Some(module) => module,
            None => kept.insert(module(all)?),
        };
        let [pinned, pins] = if self.has_pins {
            [self.pinned.address_to_read()?, self.pins.address_to_read()?]
        } else {
            [0; 2]
        };
        if let Some((stencil, substeps)) = explicit {
            for _ in 0..substeps {
                let arguments = [
                    Arg::value(&stencil),
                    Arg::read(levels),
                    Arg::overwrite(next),
                    Arg::value(&pinned),
                    Arg::value(&pins),
                ];
                module.kernel("substep")?.launch(Launch::threads(stencil.voxels as usize), &arguments)?;
                std::mem::swap(levels, next);
            }
            return Ok(());
        }
        sweeps.iter().try_for_each(|(sweep, coefficients)| {
            let shared_bytes = if sweep.abreast > 32 {
                0
            } else {
                sweep.length * (sweep.abreast + 1) * all.real.bytes() as u32
            };
            module.kernel("sweep")?.launch(
                Launch { shared_bytes, ..Launch::blocks(sweep.lines.div_ceil(sweep.abreast) as usize, 256) },
                &[
                    Arg::value(sweep),
                    Arg::update(levels),
                    Arg::read(coefficients),
                    Arg::value(&pinned),
                    Arg::value(&pins),
                ],
            )
        })
    }

    fn on_host<T: Real>(&mut self, host: &Host, explicit: Option<(Stencil, usize)>) -> Result<()> {
        let Self { levels, diffusion: Diffusion { sweeps, next, .. }, .. } = self;
        let pins: Pins<T> =
            if self.has_pins { Some((self.pinned.read()?, cast_slice(self.pins.read()?))) } else { None };
        if let Some((stencil, substeps)) = explicit {
            for _ in 0..substeps {
                stencil.on_host(host, cast_slice(levels.read()?), cast_slice_mut(next.overwrite()?), pins);
                std::mem::swap(levels, next);
            }
            return Ok(());
        }
        for (sweep, coefficients) in sweeps {
            sweep.on_host(host, cast_slice_mut(levels.update()?), cast_slice(coefficients.read()?), pins);
        }
        Ok(())
    }
}

//! The Hartree potential, from Poisson's equation in Fourier space.
//!
//! Hartley's transform, with the waves cos + sin, is a real matrix along each axis. Padding with zeros makes those
//! matrices oblong, so the empty part of an isolated system's cell is never transformed.

use std::array::from_fn;
use std::collections::VecDeque;
use std::f64::consts::{PI, TAU};

use bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Choice, Error, Host, Result, rounded};

use super::Mesh;
use crate::axis::{Pass, Passes};
use crate::cell::{Matrix, Vector, combine, length, product, transposed};
use crate::kernels::Kernels;
use crate::vectors::Vectors;

/// The least room, in bohr, between an isolated system's atoms and its cell's faces that gets no warning.
const MARGIN: f64 = 4.0;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Boundary {
    Periodic,
    Isolated,
}

/// The twin of `Coulomb` in `hartree.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Coulomb {
    /// The dot products of the longest waves' vectors.
    metric: Matrix,
    /// 4π over the spectrum's points.
    scale: f64,
    /// Where the interaction ends, or zero if it does not.
    range: f64,
    counts: [u32; 3],
    padding: u32,
}

/// The padded grid's counts, and the indices at which the cell is cut open.
type Layout = ([usize; 3], [usize; 3]);

struct Transform {
    layout: Layout,
    passes: Passes,
    /// For each axis, the matrices to the spectrum and back.
    starts: [[usize; 2]; 3],
    /// The first holds the spectrum.
    room: [Buffer<f64>; 2],
}

pub struct Hartree {
    host: Host,
    kernels: Kernels,
    vectors: Vectors,
    transform: Option<Transform>,
    has_warned: bool,
    pub potential: Buffer<f64>,
}

/// Between products of three waves along the axes, and plane waves. It is its own inverse.
fn turned(values: [f64; 8]) -> [f64; 8] {
    from_fn(|signs| 0.5 * (values[signs ^ 1] + values[signs ^ 2] + values[signs ^ 4] - values[signs ^ 7]))
}

/// The width and the middle of the gap between some fractions of the cell and their next images.
fn outside(fractions: &[f64]) -> (f64, f64) {
    let (low, high) =
        fractions.iter().fold((f64::MAX, f64::MIN), |(low, high), &own| (low.min(own), high.max(own)));
    (low + 1.0 - high, (low + 1.0 + high) / 2.0)
}

/// The same for the widest gap between any of their images.
fn widest_gap(fractions: &[f64]) -> (f64, f64) {
    let mut wrapped = Vec::from_iter(fractions.iter().map(|own| own.rem_euclid(1.0)));
    wrapped.sort_by(f64::total_cmp);
    let between = wrapped.windows(2).map(|ends| (ends[1] - ends[0], (ends[0] + ends[1]) / 2.0));
    between.fold(outside(&wrapped), |widest, gap| if gap.0 > widest.0 { gap } else { widest })
}

impl Coulomb {
    /// A wave's index along an axis, with the sign that a bit of `signs` gives it.
    fn index(&self, wave: [usize; 3], signs: usize, axis: usize) -> usize {
        if signs >> axis & 1 == 1 && wave[axis] > 0 {
            self.counts[axis] as usize - wave[axis]
        } else {
            wave[axis]
        }
    }

    /// The products of a wave's numbers. An even grid's last wave has both signs, so its mixed products cancel.
    fn products(&self, wave: [usize; 3], signs: usize) -> Matrix {
        let along: Vector = from_fn(|a| match 2 * wave[a] == self.counts[a] as usize {
            true => 0.0,
            false => wave[a] as f64 * if signs >> a & 1 == 1 { -1.0 } else { 1.0 },
        });
        from_fn(|a| from_fn(|b| if a == b { (wave[a] * wave[a]) as f64 } else { along[a] * along[b] }))
    }

    fn square(&self, products: &Matrix) -> f64 {
        products.as_flattened().iter().zip(self.metric.as_flattened()).map(|(a, b)| a * b).sum()
    }

    fn kernel(&self, square: f64) -> f64 {
        let kept = if self.range > 0.0 { 1.0 - (square.sqrt() * self.range).cos() } else { 1.0 };
        self.scale * if square > 0.0 { kept / square } else { 0.5 * self.range * self.range }
    }

    /// The waves of one plane that have no minus sign, each with the places in a plane of its eight kin.
    fn waves(&self, x: usize) -> impl Iterator<Item = ([usize; 3], [usize; 8])> {
        let [_, ny, nz] = self.counts.map(|count| count as usize);
        (0..=ny / 2).flat_map(move |y| (0..=nz / 2).map(move |z| [x, y, z])).map(move |wave| {
            (wave, from_fn(|signs| self.index(wave, signs, 1) * nz + self.index(wave, signs, 2)))
        })
    }

    fn filter(&self, host: &Host, spectrum: &mut [f64]) {
        let [nx, ny, nz] = self.counts.map(|count| count as usize);
        let mut planes: VecDeque<_> = spectrum.chunks_mut(ny * nz).take(nx).collect();
        let opposite = (0..=nx / 2).map(|x| {
            Vec::from_iter(planes.pop_front().into_iter().chain((x > 0).then(|| planes.pop_back()).flatten()))
        });
        host.parallel_each(opposite, |x, mut planes| {
            let mirror = planes.len() - 1;
            for (wave, places) in self.waves(x) {
                let values = turned(from_fn(|signs| planes[signs & mirror][places[signs]]));
                let kernels: [f64; 4] =
                    from_fn(|signs| self.kernel(self.square(&self.products(wave, signs))));
                let filtered = turned(from_fn(|signs| values[signs] * kernels[signs.min(signs ^ 7)]));
                (0..8).for_each(|signs| planes[signs & mirror][places[signs]] = filtered[signs]);
            }
        });
    }
}

impl Transform {
    fn new(host: &Host, counts: [usize; 3], layout: Layout) -> Result<Self> {
        let ((padded, cuts), mut values) = (layout, Vec::new());
        let label = "the Hartree potential's spectrum";
        let room = [
            host.buffer(label, padded.iter().product())?,
            host.buffer(label, counts[0] * padded[1] * padded[2])?,
        ];
        let starts = from_fn(|axis| {
            let (points, waves, start) = (counts[axis], padded[axis], values.len());
            let value = |point: usize, wave: usize| {
                let place = (point + points - cuts[axis]) % points;
                let (sine, cosine) = (TAU * (place * wave % waves) as f64 / waves as f64).sin_cos();
                sine + cosine
            };
            values.extend((0..points * waves).map(|index| value(index / waves, index % waves)));
            values.extend((0..points * waves).map(|index| value(index % points, index / points)));
            [start, start + points * waves]
        });
        Ok(Self { layout, passes: Passes::new(host, &values)?, starts, room })
    }

    fn forward(&mut self, counts: [usize; 3], values: &mut Buffer<f64>) -> Result<()> {
        let Self { layout, passes, starts, room: [spectrum, spare] } = self;
        let pass = |axis: usize| Pass::along(axis, counts, layout.0, starts[axis][0], false);
        passes.run(pass(2), values, None, spectrum)?;
        passes.run(pass(1), spectrum, None, spare)?;
        passes.run(pass(0), spare, None, spectrum)
    }

    fn back(&mut self, counts: [usize; 3], values: &mut Buffer<f64>) -> Result<()> {
        let Self { layout, passes, starts, room: [spectrum, spare] } = self;
        let pass = |axis: usize| Pass::along(axis, counts, layout.0, starts[axis][1], true);
        passes.run(pass(0), spectrum, None, spare)?;
        passes.run(pass(1), spare, None, spectrum)?;
        passes.run(pass(2), spectrum, None, values)
    }
}

impl Hartree {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            kernels: Kernels::new(host),
            vectors: Vectors::new(host),
            transform: None,
            has_warned: false,
            potential: host.buffer("grids", 0)?,
        })
    }

    /// Where to cut the cell open so that the atoms lie in its middle: as they are given if that leaves room, and
    /// else as if they had been wrapped into the cell.
    pub fn cuts(&mut self, mesh: &Mesh, places: &[Vector]) -> Result<[usize; 3]> {
        let mut cuts = [0; 3];
        for (axis, cut) in cuts.iter_mut().enumerate() {
            let given = Vec::from_iter(places.iter().map(|&place| mesh.cell.fractions(place)[axis]));
            let (as_given, wrapped) = (outside(&given), widest_gap(&given));
            let room = |(gap, _): (f64, f64)| gap * mesh.cell.widths[axis] / 2.0;
            let (gap, middle) = if room(as_given) >= MARGIN { as_given } else { wrapped };
            if room(as_given) >= MARGIN / 2.0
                && gap > as_given.0 + 1e-9
                && !std::mem::replace(&mut self.has_warned, true)
            {
                self.host.warn(&format!(
                    "the isolated system is taken to wrap round the cell's vector {}, since as given it leaves under {MARGIN} bohr on each side. If it does not, widen the cell",
                    axis + 1
                ));
            }
            *cut = (middle.rem_euclid(1.0) * mesh.counts[axis] as f64).ceil() as usize % mesh.counts[axis];
            let margin = room((gap, middle));
            let cause = format!(
                "the cell leaves only {} bohr on each side of the isolated system along its vector {}",
                rounded(margin),
                axis + 1
            );
            if margin < MARGIN / 2.0 {
                return Err(Error::input(cause)
                    .help(format!("widen it to leave {MARGIN} bohr or more"))
                    .parameter("cell"));
            } else if margin < MARGIN && !std::mem::replace(&mut self.has_warned, true) {
                self.host.warn(&format!(
                    "{cause}, so the density is cut off. Widen it to leave {MARGIN} bohr or more"
                ));
            }
        }
        Ok(cuts)
    }

    /// Leaves the spectrum of `density` in the transform, and gives that with the kernel that goes with it.
    fn spectrum(
        &mut self,
        mesh: &Mesh,
        cuts: Option<[usize; 3]>,
        density: &mut Buffer<f64>,
    ) -> Result<(Transform, Coulomb)> {
        let (Mesh { cell, counts }, mut padded, mut range) = (*mesh, mesh.counts, 0.0);
        if cuts.is_some() {
            let diagonals = [[1.0, 1.0, 1.0], [-1.0, 1.0, 1.0], [1.0, -1.0, 1.0], [1.0, 1.0, -1.0]];
            range =
                diagonals.map(|signs| length(combine(signs, &cell.vectors))).into_iter().fold(0.0, f64::max);
            padded =
                from_fn(|k| (counts[k] as f64 * (1.0 + range / cell.widths[k])).ceil().min(1e6) as usize);
        }
        let layout = (padded, cuts.unwrap_or_default());
        let kept = self.transform.take().filter(|transform| transform.layout == layout);
        let mut transform = kept.map_or_else(|| Transform::new(&self.host, counts, layout), Ok)?;
        transform.forward(counts, density)?;
        let waves =
            from_fn(|k| cell.reciprocal[k].map(|value| TAU * value * counts[k] as f64 / padded[k] as f64));
        let scale = 4.0 * PI / padded.iter().product::<usize>() as f64;
        let (metric, counts) = (product(&waves, &transposed(&waves)), padded.map(|count| count as u32));
        Ok((transform, Coulomb { metric, scale, range, counts, padding: 0 }))
    }

    /// Fills `potential`. The mesh's counts never change.
    pub fn solve(
        &mut self,
        boundary: Boundary,
        mesh: &Mesh,
        places: &[Vector],
        density: &mut Buffer<f64>,
    ) -> Result<()> {
        let cuts = (boundary == Boundary::Isolated).then(|| self.cuts(mesh, places)).transpose()?;
        let (mut transform, coulomb) = self.spectrum(mesh, cuts, density)?;
        if self.host.has_gpu() {
            let launch =
                Launch::threads(coulomb.counts.iter().map(|&count| count as usize / 2 + 1).product());
            let arguments = [Arg::value(&coulomb), Arg::update(&mut transform.room[0])];
            self.kernels.launch("hartree/filter", &Source::default(), launch, &arguments)?;
        } else {
            coulomb.filter(&self.host, transform.room[0].update()?);
        }
        self.potential.make_room("the Hartree potential", mesh.points())?;
        self.transform.insert(transform).back(mesh.counts, &mut self.potential)
    }

    /// Of the density that it was last solved for.
    pub fn energy(&mut self, mesh: &Mesh, density: &mut Buffer<f64>) -> Result<f64> {
        Ok(self.vectors.dot(mesh.points(), &mut self.potential, Some(density))? * mesh.point_volume() / 2.0)
    }

    /// What a periodic density's energy gains under a strain through its waves' lengths alone.
    pub fn strain(&mut self, mesh: &Mesh, density: &mut Buffer<f64>) -> Result<Matrix> {
        let (transform, coulomb) = self.spectrum(mesh, None, density)?;
        let (spectrum, [nx, ny, nz]) = (self.transform.insert(transform).room[0].read()?, mesh.counts);
        let mut planes = vec![[0.0; 9]; nx / 2 + 1];
        self.host.parallel_each(&mut planes, |x, sums| {
            for (wave, places) in coulomb.waves(x).filter(|own| own.0 != [0; 3]) {
                let values = turned(from_fn(|signs| {
                    spectrum[coulomb.index(wave, signs, 0) * ny * nz + places[signs]]
                }));
                let repeats = 1 << (0..3).filter(|&axis| coulomb.index(wave, 7, axis) == wave[axis]).count();
                for (signs, value) in values.into_iter().enumerate() {
                    let products = coulomb.products(wave, signs);
                    let square = coulomb.square(&products);
                    let weight = coulomb.kernel(square) * value * value / (square * f64::from(repeats));
                    sums.iter_mut().zip(products.as_flattened()).for_each(|(sum, own)| *sum += weight * own);
                }
            }
        });
        let scale = TAU * TAU * mesh.point_volume();
        let sums = from_fn(|a| from_fn(|b| scale * planes.iter().map(|sums| sums[3 * a + b]).sum::<f64>()));
        Ok(product(&transposed(&mesh.cell.reciprocal), &product(&sums, &mesh.cell.reciprocal)))
    }
}

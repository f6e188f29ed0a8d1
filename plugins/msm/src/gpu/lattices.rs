//! From the sorted atoms to the potential on the finest lattice.

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::simd::Real;
use consort_sdk::{Buffer, Host, Result};

use super::{Sources, compile, kernel_file, multilevel_prelude, periodic_axes};
use crate::geometry::{Level, TILE};
use crate::lattice::{Hierarchy, Pass};
use crate::tables;

const WARPS: usize = 4;

pub struct Lattices<T> {
    charges: Buffer<T>,
    pub potentials: Buffer<T>,
    scratch: [Buffer<T>; 2],
    levels: Buffer<Level>,
    /// For each block of `convolve`: its level, its range of x, and its first y and z.
    jobs: Buffer<[i32; 5]>,
    stencils: Buffer<T>,
    top: Buffer<T>,
    anterpolate: Kernel,
    restrict: Kernel,
    prolong: Kernel,
    convolve: Kernel,
    convolve_top: Kernel,
}

impl<T: Real> Lattices<T> {
    pub fn new(host: &Host, hierarchy: &Hierarchy) -> Result<Self> {
        // As many lines to a thread as its registers hold.
        let (words, radius) = (size_of::<T>() / 4, hierarchy.radius);
        let registers = |run: usize| words * (run * (3 * radius + 2) + 2 * radius) + 20;
        let even = hierarchy.cell.is_orthogonal();
        let run = [4, 2]
            .into_iter()
            .find(|&run| registers(run) <= if words == 1 { 240 } else { 210 } || !even)
            .unwrap_or(1);
        let resident = (512 / registers(run)).clamp(2, 4);
        let spreading = compile::<T>(
            host,
            multilevel_prelude(hierarchy, Source::default().define("WARPS", WARPS)),
            kernel_file!("anterpolate.cu"),
        )?;
        let transfer = compile::<T>(
            host,
            Source::default().define("ORDER", hierarchy.scheme.order),
            kernel_file!("transfer.cu"),
        )?;
        let convolution = compile::<T>(
            host,
            periodic_axes(&hierarchy.cell)
                .define("EVEN", u8::from(even))
                .define("RADIUS", radius)
                .define("RUN", run)
                .define("RESIDENT_BLOCKS", resident),
            kernel_file!("convolve.cu"),
        )?;
        let [first, second] = hierarchy.scratch().map(|len| host.buffer("the lattices", len));
        Ok(Self {
            charges: host.buffer("the lattices", hierarchy.nodes())?,
            potentials: host.buffer("the lattices", hierarchy.nodes())?,
            scratch: [first?, second?],
            levels: host.buffer_from("the levels", &hierarchy.levels)?,
            jobs: host.buffer_from("the levels", &jobs(hierarchy, run, resident))?,
            stencils: host.buffer_from("the stencils", &tables::stencils(host, hierarchy, [1, 2, 0]))?,
            top: host.buffer_from("the stencils", &tables::unfolded_top(host, hierarchy)?)?,
            anterpolate: spreading.kernel("anterpolate")?,
            restrict: transfer.kernel("restrict_charges")?,
            prolong: transfer.kernel("prolong_potentials")?,
            convolve: convolution.kernel("convolve")?,
            convolve_top: convolution.kernel("convolve_top")?,
        })
    }

    pub fn queue(&mut self, hierarchy: &Hierarchy, sources: &Sources) -> Result<()> {
        let Self { charges, potentials, scratch: [first, second], .. } = self;
        let (finest, top) = (hierarchy.levels[0], hierarchy.top());
        let tiles: usize = finest.shape().iter().map(|count| count.div_ceil(TILE)).product();
        let launch = Launch::blocks(tiles.div_ceil(WARPS), 32 * WARPS as u32);
        self.anterpolate
            .launch(launch, &sources.arguments(hierarchy, [Arg::value(&finest), Arg::overwrite(charges)]))?;

        let restrict =
            |pass: Pass, from: &Buffer<T>, from_offset: u32, to: &mut Buffer<T>, to_offset: u32| {
                let arguments = [
                    Arg::value(&pass),
                    Arg::read(from),
                    Arg::value(&from_offset),
                    Arg::update(to),
                    Arg::value(&to_offset),
                ];
                self.restrict.launch(Launch::threads(pass.coarse_len()), &arguments)
            };
        for (fine, pair) in hierarchy.levels.windows(2).enumerate() {
            let [x, y, z] = hierarchy.passes(fine);
            restrict(x, charges, pair[0].offset, first, 0)?;
            restrict(y, first, 0, second, 0)?;
            restrict(z, second, 0, charges, pair[1].offset)?;
        }

        let arguments = [
            Arg::read(&self.jobs),
            Arg::read(&self.levels),
            Arg::read(&self.stencils),
            Arg::read(charges),
            Arg::overwrite(potentials),
        ];
        self.convolve.launch(Launch::blocks(self.jobs.len(), 128), &arguments)?;
        let arguments = [Arg::value(&top), Arg::read(&self.top), Arg::read(charges), Arg::update(potentials)];
        self.convolve_top.launch(Launch::threads(32 * top.nodes()), &arguments)?;

        let prolong =
            |pass: Pass, from: &Buffer<T>, from_offset: u32, to: &mut Buffer<T>, to_offset: Option<u32>| {
                let (offset, add) = (to_offset.unwrap_or(0), u32::from(to_offset.is_some()));
                let arguments = [
                    Arg::value(&pass),
                    Arg::read(from),
                    Arg::value(&from_offset),
                    Arg::update(to),
                    Arg::value(&offset),
                    Arg::value(&add),
                ];
                self.prolong.launch(Launch::threads(pass.fine_len()), &arguments)
            };
        for (fine, pair) in hierarchy.levels.windows(2).enumerate().rev() {
            let [x, y, z] = hierarchy.passes(fine);
            prolong(z, potentials, pair[1].offset, second, None)?;
            prolong(y, second, 0, first, None)?;
            prolong(x, first, 0, potentials, Some(pair[0].offset))?;
        }
        Ok(())
    }
}

/// The blocks of all levels below the top, in one launch. Each block also reads a radius of planes
/// before and after its own, so the finest level's lines are cut only as often as it takes to fill the
/// GPU. The others' are cut shorter, to fill in behind them.
fn jobs(hierarchy: &Hierarchy, run: usize, resident: usize) -> Vec<[i32; 5]> {
    const MULTIPROCESSORS: usize = 132;
    const SHORTEST: [usize; 2] = [14, 8];
    let mut jobs = Vec::new();
    for (number, level) in hierarchy.levels[..hierarchy.levels.len() - 1].iter().enumerate() {
        let [nx, ny, nz] = level.shape();
        let cuts = (resident * MULTIPROCESSORS / (ny.div_ceil(16) * nz.div_ceil(8 * run))) >> number.min(1);
        // A skewed stencil shares nothing between planes.
        let length = if hierarchy.cell.is_orthogonal() {
            nx.div_ceil(cuts.max(1)).max(SHORTEST[number.min(1)])
        } else {
            1
        };
        for (x, y) in (0..nx).step_by(length).flat_map(|x| (0..ny).step_by(16).map(move |y| (x, y))) {
            jobs.extend(
                (0..nz).step_by(8 * run).map(|z| [number, x, nx.min(x + length), y, z].map(|n| n as i32)),
            );
        }
    }
    jobs
}

//! The GPU path. Sums into grids have a fixed order and sums into moments are in fixed point, so both repeat exactly.

use std::collections::BTreeSet;

use bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::scan::GpuScan;
use consort_sdk::{Buffer, Host, Result};

use super::pairs::too_many;
use super::plan::{Device, FORCE_DEGREES, GRADIENTS, Job, Task};
use super::tables::slopes;
use crate::kernels::{Kernels, fill};

/// The most entries that a block of four warps takes.
const CHUNK: u32 = 6144;
const TILE_POINTS: usize = 1024;
/// About the most cursors that a level's tasks share while they are put on its tiles.
const CURSORS: usize = 1 << 20;

/// A block's share of a tile's list. The twin of `Chunk` in `tile.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Chunk {
    level: u32,
    origin: [i32; 3],
    /// The tile's whole list, which its chunks take in turns.
    entries: [u32; 2],
    part: u32,
    parts: u32,
    /// Where the sums of the tile's chunks go, if it has several.
    first_partial: u32,
}

/// The twin of `Plan` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    /// The addresses of the plan's tables, and then of the tasks, radii and entries.
    addresses: [u64; 13],
    widths: [f64; 3],
    eps: f64,
    scale: f64,
    batches: u32,
    blocks: u32,
    terms: u32,
    span: u32,
}

/// The twin of `Binning` in `place.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Binning {
    level: u32,
    warps: u32,
    first_cursor: u32,
    first_tile: u32,
}

pub struct Gpu {
    host: Host,
    kernels: Kernels,
    /// The plan's tables, one after another.
    tables: Buffer<u64>,
    tasks: Buffer<Task>,
    radii: Buffer<f64>,
    entries: Buffer<u32>,
    arguments: Arguments,
    cursors: Option<(Buffer<u32>, GpuScan)>,
    starts: Buffer<u32>,
    /// The chunks, longest first, and then the first chunk of each tile that has several.
    chunks: Buffer<Chunk>,
    chunk_count: usize,
    split_tiles: usize,
    partials: usize,
    /// The tasks' coefficients, or their moments.
    terms: Buffer<u64>,
    /// The chunks' sums, or the tasks' integrals or gradients.
    scratch: Buffer<f64>,
    /// Bits of doubles: each level's largest potential. While lists are made, the longest reach and the entries.
    largest: Buffer<u64>,
    /// The slopes, or the free moments.
    extra: Buffer<f64>,
    gradients: Buffer<f64>,
    /// For the products, and for the tiles without and with the degrees for forces.
    constants: [Source; 3],
}

fn warps(count: usize) -> Launch {
    Launch::blocks(count.div_ceil(4), 128)
}

fn constants(Job { plan, system, .. }: Job) -> [Source; 3] {
    let list = |items: BTreeSet<String>| items.into_iter().collect::<Vec<_>>().join(" ");
    let sides = plan.runs.iter().map(|run| run.sides.map(|side| side.degree));
    let sides = sides.flat_map(|[a, b]| [format!("CASE({a}, {b})"), format!("CASE({b}, {a})")]);
    let tiles = |extra: usize| {
        let degrees = plan
            .runs
            .iter()
            .filter(|run| run.direct == 0)
            .map(|run| format!("CASE({})", run.degree as usize + extra));
        Source::default()
            .define("DEGREES", list(degrees.collect()))
            .define("DIRECT", u8::from(plan.runs.iter().any(|run| run.direct != 0)))
            .define("SKEWED", u8::from(plan.skewed))
            .define("TENSOR_CORES", u8::from(system.settings.tensor_cores))
    };
    [Source::default().define("SIDES", list(sides.collect())), tiles(0), tiles(FORCE_DEGREES)]
}

impl Gpu {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            tables: host.buffer("tables", 0)?,
            tasks: host.buffer("tasks", 0)?,
            radii: host.buffer("radii", 0)?,
            entries: host.buffer("entries", 0)?,
            starts: host.buffer("starts", 0)?,
            chunks: host.buffer("chunks", 0)?,
            terms: host.buffer("terms", 0)?,
            scratch: host.buffer("scratch", 0)?,
            largest: host.buffer("the largest potentials", 8)?,
            extra: host.buffer("tables", 0)?,
            gradients: host.buffer("gradients", 0)?,
            host: host.clone(),
            kernels: Kernels::new(host),
            arguments: Zeroable::zeroed(),
            constants: Default::default(),
            cursors: None,
            chunk_count: 0,
            split_tiles: 0,
            partials: 0,
        })
    }

    fn upload(&mut self, Job { system, pairs, plan }: Job) -> Result<()> {
        use bytemuck::cast_slice as bytes;
        let tables: [&[u8]; 10] = [
            bytes(&plan.levels),
            bytes(&plan.runs),
            bytes(&plan.batches),
            bytes(&pairs.pairs),
            bytes(&plan.tables.values),
            bytes(&plan.tables.parts),
            bytes(&pairs.blocks),
            bytes(&pairs.images),
            bytes(&plan.family_runs),
            bytes(&plan.family_starts),
        ];
        self.tables
            .make_room("the pairs of atoms", tables.iter().map(|table| table.len().div_ceil(8)).sum())?;
        let (room, mut addresses, mut next) =
            (bytemuck::cast_slice_mut(self.tables.overwrite()?), [0; 13], 0);
        for (table, address) in tables.into_iter().zip(&mut addresses) {
            room[next..][..table.len()].copy_from_slice(table);
            (*address, next) = (next as u64, next + table.len().next_multiple_of(8));
        }
        let start = self.tables.address_to_read()?;
        addresses.iter_mut().for_each(|address| *address += start);
        self.tasks.make_room("the tasks", plan.tasks)?;
        self.radii.make_room("the tasks", plan.tasks)?;
        (addresses[10], addresses[11]) = (self.tasks.address_to_update()?, self.radii.address_to_update()?);
        self.arguments = Arguments {
            addresses,
            widths: system.settings.cell.widths,
            eps: system.eps,
            scale: plan.scale,
            batches: plan.batches.len() as u32,
            blocks: pairs.blocks.len() as u32,
            terms: system.settings.operator.terms.len() as u32,
            span: 1,
        };
        Ok(())
    }

    /// Lists each tile's tasks, and gives where each list starts. A warp takes a stretch of tasks in order, with a
    /// cursor of its own for each tile, so the lists come out sorted.
    fn bin(&mut self, job: Job) -> Result<Vec<u32>> {
        let (mut binnings, mut cursors, mut tiles, none) = (Vec::new(), 0, 0, Source::default());
        for (number, level) in (0..).zip(&job.plan.levels) {
            let warps = (level.tasks as usize / 16)
                .next_power_of_two()
                .min((CURSORS / level.tile_count()).clamp(64, 4096));
            binnings.push(Binning {
                level: number,
                warps: warps as u32,
                first_cursor: cursors as u32,
                first_tile: tiles as u32,
            });
            (cursors, tiles) = (cursors + warps * level.tile_count(), tiles + level.tile_count());
        }
        let (cursors, scan) = match &mut self.cursors {
            Some(own) if own.0.len() == cursors + 1 => own,
            own => own.insert((
                self.host.buffer("the tiles' cursors", cursors + 1)?,
                GpuScan::new(&self.host, cursors + 1)?,
            )),
        };
        let most = binnings.iter().map(|own| own.warps as usize).max().unwrap_or(0);
        let (count, mut launch) = (binnings.len(), warps(most));
        launch.blocks[1] = count as u32;
        binnings.resize(8, Zeroable::zeroed());
        let binnings: &[u8] = bytemuck::cast_slice(&binnings);
        self.host.clear(cursors)?;
        let arguments = [
            Arg::value(&self.arguments),
            Arg::bytes(binnings),
            Arg::update(cursors),
            Arg::update(&mut self.largest),
        ];
        self.kernels.launch("place/count", &none, launch, &arguments)?;
        scan.run(cursors)?;
        self.starts.make_room("the tiles' lists", tiles + 1)?;
        let most_tiles = job.plan.levels.iter().map(|level| level.tile_count()).max().unwrap_or(0);
        let each_tile = Launch { blocks: [most_tiles.div_ceil(128) as u32, count as u32, 1], ..launch };
        let arguments = [
            Arg::value(&self.arguments),
            Arg::bytes(binnings),
            Arg::read(cursors),
            Arg::overwrite(&mut self.starts),
        ];
        self.kernels.launch("place/starts", &none, each_tile, &arguments)?;
        let total = u32::try_from(self.largest.peek(1)?).ok().filter(|&total| total < u32::MAX / 2);
        let total = total.ok_or_else(|| too_many("tasks on its tiles"))?;
        let starts = [&self.starts.read()?[..tiles], &[total]].concat();
        self.entries.make_room("the tiles' lists", total as usize)?;
        self.arguments.addresses[12] = self.entries.address_to_update()?;
        self.kernels.launch(
            "place/fill",
            &none,
            launch,
            &[Arg::value(&self.arguments), Arg::bytes(binnings), Arg::update(cursors)],
        )?;
        Ok(starts)
    }

    /// The matrix, from the moments in `terms` or the free ones in `extra`. `source` is as in `Moments`.
    fn contract(&mut self, job: Job, source: u32, matrix: &mut Buffer<f64>) -> Result<()> {
        self.scratch.make_room("the tasks' integrals", job.plan.integrals)?;
        let plan = || Arg::value(&self.arguments);
        let arguments = [
            plan(),
            Arg::value(&source),
            Arg::read(&self.terms),
            Arg::read(&self.largest),
            Arg::read(&self.extra),
            Arg::overwrite(&mut self.scratch),
        ];
        self.kernels.launch(
            "products/contract",
            &self.constants[0],
            warps(job.plan.batches.len()),
            &arguments,
        )?;
        self.host.clear(matrix)?;
        let arguments = [plan(), Arg::read(&self.scratch), Arg::update(matrix)];
        self.kernels.launch("blocks/gather", &Source::default(), warps(job.pairs.blocks.len()), &arguments)
    }
}

impl Device for Gpu {
    fn prepare(&mut self, job: Job) -> Result<()> {
        self.constants = constants(job);
        self.upload(job)?;
        self.host.clear(&mut self.largest)?;
        let arguments = [Arg::value(&self.arguments), Arg::update(&mut self.largest)];
        self.kernels.launch("place/place", &Source::default(), warps(job.plan.batches.len()), &arguments)?;
        let narrowest = job.system.settings.cell.widths.into_iter().fold(f64::MAX, f64::min);
        self.arguments.span = job.plan.span(f64::from_bits(self.largest.peek(0)?) / narrowest)?;
        let (starts, mut chunks, mut split) = (self.bin(job)?, Vec::new(), Vec::new());
        let tiles = (0..).zip(&job.plan.levels).flat_map(|(number, level)| {
            (0..level.tile_count()).map(move |tile| (number, level.tile_origin(tile)))
        });
        self.partials = 0;
        for ((level, origin), ends) in tiles.zip(starts.windows(2)) {
            let parts = (ends[1] - ends[0]).div_ceil(CHUNK).max(1);
            let first = Chunk {
                level,
                origin,
                entries: [ends[0], ends[1]],
                part: 0,
                parts,
                first_partial: self.partials as u32,
            };
            chunks.extend((0..parts).map(|part| Chunk { part, ..first }));
            if parts > 1 {
                split.push(first);
                self.partials += parts as usize;
            }
        }
        chunks.sort_by_cached_key(|chunk| {
            std::cmp::Reverse((chunk.entries[1] - chunk.entries[0]) / chunk.parts)
        });
        (self.chunk_count, self.split_tiles) = (chunks.len(), split.len());
        self.host.debug(&format!("{} entries in {} chunks", starts[starts.len() - 1], chunks.len()));
        fill(&mut self.chunks, "the tiles' lists", &[chunks, split].concat())
    }

    fn radii(&mut self, job: Job) -> Result<Vec<f64>> {
        let mut radii = vec![0.0; job.plan.tasks];
        self.radii.copy_out(0, &mut radii).map(|()| radii)
    }

    fn collocate(&mut self, job: Job, matrix: &mut Buffer<f64>, grids: &mut Buffer<f64>) -> Result<()> {
        self.terms.make_room("the tasks' polynomials", job.plan.terms[0])?;
        self.scratch.make_room("the tiles' sums", (self.partials * TILE_POINTS).max(job.plan.integrals))?;
        let (plan, [products, tiles, _]) = (|| Arg::value(&self.arguments), &self.constants);
        let arguments = [plan(), Arg::read(matrix), Arg::overwrite(&mut self.terms)];
        self.kernels.launch("products/expand", products, warps(job.plan.batches.len()), &arguments)?;
        let arguments = [
            plan(),
            Arg::read(&self.chunks),
            Arg::read(&self.terms),
            Arg::overwrite(&mut self.scratch),
            Arg::overwrite(grids),
        ];
        self.kernels.launch(
            "collocate/collocate",
            tiles,
            Launch::blocks(self.chunk_count, 128),
            &arguments,
        )?;
        let first = self.chunk_count as u32;
        let arguments = [
            plan(),
            Arg::read(&self.chunks),
            Arg::value(&first),
            Arg::read(&self.scratch),
            Arg::update(grids),
        ];
        self.kernels.launch(
            "collocate/finish",
            tiles,
            Launch::threads(self.split_tiles * TILE_POINTS),
            &arguments,
        )
    }

    fn integrate(
        &mut self,
        job: Job,
        grids: &mut Buffer<f64>,
        matrix: &mut Buffer<f64>,
        density: Option<&mut Buffer<f64>>,
    ) -> Result<Vec<f64>> {
        let kind = usize::from(density.is_some());
        self.terms.make_room("the tasks' moments", job.plan.terms[kind])?;
        self.host.clear(&mut self.largest)?;
        let (plan, tiles, count) =
            (|| Arg::value(&self.arguments), &self.constants[1 + kind], job.plan.terms[kind] as u64);
        let blocks = job.system.shapes[0].points().max(count as usize).div_ceil(4096).min(1024);
        let each_level =
            Launch { blocks: [blocks as u32, job.plan.levels.len() as u32, 1], ..Launch::threads(0) };
        let arguments = [
            plan(),
            Arg::read(grids),
            Arg::update(&mut self.largest),
            Arg::overwrite(&mut self.terms),
            Arg::value(&count),
        ];
        self.kernels.launch("integrate/survey", tiles, each_level, &arguments)?;
        let source = kind as u32;
        let arguments = [
            plan(),
            Arg::read(&self.chunks),
            Arg::value(&source),
            Arg::read(grids),
            Arg::read(&self.largest),
            Arg::update(&mut self.terms),
        ];
        self.kernels.launch(
            "integrate/integrate",
            tiles,
            Launch::blocks(self.chunk_count, 128),
            &arguments,
        )?;
        self.contract(job, source, matrix)?;
        let Some(density) = density else { return Ok(Vec::new()) };
        fill(&mut self.extra, "the forces' tables", &slopes(job.system))?;
        let mut gradients = vec![0.0; GRADIENTS * job.pairs.blocks.len()];
        self.scratch.make_room("the tasks' gradients", GRADIENTS * job.plan.tasks)?;
        self.gradients.make_room("the blocks' gradients", gradients.len())?;
        let plan = || Arg::value(&self.arguments);
        let arguments = [
            plan(),
            Arg::read(&self.terms),
            Arg::read(&self.largest),
            Arg::read(density),
            Arg::read(&self.extra),
            Arg::overwrite(&mut self.scratch),
        ];
        self.kernels.launch(
            "forces/gradients",
            &self.constants[0],
            warps(job.plan.batches.len()),
            &arguments,
        )?;
        let arguments = [plan(), Arg::read(&self.scratch), Arg::overwrite(&mut self.gradients)];
        self.kernels.launch(
            "blocks/gather_gradients",
            &Source::default(),
            warps(job.pairs.blocks.len()),
            &arguments,
        )?;
        self.gradients.copy_out(0, &mut gradients).map(|()| gradients)
    }

    fn overlap(&mut self, job: Job, moments: &[f64], matrix: &mut Buffer<f64>) -> Result<()> {
        fill(&mut self.extra, "the free moments", moments)?;
        self.contract(job, 2, matrix)
    }
}

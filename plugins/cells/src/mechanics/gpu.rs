//! The mechanics on the GPU. Stages are queued in batches; once one of them finds that the lists no longer
//! hold, the rest return at once, and the host hears of it when it reads the control block.

use std::collections::HashMap;

use consort_expr::Bound;
use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Both, Kernel, Launch};
use consort_sdk::ranks::Team;
use consort_sdk::search::{self, Boxes, Search};
use consort_sdk::{Buffer, ElementType, Host, Result};

use super::physics::{Physics, Reach};
use super::{Device, Job, OBSERVED, Outcome};
use crate::params::{Law, Method};

const THREADS: usize = 128;
/// Lists have packs of four entries. Beyond the most, searching the boxes is as quick.
const FIRST_PACKS: usize = 6;
const MOST_PACKS: usize = 40;
/// A batch moves at most about this many cells, so that a request to stop is soon heard.
const CELLS_PER_BATCH: usize = 1 << 28;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Control {
    halted: u32,
    loose: u32,
    overfull_warps: u32,
    escaped: u32,
    fault: u64,
    capped: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Values {
    each: u64,
    all: Both,
}

/// The kernels' `Step`. Each `u64` is an address, or zero for what is not used.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Step {
    boxes: Boxes,
    physics: Physics,
    reach: Reach,
    values: [Values; 5],
    points: [u64; 2],
    starts: u64,
    order: u64,
    groups: u64,
    types: u64,
    ids: u64,
    affinity: u64,
    movable: u64,
    drift: u64,
    jump: u64,
    last_moves: [u64; 2],
    displacement: u64,
    observed: u64,
    control: u64,
    loose: u64,
    anchors: u64,
    headers: u64,
    entries: u64,
    sums: u64,
    touched: u64,
    moved: [u64; 2],
    count: u32,
    stage: u32,
    giants: u32,
    loose_limit: u32,
    list_packs: u32,
    may_skip: u32,
    is_plain: u32,
    padding: u32,
}

struct Kernels {
    release_giants: Kernel,
    build_lists: Kernel,
    loose_forces: Kernel,
    locate_tags: Kernel,
    bond_forces: Kernel,
    step_cells: Kernel,
    /// The bytes of a script's law's `Arguments`.
    arguments: Vec<u8>,
}

pub struct Gpu {
    host: Host,
    search: Search,
    /// The other copy of the points, or when observing the sorted one.
    spare: Buffer<u8>,
    spare_moves: Buffer<u8>,
    affinity: Buffer<f64>,
    control: Buffer<Control>,
    loose: Buffer<u32>,
    anchors: Buffer<u32>,
    headers: Buffer<u32>,
    entries: Buffer<u64>,
    /// Forces that are sent to a cell, and whether any wait for a warp. Both are zero between stages.
    sums: Buffer<u64>,
    touched: Buffer<u8>,
    moved: [Buffer<u8>; 2],
    reach: Reach,
    giants: usize,
    loose_limit: usize,
    packs: usize,
    /// The stages since the control block was cleared, and the capped moves that it had counted.
    stage: usize,
    capped: u64,
    /// The stages for which the last lists held.
    lifetime: usize,
    /// By the source's own part.
    modules: HashMap<String, consort_sdk::gpu::Module>,
}

impl Gpu {
    pub fn new(host: &Host) -> Result<Self> {
        let (bytes, words) = (|| host.buffer("", 0), || host.buffer("", 0));
        Ok(Self {
            host: host.clone(),
            search: Search::new(host, true)?,
            spare: bytes()?,
            spare_moves: bytes()?,
            affinity: host.buffer("", 0)?,
            control: host.buffer("the mechanics' control block", 1)?,
            loose: words()?,
            anchors: words()?,
            headers: words()?,
            entries: host.buffer("", 0)?,
            sums: host.buffer("", 0)?,
            touched: bytes()?,
            moved: [bytes()?, bytes()?],
            reach: Reach::zeroed(),
            giants: 0,
            loose_limit: 0,
            packs: FIRST_PACKS,
            stage: 0,
            capped: 0,
            lifetime: 1,
            modules: HashMap::new(),
        })
    }

    fn kernels(&mut self, job: &Job, observes: bool) -> Result<Kernels> {
        let (real, custom) = (job.all.real, job.custom()?);
        let law = |bound: &Bound| bound.variant(job.all.count).pair_source(&bound.program, real);
        let own = (custom.as_ref().map(law).unwrap_or_default())
            .define("LAW", job.setting.law as u32)
            .define("PERIODIC", job.all.space.periods() != [0.0; 3])
            .define("VARIES", job.varies())
            .define("OBSERVES", observes)
            .define("THREADS", THREADS)
            .define("RESIDENT_BLOCKS", if real == ElementType::F32 { 10 } else { 6 });
        if !self.modules.contains_key(own.text()) {
            let source = (search::source(real).append(&own))
                .file("cells/pairs.cuh", include_str!("../../../../kernels/cells/pairs.cuh"))
                .file("cells/lists.cuh", include_str!("../../../../kernels/cells/lists.cuh"))
                .file("cells/apart.cuh", include_str!("../../../../kernels/cells/apart.cuh"))
                .file("cells/step.cu", include_str!("../../../../kernels/cells/step.cu"));
            self.modules.insert(own.text().to_owned(), self.host.compile("cells/step", &source)?);
        }
        let kernel = |name| self.modules[own.text()].kernel(name);
        Ok(Kernels {
            release_giants: kernel("release_giants")?,
            build_lists: kernel("build_lists")?,
            loose_forces: kernel("loose_forces")?,
            locate_tags: kernel("locate_tags")?,
            bond_forces: kernel("bond_forces")?,
            step_cells: kernel("step_cells")?,
            arguments: custom.map_or(vec![0; 8], |bound| bound.arguments(job.all.count)),
        })
    }

    fn clear_control(&mut self) -> Result<()> {
        (self.stage, self.capped) = (0, 0);
        self.host.clear(&mut self.control)
    }

    /// The kernels' arguments, with all that they point to in place on the device.
    fn step(&mut self, job: &mut Job, observes: bool) -> Result<Step> {
        let (count, has_law) = (job.all.count, job.setting.law != Law::None);
        let (warps, mut step) = (count.div_ceil(32), Step::zeroed());
        let values = ["repulsion", "adhesion", "adhesion_range", "mass", "adherence"]
            .map(|name| (name, job.source(name)));
        let (real, all) = (job.all.real, &mut *job.all);
        let read = |name: &str| all.column(name).values.as_ref().map_or(Ok(0), Buffer::address_to_read);
        for (own, (name, uniform)) in step.values.iter_mut().zip(values) {
            *own = Values {
                each: if uniform.is_none() { read(name)? } else { 0 },
                all: uniform.unwrap_or(0.0).into(),
            };
        }
        (step.ids, step.groups, step.movable) = (read("id")?, read("replicate")?, read("movable")?);
        step.drift = if job.drives.drift { read("own drift")? } else { 0 };
        step.jump = if job.drives.jump { read("own jump")? } else { 0 };
        if !job.setting.affinity.is_empty() {
            if self.affinity.read()? != job.setting.affinity {
                self.affinity = self.host.buffer_from("affinities", &job.setting.affinity)?;
            }
            (step.types, step.affinity) = (read("type")?, self.affinity.address_to_read()?);
        }
        if has_law || observes || !job.bonds.links.is_empty() {
            self.sums.make_room(
                "the cells' summed forces",
                count * if observes { OBSERVED } else { 3 } * all.real.bytes() / 4,
            )?;
            self.touched.make_room("a flag for each warp", warps)?;
            (step.sums, step.touched) = (self.sums.address_to_update()?, self.touched.address_to_update()?);
        }
        self.spare.make_room("the cells' next positions", (count + 1) * all.point_bytes())?;
        step.points = [all.points.address_to_read()?, self.spare.address_to_update()?];
        if has_law {
            self.loose.make_room("the loose cells", self.loose_limit)?;
            (step.starts, step.loose) =
                (self.search.starts.address_to_read()?, self.loose.address_to_update()?);
        }
        if !observes {
            all.points.address_to_update()?;
            if let Some(moves) = &mut all.column_mut("last move").values {
                self.spare_moves.make_room("the cells' last moves", 3 * count * real.bytes())?;
                step.last_moves = [moves.address_to_update()?, self.spare_moves.address_to_update()?];
            }
            step.displacement =
                all.column_mut("displacement").values.as_mut().map_or(Ok(0), Buffer::address_to_update)?;
        }
        if has_law && !observes {
            self.anchors.make_room("where the cells were sorted", 32 * warps)?;
            self.headers.make_room("the lists' headers", 32 * warps)?;
            (step.anchors, step.headers) =
                (self.anchors.address_to_update()?, self.headers.address_to_update()?);
            step.entries = self.entries.address_to_update()?;
            for (address, moved) in step.moved.iter_mut().zip(&mut self.moved) {
                *address = moved
                    .make_room("a flag for each warp", warps)
                    .and_then(|()| moved.address_to_update())?;
            }
        }
        Ok(Step {
            boxes: if has_law { self.search.boxes } else { job.bare_boxes() },
            physics: job.physics,
            reach: self.reach,
            control: self.control.address_to_update()?,
            count: count as u32,
            giants: self.giants as u32,
            loose_limit: self.loose_limit as u32,
            list_packs: self.packs as u32,
            is_plain: ([step.movable, step.drift, step.jump, step.last_moves[0], step.displacement]
                == [0; 5])
                .into(),
            ..step
        })
    }

    /// Queues the forces of loose cells and of bonds, and then the stage itself.
    fn stage(
        &mut self,
        job: &mut Job,
        kernels: &Kernels,
        step: &Step,
        kept: u64,
        has_loose: bool,
    ) -> Result<()> {
        let (count, bonds) = (job.all.count, &mut *job.bonds);
        let common = || [Arg::value(step), Arg::bytes(&kernels.arguments)];
        if has_loose && job.setting.law != Law::None {
            kernels.loose_forces.launch(Launch::blocks(self.loose_limit.clamp(16, 1056), 128), &common())?;
        }
        if let Some(tags) = job.all.column("bond tag").values.as_ref().filter(|_| !bonds.links.is_empty()) {
            if bonds.located_at.replace(job.all.changes.slots) != Some(job.all.changes.slots) {
                self.host.clear(&mut bonds.slots)?;
                let arguments = [Arg::read(tags), Arg::value(&step.count), Arg::update(&mut bonds.slots)];
                kernels.locate_tags.launch(Launch::threads(count), &arguments)?;
            }
            let links = bonds.links.len() as u32;
            kernels.bond_forces.launch(
                Launch::threads(links as usize),
                &[
                    Arg::value(step),
                    Arg::value(&kept),
                    Arg::read(&bonds.slots),
                    Arg::update(&mut bonds.links),
                    Arg::value(&links),
                ],
            )?;
        }
        kernels.step_cells.launch(Launch::blocks(count.div_ceil(THREADS), THREADS as u32), &common())
    }

    fn release_giants(&self, kernels: &Kernels, step: &Step) -> Result<()> {
        kernels.release_giants.launch(
            Launch::threads(if self.giants > 0 { step.count as usize } else { 0 }),
            &[Arg::value(step)],
        )
    }
}

impl Device for Gpu {
    fn rebuild(&mut self, job: &mut Job, reach: Reach, giants: usize) -> Result<()> {
        let count = job.all.count;
        self.search.run(&job.all.for_search(), reach.radius(&job.physics), &mut self.spare)?;
        job.all.reorder(&mut self.search.order, &mut self.spare)?;
        // Loose cells are tested against each other, which must stay cheap beside a step.
        // A stray might go where there are no ghosts.
        let strays = if job.all.ranks.is_alone() { count.isqrt().clamp(4, 8192) } else { 0 };
        (self.reach, self.giants, self.loose_limit) = (reach, giants, giants + strays);
        self.packs = if job.setting.method == Method::Lists { self.packs } else { 0 };
        let size = count.next_multiple_of(32) * self.packs;
        if self.entries.len() < size {
            self.entries = self.host.buffer("", 0)?;
            let wanted =
                size + if self.anchors.len() < count && !self.anchors.is_empty() { size / 4 } else { 0 };
            match self
                .host
                .buffer("the lists of neighbours", wanted)
                .and_then(|own| own.address_to_read().map(|_| own))
            {
                Ok(entries) => self.entries = entries,
                Err(_) => self.packs = 0,
            }
        }
        self.clear_control()?;
        let (kernels, step) = (self.kernels(job, false)?, self.step(job, false)?);
        self.release_giants(&kernels, &step)?;
        let shared_bytes = ((4 * self.packs + 6) * THREADS * 2) as u32;
        kernels.build_lists.launch(
            Launch { shared_bytes, ..Launch::blocks(count.div_ceil(THREADS), THREADS as u32) },
            &[Arg::value(&step)],
        )
    }

    fn run(&mut self, job: &mut Job, most: usize) -> Result<Outcome> {
        let (kernels, mut step, has_law) =
            (self.kernels(job, false)?, self.step(job, false)?, job.setting.law != Law::None);
        // As many as the last lists lasted, and then a few at a time.
        let likely = if has_law {
            self.lifetime.saturating_sub(self.stage).max(self.stage / 4).max(1)
        } else {
            usize::MAX
        };
        let (batch, jump) =
            (most.min(likely).min((CELLS_PER_BATCH / job.all.count).clamp(1, 512)), step.jump);
        for n in 0..batch {
            (step.physics, step.stage) = (job.stage(n), (self.stage + n) as u32);
            step.jump = if job.jumps_in(n) { jump } else { 0 };
            step.may_skip = (job.may_skip || (job.skips && n > 0)).into();
            self.stage(job, &kernels, &step, step.points[0], step.stage > 0 || self.giants > 0)?;
            [&mut step.points, &mut step.last_moves, &mut step.moved]
                .into_iter()
                .for_each(|both| both.swap(0, 1));
        }
        let control = self.control.peek(0)?;
        let (is_halted, fault) = (control.halted != 0, (control.fault != 0).then_some(!control.fault));
        let stages = if is_halted {
            control.halted as usize - self.stage - usize::from(fault.is_some())
        } else {
            batch
        };
        if stages % 2 == 1 {
            job.accept_stage(&mut self.spare, &mut self.spare_moves);
            self.moved.swap(0, 1);
        }
        self.stage += stages;
        let capped = control.capped - std::mem::replace(&mut self.capped, control.capped);
        let longer = (self.packs + self.packs / 3).min(MOST_PACKS);
        let outgrows = control.overfull_warps as usize > job.all.count / 32 / 64
            && longer > self.packs
            && self.packs > 0;
        let is_stale = is_halted || outgrows || self.stage > 1 << 30;
        if outgrows {
            (self.packs, self.lifetime) = (longer, 1);
        } else if is_stale {
            self.lifetime = self.stage + self.stage / 8;
        }
        if is_stale && !has_law {
            self.clear_control()?;
        }
        Ok(Outcome { stages, capped, is_stale, has_escapes: control.escaped != 0, fault })
    }

    fn observe(
        &mut self,
        job: &mut Job,
        reach: Reach,
        giants: usize,
        rows: &mut Buffer<u8>,
    ) -> Result<Option<u64>> {
        (self.reach, self.giants, self.loose_limit) = (reach, giants, giants.max(1));
        self.search.run(&job.all.for_search(), reach.radius(&job.physics).max(1e-6), &mut self.spare)?;
        self.clear_control()?;
        let (kernels, mut step) = (self.kernels(job, true)?, self.step(job, true)?);
        let [kept, sorted] = step.points;
        (step.points, step.order, step.observed) =
            ([sorted, 0], self.search.order.address_to_read()?, rows.address_to_update()?);
        self.release_giants(&kernels, &step)?;
        self.stage(job, &kernels, &step, kept, giants > 0)?;
        self.control.peek(0).map(|control| (control.fault != 0).then_some(!control.fault))
    }
}

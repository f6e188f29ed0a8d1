//! Chooses how a GPU holds the molecules, and queues batches of steps. A batch that runs out of room is done again
//! from the molecules that the last one left, with more.

use std::time::Instant;

use consort_sdk::bytemuck::{Pod, Zeroable, cast_slice};
use consort_sdk::gpu::{Arg, Graph, Kernel, Launch, Source};
use consort_sdk::ranks::{Parcel, Team};
use consort_sdk::{Buffer, Host, Result};

use super::code::{is_few, network_code};
use super::params::Layout;
use super::site::Fault;
use super::tables::{CERTAIN, Tables, WORD_BOUND};
use super::{Held, Job, Molecule, Stepper};

const BLOCK: usize = 256;
/// The buffers take turns in twos and the counters in threes.
const PHASES: u64 = 6;
const STEPS_PER_GRAPH: u64 = 8 * PHASES;
const BATCH_SECONDS: f64 = 0.15;
/// The words of the kernels' `Control`, which come before the tallies.
const CONTROL: usize = 8;
/// Its faults.
const NO_ROOM: u64 = 1;
const NO_ARENA: u64 = 2;
const NO_MAIL_ROOM: u64 = 3;
const RUNS_AWAY: u64 = 4;
/// The word that counts migrants.
const MIGRATED: usize = 7;
/// A packed site's bound is straight-line code, for up to so many.
const MOST_PACKED_RULES: usize = 64;
/// While its heads stay in the cache, a list is faster than slots.
const MOST_IN_LIST: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
struct Plan {
    layout: Layout,
    /// The bits of a site's word, and of a species' field in that.
    width: usize,
    field: usize,
    /// The 16 bytes of words that a thread reads: more where few are occupied.
    loads: usize,
}

impl Plan {
    /// The sites of one block.
    fn span(&self) -> usize {
        self.loads * BLOCK * 128 / self.width
    }
}

/// The twin of the kernels' own.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Model {
    key: [[u32; 2]; 10],
    step: f64,
    capacity: u32,
    arena_room: u32,
    max_events: u32,
    inlet_count: u32,
    sites: [u32; 4],
    outbox: u64,
    mail_room: u64,
    types: u64,
    potentials: u64,
    tables: [u64; 12],
    control: u64,
    arena: u64,
    store: [u64; 6],
}

struct Kernels {
    begin: Kernel,
    scatter: Kernel,
    feed: Kernel,
    step: Kernel,
    arrive: Kernel,
    collect: Kernel,
}

pub struct Gpu {
    wanted: Layout,
    plan: Option<Plan>,
    /// The molecules that the plan was made for, and the fewest bits that a field has proved to need.
    planned_for: usize,
    fewest_bits: usize,
    source: String,
    kernels: Option<Kernels>,
    tables: Vec<Buffer<u8>>,
    /// Two each of the sites' words, their slots and the list.
    store: Vec<Buffer<u8>>,
    capacity: usize,
    arena: Buffer<u64>,
    control: Buffer<u64>,
    /// The molecules that leave for other ranks and that come from them, with room for so many each way on every rank.
    mail: [Buffer<u64>; 2],
    mail_room: usize,
    /// Where a batch's molecules go until it has proved sound.
    spare: Held,
    graphs: Vec<Graph>,
    batch: u64,
}

/// Each block adds to one of so many copies of a short list of tallies.
fn tally_copies(tables: &Tables) -> usize {
    if tables.tally_count() <= 256 { 32 } else { 1 }
}

impl Gpu {
    pub fn new(host: &Host, wanted: Layout) -> Result<Self> {
        let (plan, planned_for, fewest_bits, source, kernels, tables, store, capacity) = Default::default();
        let (arena, control, spare) =
            (host.buffer("the crowded sites", 1 << 12)?, host.buffer("", 0)?, Held::new(host)?);
        let graphs = (0..PHASES).map(|_| host.graph()).collect();
        Ok(Self {
            wanted,
            plan,
            planned_for,
            fewest_bits,
            source,
            kernels,
            tables,
            store,
            capacity,
            arena,
            control,
            mail: [host.buffer("", 0)?, host.buffer("", 0)?],
            mail_room: 63,
            spare,
            graphs,
            batch: STEPS_PER_GRAPH,
        })
    }

    fn choose(&self, tables: &Tables, molecules: &[Molecule]) -> Plan {
        let (sites, count, kinds) = (tables.sites.len(), molecules.len(), tables.traits.len().max(1));
        let peak = molecules.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
        let bits = self.fewest_bits.max((2 * peak + 8).ilog2() as usize + 1);
        let width = [16, 32, 64]
            .into_iter()
            .find(|width| (width / kinds).min(31) >= bits && tables.rules.len() <= MOST_PACKED_RULES);
        // A molecule in a list costs as much as scanning some 3,500 bits.
        let is_sparse = |width: usize| 3500 * count < width * sites && count <= MOST_IN_LIST;
        let layout = match (self.wanted, width) {
            (Layout::Auto | Layout::Packed, Some(width))
                if self.wanted == Layout::Packed || !is_sparse(width) =>
            {
                let spans = sites.div_ceil(BLOCK * 128 / width);
                let loads = [4, 2]
                    .into_iter()
                    .find(|loads| spans >= 1024 * loads && count * loads <= 2 * BLOCK * spans)
                    .unwrap_or(1);
                return Plan { layout: Layout::Packed, width, field: (width / kinds).min(31), loads };
            }
            (Layout::Auto, _) if count.min(sites / 4) <= MOST_IN_LIST => Layout::List,
            (Layout::List, _) => Layout::List,
            _ => Layout::Slots,
        };
        Plan { layout, width: 32, field: 31, loads: 1 }
    }

    /// Whether the plan was made for about so many molecules.
    fn suits(&self, count: usize) -> bool {
        (self.planned_for.saturating_sub(512) / 2..=2 * self.planned_for + 512).contains(&count)
    }

    fn compile(&mut self, host: &Host, tables: &Tables, plan: Plan) -> Result<()> {
        let [nx, ny, nz] = tables.shape.counts;
        let source = Source::default()
            .define("BLOCK", format!("{BLOCK}u"))
            .define("COUNTS", format!("{nx}, {ny}, {nz}"))
            .define("FACE_GATES", tables.face_gates.map(|own| format!("{own}u")).join(", "))
            .define("LAYOUT", format!("{:?}", plan.layout).to_uppercase())
            .define("WORD", format!("u{}", plan.width))
            .define("FIELD", plan.field)
            .define("LOADS", plan.loads)
            .define("SPECIES", format!("{}u", tables.species))
            .define("KINDS", format!("{}u", tables.traits.len()))
            .define("TYPES", tables.types)
            .define("RULES", tables.rules.len())
            .define("FEW", u8::from(is_few(tables)))
            .define("TALLIES", tables.tally_count())
            .define("TALLY_COPIES", tally_copies(tables))
            .define("PARTITIONED", tables.sites.len() < tables.shape.sites())
            .define("DRIFTS", !tables.drifts.is_empty())
            .define("HAS_GATED_TYPES", tables.type_gates.iter().any(|&own| own != 0))
            .define("SINGLE_EVENT", tables.is_single_event)
            .file("rdme/math.cuh", include_str!("../../../../kernels/rdme/math.cuh"))
            .file("rdme/model.cuh", include_str!("../../../../kernels/rdme/model.cuh"))
            .file(
                "the network",
                &network_code(tables, plan.layout == Layout::Packed).expect("a string takes any text"),
            )
            .file("rdme/site.cuh", include_str!("../../../../kernels/rdme/site.cuh"))
            .file("rdme/step.cu", include_str!("../../../../kernels/rdme/step.cu"));
        if self.source != source.text() {
            let module = host.compile("rdme/step", &source)?;
            let [begin, scatter, feed, step, arrive, collect] =
                ["begin_batch", "scatter", "feed", "step", "arrive", "collect"]
                    .map(|name| module.kernel(name));
            (self.kernels, self.source) = (
                Some(Kernels {
                    begin: begin?,
                    scatter: scatter?,
                    feed: feed?,
                    step: step?,
                    arrive: arrive?,
                    collect: collect?,
                }),
                source.text().to_owned(),
            );
        }
        Ok(())
    }

    fn model(&mut self, job: &mut Job) -> Result<Model> {
        let address = |buffer: &Buffer<u8>| if buffer.is_empty() { Ok(0) } else { buffer.address_to_read() };
        let mut own = Model {
            key: crate::math::round_keys(job.key),
            step: job.tables.step,
            capacity: self.capacity as u32,
            arena_room: self.arena.len() as u32,
            max_events: job.tables.max_events,
            inlet_count: job.tables.inlets.len() as u32,
            sites: [
                job.tables.sites.start,
                job.tables.sites.len() as u32,
                job.tables.window.first,
                job.tables.window.count,
            ],
            outbox: if self.mail[0].is_empty() { 0 } else { self.mail[0].address_to_update()? },
            mail_room: self.mail_room as u64,
            types: address(job.types)?,
            potentials: if job.potentials.is_empty() { 0 } else { job.potentials.address_to_read()? },
            control: self.control.address_to_update()?,
            arena: self.arena.address_to_update()?,
            ..Model::zeroed()
        };
        own.tables
            .iter_mut()
            .zip(&self.tables)
            .try_for_each(|(own, buffer)| address(buffer).map(|found| *own = found))?;
        own.store
            .iter_mut()
            .zip(&mut self.store)
            .filter(|own| !own.1.is_empty())
            .try_for_each(|(own, buffer)| buffer.address_to_update().map(|found| *own = found))?;
        Ok(own)
    }

    /// The blocks that cover the sites, or that share out a list.
    fn launch(&self, plan: Plan, sites: usize) -> Launch {
        let listed = (self.planned_for + self.planned_for / 4).div_ceil(BLOCK).clamp(8, 1 << 14);
        Launch::blocks(
            if plan.layout == Layout::List { listed } else { sites.div_ceil(plan.span()) },
            BLOCK as u32,
        )
    }

    /// With other ranks, the spans that have the slab's outer planes go first, and what leaves them travels while the
    /// others are stepped. A list has no spans.
    fn queue_steps(&mut self, job: &Job, model: &Model, plan: Plan, count: u64) -> Result<()> {
        let (tables, first, slab) = (job.tables, *job.step, job.slab);
        let (launch, kernels) =
            (self.launch(plan, tables.sites.len()), self.kernels.as_ref().expect("it is loaded"));
        let begin = |step: u32, is_first: u32| {
            kernels.begin.launch(
                Launch::blocks(1, BLOCK as u32),
                &[Arg::value(model), Arg::value(&step), Arg::value(&is_first)],
            )
        };
        let turn = |offset: u64, [low, skipped]: [u32; 2]| {
            [offset as u32, ((first + offset) % PHASES) as u32, low, skipped]
        };
        let run = |kernel: &Kernel, launch: Launch, turn: [u32; 4]| match launch.blocks[0] {
            0 => Ok(()),
            _ => kernel.launch(launch, &[Arg::value(model), Arg::value(&turn)]),
        };
        let feed = |offset| run(&kernels.feed, Launch::threads(tables.inlets.len()), turn(offset, [0; 2]));
        begin(first as u32, 1)?;
        if slab.ranks.is_alone() {
            let step = |offset| feed(offset).and_then(|()| run(&kernels.step, launch, turn(offset, [0; 2])));
            for _ in 0..count / STEPS_PER_GRAPH {
                self.graphs[(first % PHASES) as usize].run(|| {
                    (0..STEPS_PER_GRAPH).try_for_each(step).and_then(|()| begin(STEPS_PER_GRAPH as u32, 0))
                })?;
            }
            return (0..count % STEPS_PER_GRAPH).try_for_each(step);
        }
        let (low, high) = (
            slab.plane.div_ceil(plan.span() as u32),
            (tables.sites.len() as u32 - slab.plane) / plan.span() as u32,
        );
        let inner = if plan.layout == Layout::List { 0 } else { high.saturating_sub(low) };
        let spans = |count: u32| Launch::blocks(count as usize, BLOCK as u32);
        let (bytes, [outbox, inbox]) = (8 * (self.mail_room + 1), &mut self.mail);
        let parcels =
            [0, 1].map(|side| Parcel { rank: slab.neighbours()[side], offset: side * bytes, bytes });
        let arrivals = Launch { blocks: [self.mail_room.div_ceil(BLOCK) as u32, 2, 1], ..spans(1) };
        (0..count).try_for_each(|offset| {
            feed(offset)?;
            run(&kernels.step, spans(launch.blocks[0] - inner), turn(offset, [low, inner]))?;
            slab.ranks.start_exchange(outbox, &parcels)?;
            run(&kernels.step, spans(inner), turn(offset, [0, low]))?;
            slab.ranks.finish_exchange(outbox, inbox, &parcels)?;
            kernels.arrive.launch(
                arrivals,
                &[Arg::value(model), Arg::value(&turn(offset, [0; 2])[1]), Arg::read(inbox)],
            )
        })
    }

    /// It gives false if there was no room on some rank, and then has made a note of what it needs.
    fn try_batch(&mut self, job: &mut Job, count: u64) -> Result<bool> {
        let (model, plan, tables, first) =
            (self.model(job)?, self.plan.expect("it is loaded"), job.tables, *job.step);
        self.queue_steps(job, &model, plan, count)?;
        let (mut words, mut tallies) = (vec![0; self.control.len()], vec![0; tables.tally_count()]);
        self.control.copy_out(0, &mut words)?;
        words[CONTROL..]
            .iter()
            .zip((0..tallies.len()).cycle())
            .for_each(|(count, place)| tallies[place] += count);
        let gained = tables.gains(&tallies).as_flattened().iter().sum::<i64>() + words[MIGRATED] as i64;
        let (fault, expected) = (words[0], job.held.count as i64 + gained);
        let (kind, room) = (fault >> 56, expected.clamp(0, job.limits.most_molecules as i64) as usize);
        if kind == 0 {
            self.spare.resize(room)?;
            let (phase, room) = (((first + count) % PHASES) as u32, room as u32);
            self.kernels.as_ref().expect("it is loaded").collect.launch(
                self.launch(Plan { loads: 1, ..plan }, tables.sites.len()),
                &[
                    Arg::value(&model),
                    Arg::value(&phase),
                    Arg::overwrite(&mut self.spare.buffer),
                    Arg::value(&room),
                ],
            )?;
        }
        // A carry from one packed field to the next loses molecules, which the tallies still have.
        let has_carried =
            plan.layout == Layout::Packed && kind == 0 && (self.control.peek(1)? as i64) < expected;
        match kind {
            NO_ROOM => job
                .limits
                .check(self.capacity / 2)
                .map(|()| self.capacity = (2 * self.capacity).min(u32::MAX as usize))?,
            NO_ARENA => self.arena = job.host.buffer("the crowded sites", 4 * self.arena.len())?,
            _ if has_carried => (self.fewest_bits, self.plan) = (plan.field + 1, None),
            _ => {}
        }
        // All ranks do the batch again if one must. A carry counts as a lack of room.
        let own = [if has_carried { NO_ROOM << 56 } else { fault }, expected as u64];
        let all = job.slab.ranks.join(vec![own])?;
        let fault = all.iter().map(|own| own[0]).filter(|&own| own > 0).min().unwrap_or(0);
        if all.iter().any(|own| own[0] >> 56 == NO_MAIL_ROOM) {
            self.mail_room = 2 * self.mail_room + 1;
        }
        match fault >> 56 {
            NO_ROOM | NO_ARENA | NO_MAIL_ROOM => {}
            0 => {
                job.limits.check(all.iter().map(|own| own[1] as usize).sum())?;
                std::mem::swap(job.held, &mut self.spare);
                job.tallies.iter_mut().zip(tallies).for_each(|(own, more)| *own += more);
                *job.step += count;
                return Ok(true);
            }
            // Single steps then find its time, and rule out a carry as its cause.
            _ if count > 1 => {}
            _ => {
                return Err(job.limits.fault(
                    Fault {
                        site: fault as u32,
                        reaction: (fault >> 32) as u32 & 0xff_ffff,
                        runs_away: fault >> 56 == RUNS_AWAY,
                    },
                    first,
                ));
            }
        }
        Ok(false)
    }
}

impl Stepper for Gpu {
    fn load(&mut self, job: &mut Job) -> Result<()> {
        let (host, tables, count) = (job.host, job.tables, job.held.count);
        let plan = match self.plan.filter(|_| self.suits(count)) {
            Some(plan) => plan,
            None => (self.choose(tables, job.held.sorted()?), self.planned_for = count).0,
        };
        self.plan = Some(plan);
        self.refresh(job)?;
        let sites = tables.sites.len().next_multiple_of(BLOCK * 8 * plan.loads);
        self.capacity = self
            .capacity
            .max(if plan.layout == Layout::List { count + count / 4 } else { count / 16 } + 4096);
        let sizes = [
            sites * plan.width / 8,
            if plan.layout == Layout::Slots { 16 * sites } else { 0 },
            if plan.layout == Layout::Packed { 0 } else { 16 * self.capacity },
        ];
        if !self.store.iter().map(Buffer::len).eq((0..6).map(|n| sizes[n / 2])) {
            self.store.clear();
            self.store = (0..6).map(|n| host.buffer("the molecules", sizes[n / 2])).collect::<Result<_>>()?;
        }
        self.store[..4].iter_mut().filter(|own| !own.is_empty()).try_for_each(|own| host.clear(own))?;
        if self.control.is_empty() {
            self.control =
                host.buffer("the tallies", CONTROL + tally_copies(tables) * tables.tally_count())?;
        }
        host.clear(&mut self.control)?;
        for own in self.mail.iter_mut().filter(|_| !job.slab.ranks.is_alone()) {
            if own.len() != 2 * (self.mail_room + 1) {
                *own = host.buffer("the molecules between ranks", 2 * (self.mail_room + 1))?;
            }
            host.clear(own)?;
        }
        let (model, phase) = (self.model(job)?, (*job.step % PHASES) as u32);
        let scatter = &self.kernels.as_ref().expect("it has just been compiled").scatter;
        if count > 0 {
            scatter.launch(
                Launch::threads(count),
                &[
                    Arg::value(&model),
                    Arg::value(&phase),
                    Arg::read(&job.held.buffer),
                    Arg::value(&(count as u32)),
                ],
            )?;
        }
        Ok(())
    }

    fn refresh(&mut self, job: &mut Job) -> Result<()> {
        let (tables, plan) = (job.tables, self.plan.expect("it is loaded"));
        let bound = |rule: &super::tables::Rule| {
            (if rule.term_counts[0] == 0 {
                CERTAIN
            } else {
                (rule.rate * tables.step * WORD_BOUND).min(CERTAIN)
            }) as f32
        };
        let bounds: Vec<_> = tables.rules.iter().map(bound).collect();
        let partners = tables.partners();
        let all: [&[u8]; 12] = [
            cast_slice(&tables.traits),
            cast_slice(&tables.drifts),
            cast_slice(&tables.chances),
            cast_slice(&tables.thresholds),
            cast_slice(&tables.type_gates),
            cast_slice(&tables.rules),
            cast_slice(&tables.terms),
            &tables.happens,
            cast_slice(&tables.values),
            cast_slice(&bounds),
            cast_slice(&tables.inlets),
            cast_slice(&partners),
        ];
        // Buffers that stay where they are keep the graphs good.
        for (place, bytes) in all.into_iter().enumerate() {
            match self.tables.get_mut(place) {
                Some(own) if own.len() == bytes.len() => own.overwrite()?.copy_from_slice(bytes),
                Some(own) => *own = job.host.buffer_from("the lattice's tables", bytes)?,
                None => self.tables.push(job.host.buffer_from("the lattice's tables", bytes)?),
            }
        }
        self.compile(job.host, tables, plan)
    }

    fn steps(&mut self, job: &mut Job, count: u64) -> Result<()> {
        let (count, began) = (count.min(self.batch), Instant::now());
        if !self.try_batch(job, count)? {
            self.batch = (count / 4).max(1);
            return self.load(job);
        } else if count == self.batch {
            let seconds = job.slab.ranks.merged(began.elapsed().as_secs_f64(), f64::max)?;
            let wanted = (count as f64 * (BATCH_SECONDS / seconds).clamp(0.5, 8.0)).ceil() as u64;
            self.batch =
                if wanted > STEPS_PER_GRAPH { wanted.next_multiple_of(STEPS_PER_GRAPH) } else { wanted };
        }
        if self.suits(job.held.count) { Ok(()) } else { self.load(job) }
    }

    /// Each batch has done so.
    fn collect(&mut self, _: &mut Job) -> Result<()> {
        Ok(())
    }

    fn layout(&self) -> &'static str {
        match self.plan.map_or(Layout::Auto, |own| own.layout) {
            Layout::Auto => "auto",
            Layout::Packed => "packed",
            Layout::Slots => "slots",
            Layout::List => "list",
        }
    }

    fn bytes(&self) -> usize {
        self.store.iter().chain(&self.tables).map(Buffer::bytes).sum::<usize>()
            + self.spare.buffer.bytes()
            + self.arena.bytes()
    }
}

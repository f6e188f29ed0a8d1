//! Runs a pass where its fields belong.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use consort_abi::{Handle, access};
use consort_expr::cpu::{self, Column};
use consort_expr::cuda::{self, Variant};
use consort_expr::{Domain, Layout, Node, Op, Program};
use consort_sdk::random::derive_key;
use consort_sdk::{ElementType, Error, Result};

use super::formula::Located;
use super::neighbours;
use super::partition::Gathered;
use super::prelude::Prelude;
use super::watch::Suspect;
use super::{Formula, Reading, Scratch, Source};
use crate::ranks::Team;
use crate::store::{Argument, Step};
use crate::{Elements, Member, Runtime};

pub(super) const THREADS: usize = 256;

/// The kernels that a program is put in front of.
const SINKS: [(&str, &str); 5] = [
    ("store", include_str!("../../../../kernels/host/store.cu")),
    ("extremes", include_str!("../../../../kernels/host/extremes.cu")),
    ("moment", include_str!("../../../../kernels/host/moment.cu")),
    ("tally", include_str!("../../../../kernels/host/tally.cu")),
    ("scatter", include_str!("../../../../kernels/host/scatter.cu")),
];

pub struct Pass {
    pub(super) program: Program,
    pub(super) suspect: Rc<Suspect>,
    slots: Vec<Option<Slot>>,
    uniforms: Vec<Reading>,
    /// The fields that it writes, each once.
    written: Vec<(Rc<Member>, Rc<str>)>,
    /// The reductions over neighbours that must come first, in order.
    pub(super) reductions: Vec<Rc<neighbours::Reduction>>,
    preludes: Vec<Rc<Prelude>>,
    suits_gpu: bool,
    kernels: RefCell<Vec<(Variant, &'static str, Handle)>>,
}

struct Slot {
    source: Source,
    is_far: bool,
    is_written: bool,
    /// Whether it must have the pass's own elements.
    is_local: bool,
    /// Takes the values that other elements read, where the pass also writes their buffer.
    copier: OnceCell<(Box<Pass>, Source)>,
    gathered: Option<Gathered>,
}

/// A pass at one moment.
pub(super) struct Bound<'a> {
    pub pass: &'a Pass,
    pub domain: Domain,
    pub on_gpu: bool,
    located: Vec<Option<Located>>,
    pub uniforms: Vec<f64>,
    pub key: u64,
}

impl Formula {
    /// `label` says in messages what made its stores.
    pub fn pass(&self, label: &str, outputs: &[Node]) -> Pass {
        let mut program = self.graph.program(&self.stores, outputs);
        program.ids = self.ids;
        let mut own = self.over.is_partitioned().then(|| self.clone());
        match own.as_mut().and_then(|own| own.split(&program)).zip(own) {
            Some((program, own)) => own.pass_of(label, program, true),
            None => self.pass_of(label, program, false),
        }
    }

    /// One that `is_split` runs on each rank's share, and any other on all elements.
    pub(super) fn pass_of(&self, label: &str, program: Program, is_split: bool) -> Pass {
        let slot = |(number, (source, is_far)): (usize, &(Source, bool))| {
            let is_local = |op| matches!(op, Op::Load(own, _) | Op::Other(own) if own == number);
            let (is_stored, is_loaded) = (program.writes(number), program.any(is_local));
            program.uses(number).then(|| Slot {
                source: source.clone(),
                is_far: *is_far,
                is_written: is_stored,
                is_local: is_stored || is_loaded,
                copier: OnceCell::new(),
                gathered: Gathered::of(source).filter(|_| *is_far || !is_split),
            })
        };
        let slots: Vec<_> = self.slots.iter().enumerate().map(slot).collect();
        let mut written: Vec<(Rc<Member>, Rc<str>)> = Vec::new();
        for slot in slots.iter().flatten().filter(|slot| slot.is_written) {
            if let Source::Field(member, name, _) = &slot.source
                && !written.iter().any(|(own, field)| Rc::ptr_eq(own, member) && field == name)
            {
                written.push((member.clone(), name.clone()));
            }
        }
        // An action may add or remove elements, so the engine hears of it last.
        written.sort_by_key(|(member, name)| {
            member.with_declaration(name, |field, _| field.action).unwrap_or(false)
        });
        let mut reductions: Vec<Rc<neighbours::Reduction>> = Vec::new();
        let reads = |scratch: &Rc<Scratch>| {
            slots
                .iter()
                .flatten()
                .any(|slot| matches!(&slot.source, Source::Scratch(own, _) if Rc::ptr_eq(own, scratch)))
        };
        let preludes = self.preludes.iter().filter(|own| own.outputs.iter().any(reads)).cloned().collect();
        for reduction in self
            .reductions
            .iter()
            .filter(|own| reads(&own.totals))
            .flat_map(|own| own.needs.iter().chain([own]))
        {
            if !reductions.iter().any(|known| Rc::ptr_eq(known, reduction)) {
                reductions.push(reduction.clone());
            }
        }
        let suspect = Rc::new(Suspect {
            label: label.to_owned(),
            over: self.over.clone(),
            stores: self.blame.clone(),
            is_split,
        });
        let suits_gpu = self.members().iter().any(|member| member.suits_gpu());
        Pass {
            program,
            suspect,
            slots,
            uniforms: self.uniforms.clone(),
            written,
            reductions,
            preludes,
            suits_gpu,
            kernels: RefCell::default(),
        }
    }
}

impl Pass {
    pub(super) fn runtime(&self) -> &Runtime {
        &self.suspect.over.member.runtime
    }

    pub(crate) fn runs_on_gpu(&self) -> bool {
        self.suits_gpu && self.runtime().has_gpu()
    }

    /// Makes its stores. On a GPU a refused one shows later: see [`Runtime::settle`].
    pub fn run(&self) -> Result<()> {
        self.run_bound(&self.bind()?)
    }

    /// The same, unless all that it reads is as it was when it last ran with this `memory`.
    pub(super) fn run_if_changed(&self, memory: &RefCell<Vec<u64>>) -> Result<()> {
        let (bound, mut seen) = (self.bind()?, Vec::new());
        for (located, access) in bound.accesses().flatten() {
            let [buffer, version] = self.runtime().store().version(located.buffer)?;
            seen.extend([buffer, located.offset as u64, if access == access::READ { version } else { 0 }]);
        }
        seen.extend(bound.uniforms.iter().map(|own| own.to_bits()));
        if self.runtime().ranks.any(memory.take() != seen)? {
            self.run_bound(&bound)?;
        }
        memory.replace(seen);
        Ok(())
    }

    fn run_bound(&self, bound: &Bound) -> Result<()> {
        let mut refused = Ok(());
        if bound.on_gpu {
            let blocks = bound.domain.size().div_ceil(THREADS * cuda::elements_per_thread(&self.program));
            let watch = self
                .runtime()
                .watch_launch(&self.suspect, self.program.stores.iter().any(|store| store.checked))?;
            bound.launch("store", blocks, vec![Argument::value(watch)])?;
        } else if let Some(misfit) = bound.on_cpu(|pass| pass.store())? {
            refused = Err(self.suspect.explain(misfit, self.suspect.moment()));
        }
        for (slot, whole) in
            self.slots.iter().zip(&bound.located).filter_map(|(slot, own)| slot.as_ref().zip(*own))
        {
            slot.gathered
                .iter()
                .filter(|_| slot.is_written)
                .try_for_each(|own| own.keep(whole, slot.source.locate()?))?;
        }
        // All that was written must reach its engine, even after a refusal.
        self.written.iter().map(|(member, name)| member.absorb(name)).fold(refused, Result::and)
    }

    pub(super) fn bind(&self) -> Result<Bound<'_>> {
        self.preludes.iter().try_for_each(|prelude| (prelude.work)())?;
        self.reductions.iter().try_for_each(|reduction| reduction.run())?;
        let (over, uniforms) =
            (&self.suspect.over, self.uniforms.iter().map(|reading| reading()).collect::<Result<_>>()?);
        let (domain, key) = (
            if self.suspect.is_split { over.own_domain() } else { over.domain() }?,
            derive_key(self.runtime().seed, over.member.clock.get().0 as u128),
        );
        let mut located = self
            .slots
            .iter()
            .map(|slot| slot.as_ref().map(Slot::locate).transpose())
            .collect::<Result<Vec<_>>>()?;
        // What it writes may have been lent to what it reads.
        for (slot, located) in
            self.slots.iter().zip(&located).filter_map(|(slot, own)| slot.as_ref().zip(*own))
        {
            if slot.is_written {
                self.runtime().store().holder(located.buffer, access::UPDATE)?;
            }
        }
        for number in 0..located.len() {
            let Some((slot, Located { buffer, layout, .. })) =
                self.slots[number].as_ref().zip(located[number])
            else {
                continue;
            };
            if slot.is_local && layout.counts != domain.counts {
                let (name, own, size) = (slot.source.name(), layout.size(), domain.size());
                return Err(Error::input(format!(
                    "{name} has {own} elements, and does not match the {size} of {}",
                    over.member.name
                )));
            } else if slot.is_written
                && (0..3).any(|axis| layout.counts[axis] > 1 && layout.strides[axis] == 0)
            {
                return Err(Error::input(format!(
                    "{} has one value for all its elements",
                    slot.source.name()
                )));
            } else if slot.is_far && self.is_written(&located, buffer) {
                located[number] = Some(slot.copy(layout.element)?);
            }
        }
        Ok(Bound { pass: self, domain, on_gpu: self.runs_on_gpu(), located, uniforms, key })
    }

    fn is_written(&self, located: &[Option<Located>], buffer: Handle) -> bool {
        let mut slots =
            self.slots.iter().zip(located).filter_map(|(slot, located)| slot.as_ref().zip(*located));
        slots.any(|(slot, located)| slot.is_written && located.buffer == buffer)
    }
}

impl Slot {
    fn locate(&self) -> Result<Located> {
        let own = self.source.locate()?;
        self.gathered.as_ref().map_or(Ok(own), |gathered| gathered.fetch(own))
    }

    fn copy(&self, element: ElementType) -> Result<Located> {
        if self.copier.get().is_none() {
            let Source::Field(member, name, _) = &self.source else {
                return Err(Error::failed("a pass reads scratch memory that it writes"));
            };
            let elements = Elements::of(member, name)?;
            let element = if element == ElementType::F32 { element } else { ElementType::F64 };
            let (mut formula, copy) = (
                Formula::new(&elements),
                Scratch::on(&elements, "a field's former values", element, 1).sources(),
            );
            let value = formula.load(&self.source, [0; 3])?;
            formula.store_all(&copy, &[value])?;
            self.copier.get_or_init(|| (Box::new(formula.pass("a copy", &[])), copy[0].clone()));
        }
        let (copier, copy) = self.copier.get().expect("it was just made");
        copier.run().and_then(|()| copy.locate())
    }
}

impl Bound<'_> {
    fn accesses(&self) -> impl Iterator<Item = Option<(Located, u32)>> {
        let access = |slot: &Slot| if slot.is_written { access::UPDATE } else { access::READ };
        self.located
            .iter()
            .zip(&self.pass.slots)
            .map(move |(located, slot)| located.zip(slot.as_ref().map(access)))
    }

    /// Whether the host already has all that it reads.
    pub fn is_on_host(&self) -> bool {
        self.located
            .iter()
            .flatten()
            .all(|located| self.pass.runtime().store().is_on_device(located.buffer).is_ok_and(|only| !only))
    }

    pub fn on_cpu<T>(&self, work: impl FnOnce(&cpu::Pass) -> T) -> Result<T> {
        let mut store = self.pass.runtime().store();
        // Every copy is brought up to date first, and each buffer is then borrowed once.
        let mut starts: Vec<(Handle, *mut u8)> = Vec::new();
        for (located, _) in self.accesses().flatten() {
            if starts.iter().all(|&(buffer, _)| buffer != located.buffer) {
                let access = if self.pass.is_written(&self.located, located.buffer) {
                    access::UPDATE
                } else {
                    access::READ
                };
                starts.push((located.buffer, store.on_host(located.buffer, access)?.as_mut_ptr()));
            }
        }
        let column = |Located { buffer, offset, layout }: Located| {
            let &(_, start) = starts.iter().find(|(own, _)| *own == buffer)?;
            // SAFETY: the view was checked against its buffer, which the borrowed store keeps. `bind`
            // gave far reads of written buffers a copy, and refused to write values that elements share.
            Some(unsafe {
                Column::new(
                    start.add(offset * layout.element.bytes()),
                    layout,
                    !self.pass.is_written(&self.located, buffer),
                )
            })
        };
        let columns: Vec<_> = self.located.iter().map(|located| located.and_then(column)).collect();
        Ok(work(&cpu::Pass {
            program: &self.pass.program,
            domain: self.domain,
            columns: &columns,
            uniforms: &self.uniforms,
            key: self.key,
        }))
    }

    /// Each slot's first value, brought up to date on the pass's device, and its layout.
    pub fn addresses(&self) -> Result<Vec<Option<(u64, Layout)>>> {
        let mut store = self.pass.runtime().store();
        let mut address = |(Located { buffer, offset, layout }, access)| {
            let start = match self.on_gpu {
                true => store.on_device(buffer, access)?,
                false => store.on_host(buffer, access)?.as_mut_ptr().expose_provenance() as u64,
            };
            Ok((start + (offset * layout.element.bytes()) as u64, layout))
        };
        self.accesses().map(|slot| slot.map(&mut address).transpose()).collect()
    }

    /// Queues one of the [`SINKS`], whose own arguments are `extra`.
    pub fn launch(&self, sink: &'static str, blocks: usize, extra: Vec<Argument>) -> Result<()> {
        let (runtime, layouts) =
            (self.pass.runtime(), self.located.iter().map(|located| located.map(|located| located.layout)));
        let variant = Variant::new(&self.domain, layouts, self.uniforms.len());
        let known = self
            .pass
            .kernels
            .borrow()
            .iter()
            .find(|(own, name, _)| *own == variant && *name == sink)
            .map(|entry| entry.2);
        let kernel = match known {
            Some(kernel) => kernel,
            None => {
                let (name, (_, text)) = (
                    format!("host/{sink}"),
                    SINKS.iter().find(|(own, _)| *own == sink).expect("it is one of ours"),
                );
                let source = variant.source(&self.pass.program).file(&format!("{name}.cu"), text);
                let module = runtime.timed("kernels", || runtime.store().compile(&name, source.text()))?;
                let kernel = runtime.store().kernel(module, sink)?;
                self.pass.kernels.borrow_mut().push((variant, sink, kernel));
                kernel
            }
        };
        let slots = self.addresses()?;
        let own = Argument::Bytes(
            cuda::arguments(&self.domain, self.key, slots.into_iter(), &self.uniforms).into(),
        );
        let (blocks, arguments) =
            ([u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1], std::iter::once(own).chain(extra).collect());
        runtime.store().submit(Step::Launch {
            kernel,
            blocks,
            threads: [THREADS as u32, 1, 1],
            shared_bytes: 0,
            arguments,
        })
    }
}

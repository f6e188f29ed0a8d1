//! Kernels and graphs, queued with the copies that their buffers need.

use std::cell::Cell;
use std::rc::Rc;

use bytemuck::{Pod, bytes_of};
use consort_abi::{Handle, access};
use consort_sdk::{Error, Result};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Owner, Store, no_device};
use crate::device::{Address, Arguments, Id, Module, Operation};

#[derive(PartialEq)]
pub enum Argument {
    Buffer(Handle, u32),
    Bytes(SmallVec<[u8; 16]>),
}

impl Argument {
    pub fn value(value: impl Pod) -> Self {
        Self::Bytes(bytes_of(&value).into())
    }
}

/// Work on buffers, before they have addresses.
#[derive(PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly all are launches, which should not allocate")]
pub enum Step {
    Clear(Handle),
    Launch {
        kernel: Handle,
        blocks: [u32; 3],
        threads: [u32; 3],
        shared_bytes: u32,
        arguments: SmallVec<[Argument; 6]>,
    },
}

struct Kernel {
    name: String,
    function: Id,
    parameter_sizes: Vec<usize>,
    /// Its module's name, until its first launch is logged. `tools/sanitize` reads that.
    unlaunched: Cell<Option<String>>,
}

struct Graph {
    owner: Owner,
    id: Id,
    steps: Vec<Step>,
    /// Each buffer that it uses, and the sum of what it does with it.
    uses: Rc<[(Handle, u32)]>,
}

#[derive(Default)]
pub struct Work {
    modules: HashMap<Handle, (String, Module)>,
    kernels: HashMap<Handle, Kernel>,
    /// Asking again for a module or a kernel costs only a look-up.
    by_source: HashMap<String, Handle>,
    by_name: HashMap<(Handle, String), Handle>,
    graphs: HashMap<Handle, Graph>,
    recording: Option<Vec<Step>>,
}

impl Work {
    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub fn graphs_of(&self, owner: Owner) -> impl Iterator<Item = Handle> {
        self.graphs.iter().filter(move |(_, graph)| graph.owner == owner).map(|(&handle, _)| handle)
    }
}

impl Step {
    fn uses(&self) -> impl Iterator<Item = (Handle, u32)> {
        let buffer = |argument: &Argument| {
            if let Argument::Buffer(handle, access) = *argument { Some((handle, access)) } else { None }
        };
        let (cleared, arguments) = match self {
            Self::Clear(handle) => (Some((*handle, access::OVERWRITE)), &[][..]),
            Self::Launch { arguments, .. } => (None, &arguments[..]),
        };
        cleared.into_iter().chain(arguments.iter().filter_map(buffer))
    }
}

fn stale(what: &str) -> Error {
    Error::failed(format!("an engine used a {what} that does not exist"))
}

impl Store {
    pub fn compile(&mut self, name: &str, source: &str) -> Result<Handle> {
        if let Some(&handle) = self.work.by_source.get(source) {
            return Ok(handle);
        }
        let (module, handle) = (self.device()?.compile(name, source)?, self.new_handle());
        self.work.modules.insert(handle, (name.to_owned(), module));
        self.work.by_source.insert(source.to_owned(), handle);
        Ok(handle)
    }

    pub fn kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let key = (module, name.to_owned());
        if let Some(&handle) = self.work.by_name.get(&key) {
            return Ok(handle);
        }
        let (file, module) = self.work.modules.get(&module).ok_or_else(|| stale("module"))?;
        let unlaunched = Cell::new(Some(file.clone()));
        let signature = module.signatures.iter().find(|(own, _)| own == name);
        let (_, parameter_sizes) =
            signature.cloned().ok_or_else(|| Error::failed(format!("the module has no kernel `{name}`")))?;
        let (function, handle) = (self.device()?.function(module.id, name)?, self.new_handle());
        self.work.by_name.insert(key, handle);
        self.work
            .kernels
            .insert(handle, Kernel { name: name.to_owned(), function, parameter_sizes, unlaunched });
        Ok(handle)
    }

    /// Queues a step or, inside a recording, keeps it.
    pub fn submit(&mut self, step: Step) -> Result<()> {
        if matches!(&step, Step::Launch { blocks, .. } if blocks.contains(&0)) {
            return Ok(());
        }
        if let Some(steps) = &mut self.work.recording {
            steps.push(step);
            return Ok(());
        }
        if !self.loans.is_empty() {
            step.uses().try_for_each(|(handle, access)| self.holder(handle, access).map(drop))?;
        }
        // No buffer may count as overwritten if there then is no room for another.
        if step.uses().any(|own| own.1 == access::OVERWRITE) {
            step.uses().try_for_each(|own| self.address(own.0).map(drop))?;
        }
        let operation = self.resolve(&step, Self::for_launch)?;
        self.device.as_deref().ok_or_else(no_device)?.queue(&operation)
    }

    fn resolve(
        &mut self,
        step: &Step,
        address: impl Fn(&mut Self, Handle, u32) -> Result<Address>,
    ) -> Result<Operation> {
        let (kernel, blocks, threads, shared_bytes, given) = match *step {
            Step::Clear(handle) => {
                return Ok(Operation::Clear {
                    address: address(self, handle, access::OVERWRITE)?,
                    bytes: self.size(handle)?,
                });
            }
            Step::Launch { kernel, blocks, threads, shared_bytes, ref arguments } => {
                (kernel, blocks, threads, shared_bytes, arguments)
            }
        };
        let Kernel { name, function, parameter_sizes, unlaunched } =
            self.work.kernels.get(&kernel).ok_or_else(|| stale("kernel"))?;
        if let Some(module) = unlaunched.take() {
            tracing::debug!("launching {module}:{name}");
        }
        let sizes = given.iter().map(|argument| match argument {
            Argument::Buffer(..) => size_of::<Address>(),
            Argument::Bytes(bytes) => bytes.len(),
        });
        if !sizes.clone().eq(parameter_sizes.iter().copied()) {
            let (sizes, given) = (parameter_sizes, sizes.collect::<Vec<_>>());
            return Err(Error::failed(format!(
                "the kernel `{name}` takes arguments of {sizes:?} bytes, and was given {given:?}"
            )));
        }
        let block_size = threads.iter().fold(1u32, |size, &count| size.saturating_mul(count));
        if !(1..=1024).contains(&block_size)
            || blocks[0] > i32::MAX as u32
            || blocks[1].max(blocks[2]) > 65_535
        {
            return Err(Error::failed(format!(
                "the kernel `{name}` cannot run as {blocks:?} blocks of {threads:?} threads"
            )));
        }
        let (function, mut arguments) = (*function, Arguments::default());
        for argument in given {
            match argument {
                Argument::Buffer(handle, access) => {
                    arguments.push(&address(self, *handle, *access)?.to_ne_bytes())
                }
                Argument::Bytes(bytes) => arguments.push(bytes),
            }
        }
        Ok(Operation::Launch { function, blocks, threads, shared_bytes, arguments })
    }

    pub fn begin_graph(&mut self) -> Result<()> {
        self.device()?;
        match self.work.recording.replace(Vec::new()) {
            None => Ok(()),
            Some(_) => Err(Error::failed("an engine began one graph inside another")),
        }
    }

    /// Does work that is no part of the graph that is being recorded.
    pub(super) fn aside_from_graph(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let recording = self.work.recording.take();
        let done = work(self);
        self.work.recording = recording;
        done
    }

    /// Drops a recording that a failed call left open.
    pub fn abandon_graph(&mut self) {
        self.work.recording = None;
    }

    /// Gives `earlier` again if the recording is the same, and else replaces it.
    pub fn end_graph(&mut self, owner: Owner, earlier: Handle) -> Result<Handle> {
        let steps = self
            .work
            .recording
            .take()
            .ok_or_else(|| Error::failed("an engine ended a graph that it had not begun"))?;
        if self.work.graphs.get(&earlier).is_some_and(|graph| graph.steps == steps) {
            return Ok(earlier);
        }
        self.release_graph(earlier);
        for (handle, _) in steps.iter().flat_map(Step::uses) {
            self.repay(|loan| loan[0] == handle)?;
            super::find(&mut self.buffers, handle)?.is_in_graph = true;
        }
        let operations =
            steps.iter().map(|step| self.resolve(step, |store, handle, _| store.address(handle)));
        let operations = operations.collect::<Result<Vec<_>>>()?;
        let mut uses: Vec<(Handle, u32)> = Vec::new();
        for (handle, access) in steps.iter().flat_map(Step::uses) {
            // Only a buffer's first use can need what the host wrote.
            match uses.iter_mut().find(|(earlier, _)| *earlier == handle) {
                Some((_, total)) => *total |= access & access::OVERWRITE,
                None => uses.push((handle, access)),
            }
        }
        let (id, handle) = (self.device()?.graph(&operations)?, self.new_handle());
        self.work.graphs.insert(handle, Graph { owner, id, steps, uses: uses.into() });
        Ok(handle)
    }

    pub fn launch_graph(&mut self, handle: Handle) -> Result<()> {
        if self.work.recording.is_some() {
            return Err(Error::failed("an engine launched one graph while recording another"));
        }
        let graph = self.work.graphs.get(&handle).ok_or_else(|| stale("graph"))?;
        let (id, uses) = (graph.id, graph.uses.clone());
        uses.iter().try_for_each(|&(handle, access)| self.on_device(handle, access).map(drop))?;
        self.device()?.queue_graph(id)
    }

    pub(super) fn release_graph(&mut self, handle: Handle) {
        if let Some((graph, device)) = self.work.graphs.remove(&handle).zip(self.device.as_ref()) {
            device.free_graph(graph.id);
        }
    }
}

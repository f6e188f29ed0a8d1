//! What all the engines of a run share.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_abi::Handle;
use consort_formats::file::Input;
use consort_sdk::{Error, Result, Time};
use tracing::span::EnteredSpan;

use crate::device::{Device, Solvers};
use crate::pass::Watch;
use crate::ranks::Ranks;
use crate::ranks::exchange::Outgoing;
use crate::store::{Owner, Store};
use crate::timings::Timings;

pub struct Runtime {
    store: RefCell<Store>,
    pub seed: u64,
    pub ranks: Rc<Ranks>,
    /// The instances that live on every rank.
    pub(crate) joined: RefCell<BTreeSet<Owner>>,
    pub(crate) outgoing: RefCell<Outgoing>,
    inputs: RefCell<BTreeMap<PathBuf, String>>,
    timings: Timings,
    /// Whether each timed task is traced, and waits for the GPU, so that its time is booked to it.
    pub waits_for_tasks: Cell<bool>,
    /// Whether a conformance check goes on from where the script ends, and so needs its engines and what they were given.
    pub is_examined: Cell<bool>,
    /// How many buffers and graphs engines had not freed when they were destroyed.
    pub leftovers: Cell<usize>,
    /// How often the coupling windows that a script gives are halved, and how many it has given.
    pub halvings: Cell<u32>,
    pub windows: Cell<usize>,
    pub(crate) watch: RefCell<Watch>,
    /// Where reductions leave their results on the device.
    pub(crate) totals: Cell<Handle>,
    /// Looked for when they are first needed.
    pub(crate) solvers: OnceCell<Option<Solvers>>,
}

/// What the store has held and moved, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub peak_host: u64,
    pub peak_device: u64,
    pub uploaded: u64,
    pub downloaded: u64,
    /// From one field to another that has the same support.
    pub copied: u64,
}

impl Runtime {
    pub fn new(device: Option<Rc<dyn Device>>, seed: u64) -> Rc<Self> {
        Self::among(Rc::new(Ranks::new(None)), device, seed)
    }

    /// That of one of several ranks.
    pub fn among(ranks: Rc<Ranks>, device: Option<Rc<dyn Device>>, seed: u64) -> Rc<Self> {
        let (inputs, timings, waits_for_tasks, watch, totals, joined, outgoing) = Default::default();
        Rc::new(Self {
            store: RefCell::new(Store::new(device)),
            seed,
            ranks,
            joined,
            outgoing,
            inputs,
            timings,
            waits_for_tasks,
            watch,
            totals,
            is_examined: Cell::new(false),
            leftovers: Cell::new(0),
            halvings: Cell::new(0),
            windows: Cell::new(0),
            solvers: OnceCell::new(),
        })
    }

    /// A coupling window as this run takes it.
    pub(crate) fn refined(&self, window: Time) -> Result<Time> {
        self.windows.set(self.windows.get() + 1);
        Some(Time(window.0 >> self.halvings.get()))
            .filter(|own| own.0 << self.halvings.get() == window.0)
            .ok_or_else(|| Error::input(format!("the clock cannot halve the window {window} so often")))
    }

    /// Gives the calling thread a pool that it is one of, so that a short task never waits for another to wake. The default
    /// is a thread to each core. The first pool of a process also sizes the one that its readers and writers share.
    pub fn start_threads(threads: Option<usize>) -> Result<()> {
        let pool = || rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0));
        // Only a failure to spawn has a source. The other is that it is not the first.
        let shared =
            pool().build_global().or_else(|error| if error.source().is_some() { Err(error) } else { Ok(()) });
        (shared.and_then(|()| pool().use_current_thread().build()).map(std::mem::forget))
            .map_err(|error| Error::failed(format!("cannot start threads: {error}")).help("lower --threads"))
    }

    pub fn threads(&self) -> usize {
        rayon::current_num_threads()
    }

    pub(crate) fn store(&self) -> RefMut<'_, Store> {
        self.store.borrow_mut()
    }

    pub fn has_gpu(&self) -> bool {
        self.store().has_device()
    }

    /// Waits for all that is queued, and books the time.
    pub fn wait_for_gpu(&self) -> Result<()> {
        if self.has_gpu() { self.timed("waiting for the GPU", || self.store().synchronize()) } else { Ok(()) }
    }

    pub fn device_name(&self) -> &'static str {
        if self.has_gpu() { "cuda" } else { "cpu" }
    }

    pub fn input_count(&self) -> usize {
        self.inputs.borrow().len()
    }

    pub fn usage(&self) -> Usage {
        self.store().usage
    }

    /// Reads an input, and keeps its hash for the run's manifest.
    pub fn open(&self, path: &Path) -> Result<Input> {
        let input = Input::open(path)?;
        self.note_input(path, &input.sha256);
        Ok(input)
    }

    pub fn note_input(&self, path: &Path, sha256: &str) {
        self.inputs
            .borrow_mut()
            .insert(std::path::absolute(path).unwrap_or_else(|_| path.into()), sha256.to_owned());
    }

    /// Each input's path and SHA-256.
    pub fn inputs(&self) -> BTreeMap<PathBuf, String> {
        self.inputs.borrow().clone()
    }

    /// Books the time that `work` takes to `task`, less what it books to others.
    #[inline]
    pub fn timed<T>(&self, task: &str, work: impl FnOnce() -> T) -> T {
        let (begun, span) = (self.timings.begin(), self.waits_for_tasks.get().then(|| Self::trace(task)));
        let result = work();
        if let Some(span) = span {
            self.end_trace(span);
        }
        self.timings.end(task, begun);
        result
    }

    #[cold]
    fn trace(task: &str) -> Box<EnteredSpan> {
        Box::new(tracing::trace_span!("task", name = task).entered())
    }

    #[cold]
    #[expect(clippy::boxed_local, reason = "a run without a profile then moves only a null pointer")]
    fn end_trace(&self, _span: Box<EnteredSpan>) {
        // A fault shows again at the next call.
        let _ = self.store.try_borrow_mut().map(|mut store| store.synchronize());
    }

    /// Seconds by task, in order of first use.
    pub fn timings(&self) -> Vec<(String, f64)> {
        self.timings.seconds()
    }
}

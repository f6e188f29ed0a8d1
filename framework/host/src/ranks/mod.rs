//! Ranks: copies of a run that each have a part of its engines.
//!
//! Every rank runs the whole script and takes the same decisions, so whatever depends on the wall clock, a signal or a
//! file that is written is first agreed on.

pub(crate) mod exchange;
pub mod launcher;
mod mpi;
mod portion;
mod spool;
mod threads;
mod verdict;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use consort_sdk::ranks::Team;
use consort_sdk::{Error, Result, Value};
pub use mpi::Mpi;
pub(crate) use portion::{Cut, Portion};
pub(crate) use spool::cut_rows;
pub use threads::Channels;
use verdict::Verdict;

use crate::{checkpoint, monitor};

/// What carries the messages. Those from one rank arrive in order.
pub trait Link {
    /// This rank, and how many there are.
    fn place(&self) -> [usize; 2];
    /// It does not wait.
    fn send(&self, to: usize, message: Vec<u8>) -> Result<()>;
    fn receive(&self, from: usize) -> Result<Vec<u8>>;
    /// Itself, if it is to be given addresses on the GPU.
    fn direct(&self) -> Option<&Mpi> {
        None
    }
    /// The last call. Unless all `is_sound`, it ends the other ranks.
    fn close(&self, _is_sound: bool) {}
}

/// A message's last byte.
const DATA: u8 = 0;
const VERDICT: u8 = 1;

pub struct Ranks {
    link: Option<Box<dyn Link>>,
    rank: usize,
    /// By rank: a verdict that came in place of something else.
    early: RefCell<Vec<Option<Verdict>>>,
    /// How many calls of [`Ranks::together`] are under way.
    depth: Cell<u8>,
    /// The run folder, which only rank 0 writes to.
    pub folder: RefCell<PathBuf>,
    /// How many other ranks use its GPU.
    pub device_mates: Cell<usize>,
    pub(crate) traffic: Cell<Traffic>,
}

/// What one rank has sent, and the seconds for which it has waited.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
    pub waited: f64,
}

/// Asks until there is an answer: at once while one is likely soon, and then leaving the core to others.
fn wait_for<T>(mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        match (ask()?, start.elapsed().as_micros()) {
            (Some(answer), _) => return Ok(answer),
            (_, ..5) => std::hint::spin_loop(),
            // Pausing spares the rank that is waited for, if that has the core's other thread.
            (_, waited @ ..20_000) => {
                (0..waited.min(200)).for_each(|_| std::hint::spin_loop());
                std::thread::yield_now();
            }
            _ => std::thread::sleep(Duration::from_micros(100)),
        }
    }
}

impl Ranks {
    /// Without a link, it is the only one.
    pub fn new(link: Option<Box<dyn Link>>) -> Self {
        let ([rank, count], (depth, folder, traffic)) =
            (link.as_ref().map_or([0, 1], |own| own.place()), Default::default());
        Self {
            link,
            rank,
            early: vec![None; count].into(),
            depth,
            folder,
            device_mates: Cell::new(0),
            traffic,
        }
    }

    /// Whether it is rank 0, which has the files, the terminal and the engines without partitions.
    pub fn is_first(&self) -> bool {
        self.rank == 0
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic.get()
    }

    pub fn close(&self, is_sound: bool) {
        self.link.iter().for_each(|link| link.close(is_sound));
    }

    fn link_to(&self, rank: usize) -> Result<&dyn Link> {
        let link = self.link.as_deref().filter(|_| rank < self.count() && rank != self.rank);
        link.ok_or_else(|| Error::failed(format!("rank {} has no other rank {rank}", self.rank)))
    }

    fn post(&self, to: usize, bytes: &[u8], kind: u8) -> Result<()> {
        self.count_sent(bytes.len());
        self.link_to(to)?.send(to, [bytes, &[kind]].concat())
    }

    fn count_sent(&self, bytes: usize) {
        self.traffic.update(|own| Traffic {
            messages: own.messages + 1,
            bytes: own.bytes + bytes as u64,
            ..own
        });
    }

    /// A rank's next message, or the verdict that has come in its place.
    fn fetch(&self, from: usize) -> Result<Result<Vec<u8>, Verdict>> {
        let (link, start) = (self.link_to(from)?, Instant::now());
        if let Some(verdict) = self.early.borrow_mut()[from].take() {
            return Ok(Err(verdict));
        }
        let mut message = link.receive(from)?;
        self.traffic.update(|own| Traffic { waited: own.waited + start.elapsed().as_secs_f64(), ..own });
        if message.pop() == Some(DATA) { Ok(Ok(message)) } else { Verdict::decode(&message).map(Err) }
    }

    /// Does something on rank 0 alone, and gives all ranks its result.
    pub fn on_first(&self, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if self.is_alone() {
            return work();
        } else if !self.is_first() {
            let mut told = checkpoint::decode(&self.receive(0)?)?;
            return verdict::error_of(told.take("error"))?.map_or_else(|| Ok(told.take("value")), Err);
        }
        let result = work();
        let error = result.as_ref().err().cloned();
        let mut told =
            Value::map([("error", verdict::value_of(error.as_ref())), ("value", result.unwrap_or_default())]);
        let bytes = checkpoint::encode(&told);
        self.others().try_for_each(|rank| self.send(rank, &bytes))?;
        error.map_or_else(|| Ok(told.take("value")), Err)
    }

    /// Whether something holds on any rank. All of them also learn here of a signal that one has had.
    pub fn hear(&self, holds: bool) -> Result<bool> {
        if self.is_alone() {
            return Ok(holds);
        }
        let heard = self.merged(u8::from(holds) | u8::from(monitor::was_signalled()) << 1, |a, b| a | b)?;
        if heard & 2 != 0 {
            monitor::stop_now();
        }
        Ok(heard & 1 != 0)
    }
}

impl Team for Ranks {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.early.borrow().len()
    }

    fn send(&self, to: usize, bytes: &[u8]) -> Result<()> {
        self.post(to, bytes, DATA)
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        self.fetch(from)?.map_err(|verdict| self.keep_for_later(from, verdict))
    }
}

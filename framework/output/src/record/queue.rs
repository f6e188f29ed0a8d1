//! The writer's thread, and the frames that wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use consort_sdk::{Error, Result};

use super::{Archive, Frame, Recording};

const MOST_BYTES: usize = 1 << 30;
/// What a frame costs in memory beside its values.
const OVERHEAD: usize = 160;
/// Waking the writer costs more than queueing a small frame, so those wait for the end of its nap.
const WORTH_WAKING: usize = 64 << 10;
const NAP: Duration = Duration::from_millis(1);
const COMMIT_EVERY: Duration = Duration::from_millis(250);

pub struct Recorder {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    archive: Mutex<Archive>,
    queue: Mutex<Queue>,
    work: Condvar,
    room: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Recording, Frame)>,
    /// Of the frames that wait or are being written.
    count: usize,
    bytes: usize,
    asleep: bool,
    closed: bool,
    /// The first one, after which frames are dropped.
    failure: Option<Error>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cost(frame: &Frame) -> usize {
    let places = frame.points.as_ref().map_or(0, |places| 40 * places.ids.len());
    frame.size.min(MOST_BYTES) + places + OVERHEAD
}

impl Recorder {
    pub fn new(archive: Archive) -> Self {
        Self { shared: Arc::new(Shared { archive: Mutex::new(archive), ..Shared::default() }), thread: None }
    }

    pub fn append(&mut self, recording: Recording, frame: Frame) -> Result<()> {
        if self.thread.is_none() {
            let shared = self.shared.clone();
            let thread = thread::Builder::new().name("recorder".into()).spawn(move || shared.serve());
            self.thread =
                Some(thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?);
        }
        let (shared, cost) = (&self.shared, cost(&frame));
        let full = |queue: &mut Queue| {
            queue.count >= 2 && queue.bytes + cost > MOST_BYTES && queue.failure.is_none()
        };
        let mut queue =
            shared.room.wait_while(lock(&shared.queue), full).unwrap_or_else(PoisonError::into_inner);
        queue.failure.clone().map_or(Ok(()), Err)?;
        queue.waiting.push((recording, frame));
        queue.count += 1;
        queue.bytes += cost;
        if std::mem::take(&mut queue.asleep) || cost >= WORTH_WAKING {
            shared.work.notify_one();
        }
        Ok(())
    }

    /// The archive, once every frame has reached it. So what happens to it has one order in every run.
    pub fn archive(&mut self) -> MutexGuard<'_, Archive> {
        self.shared.work.notify_one();
        drop(self.shared.room.wait_while(lock(&self.shared.queue), |queue| queue.count > 0));
        lock(&self.shared.archive)
    }

    /// The archive with all its frames on disk and visible.
    pub fn flushed(&mut self) -> Result<MutexGuard<'_, Archive>> {
        drop(self.archive());
        self.shared.attempt(Archive::commit);
        let failure = lock(&self.shared.queue).failure.clone();
        failure.map_or_else(|| Ok(lock(&self.shared.archive)), Err)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        lock(&self.shared.queue).closed = true;
        self.shared.work.notify_one();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    /// Whether `work` went well. If not, the frames before it are made visible where that can be done.
    fn attempt(&self, work: impl FnOnce(&mut Archive) -> Result<()>) -> bool {
        let mut archive = lock(&self.archive);
        let Err(error) = guarded(|| work(&mut archive)) else { return true };
        archive.reserve = None;
        _ = guarded(|| archive.commit());
        lock(&self.queue).failure.get_or_insert(error);
        false
    }

    fn serve(&self) {
        let mut batch = Vec::new();
        // When the oldest frame that readers cannot see yet was written.
        let mut unseen: Option<Instant> = None;
        let commit_if_due = |unseen: &mut Option<Instant>| {
            unseen.take_if(|since| since.elapsed() >= COMMIT_EVERY).is_none() || self.attempt(Archive::commit)
        };
        let mut busy = false;
        loop {
            let mut queue = lock(&self.queue);
            if queue.waiting.is_empty() && !queue.closed {
                queue.asleep = !busy;
                let idle = unseen
                    .map_or(Duration::from_secs(3600), |since| COMMIT_EVERY.saturating_sub(since.elapsed()));
                queue = self
                    .work
                    .wait_timeout(queue, if busy { NAP } else { idle })
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                queue.asleep = false;
            }
            std::mem::swap(&mut queue.waiting, &mut batch);
            let (mut sound, closed) = (queue.failure.is_none(), queue.closed);
            drop(queue);
            busy = !batch.is_empty();
            let (mut count, mut bytes) = (0, 0);
            for (recording, frame) in batch.drain(..) {
                (count, bytes) = (count + 1, bytes + cost(&frame));
                if sound {
                    unseen.get_or_insert_with(Instant::now);
                    sound = self.attempt(|archive| archive.append(recording, frame));
                } else {
                    _ = guarded(|| {
                        drop(frame);
                        Ok(())
                    });
                }
                if bytes >= WORTH_WAKING {
                    self.release(std::mem::take(&mut count), std::mem::take(&mut bytes));
                    sound &= commit_if_due(&mut unseen);
                }
            }
            self.release(count, bytes);
            commit_if_due(&mut unseen);
            if closed {
                _ = unseen.map(|_| self.attempt(Archive::commit));
                return;
            }
        }
    }

    fn release(&self, count: usize, bytes: usize) {
        let mut queue = lock(&self.queue);
        queue.count -= count;
        queue.bytes -= bytes;
        self.room.notify_all();
    }
}

/// A panic, in a payload say, must not leave the run waiting for this thread.
fn guarded(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

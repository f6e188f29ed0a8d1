//! Reads frames ahead of their use.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use consort_sdk::{Error, Result};

use super::{Frame, Scratch, Trajectory};

const AHEAD: usize = 2;
/// Besides those waiting, one is being read, and a loop holds its last frame while it takes the next.
const BUFFERS: usize = AHEAD + 3;

/// Frames in order. It ends after an error, and dropping it stops its thread.
pub struct Stream {
    frames: Receiver<Result<Arc<Frame>>>,
    remaining: usize,
}

impl Stream {
    pub fn new(
        trajectory: Arc<Trajectory>,
        indices: impl ExactSizeIterator<Item = usize> + Send + 'static,
    ) -> Result<Self> {
        let ((sender, frames), remaining) = (sync_channel(AHEAD), indices.len());
        let work = move || {
            let (mut ring, mut scratch) = (<[Arc<Frame>; BUFFERS]>::default(), Scratch::default());
            for (turn, index) in indices.enumerate() {
                let slot = &mut ring[turn % BUFFERS];
                // A frame that the caller has kept must not change.
                if Arc::get_mut(slot).is_none() {
                    *slot = Arc::default();
                }
                let read = trajectory.read(index, Arc::make_mut(slot), &mut scratch);
                if sender.send(read.map(|()| slot.clone())).is_err() {
                    return;
                }
            }
        };
        let thread = std::thread::Builder::new().name("frames".into()).spawn(work);
        thread.map_err(|error| Error::failed(format!("cannot start a thread to read frames: {error}")))?;
        Ok(Self { frames, remaining })
    }
}

impl Iterator for Stream {
    type Item = Result<Arc<Frame>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let frame =
            self.frames.recv().unwrap_or_else(|_| Err(Error::failed("the reading of frames stopped early")));
        Some(frame.inspect_err(|_| self.remaining = 0))
    }
}

//! Ranks that are threads of one process.

use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use consort_sdk::{Error, Result};

use super::{Link, wait_for};

pub struct Channels {
    rank: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Vec<Receiver<Vec<u8>>>,
}

impl Channels {
    /// One for each of so many ranks.
    pub fn between(count: usize) -> Vec<Self> {
        let mut all: Vec<_> =
            (0..count).map(|rank| Self { rank, senders: Vec::new(), receivers: Vec::new() }).collect();
        for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            all[from].senders.push(sender);
            all[to].receivers.push(receiver);
        }
        all
    }
}

impl Link for Channels {
    fn place(&self) -> [usize; 2] {
        [self.rank, self.senders.len()]
    }

    /// That a rank has ended shows when something is wanted from it.
    fn send(&self, to: usize, message: Vec<u8>) -> Result<()> {
        _ = self.senders[to].send(message);
        Ok(())
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        wait_for(|| match self.receivers[from].try_recv() {
            Err(TryRecvError::Disconnected) => Err(Error::failed(format!("rank {from} has ended"))),
            other => Ok(other.ok()),
        })
    }
}

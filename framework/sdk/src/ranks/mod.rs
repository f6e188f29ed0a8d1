//! Splitting an engine among ranks.
//!
//! An engine whose manifest has [`partitions`](crate::manifest::EngineManifest::with_partitions) is made on every rank.
//! If it then calls [`Host::join_ranks`], each later call comes on all ranks in the same order, and must give the same
//! on all, but for the fields of the supports of which it has a [`Share`](crate::Share).

mod rows;
mod team;

pub use consort_abi::Parcel;
use consort_abi::{RANKS, RanksTable};
pub use rows::{Place, Rows};
pub use team::Team;

use crate::raw::{lend_str, slice};
use crate::{Buffer, Error, Host, Result};

/// An engine's way to its twins on the other ranks. [`Team`] has most of its methods.
#[derive(Clone, Default)]
pub struct Ranks(Option<Joined>);

#[derive(Clone)]
struct Joined {
    host: Host,
    table: &'static RanksTable,
    rank: usize,
    count: usize,
}

impl Host {
    fn ranks_table(&self) -> Option<&'static RanksTable> {
        // SAFETY: the name outlives the call, which gives null or a static table of the type that goes with it.
        unsafe { (self.table.extension)(lend_str(RANKS.0), RANKS.1).cast::<RanksTable>().as_ref() }
    }

    /// Keeps the instance that is being made on every rank. One that cannot be split takes [`Ranks::default`] instead.
    pub fn join_ranks(&self) -> Result<Ranks> {
        let (Some(table), mut rank, mut count) = (self.ranks_table(), 0, 1) else { return Ok(Ranks(None)) };
        // SAFETY: the context is valid, and the two numbers outlive the call.
        self.check(unsafe { (table.join)(self.context, &mut rank, &mut count) })?;
        Ok(Ranks((count > 1).then(|| Joined { host: self.clone(), table, rank, count })))
    }

    /// The same unless there is a reason not to, which the user is told.
    pub fn join_ranks_unless(&self, engine: &str, obstacle: Option<&str>) -> Result<Ranks> {
        let Some(obstacle) = obstacle.filter(|_| self.rank_count() > 1) else { return self.join_ranks() };
        self.info(&format!("{engine} runs on rank 0 alone: {obstacle}"));
        Ok(Ranks(None))
    }
}

impl Ranks {
    fn joined(&self) -> Result<&Joined> {
        self.0.as_ref().ok_or_else(|| Error::failed("there is no other rank"))
    }

    /// Sends parts of a buffer, as the kernels queued so far leave them. Kernels that are queued next overlap that,
    /// and must leave the buffer alone until [`Ranks::finish_exchange`]. Neither may be called inside a graph.
    pub fn start_exchange<T>(&self, outbox: &Buffer<T>, parcels: &[Parcel]) -> Result<()> {
        let Joined { host, table, .. } = self.joined()?;
        // SAFETY: the context is valid, the parcels outlive the call, and the host checks them against the buffer.
        host.check(unsafe {
            (table.start_exchange)(host.context, outbox.handle, parcels.as_ptr(), parcels.len())
        })
    }

    /// Waits for the parts of `inbox`, whose other values are lost.
    pub fn finish_exchange<T>(
        &self,
        outbox: &Buffer<T>,
        inbox: &mut Buffer<T>,
        parcels: &[Parcel],
    ) -> Result<()> {
        let Joined { host, table, .. } = self.joined()?;
        // SAFETY: as above.
        host.check(unsafe {
            (table.finish_exchange)(
                host.context,
                outbox.handle,
                inbox.handle,
                parcels.as_ptr(),
                parcels.len(),
            )
        })
    }
}

impl Team for Ranks {
    fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |own| own.rank)
    }

    fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |own| own.count)
    }

    fn send(&self, to: usize, bytes: &[u8]) -> Result<()> {
        let Joined { host, table, .. } = self.joined()?;
        // SAFETY: the context is valid, and the bytes outlive the call.
        host.check(unsafe { (table.send)(host.context, to, bytes.as_ptr(), bytes.len()) })
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        let (Joined { host, table, .. }, mut data, mut len) = (self.joined()?, std::ptr::null(), 0);
        // SAFETY: the context is valid, and the host lends the message until the next such call.
        unsafe {
            host.check((table.receive)(host.context, from, &mut data, &mut len))?;
            Ok(slice(data, len).to_vec())
        }
    }
}

/// Where to cut a row of things into `count` runs of about the same cost, each with at least `fewest` of them. It gives each
/// run's start, and then the end.
pub fn balanced_cuts(costs: &[f64], count: usize, fewest: usize) -> Vec<usize> {
    let (total, mut all, mut next, mut done): (f64, _, _, _) = (costs.iter().sum(), vec![0], 0, 0.0);
    for run in 1..count {
        let (allowed, due) =
            (next + fewest..costs.len() - fewest * (count - run), total * run as f64 / count as f64);
        while next < allowed.start || (next < allowed.end && done + costs[next] / 2.0 < due) {
            (done, next) = (done + costs[next], next + 1);
        }
        all.push(next);
    }
    [all, vec![costs.len()]].concat()
}

#[cfg(test)]
mod tests {
    use super::balanced_cuts;

    #[test]
    fn cuts_follow_the_cost_and_leave_no_run_too_short() {
        assert_eq!(balanced_cuts(&[1.0; 12], 3, 2), [0, 4, 8, 12]);
        assert_eq!(balanced_cuts(&[vec![1.0; 8], vec![4.0; 4]].concat(), 3, 2), [0, 8, 10, 12]);
        assert_eq!(balanced_cuts(&[vec![1e9], vec![1.0; 7]].concat(), 3, 2), [0, 2, 4, 8]);
        assert_eq!(balanced_cuts(&[vec![1.0; 7], vec![1e9]].concat(), 3, 2), [0, 4, 6, 8]);
    }
}

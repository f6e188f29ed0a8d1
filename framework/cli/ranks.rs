//! Starts the ranks of a run: threads for `--ranks`, or the processes that an MPI launcher has made.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use clap::Args;
use consort_host::ranks::launcher::Launcher;
use consort_host::ranks::{Channels, Link, Mpi, Ranks, Team};
use consort_host::{Runtime, monitor};
use consort_sdk::{Error, Param, Result};

use crate::{Failure, conclude, confess, stack};

#[derive(Args)]
pub struct Options {
    /// Split the engines among so many threads, each with the next GPU [default: the ranks of mpirun or srun]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    ranks: Option<u16>,
    /// Hand MPI the halos where they lie on the GPU; it must be CUDA-aware
    #[arg(long, conflicts_with = "ranks")]
    cuda_aware_mpi: bool,
}

/// One rank.
pub struct Seat {
    pub ranks: Rc<Ranks>,
    /// What carries its messages: "threads", or an MPI library's name.
    pub carrier: String,
}

impl Seat {
    pub fn alone() -> Self {
        Self { ranks: Rc::new(Ranks::new(None)), carrier: String::new() }
    }

    /// Starts its threads, by default on its share of the cores, and gives its number among its machine's ranks.
    /// It also notes how many of those share its GPU.
    pub fn start_threads(&self, threads: Option<usize>, gpus: impl FnOnce() -> usize) -> Result<usize> {
        if self.ranks.is_alone() {
            return Runtime::start_threads(threads).map(|()| 0);
        }
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let (machine, status) = (read("/proc/sys/kernel/hostname"), read("/proc/self/status"));
        let own = machine.clone()
            + status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
        let all = self.ranks.gather(own.as_bytes())?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = (cores / all.iter().filter(|other| **other == own.as_bytes()).count()).max(1);
        Runtime::start_threads(Some(threads.unwrap_or(share)))?;
        let here =
            |ranks: &[Vec<u8>]| ranks.iter().filter(|other| other.starts_with(machine.as_bytes())).count();
        self.ranks.device_mates.set((here(&all) - 1) / gpus().max(1));
        Ok(here(&all[..self.ranks.rank()]))
    }
}

/// Does the work on each rank, and gives rank 0's exit status.
pub fn launch(options: &Options, work: impl Fn(&Seat) -> Result<u8, Failure> + Sync) -> Result<u8, Failure> {
    match (options.ranks, Launcher::find()) {
        (Some(count @ 2..), _) => std::thread::scope(|scope| {
            let (mut links, work) = (Channels::between(count.into()).into_iter(), &work);
            let first = links.next().expect("there are several");
            for link in links {
                let started = stack::thread().spawn_scoped(scope, move || {
                    stack::guard();
                    serve(Box::new(link), "threads".to_owned(), work)
                });
                if let Err(error) = started {
                    drop(first);
                    return Err(Error::failed(format!("cannot start a rank: {error}"))
                        .help("lower --ranks")
                        .into());
                }
            }
            Ok(serve(Box::new(first), "threads".to_owned(), work))
        }),
        (None, Some(launcher)) => {
            let mpi = Mpi::start(&launcher, options.cuda_aware_mpi)?;
            if mpi.place()[0] > 0 {
                monitor::silence();
            }
            let name = mpi.name.clone();
            Ok(serve(Box::new(mpi), name, &work))
        }
        _ => work(&Seat::alone()),
    }
}

fn serve(link: Box<dyn Link>, carrier: String, work: &impl Fn(&Seat) -> Result<u8, Failure>) -> u8 {
    let seat = Seat { ranks: Rc::new(Ranks::new(Some(link))), carrier };
    monitor::become_rank(seat.ranks.rank());
    let Ok(result) = catch_unwind(AssertUnwindSafe(|| work(&seat))) else {
        confess();
        seat.ranks.close(false);
        std::process::exit(1)
    };
    // A launcher may end all ranks as soon as one has failed, so the others wait until rank 0 has had its say.
    let own = conclude(result);
    let status = seat.ranks.on_first(|| Ok(u32::from(own).into_value())).and_then(u32::from_value);
    seat.ranks.close(status.is_ok());
    status.map_or(own.max(1), |status| status as u8)
}

//! `--device` and `--threads`.

use crate::ranks::Seat;
use clap::Args;
use consort_host::device::{self, Request, Selection};
use consort_host::ranks::Team;
use consort_sdk::{Error, Result};

#[derive(Args)]
pub struct Hardware {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Request,
    /// CPU threads, of each rank [default: one to each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Hardware {
    pub fn start(&self) -> Result<Selection> {
        self.start_as(&Seat::alone())
    }

    pub fn start_as(&self, seat: &Seat) -> Result<Selection> {
        let gpus = || {
            (self.device != Request::Cpu).then(|| device::gpus().ok()).flatten().map_or(0, |own| own.1.len())
        };
        let selection =
            device::select_next(self.device, seat.start_threads(self.threads.map(usize::from), gpus)?)?;
        if seat.ranks.any(selection.device.is_some())?
            && let Some(reason) = selection.reason
        {
            return Err(Error::input(format!("other ranks have a GPU, and here {reason}"))
                .help("give every rank one, or run with --device cpu"));
        }
        Ok(selection)
    }
}

//! Agreeing on failure. A rank that fails sends its verdict in place of what the others wait for, so none hangs.

use consort_sdk::raw::{fault_of, status_of};
use consort_sdk::{Error, Param, Result, Value};

use super::{Ranks, Team, VERDICT};
use crate::checkpoint;

/// How one rank came out of a [`Ranks::together`].
#[derive(Clone)]
pub(super) struct Verdict {
    depth: u8,
    /// Whether its error only follows from another rank's.
    is_echo: bool,
    error: Option<Error>,
}

pub(super) fn value_of(error: Option<&Error>) -> Value {
    error.map_or(Value::Null, |own| {
        let texts = [Some(own.message.clone()), own.help.clone(), own.parameter.clone()];
        Value::map([("status", status_of(own.fault).0.into_value()), ("texts", texts.into_value())])
    })
}

pub(super) fn error_of(mut value: Value) -> Result<Option<Error>> {
    if value == Value::Null {
        return Ok(None);
    }
    let [message, help, parameter]: [Option<String>; 3] = value.extract("texts")?;
    let fault = fault_of(consort_abi::Status(value.extract("status")?));
    Ok(Some(Error { fault, message: message.unwrap_or_default(), help, parameter }))
}

fn out_of_step(rank: usize) -> Error {
    Error::failed(format!("rank {rank} has taken another way through the script"))
        .help("every rank must see the same files, and run the same Consort with the same options")
}

impl Verdict {
    fn encode(&self) -> Vec<u8> {
        [vec![self.depth, self.is_echo.into()], checkpoint::encode(&value_of(self.error.as_ref()))].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let [depth, is_echo, error @ ..] = bytes else {
            return Err(Error::failed("a rank's message is damaged"));
        };
        Ok(Self { depth: *depth, is_echo: *is_echo != 0, error: error_of(checkpoint::decode(error)?)? })
    }
}

impl Ranks {
    /// Gives the error that ends what this rank is doing now.
    pub(super) fn keep_for_later(&self, from: usize, verdict: Verdict) -> Error {
        let error = verdict.error.clone().unwrap_or_else(|| out_of_step(from));
        self.early.borrow_mut()[from] = Some(verdict);
        error
    }

    /// Does some work on every rank. If that fails on one, it fails on all with the same error, and they are in step again.
    pub fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_alone() {
            return work();
        }
        let depth = self.depth.replace(self.depth.get().saturating_add(1));
        let result = work();
        self.depth.set(depth);
        let is_echo = self.early.borrow().iter().flatten().any(|own| own.error.is_some());
        self.agree(Verdict { depth, is_echo, error: result.as_ref().err().cloned() })?.map_or(result, Err)
    }

    fn agree(&self, own: Verdict) -> Result<Option<Error>> {
        let (bytes, mut all) = (own.encode(), vec![own.clone(); self.count()]);
        self.others().try_for_each(|rank| self.post(rank, &bytes, VERDICT))?;
        for rank in self.others() {
            // What it sent before this is of work that has been given up here.
            let mut has_strayed = false;
            all[rank] = loop {
                match self.fetch(rank)? {
                    Err(theirs) if theirs.depth <= own.depth => break theirs,
                    _ => has_strayed = true,
                }
            };
            if all[rank].depth < own.depth {
                all[rank].error = Some(self.keep_for_later(rank, all[rank].clone()));
            } else if has_strayed && all[rank].error.is_none() {
                (all[rank].error, all[rank].is_echo) = (Some(out_of_step(rank)), true);
            }
        }
        let first =
            (0..all.len()).filter(|&rank| all[rank].error.is_some()).min_by_key(|&rank| all[rank].is_echo);
        let named = |rank: usize, error: Error| match rank > 0 && !error.message.contains("on rank ") {
            true => error.within(format!("on rank {rank}")),
            false => error,
        };
        Ok(first.and_then(|rank| Some(named(rank, all[rank].error.take()?))))
    }
}

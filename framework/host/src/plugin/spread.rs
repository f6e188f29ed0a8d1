//! An engine as all ranks see it. One without partitions lives on rank 0, which tells the others what it gives.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use consort_abi::{RawView, access};
use consort_sdk::{Array, Error, Param, Result, Time, Value};

use super::calls::Remote;
use crate::ranks::{Team, cut_rows};
use crate::store::Storage;
use crate::{EngineType, Runtime};

pub struct Spread {
    runtime: Rc<Runtime>,
    /// None on a rank where it does not live.
    remote: Option<Remote>,
    is_partitioned: bool,
    /// Rank 0's buffer for each field, and for each of those its version and this rank's copy.
    buffers: RefCell<HashMap<String, u64>>,
    mirrors: RefCell<HashMap<u64, ([u64; 2], Storage)>>,
}

impl Spread {
    pub fn create(runtime: &Rc<Runtime>, engine: &EngineType, parameters: &Value) -> Result<Self> {
        let (ranks, manifest) = (&runtime.ranks, engine.manifest());
        let make =
            || (ranks.is_first() || manifest.partitions).then(|| Remote::create(runtime, engine, parameters));
        let remote = ranks.together(|| make().transpose())?;
        let is_partitioned = !ranks.is_alone() && remote.as_ref().is_some_and(Remote::has_joined);
        if !ranks.is_alone() && !manifest.partitions {
            tracing::info!("{} has no partitions, and runs on rank 0", manifest.name);
        }
        let (remote, (buffers, mirrors)) =
            (remote.filter(|_| is_partitioned || ranks.is_first()), Default::default());
        Ok(Self { runtime: runtime.clone(), remote, is_partitioned, buffers, mirrors })
    }

    fn here(&self) -> Result<&Remote> {
        self.remote.as_ref().ok_or_else(|| Error::failed("the engine lives on another rank"))
    }

    /// For calls that only look.
    fn ask(&self, call: impl FnOnce(&Remote) -> Result<Value>) -> Result<Value> {
        if self.is_partitioned {
            call(self.here()?)
        } else {
            self.runtime.ranks.on_first(|| call(self.here()?))
        }
    }

    pub fn call(&self, call: impl FnOnce(&Remote) -> Result<Value>) -> Result<Value> {
        if self.is_partitioned { self.runtime.ranks.together(|| self.ask(call)) } else { self.ask(call) }
    }

    pub fn tell(&self, call: impl FnOnce(&Remote) -> Result<()>) -> Result<()> {
        self.call(|remote| call(remote).map(|()| Value::Null)).map(drop)
    }

    pub fn contents(&self) -> Result<Value> {
        self.ask(Remote::contents)
    }

    pub fn advance(&self, until: Time) -> Result<Time> {
        if self.runtime.ranks.is_alone() {
            return self.here()?.advance(until);
        }
        let reached = self.call(|remote| remote.advance(until).map(Time::into_value));
        // Its ranks may have stopped at different steps.
        reached
            .as_ref()
            .err()
            .zip(self.remote.as_ref().filter(|_| self.is_partitioned))
            .into_iter()
            .for_each(|(error, remote)| remote.poison(error));
        Time::from_value(reached?)
    }

    /// Each rank keeps its own part, or nothing.
    pub fn save(&self) -> Result<Value> {
        self.runtime.ranks.together(|| self.remote.as_ref().map_or(Ok(Value::Null), Remote::save))
    }

    pub fn load(&self, state: &Value) -> Result<()> {
        let part = self.is_partitioned.then(|| cut_rows(&self.runtime.ranks, state)).transpose()?;
        self.tell(|remote| remote.load(part.as_ref().unwrap_or(state)))
    }

    /// Of this rank.
    pub fn memory(&self) -> Result<u64> {
        self.remote.as_ref().map_or(Ok(0), Remote::memory)
    }

    pub fn field(&self, name: &str) -> Result<RawView> {
        if self.is_partitioned || self.runtime.ranks.is_alone() {
            return self.here()?.field(name);
        }
        let (mut mirrors, mut buffers, mut own) =
            (self.mirrors.borrow_mut(), self.buffers.borrow_mut(), None);
        let mut told = self.ask(|remote| {
            let RawView { buffer, element, rank, offset, shape, strides } = *own.insert(remote.field(name)?);
            let mut store = self.runtime.store();
            let (version, size) = (store.version(buffer)?, store.size(buffer)?);
            let is_known = mirrors.get(&buffer.0).is_some_and(|own| own.0 == version);
            let bytes = (!is_known)
                .then(|| store.on_host(buffer, access::READ).map(|own| Value::vector(own)))
                .transpose()?;
            let words = [
                &[buffer.0, size as u64, version[0], version[1], element.into(), rank.into(), offset][..],
                &shape,
                &strides,
            ];
            Ok(Value::map([("words", Value::vector(&words.concat())), ("bytes", bytes.unwrap_or_default())]))
        })?;
        let words = told.extract::<Array>("words")?.to_vec::<u64>();
        let ([key, size, lender, version, element, rank, offset, ..], [.., shape, strides]) =
            (&words[..], words.as_rchunks().1)
        else {
            return Err(Error::failed("rank 0 has sent no view"));
        };
        buffers.insert(name.to_owned(), *key);
        mirrors.retain(|key, _| buffers.values().any(|own| own == key));
        let label = format!("a copy of the field `{name}`");
        let (known, copy) =
            mirrors.entry(*key).or_insert_with(|| ([0; 2], Storage::new(&self.runtime, &label)));
        *known = [*lender, *version];
        if let Some(view) = own {
            return Ok(view);
        }
        let buffer = copy.sized(*size as usize)?;
        if let Some(bytes) = told.extract::<Option<Array>>("bytes")? {
            self.runtime.store().on_host(buffer, access::OVERWRITE)?.copy_from_slice(bytes.bytes());
        }
        Ok(RawView {
            buffer,
            element: *element as u32,
            rank: *rank as u32,
            offset: *offset,
            shape: *shape,
            strides: *strides,
        })
    }
}

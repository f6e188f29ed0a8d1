//! The core table's calls, made safe.

use std::cell::RefCell;
use std::rc::Rc;

use consort_abi::{MemoryExtension, PluginRef, RawTime, RawView, Reply, Status};
use consort_sdk::raw::{ask, lend, lend_str};
use consort_sdk::{Error, Fault, Result, Time, Value};

use super::services::{self, Session};
use crate::{EngineType, Runtime};

/// An engine on the far side of the boundary.
///
/// Each `unsafe` call below rests on the same facts: the loader checked the table's layout, `raw`
/// came from `create`, calls cannot overlap because this type stays on one thread, and every
/// argument outlives its call.
pub struct Remote {
    table: PluginRef,
    raw: consort_abi::Instance,
    name: String,
    runtime: Rc<Runtime>,
    /// The failure after which it must not be called again.
    poison: RefCell<Option<Error>>,
    /// Dropped after `destroy`, which frees whatever the engine left.
    session: Session,
}

fn blame(name: &str, error: Error) -> Error {
    match error.fault {
        Fault::Panic => error
            .within(format!("the engine `{name}` panicked"))
            .help("this is a fault in its plugin: tell its authors"),
        Fault::Cancelled => error,
        _ => error.within(name),
    }
}

impl Remote {
    pub fn create(runtime: &Rc<Runtime>, engine: &EngineType, parameters: &Value) -> Result<Self> {
        let (table, name, session) =
            (engine.plugin.table, engine.manifest().name.clone(), Session::open(runtime));
        let mut raw = std::ptr::null_mut();
        let created = lend(parameters, |parameters| {
            // SAFETY: see the type.
            ask(|reply| unsafe {
                table.create()(
                    lend_str(&name),
                    services::table(),
                    session.context(),
                    parameters,
                    &mut raw,
                    reply,
                )
            })
        });
        runtime.store().abandon_graph();
        created.map_err(|error| blame(&name, error))?;
        Ok(Self { table, raw, name, runtime: runtime.clone(), poison: RefCell::new(None), session })
    }

    pub fn has_joined(&self) -> bool {
        self.runtime.joined.borrow().contains(&self.session.context().addr())
    }

    /// Refuses all later calls.
    pub fn poison(&self, cause: &Error) {
        self.poison.replace(Some(cause.clone()));
    }

    fn call(&self, function: impl FnOnce(Reply) -> Status) -> Result<Value> {
        if let Some(error) = &*self.poison.borrow() {
            return Err(error.clone().within("it cannot be used after an earlier failure"));
        }
        self.runtime.timed(&self.name, || ask(function)).map_err(|error| {
            self.runtime.store().abandon_graph();
            self.runtime.abandon_parcels();
            let error = blame(&self.name, error);
            if matches!(error.fault, Fault::Panic | Fault::Device) {
                self.poison(&error);
            }
            error
        })
    }

    pub fn configure(&self, parameters: &Value) -> Result<()> {
        lend(parameters, |parameters| {
            // SAFETY: see the type.
            self.call(|reply| unsafe { self.table.configure()(self.raw, parameters, reply) })
        })
        .map(drop)
    }

    pub fn contents(&self) -> Result<Value> {
        // SAFETY: see the type.
        self.call(|reply| unsafe { self.table.contents()(self.raw, reply) })
    }

    pub fn field(&self, name: &str) -> Result<RawView> {
        let mut view = RawView::default();
        // SAFETY: see the type.
        self.call(|reply| unsafe { self.table.field()(self.raw, lend_str(name), &mut view, reply) })
            .map(|_| view)
    }

    pub fn absorb(&self, name: &str) -> Result<()> {
        // SAFETY: see the type.
        self.call(|reply| unsafe { self.table.absorb()(self.raw, lend_str(name), reply) }).map(drop)
    }

    pub fn advance(&self, until: Time) -> Result<Time> {
        let mut reached = RawTime::default();
        // SAFETY: see the type.
        self.call(|reply| unsafe { self.table.advance()(self.raw, until.into(), &mut reached, reply) })
            .map(|_| reached.into())
    }

    pub fn command(&self, name: &str, arguments: &Value) -> Result<Value> {
        lend(arguments, |arguments| {
            // SAFETY: see the type.
            self.call(|reply| unsafe { self.table.command()(self.raw, lend_str(name), arguments, reply) })
        })
    }

    pub fn save(&self) -> Result<Value> {
        // SAFETY: see the type.
        self.call(|reply| unsafe { self.table.save()(self.raw, reply) })
    }

    pub fn load(&self, state: &Value) -> Result<()> {
        // SAFETY: see the type.
        lend(state, |state| self.call(|reply| unsafe { self.table.load()(self.raw, state, reply) })).map(drop)
    }

    /// Zero if the plugin cannot tell.
    pub fn memory(&self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: see the type. An extension's name and revision fix the type of its static table.
        unsafe {
            let extension =
                self.table.extension()(lend_str(MemoryExtension::NAME), MemoryExtension::REVISION);
            if let Some(extension) = extension.cast::<MemoryExtension>().as_ref() {
                self.call(|reply| (extension.estimate)(self.raw, &mut bytes, reply))?;
            }
        }
        Ok(bytes)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // SAFETY: see the type. Nothing uses `raw` after this.
        unsafe { self.table.destroy()(self.raw) }
    }
}

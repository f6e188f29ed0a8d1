//! The core table's calls, made safe.

use std::cell::RefCell;
use std::rc::Rc;

use consort_abi::{MemoryExtension, PluginTable, RawTime, RawView, Reply, Status};
use consort_sdk::raw::{Answer, ask, lend, lend_str};
use consort_sdk::{Error, Fault, Result, Time, Value};

use super::services::{self, Session};
use super::table::needed;
use crate::{EngineType, Runtime};

/// An engine on the far side of the boundary.
///
/// Each `unsafe` call below rests on the same facts: the loader checked the table's version, `raw`
/// came from `create`, calls cannot overlap because this type stays on one thread, and every
/// argument outlives its call.
pub struct Remote {
    table: PluginTable,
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
        let (create, mut raw) = (needed(table.create, "create")?, std::ptr::null_mut());
        let created = lend(parameters, |parameters| {
            // SAFETY: see the type.
            ask(|reply| unsafe {
                create(lend_str(&name), services::table(), session.context(), parameters, &mut raw, reply)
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

    #[inline]
    fn function<F>(&self, function: Option<F>, name: &str) -> Result<F> {
        needed(function, name).map_err(|error| error.within(&self.name))
    }

    #[inline]
    fn call(&self, function: impl FnOnce(Reply) -> Status) -> Result<Value> {
        if let Some(error) = &*self.poison.borrow() {
            return Err(error.clone().within("it cannot be used after an earlier failure"));
        }
        let mut answer = Answer::default();
        let status = self.runtime.timed(&self.name, || function(answer.reply()));
        answer.finish(status).map_err(|error| self.recover(error))
    }

    #[cold]
    fn recover(&self, error: Error) -> Error {
        self.runtime.store().abandon_graph();
        self.runtime.abandon_parcels();
        let error = blame(&self.name, error);
        if matches!(error.fault, Fault::Panic | Fault::Device) {
            self.poison(&error);
        }
        error
    }

    pub fn configure(&self, parameters: &Value) -> Result<()> {
        let configure = self.function(self.table.configure, "configure")?;
        lend(parameters, |parameters| {
            // SAFETY: see the type.
            self.call(|reply| unsafe { configure(self.raw, parameters, reply) })
        })
        .map(drop)
    }

    pub fn contents(&self) -> Result<Value> {
        let contents = self.function(self.table.contents, "contents")?;
        // SAFETY: see the type.
        self.call(|reply| unsafe { contents(self.raw, reply) })
    }

    #[inline]
    pub fn field(&self, name: &str) -> Result<RawView> {
        let field = self.function(self.table.field, "field")?;
        let mut view = RawView::default();
        // SAFETY: see the type.
        self.call(|reply| unsafe { field(self.raw, lend_str(name), &mut view, reply) }).map(|_| view)
    }

    pub fn absorb(&self, name: &str) -> Result<()> {
        let Some(absorb) = self.table.absorb else { return Ok(()) };
        // SAFETY: see the type.
        self.call(|reply| unsafe { absorb(self.raw, lend_str(name), reply) }).map(drop)
    }

    pub fn advance(&self, until: Time) -> Result<Time> {
        let advance = self.function(self.table.advance, "advance")?;
        let mut reached = RawTime::default();
        // SAFETY: see the type.
        self.call(|reply| unsafe { advance(self.raw, until.into(), &mut reached, reply) })
            .map(|_| reached.into())
    }

    pub fn command(&self, name: &str, arguments: &Value) -> Result<Value> {
        let command = self.function(self.table.command, "command")?;
        lend(arguments, |arguments| {
            // SAFETY: see the type.
            self.call(|reply| unsafe { command(self.raw, lend_str(name), arguments, reply) })
        })
    }

    pub fn save(&self) -> Result<Value> {
        let save = self.function(self.table.save, "save")?;
        // SAFETY: see the type.
        self.call(|reply| unsafe { save(self.raw, reply) })
    }

    pub fn load(&self, state: &Value) -> Result<()> {
        let load = self.function(self.table.load, "load")?;
        // SAFETY: see the type.
        lend(state, |state| self.call(|reply| unsafe { load(self.raw, state, reply) })).map(drop)
    }

    /// Zero if the plugin cannot tell.
    pub fn memory(&self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: see the type. An extension's name and revision fix the type of its static table.
        unsafe {
            let find = |extension: unsafe extern "C" fn(_, _) -> _| {
                extension(lend_str(MemoryExtension::NAME), MemoryExtension::REVISION)
            };
            let extension = self.table.extension.map_or(std::ptr::null(), find);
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
        self.table.destroy.into_iter().for_each(|destroy| unsafe { destroy(self.raw) })
    }
}

//! One running engine, as the rest of the program sees it.

use std::cell::RefCell;
use std::rc::Rc;

use consort_abi::RawView;
use consort_formats::Datum;
use consort_sdk::manifest::{Command, EngineManifest, Kind, Parameter};
use consort_sdk::raw::description;
use consort_sdk::{Contents, Error, Result, Time, Value};

use crate::binding::{Resolver, bind, bind_one, unbind};
use crate::plugin::check_field;
use crate::plugin::spread::Spread;
use crate::{EngineType, Runtime};

pub struct Instance {
    remote: Spread,
    pub engine: EngineType,
    /// What it was made from, if the run is examined.
    pub given: Vec<(String, Datum)>,
    parameters: RefCell<Value>,
    /// Kept until a call that may change them.
    contents: RefCell<Option<Rc<Contents>>>,
}

impl Instance {
    pub fn create(
        runtime: &Rc<Runtime>,
        engine: EngineType,
        given: &[(String, Datum)],
        resolve: Resolver,
    ) -> Result<Self> {
        let manifest = engine.manifest();
        let mut parameters = bind("parameter", &manifest.parameters, given, resolve)
            .map_err(|error| error.within(&manifest.name))?;
        let remote = runtime.timed(&manifest.name, || Spread::create(runtime, &engine, &parameters))?;
        for table in manifest
            .parameters
            .iter()
            .filter(|own| matches!(own.kind, Kind::Any | Kind::AnyTable) && own.optional && !own.changeable)
        {
            parameters.take(&table.name);
        }
        if runtime.has_gpu() && !manifest.gpu {
            tracing::info!("{} has no GPU path, and runs on the CPU", manifest.name);
        }
        let given = if runtime.is_examined.get() { given.to_vec() } else { Vec::new() };
        Ok(Self { remote, engine, given, parameters: parameters.into(), contents: RefCell::new(None) })
    }

    pub fn manifest(&self) -> &EngineManifest {
        self.engine.manifest()
    }

    pub fn name(&self) -> &str {
        &self.manifest().name
    }

    /// Its supports, and every field that it has on them now.
    pub fn contents(&self) -> Result<Rc<Contents>> {
        if let Some(contents) = &*self.contents.borrow() {
            return Ok(contents.clone());
        }
        let faulty = |error: Error| {
            Error::failed(format!("{} describes its contents wrongly: {}", self.name(), error.message))
        };
        let mut contents: Contents =
            description(self.remote.contents()?).and_then(Value::decode).map_err(faulty)?;
        contents.fields.iter().try_for_each(check_field).map_err(faulty)?;
        let mut fields = self.manifest().fields.clone();
        for own in contents.fields.drain(..) {
            match fields.iter_mut().take(self.manifest().fields.len()).find(|field| field.name == own.name) {
                Some(field) => *field = own,
                None => fields.push(own),
            }
        }
        fields.retain(|field| contents.supports.iter().any(|(name, _)| *name == field.support));
        Ok(self.contents.borrow_mut().insert(Rc::new(Contents { fields, ..contents })).clone())
    }

    /// Brings a field up to date, wherever the engine keeps it.
    pub fn field(&self, name: &str) -> Result<RawView> {
        self.remote.field(name)
    }

    pub(crate) fn absorb(&self, name: &str) -> Result<()> {
        // An input may move a support, as a cell does its map.
        self.unsettle();
        self.remote.tell(|own| own.absorb(name))
    }

    fn unsettle(&self) {
        self.contents.borrow_mut().take_if(|contents| !contents.settled);
    }

    /// A field of the same name comes first.
    pub fn declared_parameter(&self, name: &str) -> Option<&Parameter> {
        let EngineManifest { parameters, fields, .. } = self.manifest();
        parameters
            .iter()
            .find(|parameter| parameter.name == name)
            .filter(|_| fields.iter().all(|field| field.name != name))
    }

    pub fn parameter(&self, parameter: &Parameter) -> Result<Datum> {
        unbind(parameter, self.parameters.borrow().get(&parameter.name).cloned().unwrap_or_default())
    }

    /// A new value for a parameter, checked and in the engine's unit.
    pub fn setting(&self, parameter: &Parameter, datum: &Datum, resolve: Resolver) -> Result<Value> {
        let value =
            bind_one("parameter", parameter, datum, resolve).map_err(|error| error.within(self.name()))?;
        if !parameter.changeable {
            let message =
                format!("{}: `{}` cannot change once the engine is made", self.name(), parameter.name);
            return Err(Error::input(message).help("give it to `add`"));
        }
        Ok(Value::map([(parameter.name.as_str(), value)]))
    }

    pub fn declared_command(&self, name: &str) -> Result<&Command> {
        let commands = &self.manifest().commands;
        let unknown = || {
            Error::unknown("command", name, commands.iter().map(|command| command.name.as_str()))
                .within(self.name())
        };
        commands.iter().find(|command| command.name == name).ok_or_else(unknown)
    }

    pub(crate) fn command(
        &self,
        command: &Command,
        given: &[(String, Datum)],
        resolve: Resolver,
    ) -> Result<Datum> {
        let blame = |error: Error| error.within(format!("{}.{}", self.name(), command.name));
        let arguments = bind("argument", &command.arguments, given, resolve).map_err(blame)?;
        self.contents.take();
        let result = self.remote.call(|own| own.command(&command.name, &arguments))?;
        command.result.as_ref().map_or(Ok(Datum::Null), |declared| unbind(declared, result).map_err(blame))
    }

    pub(crate) fn advance(&self, until: Time) -> Result<Time> {
        self.unsettle();
        self.remote.advance(until)
    }

    /// The values of the parameters that can change.
    pub(crate) fn settings(&self) -> Value {
        let (all, changeable) =
            (self.parameters.borrow(), self.manifest().parameters.iter().filter(|own| own.changeable));
        Value::map(changeable.map(|own| (own.name.as_str(), all.get(&own.name).cloned().unwrap_or_default())))
    }

    /// Gives the engine some checked parameters. If it refuses them, it keeps the old.
    pub(crate) fn configure(&self, settings: &Value) -> Result<()> {
        let mut all = self.parameters.borrow_mut();
        let Value::Map(entries) = &mut *all else { return Ok(()) };
        let mut old = Vec::new();
        for (place, (name, value)) in entries.iter_mut().enumerate() {
            if let Some(new) = settings.get(name).filter(|&new| new != value) {
                old.push((place, std::mem::replace(value, new.clone())));
            }
        }
        if old.is_empty() {
            return Ok(());
        }
        self.contents.take();
        self.remote.tell(|own| own.configure(&all)).inspect_err(|_| {
            if let Value::Map(entries) = &mut *all {
                old.into_iter().for_each(|(place, value)| entries[place].1 = value);
            }
        })
    }

    pub(crate) fn save(&self) -> Result<Value> {
        self.remote.save()
    }

    pub(crate) fn load(&self, state: &Value) -> Result<()> {
        self.contents.take();
        self.remote.load(state)
    }

    /// The bytes that it needs to give all its fields, or zero if it cannot tell.
    pub fn memory(&self) -> Result<u64> {
        self.remote.memory()
    }
}

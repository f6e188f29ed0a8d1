//! One running engine, as the rest of the program sees it.

use std::cell::RefCell;
use std::rc::Rc;

use consort_formats::{Array, Datum};
use consort_sdk::manifest::{Command, EngineManifest, Field, Parameter};
use consort_sdk::units::Unit;
use consort_sdk::{Contents, Element, Error, Result, Support, Time, Value};

use crate::binding::{Resolver, bind, bind_one, unbind};
use crate::plugin::calls::Remote;
use crate::plugin::check_field;
use crate::{EngineType, FieldData, Runtime};

pub struct Instance {
    remote: Remote,
    pub engine: EngineType,
    runtime: Rc<Runtime>,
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
        let parameters = bind("parameter", &manifest.parameters, given, resolve)
            .map_err(|error| error.within(&manifest.name))?;
        let remote = runtime.timed(&manifest.name, || Remote::create(runtime, &engine, &parameters))?;
        if runtime.has_gpu() && !manifest.gpu {
            tracing::info!("{} has no GPU path, and runs on the CPU", manifest.name);
        }
        Ok(Self {
            remote,
            engine,
            runtime: runtime.clone(),
            parameters: parameters.into(),
            contents: RefCell::new(None),
        })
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
        let Contents { supports, fields: own, stepping, settled } =
            self.remote.contents()?.decode().map_err(faulty)?;
        own.iter().try_for_each(check_field).map_err(faulty)?;
        let mut fields = [self.manifest().fields.clone(), own].concat();
        fields.retain(|field| supports.iter().any(|(name, _)| *name == field.support));
        Ok(self
            .contents
            .borrow_mut()
            .insert(Rc::new(Contents { supports, fields, stepping, settled }))
            .clone())
    }

    /// A field's declaration and support, without computing it.
    pub fn declaration(&self, name: &str) -> Result<(Field, Support)> {
        let contents = self.contents()?;
        let field = contents.fields.iter().find(|field| field.name == name);
        let support =
            field.and_then(|field| contents.supports.iter().find(|(name, _)| *name == field.support));
        if let Some((field, (_, support))) = field.zip(support) {
            return Ok((field.clone(), support.clone()));
        }
        let manifest = self.manifest();
        let error =
            if let Some(Field { support, .. }) = manifest.fields.iter().find(|field| field.name == name) {
                Error::input(format!(
                    "the field `{name}` lives on `{support}`, which this instance does not have"
                ))
                .help(format!("`consort describe {}` shows the parameters that make it", self.name()))
            } else if self.declared_command(name).is_ok() {
                Error::input(format!("`{name}` is a command")).help(format!("call it: {name}()"))
            } else {
                let names = contents
                    .fields
                    .iter()
                    .map(|field| &field.name)
                    .chain(manifest.parameters.iter().map(|item| &item.name));
                Error::unknown("field or parameter", name, names.map(String::as_str))
            };
        Err(error.within(self.name()))
    }

    /// Brings a field up to date, wherever the engine keeps it.
    pub fn field(&self, name: &str) -> Result<FieldData<'_>> {
        let (field, support) = self.declaration(name)?;
        FieldData::new(&self.runtime, field, support, self.remote.field(name)?)
            .map_err(|error| error.within(self.name()))
    }

    /// Sets an input field from an array of its shape, or one that repeats to it.
    pub fn set_field(&self, name: &str, values: &Array) -> Result<()> {
        self.set_values(name, &values.numbers()?, values.shape(), &values.unit)
    }

    /// The same from bare values.
    pub fn set_values<T: Element>(
        &self,
        name: &str,
        values: &[T],
        shape: &[usize],
        unit: &Unit,
    ) -> Result<()> {
        let blame = |error: Error| error.within(format!("{}.{name}", self.name()));
        if !self.declaration(name)?.0.input {
            return Err(blame(Error::input("the engine computes this field, so it cannot be set")));
        }
        self.field(name)?.write(values, shape, unit).map_err(blame)?;
        // An input may move a support, as a cell does its map.
        self.contents.take();
        self.remote.absorb(name)
    }

    pub fn declared_parameter(&self, name: &str) -> Option<&Parameter> {
        self.manifest().parameters.iter().find(|parameter| parameter.name == name)
    }

    pub fn parameter(&self, parameter: &Parameter) -> Result<Datum> {
        unbind(parameter, self.parameters.borrow().get(&parameter.name).cloned().unwrap_or_default())
    }

    pub fn set_parameter(&self, parameter: &Parameter, datum: &Datum, resolve: Resolver) -> Result<()> {
        let value =
            bind_one("parameter", parameter, datum, resolve).map_err(|error| error.within(self.name()))?;
        if !parameter.changeable {
            let message =
                format!("{}: `{}` cannot change once the engine is made", self.name(), parameter.name);
            return Err(Error::input(message).help("give it to `add`"));
        }
        let replace = |value| match &mut *self.parameters.borrow_mut() {
            Value::Map(entries) => entries
                .iter_mut()
                .find(|(name, _)| *name == parameter.name)
                .map(|(_, old)| std::mem::replace(old, value)),
            _ => None,
        };
        let old = replace(value);
        self.contents.take();
        let configured = self.remote.configure(&self.parameters.borrow());
        configured.inspect_err(|_| drop(old.map(replace)))
    }

    pub fn declared_command(&self, name: &str) -> Result<&Command> {
        let commands = &self.manifest().commands;
        let unknown = || {
            Error::unknown("command", name, commands.iter().map(|command| command.name.as_str()))
                .within(self.name())
        };
        commands.iter().find(|command| command.name == name).ok_or_else(unknown)
    }

    pub fn command(&self, command: &Command, given: &[(String, Datum)], resolve: Resolver) -> Result<Datum> {
        let blame = |error: Error| error.within(format!("{}.{}", self.name(), command.name));
        let arguments = bind("argument", &command.arguments, given, resolve).map_err(blame)?;
        self.contents.take();
        let result = self.remote.command(&command.name, &arguments)?;
        command.result.as_ref().map_or(Ok(Datum::Null), |declared| unbind(declared, result).map_err(blame))
    }

    pub fn advance(&self, until: Time) -> Result<Time> {
        self.contents.take();
        self.remote.advance(until)
    }

    pub fn save(&self) -> Result<Value> {
        self.remote.save()
    }

    pub fn load(&self, state: &Value) -> Result<()> {
        self.contents.take();
        self.remote.load(state)
    }

    /// The bytes that it needs to give all its fields, or zero if it cannot tell.
    pub fn memory(&self) -> Result<u64> {
        self.remote.memory()
    }
}

//! Gives functions to the interpreter. Most take any values, so that a wrong one gets our message.

use std::any::TypeId;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_formats::Datum;
use consort_formats::file::folder_of;
use consort_sdk::Result;
use rhai::{Dynamic, Engine, Module, Position};

use crate::convert::{raise, to_datum, to_dynamic};
use crate::session::Session;

pub struct Bindings {
    pub engine: Engine,
    pub session: Rc<Session>,
    module: Module,
    names: Vec<String>,
}

/// A call's surroundings.
pub struct Call<'a> {
    pub session: &'a Rc<Session>,
    /// The file that made it.
    file: &'a Path,
    position: Position,
}

impl Call<'_> {
    /// Where a path leads: from the working folder if `--set` gave it, and else from the caller's file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        // A script may spell out the very name that `--set` gave for something else.
        let spelt_out = || {
            let text = self.session.sources.text(self.file)?;
            let line = text.lines().nth(self.position.line()? - 1)?;
            let call: String = line.chars().skip(self.position.position()? - 1).collect();
            Some(call.split_once('(')?.1.trim_start().starts_with(&format!("\"{path}\"")))
        };
        let given = self.session.parameters.borrow().was_given(path) && spelt_out() != Some(true);
        if given { path.into() } else { folder_of(self.file).join(path) }
    }
}

/// Stands for a parameter of any type. Rhai tries functions with exact types first.
pub fn any() -> TypeId {
    TypeId::of::<Dynamic>()
}

impl Bindings {
    pub fn new(engine: Engine, session: Rc<Session>) -> Self {
        Self { engine, session, module: Module::new(), names: Vec::new() }
    }

    /// The interpreter, in which our functions come before Rhai's own, and their names.
    pub fn finish(mut self) -> (Engine, Vec<String>) {
        self.engine.register_global_module(self.module.into());
        (self.engine, self.names)
    }

    /// A function of Rhai's own values, of which it may change the first.
    pub fn raw(
        &mut self,
        name: &str,
        types: &[TypeId],
        body: impl Fn(&Call, &mut [&mut Dynamic]) -> Result<Dynamic> + 'static,
    ) {
        self.boxed(name, types, false, Rc::new(body));
    }

    /// As [`Bindings::raw`], for one that does change its first argument.
    pub fn changing(
        &mut self,
        name: &str,
        types: &[TypeId],
        body: impl Fn(&Call, &mut [&mut Dynamic]) -> Result<()> + 'static,
    ) {
        self.boxed(
            name,
            types,
            true,
            Rc::new(move |call, arguments| body(call, arguments).map(Dynamic::from)),
        );
    }

    /// A function of plain data, with these exact types.
    pub fn typed(
        &mut self,
        name: &str,
        types: &[TypeId],
        body: impl Fn(&[Datum]) -> Result<Datum> + 'static,
    ) {
        self.raw(name, types, move |_, arguments| body(&data(arguments)?).map(to_dynamic));
    }

    /// A function of plain data.
    pub fn function(
        &mut self,
        name: &str,
        arity: RangeInclusive<usize>,
        body: impl Fn(&[Datum]) -> Result<Datum> + Clone + 'static,
    ) {
        self.action(name, arity, move |_, arguments| body(arguments));
    }

    /// A function of plain data that needs the session.
    pub fn action(
        &mut self,
        name: &str,
        arity: RangeInclusive<usize>,
        body: impl Fn(&Call, &[Datum]) -> Result<Datum> + Clone + 'static,
    ) {
        for count in arity {
            let body = body.clone();
            self.raw(name, &vec![any(); count], move |call, arguments| {
                body(call, &data(arguments)?).map(to_dynamic)
            });
        }
    }

    /// Lets `for` run over a type.
    pub fn iterate<T: Clone + 'static, Items: Iterator<Item = Datum> + 'static>(
        &mut self,
        items: fn(T) -> Items,
    ) {
        self.module.set_iter(TypeId::of::<T>(), move |value| Box::new(items(value.cast()).map(to_dynamic)));
    }

    fn boxed(&mut self, name: &str, types: &[TypeId], changes: bool, body: Body) {
        if name.starts_with(char::is_alphabetic) && !name.contains('$') {
            self.names.push(name.to_owned());
        }
        let session = self.session.clone();
        let function = move |context: Option<rhai::NativeCallContext>, arguments: &mut [&mut Dynamic]| {
            let source = context.as_ref().and_then(|context| context.call_source());
            let file = source.map_or(session.sources.script.as_path(), Path::new);
            let position = context.as_ref().map_or(Position::NONE, |context| context.call_position());
            body(&Call { session: &session, file, position }, arguments).map_err(raise)
        };
        // Rhai writes the first argument of a method back to the property that it came from, which
        // for an engine's field would be a write. Only functions that change it are methods.
        let (func, has_context, is_pure, is_volatile) = (rhai::Shared::new(function), true, !changes, true);
        let function = match changes {
            true => rhai::RhaiFunc::Method { func, has_context, is_pure, is_volatile },
            false => rhai::RhaiFunc::Pure { func, has_context, is_pure, is_volatile },
        };
        rhai::FuncRegistration::new(name).in_global_namespace().set_into_module_raw(
            &mut self.module,
            types,
            function,
        );
    }
}

type Body = Rc<dyn Fn(&Call, &mut [&mut Dynamic]) -> Result<Dynamic>>;

pub fn data(arguments: &[&mut Dynamic]) -> Result<Vec<Datum>> {
    arguments.iter().map(|argument| to_datum(argument)).collect()
}

/// An argument whose type the function's registration fixes.
pub fn known<T: Clone + 'static>(argument: &Dynamic) -> T {
    argument.read_lock::<T>().expect("Rhai matched the argument's type").clone()
}

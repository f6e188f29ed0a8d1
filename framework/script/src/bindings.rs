//! Gives functions to the interpreter. Most take any values, so that a wrong one gets our message.

use std::any::TypeId;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_formats::Datum;
use consort_formats::file::folder_of;
use consort_host::monitor;
use consort_sdk::{Error, Fault, Result};
use rhai::{
    Dynamic, Engine, EvalAltResult, FuncRegistration, GlobalRuntimeState, Module, NativeCallContext, Position,
};

use crate::captures::checksum;
use crate::convert::{raise, to_datum, to_dynamic};
use crate::diagnostic::Traced;
use crate::session::Session;

pub struct Bindings {
    pub engine: Engine,
    pub session: Rc<Session>,
    module: Module,
    /// Each function's name, and its number of arguments.
    pub signatures: Vec<(String, usize)>,
}

/// A call's surroundings.
pub struct Call<'a> {
    pub session: &'a Rc<Session>,
    /// The file that made it.
    pub file: &'a Path,
    pub position: Position,
    context: &'a NativeCallContext<'a>,
}

impl Call<'_> {
    /// `file:line`, with the file's own name alone.
    pub fn place(&self) -> String {
        format!(
            "{}:{}",
            self.file.file_name().unwrap_or_default().display(),
            self.position.line().unwrap_or(0)
        )
    }

    pub fn global(&self) -> &GlobalRuntimeState {
        self.context.global_runtime_state()
    }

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
        Self { engine, session, module: Module::new(), signatures: Vec::new() }
    }

    /// The interpreter, in which our functions come before Rhai's own, and their names.
    pub fn finish(mut self) -> (Engine, Vec<String>) {
        // Rhai gives every value a property `tag`, which would hide a column or a field of that name. With this
        // error it goes on to the value's indexer, as for any other name.
        let setter = |value| ("set$tag", vec![any(), value]);
        for (name, types) in [("get$tag", vec![any()]), setter(any()), setter(TypeId::of::<i64>())] {
            let func = rhai::Shared::new(|_: Option<NativeCallContext>, _: &mut [&mut Dynamic]| {
                Err(Box::new(EvalAltResult::ErrorDotExpr(
                    "this has no property `tag`".into(),
                    Position::NONE,
                )))
            });
            let function =
                rhai::RhaiFunc::Pure { func, has_context: false, is_pure: true, is_volatile: true };
            FuncRegistration::new(name).in_global_namespace().set_into_module_raw(
                &mut self.module,
                types,
                function,
            );
        }
        self.engine.register_global_module(self.module.into());
        (self.engine, self.signatures.into_iter().map(|own| own.0).collect())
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
        let is_named = name.starts_with(char::is_alphabetic) && !name.contains('$');
        if is_named {
            self.signatures.push((name.to_owned(), types.len()));
        }
        // What is given to a simulation, an engine or a file decides what a checkpoint holds.
        let arranges = types.first().is_some_and(|&first| crate::convert::is_handle(first))
            && !name.contains("get$")
            && name != "run";
        let witnessed = (arranges
            || matches!(name, "write" | "report" | "plot" | "contour" | "simulation" | "series"))
        .then(|| name.to_owned());
        let session = self.session.clone();
        let function = move |context: Option<NativeCallContext>, arguments: &mut [&mut Dynamic]| {
            let context = context.expect("the function is registered as one that has a context");
            let file = context.call_source().map_or(session.sources.script.as_path(), Path::new);
            let true_file = is_named
                .then(|| session.sources.true_file(file, context.call_position(), context.fn_name()))
                .flatten();
            let file = true_file.as_deref().unwrap_or(file);
            let call = Call { session: &session, file, position: context.call_position(), context: &context };
            session.trail.borrow_mut().clear();
            let mut attempt = || {
                witnessed.iter().try_for_each(|name| {
                    session.witness(|| {
                        checksum(&session.sources, name, arguments.iter().map(|argument| &**argument))
                    })
                })?;
                let result = body(&call, arguments);
                session.check_inputs().and(result)
            };
            attempt().map_err(|error| thrown(&session, error))
        };
        // Rhai writes the first argument of a method back to the property that it came from, which
        // for an engine's field would be a write. Only functions that change it are methods.
        let (func, has_context, is_pure, is_volatile) = (rhai::Shared::new(function), true, !changes, true);
        let function = match changes {
            true => rhai::RhaiFunc::Method { func, has_context, is_pure, is_volatile },
            false => rhai::RhaiFunc::Pure { func, has_context, is_pure, is_volatile },
        };
        FuncRegistration::new(name).in_global_namespace().set_into_module_raw(
            &mut self.module,
            types,
            function,
        );
    }
}

/// An error as Rhai carries it, with its places inside any closure.
fn thrown(session: &Session, error: Error) -> Box<EvalAltResult> {
    let error =
        if error.fault == Fault::Cancelled && monitor::stop_requested() { session.stop() } else { error };
    let trail = session.trail.take();
    if session.is_fatal.get() || matches!(error.fault, Fault::Cancelled | Fault::Device) {
        // Only this kind passes through `catch`, and it cannot hold other errors.
        return Box::new(EvalAltResult::ErrorTerminated(
            Dynamic::from(Traced { error, trail }),
            Position::NONE,
        ));
    }
    trail.into_iter().rev().fold(raise(error), |mut inner, (file, position)| {
        inner.set_position(position);
        Box::new(EvalAltResult::ErrorInFunctionCall(
            String::new(),
            file.to_string_lossy().into_owned(),
            inner,
            Position::NONE,
        ))
    })
}

type Body = Rc<dyn Fn(&Call, &mut [&mut Dynamic]) -> Result<Dynamic>>;

pub fn data(arguments: &[&mut Dynamic]) -> Result<Vec<Datum>> {
    arguments.iter().map(|argument| to_datum(argument)).collect()
}

/// An argument whose type the function's registration fixes.
pub fn known<T: Clone + 'static>(argument: &Dynamic) -> T {
    argument.read_lock::<T>().expect("Rhai matched the argument's type").clone()
}

//! A script's function, kept to be called or compiled later.
//!
//! It shares the variables that it captures, so a change between two runs reaches it. A loop's variable,
//! which would always be the last, is taken as it is when the closure is handed over.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::rc::Rc;

use consort_host::Member;
use consort_sdk::{Error, Result};
use rhai::{Dynamic, FnPtr, GlobalRuntimeState, NativeCallContext, Position};

use crate::bindings::Call;
use crate::captures::{DEEPEST, Likeness, fingerprint, reach, visit};
use crate::convert::is_handle;
use crate::session::Session;
use crate::syntax::Function;
use crate::time::{Sim, SimulationHandle};

#[derive(Clone)]
pub struct Closure {
    pub session: Rc<Session>,
    pub pointer: FnPtr,
    pub function: Rc<Function>,
    /// The imports and constants that it can see.
    pub global: GlobalRuntimeState,
    /// The fingerprint of each captured value when a run began, and copies that keep their addresses.
    before: RefCell<(Vec<u64>, Vec<Dynamic>)>,
    /// It sets its random draws apart from all others, once it is compiled.
    pub salt: f64,
}

/// How a closure holds the simulations that it captures. One that holds its own would never be freed.
#[derive(Clone, Copy)]
pub enum Hold<'a> {
    AllWeakly,
    Weakly(&'a Rc<Sim>),
}

impl Closure {
    pub fn new(call: &Call, given: &Dynamic, hold: Hold, most_parameters: usize) -> Result<Rc<Self>> {
        let session = call.session;
        let pointer = given.read_lock::<FnPtr>().ok_or_else(|| {
            let found = crate::convert::describe(given);
            Error::input(format!("expected a closure, found {found}")).help("write one as |element| …")
        })?;
        let pointer = freeze(call, &pointer, hold, 0)?;
        let function = session.sources.pointed_to(call.file, &pointer, None)?;
        let closure = Self {
            global: session.sources.state_for(&function.file, call.global()),
            session: session.clone(),
            pointer,
            function,
            before: RefCell::default(),
            salt: 0.0,
        };
        if closure.arity() > most_parameters {
            return Err(Error::input(format!(
                "this closure takes {} arguments, and is given at most {most_parameters}",
                closure.arity()
            )));
        }
        let closure = Rc::new(closure);
        session.journal.keep_closure(&closure);
        Ok(closure)
    }

    pub fn arity(&self) -> usize {
        self.function.parameters.len() - self.pointer.curry().len()
    }

    pub fn context<'a>(&'a self, engine: &'a rhai::Engine, position: Position) -> NativeCallContext<'a> {
        NativeCallContext::new_with_all_fields(engine, "", None, &self.global, position)
    }

    /// Notes its captured values, so that [`Closure::call`] can tell if it changes one.
    pub fn remember(&self) {
        let mut copies = Vec::new();
        self.pointer.curry().iter().for_each(|value| {
            visit(value, &mut |inner| copies.extend(inner.is_variant().then(|| inner.clone())))
        });
        // Handles hold no values, and a copy of one might keep its simulation alive.
        copies.retain(|copy| !is_handle(copy.type_id()));
        self.before.replace((self.pointer.curry().iter().map(identity).collect(), copies));
    }

    /// Interprets it, with as many of the arguments as it takes.
    pub fn call(&self, arguments: &[Dynamic]) -> Result<Dynamic> {
        let (engine, mut arguments) = (self.session.engine()?, arguments[..self.arity()].to_vec());
        let result = self.pointer.call_raw(&self.context(&engine, Position::NONE), None, &mut arguments);
        let result = result.map_err(|failure| self.session.trace(*failure, &self.function.file))?;
        let before = self.before.borrow();
        let mut captures = self.pointer.curry().iter().zip(&self.function.parameters).zip(&before.0);
        match captures.find_map(|((now, name), before)| (identity(now) != *before).then_some(name)) {
            None => Ok(result),
            Some(name) => Err(Error::input(format!(
                "it changed the captured `{name}`, which a checkpoint could not keep"
            ))
            .help(
                if self.session.trials.get() > 0 && self.session.running.borrow().is_empty() {
                    "a trial leaves nothing but its value".to_owned()
                } else {
                    format!("keep it in the simulation's state: sim.state.{name}")
                },
            )),
        }
    }

    /// The members that it can reach through what it captures.
    pub fn members(&self) -> Vec<Rc<Member>> {
        let mut members = Vec::new();
        self.surroundings().iter().for_each(|value| reach(value, &mut members));
        members
    }

    /// What it captures, and the constants that its functions read.
    pub fn surroundings(&self) -> Vec<Dynamic> {
        let mut values = self.pointer.curry().to_vec();
        for function in self.functions() {
            values.extend(
                function
                    .constants
                    .iter()
                    .filter_map(|(alias, name)| self.constant(&function.file, alias, name)),
            );
        }
        values
    }

    /// What `alias::name` is in a file.
    pub fn constant(&self, file: &Path, alias: &str, name: &str) -> Option<Dynamic> {
        match alias {
            "global" => self.global.constants.as_ref()?.borrow().get(name).cloned(),
            _ => self.session.sources.module(file, alias)?.1.get_var(name),
        }
    }

    /// It, and all the functions that it may call.
    pub fn functions(&self) -> Vec<Rc<Function>> {
        let (sources, mut names) = (&self.session.sources, Vec::new());
        for value in self.pointer.curry() {
            visit(value, &mut |inner| {
                names.extend(inner.read_lock::<FnPtr>().map(|pointer| pointer.fn_name().to_owned()))
            });
        }
        let mut all = vec![self.function.clone()];
        all.extend(names.iter().flat_map(|name| sources.functions_anywhere(&self.function.file, name)));
        let mut seen: HashSet<_> = all.iter().map(Rc::as_ptr).collect();
        let mut next = 0;
        while let Some(function) = all.get(next).cloned() {
            let called = function
                .calls
                .iter()
                .flat_map(|(alias, name)| sources.functions_in(&function.file, alias, name));
            all.extend(called.filter(|function| seen.insert(Rc::as_ptr(function))));
            next += 1;
        }
        all
    }

    /// With a new salt, if it draws random numbers. Others take none, so that they change no one's draws.
    pub fn salted(self: Rc<Self>) -> Rc<Self> {
        if !self
            .functions()
            .iter()
            .flat_map(|function| &function.calls)
            .any(|(_, name)| ["random", "normal", "poisson", "binomial"].contains(&name.as_str()))
        {
            return self;
        }
        let salted = Rc::new(Self { salt: self.session.salt(), ..(*self).clone() });
        self.session.journal.keep_closure(&salted);
        salted
    }
}

/// Keeps a variable that holds a handle from being shared with the closures that capture it. Rhai locks
/// a shared variable while one of its methods runs, and would refuse `sim.every(1.s, || sim.stop())`.
pub fn capture_handles_by_value(engine: &mut rhai::Engine) {
    #[expect(deprecated, reason = "Rhai marks its unstable interfaces so, and its version is pinned")]
    engine.on_var(|name, _, mut context| {
        let shared = context.scope().get(name).filter(|value| value.is_shared());
        let is_one =
            |value: &&Dynamic| value.read_lock::<Dynamic>().is_some_and(|inner| is_handle(inner.type_id()));
        let Some(handle) = shared.filter(is_one).map(Dynamic::flatten_clone) else { return Ok(None) };
        Ok(match context.scope_mut().get_mut(name) {
            Some(variable) => {
                *variable = handle;
                None
            }
            None => Some(handle),
        })
    });
}

fn freeze(call: &Call, pointer: &FnPtr, hold: Hold, depth: usize) -> Result<FnPtr> {
    let (sources, mut frozen) = (&call.session.sources, pointer.clone());
    if !pointer.is_curried() {
        return Ok(frozen);
    }
    let function = sources.pointed_to(call.file, pointer, None)?;
    for (value, name) in frozen.iter_curry_mut().zip(&function.parameters) {
        let plain = value.flatten_clone();
        if let Some(simulation) = plain.read_lock::<SimulationHandle>() {
            *value = Dynamic::from(simulation.held(hold));
        } else if let Some(inner) = plain.read_lock::<FnPtr>().filter(|_| depth < DEEPEST) {
            *value = freeze(call, &inner, hold, depth + 1)?.into();
        } else if !value.is_shared() || sources.is_loop_variable(&function.file, name) {
            *value = plain.clone().into_shared();
        }
    }
    Ok(frozen)
}

fn identity(value: &Dynamic) -> u64 {
    let mut hasher = DefaultHasher::new();
    fingerprint(value, Likeness::Identity, &mut hasher);
    hasher.finish()
}

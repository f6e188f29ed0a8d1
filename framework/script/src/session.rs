//! One run of one script.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use consort_formats::memory;
use consort_host::time::Simulation;
use consort_host::{Plugin, Registry, Runtime, monitor};
use consort_output::RunFolder;
use consort_sdk::{Error, Fault, Result, byte_size};
use rhai::{Dynamic, Engine, EvalAltResult, OptimizationLevel, Position};

use crate::bindings::Bindings;
use crate::convert::{Outcome, raise};
use crate::journal::Journal;
use crate::parameters::Parameters;
use crate::random::Streams;
use crate::restart::{Checkpoints, Restart};
use crate::sources::{Importer, Sources};
use crate::time::Sim;
use crate::{Diagnostic, ScriptParameter, diagnostic, tokens};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Run,
    /// Stop before the first computation, and write nothing.
    Check,
    /// Stop as soon as the parameters are known.
    Help,
}

pub struct Job {
    pub script: PathBuf,
    /// The script's name in messages.
    pub name: String,
    pub mode: Mode,
    /// From `--set`.
    pub settings: Vec<(String, String)>,
    pub runtime: Rc<Runtime>,
    pub registry: Rc<Registry>,
    /// None for a script that only gets checked.
    pub folder: Option<RunFolder>,
    /// None for a run that writes no checkpoints, even when it is stopped.
    pub restart: Option<Restart>,
    pub print: fn(&str),
    /// The scripts inside the binary.
    pub bundled: Files,
}

/// Each one's path and contents.
pub type Files = &'static [(&'static str, &'static [u8])];

pub struct Finished {
    pub result: Result<(), Box<Diagnostic>>,
    pub folder: Option<RunFolder>,
    pub sha256: String,
    /// The comment at the top of the script.
    pub description: String,
    pub parameters: Vec<ScriptParameter>,
    /// Those whose engines it used.
    pub plugins: Vec<Rc<Plugin>>,
    /// The simulations that a check made.
    pub simulations: Vec<Rc<Simulation>>,
    /// Where and why a check stopped.
    pub stopped: Option<Box<Diagnostic>>,
    /// Whether it stopped on request, and has a checkpoint.
    pub is_paused: bool,
    /// Whether it never came to the checkpoint that it was to resume from, and so changed nothing.
    pub is_behind: bool,
    pub resumes: u32,
}

/// What the script's functions share.
pub struct Session {
    pub mode: Mode,
    pub runtime: Rc<Runtime>,
    pub registry: Rc<Registry>,
    pub folder: RefCell<Option<RunFolder>>,
    pub parameters: RefCell<Parameters>,
    pub sources: Sources,
    pub plugins: RefCell<Vec<Rc<Plugin>>>,
    /// Kept by a check, to show afterwards.
    pub simulations: RefCell<Vec<Rc<Sim>>>,
    pub journal: Journal,
    pub checkpoints: Checkpoints,
    pub is_restartable: bool,
    /// The simulations whose `run` is under way, from the outermost.
    pub running: RefCell<Vec<Rc<Sim>>>,
    /// The last whose `run` the script itself called.
    pub last_run: RefCell<Weak<Sim>>,
    /// Whether a simulation records at the root of the Zarr store.
    pub has_root_group: Cell<bool>,
    pub streams: Streams,
    /// How many trials are under way.
    pub trials: Cell<usize>,
    pub bundled: Files,
    /// Warnings for the end, each with whether it has been made needless.
    pub if_idle: RefCell<Vec<(Rc<Cell<bool>>, String)>>,
    /// The interpreter, and the names of the functions that we gave it.
    interpreter: OnceCell<(Weak<Engine>, Vec<String>)>,
    /// Where inside a closure the error now on its way out arose, from the outermost call.
    pub trail: RefCell<Vec<(PathBuf, Position)>>,
    /// Whether that error is one that no script may catch.
    pub is_fatal: Cell<bool>,
}

impl Session {
    pub fn start(job: Job) -> (Rc<Self>, Rc<Engine>) {
        let (plugins, simulations, journal, running, last_run, has_root_group, interpreter, trail, is_fatal) =
            Default::default();
        let session = Rc::new(Self {
            mode: job.mode,
            sources: Sources::new(&job.script, &job.name),
            streams: Streams::new(job.runtime.seed),
            runtime: job.runtime,
            registry: job.registry,
            folder: job.folder.into(),
            parameters: Parameters::new(job.settings).into(),
            is_restartable: job.restart.is_some(),
            checkpoints: Checkpoints::new(job.restart.unwrap_or_default()),
            plugins,
            simulations,
            journal,
            running,
            last_run,
            has_root_group,
            interpreter,
            trail,
            is_fatal,
            if_idle: RefCell::default(),
            trials: Cell::new(0),
            bundled: job.bundled,
        });
        if session.is_restartable {
            session.journal.start();
        }
        let (engine, functions) = self::interpreter(&session, job.print);
        let engine = Rc::new(engine);
        session.interpreter.get_or_init(|| (Rc::downgrade(&engine), functions));
        (session, engine)
    }

    /// Ends a script that is only being checked, since it is about to compute `what`.
    pub fn may_compute(&self, what: impl FnOnce() -> String) -> Result<()> {
        if self.mode == Mode::Run { Ok(()) } else { Err(Error::new(Fault::Cancelled, what())) }
    }

    /// Refuses inside a callback what a resumed run could not make again.
    pub fn may_arrange(&self, what: &str) -> Result<()> {
        if self.running.borrow().is_empty() {
            return Ok(());
        }
        Err(Error::input(format!("a callback cannot {what}"))
            .help("do that before `run`; `when` and sim.state can switch things on later"))
    }

    pub fn engine(&self) -> Result<Rc<Engine>> {
        self.interpreter
            .get()
            .and_then(|(engine, _)| engine.upgrade())
            .ok_or_else(|| Error::failed("the script has ended"))
    }

    pub fn functions(&self) -> &[String] {
        self.interpreter.get().map_or(&[], |(_, functions)| functions)
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions().iter().any(|own| own == name)
    }

    /// Makes an error one that ends the run.
    pub fn fatal(&self, error: Error) -> Error {
        self.is_fatal.set(true);
        error
    }

    /// Says where an error arose, unless that is known already.
    pub fn blame(&self, file: &Path, position: Position) {
        if self.trail.borrow().is_empty() && !position.is_none() {
            self.trail.borrow_mut().push((file.to_owned(), position));
        }
    }

    /// The interpreter's error as ours, with its places kept.
    pub fn trace(&self, failure: EvalAltResult, file: &Path) -> Error {
        let (error, mut trail) = diagnostic::unwind(failure, file, &self.sources, self.functions());
        trail.retain(|(_, position)| !position.is_none());
        self.trail.replace(trail);
        error
    }

    pub fn diagnose(&self, failure: EvalAltResult) -> Box<Diagnostic> {
        Box::new(Diagnostic::new(failure, &self.sources, self.functions()))
    }

    pub fn finish(&self, result: Result<(), Box<Diagnostic>>) -> Finished {
        let (result, stopped) = match result {
            Err(stop)
                if self.mode != Mode::Run
                    && stop.error.fault == Fault::Cancelled
                    && !monitor::cancelled() =>
            {
                (Ok(()), Some(stop))
            }
            other => (other, None),
        };
        if result.is_ok() && self.mode == Mode::Run {
            self.parameters.borrow().warn_of_unused();
            // A resumed run has not seen all that was done.
            let idle = self
                .if_idle
                .take()
                .into_iter()
                .filter(|(was_used, _)| !was_used.get() && self.checkpoints.resumes.get() == 0);
            idle.for_each(|(_, warning)| tracing::warn!("{warning}"));
        }
        let living = self.checkpoints.living_simulations();
        living.iter().for_each(|simulation| simulation.report_couplings());
        let (sha256, description) = self.sources.about_script();
        Finished {
            is_paused: result.is_err() && self.checkpoints.has_stopped.get(),
            is_behind: self.checkpoints.is_pending(),
            resumes: self.checkpoints.resumes.get(),
            result,
            folder: self.folder.take(),
            sha256,
            description,
            parameters: self.parameters.borrow().declared.clone(),
            plugins: self.plugins.take(),
            simulations: self.simulations.take().iter().map(|simulation| simulation.core.clone()).collect(),
            stopped,
        }
    }
}

pub fn run(job: Job) -> Finished {
    let (session, engine) = Session::start(job);
    let script = || -> Outcome<()> {
        let ast = session.sources.compile(&engine, &session.sources.script)?;
        let names = session.sources.scanner.parameter_names();
        if session.parameters.borrow_mut().expect(names, session.mode).map_err(raise)? {
            session.begin_resuming().map_err(raise)?;
            engine.run_ast(&ast)?;
            // Rhai's `sort` swallows the errors of its closure, this one too.
            if session.checkpoints.has_stopped.get() {
                return Err(raise(Error::cancelled()));
            }
        }
        session.catch_up().map_err(raise)
    };
    let mut own = None;
    let agreed = session.runtime.ranks.together(|| {
        let result = session.runtime.timed("script", script);
        result.map_err(|failure| own.insert(session.diagnose(*failure)).error.clone())
    });
    session.finish(agreed.map_err(|error| {
        let mut failure = own.unwrap_or_else(|| error.clone().into());
        failure.error = error;
        failure
    }))
}

/// What the interpreter does every so often.
fn look_round(session: &Session) -> Result<bool> {
    const LEAST_FREE: u64 = 64 << 20;
    let free = memory::available();
    if free < LEAST_FREE {
        return Err(Error::input(format!("only {} of memory is left", byte_size(free as f64)))
            .help("check that no list, map or text grows without end"));
    }
    session.runtime.ranks.hear(false)
}

fn interpreter(session: &Rc<Session>, print: fn(&str)) -> (Engine, Vec<String>) {
    let mut engine = Engine::new();
    // The optimiser and the fast operators would both use Rhai's own `/` and `<`, and not ours.
    engine.set_optimization_level(OptimizationLevel::None).set_fast_operators(false);
    engine.set_fail_on_invalid_map_property(true).set_strict_variables(true).disable_symbol("eval");
    engine.set_max_expr_depths(256, 256).set_max_call_levels(200);
    engine.set_module_resolver(Importer::new(session));
    // What was printed before a checkpoint is not printed again.
    let own = session.clone();
    let print = move |text: &str| {
        if !own.journal.is_outermost() || own.checkpoints.is_news() {
            print(text);
        }
    };
    engine.on_print(print.clone()).on_debug(move |text, _, _| print(text));
    let own = session.clone();
    engine.on_progress(move |count| {
        // Ranks hear of a signal together, even in a loop that calls no engine.
        let heard = if count % (1 << 16) == 0 { look_round(&own) } else { Ok(false) };
        heard.err().or_else(|| monitor::cancelled().then(|| own.stop())).map(Dynamic::from)
    });
    crate::closure::capture_handles_by_value(&mut engine);
    tokens::register(&mut engine, session.sources.scanner.clone());
    bind(engine, session).finish()
}

pub(crate) fn bind(engine: Engine, session: &Rc<Session>) -> Bindings {
    let mut bindings = Bindings::new(engine, session.clone());
    for register in [
        crate::arithmetic::register,
        crate::maths::register,
        crate::quantities::register,
        crate::arrays::register,
        crate::tables::register,
        crate::maps::register,
        crate::statistics::register,
        crate::parameters::register,
        crate::files::register,
        crate::plots::register,
        crate::utilities::register,
        crate::random::register,
        crate::molecules::register,
        crate::trajectories::register,
        crate::regions::register,
        crate::packing::register,
        crate::fields::register,
        crate::routes::register,
        crate::engines::register,
        crate::own::register,
        crate::time::register,
    ] {
        register(&mut bindings);
    }
    bindings
}

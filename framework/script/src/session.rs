//! One run of one script.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use consort_host::{Instance, Plugin, Registry, Runtime, monitor};
use consort_output::RunFolder;
use consort_sdk::{Error, Fault, Result};
use rhai::{Dynamic, Engine, OptimizationLevel};

use crate::bindings::Bindings;
use crate::parameters::Parameters;
use crate::sources::{Importer, Sources};
use crate::{Diagnostic, ScriptParameter, arithmetic, arrays, engines, files, maths, parameters};
use crate::{molecules, quantities, statistics, tables, tokens, trajectories, utilities};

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
    pub print: fn(&str),
}

pub struct Finished {
    pub result: Result<(), Box<Diagnostic>>,
    pub folder: Option<RunFolder>,
    pub sha256: String,
    /// The comment at the top of the script.
    pub description: String,
    pub parameters: Vec<ScriptParameter>,
    /// Those whose engines it used.
    pub plugins: Vec<Rc<Plugin>>,
    /// The engines that a check made.
    pub instances: Vec<Rc<Instance>>,
    /// Where and why a check stopped.
    pub stopped: Option<Box<Diagnostic>>,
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
    pub instances: RefCell<Vec<Rc<Instance>>>,
}

impl Session {
    /// Ends a script that is only being checked, since it is about to compute `what`.
    pub fn may_compute(&self, what: impl FnOnce() -> String) -> Result<()> {
        if self.mode == Mode::Run { Ok(()) } else { Err(Error::new(Fault::Cancelled, what())) }
    }
}

pub fn run(job: Job) -> Finished {
    let session = Rc::new(Session {
        mode: job.mode,
        sources: Sources::new(&job.script, &job.name),
        runtime: job.runtime,
        registry: job.registry,
        folder: job.folder.into(),
        parameters: Parameters::new(job.settings).into(),
        plugins: RefCell::default(),
        instances: RefCell::default(),
    });
    let (engine, functions) = interpreter(&session, job.print);
    let result: crate::convert::Outcome<()> = session.runtime.timed("script", || {
        let ast = session.sources.compile(&engine, &job.script)?;
        let names = session.sources.scanner.parameter_names();
        if session.parameters.borrow_mut().expect(names, job.mode).map_err(crate::convert::raise)? {
            engine.run_ast(&ast)?;
        }
        Ok(())
    });
    let (result, stopped) =
        match result.map_err(|error| Box::new(Diagnostic::new(*error, &session.sources, &functions))) {
            Err(stop)
                if job.mode != Mode::Run && stop.error.fault == Fault::Cancelled && !monitor::cancelled() =>
            {
                (Ok(()), Some(stop))
            }
            other => (other, None),
        };
    if result.is_ok() && job.mode == Mode::Run {
        session.parameters.borrow().warn_of_unused();
    }
    let (sha256, description) = session.sources.about_script();
    Finished {
        result,
        folder: session.folder.take(),
        sha256,
        description,
        parameters: session.parameters.borrow().declared.clone(),
        plugins: session.plugins.take(),
        instances: session.instances.take(),
        stopped,
    }
}

/// The interpreter, and the names of the functions that we gave it.
fn interpreter(session: &Rc<Session>, print: fn(&str)) -> (Engine, Vec<String>) {
    let mut engine = Engine::new();
    // The optimiser and the fast operators would both use Rhai's own `/` and `<`, and not ours.
    engine.set_optimization_level(OptimizationLevel::None).set_fast_operators(false);
    engine.set_fail_on_invalid_map_property(true).set_strict_variables(true).disable_symbol("eval");
    engine.set_max_expr_depths(256, 256).set_max_call_levels(200);
    engine.set_module_resolver(Importer::new(session));
    engine.on_print(print).on_debug(move |text, _, _| print(text));
    engine.on_progress(|_| monitor::cancelled().then(|| Dynamic::from(Error::cancelled())));
    tokens::register(&mut engine, session.sources.scanner.clone());

    let mut bindings = Bindings::new(engine, session.clone());
    for register in [
        arithmetic::register,
        maths::register,
        quantities::register,
        arrays::register,
        tables::register,
        crate::maps::register,
        statistics::register,
        parameters::register,
        files::register,
        utilities::register,
        molecules::register,
        trajectories::register,
        engines::register,
    ] {
        register(&mut bindings);
    }
    bindings.finish()
}

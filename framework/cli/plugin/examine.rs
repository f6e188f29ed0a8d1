//! The child process of `consort plugin check`: it loads the plugin, runs an engine's case, and does one task.

use std::path::PathBuf;
use std::rc::Rc;

use clap::{Args, ValueEnum};
use consort_formats::file::{folder_of, write_bytes};
use consort_host::device::{self, Request};
use consort_host::{EngineType, Origin, Registry, Runtime};
use consort_output::RunFolder;
use consort_script::{Job, Mode};
use consort_sdk::{Error, Result, Stepping, Time, Value};
use serde::{Deserialize, Serialize};

use super::declarations;
use super::observation::Observation;
use super::subject::Subject;
use crate::bundle::PLUGINS;
use crate::run::job;
use crate::workflows::Script;

#[derive(Args)]
pub struct Options {
    file: PathBuf,
    task: Task,
    /// For the answer, and what is being tried
    folder: PathBuf,
    #[arg(long)]
    engine: Option<String>,
    #[arg(long)]
    case: Option<PathBuf>,
    #[arg(long)]
    device: Request,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Task {
    Load,
    Workflows,
    Observe,
    Manifest,
    Units,
    Parameters,
    Restart,
    Leaks,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// Each one's name, and whether it has a GPU path.
    Engines(Vec<(String, bool)>),
    Seen {
        values: Observation,
        /// The case's own, between devices.
        tolerance: Option<f64>,
        has_case: bool,
    },
    Passed,
    Skipped(String),
    Failed(String),
}

pub const ANSWER: &str = "answer.json";
pub const DOING: &str = "doing.txt";

/// The script's parameter for how far the devices may differ.
const TOLERANCE: &str = "device_tolerance";

pub fn examine(options: &Options) -> Result<()> {
    let answer = answer(options).unwrap_or_else(|error| Answer::Failed(error.to_string()));
    let json = serde_json::to_vec(&answer).map_err(|error| Error::failed(error.to_string()))?;
    write_bytes(&options.folder.join(ANSWER), json)
}

fn answer(options: &Options) -> Result<Answer> {
    if options.task == Task::Parameters {
        limit_memory()?;
    }
    let mut registry = Registry::default();
    registry.load(&options.file, Origin::File(options.file.clone()))?;
    if options.task == Task::Load {
        return Ok(Answer::Engines(
            registry.engines().map(|own| (own.manifest().name.clone(), own.manifest().gpu)).collect(),
        ));
    }
    // A case may couple to bundled engines. Those with this plugin's names fail to load, which is as it should be.
    let unpacked = PLUGINS.unpack()?;
    PLUGINS.files.iter().for_each(|own| _ = registry.load(&unpacked.path.join(own.0), Origin::Bundled));
    let Some(name) = &options.engine else { return workflows(&Rc::new(registry)) };
    let (engine, runtime) = (registry.engine(name)?, Runtime::new(device::select(options.device)?.device, 1));
    runtime.is_examined.set(true);
    let (registry, folder) = (Rc::new(registry), Some(RunFolder::at(&options.folder.join("run"), false)?));
    let script = case(options, &engine, &registry)?;
    let finished = consort_script::run(Job { folder, print: |_| (), ..job(&script, runtime, &registry) });
    finished.result.map_err(|failure| Error::failed(failure.to_string().trim_start_matches("error: ")))?;
    let mut members = finished.simulations.iter().flat_map(|own| own.members());
    let member = members.find(|own| own.engine.as_ref().is_some_and(|own| own.name() == name));
    let member = member.ok_or_else(|| Error::input(format!("{} adds no `{name}`", script.name)))?;
    if member.clock.get() == Time::ZERO {
        member.clock.set(match member.stepping {
            Stepping::Fixed(step) => Time(10 * step.0),
            Stepping::Adaptive => Time::from_seconds(1.0)?,
            Stepping::Static => Time::ZERO,
        });
    }
    let subject = Subject {
        engine,
        member,
        home: folder_of(&script.path).to_owned(),
        doing: options.folder.join(DOING),
    };
    let (manifest, member) = (subject.engine.manifest(), &subject.member);
    let seen = Observation::of(member)?;
    match options.task {
        Task::Load | Task::Workflows | Task::Observe => {
            let tolerance = finished.parameters.iter().find(|own| own.name == TOLERANCE);
            let tolerance = tolerance.map(|own| own.value.quantity()).transpose()?.map(|own| own.value);
            // A buffer whose writes are not declared shows only when it is read a second time.
            member.clock.set(member.clock.get() + member.clock.get());
            let values = seen.and(Observation::of(member)?);
            return Ok(Answer::Seen {
                values,
                tolerance,
                has_case: !script.path.starts_with(&options.folder),
            });
        }
        Task::Manifest => declarations::manifest(manifest, member)?,
        Task::Units => declarations::units(manifest, member)?,
        Task::Parameters => subject.parameters()?,
        Task::Restart => return subject.restart(&seen),
        Task::Leaks => subject.leaks()?,
    }
    Ok(Answer::Passed)
}

/// Those of the first plugin, each as far as its parameters.
fn workflows(registry: &Rc<Registry>) -> Result<Answer> {
    let prefix = format!("{}/", registry.plugins()[0].manifest.name);
    let names: Vec<_> = crate::workflows::all(registry)
        .into_iter()
        .map(|own| own.0)
        .filter(|name| name.starts_with(&prefix))
        .collect();
    for name in &names {
        let script = Script::shipped(name, registry)?;
        let run = |mode| {
            consort_script::run(Job { mode, print: |_| (), ..job(&script, Runtime::new(None, 1), registry) })
        };
        // One with parameters may refuse to go on without values. One with none is not started for its help.
        let finished = Some(run(Mode::Help))
            .filter(|own| !own.parameters.is_empty())
            .unwrap_or_else(|| run(Mode::Check));
        if let Err(mut failure) = finished.result {
            if failure.error.message.starts_with("cannot read") {
                failure.error.help = Some("the plugin must ship each file that its scripts use".into());
            }
            return Err(Error::failed(failure.to_string().trim_start_matches("error: ")));
        }
    }
    Ok(if names.is_empty() { Answer::Skipped(String::new()) } else { Answer::Passed })
}

/// The one that is given, or else shipped, or else the engine with its defaults.
fn case(options: &Options, engine: &EngineType, registry: &Registry) -> Result<Script> {
    let name = &engine.manifest().name;
    let shipped = || {
        let found = Script::shipped(&format!("{}/check/{name}", engine.plugin.manifest.name), registry);
        found.ok().filter(|own| own.path.is_file()).map(Ok)
    };
    options.case.as_ref().map(|path| Script::find(path, registry)).or_else(shipped).unwrap_or_else(|| {
        if let Some(needed) =
            engine.manifest().parameters.iter().find(|own| !own.optional && own.default == Value::Null)
        {
            return Err(Error::input(format!("there is no case, and `{}` has no default", needed.name))
                .help(format!(
                    "ship a script that sets the engine up as check/{name}.rhai, or give one with --case"
                )));
        }
        let path = options.folder.join("defaults.rhai");
        write_bytes(&path, format!("simulation().add(\"{name}\");"))?;
        Script::find(&path, registry)
    })
}

/// So that a parameter which asks for all the memory there is takes down only this process.
fn limit_memory() -> Result<()> {
    const BYTES: u64 = 4 << 30;
    // SAFETY: it only reads the struct. It fails only if the limit is lower already.
    unsafe { libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: BYTES, rlim_max: BYTES }) };
    Runtime::start_threads(Some(2))
}

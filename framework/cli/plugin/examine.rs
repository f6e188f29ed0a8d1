//! The child process of `consort plugin check`: it loads the plugin, runs an engine's case, and does one task.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::{Args, ValueEnum};
use consort_formats::Datum;
use consort_formats::file::{folder_of, unwritable, write_bytes};
use consort_host::device::{self, Request};
use consort_host::time::Simulation;
use consort_host::{EngineType, Instance, Member, Origin, Registry, Runtime};
use consort_output::RunFolder;
use consort_script::{Job, Mode};
use consort_sdk::{Error, Fault, Result, Stepping, Time, Value, byte_size};
use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::{declarations, extremes};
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

/// An engine as its case has left it.
struct Subject {
    engine: EngineType,
    member: Rc<Member>,
    /// The case's own folder, from which its paths start.
    home: PathBuf,
    doing: PathBuf,
}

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

/// The bytes that `malloc` has given out, which Rust's allocator uses too. It wraps around.
fn heap() -> i32 {
    // SAFETY: it only gives counts.
    let counts = unsafe { libc::mallinfo() };
    counts.uordblks.wrapping_add(counts.hblkhd)
}

/// A refusal is fine, if it says why.
fn tolerate<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.fault, Fault::Panic | Fault::Device)
                || error.message.ends_with("and no message") =>
        {
            Err(error)
        }
        other => Ok(other.ok()),
    }
}

/// Only of an instance that is small, so that it cannot take long.
fn first_step(member: &Member) -> Result<()> {
    let most = member
        .contents()?
        .supports
        .iter()
        .map(|own| own.1.shape().iter().map(|&n| n as f64).product())
        .fold(0.0, f64::max);
    match member.stepping {
        _ if member.memory()? > 1 << 28 || most > 1e6 => (),
        Stepping::Fixed(step) => member.clock.set(step),
        Stepping::Adaptive => member.clock.set(Time(1)),
        Stepping::Static => (),
    }
    member.catch_up()
}

impl Subject {
    /// Does something, and says what if that fails, even by a crash.
    fn trying<T>(&self, what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        std::fs::write(&self.doing, what).map_err(|error| unwritable(&self.doing, &error))?;
        work().map_err(|error| Error { help: None, ..error.within(what) })
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.home.join(Path::new(path))
    }

    /// A new instance from the case's parameters, perhaps with one changed.
    fn twin(&self, change: Option<(&str, &Datum)>) -> Result<Rc<Member>> {
        let mut given = self.member.engine.as_ref().map(|own| own.given.clone()).unwrap_or_default();
        given.retain(|(name, _)| change.is_none_or(|own| own.0 != name));
        given.extend(change.map(|(name, value)| (name.to_owned(), value.clone())));
        let runtime = &self.member.runtime;
        let instance = Instance::create(runtime, self.engine.clone(), &given, &|path| self.resolve(path))?;
        Simulation::new(runtime).add(&self.member.name, None, Some(instance))
    }

    fn restored(&self, saved: Value, time: Time) -> Result<Rc<Member>> {
        let twin = self.twin(None)?;
        twin.clock.set(time);
        twin.load(saved, false).map(|()| twin)
    }

    fn parameters(&self) -> Result<()> {
        for parameter in &self.engine.manifest().parameters {
            for value in extremes::of(parameter) {
                self.trying(&format!("with `{}` as {value}", parameter.name), || {
                    tolerate(self.twin(Some((&parameter.name, &value))).and_then(|twin| first_step(&twin)))?;
                    let Some(twin) = parameter.changeable.then(|| self.twin(None)).transpose()? else {
                        return Ok(());
                    };
                    let setting = twin
                        .engine
                        .as_ref()
                        .and_then(|own| own.setting(parameter, &value, &|path| self.resolve(path)).ok());
                    tolerate(setting.map_or(Ok(()), |setting| twin.configure(&setting))).map(drop)
                })?;
            }
        }
        Ok(())
    }

    /// `seen` is the engine now. It then goes on for as long again.
    fn restart(&self, seen: &Observation) -> Result<Answer> {
        let (member, now) = (&self.member, self.member.clock.get());
        let saved = match member.save() {
            Err(error) if error.fault == Fault::Input => return Ok(Answer::Skipped(error.message)),
            other => other?,
        };
        let same = |own: &Member, right: &Observation| {
            let difference =
                Observation::of(own)?.difference(right, None, ["", " where an unbroken run has"]);
            difference.map_or(Ok(()), |own| {
                Err(Error::failed(own + "; `save` and `load` must cover all that decides it"))
            })
        };
        self.trying("after saving", || same(member, seen))?;
        let twin = self.trying("in a new instance that has loaded the state", || {
            self.restored(saved.clone(), now).and_then(|own| same(&own, seen).map(|()| own))
        })?;
        [member, &twin].iter().for_each(|own| own.clock.set(now + now));
        let later = Observation::of(member)?;
        self.trying("as a new instance goes on from the state", || same(&twin, &later))?;
        self.trying("as an instance goes back to the state, and on again", || {
            member.load(saved.clone(), false).and_then(|()| same(member, &later))
        })?;
        self.trying("given an empty state", || {
            let Value::Map(mut entries) = saved else { return Ok(Answer::Passed) };
            entries.iter_mut().filter(|own| own.0 == "state").for_each(|own| own.1 = Value::Map(Vec::new()));
            let taken = tolerate(self.restored(Value::Map(entries), now))?;
            taken.map_or(Ok(Answer::Passed), |_| {
                Err(Error::failed("it does not refuse that; a state needs a version"))
            })
        })
    }

    fn leaks(&self) -> Result<()> {
        const LIVES: i32 = 3;
        /// For each life. Caches and the allocator's own books settle well below it.
        const ALLOWED_BYTES: i32 = 256;
        let (runtime, now, saved) = (&self.member.runtime, self.member.clock.get(), self.member.save().ok());
        let live = || {
            let twin = saved.clone().map_or_else(|| self.twin(None), |own| self.restored(own, now))?;
            twin.clock.set(now + now);
            Observation::of(&twin).and_then(|_| tolerate(twin.save())).map(drop)
        };
        runtime.leftovers.set(0);
        self.trying("in an instance's whole life", live)?;
        if runtime.leftovers.get() > 0 {
            return Err(Error::failed(format!(
                "an instance leaves {} buffers or graphs unreleased",
                runtime.leftovers.get()
            )));
        } else if runtime.has_gpu() {
            // The driver's own use of the heap would hide the engine's.
            return Ok(());
        }
        let mut least = i32::MAX;
        for _ in 0..4 {
            let before = heap();
            (0..LIVES).try_for_each(|_| live())?;
            least = least.min(heap().wrapping_sub(before) / LIVES);
            if least <= ALLOWED_BYTES {
                return Ok(());
            }
        }
        Err(Error::failed(format!("each instance leaves about {} on the heap", byte_size(least.into()))))
    }
}

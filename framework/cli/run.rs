//! `consort run`.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use clap::{Args, CommandFactory};
use consort_formats::Quantity;
use consort_formats::file::unreadable;
use consort_host::device::{Request, Selection};
use consort_host::ranks::Team;
use consort_host::{Registry, Runtime};
use consort_output::{FileRecord, Manifest, Outcome, PluginRecord, RunFolder, Setting};
use consort_script::{Finished, Job, Mode, Restart, ScriptParameter};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Fault, Result};

use crate::console::{self, say};
use crate::destination::Destination;
use crate::hardware::Hardware;
use crate::profile::{self, Profile};
use crate::ranks::Seat;
use crate::workflows::Script;
use crate::{Arguments, Audience, Failure, client};

/// EX_TEMPFAIL: run it again.
pub const STOPPED: u8 = 75;

/// A script and its settings.
#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Target {
    /// A .rhai file, or a workflow that `consort list` shows
    #[arg(required_unless_present = "help")]
    script: Option<PathBuf>,
    /// Set one of the script's parameters; a bare number takes the default's unit
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// Show this help or, after a script, its parameters
    #[arg(short, long)]
    help: bool,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    pub ranks: crate::ranks::Options,
    /// The seed of all random numbers
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write a checkpoint this often, such as 30s, 10min or 1h
    #[arg(long, value_name = "WALLTIME", value_parser = wall_time)]
    checkpoint_every: Option<Duration>,
    /// Go on from the run folder's checkpoint, or start if there is none yet
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Start a new run from another's folder or checkpoint
    #[arg(long, value_name = "RUN")]
    from: Option<PathBuf>,
    /// Write profile.json, a trace for Perfetto; each task then waits for the GPU
    #[arg(long)]
    pub profile: bool,
    /// Show only warnings, errors and what the script prints
    #[arg(long)]
    pub quiet: bool,
    #[command(flatten)]
    pub audience: Audience,
}

/// A bare number is in seconds.
pub fn wall_time(text: &str) -> Result<Duration, &'static str> {
    let seconds = |time: Quantity| {
        if time.unit.is_none() { Some(time.value) } else { time.value_in(&Unit::parse("s").ok()?).ok() }
    };
    let seconds = Quantity::parse(text).ok().and_then(seconds).filter(|&seconds| seconds > 0.0);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a time above zero, such as 30s, 10min or 1h")
}

pub fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

impl Target {
    /// The script; or none, once the help that was asked for is shown.
    pub fn script_or_help(&self, command: &str, registry: &Rc<Registry>) -> Result<Option<Script>, Failure> {
        let Some(argument) = &self.script else {
            let mut all = Arguments::command();
            all.build();
            all.find_subcommand_mut(command).iter_mut().for_each(|own| say!("{}", own.render_help()));
            return Ok(None);
        };
        let script = Script::find(argument, registry)?;
        if !self.help {
            return Ok(Some(script));
        }
        let finished = consort_script::run(Job {
            print: |_| (),
            ..self.job(&script, Mode::Help, Runtime::new(None, 1), registry)
        });
        finished.result?;
        if !finished.description.is_empty() {
            say!("{}\n", finished.description);
        }
        say!(
            "Usage: consort {command} {} [--set NAME=VALUE]… (`consort {command} --help` has the other options)\n",
            script.name
        );
        say!(
            "{}",
            if finished.parameters.is_empty() {
                "It has no parameters."
            } else {
                "Parameters and their defaults:"
            }
        );
        show_parameters(&finished.parameters);
        Ok(None)
    }

    pub fn job(&self, script: &Script, mode: Mode, runtime: Rc<Runtime>, registry: &Rc<Registry>) -> Job {
        Job { settings: self.set.clone(), mode, ..job(script, runtime, registry) }
    }
}

pub fn job(script: &Script, runtime: Rc<Runtime>, registry: &Rc<Registry>) -> Job {
    let (name, registry) = (script.name.clone(), registry.clone());
    Job {
        script: script.path.clone(),
        name,
        mode: Mode::Run,
        settings: Vec::new(),
        runtime,
        registry,
        folder: None,
        restart: None,
        print: console::print,
        bundled: crate::bundle::SCRIPTS.files,
    }
}

pub fn show_parameters(parameters: &[ScriptParameter]) {
    let row = |parameter: &ScriptParameter| {
        let unset = || {
            if parameter.unit.is_none() {
                "not set".to_owned()
            } else {
                format!("not set [{}]", parameter.unit)
            }
        };
        let choices = if parameter.choices.is_empty() {
            String::new()
        } else {
            format!(": {}", parameter.choices.join(", "))
        };
        vec![
            parameter.name.clone(),
            ScriptParameter::spell(&parameter.value).unwrap_or_else(unset),
            format!("{}{choices}", parameter.help),
        ]
    };
    console::table(2, &parameters.iter().map(row).collect::<Vec<_>>());
}

/// Gives the exit status.
pub fn run(
    options: &Options,
    seat: &Seat,
    registry: Rc<Registry>,
    profile: Option<Profile>,
) -> Result<u8, Failure> {
    let (start, ranks) = (Instant::now(), &seat.ranks);
    let found = options.target.script_or_help("run", &registry);
    ranks
        .together(|| found.as_ref().map(drop).map_err(|failure| failure.error.clone()))
        .or_else(|error| if found.is_ok() { Err(error) } else { Ok(()) })?;
    let Some(script) = found? else { return Ok(0) };
    let selection = ranks.together(|| {
        options.from.iter().try_for_each(|path| {
            path.metadata().map(drop).map_err(|error| Error { help: None, ..unreadable(path, &error) })
        })?;
        options.hardware.start_as(seat)
    })?;
    let (runtime, startup) = (
        Runtime::among(ranks.clone(), selection.device.clone(), options.seed),
        start.elapsed().as_secs_f64(),
    );
    runtime.waits_for_tasks.set(options.profile);
    let (folder, resume) = ranks.together(|| options.destination.share(options.resume, &runtime, &script))?;
    if !ranks.is_alone() {
        tracing::info!("{} ranks, through {}", ranks.count(), seat.carrier);
    }
    match (&selection.device, &selection.reason) {
        (Some(_), _) if options.hardware.device == Request::Auto => {
            tracing::info!("device: {selection}, the first GPU found")
        }
        (Some(_), _) => tracing::info!("device: {selection}"),
        (None, Some(reason)) => {
            tracing::info!("device: cpu, {} threads, because {reason}", runtime.threads())
        }
        (None, None) => tracing::info!("device: cpu, {} threads", runtime.threads()),
    }

    let job = options.target.job(&script, Mode::Run, runtime.clone(), &registry);
    let restart = Restart {
        every: options.checkpoint_every,
        resume,
        from: options.from.clone(),
        warnings: Some(console::warnings),
    };
    let path = ranks.folder.borrow().clone();
    let mut finished = consort_script::run(Job { folder, restart: Some(restart), ..job });
    let refused = finished.result.as_ref().is_err_and(|failure| failure.error.fault == Fault::Input);
    // A run that never came to its checkpoint leaves the folder as it found it.
    let mut folder = finished
        .folder
        .take()
        .filter(|_| !finished.is_behind)
        .and_then(|folder| if refused { folder.unless_untouched() } else { Some(folder) });
    let closed = folder.as_mut().map_or(Ok(()), |folder| {
        let traced = profile.map_or(Ok(()), |profile| profile.save(&folder.note_own(profile::FILE)));
        // The recorders may still be behind, and that wait is part of the run.
        let flushed = runtime.timed("waiting for the disk", || folder.flush());
        let mut manifest = manifest(&script, &finished, &runtime, &selection, start);
        manifest.timings.insert(0, ("starting".to_owned(), startup));
        folder.finish(manifest).and(flushed).and(traced)
    });
    if ranks.is_first() {
        client::name_folder(folder.as_ref().map(RunFolder::path));
    }
    if finished.is_paused {
        console::complain(&format!(
            "stopped with a checkpoint: to go on, run the same command with --resume --out {}",
            path.display()
        ));
        closed.err().iter().for_each(|error| tracing::warn!("{}", error.message));
        return Ok(STOPPED);
    }
    finished.result?;
    closed?;
    let Some(folder) = folder else { return Ok(0) };
    if !options.quiet && !client::is_connected() {
        console::table(
            0,
            &folder
                .summary()
                .iter()
                .map(|(name, value)| vec![name.clone(), format!("{value:.9}")])
                .collect::<Vec<_>>(),
        );
    }
    tracing::info!(
        "done in {:.2} s: see {}",
        start.elapsed().as_secs_f64(),
        folder.path().join("report.html").display()
    );
    Ok(0)
}

pub fn manifest(
    script: &Script,
    finished: &Finished,
    runtime: &Runtime,
    device: &Selection,
    start: Instant,
) -> Manifest {
    let setting = |parameter: &ScriptParameter| Setting {
        name: parameter.name.clone(),
        value: ScriptParameter::spell(&parameter.value),
        help: parameter.help.clone(),
    };
    let plugins = finished.plugins.iter().map(|plugin| PluginRecord {
        name: plugin.manifest.name.clone(),
        version: plugin.manifest.version.clone(),
        abi: plugin.abi.clone(),
        origin: plugin.origin.to_string(),
    });
    Manifest {
        outcome: match &finished.result {
            Ok(()) => Outcome::Done,
            Err(_) if finished.is_paused => Outcome::Stopped(
                "It was asked to stop, and has a checkpoint: go on with --resume.".to_owned(),
            ),
            Err(failure) => Outcome::Failed(failure.to_string()),
        },
        resumes: finished.resumes,
        device: device.to_string(),
        seconds: start.elapsed().as_secs_f64(),
        script: FileRecord { path: script.name.clone(), sha256: finished.sha256.clone() },
        parameters: finished.parameters.iter().map(setting).collect(),
        seed: runtime.seed,
        inputs: runtime
            .inputs()
            .into_iter()
            .map(|(path, sha256)| FileRecord { path: path.display().to_string(), sha256 })
            .collect(),
        plugins: plugins.collect(),
        threads: runtime.threads(),
        ranks: runtime.ranks.count(),
        messages_sent: runtime.ranks.traffic().messages,
        bytes_sent: runtime.ranks.traffic().bytes,
        seconds_waited: runtime.ranks.traffic().waited,
        timings: runtime.timings(),
        bytes_to_device: runtime.usage().uploaded,
        bytes_from_device: runtime.usage().downloaded,
        warnings: console::warnings(),
        ..Manifest::default()
    }
}

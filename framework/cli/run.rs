//! `consort run`.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use clap::{Args, CommandFactory};
use consort_host::device::{self, Request, Selection};
use consort_host::{Registry, Runtime};
use consort_output::{FileRecord, Manifest, Outcome, PluginRecord, RunFolder, Setting};
use consort_script::{Finished, Job, Mode, ScriptParameter};
use consort_sdk::{Error, Fault, Result};

use crate::console::{self, say};
use crate::workflows::Script;
use crate::{Arguments, Failure};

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
    /// The run folder [default: the next number under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    hardware: Hardware,
    /// The seed of all random numbers
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Replace the run in the folder
    #[arg(long)]
    force: bool,
    /// Show only warnings, errors and what the script prints
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Hardware {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Request,
    /// CPU threads [default: one to each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Hardware {
    pub fn start(&self) -> Result<Selection> {
        Runtime::start_threads(self.threads.map(usize::from))?;
        device::select(self.device)
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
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
        let script = Script::find(argument)?;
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
        print: console::print,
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

pub fn run(options: &Options, registry: Rc<Registry>) -> Result<(), Failure> {
    let start = Instant::now();
    let Some(script) = options.target.script_or_help("run", &registry)? else { return Ok(()) };
    let selection = options.hardware.start()?;
    let (runtime, startup) =
        (Runtime::new(selection.device.clone(), options.seed), start.elapsed().as_secs_f64());
    let mut folder = match &options.out {
        Some(path) => RunFolder::at(path, options.force)?,
        None => RunFolder::numbered(Path::new("runs"))?,
    };
    let (reader, source) = (runtime.clone(), script.path.clone());
    folder.protect(move || reader.inputs().into_keys().chain([source.clone()]).collect());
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
    let mut finished = consort_script::run(Job { folder: Some(folder), ..job });
    let refused = finished.result.as_ref().is_err_and(|failure| failure.error.fault == Fault::Input);
    let Some(mut folder) = finished
        .folder
        .take()
        .and_then(|folder| if refused { folder.unless_untouched() } else { Some(folder) })
    else {
        return finished.result;
    };
    let mut manifest = Manifest {
        device: selection.to_string(),
        seconds: start.elapsed().as_secs_f64(),
        ..manifest(&script, &finished, &runtime)
    };
    manifest.timings.insert(0, ("starting".to_owned(), startup));
    let closed: Result<(), Error> = folder.finish(manifest);
    finished.result?;
    closed?;
    if !options.quiet {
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
    Ok(())
}

fn manifest(script: &Script, finished: &Finished, runtime: &Runtime) -> Manifest {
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
        outcome: finished
            .result
            .as_ref()
            .map_or_else(|failure| Outcome::Failed(failure.to_string()), |()| Outcome::Done),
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
        timings: runtime.timings(),
        bytes_to_device: runtime.usage().uploaded,
        bytes_from_device: runtime.usage().downloaded,
        warnings: console::take_warnings(),
        ..Manifest::default()
    }
}

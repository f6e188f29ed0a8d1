//! The `consort` command.

mod allocator;
mod bench;
mod bundle;
mod check;
mod client;
mod completions;
mod console;
mod converge;
mod describe;
mod destination;
mod doctor;
mod hardware;
mod plugin;
mod profile;
mod ranks;
mod repl;
mod run;
mod signals;
mod stack;
mod sweep;
mod workflows;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};
use consort_script::Diagnostic;
use consort_sdk::{Error, Fault};

#[global_allocator]
static ALLOCATOR: allocator::Guarded = allocator::Guarded;

/// GPU multi-physics simulation, scripted in Rhai.
#[derive(Parser)]
#[command(
    name = "consort",
    version,
    after_help = "Exit status: 0 done, 1 the run failed, 2 bad usage, script or input, 75 stopped with a checkpoint."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Load a plugin as well as the bundled and installed ones
    #[arg(long, global = true, value_name = "FILE")]
    plugin: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct Audience {
    /// Talk to a program, in lines of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script or a ready-made workflow
    Run(run::Options),
    /// Check a script up to its first computation; needs no GPU
    Check(run::Target),
    /// Run a script for many values and seeds, here or on Slurm
    Sweep(Box<sweep::Options>),
    /// Halve a script's coupling windows, and show each result's splitting error and order
    Converge(converge::Options),
    /// Type a script a line at a time
    Repl(repl::Options),
    /// List the engines and the ready-made workflows
    List,
    /// Show an engine's parameters, fields and commands
    Describe {
        engine: String,
        /// Print its manifest as JSON
        #[arg(long)]
        json: bool,
        /// Print a page for a manual
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Copy a ready-made workflow and its example, to edit
    New {
        workflow: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Write, check, install and remove plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Show what this machine offers, and how to get what it lacks
    Doctor,
    /// Time the benchmark cases, and check their answers
    Bench(bench::Options),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a Rhai definition file, for editors
    Definitions,
}

type Failure = Box<Diagnostic>;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(wrong) if wrong.use_stderr() && std::env::args_os().any(|own| own == "--json") => {
            let text = wrong.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            return conclude(client::connect().and(Err(Error::input(cause))).map_err(Into::into)).into();
        }
        Err(mut other) => {
            let takes_a_script = std::env::args_os()
                .nth(1)
                .is_some_and(|own| ["run", "check", "sweep", "converge"].map(Some).contains(&own.to_str()));
            if takes_a_script && other.kind() == ErrorKind::UnknownArgument {
                let tip = "a script's parameters and files are given as --set NAME=VALUE";
                other.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            other.exit()
        }
    };
    let has_client = match &arguments.command {
        Command::Run(options) => options.audience.json,
        Command::Sweep(options) => options.audience.json,
        Command::Repl(options) => options.audience.json,
        _ => false,
    };
    signals::listen(matches!(arguments.command, Command::Run(_) | Command::Sweep(_)), !has_client);
    let work = move || {
        stack::guard();
        let connected = if has_client { client::connect() } else { Ok(()) };
        conclude(connected.map_err(Into::into).and_then(|()| dispatch(arguments)))
    };
    let status = stack::thread().spawn(work).ok().and_then(|thread| thread.join().ok());
    ExitCode::from(status.unwrap_or_else(confess))
}

/// Says what went wrong, if anything, and gives the exit status.
fn conclude(result: Result<u8, Failure>) -> u8 {
    result.unwrap_or_else(|failure| {
        if client::is_connected() && !consort_host::monitor::is_silent() {
            client::report(&failure);
        } else {
            console::complain(&failure.to_string());
        }
        if failure.error.fault == Fault::Input { 2 } else { 1 }
    })
}

/// The same after a panic, on whichever rank.
fn confess() -> u8 {
    const MESSAGE: &str = "Consort itself failed; please report it, with the script";
    client::report(&Failure::from(Error::failed(MESSAGE)));
    _ = writeln!(std::io::stderr(), "error: {MESSAGE}");
    1
}

/// Gives the exit status.
fn dispatch(Arguments { command, plugin }: Arguments) -> Result<u8, Failure> {
    let (quiet, profiled) =
        if let Command::Run(options) = &command { (options.quiet, options.profile) } else { (false, false) };
    let profile = console::start(quiet, profiled)?;
    let registry = || bundle::plugins(&plugin).map(std::rc::Rc::new);
    match command {
        Command::Run(options) => {
            let profile = std::sync::Mutex::new(profile);
            return ranks::launch(&options.ranks, |seat| {
                let profile = profile.lock().ok().and_then(|mut own| own.take_if(|_| seat.ranks.is_first()));
                run::run(&options, seat, seat.ranks.together(registry)?, profile)
            });
        }
        Command::Sweep(options) => return sweep::sweep(&options, &plugin, &registry()?),
        Command::Repl(options) => repl::repl(&options, &registry()?)?,
        Command::Check(target) => check::check(&target, registry()?)?,
        Command::Converge(options) => converge::converge(&options, &registry()?)?,
        Command::List => describe::list(&*registry()?),
        Command::Describe { engine, json: true, .. } => describe::json(&registry()?.engine(&engine)?)?,
        Command::Describe { engine, markdown, .. } => {
            describe::describe(&registry()?.engine(&engine)?, markdown)?
        }
        Command::Completions { shell } => completions::print(shell, &*registry()?),
        Command::Definitions => console::print(consort_script::definitions(&*registry()?).trim_end()),
        Command::New { workflow, folder } => workflows::copy(&workflow, &folder, &*registry()?)?,
        Command::Plugin(command) => return plugin::dispatch(&command, &plugin),
        Command::Doctor => doctor::doctor(&plugin)?,
        Command::Bench(options) => bench::bench(&options, &registry()?)?,
    }
    Ok(0)
}

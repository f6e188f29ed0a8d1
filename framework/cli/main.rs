//! The `consort` command.

mod bench;
mod bundle;
mod check;
mod console;
mod describe;
mod doctor;
mod run;
mod workflows;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use consort_host::monitor;
use consort_script::Diagnostic;
use consort_sdk::Fault;

/// GPU multi-physics simulation, scripted in Rhai.
#[derive(Parser)]
#[command(
    name = "consort",
    version,
    after_help = "Exit status: 0 done, 1 the run failed, 2 bad usage, script or input."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Load a plugin as well as the bundled and installed ones
    #[arg(long, global = true, value_name = "FILE")]
    plugin: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script or a ready-made workflow
    Run(run::Options),
    /// Check a script up to its first computation; needs no GPU
    Check(run::Target),
    /// List the engines and the ready-made workflows
    List,
    /// Show an engine's parameters, fields and commands
    Describe {
        engine: String,
        /// Print its manifest as JSON
        #[arg(long)]
        json: bool,
    },
    /// Copy a ready-made workflow and its example, to edit
    New {
        workflow: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Show what this machine offers, and how to get what it lacks
    Doctor,
    /// Time the benchmark cases, and check their answers
    Bench(bench::Options),
}

type Failure = Box<Diagnostic>;

/// Scripts may nest deeply, and the interpreter recurses.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    console::start(matches!(&arguments.command, Command::Run(options) if options.quiet));
    // The first Ctrl-C stops at the next safe place, and the second at once.
    let _ = ctrlc::set_handler(|| {
        if monitor::request_stop() {
            std::process::exit(1);
        }
    });
    let work = move || match dispatch(arguments) {
        Ok(()) => 0,
        Err(failure) => {
            console::complain(&failure.to_string());
            if failure.error.fault == Fault::Input { 2 } else { 1 }
        }
    };
    let status = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .ok()
        .and_then(|thread| thread.join().ok());
    ExitCode::from(status.unwrap_or_else(|| {
        console::complain("error: Consort itself failed; please report it, with the script");
        1
    }))
}

fn dispatch(Arguments { command, plugin }: Arguments) -> Result<(), Failure> {
    let registry = || bundle::plugins(&plugin).map(std::rc::Rc::new);
    match command {
        Command::Run(options) => run::run(&options, registry()?)?,
        Command::Check(target) => check::check(&target, registry()?)?,
        Command::List => describe::list(&*registry()?),
        Command::Describe { engine, json } => describe::describe(&registry()?.engine(&engine)?, json)?,
        Command::New { workflow, folder } => registry().and_then(|_| workflows::copy(&workflow, &folder))?,
        Command::Doctor => doctor::doctor(&plugin)?,
        Command::Bench(options) => bench::bench(&options, &registry()?)?,
    }
    Ok(())
}

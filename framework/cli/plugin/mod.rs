//! `consort plugin`.

mod check;
mod child;
mod declarations;
mod examine;
mod extremes;
mod install;
mod new;
mod observation;
mod subject;

use std::path::PathBuf;

use clap::Subcommand;

use crate::Failure;

#[derive(Subcommand)]
pub enum Command {
    /// Write a small working plugin, to edit
    New(new::Options),
    /// Run the conformance suite on a plugin
    Check(check::Options),
    /// Copy a plugin to where every run finds it
    Install {
        file: PathBuf,
        /// Replace an installed plugin of the same name
        #[arg(long)]
        force: bool,
    },
    /// Remove an installed plugin
    Remove { name: String },
    /// Show each plugin's version, ABI, engines and origin
    List,
    /// One part of `check`, in a process of its own
    #[command(hide = true)]
    Examine(examine::Options),
}

/// Gives the exit status.
pub fn dispatch(command: &Command, extra: &[PathBuf]) -> Result<u8, Failure> {
    match command {
        Command::New(options) => new::new(options)?,
        Command::Check(options) => return Ok(check::check(options)?),
        Command::Install { file, force } => install::install(file, *force)?,
        Command::Remove { name } => install::remove(name)?,
        Command::List => install::list(extra)?,
        Command::Examine(options) => examine::examine(options)?,
    }
    Ok(0)
}

//! `consort repl`: a script, a line at a time.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use clap::Args;
use consort_host::{Registry, Runtime, user_plugin_folder};
use consort_script::{Job, Repl};
use consort_sdk::Error;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use crate::console::{self, say};
use crate::destination::Destination;
use crate::hardware::Hardware;
use crate::run;
use crate::workflows::Script;
use crate::{Audience, Failure, client};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    hardware: Hardware,
    /// The seed of all random numbers
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    pub audience: Audience,
}

struct Helper(Rc<RefCell<Repl>>);

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.borrow().complete(&line[..cursor]))
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper {}
impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}

fn history_file() -> Option<PathBuf> {
    let folder = user_plugin_folder()?.parent()?.to_owned();
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

pub fn repl(options: &Options, registry: &Rc<Registry>) -> Result<(), Failure> {
    let (start, selection, script) = (Instant::now(), options.hardware.start()?, Script::typed());
    let runtime = Runtime::new(selection.device.clone(), options.seed);
    let folder = options.destination.open(&runtime, &script)?;
    tracing::info!(
        "Consort {} on {selection}. Results go to {}.{}",
        env!("CARGO_PKG_VERSION"),
        folder.path().display(),
        if options.audience.json { "" } else { " Tab completes, and Ctrl-D ends." }
    );
    let repl = Rc::new(RefCell::new(Repl::start(Job {
        folder: Some(folder),
        ..run::job(&script, runtime.clone(), registry)
    })));
    let ended = if options.audience.json { client::serve(&mut repl.borrow_mut()) } else { converse(&repl) };
    let mut finished = repl.borrow().finish();
    let mut folder = finished.folder.take().and_then(|folder| folder.unless_untouched());
    if let Some(folder) = &mut folder {
        folder.finish(run::manifest(&script, &finished, &runtime, &selection, start))?;
        tracing::info!("see {}", folder.path().join("report.html").display());
    }
    client::name_folder(folder.as_ref().map(|own| own.path()));
    Ok(ended?)
}

fn converse(repl: &Rc<RefCell<Repl>>) -> Result<(), Error> {
    let broken = |error: ReadlineError| Error::failed(format!("cannot read the terminal: {error}"));
    let mut editor = Editor::<Helper, DefaultHistory>::with_config(
        Config::builder().completion_type(CompletionType::List).build(),
    )
    .map_err(broken)?;
    editor.set_helper(Some(Helper(repl.clone())));
    let (history, mut text) = (history_file(), String::new());
    // A history that cannot be read or kept is no reason to refuse work.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    loop {
        match editor.readline(if text.is_empty() { "> " } else { ". " }) {
            Ok(line) => text = format!("{text}{line}\n"),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) if text.is_empty() => break Ok(()),
            Err(ReadlineError::Eof) => text += "\n\n",
            Err(error) => break Err(broken(error)),
        }
        if repl.borrow().is_unfinished(&text) {
            continue;
        }
        let entry = std::mem::take(&mut text);
        if ["exit", "quit"].contains(&entry.trim()) {
            break Ok(());
        } else if entry.trim() == "help" {
            say!(
                "Type Rhai, as in a script. Tab lists what may follow, and `consort describe ENGINE` what an engine has."
            );
        } else if !entry.trim().is_empty() {
            let _ = editor.add_history_entry(entry.trim_end());
            history.iter().for_each(|file| drop(editor.append_history(file)));
            match repl.borrow_mut().evaluate(&entry) {
                Ok(shown) => shown.iter().for_each(|shown| say!("{shown}")),
                Err(failure) => console::complain(&failure.to_string()),
            }
        }
    }
}

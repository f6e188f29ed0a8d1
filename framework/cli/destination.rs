//! `--out` and `--force`: which folder a run gets.

use crate::workflows::Script;
use clap::Args;
use consort_host::{Runtime, checkpoint};
use consort_output::RunFolder;
use consort_sdk::{Array, Error, Param, Result, Value};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub const RUNS: &str = "runs";

#[derive(Args)]
pub struct Destination {
    /// The run folder [default: the next number under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the run in the folder
    #[arg(long)]
    force: bool,
}

impl Destination {
    pub fn open(&self, runtime: &Rc<Runtime>, script: &Script) -> Result<RunFolder> {
        let folder = self
            .out
            .as_ref()
            .map_or_else(|| RunFolder::numbered(Path::new(RUNS)), |path| RunFolder::at(path, self.force));
        folder.map(|folder| protected(folder, runtime, script))
    }

    /// Refuses now what `open` would refuse later.
    pub fn check(&self) -> Result<()> {
        self.out
            .iter()
            .try_for_each(|path| RunFolder::at(path, self.force).map(|own| drop(own.unless_untouched())))
    }

    /// The folder, on rank 0, and on every rank the checkpoint to go on from.
    pub fn share(
        &self,
        resumes: bool,
        runtime: &Rc<Runtime>,
        script: &Script,
    ) -> Result<(Option<RunFolder>, Option<Value>)> {
        let (mut folder, mut resume) = (None, None);
        let mut told = runtime.ranks.on_first(|| {
            let (own, saved) =
                if resumes { self.reopen(runtime, script)? } else { (self.open(runtime, script)?, None) };
            let (path, has_checkpoint) = (folder.insert(own).path().as_os_str().as_bytes(), saved.is_some());
            resume = saved;
            Ok(Value::map([("path", Value::vector(path)), ("has_checkpoint", has_checkpoint.into_value())]))
        })?;
        let path = PathBuf::from(OsStr::from_bytes(told.extract::<Array>("path")?.bytes()));
        if told.extract("has_checkpoint")? && resume.is_none() {
            resume = Some(checkpoint::read(&path.join("checkpoint.consort"))?);
        }
        runtime.ranks.folder.replace(path);
        Ok((folder, resume))
    }

    /// The folder to resume in, and its checkpoint if it has one.
    fn reopen(&self, runtime: &Rc<Runtime>, script: &Script) -> Result<(RunFolder, Option<Value>)> {
        let Some(path) = self.out.clone().or_else(|| RunFolder::latest(Path::new(RUNS))) else {
            return Ok((self.open(runtime, script)?, None));
        };
        let file = path.join("checkpoint.consort");
        if file.exists() {
            return Ok((
                protected(RunFolder::reopen(&path)?, runtime, script),
                Some(runtime.timed("checkpoints", || checkpoint::read(&file))?),
            ));
        } else if RunFolder::was_finished(&path) {
            return Err(Error::input(format!(
                "cannot resume: the run in {} has finished, and has no checkpoint",
                path.display()
            ))
            .help("a run that is to go further needs --checkpoint-every; to start again, give --force"));
        } else if self.out.is_none() {
            return Err(Error::input(format!(
                "cannot resume: the last run, {}, has no checkpoint",
                path.display()
            ))
            .help("name the folder with --out"));
        }
        tracing::info!("{} has no checkpoint yet, so the run starts from the beginning", path.display());
        Ok((protected(RunFolder::at(&path, RunFolder::was_begun(&path))?, runtime, script), None))
    }
}

fn protected(mut folder: RunFolder, runtime: &Rc<Runtime>, script: &Script) -> RunFolder {
    let (reader, source) = (runtime.clone(), script.path.clone());
    folder.protect(move || reader.inputs().into_keys().chain([source.clone()]).collect());
    folder
}

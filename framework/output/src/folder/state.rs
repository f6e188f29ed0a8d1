//! The run folder in a checkpoint, and going back to that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use consort_formats::file::{folder_of, unwritable};
use consort_formats::{Datum, tree};
use consort_sdk::{Error, Result, Value};
use serde::de::DeserializeOwned;

use super::marker::{self, Marker};
use super::{CHECKPOINTS, RESULTS, RunFolder, is_own};
use crate::record::Archive;
use crate::{Manifest, Outcome, disk};

const FORMAT: i64 = 1;

impl RunFolder {
    /// Locks the folder of a run that is to be resumed, and changes nothing in it.
    pub fn reopen(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Err(Error::input(format!("cannot resume: there is no folder {}", path.display()))
                .help("name the run's folder with --out"));
        }
        Ok(Self::new(path.to_owned(), Marker::lock(path)?, false))
    }

    /// Whether the last run that began there came to its end.
    pub fn was_finished(path: &Path) -> bool {
        !path.join(marker::FILE).exists()
            && Manifest::read(path).is_some_and(|manifest| manifest.outcome == Outcome::Done)
    }

    pub fn was_begun(path: &Path) -> bool {
        path.join(marker::FILE).is_file() || Manifest::read(path).is_some()
    }

    /// The folder under `parent` with the highest number.
    pub fn latest(parent: &Path) -> Option<PathBuf> {
        let numbered = parent.read_dir().ok()?.flatten().filter_map(|entry| {
            Some((entry.file_name().to_str()?.parse::<u64>().ok()?, entry.path()))
                .filter(|(_, path)| path.is_dir())
        });
        numbered.max().map(|(_, path)| path)
    }

    /// Where the caller is to write the checkpoint.
    pub fn checkpoint_path(&mut self) -> PathBuf {
        self.note_own(CHECKPOINTS[0])
    }

    /// Makes all that has been written durable, and gives the state that [`Self::resume`] goes back to.
    pub fn save(&mut self) -> Result<Value> {
        self.begin()?;
        let archive = Value::encode(&*self.recorder.flushed()?)?;
        self.sync()?;
        Ok(Value::map([
            ("format", Value::Integer(FORMAT)),
            ("outputs", Value::encode(&self.outputs)?),
            ("earlier", Value::encode(&self.earlier)?),
            ("summary", tree::encode(&Datum::Map(self.summary.clone()))),
            ("sections", Value::encode(&self.sections)?),
            ("wirings", Value::encode(&self.wirings)?),
            ("plots", Value::encode(&self.plots)?),
            ("archive", archive),
        ]))
    }

    /// Syncs the files and folders that have changed since the last time.
    fn sync(&mut self) -> Result<()> {
        // The file system's clock, which on a network is not ours.
        let now = tempfile::tempfile_in(&self.path).and_then(|file| file.metadata()?.modified());
        let now = now.map_err(|error| unwritable(&self.path, &error))?;
        let mut paths = BTreeSet::from([
            self.path.join(marker::FILE),
            folder_of(&self.path).to_owned(),
            self.path.clone(),
        ]);
        for output in &self.outputs {
            paths.extend(Path::new(output).ancestors().map(|inside| self.path.join(inside)));
            paths.extend(disk::walk(&self.path.join(output)));
        }
        let changed =
            |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok() >= self.synced;
        let paths: Vec<_> = paths.into_iter().filter(changed).collect();
        disk::in_parallel(&paths, |path| disk::sync(path))?;
        self.synced = Some(now);
        Ok(())
    }

    /// Goes back to a saved state, and cuts away what came after it. A refusal changes nothing.
    pub fn resume(&mut self, mut state: Value) -> Result<()> {
        match state.take("format") {
            Value::Integer(FORMAT) => {}
            Value::Integer(format) => {
                return Err(Error::input(format!(
                    "cannot resume: the results were saved in format {format}, and this Consort reads {FORMAT}"
                ))
                .help("resume with the Consort that began the run"));
            }
            other => return Err(damaged(other.mismatch("a format number"))),
        }
        let (outputs, earlier): (Vec<String>, Vec<String>) =
            (part(&mut state, "outputs")?, part(&mut state, "earlier")?);
        let (sections, wirings, plots) =
            (part(&mut state, "sections")?, part(&mut state, "wirings")?, part(&mut state, "plots")?);
        let summary = match tree::decode(state.take("summary")).map_err(damaged)? {
            Datum::Map(summary) => summary,
            other => return Err(damaged(other.mismatch("a summary"))),
        };
        let mut archive: Archive = part(&mut state, "archive")?;
        archive.locate(&self.path)?;
        let recorded: Vec<_> = archive.recordings().flat_map(|what| what.files()).collect();
        // The script may have written its own files again since, so their lengths say nothing.
        let mut scripted = outputs.iter().filter(|name| !is_own(Path::new(name)) && !recorded.contains(name));
        scripted.try_for_each(|name| disk::require(&self.path.join(name), 0))?;

        self.replacing = false;
        self.begin()?;
        drop(self.recorder.archive());
        let known = std::mem::take(&mut self.outputs).into_iter().chain(std::mem::take(&mut self.earlier));
        for name in known.filter(|name| !outputs.contains(name)).collect::<Vec<_>>() {
            // A replaced run's files stay until the end, since the script may yet read them.
            if !earlier.contains(&name) && (name == RESULTS || !is_own(Path::new(&name))) {
                self.remove_stale(&name);
            } else {
                self.earlier.push(name);
            }
        }
        archive.restore()?;
        self.recorder = crate::record::Recorder::new(archive);
        self.wirings = wirings;
        (self.summary, self.sections, self.plots, self.recorded) = (summary, sections, plots, recorded);
        outputs.iter().for_each(|output| self.note(output));
        for name in CHECKPOINTS {
            if self.path.join(name).exists() {
                self.note(name);
            }
        }
        Ok(())
    }
}

fn part<T: DeserializeOwned>(state: &mut Value, key: &str) -> Result<T> {
    state.take(key).decode().map_err(damaged)
}

fn damaged(error: Error) -> Error {
    error.within("cannot resume: the saved results are damaged").help("start again with --force")
}

//! `sweep.json`: all that a worker needs to run any member.

use std::fs::File;
use std::path::{Path, PathBuf};

use consort_formats::file::{unreadable, unwritable};
use consort_formats::json;
use consort_output::RunFolder;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use super::design::Axis;

const FILE: &str = "sweep.json";
const LOCK: &str = ".sweep.lock";
pub const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    pub script: String,
    pub sha256: String,
    /// Where the paths in it start from.
    pub working_folder: PathBuf,
    pub settings: Vec<(String, String)>,
    pub axes: Vec<Axis>,
    pub replicates: usize,
    /// The first replicate's.
    pub seed: u64,
    pub from: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Done,
    Failed,
    /// It has not begun, or has stopped with a checkpoint.
    Waiting,
}

impl Plan {
    /// Of its members: the axes' lengths, and then the replicates.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.rows.len()).chain([self.replicates]).collect()
    }

    pub fn count(&self) -> usize {
        self.shape().into_iter().fold(1, usize::saturating_mul)
    }

    /// Its row in each axis, and then its replicate.
    pub fn indices(&self, member: usize) -> Vec<usize> {
        let shape = self.shape();
        (0..shape.len()).map(|k| member / shape[k + 1..].iter().product::<usize>() % shape[k]).collect()
    }

    pub fn varied(&self, member: usize) -> Vec<(String, String)> {
        let rows = self.axes.iter().zip(self.indices(member));
        rows.flat_map(|(axis, row)| axis.names.iter().cloned().zip(axis.rows[row].iter().cloned())).collect()
    }

    pub fn seed_of(&self, member: usize) -> u64 {
        self.seed.wrapping_add((member % self.replicates) as u64)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text = std::fs::read_to_string(&path).map_err(|error| unreadable(&path, &error))?;
        let is_sound = |own: &Self| {
            let is_whole = |axis: &Axis| axis.rows.iter().all(|row| row.len() == axis.names.len());
            own.format == FORMAT
                && (1..=super::design::MOST_MEMBERS).contains(&own.count())
                && own.axes.iter().all(|axis| is_whole(axis) && axis.kinds.len() == axis.names.len())
        };
        let damaged = || Error::input(format!("{} is damaged, or from a newer Consort", path.display()));
        serde_json::from_str(&text).ok().filter(is_sound).ok_or_else(damaged)
    }

    /// Takes an empty folder, or one that has this very plan.
    pub fn settle_in(&self, folder: &Path) -> Result<()> {
        let refuse = |cause: &str| {
            Err(Error::input(format!("{} {cause}", folder.display()))
                .help("choose another folder with --out"))
        };
        let names = || folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        if names().next().is_some() && names().all(|name| name != LOCK && name != FILE) {
            return refuse("is not empty, and holds no sweep");
        }
        let _lock = lock(folder)?;
        if !folder.join(FILE).exists() {
            return json::write_value(
                &folder.join(FILE),
                &serde_json::to_value(self).map_err(|error| Error::input(error.to_string()))?,
            );
        }
        match Self::read(folder)? {
            old if old.sha256 != self.sha256 => {
                refuse("holds a sweep of another script, or of this one before it changed")
            }
            old if old != *self => refuse("holds a sweep with other values, seeds or paths"),
            _ => Ok(()),
        }
    }
}

/// Workers take turns at the sweep's own files.
pub fn lock(folder: &Path) -> Result<File> {
    let open = || std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join(LOCK)));
    let file = open().map_err(|error| Error::input(unwritable(folder, &error).message))?;
    // Some network file systems have no locks.
    let _ = file.lock();
    Ok(file)
}

/// A member's run folder. Beside it lie its log and, if it failed, the cause.
pub fn member_folder(folder: &Path, member: usize) -> PathBuf {
    folder.join("members").join(format!("{member:04}"))
}

pub fn status(folder: &Path, member: usize) -> Status {
    match member_folder(folder, member) {
        own if RunFolder::was_finished(&own) => Status::Done,
        own if own.with_extension("failed").exists() => Status::Failed,
        _ => Status::Waiting,
    }
}

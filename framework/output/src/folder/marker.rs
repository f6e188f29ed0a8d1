//! The lock on a run folder, and the file that shows that a run has begun there and not ended.
//!
//! The marker lists the run's outputs as they appear, since a run that is killed leaves no manifest.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use consort_formats::file::{unreadable, unwritable};
use consort_sdk::{Error, Result};

use crate::Manifest;

pub const FILE: &str = ".consort-running";
const HEADER: &str = "Consort run marker, format 1\n";

pub struct Marker {
    path: PathBuf,
    /// The folder is locked too, which needs no file in it.
    folder: File,
    file: Option<File>,
    /// Whether an earlier run left the file.
    pub inherited: bool,
}

impl Marker {
    /// Takes the folder, unless a later release has it, and changes nothing in it.
    pub fn lock(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let file = File::options().append(true).open(&path).ok();
        let handle = File::open(folder).map_err(|error| unreadable(folder, &error))?;
        let marker = Self { path, folder: handle, inherited: file.is_some(), file };
        marker.files().try_for_each(|file| marker.hold(file))?;
        let begun_as = fs::read_to_string(&marker.path).unwrap_or_default();
        if Manifest::is_newer(folder) || !(begun_as.starts_with(HEADER) || HEADER.starts_with(&begun_as)) {
            return Err(Error::input(format!(
                "{} has a newer format than this Consort knows",
                folder.display()
            ))
            .help("update Consort, or choose another folder with --out"));
        }
        Ok(marker)
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        std::iter::once(&self.folder).chain(&self.file)
    }

    /// A file system without locks is no reason to stop.
    fn hold(&self, file: &File) -> Result<()> {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let folder = self.path.parent().unwrap_or(&self.path);
            return Err(Error::input(format!("another run is using {}", folder.display()))
                .help("wait for it to end, or choose another folder with --out"));
        }
        Ok(())
    }

    pub fn place(&mut self) -> Result<()> {
        if self.file.is_none() {
            let failed = |error| unwritable(&self.path, &error);
            let mut file = File::options().append(true).create(true).open(&self.path).map_err(failed)?;
            self.hold(&file)?;
            file.write_all(HEADER.as_bytes())
                .map_err(failed)
                .inspect_err(|_| _ = fs::remove_file(&self.path))?;
            self.file = Some(file);
        }
        Ok(())
    }

    /// If this fails, the worst is a stale file after a kill.
    pub fn note(&mut self, output: &str) {
        let line = format!("{}\n", serde_json::Value::from(output));
        _ = self.file.as_mut().map(|file| file.write_all(line.as_bytes()));
    }

    pub fn outputs(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn remove(&mut self) {
        if self.file.is_some() {
            _ = fs::remove_file(&self.path);
        }
        self.unlock();
        self.file = None;
    }

    /// Closing would not do: a child process that is just starting shares the files.
    pub fn unlock(&self) {
        self.files().for_each(|file| _ = file.unlock());
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        self.unlock();
    }
}

//! Work on many files at once.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use consort_formats::file::unwritable;
use consort_sdk::{Error, Result};

/// More than this many writers only wait for each other in the kernel.
const MOST_THREADS: usize = 8;

/// Runs `work` on threads of its own, since the engines need rayon's.
pub fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(items.len());
    let next = AtomicUsize::new(0);
    let share = || std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&work);
    thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, share).ok()).collect();
        let own = share();
        let ends: Vec<_> = others.into_iter().map(|other| other.join()).collect();
        own.and(ends.into_iter().try_for_each(|end| end.map_err(|panic| Error::from_panic(&*panic))?))
    })
}

/// Everything under `path`, and then `path` itself. Links are not followed.
pub fn walk(path: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in path.read_dir().into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => found.extend(walk(&entry.path())),
            _ => found.push(entry.path()),
        }
    }
    found.push(path.to_owned());
    found
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let folder = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    match if folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(unwritable(path, &error)),
        _ => Ok(()),
    }
}

pub fn sync(path: &Path) -> Result<()> {
    // Some file systems cannot sync a folder.
    let harmless = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput | ErrorKind::Unsupported)
    };
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(error) if !harmless(&error) => Err(unwritable(path, &error)),
        _ => Ok(()),
    }
}

/// Refuses to resume unless `path` is there with at least `bytes`.
pub fn require(path: &Path, bytes: u64) -> Result<()> {
    let flaw = match path.metadata() {
        Ok(found) if found.len() >= bytes => return Ok(()),
        Ok(found) => format!("has {} bytes, and had {bytes} at the checkpoint", found.len()),
        Err(_) => "is missing".to_owned(),
    };
    Err(Error::input(format!("cannot resume: {} {flaw}", path.display()))
        .help("put the file back, or start again with --force"))
}

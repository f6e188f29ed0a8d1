//! The per-user cache of compiled kernels and unpacked files. It may be deleted at any time.

use std::env::var_os;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use consort_formats::file::{unwritable, write_bytes};
use consort_sdk::Result;
use tempfile::TempDir;

/// A setting that names a folder, unless it is empty.
pub(crate) fn folder_setting(name: &str) -> Option<PathBuf> {
    var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `CONSORT_CACHE`, or `consort` in the user's cache folder. It may not exist yet.
pub fn folder() -> Option<PathBuf> {
    let shared = || folder_setting("XDG_CACHE_HOME").or_else(|| Some(folder_setting("HOME")?.join(".cache")));
    folder_setting("CONSORT_CACHE").or_else(|| Some(shared()?.join("consort")))
}

/// A folder of unpacked files. A temporary one goes when this is dropped.
pub struct Unpacked {
    pub path: PathBuf,
    _temporary: Option<TempDir>,
}

/// Makes a file hold some bytes. Comparing the plugins would double the time to start, so a large file that is whole on the disk
/// is given a date of its own, which any change to it would move.
fn keep(path: &Path, bytes: &[u8]) -> Result<()> {
    const LARGE: usize = 1 << 18;
    let stamp = SystemTime::UNIX_EPOCH + Duration::from_secs(1_600_000_000);
    if path
        .metadata()
        .is_ok_and(|own| own.len() == bytes.len() as u64 && own.modified().is_ok_and(|date| date == stamp))
    {
        return Ok(());
    } else if !std::fs::read(path).is_ok_and(|found| found == bytes) {
        return write_bytes(path, bytes);
    } else if bytes.len() >= LARGE {
        _ = File::open(path).and_then(|file| file.sync_data().and_then(|()| file.set_modified(stamp)));
    }
    Ok(())
}

/// Unpacks files to a folder of the cache, mending any that differs; or, where there is no cache to write to, to a
/// temporary one.
pub fn unpack(name: &str, files: &[(&str, &[u8])]) -> Result<Unpacked> {
    let fill = |folder: &Path| files.iter().try_for_each(|(name, bytes)| keep(&folder.join(name), bytes));
    if let Some(path) = folder().map(|cache| cache.join(name)).filter(|path| fill(path).is_ok()) {
        return Ok(Unpacked { path, _temporary: None });
    }
    let temporary = tempfile::tempdir().map_err(|error| unwritable(&std::env::temp_dir(), &error));
    let filled = temporary.and_then(|temporary| fill(temporary.path()).map(|()| temporary));
    let temporary =
        filled.map_err(|error| error.help("set CONSORT_CACHE to a folder that you can write to"))?;
    Ok(Unpacked { path: temporary.path().to_owned(), _temporary: Some(temporary) })
}

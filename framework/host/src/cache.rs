//! The per-user cache of compiled kernels and unpacked files. It may be deleted at any time.

use std::env::var_os;
use std::path::PathBuf;

/// A setting that names a folder, unless it is empty.
pub(crate) fn folder_setting(name: &str) -> Option<PathBuf> {
    var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `CONSORT_CACHE`, or `consort` in the user's cache folder. It may not exist yet.
pub fn folder() -> Option<PathBuf> {
    let shared = || folder_setting("XDG_CACHE_HOME").or_else(|| Some(folder_setting("HOME")?.join(".cache")));
    folder_setting("CONSORT_CACHE").or_else(|| Some(shared()?.join("consort")))
}

//! The plugins and scripts inside the binary. They are unpacked, and then used like anyone's files.

use std::path::{Path, PathBuf};

use consort_formats::file::{unwritable, write_bytes};
use consort_host::{Origin, Registry, cache};
use consort_sdk::{Error, Result};
use tempfile::TempDir;

pub struct Bundle {
    folder: &'static str,
    pub files: &'static [(&'static str, &'static [u8])],
}

include!(concat!(env!("OUT_DIR"), "/bundles.rs"));

/// A folder of unpacked files. A temporary one goes when this is dropped.
pub struct Unpacked {
    pub path: PathBuf,
    _temporary: Option<TempDir>,
}

impl Bundle {
    /// Unpacks to the cache, mending any file that differs; or, where there is no cache to write
    /// to, to a temporary folder.
    pub fn unpack(&self) -> Result<Unpacked> {
        if let Some(path) =
            cache::folder().map(|cache| cache.join(self.folder)).filter(|path| self.fill(path).is_ok())
        {
            return Ok(Unpacked { path, _temporary: None });
        }
        let temporary = tempfile::tempdir().map_err(|error| unwritable(&std::env::temp_dir(), &error));
        let filled = temporary.and_then(|temporary| self.fill(temporary.path()).map(|()| temporary));
        let temporary =
            filled.map_err(|error| error.help("set CONSORT_CACHE to a folder that you can write to"))?;
        Ok(Unpacked { path: temporary.path().to_owned(), _temporary: Some(temporary) })
    }

    fn fill(&self, folder: &Path) -> Result<()> {
        let paths = self.files.iter().map(|(name, bytes)| (folder.join(name), bytes));
        paths
            .filter(|(path, bytes)| !std::fs::read(path).is_ok_and(|found| found == **bytes))
            .try_for_each(|(path, bytes)| write_bytes(&path, bytes))
    }
}

/// Loads the bundled plugins, the installed ones and `extra`. Those that fail give their errors.
pub fn load_plugins(extra: &[PathBuf]) -> Result<(Registry, Vec<Error>)> {
    let (mut registry, unpacked) = (Registry::default(), PLUGINS.unpack()?);
    for (name, _) in PLUGINS.files {
        let loaded = registry.load(&unpacked.path.join(name), Origin::Bundled);
        loaded.map_err(|error| error.help("set CONSORT_CACHE to a folder from which programs may run"))?;
    }
    let others = Registry::installed().into_iter().chain(extra.iter().cloned());
    let failures = others.filter_map(|path| registry.load(&path, Origin::File(path.clone())).err()).collect();
    Ok((registry, failures))
}

/// As [`load_plugins`], where any failure is an error.
pub fn plugins(extra: &[PathBuf]) -> Result<Registry> {
    let (registry, failures) = load_plugins(extra)?;
    failures.into_iter().next().map_or(Ok(registry), Err)
}

//! The plugins and scripts inside the binary. They are unpacked, and then used like anyone's files.

use std::path::{Path, PathBuf};

use consort_host::cache::{self, Unpacked};
use consort_host::{Origin, Registry};
use consort_sdk::{Error, Result};

pub struct Bundle {
    folder: &'static str,
    pub files: &'static [(&'static str, &'static [u8])],
}

include!(concat!(env!("OUT_DIR"), "/bundles.rs"));

impl Bundle {
    pub fn unpack(&self) -> Result<Unpacked> {
        cache::unpack(self.folder, self.files)
    }
}

pub fn bundled() -> Result<Registry> {
    let (mut registry, unpacked) = (Registry::default(), PLUGINS.unpack()?);
    for (name, _) in PLUGINS.files {
        let loaded = registry.load(&unpacked.path.join(name), Origin::Bundled);
        loaded.map_err(|error| error.help("set CONSORT_CACHE to a folder from which programs may run"))?;
    }
    Ok(registry)
}

/// Loads a plugin that is not bundled.
pub fn add(registry: &mut Registry, path: &Path) -> Result<()> {
    let known = registry.plugins().len();
    registry.load(path, Origin::File(path.to_owned()))?;
    let mut names = registry.plugins()[known..].iter().map(|own| &own.manifest.name);
    match names.find(|name| SCRIPTS.files.iter().any(|own| Path::new(own.0).starts_with(name))) {
        Some(name) => {
            Err(Error::input(format!("{} is called `{name}`, as some bundled workflows are", path.display()))
                .help("rename it"))
        }
        None => Ok(()),
    }
}

/// Loads the bundled plugins, the installed ones and `extra`. Those that fail give their errors.
pub fn load_plugins(extra: &[PathBuf]) -> Result<(Registry, Vec<Error>)> {
    let (mut registry, others) = (bundled()?, Registry::installed().into_iter().chain(extra.iter().cloned()));
    let failures = others.filter_map(|path| add(&mut registry, &path).err()).collect();
    Ok((registry, failures))
}

/// As [`load_plugins`], where any failure is an error.
pub fn plugins(extra: &[PathBuf]) -> Result<Registry> {
    let (registry, failures) = load_plugins(extra)?;
    failures.into_iter().next().map_or(Ok(registry), Err)
}

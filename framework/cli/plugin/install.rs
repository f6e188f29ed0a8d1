//! The user's folder of plugins, in which each is `NAME.so`.

use std::path::{Path, PathBuf};

use consort_formats::file::{unreadable, unwritable};
use consort_host::{Origin, Plugin, Registry, check_name, user_plugin_folder};
use consort_sdk::{Error, Result};

use crate::bundle;
use crate::console::{self, say};

fn folder() -> Result<PathBuf> {
    user_plugin_folder()
        .ok_or_else(|| Error::input("there is no folder for plugins").help("set HOME or XDG_DATA_HOME"))
}

/// The file that `install` would have made. It is not loaded, so it may be broken.
pub fn installed(name: &str) -> Option<PathBuf> {
    let folder = folder().ok().filter(|_| !name.contains('/'))?;
    Some(folder.join(format!("{}.so", name.trim_end_matches(".so")))).filter(|path| path.is_file())
}

pub fn install(file: &Path, force: bool) -> Result<()> {
    let (folder, plugin) = (folder()?, Plugin::load(file, Origin::File(file.to_owned()))?);
    let name = &plugin.manifest.name;
    let target = folder.join(format!("{name}.so"));
    if target.exists() {
        let other = Plugin::load(&target, Origin::Bundled).ok().filter(|own| own.manifest.name != *name);
        if let Some(other) = other {
            return Err(Error::input(format!(
                "{} is the plugin `{}`",
                target.display(),
                other.manifest.name
            ))
            .help("rename that file"));
        } else if !force {
            return Err(Error::input(format!("`{name}` is installed already, as {}", target.display()))
                .help("give --force to replace it"));
        }
    }
    let mut registry = bundle::bundled()?;
    // One that is broken has no names to clash with.
    Registry::installed()
        .iter()
        .filter(|&other| *other != target)
        .for_each(|other| _ = bundle::add(&mut registry, other));
    let copy = std::fs::create_dir_all(&folder).and_then(|()| tempfile::NamedTempFile::new_in(&folder));
    let copy = copy.map_err(|error| unwritable(&folder, &error))?;
    std::fs::copy(file, copy.path()).map_err(|error| unreadable(file, &error))?;
    // This process has the libraries that the original found, and the copy may not find them.
    let loaded = bundle::add(&mut registry, copy.path()).and_then(|()| super::child::loads(copy.path()));
    loaded.map_err(|error| Error {
        message: error.message.replace(&*copy.path().to_string_lossy(), &target.to_string_lossy()),
        ..error
    })?;
    copy.persist(&target).map_err(|error| unwritable(&target, &error.error))?;
    say!("installed {name} {} as {}", plugin.manifest.version, target.display());
    Ok(())
}

pub fn remove(name: &str) -> Result<()> {
    let found = installed(name).map_or_else(|| loaded_from_folder(name), Ok)?;
    std::fs::remove_file(&found).map_err(|error| unwritable(&found, &error))?;
    say!("removed {}", found.display());
    Ok(())
}

/// One that was copied there under another name.
fn loaded_from_folder(name: &str) -> Result<PathBuf> {
    check_name(name).map_err(|error| error.help("give a name that `consort plugin list` shows"))?;
    match &bundle::load_plugins(&[])?.0.plugin(name)?.origin {
        Origin::File(path) if path.starts_with(folder()?) => Ok(path.clone()),
        Origin::File(path) => {
            Err(Error::input(format!("`{name}` is not installed: it is {}", path.display()))
                .help("take that out of CONSORT_PLUGIN_PATH"))
        }
        Origin::Bundled => Err(Error::input(format!("`{name}` is part of Consort, and cannot be removed"))),
    }
}

pub fn list(extra: &[PathBuf]) -> Result<()> {
    let (registry, failures) = bundle::load_plugins(extra)?;
    let rows = registry.plugins().iter().map(|plugin| {
        let engines: Vec<_> = plugin.manifest.engines.iter().map(|own| own.name.as_str()).collect();
        let (name, version) = (plugin.manifest.name.clone(), plugin.manifest.version.clone());
        vec![name, version, plugin.abi.clone(), engines.join(", "), plugin.origin.to_string()]
    });
    let header = ["plugin", "version", "ABI", "engines", "origin"].map(str::to_owned).into();
    console::table(0, &std::iter::once(header).chain(rows).collect::<Vec<_>>());
    failures.into_iter().next().map_or(Ok(()), Err)
}

//! The ready-made scripts, of the binary and of plugins. `PLUGIN/NAME.rhai` is a workflow, and its modules and example
//! are in `PLUGIN/shared/`.

use std::path::{Path, PathBuf};

use consort_formats::file::{unreadable, write_bytes};
use consort_host::Registry;
use consort_host::cache::Unpacked;
use consort_sdk::units::closest;
use consort_sdk::{Error, Result};

use crate::bundle::SCRIPTS;
use crate::console::say;

fn files(registry: &Registry) -> impl Iterator<Item = (String, &[u8])> {
    let shipped = registry.plugins().iter().flat_map(|plugin| {
        let scripts = plugin.manifest.scripts.iter();
        scripts.map(|own| (format!("{}/{}", plugin.manifest.name, own.path), own.text.as_bytes()))
    });
    SCRIPTS.files.iter().map(|&(path, bytes)| (path.to_owned(), bytes)).chain(shipped)
}

/// Each workflow's name, and the first line of its script.
pub fn all(registry: &Registry) -> Vec<(String, &str)> {
    let workflows = files(registry).filter_map(|(path, bytes)| {
        let name = path.strip_suffix(".rhai").filter(|name| {
            name.matches('/').count() == 1 && !name.starts_with("bench/") && !name.starts_with("modules/")
        })?;
        let help = str::from_utf8(bytes).ok()?.lines().next()?.strip_prefix("//").unwrap_or_default();
        Some((name.to_owned(), help.trim()))
    });
    workflows.collect()
}

/// A script to run, from a file or from the binary.
pub struct Script {
    pub path: PathBuf,
    pub name: String,
    _unpacked: Option<Unpacked>,
}

impl Script {
    pub fn find(argument: &Path, registry: &Registry) -> Result<Self> {
        let (name, all) = (argument.to_string_lossy().into_owned(), all(registry));
        let names = || all.iter().map(|(workflow, _)| workflow.as_str());
        if !argument.is_file() && names().any(|workflow| workflow == name) {
            return Self::shipped(&name, registry);
        }
        let near = closest(&name, names());
        match argument.metadata() {
            Ok(_) => Ok(Self { path: argument.to_owned(), name, _unpacked: None }),
            Err(_) if near.is_some() || argument.extension().is_none() => {
                Err(Error::unknown("script or workflow", &name, names()))
            }
            Err(error) => Err(Error { help: None, ..unreadable(argument, &error) }),
        }
    }

    /// What is typed at the prompt. Its paths start from the working folder.
    pub fn typed() -> Self {
        Self { path: "input".into(), name: "input".into(), _unpacked: None }
    }

    /// `PLUGIN/PATH`, from a plugin that ships scripts or else from the binary.
    pub fn shipped(name: &str, registry: &Registry) -> Result<Self> {
        let (plugin, path) = name.split_once('/').unwrap_or_default();
        match registry.plugin(plugin).ok().filter(|own| !own.manifest.scripts.is_empty()) {
            Some(own) => Ok(Self {
                path: own.script(&format!("{path}.rhai"))?,
                name: name.to_owned(),
                _unpacked: None,
            }),
            None => Self::bundled(name),
        }
    }

    pub fn bundled(name: &str) -> Result<Self> {
        let unpacked = SCRIPTS.unpack()?;
        Ok(Self {
            path: unpacked.path.join(format!("{name}.rhai")),
            name: name.to_owned(),
            _unpacked: Some(unpacked),
        })
    }
}

/// `consort new`: copies a workflow and its example, and overwrites nothing.
pub fn copy(workflow: &str, folder: &Path, registry: &Registry) -> Result<()> {
    let all = all(registry);
    let (plugin, name) = workflow
        .split_once('/')
        .filter(|_| all.iter().any(|(known, _)| known == workflow))
        .ok_or_else(|| Error::unknown("workflow", workflow, all.iter().map(|(known, _)| known.as_str())))?;
    let script = format!("{name}.rhai");
    let files = files(registry).filter_map(|(path, bytes)| {
        let path = Path::new(&path).strip_prefix(plugin).ok()?;
        (path.starts_with("shared") || path.starts_with(&script)).then(|| (folder.join(path), bytes))
    });
    let files: Vec<_> = files.collect();
    if let Some((taken, _)) = files.iter().find(|(path, bytes)| {
        path.exists() && (path.ends_with(&script) || !std::fs::read(path).is_ok_and(|found| found == *bytes))
    }) {
        return Err(Error::input(format!("{} exists already", taken.display())).help("choose another folder"));
    }
    for (path, bytes) in files {
        write_bytes(&path, bytes)?;
        say!("wrote {}", path.display());
    }
    say!("run it with: consort run {}", folder.join(script).display());
    Ok(())
}

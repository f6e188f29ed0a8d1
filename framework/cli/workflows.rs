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
                let error = Error::unknown("script or workflow", &name, names());
                let kin: Vec<_> = names()
                    .filter(|own| own.split('/').any(|part| name.split('/').any(|own| own == part)))
                    .collect();
                Err(if near.is_some() || kin.is_empty() {
                    error
                } else {
                    error.help(format!("there are {}", kin.join(", ")))
                })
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

/// A script, and the shared files whose names it or one of its modules has, with their licences.
fn needed<'a>(script: &str, mut rest: Vec<(String, &'a [u8])>) -> Vec<(String, &'a [u8])> {
    let mut taken: Vec<_> = rest.extract_if(.., |own| own.0 == script).collect();
    loop {
        let (scripts, data): (Vec<_>, Vec<_>) = taken.iter().partition(|own| own.0.ends_with(".rhai"));
        let (text, has_data) =
            (scripts.iter().map(|own| String::from_utf8_lossy(own.1)).collect::<String>(), !data.is_empty());
        // A file may have others beside it that differ in their extension.
        let is_named = |path: &str| {
            let stem = path["shared/".len()..].split('.').next().unwrap_or_default();
            let end = if path.ends_with(".rhai") { '"' } else { '.' };
            let is_quoted = |start| text.contains(&format!("{start}{stem}{end}"));
            ['"', '/'].into_iter().any(is_quoted) || (stem == "LICENSE" && has_data)
        };
        let count = taken.len();
        taken.extend(rest.extract_if(.., |own| is_named(&own.0)));
        if taken.len() == count {
            return taken;
        }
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
    let beside = files(registry)
        .filter_map(|(path, bytes)| Some((path.strip_prefix(&format!("{plugin}/"))?.to_owned(), bytes)));
    let mut files: Vec<_> = beside.filter(|own| own.0 == script || own.0.starts_with("shared/")).collect();
    // Another's plugin may put its files' names together in ways that no search finds.
    if SCRIPTS.files.iter().any(|own| Path::new(own.0).starts_with(plugin)) {
        files = needed(&script, files);
    }
    let files: Vec<_> = files.into_iter().map(|(path, bytes)| (folder.join(path), bytes)).collect();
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

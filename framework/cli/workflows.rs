//! The ready-made scripts. `ENGINE/NAME.rhai` is a workflow, and its modules and example are in `ENGINE/shared/`.

use std::path::{Path, PathBuf};

use consort_formats::file::{unreadable, write_bytes};
use consort_sdk::units::closest;
use consort_sdk::{Error, Result};

use crate::bundle::{SCRIPTS, Unpacked};
use crate::console::say;

/// Each workflow's name, and the first line of its script.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    SCRIPTS.files.iter().filter_map(|(path, bytes)| {
        let name = path
            .strip_suffix(".rhai")
            .filter(|name| name.matches('/').count() == 1 && !name.starts_with("bench/"))?;
        Some((name, str::from_utf8(bytes).ok()?.lines().next()?.trim_start_matches(['/', ' '])))
    })
}

/// A script to run, from a file or from the binary.
pub struct Script {
    pub path: PathBuf,
    pub name: String,
    _unpacked: Option<Unpacked>,
}

impl Script {
    pub fn find(argument: &Path) -> Result<Self> {
        let name = argument.to_string_lossy().into_owned();
        if !argument.is_file() && all().any(|(workflow, _)| workflow == name) {
            return Self::bundled(&name);
        }
        let near = closest(&name, all().map(|(workflow, _)| workflow));
        match argument.metadata() {
            Ok(_) => Ok(Self { path: argument.to_owned(), name, _unpacked: None }),
            Err(_) if near.is_some() || argument.extension().is_none() => {
                Err(Error::unknown("script or workflow", &name, all().map(|(workflow, _)| workflow)))
            }
            Err(error) => Err(Error { help: None, ..unreadable(argument, &error) }),
        }
    }

    /// What is typed at the prompt. Its paths start from the working folder.
    pub fn typed() -> Self {
        Self { path: "input".into(), name: "input".into(), _unpacked: None }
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
pub fn copy(workflow: &str, folder: &Path) -> Result<()> {
    let (engine, name) = workflow
        .split_once('/')
        .filter(|_| all().any(|(known, _)| known == workflow))
        .ok_or_else(|| Error::unknown("workflow", workflow, all().map(|(known, _)| known)))?;
    let script = format!("{name}.rhai");
    let files = SCRIPTS
        .files
        .iter()
        .filter_map(|(path, bytes)| Some((Path::new(path).strip_prefix(engine).ok()?, bytes)));
    let files: Vec<_> = files
        .filter(|(path, _)| path.starts_with("shared") || path.starts_with(&script))
        .map(|(path, bytes)| (folder.join(path), bytes))
        .collect();
    if let Some((taken, _)) = files.iter().find(|(path, bytes)| {
        path.exists()
            && (path.ends_with(&script) || !std::fs::read(path).is_ok_and(|found| found == ***bytes))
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

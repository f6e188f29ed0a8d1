//! The plugins of a run, and their engines by name.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_sdk::manifest::EngineManifest;
use consort_sdk::{Error, Result};

use super::{Origin, Plugin};
use crate::cache::folder_setting;

/// A kind of engine, from which instances are made.
#[derive(Clone)]
pub struct EngineType {
    pub plugin: Rc<Plugin>,
    index: usize,
}

impl EngineType {
    pub fn manifest(&self) -> &EngineManifest {
        &self.plugin.manifest.engines[self.index]
    }
}

#[derive(Default)]
pub struct Registry {
    plugins: Vec<Rc<Plugin>>,
    files: Vec<PathBuf>,
}

/// The folder whose plugins every run loads.
pub fn user_plugin_folder() -> Option<PathBuf> {
    let data = folder_setting("XDG_DATA_HOME").or_else(|| Some(folder_setting("HOME")?.join(".local/share")));
    Some(data?.join("consort/plugins"))
}

impl Registry {
    /// The libraries in the user's folder and on `CONSORT_PLUGIN_PATH`.
    pub fn installed() -> Vec<PathBuf> {
        let setting = std::env::var_os("CONSORT_PLUGIN_PATH").unwrap_or_default();
        // An empty entry would mean the working folder, which is never searched.
        let listed = std::env::split_paths(&setting).filter(|place| !place.as_os_str().is_empty());
        let mut files = Vec::new();
        for place in user_plugin_folder().filter(|folder| folder.is_dir()).into_iter().chain(listed) {
            let Ok(entries) = place.read_dir() else {
                files.push(place);
                continue;
            };
            let start = files.len();
            files.extend(
                entries
                    .flatten()
                    .map(|entry| entry.path())
                    .filter(|path| path.extension().is_some_and(|end| end == "so")),
            );
            files[start..].sort();
        }
        files
    }

    pub fn load(&mut self, path: &Path, origin: Origin) -> Result<()> {
        let file = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.files.contains(&file) {
            return Ok(());
        }
        let plugin = Plugin::load(path, origin)?;
        if let Ok(other) = self.plugin(&plugin.manifest.name) {
            let name = &plugin.manifest.name;
            return Err(Error::input(format!("two plugins are called `{name}`: {} and {}", other.origin, plugin.origin)).help(
                match other.origin {
                    Origin::Bundled => "rename yours".to_owned(),
                    Origin::File(_) => format!("rename one, or leave one out; `consort plugin remove {name}` removes one that is installed"),
                },
            ));
        }
        for name in plugin.manifest.engines.iter().map(|engine| &engine.name) {
            if let Ok(other) = self.engine(name) {
                let message = format!(
                    "two plugins offer the engine `{name}`: {} and {}",
                    other.plugin.origin, plugin.origin
                );
                return Err(Error::input(message).help("remove one, or rename its engine"));
            }
        }
        self.plugins.push(Rc::new(plugin));
        self.files.push(file);
        Ok(())
    }

    pub fn plugins(&self) -> &[Rc<Plugin>] {
        &self.plugins
    }

    pub fn plugin(&self, name: &str) -> Result<&Rc<Plugin>> {
        let unknown =
            || Error::unknown("plugin", name, self.plugins.iter().map(|own| own.manifest.name.as_str()));
        self.plugins.iter().find(|own| own.manifest.name == name).ok_or_else(unknown)
    }

    pub fn engines(&self) -> impl Iterator<Item = EngineType> {
        self.plugins.iter().flat_map(|plugin| {
            (0..plugin.manifest.engines.len()).map(|index| EngineType { plugin: plugin.clone(), index })
        })
    }

    pub fn engine(&self, name: &str) -> Result<EngineType> {
        self.engines().find(|engine| engine.manifest().name == name).ok_or_else(|| {
            let names = self
                .plugins
                .iter()
                .flat_map(|plugin| &plugin.manifest.engines)
                .map(|engine| engine.name.as_str());
            Error::unknown("engine", name, names)
        })
    }
}

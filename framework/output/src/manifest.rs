//! `manifest.ron`: what was run, on what, and how it went.

use std::path::Path;

use consort_formats::file::write_bytes;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

/// The version of the run folder's layout, this file's included.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u32,
    /// Consort's version.
    pub consort: String,
    pub outcome: Outcome,
    /// How often the run went on from a checkpoint.
    pub resumes: u32,
    pub script: FileRecord,
    pub parameters: Vec<Setting>,
    pub seed: u64,
    pub inputs: Vec<FileRecord>,
    pub plugins: Vec<PluginRecord>,
    pub device: String,
    /// Of each rank.
    pub threads: usize,
    pub ranks: usize,
    /// What rank 0 sent to the others, and how long it waited for them.
    pub messages_sent: u64,
    pub bytes_sent: u64,
    pub seconds_waited: f64,
    /// Seconds from start to end.
    pub seconds: f64,
    /// Seconds by task.
    pub timings: Vec<(String, f64)>,
    pub bytes_to_device: u64,
    pub bytes_from_device: u64,
    pub warnings: Vec<String>,
    /// The files in the folder that the run wrote.
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Done,
    Failed(String),
    /// Stopped with a checkpoint, and why.
    Stopped(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    pub sha256: String,
}

/// A script's parameter, spelt as `--set` takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setting {
    pub name: String,
    /// None for one that has no default and was not set.
    pub value: Option<String>,
    pub help: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PluginRecord {
    pub name: String,
    pub version: String,
    pub abi: String,
    pub origin: String,
}

impl Manifest {
    pub(crate) const FILE: &str = "manifest.ron";

    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(folder.join(Self::FILE)).ok()?;
        ron::from_str(&text).ok().filter(|own: &Self| own.format > 0 && !own.consort.is_empty())
    }

    pub(crate) fn is_newer(folder: &Path) -> bool {
        /// All that every version has.
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let text = std::fs::read_to_string(folder.join(Self::FILE)).unwrap_or_default();
        ron::from_str(&text).is_ok_and(|own: Head| own.format > FORMAT)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let stamped = Self { format: FORMAT, consort: env!("CARGO_PKG_VERSION").to_owned(), ..self.clone() };
        let text = ron::ser::to_string_pretty(&stamped, ron::ser::PrettyConfig::new().depth_limit(2));
        write_bytes(&folder.join(Self::FILE), text.map_err(|error| Error::failed(error.to_string()))? + "\n")
    }
}

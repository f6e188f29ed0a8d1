//! Models in other programs' files.

pub mod lm;
mod mathml;
mod sbml;
mod schema;

use consort_sdk::{Given, Host, Path, Result};

use crate::network::Network;
use crate::values::unit;

#[derive(Clone, Default)]
pub struct Model {
    pub network: Network,
    pub space: Option<lm::Space>,
    /// The times that the file gives, in seconds, by our names.
    pub settings: Vec<(&'static str, f64)>,
}

impl Model {
    /// A `.lm` file's constants depend on whether they are `for_lattice`.
    pub fn read(host: &Host, path: Option<&Path>, for_lattice: bool) -> Result<Self> {
        let Some(file @ Path(path)) = path else { return Ok(Self::default()) };
        let bytes = host.read_bytes(file)?;
        if bytes.starts_with(b"LMH5") || hdf5_pure::is_hdf5_bytes(&bytes) {
            return lm::read(bytes, for_lattice).map_err(|error| error.within(path));
        }
        sbml::read(host, &host.read_text(file)?).map_err(|error| error.within(path))
    }

    pub fn setting(&self, name: &str) -> Option<f64> {
        self.settings.iter().find(|own| own.0 == name).map(|own| own.1)
    }

    pub fn show_settings(&self) -> Given {
        Given::Map(
            self.settings
                .iter()
                .map(|&(name, seconds)| (name.to_owned(), Given::Number(seconds, unit("s"))))
                .collect(),
        )
    }
}

//! The kind of GPU that kernels are compiled for.

use consort_sdk::{Error, Fault, Result};

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The compute capability without its point, such as 90.
    pub architecture: u32,
    /// Whether the driver is to finish the code, for a later card.
    pub is_portable: bool,
}

impl Target {
    /// That of `CONSORT_CUDA_ARCH`, by which a card runs an older one's code.
    pub fn chosen() -> Result<Option<u32>> {
        let Some(text) = std::env::var("CONSORT_CUDA_ARCH").ok().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let number = text.trim_start_matches("sm_").parse().ok().filter(|&number| number >= 70);
        number.map(Some).ok_or_else(|| {
            Error::input(format!("CONSORT_CUDA_ARCH is `{text}`"))
                .help("give a compute capability from 70 up, such as 75, or unset it")
        })
    }

    pub fn for_card(own: u32) -> Result<Self> {
        match Self::chosen()?.unwrap_or(own) {
            architecture if architecture <= own => Ok(Self { architecture, is_portable: architecture < own }),
            later => Err(Error::input(format!("CONSORT_CUDA_ARCH is {later}, and the GPU is sm_{own}"))
                .help("lower it, or unset it")),
        }
    }

    /// Refuses a block with more shared memory than such a card gives one.
    pub fn check_shared(self, bytes: u32) -> Result<()> {
        let most = 1024
            * match self.architecture {
                75 => 64,
                70 | 72 => 96,
                80 | 87 => 163,
                90..120 => 227,
                _ => 99,
            };
        let cause = || {
            format!("a kernel needs {bytes} bytes of shared memory, and sm_{} has {most}", self.architecture)
        };
        if bytes <= most {
            Ok(())
        } else {
            Err(Error::new(Fault::Device, cause()).help("run with --device cpu"))
        }
    }
}

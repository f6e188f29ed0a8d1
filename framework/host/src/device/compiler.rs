//! Compiles kernels through the disk cache.

use std::path::PathBuf;

use consort_formats::file::{sha256, write_bytes};
use consort_sdk::{Error, Result};

use super::Nvrtc;
use crate::cache;

const PRELUDE: &str = include_str!("../../../../kernels/prelude.cuh");
const CHECKSUM_BYTES: usize = 64;

pub fn with_prelude(source: &str) -> String {
    format!("#line 1 \"prelude.cuh\"\n{PRELUDE}\n#line 1\n{source}")
}

/// Where a product of `source` is kept. `recipe` is whatever else decides its contents.
pub fn cache_path(name: &str, source: &str, recipe: &str, extension: &str) -> Option<PathBuf> {
    let name: String =
        name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let key = sha256(format!("{} {recipe}\n{source}", env!("CARGO_PKG_VERSION")).as_bytes());
    Some(cache::folder()?.join("kernels").join(format!("{name}-{}.{extension}", &key[..32])))
}

/// Loadable code. A cache entry starts with its checksum, so a damaged one is compiled again.
pub fn compile(nvrtc: &Nvrtc, name: &str, source: &str, architecture: u32) -> Result<Vec<u8>> {
    let source = with_prelude(source);
    let path = cache_path(name, &source, &format!("{:?} {architecture}", nvrtc.version), "bin");
    let entry = path.as_ref().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    if let Some((_, code)) =
        entry.split_at_checked(CHECKSUM_BYTES).filter(|(sum, code)| *sum == sha256(code).as_bytes())
    {
        return Ok(code.to_vec());
    }
    tracing::debug!("compiling {name} for sm_{architecture}");
    let code = nvrtc.compile(name, &source, architecture)?;
    if let Some(Err(error)) = path.map(|path| write_bytes(&path, [sha256(&code).as_bytes(), &code].concat()))
    {
        tracing::debug!("{name} is not cached: {error}");
    }
    Ok(code)
}

/// The start of a compiler's complaints.
pub fn rejection(name: &str, log: &[u8]) -> Error {
    let log = String::from_utf8_lossy(log);
    let lines: Vec<_> =
        log.trim_end_matches('\0').lines().filter(|line| !line.trim().is_empty()).take(20).collect();
    Error::failed(format!("the kernel {name} does not compile:\n{}", lines.join("\n")))
}

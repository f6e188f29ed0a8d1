//! Compiles kernels through the disk cache.

use std::path::PathBuf;

use consort_formats::file::{sha256, write_bytes};
use consort_sdk::{Error, Result};

use super::{Nvrtc, Signatures, Target};
use crate::cache;

const PRELUDE: &str = include_str!("../../../../kernels/prelude.cuh");
const ENTRY_FORMAT: u32 = 2;
const CHECKSUM_BYTES: usize = 64;

pub fn with_prelude(source: &str) -> String {
    format!("#line 1 \"prelude.cuh\"\n{PRELUDE}\n#line 1 \"source.cu\"\n{source}")
}

/// Where a product of `source` is kept. `recipe` is whatever else decides its contents.
pub fn cache_path(name: &str, source: &str, recipe: &str, extension: &str) -> Option<PathBuf> {
    let name: String =
        name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let key = sha256(format!("{} {recipe}\n{source}", env!("CARGO_PKG_VERSION")).as_bytes());
    Some(cache::folder()?.join("kernels").join(format!("{name}-{}.{extension}", &key[..32])))
}

pub struct Compiled {
    pub code: Vec<u8>,
    pub signatures: Signatures,
    /// The kernels that call the prelude's `follow_closely`.
    pub followers: Vec<String>,
}

/// A cache entry is its checksum, the PTX's kernel headers, each follower's after a plus, a zero, and the code.
/// A damaged one is compiled again.
pub fn compile(nvrtc: &Nvrtc, name: &str, source: &str, target: Target) -> Result<Compiled> {
    let source = with_prelude(source);
    let path = cache_path(name, &source, &format!("{ENTRY_FORMAT} {:?} {target:?}", nvrtc.version), "bin");
    let cached = path.as_ref().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let body = match cached.split_at_checked(CHECKSUM_BYTES) {
        Some((checksum, body)) if checksum == sha256(body).as_bytes() => body.to_vec(),
        _ => {
            tracing::debug!("compiling {name} for sm_{}", target.architecture);
            let (ptx, code) = nvrtc.compile(name, &source, target)?;
            let ptx = String::from_utf8_lossy(&ptx);
            let header = |entry: &str| {
                let mark = if entry.contains("griddepcontrol.wait") { "+" } else { "" };
                Some(format!("{mark}{}", entry.split_once(')')?.0))
            };
            let headers: Vec<_> = ptx.split(".entry ").skip(1).filter_map(header).collect();
            let body = [headers.join(")").as_bytes(), &[0], &code].concat();
            if let Some(Err(error)) =
                path.map(|path| write_bytes(&path, [sha256(&body).as_bytes(), &body].concat()))
            {
                tracing::debug!("{name} is not cached: {error}");
            }
            body
        }
    };
    let end = body.iter().position(|&byte| byte == 0).unwrap_or(0);
    let headers = String::from_utf8_lossy(&body[..end]);
    let signatures = headers.split(')').filter_map(|own| signature(own.trim_start_matches('+'))).collect();
    let followers = headers.split(')').filter_map(|own| Some(signature(own.strip_prefix('+')?)?.0)).collect();
    Ok(Compiled { code: body[end + 1..].to_vec(), signatures, followers })
}

/// Reads `name(.param .u64 a, .param .align 8 .b8 b[48]`. The driver can tell too, but only from
/// CUDA 12.4, and only by a failing call that compute-sanitizer reports.
fn signature(header: &str) -> Option<(String, Vec<usize>)> {
    let (name, parameters) = header.split_once('(')?;
    let size = |parameter: &str| {
        let bits: usize =
            parameter.split_whitespace().find_map(|word| word.strip_prefix('.')?.get(1..)?.parse().ok())?;
        let count = parameter
            .split_once('[')
            .map_or(Some(1), |(_, rest)| rest.trim().trim_end_matches(']').parse().ok());
        Some(bits / 8 * count?)
    };
    let sizes = parameters.split(',').filter(|parameter| !parameter.trim().is_empty()).map(size);
    Some((name.trim().to_owned(), sizes.collect::<Option<_>>()?))
}

/// The start of a compiler's complaints.
pub fn rejection(name: &str, log: &[u8]) -> Error {
    let log = String::from_utf8_lossy(log);
    let lines: Vec<_> =
        log.trim_end_matches('\0').lines().filter(|line| !line.trim().is_empty()).take(20).collect();
    Error::failed(format!("the kernel {name} does not compile:\n{}", lines.join("\n")))
}

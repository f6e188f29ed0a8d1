//! Looks over a store's files before the library reads them, since that takes a store at its word.

use std::path::{Path, PathBuf};

use consort_formats::file::unpacks_beyond;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use crate::disk::walk;

/// Chunks that are absent cost time too.
const MOST_ABSENT: u64 = 200_000;

/// Refuses a link that leads back to a folder that it is in.
pub fn check_links(folder: &Path, above: &mut Vec<PathBuf>) -> Result<()> {
    let Ok(own) = folder.canonicalize() else { return Ok(()) };
    if above.contains(&own) {
        return Err(Error::input(format!("{} is a link to a folder that it is in", folder.display()))
            .help("remove it"));
    }
    above.push(own);
    let inner = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|own| !own.file_type().is_ok_and(|own| own.is_file()));
    inner.map(|own| own.path()).filter(|own| own.is_dir()).try_for_each(|own| check_links(&own, above))?;
    above.pop();
    Ok(())
}

/// For the folder of an array that has so many chunks, none of which may unpack to more than `most_bytes`.
pub fn check_chunks(folder: &Path, chunks: u64, most_bytes: u64) -> Result<()> {
    let files = walk(folder);
    if chunks > MOST_ABSENT + 10 * files.len() as u64 {
        return Err(Error::input(format!(
            "{} has {chunks} chunks, and hardly any are there",
            folder.display()
        ))
        .help("save it in larger chunks"));
    }
    match files.par_iter().find_first(|file| unpacks_beyond(file, most_bytes)) {
        Some(file) => Err(Error::input(format!("{} unpacks to more than a chunk holds", file.display()))),
        None => Ok(()),
    }
}

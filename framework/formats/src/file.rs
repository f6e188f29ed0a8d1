//! Opening inputs and writing outputs whole.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use consort_sdk::units::closest;
use consort_sdk::{Error, Result, byte_size};
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use crate::memory;

/// A file's contents, unzipped if they were gzip.
pub struct Input {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Of the file as it lies on disk.
    pub sha256: String,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        let size = file.metadata().map_or(0, |metadata| metadata.len() as usize);
        let raw = read_within_limits(path, file, size, size).map_err(|error| unreadable(path, &error))??;
        let unzip = || {
            read_within_limits(path, MultiGzDecoder::new(&raw[..]), raw.len(), 0).map_err(|error| {
                Error::input(format!("{}: the gzip data is damaged or cut short ({error})", path.display()))
                    .help("copy or compress the file again")
            })?
        };
        let (sha256, unzipped) = rayon::join(|| sha256(&raw), || raw.starts_with(&[0x1f, 0x8b]).then(unzip));
        Ok(Self { path: path.to_owned(), bytes: unzipped.transpose()?.unwrap_or(raw), sha256 })
    }

    /// Contents that came from elsewhere, under a name for messages.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { path: name.into(), sha256: sha256(&bytes), bytes }
    }

    /// An error about the whole file.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("{}: {cause}", self.path.display()))
    }

    /// An error about a line, counted from 1.
    pub fn error_at(&self, line: usize, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("{}:{line}: {cause}", self.path.display()))
    }
}

/// The most that may come of so many bytes on disk. Real text packs far less tightly, and a pipe has no size.
pub(crate) fn most_unpacked(on_disk: u64) -> u64 {
    on_disk.saturating_mul(100).max(1 << 28)
}

pub(crate) fn too_much_unpacked(path: &Path, on_disk: u64) -> Error {
    let [size, most] = [on_disk, most_unpacked(on_disk)].map(|bytes| byte_size(bytes as f64));
    Error::input(format!("{} has {size} on disk, and gives over {most}", path.display()))
        .help("if that is right, unpack it to a plain file first")
}

/// Whether a file is gzip or zstd, and gives more than so many bytes. It keeps none of them.
pub fn unpacks_beyond(path: &Path, most: u64) -> bool {
    let is_beyond = |unpacked: &mut dyn Read| {
        let mut limited = unpacked.take(most + 1);
        _ = io::copy(&mut limited, &mut io::sink());
        limited.limit() == 0
    };
    let open = || File::open(path);
    open().is_ok_and(|file| is_beyond(&mut MultiGzDecoder::new(file)))
        || open().and_then(zstd::Decoder::new).is_ok_and(|mut own| is_beyond(&mut own))
}

/// Reads in doubling steps, so that an endless source is refused before it fills the memory.
fn read_within_limits(
    path: &Path,
    source: impl Read,
    on_disk: usize,
    expected: usize,
) -> io::Result<Result<Vec<u8>>> {
    let most = most_unpacked(on_disk as u64);
    let (mut source, mut bytes, mut step) = (source.take(most + 1), Vec::new(), expected.max(1 << 16) + 1);
    loop {
        if source.limit() == 0 {
            return Ok(Err(too_much_unpacked(path, on_disk as u64)));
        }
        step = step.min(source.limit() as usize);
        // Parsing takes about as much again.
        if let Err(error) = memory::room_for(&format!("reading {}", path.display()), &[bytes.len() + step], 2)
        {
            return Ok(Err(error));
        }
        bytes.reserve_exact(step);
        if (&mut source).take(step as u64).read_to_end(&mut bytes)? < step {
            return Ok(Ok(bytes));
        }
        step = bytes.len();
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The error for a file that cannot be opened, with a neighbour of a similar name if there is one.
pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    let refusal = Error::input(format!("cannot read {}: {}", path.display(), cause(error)));
    if error.kind() != ErrorKind::NotFound {
        return refusal;
    }
    let siblings: Vec<_> = folder_of(path)
        .read_dir()
        .into_iter()
        .flatten()
        .take(10_000)
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .collect();
    match closest(
        &path.file_name().unwrap_or_default().to_string_lossy(),
        siblings.iter().map(String::as_str),
    ) {
        Some(near) => refusal.help(format!("did you mean {near}?")),
        None => refusal
            .help("a path in a script starts from the script's folder; one given with --set, from yours"),
    }
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("cannot write {}: {}", path.display(), cause(error)))
}

/// The system's words, without its error number.
fn cause(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The lower-case extension that names a file's format: `pqr` for `a.PQR.gz`.
pub fn format_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map(|(_, extension)| extension.to_owned()).unwrap_or_default()
}

/// Writes beside `path` and then renames, so that nobody ever sees half a file.
///
/// `contents` may fail with an [`Error`] inside its `io::Error`, which comes out unchanged.
pub fn write_whole(path: &Path, contents: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let write = || {
        std::fs::create_dir_all(folder_of(path))?;
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder_of(path))?;
        contents(file.as_file_mut())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| error.downcast::<Error>().unwrap_or_else(|error| unwritable(path, &error)))
}

pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_whole(path, |file| io::Write::write_all(file, bytes.as_ref()))
}

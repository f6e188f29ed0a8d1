//! Trajectories, which stay on disk and are read a frame at a time.

mod dcd;
mod stream;
mod writer;
mod xtc;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use consort_sdk::{Error, Result};
use flate2::read::MultiGzDecoder;

pub use stream::Stream;
pub use writer::DcdWriter;

use crate::cell::Cell;
use crate::file::{self, sha256, unreadable};

#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// Its place in the file, from 0.
    pub index: usize,
    /// In Å.
    pub positions: Vec<[f32; 3]>,
    pub cell: Option<Cell>,
}

pub struct Trajectory {
    source: Source,
    layout: Box<dyn Layout>,
    /// Of the file as it lies on disk or, above 2 MiB, of its size and its first and last MiB.
    pub sha256: String,
}

/// Where a format keeps its frames.
trait Layout: Send + Sync {
    fn atoms(&self) -> usize;
    fn frames(&self) -> usize;
    /// Where the last whole frame ends.
    fn end(&self) -> u64;
    /// Fills in the frame whose index is set.
    fn read(&self, source: &Source, frame: &mut Frame, scratch: &mut Scratch) -> Result<()>;
}

/// Buffers that last from one frame to the next.
#[derive(Default)]
struct Scratch {
    bytes: Vec<u8>,
    packed: Vec<u8>,
    unpacked: molly::Frame,
}

impl Trajectory {
    pub fn dcd(path: &Path) -> Result<Self> {
        Self::open(path, dcd::Dcd::new)
    }

    pub fn xtc(path: &Path) -> Result<Self> {
        Self::open(path, xtc::Xtc::new)
    }

    fn open<L: Layout + 'static>(path: &Path, layout: fn(&Source) -> Result<L>) -> Result<Self> {
        let source = File::open(path).and_then(|file| Source::new(path, file));
        let source = source.map_err(|error| unreadable(path, &error))?;
        let sha256 = source.hash()?;
        let source = source.unzipped()?;
        let layout = Box::new(layout(&source)?);
        if layout.end() < source.size {
            let (path, frames) = (path.display(), layout.frames());
            tracing::warn!("{path} ends partway through a frame: its {frames} whole frames are used");
        }
        Ok(Self { source, layout, sha256 })
    }

    pub fn atoms(&self) -> usize {
        self.layout.atoms()
    }

    pub fn frames(&self) -> usize {
        self.layout.frames()
    }

    pub fn frame(&self, index: usize) -> Result<Frame> {
        let mut frame = Frame::default();
        self.read(index, &mut frame, &mut Scratch::default()).map(|()| frame)
    }

    fn read(&self, index: usize, frame: &mut Frame, scratch: &mut Scratch) -> Result<()> {
        if index >= self.frames() {
            return Err(Error::input(format!(
                "there is no frame {index} among {}, counted from 0",
                self.frames()
            )));
        }
        frame.index = index;
        self.layout.read(&self.source, frame, scratch)
    }
}

struct Source {
    path: PathBuf,
    file: File,
    size: u64,
}

impl Source {
    fn new(path: &Path, file: File) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), size: file.metadata()?.len(), file })
    }

    /// Takes no memory for bytes that the file does not have.
    fn read<'a>(&self, start: u64, length: u64, bytes: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let cut = || self.error("the file is cut short");
        if start.saturating_add(length) > self.size {
            return Err(cut());
        }
        bytes.resize(length as usize, 0);
        match self.file.read_exact_at(bytes, start) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut()),
            Err(error) => Err(unreadable(&self.path, &error)),
        }
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("{}: {cause}", self.path.display()))
            .help("check that the file is whole, and that its name matches its format")
    }

    fn damaged(&self, frame: usize, cause: &str) -> Error {
        self.error(format!("frame {frame} is damaged: {cause}"))
            .help("copy the file again, or use the frames before it")
    }

    fn hash(&self) -> Result<String> {
        const END: u64 = 1 << 20;
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        if self.size <= 2 * END {
            return self.read(0, self.size, &mut head).map(sha256);
        }
        let ends = [self.read(0, END, &mut head)?, self.read(self.size - END, END, &mut tail)?];
        Ok(sha256(&[&self.size.to_le_bytes(), ends[0], ends[1]].concat()))
    }

    /// Frames are found by seeking, so gzip is unpacked to a temporary file.
    fn unzipped(self) -> Result<Self> {
        if self.read(0, self.size.min(2), &mut Vec::new())? != [0x1f, 0x8b] {
            return Ok(self);
        }
        let most = file::most_unpacked(self.size);
        let unzip = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut io::Read::take(MultiGzDecoder::new(&self.file), most + 1), &mut file)?;
            Self::new(&self.path, file)
        };
        let unzipped = unzip().map_err(|error| {
            self.error(format!("cannot unpack the gzip data ({error})")).help("unzip it first")
        })?;
        if unzipped.size > most { Err(file::too_much_unpacked(&self.path, self.size)) } else { Ok(unzipped) }
    }
}

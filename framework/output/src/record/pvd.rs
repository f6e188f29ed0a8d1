//! A VTK series: a file for each frame, and the PVD file that lists them.
//!
//! The list has blank room before its closing tags. An entry is written over that, within one page, so
//! the file is valid at every moment. When the room runs out the file is replaced by one twice as long.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use consort_formats::file::{unwritable, write_bytes, write_whole};
use consort_sdk::Result;
use serde::{Deserialize, Serialize};

use super::{Declaration, Layout};
use crate::report::escape;
use crate::{disk, packed};

const HEAD: &str = "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
const FOOT: &str = "\n</Collection>\n</VTKFile>\n";
const PAGE: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct Series {
    stem: String,
    extension: String,
    #[serde(with = "packed::numbers")]
    pub times: Vec<f64>,
    #[serde(with = "packed::numbers")]
    sizes: Vec<u64>,
    /// Where the list's last entry ends.
    end: usize,
}

impl Series {
    pub fn create(folder: &Path, what: &Declaration) -> Result<Self> {
        let extension = match what.layout {
            Layout::Grid(_) => "vti",
            Layout::Points { .. } => "vtp",
            _ => "vtu",
        };
        let (stem, extension) = (what.vtk_stem(), extension.to_owned());
        let series = Self { stem, extension, times: Vec::new(), sizes: Vec::new(), end: HEAD.len() };
        series.restore(folder).map(|()| series)
    }

    fn frame(&self, folder: &Path, index: usize) -> PathBuf {
        folder.join(&self.stem).join(format!("{index:06}.{}", self.extension))
    }

    fn list(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.pvd", self.stem))
    }

    /// A frame's entry, and where it starts if the one before ends at `end`.
    fn entry(&self, index: usize, end: usize) -> (String, usize) {
        let name = escape(self.stem.rsplit('/').next().unwrap_or_default());
        let (seconds, extension) = (self.times[index], &self.extension);
        let text = format!("<DataSet timestep=\"{seconds:?}\" file=\"{name}/{index:06}.{extension}\"/>\n");
        let start = if end % PAGE + text.len() > PAGE { end.next_multiple_of(PAGE) } else { end };
        (text, start)
    }

    pub fn append(
        &mut self,
        folder: &Path,
        seconds: f64,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let (index, mut size) = (self.times.len(), 0);
        write_whole(&self.frame(folder, index), |file| {
            let mut out = BufWriter::new(&*file);
            contents(&mut out).and_then(|()| out.flush())?;
            file.metadata().map(|metadata| size = metadata.len())
        })?;
        self.times.push(seconds);
        self.sizes.push(size);
        let ((text, start), room) = (self.entry(index, self.end), self.end.next_power_of_two());
        self.end = start + text.len();
        if self.end > room {
            return self.write_list(folder);
        }
        let path = self.list(folder);
        let file = File::options().write(true).open(&path);
        file.and_then(|file| file.write_all_at(text.as_bytes(), start as u64))
            .map_err(|error| unwritable(&path, &error))
    }

    fn write_list(&self, folder: &Path) -> Result<()> {
        let mut bytes = HEAD.as_bytes().to_vec();
        for index in 0..self.times.len() {
            let (text, start) = self.entry(index, bytes.len());
            bytes.resize(start, b' ');
            bytes.extend(text.as_bytes());
        }
        bytes.resize(bytes.len().next_power_of_two(), b' ');
        bytes.extend(FOOT.as_bytes());
        write_bytes(&self.list(folder), bytes)
    }

    pub fn require(&self, folder: &Path) -> Result<()> {
        self.sizes
            .iter()
            .enumerate()
            .try_for_each(|(index, &size)| disk::require(&self.frame(folder, index), size))
    }

    /// Writes the list, and removes the frames that are not on it.
    pub fn restore(&self, folder: &Path) -> Result<()> {
        self.write_list(folder)?;
        let frames = folder.join(&self.stem);
        fs::create_dir_all(&frames).map_err(|error| unwritable(&frames, &error))?;
        let own: HashSet<_> = (0..self.times.len()).map(|index| self.frame(folder, index)).collect();
        frames_in(&frames).filter(|path| !own.contains(path)).try_for_each(|path| disk::remove(&path))
    }
}

/// The files in a series' folder that are named as frames are. Any others are the user's.
pub fn frames_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_frame = |name: &str| {
        name.split_once('.').is_some_and(|(number, extension)| {
            number.parse::<u64>().is_ok() && ["vti", "vtp", "vtu"].contains(&extension)
        })
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_frame)).map(|entry| entry.path())
}

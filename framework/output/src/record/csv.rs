//! A recording as a CSV file, which grows by whole rows.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use consort_formats::file::{unreadable, unwritable, write_bytes};
use consort_formats::number::push_exact;
use consort_sdk::{ElementType, Error, Result, with_element};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::values::{Arrived, nth};
use super::{Declaration, Layout, calendar};
use crate::disk;
use crate::report::labelled;
use crate::zarr::AXES;

const WORTH_A_WRITE: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Csv {
    file: String,
    /// Bytes on disk.
    length: u64,
    #[serde(skip)]
    waiting: Vec<u8>,
}

impl Csv {
    pub fn create(folder: &Path, what: &Declaration) -> Result<Self> {
        let mut names = vec!["time [s]".to_owned()];
        names.extend(what.calendar.as_ref().map(|_| "date".to_owned()));
        if let Layout::Points { length, .. } = &what.layout {
            names.push("id".to_owned());
            names.extend(AXES.map(|axis| labelled(axis, length)));
        }
        names.extend(what.columns().iter().map(|name| labelled(name, &what.unit)));
        let header = consort_formats::csv::header(&names);
        write_bytes(&folder.join(what.csv_file()), &header)?;
        Ok(Self { file: what.csv_file(), length: header.len() as u64, waiting: Vec::new() })
    }

    pub fn append(&mut self, folder: &Path, frame: Arrived, start: Option<Timestamp>) -> Result<()> {
        let out = &mut self.waiting;
        let rows = frame.places.map_or(1, |places| places.ids.len());
        let width = (frame.bytes.len() / frame.element.bytes()).checked_div(rows).unwrap_or(0);
        let date = start
            .map(|start| calendar::date(start, frame.seconds).map_or(",".into(), |date| format!(",{date}")));
        for row in 0..rows {
            push_exact(frame.seconds, out);
            out.extend_from_slice(date.as_deref().unwrap_or_default().as_bytes());
            if let Some(places) = frame.places {
                _ = write!(out, ",{}", places.ids[row]);
                for along in places.positions[row] {
                    out.push(b',');
                    push_exact(along, out);
                }
            }
            for index in row * width..(row + 1) * width {
                out.push(b',');
                match frame.element {
                    ElementType::F32 => push_exact(nth::<f32>(frame.bytes, index), out),
                    ElementType::F64 => push_exact(nth::<f64>(frame.bytes, index), out),
                    whole => _ = with_element!(whole, T => write!(out, "{}", nth::<T>(frame.bytes, index))),
                }
            }
            out.push(b'\n');
        }
        if self.waiting.len() >= WORTH_A_WRITE { self.spill(folder) } else { Ok(()) }
    }

    /// Writes the rows that wait in memory: all of them or none.
    pub fn spill(&mut self, folder: &Path) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let path = folder.join(&self.file);
        let write = |file: File| {
            file.write_all_at(&self.waiting, self.length).inspect_err(|_| _ = file.set_len(self.length))
        };
        File::options().write(true).open(&path).and_then(write).map_err(|error| unwritable(&path, &error))?;
        self.length += self.waiting.len() as u64;
        self.waiting.clear();
        Ok(())
    }

    /// The first column.
    pub fn times(&self, folder: &Path) -> Result<Vec<f64>> {
        let path = folder.join(&self.file);
        let file = File::open(&path).map_err(|error| unreadable(&path, &error))?;
        let times = csv::Reader::from_reader(file).into_records().map(|row| row.ok()?.get(0)?.parse().ok());
        let changed = || Error::failed(format!("{} has been changed during the run", path.display()));
        times.collect::<Option<_>>().ok_or_else(changed)
    }

    pub fn require(&self, folder: &Path) -> Result<()> {
        disk::require(&folder.join(&self.file), self.length)
    }

    /// Cuts away later rows.
    pub fn restore(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.file);
        let cut = File::options().write(true).open(&path).and_then(|file| file.set_len(self.length));
        cut.map_err(|error| unwritable(&path, &error))
    }
}

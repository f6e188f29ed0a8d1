//! The run folder's recordings and plots.

use std::ops::Range;

use consort_formats::Datum;
use consort_sdk::{Error, Result};

use super::{RESULTS, RunFolder};
use crate::record::{Declaration, Frame, Recording};
use crate::report::{Chart, Section};
use crate::{Contour, Plot};

impl RunFolder {
    pub fn declare(&mut self, declaration: Declaration) -> Result<Recording> {
        declaration.check()?;
        let (title, files) = (declaration.title(), declaration.files());
        if self.recorder.archive().recordings().any(|known| known.title() == title) {
            return Err(Error::input(format!("`{title}` is being recorded already"))
                .help("give each recording its own name"));
        }
        for file in &files {
            Self::check_name(file)?;
            if self.written(file).is_some() {
                return Err(Error::input(format!(
                    "cannot record `{title}`: the run has written {file} already"
                ))
                .help("give the recording or the file another name"));
            }
        }
        let outputs: Vec<_> =
            declaration.formats.zarr.then(|| RESULTS.to_owned()).into_iter().chain(files.clone()).collect();
        outputs.iter().try_for_each(|output| self.spare_inputs(output))?;
        self.begin()?;
        // The marker must know of them before they exist.
        files.iter().for_each(|file| self.marker.note(file));
        if declaration.formats.zarr {
            self.note(RESULTS);
        }
        let recording = self.recorder.archive().declare(declaration)?;
        files.iter().for_each(|file| self.note(file));
        self.recorded.extend(files);
        Ok(recording)
    }

    /// Queues a frame, and waits only while the queue is full. Its error may be an earlier frame's.
    pub fn append(&mut self, recording: Recording, frame: Frame) -> Result<()> {
        self.recorder.append(recording, frame)
    }

    /// Waits until every frame is written and visible.
    pub fn flush(&mut self) -> Result<()> {
        self.recorder.flushed().map(drop)
    }

    /// In seconds.
    pub fn frame_times(&mut self, recording: Recording) -> Result<Vec<f64>> {
        self.recorder.flushed()?.times(recording)
    }

    /// An array whose first axis is the frames or, for ragged points, a table with a `time` column.
    pub fn frames(&mut self, recording: Recording, range: Range<usize>) -> Result<Datum> {
        self.recorder.flushed()?.read(recording, range, false)
    }

    /// A number, an array or, for ragged points, a table.
    pub fn frame(&mut self, recording: Recording, index: usize) -> Result<Datum> {
        self.recorder.flushed()?.read(recording, index..index.saturating_add(1), true)
    }

    /// Adds a plot to the report or, if the title has one, its curves to that.
    pub fn plot(&mut self, title: &str, plot: Plot) -> Result<()> {
        let added = match self.plots.iter_mut().find(|(own, _)| own == title) {
            Some((_, chart)) => chart.add(&plot),
            None => Chart::of(&plot).map(|chart| self.plots.push((title.to_owned(), chart))),
        };
        added.map_err(|error| error.within(format!("cannot plot \"{title}\"")))
    }

    /// Draws a simulation's couplings in the report, in place of an earlier drawing.
    pub fn wiring(&mut self, title: &str, wiring: &crate::Wiring) {
        self.wirings.retain(|own| own.name != title);
        self.wirings.push(Section { name: title.to_owned(), html: wiring.draw() });
    }

    /// Shows a table in the report, and keeps it nowhere.
    pub fn show_table(&mut self, title: &str, table: &consort_formats::Table) {
        self.sections.push(Section::of_table(title, table));
    }

    /// Adds a picture of contour lines to the report.
    pub fn contour(&mut self, title: &str, contour: &Contour) -> Result<()> {
        self.check_unreported(title)?;
        let html = contour.draw().map_err(|error| error.within(format!("cannot draw \"{title}\"")))?;
        self.sections.push(Section { name: title.to_owned(), html });
        Ok(())
    }
}

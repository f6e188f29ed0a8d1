//! One recording, in all its formats.

use std::path::Path;

use consort_sdk::{Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::clock::{self, TimeAxis};
use super::csv::Csv;
use super::pvd::Series;
use super::stored::Stored;
use super::values::Arrived;
use super::{Declaration, Frame, Layout, Mesh, calendar, vtk};
use crate::packed;
use crate::report::Preview;
use crate::zarr::Writer;

#[derive(Serialize, Deserialize)]
pub struct Track {
    /// A mesh's nodes and corners have moved to the archive's mesh of the number `mesh`.
    pub what: Declaration,
    pub mesh: Option<usize>,
    pub shape: Vec<usize>,
    pub frames: usize,
    pub stored: Option<Stored>,
    pub series: Option<Series>,
    pub csv: Option<Csv>,
    pub preview: Preview,
    /// The frames' times, only where no file gives them back.
    #[serde(with = "packed::numbers")]
    pub times: Vec<f64>,
    #[serde(skip)]
    pub start: Option<Timestamp>,
}

impl Track {
    pub fn append(
        &mut self,
        folder: &Path,
        store: Option<&mut Writer>,
        axes: &mut Vec<TimeAxis>,
        mesh: Option<&Mesh>,
        frame: &mut Frame,
    ) -> Result<()> {
        let what = &self.what;
        let frame = arrive(what, &self.shape, frame)?;
        if let Some((stored, store)) = self.stored.as_mut().zip(store) {
            if self.frames == 0 {
                stored.axis = clock::choose(axes, store, what, Some(frame.seconds))?;
                stored.start(what, &self.shape, frame, store, &axes[stored.axis].name)?;
            }
            axes[stored.axis].tick(&store.path, self.frames, frame.seconds)?;
            stored.append(what, &store.path, frame)?;
        }
        if let Some(series) = &mut self.series {
            series.append(folder, frame.seconds, |out| vtk::write(out, what, mesh, frame))?;
        }
        if let Some(csv) = &mut self.csv {
            if self.start.is_none() {
                self.start = what.calendar.as_deref().map(calendar::parse).transpose()?;
            }
            csv.append(folder, frame, self.start)?;
        }
        if !(what.formats.zarr || what.formats.vtk || what.formats.csv && frame.places.is_none()) {
            self.times.push(frame.seconds);
        }
        self.preview.take(what, mesh, self.frames, frame);
        self.frames += 1;
        Ok(())
    }
}

/// Waits for a frame's values, and checks them against the declaration.
fn arrive<'a>(what: &Declaration, shape: &[usize], frame: &'a mut Frame) -> Result<Arrived<'a>> {
    let refuse = |flaw: String| Err(Error::failed(format!("a frame of `{}` {flaw}", what.title())));
    let (count, places) = match (&what.layout, &frame.points) {
        (Layout::Points { .. }, Some(places))
            if places.ids.len() == places.positions.len()
                && [0, places.ids.len()].contains(&places.diameters.len()) =>
        {
            (places.ids.len(), Some(places))
        }
        (Layout::Points { .. }, _) => return refuse("lacks an id and a position for each point".into()),
        _ => (shape.iter().product(), None),
    };
    if !frame.seconds.is_finite() {
        return refuse(format!("has the time {}", frame.seconds));
    }
    let (bytes, expected) = (frame.values.bytes()?, count * what.width() * what.element.bytes());
    if bytes.len() != expected {
        return refuse(format!("has {} bytes, and its layout holds {expected}", bytes.len()));
    }
    Ok(Arrived { seconds: frame.seconds, element: what.element, bytes, places })
}

//! `results.zarr` and all the recordings: what the writer's thread works on.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::mem::take;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::pod_collect_to_vec;
use consort_formats::Datum;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use super::clock::TimeAxis;
use super::csv::Csv;
use super::pvd::Series;
use super::stored::Stored;
use super::track::Track;
use super::{Declaration, Frame, Layout, Mesh, Recording};
use crate::disk;
use crate::folder::RESULTS;
use crate::report::{Preview, Section};
use crate::zarr::{Growing, Writer};

/// Disk space held back, so that a full disk still takes the last metadata and the manifest.
const RESERVE: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Archive {
    #[serde(skip)]
    folder: PathBuf,
    store: Option<Writer>,
    axes: Vec<TimeAxis>,
    meshes: Vec<Mesh>,
    tracks: Vec<Track>,
    #[serde(skip)]
    pub reserve: Option<File>,
}

impl Archive {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..Self::default() }
    }

    pub fn recordings(&self) -> impl ExactSizeIterator<Item = &Declaration> {
        self.tracks.iter().map(|track| &track.what)
    }

    /// Adds a whole array or table to the store.
    pub fn add(&mut self, name: &str, datum: &Datum) -> Result<()> {
        let store = open(&mut self.store, &self.folder)?;
        store.add(name, datum).and_then(|()| store.consolidate())
    }

    /// The declaration must have been checked.
    pub fn declare(&mut self, mut what: Declaration) -> Result<Recording> {
        let (shape, mut mesh) = (what.shape(), None);
        if let Layout::Mesh { nodes, corners, length } = &mut what.layout {
            let own = Mesh::new(take(nodes), take(corners), length.clone());
            mesh = self.meshes.iter().position(|known| *known == own).or_else(|| {
                self.meshes.push(own);
                Some(self.meshes.len() - 1)
            });
        }
        let mut stored = None;
        if what.formats.zarr {
            let (store, mesh) = (open(&mut self.store, &self.folder)?, mesh.map(|n| (n, &self.meshes[n])));
            stored = Some(Stored::declare(&what, mesh, store, &mut self.axes)?);
            store.consolidate()?;
        }
        let series = what.formats.vtk.then(|| Series::create(&self.folder, &what)).transpose()?;
        let csv = what.formats.csv.then(|| Csv::create(&self.folder, &what)).transpose()?;
        let (preview, times) = (Preview::default(), Vec::new());
        self.tracks.push(Track {
            what,
            mesh,
            shape,
            frames: 0,
            stored,
            series,
            csv,
            preview,
            times,
            start: None,
        });
        self.hold_reserve();
        Ok(Recording(self.tracks.len() - 1))
    }

    fn hold_reserve(&mut self) {
        if self.reserve.is_none() && !self.tracks.is_empty() {
            let file = tempfile::tempfile_in(&self.folder).ok();
            self.reserve = file.filter(|mut file| file.write_all(&vec![0; RESERVE]).is_ok());
        }
    }

    pub fn append(&mut self, recording: Recording, mut frame: Frame) -> Result<()> {
        let track = self.tracks.get_mut(recording.0).ok_or_else(|| unknown(recording))?;
        let mesh = track.mesh.and_then(|number| self.meshes.get(number));
        track.append(&self.folder, self.store.as_mut(), &mut self.axes, mesh, &mut frame)
    }

    /// Writes what waits in memory and shows every whole frame. One failure does not hold up the rest.
    pub fn commit(&mut self) -> Result<()> {
        let mut result = Ok(());
        if let Some(store) = &mut self.store {
            let mut all: Vec<_> = self.tracks.iter_mut().filter_map(|track| track.stored.as_mut()).collect();
            let times = self.axes.iter_mut().map(|axis| &mut axis.times);
            for array in times.chain(all.iter_mut().flat_map(|stored| &mut stored.arrays)) {
                result = result.and(array.spill(&store.path));
            }
            // A recording without frames is left out, so that it does not hide those of the others.
            all.retain(|stored| stored.whole() > 0);
            for (number, axis) in self.axes.iter_mut().enumerate().filter(|(_, axis)| axis.times.written > 0)
            {
                let least =
                    all.iter().filter(|stored| stored.axis == number).map(|stored| stored.whole()).min();
                let Some(frames) = least.map(|least| least.min(axis.times.written)) else { continue };
                axis.times.show(store, frames);
                all.iter_mut()
                    .filter(|stored| stored.axis == number)
                    .for_each(|stored| stored.show(store, frames));
            }
            result = result.and(store.consolidate());
        }
        for csv in self.tracks.iter_mut().filter_map(|track| track.csv.as_mut()) {
            result = result.and(csv.spill(&self.folder));
        }
        result
    }

    fn track(&self, recording: Recording) -> Result<&Track> {
        self.tracks.get(recording.0).ok_or_else(|| unknown(recording))
    }

    pub fn times(&self, recording: Recording) -> Result<Vec<f64>> {
        match self.track(recording)? {
            Track { stored: Some(stored), frames, .. } => Ok(pod_collect_to_vec(
                &self.axes[stored.axis].times.read(&self.folder.join(RESULTS), 0..*frames)?,
            )),
            Track { series: Some(series), .. } => Ok(series.times.clone()),
            Track { csv: Some(csv), times, .. } if times.is_empty() => csv.times(&self.folder),
            track => Ok(track.times.clone()),
        }
    }

    /// Some frames or, if `single`, the one frame of `range` without a time axis.
    pub fn read(&self, recording: Recording, range: Range<usize>, single: bool) -> Result<Datum> {
        let Track { what, shape, frames, stored, .. } = self.track(recording)?;
        let Some(stored) = stored else {
            return Err(Error::input(format!(
                "`{}` cannot be read back, as it is not in {RESULTS}",
                what.name
            ))
            .help("add zarr to its formats"));
        };
        if range.start > range.end || range.end > *frames || single && range.is_empty() {
            let asked = if single { format!("frame {}", range.start) } else { format!("frames {range:?}") };
            return Err(Error::input(format!("cannot read {asked} of `{}`, which has {frames}", what.name))
                .help("frames count from 0"));
        }
        let store = self.folder.join(RESULTS);
        if let Layout::Points { ragged: true, .. } = what.layout {
            let times = (!single).then(|| self.times(recording)).transpose()?;
            return stored.table(what, &store, range, times.as_deref()).map(Datum::Table);
        }
        let array = stored.read(what, shape, &store, range)?;
        Ok(match array.shape() {
            _ if !single => Datum::Array(array),
            [_] => array.value(0),
            shape => {
                let mut frame = array.reshape(&shape[1..])?;
                if let Layout::Grid(grid) = &what.layout {
                    frame.grid = Some(Arc::new(grid.clone()));
                }
                Datum::Array(frame)
            }
        })
    }

    pub fn sections(&self) -> Result<Vec<Section>> {
        let section = |track: &Track| {
            let mesh = track.mesh.and_then(|number| self.meshes.get(number));
            Ok(Section {
                name: track.what.title(),
                html: track.preview.draw(&track.what, mesh, track.frames)?,
            })
        };
        self.tracks.iter().map(section).collect()
    }

    fn arrays(&self) -> impl Iterator<Item = &Growing> {
        let recorded = self.tracks.iter().flat_map(|track| &track.stored).flat_map(|stored| &stored.arrays);
        self.axes.iter().map(|axis| &axis.times).chain(recorded)
    }

    fn chunks(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        self.store
            .iter()
            .flat_map(|store| store.chunks().chain(self.arrays().flat_map(|array| array.chunks(&store.path))))
    }

    /// Places a saved archive in its folder, if that still has its files. Changes nothing there.
    pub fn locate(&mut self, folder: &Path) -> Result<()> {
        self.folder = folder.to_owned();
        self.store.iter_mut().for_each(|store| store.path = folder.join(RESULTS));
        self.chunks().try_for_each(|(path, size)| disk::require(&path, size))?;
        self.tracks.iter().flat_map(|track| &track.series).try_for_each(|series| series.require(folder))?;
        self.tracks.iter().flat_map(|track| &track.csv).try_for_each(|csv| csv.require(folder))
    }

    /// Cuts away what came after it was saved.
    pub fn restore(&mut self) -> Result<()> {
        let chunks: HashSet<_> = self.chunks().map(|(path, _)| path).collect();
        self.store.as_mut().map_or(Ok(()), |store| store.restore(chunks))?;
        self.arrays().try_for_each(|array| array.blank_the_rest(&self.folder.join(RESULTS)))?;
        for track in &self.tracks {
            track.series.iter().try_for_each(|series| series.restore(&self.folder))?;
            track.csv.iter().try_for_each(|csv| csv.restore(&self.folder))?;
        }
        self.hold_reserve();
        Ok(())
    }
}

fn open<'a>(store: &'a mut Option<Writer>, folder: &Path) -> Result<&'a mut Writer> {
    let writer = store.take().map_or_else(|| Writer::create(&folder.join(RESULTS)), Ok)?;
    Ok(store.insert(writer))
}

fn unknown(recording: Recording) -> Error {
    Error::failed(format!("recording {} has not been declared", recording.0))
}

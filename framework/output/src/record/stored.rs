//! A recording's arrays in `results.zarr`.

use std::ops::Range;
use std::path::Path;

use bytemuck::{cast_slice, pod_collect_to_vec};
use consort_formats::file::sha256;
use consort_formats::{Array, Data, Table};
use consort_sdk::{ElementType, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::clock::{self, FRAMES_IN_CHUNK, TimeAxis};
use super::values::{self, Arrived};
use super::{Declaration, Layout, Mesh};
use crate::packed;
use crate::zarr::{AXES, Growing, Writer, attributes, key};

const POINTS_IN_CHUNK: usize = 1 << 17;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub axis: usize,
    /// Those of a frame.
    dimensions: Vec<String>,
    coordinates: Vec<String>,
    /// From the first frame on: the values; for points x, y and z; for ragged ones their ids and counts.
    pub arrays: Vec<Growing>,
    /// For ragged points, the row at which each frame ends.
    #[serde(with = "packed::numbers")]
    ends: Vec<usize>,
    /// For other points, their number and a hash of their ids.
    members: Option<(usize, String)>,
}

impl Stored {
    /// Takes its names and writes its coordinates.
    pub fn declare(
        what: &Declaration,
        mesh: Option<(usize, &Mesh)>,
        store: &mut Writer,
        axes: &mut Vec<TimeAxis>,
    ) -> Result<Self> {
        let (group, own) = (&what.group, |part: &str| format!("{}_{part}", what.name));
        let parts: &[&str] = match what.layout {
            Layout::Labelled(_) => &["label"],
            Layout::Points { .. } => &["point", "point_x", "point_y", "point_z", "point_id", "point_count"],
            _ => &[],
        };
        let parts = parts.iter().copied().chain((!what.components.is_empty()).then_some("component"));
        store.claim(group, &std::iter::once(what.name.clone()).chain(parts.map(own)).collect::<Vec<_>>())?;
        let axis = clock::choose(axes, store, what, None)?;

        let labels = |store: &mut Writer, name: String, labels: &[String]| {
            let array = Array::column(Data::Text(labels.iter().map(|label| label.as_str().into()).collect()));
            store.put(&key(group, &name), &array, std::slice::from_ref(&name)).map(|()| name)
        };
        let (mut dimensions, mut coordinates) = (Vec::new(), Vec::new());
        match &what.layout {
            Layout::Scalar | Layout::Mesh { .. } => {}
            Layout::Labelled(names) => dimensions.push(labels(store, own("label"), names)?),
            Layout::Index(axes) => {
                for (k, (name, count)) in axes.iter().enumerate() {
                    let stem = if name.is_empty() { own(&k.to_string()) } else { name.clone() };
                    // An array may not have one dimension twice.
                    let repeat = axes[..k].iter().filter(|(earlier, _)| *earlier == stem).count();
                    dimensions
                        .extend(store.share(group, format!("axis {count} {repeat} {stem}"), &[&stem])?.0);
                }
            }
            Layout::Grid(grid) => dimensions = store.grid_dimensions(group, grid)?,
            Layout::Points { ragged, .. } => {
                dimensions.push(own("point"));
                coordinates.extend(["point_x", "point_y", "point_z"].map(own));
                coordinates.extend(ragged.then(|| own("point_id")));
            }
        }
        if let Some((number, mesh)) = mesh {
            dimensions = mesh.store(store, group, number)?;
            coordinates = dimensions.split_off(1);
        }
        if !what.components.is_empty() {
            dimensions.push(labels(store, own("component"), &what.components)?);
        }
        Ok(Self { axis, dimensions, coordinates, arrays: Vec::new(), ends: Vec::new(), members: None })
    }

    /// Makes the arrays, whose time axis and number of points only the first frame settles.
    pub fn start(
        &mut self,
        what: &Declaration,
        shape: &[usize],
        frame: Arrived,
        store: &mut Writer,
        time: &str,
    ) -> Result<()> {
        let ragged = matches!(what.layout, Layout::Points { ragged: true, .. });
        let (mut row, mut dimensions) = (shape.to_vec(), self.dimensions.clone());
        if !ragged {
            dimensions.insert(0, time.to_owned());
        }
        if let Some(places) = frame.places.filter(|_| !ragged) {
            let ids = Array::column(Data::Integer(places.ids.clone()));
            store.put(&key(&what.group, &self.dimensions[0]), &ids, &self.dimensions[..1])?;
            self.members = Some((places.ids.len(), sha256(cast_slice(&places.ids))));
            row.push(places.ids.len());
        }
        let most = if ragged { POINTS_IN_CHUNK } else { FRAMES_IN_CHUNK };
        let array = |name: &str, element, row: &[usize], attributes| {
            Growing::new(key(&what.group, name), element, row, most, &dimensions[..=row.len()], attributes)
        };
        let grid = if let Layout::Grid(grid) = &what.layout { Some(grid) } else { None };
        let mut facts = attributes(&what.unit, grid);
        let texts = [("long_name", what.help.clone()), ("coordinates", self.coordinates.join(" "))];
        // The list of coordinates has no way to spell a space in a name.
        let spelt =
            |key: &str| key != "coordinates" || !self.coordinates.iter().any(|name| name.contains(' '));
        let texts = texts.into_iter().filter(|(key, text)| !text.is_empty() && spelt(key));
        facts.extend(texts.map(|(key, text)| (key.to_owned(), text.into())));
        let full: Vec<_> = row.iter().copied().chain(component_axis(what)).collect();
        self.arrays.push(array(&what.name, what.element, &full, facts));
        if let Layout::Points { length, .. } = &what.layout {
            let position = |name: &String| array(name, ElementType::F64, &row, attributes(length, None));
            self.arrays.extend(self.coordinates[..3].iter().map(position));
        }
        if ragged {
            self.arrays.push(array(&self.coordinates[3], ElementType::I64, &[], Map::new()));
            let facts = Map::from_iter([("sample_dimension".to_owned(), dimensions[0].clone().into())]);
            let name = key(&what.group, &format!("{}_count", dimensions[0]));
            self.arrays.push(Growing::new(
                name,
                ElementType::I64,
                &[],
                FRAMES_IN_CHUNK,
                &[time.into()],
                facts,
            ));
        }
        Ok(())
    }

    pub fn append(&mut self, what: &Declaration, store: &Path, frame: Arrived) -> Result<()> {
        let Some(places) = frame.places else { return self.arrays[0].append(store, 1, frame.bytes) };
        let (ids, count) = (cast_slice(&places.ids), places.ids.len());
        if self.members.as_ref().is_some_and(|members| *members != (count, sha256(ids))) {
            return Err(Error::failed(format!(
                "the points of `{}` have changed in number or ids",
                what.name
            ))
            .help("points that come and go need a ragged recording"));
        }
        let rows = if self.members.is_some() { 1 } else { count };
        self.arrays[0].append(store, rows, frame.bytes)?;
        for k in 0..3 {
            let along: Vec<_> = places.positions.iter().map(|position| position[k]).collect();
            self.arrays[1 + k].append(store, rows, cast_slice(&along))?;
        }
        if let [id_array, counts] = &mut self.arrays[4..] {
            id_array.append(store, rows, ids)?;
            counts.append(store, 1, &(count as i64).to_le_bytes())?;
            self.ends.push(self.ends.last().unwrap_or(&0) + count);
        }
        Ok(())
    }

    /// The frames that are on disk in every array.
    pub fn whole(&self) -> usize {
        let least = |arrays: &[Growing]| arrays.iter().map(|array| array.written).min().unwrap_or(0);
        match self.arrays.split_last().filter(|_| !self.ends.is_empty()) {
            Some((counts, others)) => {
                self.ends.partition_point(|&end| end <= least(others)).min(counts.written)
            }
            None => least(&self.arrays),
        }
    }

    pub fn show(&mut self, store: &mut Writer, frames: usize) {
        let rows = self.rows(0..frames).end;
        for (k, array) in self.arrays.iter_mut().enumerate() {
            array.show(store, if k < 5 { rows } else { frames });
        }
    }

    fn rows(&self, frames: Range<usize>) -> Range<usize> {
        let start = |frame: usize| frame.checked_sub(1).map_or(0, |before| self.ends[before]);
        if self.ends.is_empty() { frames } else { start(frames.start)..start(frames.end) }
    }

    fn bytes(&self, array: usize, store: &Path, frames: &Range<usize>) -> Result<Vec<u8>> {
        self.arrays.get(array).map_or(Ok(Vec::new()), |array| array.read(store, self.rows(frames.clone())))
    }

    /// The values of some frames, which must exist. Those of ragged points follow each other.
    pub fn read(
        &self,
        what: &Declaration,
        shape: &[usize],
        store: &Path,
        frames: Range<usize>,
    ) -> Result<Array> {
        let mut full = [&[self.rows(frames.clone()).len()], shape].concat();
        if let Layout::Points { ragged: false, .. } = what.layout {
            full.push(self.members.as_ref().map_or(0, |&(count, _)| count));
        }
        full.extend(component_axis(what));
        let values = Array::column(values::data(what.element, &self.bytes(0, store, &frames)?));
        Ok(values.reshape(&full)?.with_unit(what.unit.clone()))
    }

    /// Ragged points, a row each, with a first column of their frames' `times` if those are given.
    pub fn table(
        &self,
        what: &Declaration,
        store: &Path,
        frames: Range<usize>,
        times: Option<&[f64]>,
    ) -> Result<Table> {
        let mut table = Table::default();
        let values = self.read(what, &[], store, frames.clone())?;
        if let Some(times) = times {
            let each =
                frames.clone().flat_map(|frame| self.rows(frame..frame + 1).map(move |_| times[frame]));
            let seconds = consort_sdk::units::Unit::parse("s")?;
            table.set("time", Array::column(Data::F64(each.collect())).with_unit(seconds))?;
        }
        table.set("id", Array::column(Data::Integer(pod_collect_to_vec(&self.bytes(4, store, &frames)?))))?;
        if let Layout::Points { length, .. } = &what.layout {
            for (k, axis) in AXES.iter().enumerate() {
                let along = pod_collect_to_vec(&self.bytes(1 + k, store, &frames)?);
                table.set(axis, Array::column(Data::F64(along)).with_unit(length.clone()))?;
            }
        }
        for (k, name) in what.columns().iter().enumerate() {
            table.set(name, if what.components.is_empty() { values.clone() } else { values.component(k) })?;
        }
        Ok(table)
    }
}

fn component_axis(what: &Declaration) -> Option<usize> {
    (!what.components.is_empty()).then_some(what.components.len())
}

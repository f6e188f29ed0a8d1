//! Recordings: values over time, written as Zarr, VTK and CSV while the run goes on.

mod archive;
pub(crate) mod calendar;
mod check;
mod clock;
mod csv;
mod mesh;
mod pvd;
mod queue;
mod stored;
mod track;
pub(crate) mod values;
mod vtk;

use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Grid, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::archive::Archive;
pub(crate) use self::mesh::Mesh;
pub use self::mesh::NO_CORNER;
pub(crate) use self::pvd::frames_in;
pub(crate) use self::queue::Recorder;
pub use self::vtk::write_points;
use crate::packed;
pub use crate::report::relief::Relief;

/// Where a frame's values lie.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Layout {
    Scalar,
    /// One value for each label, as from probes.
    Labelled(Vec<String>),
    /// Named axes. One without a name is named after the recording.
    Index(Vec<(String, usize)>),
    Grid(Grid),
    /// Every frame brings its [`Places`]. Their number and ids may change only if it is `ragged`.
    Points {
        #[serde(with = "packed::unit")]
        length: Unit,
        ragged: bool,
    },
    /// Values on triangles and quadrilaterals.
    Mesh {
        nodes: Vec<[f64; 3]>,
        /// A triangle's fourth is [`NO_CORNER`].
        corners: Vec<[u32; 4]>,
        #[serde(with = "packed::unit")]
        length: Unit,
    },
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Formats {
    pub zarr: bool,
    pub vtk: bool,
    pub csv: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    /// A group of `results.zarr`, and a folder for the other formats. Empty for the root.
    pub group: String,
    pub name: String,
    pub help: String,
    #[serde(with = "packed::unit")]
    pub unit: Unit,
    #[serde(with = "packed::element")]
    pub element: ElementType,
    /// The fastest axis of a frame's bytes. Empty for a scalar.
    pub components: Vec<String>,
    pub layout: Layout,
    /// Recordings of one group with an equal clock get frames at the same instants, and share a time axis.
    /// One that starts at another instant gets its own.
    pub clock: String,
    /// The instant of t = 0, such as "2026-01-01T00:00:00Z".
    pub calendar: Option<String>,
    pub formats: Formats,
    /// The ground that its film is drawn over.
    #[serde(default)]
    pub relief: Option<Relief>,
}

/// A frame's values, which may still be on their way from a device. It is dropped once they are written.
pub trait Payload: Send {
    /// Called only on the writer's thread, so it may block. The bytes need no alignment.
    fn bytes(&mut self) -> Result<&[u8]>;
}

impl Payload for Vec<u8> {
    fn bytes(&mut self) -> Result<&[u8]> {
        Ok(self)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Places {
    pub ids: Vec<i64>,
    pub positions: Vec<[f64; 3]>,
    /// Empty unless the points are balls.
    pub diameters: Vec<f64>,
}

pub struct Frame {
    pub seconds: f64,
    /// The bytes that `values` will give.
    pub size: usize,
    pub values: Box<dyn Payload>,
    pub points: Option<Places>,
}

/// A recording's number, counted from 0 in the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recording(pub usize);

impl Declaration {
    /// The numbers in one value.
    pub(crate) fn width(&self) -> usize {
        self.components.len().max(1)
    }

    /// Its name with its group's.
    pub(crate) fn title(&self) -> String {
        crate::zarr::key(&self.group, &self.name)
    }

    /// The shape of a frame without its components. Points count as one.
    pub(crate) fn shape(&self) -> Vec<usize> {
        match &self.layout {
            Layout::Scalar | Layout::Points { .. } => Vec::new(),
            Layout::Labelled(labels) => vec![labels.len()],
            Layout::Index(axes) => axes.iter().map(|&(_, count)| count).collect(),
            Layout::Grid(grid) => grid.counts.to_vec(),
            Layout::Mesh { corners, .. } => vec![corners.len()],
        }
    }

    /// A name for each number of a frame that has no geometry, or of one point.
    pub(crate) fn columns(&self) -> Vec<String> {
        fn each(stems: Vec<String>, endings: &[String]) -> Vec<String> {
            let all = stems.iter().flat_map(|stem| endings.iter().map(move |end| format!("{stem}_{end}")));
            if endings.is_empty() { stems } else { all.collect() }
        }
        let own = vec![self.name.clone()];
        let stems = match &self.layout {
            Layout::Labelled(labels) => labels.clone(),
            Layout::Index(axes) => axes.iter().fold(own, |stems, &(_, count)| {
                each(stems, &(0..count).map(|index| index.to_string()).collect::<Vec<_>>())
            }),
            Layout::Points { .. } if ["date", "id", "x", "y", "z"].contains(&self.name.as_str()) => {
                vec![format!("value_{}", self.name)]
            }
            _ => own,
        };
        each(stems, &self.components)
    }

    pub(crate) fn csv_file(&self) -> String {
        self.title() + ".csv"
    }

    /// The folder of its VTK frames, and with `.pvd` their list.
    pub(crate) fn vtk_stem(&self) -> String {
        crate::zarr::key(&self.group, &format!("vtk/{}", self.name))
    }

    /// What it writes in the run folder beside `results.zarr`. A folder's name ends in a slash.
    pub(crate) fn files(&self) -> Vec<String> {
        let vtk = self.formats.vtk.then(|| [self.vtk_stem() + ".pvd", self.vtk_stem() + "/"]);
        vtk.into_iter().flatten().chain(self.formats.csv.then(|| self.csv_file())).collect()
    }
}

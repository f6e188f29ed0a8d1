//! The time axes of `results.zarr`.

use std::path::Path;

use consort_sdk::{ElementType, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::{Declaration, calendar};
use crate::zarr::{Growing, Writer, key};

/// So that a short run's chunks are not mostly padding.
pub const FRAMES_IN_CHUNK: usize = 8192;

#[derive(Serialize, Deserialize)]
pub struct TimeAxis {
    /// The group, clock and calendar of its recordings.
    owner: (String, String, Option<String>),
    pub name: String,
    pub times: Growing,
    /// The first and last instants, once it has any.
    span: Option<[f64; 2]>,
}

/// The number of the axis for a recording, which is made if need be. `start` is its first instant, if known.
pub fn choose(
    axes: &mut Vec<TimeAxis>,
    store: &mut Writer,
    what: &Declaration,
    start: Option<f64>,
) -> Result<usize> {
    let owner = (what.group.clone(), what.clock.clone(), what.calendar.clone());
    let fits = |axis: &TimeAxis| start.zip(axis.span).is_none_or(|(start, [first, _])| start == first);
    if let Some(number) = axes.iter().position(|axis| axis.owner == owner && fits(axis)) {
        return Ok(number);
    }
    let (names, _) = store.share(&what.group, format!("time {}", axes.len()), &["time"])?;
    let mut attributes = Map::new();
    let mut set = |key: &str, text: String| attributes.insert(key.to_owned(), text.into());
    set("long_name", "time".into());
    if let Some(start) = what.calendar.as_deref().map(calendar::parse).transpose()? {
        set("units", format!("seconds since {}", start.strftime("%Y-%m-%d %H:%M:%S%.f")));
        set("calendar", "proleptic_gregorian".into());
    } else {
        set("units", "s".into());
    }
    let name = names[0].clone();
    let times =
        Growing::new(key(&what.group, &name), ElementType::F64, &[], FRAMES_IN_CHUNK, &names, attributes);
    axes.push(TimeAxis { owner, name, times, span: None });
    Ok(axes.len() - 1)
}

impl TimeAxis {
    /// Takes the instant of a recording's frame, which another recording may have brought already.
    pub fn tick(&mut self, store: &Path, frame: usize, seconds: f64) -> Result<()> {
        if frame == self.times.rows() {
            self.times.append(store, 1, &seconds.to_le_bytes())?;
            self.span = Some([self.span.map_or(seconds, |[first, _]| first), seconds]);
        }
        match self.span {
            Some([_, last]) if frame + 1 == self.times.rows() && last != seconds => {
                Err(Error::failed(format!(
                    "recordings that share `{}` have frame {frame} at {last} s and at {seconds} s",
                    self.name
                )))
            }
            _ => Ok(()),
        }
    }
}

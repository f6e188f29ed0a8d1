//! Reading a recording back, from the run folder or from a trial's memory.

use std::any::TypeId;
use std::ops::Range;
use std::rc::Rc;

use consort_formats::{Array, Data, Datum, Table};
use consort_output::RunFolder;
use consort_output::record::Recording;
use consort_sdk::{Error, Result};

use super::trial_frames::{MOST_VALUES, TrialFrames};
use super::{Recorder, Subject};
use crate::arrays::{Rows, rows};
use crate::bindings::{Bindings, any, known};
use crate::convert::{to_datum, to_dynamic};
use crate::time::{Series, duration, second};

#[derive(Clone)]
pub struct RecordingHandle(pub(super) Rc<Recorder>);

/// Where a recording's frames are read from.
enum Shelf<'a> {
    Folder(&'a mut RunFolder, Recording),
    Trial(&'a TrialFrames),
}

impl Shelf<'_> {
    fn frame(&mut self, index: usize) -> Result<Datum> {
        match self {
            Self::Folder(folder, recording) => folder.frame(*recording, index),
            Self::Trial(kept) => Ok(kept.frame(index)),
        }
    }

    fn frames(&mut self, range: Range<usize>) -> Result<Datum> {
        match self {
            Self::Folder(folder, recording) => folder.frames(*recording, range),
            Self::Trial(kept) => kept.frames(range),
        }
    }
}

impl RecordingHandle {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    fn read(&self, work: impl FnOnce(Shelf, Vec<f64>) -> Result<Datum>) -> Result<Datum> {
        let Recorder { session, opened, name, .. } = &*self.0;
        session.may_compute(|| format!("the recording `{name}`"))?;
        session.once_on_first("a recording", || {
            if self.0.is_in_trial() {
                let kept = self.0.in_trial.borrow();
                if kept.seconds.is_empty() {
                    return Err(Error::input(format!("`{name}` has no frames in this trial")).help(format!(
                        "a trial keeps only frames of up to {MOST_VALUES} values, and none of selections or cells"
                    )));
                }
                return work(Shelf::Trial(&kept), kept.seconds.clone());
            }
            let recording = opened.borrow().as_ref().map(|opened| opened.recording);
            let recording = recording.ok_or_else(|| {
                Error::input(format!("`{name}` has no frames yet")).help("run the simulation first")
            })?;
            session.runtime.timed("reading", || {
                self.0.in_folder(|folder| {
                    folder.frame_times(recording).and_then(|times| work(Shelf::Folder(folder, recording), times))
                })
            })
        })
    }

    fn times(&self) -> Result<Datum> {
        self.read(|_, times| Ok(Datum::Array(Array::column(Data::F64(times)).with_unit(second()))))
    }

    fn values(&self) -> Result<Datum> {
        self.read(|mut shelf, times| shelf.frames(0..times.len()))
    }

    /// Its times and its values.
    pub(in crate::time) fn columns(&self) -> Result<Vec<Datum>> {
        Ok(vec![self.times()?, self.values()?])
    }

    fn labels(&self) -> Result<Option<Vec<String>>> {
        match &self.0.subject {
            Subject::Probes(.., labels) => Ok(Some(labels.clone())),
            Subject::Field(field) => super::element_names(&field.expression()?),
            Subject::Value(_) => Ok(None),
        }
    }

    /// A row for each frame or, for points that come and go, for each point in each.
    pub fn table(&self) -> Result<Datum> {
        let (name, values) = (&self.0.name, self.values()?);
        let Datum::Array(values) = values else { return Ok(values) };
        let mut table = Table::new([("time", self.times()?.array()?)])?;
        match (self.labels()?, values.shape()) {
            (Some(labels), _) => {
                let by_probe = values.transpose(&[1, 0, 2][..values.shape().len()]);
                labels
                    .iter()
                    .enumerate()
                    .try_for_each(|(probe, label)| table.set(label, by_probe.row(probe).array()?))?;
            }
            (_, &[_, width @ 4..=64]) => {
                (0..width).try_for_each(|k| table.set(&format!("{name}_{k}"), values.component(k)))?
            }
            _ => table
                .set(name, values)
                .map_err(|error| error.help("take its .values, or one frame by its number"))?,
        }
        Ok(Datum::Table(table))
    }

    /// Between two frames it interpolates.
    fn at(&self, time: &Datum) -> Result<Datum> {
        let time = self
            .0
            .simulation
            .upgrade()
            .map_or_else(|| duration(time), |simulation| simulation.instant(time))?;
        self.read(|mut shelf, times| {
            let after = times.partition_point(|&own| own < time.seconds());
            if times.get(after) == Some(&time.seconds()) {
                return shelf.frame(after);
            } else if after == 0 || after == times.len() {
                return Err(Error::input(format!("`{}` has no frames on both sides of {time}", self.0.name)));
            }
            let (ends, grid) = (
                Array::column(Data::F64(times[after - 1..=after].to_vec())).with_unit(second()),
                shelf.frame(after)?.array()?.grid,
            );
            let value = Series::new(&ends, shelf.frames(after - 1..after + 1)?.array()?, [&Datum::Null; 3])?
                .at(time)?;
            Ok(if let Datum::Array(mut array) = value {
                (array.grid = grid, Datum::Array(array)).1
            } else {
                value
            })
        })
    }
}

pub fn register(bindings: &mut Bindings) {
    let recording = TypeId::of::<RecordingHandle>();
    bindings.engine.register_type_with_name::<RecordingHandle>("recording");
    bindings.raw("index$get$", &[recording, any()], |_, arguments| {
        let own = known::<RecordingHandle>(arguments[0]);
        let result = match arguments[1].as_immutable_string_ref().as_deref().map(|name| name.as_str()) {
            Ok("time") => own.times(),
            Ok("values") => own.values(),
            Ok("labels") => Ok(Datum::List(own.labels()?.into_iter().flatten().map(Datum::Text).collect())),
            Ok("len") => own.read(|_, times| Ok(Datum::Integer(times.len() as i64))),
            Ok(other) => Err(Error::unknown("property", other, ["time", "values", "labels", "len"])),
            Err(_) => own.read(|mut shelf, times| match rows(arguments[1], times.len())? {
                Rows::One(frame) => shelf.frame(frame),
                Rows::Many(_) => Err(Error::input("a recording is indexed by one number")
                    .help("for several, index its .values")),
            }),
        };
        result.map(to_dynamic)
    });
    bindings.raw("table", &[recording], |_, arguments| {
        known::<RecordingHandle>(arguments[0]).table().map(to_dynamic)
    });
    bindings.raw("at", &[recording, any()], |_, arguments| {
        known::<RecordingHandle>(arguments[0]).at(&to_datum(arguments[1])?).map(to_dynamic)
    });
}

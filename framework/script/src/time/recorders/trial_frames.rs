//! The frames that a recorder keeps in memory during a trial.

use std::ops::Range;

use consort_formats::{Array, Datum};
use consort_sdk::Result;

/// Frames with more values are not taken.
pub const MOST_VALUES: usize = 4096;

#[derive(Default)]
pub struct TrialFrames {
    pub seconds: Vec<f64>,
    frames: Vec<Datum>,
}

impl TrialFrames {
    pub fn push(&mut self, seconds: f64, frame: Datum) {
        self.seconds.push(seconds);
        self.frames.push(frame);
    }

    pub fn frame(&self, index: usize) -> Datum {
        self.frames[index].clone()
    }

    /// As one array of reals, whose first axis is the frames.
    pub fn frames(&self, range: Range<usize>) -> Result<Datum> {
        let all: Array = Datum::List(self.frames[range].to_vec()).array()?;
        Ok(Datum::Array(all.with_data(consort_formats::Data::F64(all.numbers()?.into_owned()))))
    }
}

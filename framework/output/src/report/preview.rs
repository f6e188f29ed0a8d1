//! What the report shows of a recording, gathered frame by frame in bounded memory.

use consort_sdk::Result;
use consort_sdk::units::Unit;
use serde::{Deserialize, Serialize};

use super::chart::{Axis, COLOURS, Chart, Curve};
use super::film::Film;
use super::trace::Trace;
use super::{Style, quiet, size_of, ticks};
use crate::record::values::Arrived;
use crate::record::{Declaration, Layout, Mesh};

/// A larger frame's minimum, mean and maximum come from a sample, so that it is not slowed down.
const MOST_SAMPLES: usize = 1 << 15;

#[derive(Default, Serialize, Deserialize)]
pub struct Preview {
    /// One for each number of a frame, or else for the maximum, the mean and the minimum.
    traces: Vec<Trace>,
    sampled: bool,
    film: Film,
}

/// How many numbers a frame has, if they are to be drawn one by one.
fn numbers(what: &Declaration) -> Option<usize> {
    match &what.layout {
        Layout::Scalar => Some(what.width()),
        Layout::Labelled(labels) => Some(labels.len() * what.width()),
        Layout::Index(axes) => Some(axes.iter().map(|axis| axis.1).product::<usize>() * what.width())
            .filter(|&n| n <= 2 * COLOURS.len()),
        _ => None,
    }
}

impl Preview {
    pub fn take(&mut self, what: &Declaration, mesh: Option<&Mesh>, index: usize, frame: Arrived) {
        if let Some(count) = numbers(what) {
            self.traces.resize_with(count.min(COLOURS.len()), Trace::default);
            self.traces
                .iter_mut()
                .enumerate()
                .for_each(|(k, trace)| trace.push([frame.seconds, frame.number(k)]));
            return;
        }
        let count = frame.bytes.len() / frame.element.bytes() / what.width();
        let (samples, mut found) = (count.min(MOST_SAMPLES), 0.0);
        let (mut low, mut sum, mut high) = (f64::NAN, 0.0, f64::NAN);
        for n in 0..samples {
            // An even stride could follow one row of a grid, so each sample is moved within its stretch.
            let shift =
                if count == samples { 0 } else { (n.wrapping_mul(0x9e37_79b9) >> 8) % (count / samples) };
            let value = frame.magnitude(n * count / samples + shift, what.width());
            if !value.is_nan() {
                (low, sum, high, found) = (low.min(value), sum + value, high.max(value), found + 1.0);
            }
        }
        self.sampled |= samples < count;
        self.traces.resize_with(3, Trace::default);
        self.traces
            .iter_mut()
            .zip([high, sum / found, low])
            .for_each(|(trace, y)| trace.push([frame.seconds, y]));
        self.film.take(what, mesh, index, frame);
    }

    pub fn draw(&self, what: &Declaration, mesh: Option<&Mesh>, frames: usize) -> Result<String> {
        let count = format!("{frames} frame{}.", if frames == 1 { "" } else { "s" });
        let mut notes = if what.help.is_empty() {
            count
        } else {
            format!("{}. {count}", what.help.trim_end_matches('.'))
        };
        if frames == 0 {
            return Ok(quiet(&notes));
        }
        let (name, names) = match numbers(what) {
            Some(_) => (what.name.clone(), what.columns()),
            None => {
                (size_of(&what.name, what.width()), ["maximum", "mean", "minimum"].map(String::from).into())
            }
        };
        if names.len() > self.traces.len() {
            notes += &format!(" The plot shows the first {} of {} values.", self.traces.len(), names.len());
        }
        if self.sampled {
            notes += &format!(" The curves come from a sample of {MOST_SAMPLES} values in each frame.");
        }
        let curve =
            |(name, trace): (String, &Trace)| Curve { name, style: Style::Line, points: trace.points() };
        let mut curves: Vec<_> = names.into_iter().zip(&self.traces).map(curve).collect();
        let longest =
            curves.iter().flat_map(|curve| &curve.points).fold(0.0, |longest, at| at[0].abs().max(longest));
        let (unit, seconds) = if what.calendar.is_some() { ("s", 1.0) } else { ticks::time_unit(longest) };
        curves.iter_mut().flat_map(|curve| &mut curve.points).for_each(|at| at[0] /= seconds);
        let film = self.film.draw(what, mesh)?;
        let chart = Chart {
            x: Axis { name: "time".into(), unit: Unit::parse(unit)?, log: false },
            y: Axis { name, unit: what.unit.clone(), log: false },
            calendar: what.calendar.clone(),
            curves,
            narrow: !film.is_empty(),
        };
        Ok(format!("{}<div class=\"slices\">\n{film}{}</div>\n", quiet(&notes), chart.draw()))
    }
}

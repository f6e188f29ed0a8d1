//! The script's own plots.

use consort_formats::Array;
use consort_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use super::chart::{Axis, Chart, Curve};
use super::trace::Trace;

/// A curve with more is thinned.
const MOST_POINTS: usize = 4000;

pub struct Plot {
    pub x: (String, Array),
    pub curves: Vec<(String, Array)>,
    pub style: Style,
    pub log_x: bool,
    pub log_y: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    #[default]
    Line,
    Points,
}

impl Chart {
    pub fn of(plot: &Plot) -> Result<Self> {
        let first = plot.curves.first().ok_or_else(|| Error::input("it has no curves"))?;
        let axis = |(name, array): &(String, Array)| Axis {
            name: name.clone(),
            unit: array.unit.clone(),
            log: false,
        };
        let mut chart = Self { x: axis(&plot.x), y: axis(first), ..Self::default() };
        chart.add(plot).map(|()| chart)
    }

    /// Adds all of a plot's curves, in this chart's units, or none.
    pub fn add(&mut self, plot: &Plot) -> Result<()> {
        let numbers = |(name, array): &(String, Array), axis: &Axis| {
            if array.shape() != [plot.x.1.size()] {
                return Err(Error::input(format!(
                    "`{name}` has the shape {:?}, and needs to be a list of {} values",
                    array.shape(),
                    plot.x.1.size()
                ))
                .help("give one value of each curve for each x"));
            }
            let converted = array.to(&axis.unit).and_then(|array| Ok(array.numbers()?.into_owned()));
            converted.map_err(|error| error.within(format!("`{name}`")))
        };
        let x = numbers(&plot.x, &self.x)?;
        let curve = |curve: &(String, Array)| {
            let all = x.iter().zip(numbers(curve, &self.y)?).map(|(&x, y)| [x, y]);
            let points = if plot.style == Style::Line && x.len() > MOST_POINTS {
                let mut trace = Trace::default();
                all.for_each(|point| trace.push(point));
                trace.points()
            } else {
                all.step_by(x.len().div_ceil(MOST_POINTS).max(1)).collect()
            };
            Ok(Curve { name: curve.0.clone(), style: plot.style, points })
        };
        let curves = plot.curves.iter().map(curve).collect::<Result<Vec<_>>>()?;
        self.curves.extend(curves);
        if self.curves.iter().any(|curve| curve.name != self.y.name) {
            self.y.name.clear();
        }
        self.x.log |= plot.log_x;
        self.y.log |= plot.log_y;
        Ok(())
    }
}

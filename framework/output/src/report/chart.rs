//! Curves over a pair of axes, as SVG.

use consort_sdk::units::Unit;
use serde::{Deserialize, Serialize};

use super::{Style, escape, labelled, quiet, ticks};
use crate::packed;
use crate::record::calendar;

pub const COLOURS: [&str; 12] = [
    "#2468b4", "#e07314", "#2a9150", "#c9303e", "#8256b8", "#1aa3b0", "#8d5a3b", "#d863ad", "#69737e",
    "#a3a01c", "#14325f", "#f0b429",
];
const MOST_IN_LEGEND: usize = 24;
const SIZE: [f64; 2] = [660.0, 240.0];
const TOP: f64 = 10.0;

#[derive(Default, Serialize, Deserialize)]
pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    /// The instant of x = 0, where x is seconds that are shown as dates.
    pub calendar: Option<String>,
    pub curves: Vec<Curve>,
    /// Beside a picture it has less room.
    pub narrow: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Axis {
    pub name: String,
    #[serde(with = "packed::unit")]
    pub unit: Unit,
    pub log: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Curve {
    pub name: String,
    pub style: Style,
    #[serde(with = "packed::numbers")]
    pub points: Vec<[f64; 2]>,
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        if self.log { value.log10() } else { value }
    }

    fn ticks(&self, edges: [f64; 2], count: f64) -> ticks::Ticks {
        if self.log { ticks::logarithmic(edges, count) } else { ticks::linear(edges, count) }
    }
}

impl Chart {
    pub fn draw(&self) -> String {
        let place = |&[x, y]: &[f64; 2]| {
            Some([self.x.place(x), self.y.place(y)]).filter(|at| at.iter().all(|v| v.is_finite()))
        };
        let all = || self.curves.iter().flat_map(|curve| &curve.points).filter_map(place);
        if all().next().is_none() {
            return quiet("There are no values that these axes can show.");
        }
        let dotted = self.curves.iter().any(|curve| curve.style == Style::Points);
        let across = edges(all().map(|at| at[0]), if dotted { 0.03 } else { 0.0 });
        let up = edges(all().map(|at| at[1]), 0.05);
        let [w, h] = if self.narrow { [380.0, SIZE[1]] } else { SIZE };
        let start = self.calendar.as_deref().and_then(|text| calendar::parse(text).ok());
        let (x_label, x_ticks) = match start.and_then(|start| ticks::dates(start, across, w / 95.0)) {
            Some(dates) => ("date (UTC)".to_owned(), dates),
            None => (labelled(&self.x.name, &self.x.unit), self.x.ticks(across, w / 60.0)),
        };
        let y_ticks = self.y.ticks(up, h / 32.0);
        let widest = y_ticks.iter().map(|(_, text)| text.len()).max().unwrap_or(0);
        let (left, bottom) = (76f64.max(32.0 + 7.0 * widest as f64), TOP + h);
        let mut svg = format!(
            "<svg width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" role=\"img\">\n\
             <text x=\"{2}\" y=\"{3}\">{4}</text><text transform=\"translate(14 {5}) rotate(-90)\">{6}</text>\n",
            left + w + 36.0,
            bottom + 42.0,
            left + w / 2.0,
            bottom + 36.0,
            escape(&x_label),
            TOP + h / 2.0,
            escape(&labelled(&self.y.name, &self.y.unit)),
        );
        for (share, text) in x_ticks {
            let (x, y) = (left + share * w, bottom + 17.0);
            svg += &format!(
                "<path class=\"grid\" d=\"M{x:.1} {TOP}v{h}\"/><text x=\"{x:.1}\" y=\"{y}\">{text}</text>\n"
            );
        }
        for (share, text) in y_ticks {
            let (x, y) = (left - 7.0, bottom - share * h);
            svg += &format!(
                "<path class=\"grid\" d=\"M{left} {y:.1}h{w}\"/><text class=\"end\" x=\"{x}\" y=\"{:.1}\">{text}</text>\n",
                y + 4.0
            );
        }
        svg += &format!("<path class=\"rule\" d=\"M{left} {TOP}v{h}h{w}\"/>\n");
        // Halves, so that the widest range of doubles does not overflow.
        let share = |value: f64, [from, to]: [f64; 2]| (value / 2.0 - from / 2.0) / (to / 2.0 - from / 2.0);
        let mut legend = String::new();
        for (number, (curve, colour)) in self.curves.iter().zip(COLOURS.iter().cycle()).enumerate() {
            let dots = curve.style == Style::Points || curve.points.len() == 1;
            let (mut path, mut joined) = (String::new(), false);
            for at in curve.points.iter().map(place) {
                if let Some([x, y]) = at {
                    let (x, y) = (left + share(x, across) * w, bottom - share(y, up) * h);
                    path += &if joined { format!("L{x:.1} {y:.1}") } else { format!("M{x:.1} {y:.1}h0") };
                }
                joined = at.is_some() && !dots;
            }
            let (class, name) = (if dots { "dots" } else { "line" }, escape(&curve.name));
            svg += &format!(
                "<path class=\"{class}\" stroke=\"{colour}\" d=\"{path}\"><title>{name}</title></path>\n"
            );
            if number < MOST_IN_LEGEND && (self.curves.len() > 1 || curve.name != self.y.name) {
                legend += &format!("<span><i style=\"background: {colour}\"></i>{name}</span>");
            }
        }
        if self.curves.len() > MOST_IN_LEGEND {
            legend += &format!("<span>and {} more</span>", self.curves.len() - MOST_IN_LEGEND);
        }
        format!("<div class=\"chart\">\n{svg}</svg>\n<div class=\"legend\">{legend}</div>\n</div>\n")
    }
}

/// The range of the finite `values`, with a `margin` at each end. It is never empty.
pub fn edges(values: impl Iterator<Item = f64>, margin: f64) -> [f64; 2] {
    let finite = values.filter(|value| value.is_finite());
    let [low, high] =
        finite.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
    let size = low.abs().max(high.abs());
    let pad = match high - low {
        _ if low > high || size == 0.0 => return [-1.0, 1.0],
        range if range > 1e-11 * size => margin * high - margin * low,
        _ => 0.05 * size,
    };
    [(low - pad).max(f64::MIN), (high + pad).min(f64::MAX)]
}

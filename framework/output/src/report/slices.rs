//! Pictures of a map: the three planes through its middle, and their colour bar.

use base64::prelude::{BASE64_STANDARD, Engine};
use consort_formats::{Array, Datum, number};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};

use super::colour::Scale;
use super::{escape, labelled, size_of, ticks};

/// The longest side of the grid on the page, and the most samples drawn along it.
const SIDE: f64 = 270.0;
const MOST_SAMPLES: usize = 600;
const LEFT: f64 = 56.0;
const TOP: f64 = 24.0;

/// One axis of a picture: its label, and the coordinates of its two edges.
pub struct Axis {
    pub label: String,
    pub edges: [f64; 2],
    middle: f64,
    pub samples: Vec<usize>,
}

pub fn draw(name: &str, array: &Array, grid: &Grid) -> Result<String> {
    let axes = [0, 1, 2].map(|k| axis(grid, k));
    let width = array.size() / grid.counts.iter().product::<usize>();
    // Across, up and the axis that is cut. A flat grid shows its one plane.
    let mut planes = vec![[0, 1, 2], [0, 2, 1], [1, 2, 0]];
    if grid.counts.iter().filter(|&&count| count > 1).count() == 2 {
        planes.retain(|&[.., cut]| grid.counts[cut] == 1);
    }
    let values = planes.iter().map(|&[across, up, cut]| {
        let nodes = axes[up]
            .samples
            .iter()
            .rev()
            .flat_map(|&row| axes[across].samples.iter().map(move |&column| (row, column)));
        let value = |(row, column)| {
            let mut node = [0; 3];
            (node[across], node[up], node[cut]) = (column, row, grid.counts[cut] / 2);
            magnitude(array, ((node[0] * grid.counts[1] + node[1]) * grid.counts[2] + node[2]) * width, width)
        };
        nodes.map(value).collect()
    });
    let values: Vec<Vec<f64>> = values.collect();
    let scale = Scale::fit(values.iter().flatten().copied());
    let longest = axes.iter().map(Axis::length).fold(0.0, f64::max);

    let mut html = String::from("<div class=\"slices\">\n");
    for (&[across, up, cut], values) in planes.iter().zip(&values) {
        let [w, h] = [across, up].map(|k| (SIDE * axes[k].length() / longest).max(40.0));
        let picture = png(
            values.iter().map(|&value| scale.colour(value)),
            axes[across].samples.len(),
            axes[up].samples.len(),
        )?;
        html += &figure(&picture, [w, h], &axes[cut].cut(), &axes[across], Some(&axes[up]));
    }
    html += "</div>\n";

    let colour = |share| scale.colour(scale.low + (scale.high - scale.low) * share);
    html += &bar(&scale, colour, labelled(&size_of(name, width), &array.unit))?;
    Ok(html + "<p class=\"quiet\">The colours span the middle 98% of the values in these planes.</p>\n")
}

pub fn bar(scale: &Scale, colour: impl Fn(f64) -> [u8; 3], label: String) -> Result<String> {
    const STEPS: usize = 256;
    let ramp = (0..STEPS).map(|step| colour((step as f64 + 0.5) / STEPS as f64));
    Ok(figure(
        &png(ramp, STEPS, 1)?,
        [1.6 * SIDE, 14.0],
        "",
        &Axis::new(label, [scale.low, scale.high]),
        None,
    ))
}

pub fn axis(grid: &Grid, k: usize) -> Axis {
    let count = grid.counts[k];
    let (label, first, step) = match grid.spacing() {
        Some(spacing) => (format!("{} [{}]", ["x", "y", "z"][k], grid.unit), grid.origin[k], spacing[k]),
        None => (["i", "j", "k"][k].to_owned(), 0.0, 1.0),
    };
    let drawn = count.min(MOST_SAMPLES);
    Axis {
        label,
        edges: [first - 0.5 * step, first + (count as f64 - 0.5) * step],
        middle: first + (count / 2) as f64 * step,
        samples: (0..drawn).map(|n| (2 * n + 1) * count / (2 * drawn)).collect(),
    }
}

/// A scalar as it is, and a vector's length.
pub fn magnitude(array: &Array, first: usize, width: usize) -> f64 {
    let value = |index| match array.value(index) {
        Datum::Bool(flag) => f64::from(flag),
        other => other.quantity().map_or(f64::NAN, |quantity| quantity.value),
    };
    if width == 1 { value(first) } else { (first..first + width).map(value).fold(0.0, f64::hypot) }
}

impl Axis {
    pub fn new(label: String, edges: [f64; 2]) -> Self {
        Self { label, edges, middle: 0.0, samples: Vec::new() }
    }

    pub fn length(&self) -> f64 {
        (self.edges[1] - self.edges[0]).abs()
    }

    /// Where the middle plane cuts it, such as "z = 7 Å".
    pub fn cut(&self) -> String {
        let own = self.in_unit_for(self.length());
        let (letter, unit) = own.label.split_once(' ').unwrap_or((&own.label, ""));
        format!("{letter} = {} {}", number::rounded(own.middle, 6), unit.trim_matches(['[', ']']))
    }

    /// From the unit that suits `length`, if its own would give very large or small numbers.
    fn in_unit_for(&self, length: f64) -> Self {
        let converted = || {
            let (letter, unit) = self
                .label
                .strip_suffix(']')?
                .split_once(" [")
                .filter(|own| ["x", "y", "z"].contains(&own.0))?;
            let factor_to = |name: &'static str| {
                Some((name, Unit::parse(unit).ok()?.factor_to(&Unit::parse(name).ok()?).ok()?))
            };
            let (name, factor) = ["km", "m", "mm", "µm", "nm"]
                .into_iter()
                .filter_map(factor_to)
                .find(|own| own.1 * length >= 1.0)?;
            Some(Self {
                middle: self.middle * factor,
                ..Self::new(format!("{letter} [{name}]"), self.edges.map(|edge| edge * factor))
            })
        };
        let kept = || Self { middle: self.middle, ..Self::new(self.label.clone(), self.edges) };
        if (0.01..1e4).contains(&length) { kept() } else { converted().unwrap_or_else(kept) }
    }

    fn ticks(&self, pixels: f64) -> Vec<(f64, String)> {
        let close = ticks::linear(self.edges, pixels / 42.0);
        let widest = close.iter().map(|(_, text)| text.len()).max().unwrap_or(0);
        if widest > 5 { ticks::linear(self.edges, pixels / (8.0 * widest as f64)) } else { close }
    }

    /// Measured from a round value where it lies far from zero, as map coordinates do, to keep ticks short.
    fn shortened(&self) -> Self {
        let decade = 10f64.powf(self.length().log10().ceil());
        let base = (self.edges[0].min(self.edges[1]) / decade).round() * decade;
        if !(base.abs() >= 100.0 * decade && base.is_finite()) {
            return Self::new(self.label.clone(), self.edges);
        }
        let (name, unit) = self.label.split_at(self.label.rfind(" [").unwrap_or(self.label.len()));
        let sign = if base < 0.0 { '+' } else { '−' };
        let label = format!("{name} {sign} {}{unit}", number::rounded(base.abs(), 12));
        Self::new(label, self.edges.map(|edge| edge - base))
    }
}

pub fn figure(picture: &str, size: [f64; 2], title: &str, across: &Axis, up: Option<&Axis>) -> String {
    figure_over("", picture, size, title, across, up)
}

/// `ground` is drawn first, in a square of side one.
pub fn figure_over(
    ground: &str,
    picture: &str,
    size: [f64; 2],
    title: &str,
    across: &Axis,
    up: Option<&Axis>,
) -> String {
    let inside = |_, place: &str| {
        let ground = if ground.is_empty() {
            String::new()
        } else {
            format!("<svg {place} viewBox=\"0 0 1 1\" preserveAspectRatio=\"none\">{ground}</svg>")
        };
        format!(
            "{ground}<image {place} preserveAspectRatio=\"none\" href=\"data:image/png;base64,{picture}\"/>"
        )
    };
    framed(inside, size, title, across, up)
}

/// Axes around what `inside` draws, which is given the top left corner, and the rectangle as attributes.
pub fn framed(
    inside: impl FnOnce([f64; 2], &str) -> String,
    [w, h]: [f64; 2],
    title: &str,
    across: &Axis,
    up: Option<&Axis>,
) -> String {
    let length = up.map_or(0.0, Axis::length).max(across.length());
    let (across, up) =
        (across.in_unit_for(length).shortened(), up.map(|own| own.in_unit_for(length).shortened()));
    // Room for northings.
    let widest = up.iter().flat_map(|own| own.ticks(h)).map(|(_, text)| text.chars().count()).max();
    let left = LEFT + 7.0 * widest.unwrap_or(0).saturating_sub(4) as f64;
    let (middle, bottom, full) = (left + w / 2.0, TOP + h, [left + w + 20.0, TOP + h + 42.0]);
    let place = format!("x=\"{left}\" y=\"{TOP}\" width=\"{w:.1}\" height=\"{h:.1}\"");
    let inside = inside([left, TOP], &place);
    let mut svg = format!(
        "<svg width=\"{0:.0}\" height=\"{1:.0}\" viewBox=\"0 0 {0:.0} {1:.0}\" role=\"img\">\n\
         {inside}<rect class=\"rule\" {place}/>\n\
         <text x=\"{middle:.1}\" y=\"16\">{2}</text><text x=\"{middle:.1}\" y=\"{3:.1}\">{4}</text>\n",
        full[0],
        full[1],
        escape(title),
        bottom + 35.0,
        escape(&across.label),
    );
    for (share, text) in across.ticks(w) {
        let x = left + share * w;
        svg += &format!(
            "<path class=\"rule\" d=\"M{x:.1} {bottom:.1}v4\"/><text x=\"{x:.1}\" y=\"{:.1}\">{text}</text>\n",
            bottom + 17.0
        );
    }
    if let Some(up) = up {
        svg += &format!(
            "<text transform=\"translate(14 {:.1}) rotate(-90)\">{}</text>\n",
            TOP + h / 2.0,
            escape(&up.label)
        );
        for (share, text) in up.ticks(h) {
            let (y, x) = (bottom - share * h, left - 7.0);
            svg += &format!(
                "<path class=\"rule\" d=\"M{left} {y:.1}h-4\"/><text class=\"end\" x=\"{x}\" y=\"{:.1}\">{text}</text>\n",
                y + 4.0
            );
        }
    }
    svg + "</svg>\n"
}

/// A PNG in base64, from rows that start at the top.
fn png(pixels: impl Iterator<Item = [u8; 3]>, width: usize, height: usize) -> Result<String> {
    encode(&pixels.flatten().collect::<Vec<_>>(), [width, height], None)
}

/// Pixels are three bytes or, with a palette, one, of which 0 is clear.
pub fn encode(pixels: &[u8], [width, height]: [usize; 2], palette: Option<&[u8]>) -> Result<String> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    if let Some(palette) = palette {
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette);
        encoder.set_trns(&[0][..]);
        encoder.set_compression(png::Compression::Balanced);
    }
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels));
    written.map_err(|error| Error::failed(format!("cannot draw a picture: {error}")))?;
    Ok(BASE64_STANDARD.encode(bytes))
}

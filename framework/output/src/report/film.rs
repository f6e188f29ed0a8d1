//! Small pictures of some frames of a grid, a mesh or points, with a slider.

use consort_formats::number;
use consort_sdk::units::Unit;
use consort_sdk::{Grid, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chart::edges;
use super::colour::Scale;
use super::slices::{self, Axis};
use super::{escape, labelled, relief, size_of, ticks};
use crate::packed;
use crate::record::values::Arrived;
use crate::record::{Declaration, Layout, Mesh, calendar};
use crate::zarr::AXES;

const MOST_FRAMES: usize = 40;
/// Without a relief, and over one, whose rivers are thin.
const MOST_PIXELS: [f64; 2] = [25_600.0, 160_000.0];
/// Over a relief, values up to this share of the scale show the ground.
const CLEAR: f64 = 0.005;
const MOST_POINTS: usize = 4000;
const MOST_BALLS: usize = 12_000;
/// Balls that would be smaller are drawn as dots.
const MOST_BALLS_ACROSS: f64 = 2000.0;
/// A point is kept as x, y, z, its value and, for a ball, the radius of its section.
const POINT: usize = 5;
/// The most room that the picture takes on the page.
const ROOM: [f64; 2] = [432.0, 340.0];

#[derive(Default, Serialize, Deserialize)]
pub struct Film {
    /// Of every 2^`doublings`-th frame, and of the last.
    stills: Vec<Still>,
    doublings: u32,
    /// The first point, from which positions are measured so that single precision serves.
    #[serde(with = "packed::numbers")]
    anchor: Vec<f64>,
    /// For balls, the axis across which they are cut and where, as the first frame decides.
    cut: Option<(usize, f32)>,
    /// The index of the value that each pixel shows.
    #[serde(skip)]
    pixels: Vec<Option<usize>>,
}

#[derive(Serialize, Deserialize)]
struct Still {
    index: usize,
    seconds: f64,
    /// Pixels from the top left or, for points, [`POINT`] numbers each.
    #[serde(with = "packed::numbers")]
    values: Vec<f32>,
}

/// How space maps to a picture.
struct View {
    /// Across, up and the axis that is looked along.
    order: [usize; 3],
    axes: [Axis; 2],
    pixels: [usize; 2],
    title: String,
}

impl View {
    /// The middle plane across the axis with the fewest values.
    fn of_grid(grid: &Grid, most: f64) -> Self {
        let order @ [across, up, cut] = facing(grid.counts.map(|count| count as f64));
        let counts = [across, up].map(|k| grid.counts[k] as f64);
        let shrink = (most / (counts[0] * counts[1])).sqrt().min(1.0);
        Self {
            order,
            axes: [across, up].map(|k| slices::axis(grid, k)),
            pixels: counts.map(|count| ((count * shrink) as usize).clamp(1, 1024)),
            title: if grid.counts[cut] > 1 { slices::axis(grid, cut).cut() } else { String::new() },
        }
    }

    /// Seen along the axis in which they spread least.
    fn of_places(places: impl Iterator<Item = [f64; 3]> + Clone, unit: &Unit, margin: f64) -> Self {
        let along = |k: usize| places.clone().map(move |place| place[k]).filter(|value| value.is_finite());
        let spread = [0, 1, 2].map(|k| along(k).fold(f64::MIN, f64::max) - along(k).fold(f64::MAX, f64::min));
        let order @ [across, up, depth] = facing(spread);
        let axes = [across, up].map(|k| Axis::new(labelled(AXES[k], unit), edges(along(k), margin)));
        let title = if spread[depth] > 0.0 { format!("seen along {}", AXES[depth]) } else { String::new() };
        Self { order, pixels: page_size(&axes).map(|side| side as usize), axes, title }
    }

    fn of_mesh(mesh: &Mesh, most: f64) -> Self {
        let view = Self::of_places(mesh.nodes.iter().copied(), &mesh.length, 0.0);
        let shrink = (most / (view.pixels[0] * view.pixels[1]) as f64).sqrt().min(2.0);
        Self { pixels: view.pixels.map(|count| (count as f64 * shrink) as usize), ..view }
    }

    /// In pixels from the top left.
    fn project(&self, place: [f64; 3]) -> [f64; 2] {
        let [x, y] = [0, 1].map(|k| (place[self.order[k]] - self.axes[k].edges[0]) / self.axes[k].length());
        [x * self.pixels[0] as f64, (1.0 - y) * self.pixels[1] as f64]
    }

    /// The index and the centre of each pixel whose centre is within a box.
    fn within(&self, low: [f64; 2], high: [f64; 2]) -> impl Iterator<Item = (usize, [f64; 2])> {
        let [columns, rows] =
            [0, 1].map(|k| (low[k] - 0.5).ceil() as usize..((high[k] + 0.5) as usize).min(self.pixels[k]));
        rows.flat_map(move |row| {
            columns
                .clone()
                .map(move |column| (row * self.pixels[0] + column, [column as f64 + 0.5, row as f64 + 0.5]))
        })
    }
}

fn facing(sizes: [f64; 3]) -> [usize; 3] {
    // A cloud that is nearly as deep as it is wide is still seen from above.
    let depth = |order: &[usize; 3]| sizes[order[2]] * if order[2] == 2 { 0.7 } else { 1.0 };
    [[0, 1, 2], [0, 2, 1], [1, 2, 0]]
        .into_iter()
        .min_by(|a, b| depth(a).total_cmp(&depth(b)))
        .unwrap_or([0, 1, 2])
}

fn page_size(axes: &[Axis; 2]) -> [f64; 2] {
    let scale = (ROOM[0] / axes[0].length()).min(ROOM[1] / axes[1].length());
    [0, 1].map(|k| (scale * axes[k].length()).max(48.0).min(ROOM[k]))
}

fn most_pixels(what: &Declaration) -> f64 {
    MOST_PIXELS[usize::from(what.relief.is_some())]
}

fn grid_pixels(grid: &Grid, most: f64) -> Vec<Option<usize>> {
    let View { order: [across, up, cut], pixels: [width, height], .. } = View::of_grid(grid, most);
    let pixel = |pixel: usize| {
        let mut node = [0; 3];
        node[across] = (2 * (pixel % width) + 1) * grid.counts[across] / (2 * width);
        node[up] = (2 * (height - pixel / width) - 1) * grid.counts[up] / (2 * height);
        node[cut] = grid.counts[cut] / 2;
        Some((node[0] * grid.counts[1] + node[1]) * grid.counts[2] + node[2])
    };
    (0..width * height).map(pixel).collect()
}

fn mesh_pixels(mesh: &Mesh, most: f64) -> Vec<Option<usize>> {
    let view = View::of_mesh(mesh, most);
    let mut pixels = vec![None; view.pixels[0] * view.pixels[1]];
    for (number, cell) in mesh.cells().enumerate() {
        for fan in 1..cell.len() - 1 {
            let [a, b, c] = [0, fan, fan + 1].map(|k| view.project(mesh.nodes[cell[k] as usize]));
            let bound = |pick: fn(f64, f64) -> f64| [0, 1].map(|k| pick(pick(a[k], b[k]), c[k]));
            for (pixel, [x, y]) in view.within(bound(f64::min), bound(f64::max)) {
                let sides = [[a, b], [b, c], [c, a]]
                    .map(|[p, q]| (q[0] - p[0]) * (y - p[1]) - (q[1] - p[1]) * (x - p[0]));
                if sides.iter().all(|&side| side >= -1e-9) || sides.iter().all(|&side| side <= 1e-9) {
                    pixels[pixel] = Some(number);
                }
            }
        }
    }
    pixels
}

impl Film {
    pub fn take(&mut self, what: &Declaration, mesh: Option<&Mesh>, index: usize, frame: Arrived) {
        let value = |index| frame.magnitude(index, what.width()) as f32;
        let values = if let Some(places) = frame.places {
            if self.anchor.is_empty() {
                self.anchor.extend(
                    places.positions.iter().find(|at| at.iter().all(|v| v.is_finite())).into_iter().flatten(),
                );
            }
            let along =
                |n: usize, k: usize| (places.positions[n][k] - self.anchor.get(k).unwrap_or(&0.0)) as f32;
            let count = places.ids.len();
            if self.stills.iter().all(|own| own.values.is_empty()) && !places.diameters.is_empty() {
                let ends = [0, 1, 2].map(|k| {
                    (0..count).fold([f32::MAX, f32::MIN], |[low, high], n| {
                        [low.min(along(n, k)), high.max(along(n, k))]
                    })
                });
                let axis = facing(ends.map(|[low, high]| f64::from(high - low)))[2];
                let (reach, largest) = (
                    ends.iter().map(|[low, high]| high - low).fold(0.0, f32::max),
                    places.diameters.iter().copied().fold(0.0, f64::max),
                );
                // Through the centre of a ball, since the middle may lie between two layers.
                let middle = ends[axis][0].midpoint(ends[axis][1]);
                let at = (0..count)
                    .map(|n| along(n, axis))
                    .min_by(|a, b| (a - middle).abs().total_cmp(&(b - middle).abs()));
                self.cut = Some((axis, at.unwrap_or(middle)))
                    .filter(|_| f64::from(reach) < MOST_BALLS_ACROSS * largest || count == 0);
            }
            let section = |n: usize| match self.cut.zip(places.diameters.get(n)) {
                Some(((axis, at), diameter)) => {
                    ((*diameter as f32 / 2.0).powi(2) - (along(n, axis) - at).powi(2)).sqrt()
                }
                None => 0.0,
            };
            let shown: Vec<_> = (0..count).filter(|&n| !section(n).is_nan()).collect();
            let most = if self.cut.is_some() { MOST_BALLS } else { MOST_POINTS };
            let shown = shown.iter().step_by(shown.len().div_ceil(most).max(1));
            shown.flat_map(|&n| [along(n, 0), along(n, 1), along(n, 2), value(n), section(n)]).collect()
        } else {
            if self.pixels.is_empty() {
                self.pixels = match (&what.layout, mesh) {
                    (Layout::Grid(grid), _) => grid_pixels(grid, most_pixels(what)),
                    (_, Some(mesh)) => mesh_pixels(mesh, most_pixels(what)),
                    _ => return,
                };
            }
            self.pixels.iter().map(|pixel| pixel.map_or(f32::NAN, value)).collect()
        };
        self.doublings += u32::from(index >> self.doublings >= MOST_FRAMES);
        self.stills.retain(|still| still.index.trailing_zeros() >= self.doublings);
        self.stills.push(Still { index, seconds: frame.seconds, values });
    }

    /// Each one's place, value and radius.
    fn points<'a>(&'a self, still: &'a Still) -> impl Iterator<Item = ([f64; 3], f32, f64)> + Clone {
        let place = |point: &[f32; POINT]| {
            [0, 1, 2].map(|k| f64::from(point[k]) + self.anchor.get(k).unwrap_or(&0.0))
        };
        still.values.as_chunks().0.iter().map(move |point| (place(point), point[3], point[4].into()))
    }

    fn view_of_points(&self, length: &Unit) -> View {
        let points = self.stills.iter().flat_map(|still| self.points(still));
        let Some((axis, at)) = self.cut else {
            return View::of_places(points.map(|own| own.0), length, 0.04);
        };
        let corners = points.clone().flat_map(|(place, _, radius)| {
            [-radius, radius].map(|by| [0, 1, 2].map(|k| if k == axis { 0.0 } else { place[k] + by }))
        });
        let (view, at) =
            (View::of_places(corners, length, 0.02), f64::from(at) + self.anchor.get(axis).unwrap_or(&0.0));
        let is_flat = points.clone().all(|(place, ..)| place[axis] == at);
        let title = if is_flat {
            String::new()
        } else {
            format!("cut at {} = {} {length}", AXES[axis], number::rounded(at, 4))
        };
        View { pixels: view.pixels.map(|count| 2 * count), title, ..view }
    }

    /// Discs, with the nearest on top. A ball has its own size, and a rim if there is room for one.
    fn scatter(&self, still: &Still, view: &View, dot: f64) -> Vec<f32> {
        let mut pixels = vec![f32::NAN; view.pixels[0] * view.pixels[1]];
        let mut points: Vec<_> = self.points(still).collect();
        points.sort_by(|a, b| a.0[view.order[2]].total_cmp(&b.0[view.order[2]]));
        for (place, value, radius) in points {
            let own = |k: usize| (radius * view.pixels[k] as f64 / view.axes[k].length()).max(1.0);
            let (centre, radii) =
                (view.project(place), if self.cut.is_some() { [own(0), own(1)] } else { [dot; 2] });
            let rim = if self.cut.is_some() && radii[0] > 3.5 { 1.0 - 1.0 / radii[0] } else { 1.0 };
            for (pixel, [x, y]) in
                view.within([0, 1].map(|k| centre[k] - radii[k]), [0, 1].map(|k| centre[k] + radii[k]))
            {
                let share = ((x - centre[0]) / radii[0]).hypot((y - centre[1]) / radii[1]);
                if share <= 1.0 {
                    pixels[pixel] = if share <= rim { value } else { f32::NAN };
                }
            }
        }
        pixels
    }

    /// Nothing for a recording without geometry.
    pub fn draw(&self, what: &Declaration, mesh: Option<&Mesh>) -> Result<String> {
        let points = self.stills.iter().flat_map(|still| self.points(still));
        let (view, dots) = match (&what.layout, mesh) {
            (Layout::Grid(grid), _) => (View::of_grid(grid, most_pixels(what)), false),
            (Layout::Points { length, .. }, _) => (self.view_of_points(length), true),
            (_, Some(mesh)) => (View::of_mesh(mesh, most_pixels(what)), false),
            _ => return Ok(String::new()),
        };
        let scale = if dots {
            Scale::fit_frames(points.map(|(_, value, _)| value.into()))
        } else {
            Scale::fit_frames(self.stills.iter().flat_map(|still| &still.values).map(|&value| value.into()))
        };
        let is_water = what.relief.is_some() && !dots;
        let shade = |share: f64| if is_water { relief::water(share) } else { scale.shade(share) };
        let palette: Vec<_> = (0..256).flat_map(|level| shade(f64::from(level.max(1) - 1) / 254.0)).collect();
        let length = match (&what.layout, mesh) {
            (Layout::Grid(grid), _) => Unit::parse(&grid.unit)?,
            (Layout::Points { length, .. }, _) | (_, Some(Mesh { length, .. })) => length.clone(),
            _ => Unit::default(),
        };
        let ground = what.relief.as_ref().zip(length.factor_to(&Unit::parse("m")?).ok());
        let ground = ground.map(|(relief, metres)| relief.draw(&view.axes, metres)).unwrap_or_default();
        let level = |&value: &f32| {
            let share = ((f64::from(value) - scale.low) / (scale.high - scale.low)).clamp(0.0, 1.0);
            if value.is_nan() || (is_water && f64::from(value) <= CLEAR * scale.high) {
                0
            } else {
                (1.5 + 254.0 * share) as u8
            }
        };
        let most = self.stills.iter().map(|still| still.values.len() / POINT).max().unwrap_or(0);
        let radius = (100.0 / (most as f64).sqrt()).clamp(1.8, 5.0);
        let (unit, seconds) =
            ticks::time_unit(self.stills.iter().fold(0.0, |most, still| still.seconds.abs().max(most)));
        let start = what.calendar.as_deref().map(calendar::parse).transpose()?;
        let frame = |still: &Still| {
            let scattered = dots.then(|| self.scatter(still, &view, radius));
            let levels: Vec<_> = scattered.as_ref().unwrap_or(&still.values).iter().map(level).collect();
            let time = match start.and_then(|start| calendar::date(start, still.seconds)) {
                Some(date) => date.strftime("%Y-%m-%d %H:%M:%S%.f").to_string(),
                None => format!("t = {} {unit}", number::rounded(still.seconds / seconds, 5)),
            };
            Ok([time, slices::encode(&levels, view.pixels, Some(&palette))?])
        };
        let frames = self.stills.par_iter().map(frame).collect::<Result<Vec<_>>>()?;
        let Some([time, picture]) = frames.last() else { return Ok(String::new()) };
        Ok(format!(
            "<div class=\"film\">\n{}<div class=\"controls\"><button>Play</button>\
             <input type=\"range\" aria-label=\"time\" autocomplete=\"off\" max=\"{last}\" value=\"{last}\">\
             <output>{}</output></div>\n{}<script type=\"application/json\">{}</script>\n</div>\n",
            slices::figure_over(
                &ground,
                picture,
                page_size(&view.axes),
                &view.title,
                &view.axes[0],
                Some(&view.axes[1])
            ),
            escape(time),
            slices::bar(&scale, shade, labelled(&size_of(&what.name, what.width()), &what.unit))?,
            serde_json::json!(frames),
            last = frames.len() - 1,
        ))
    }
}

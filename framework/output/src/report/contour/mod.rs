//! Contour lines of a map in a plane, as SVG.

mod levels;
mod lines;
mod plane;

use consort_formats::structure::elements;
use consort_formats::vector::{angstrom, finite_positions};
use consort_formats::{Array, Quantity, Table, number};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use self::plane::{AXES, Lattice, Plane};
use super::slices::{Axis, framed};
use super::{colour, escape, labelled, quiet, size_of};

/// The longer side of the picture.
const SIDE: f64 = 520.0;
const MOST_LEVELS: usize = 64;
/// In Å. Atoms this close to the plane are labelled.
const NEAR: f64 = 0.5;

pub struct Contour {
    pub map: Array,
    pub normal: Option<usize>,
    pub at: Option<Quantity>,
    pub levels: Levels,
    pub log: bool,
    pub atoms: Option<Table>,
}

pub enum Levels {
    /// At most so many round values.
    Count(usize),
    /// Bare numbers are in the map's unit.
    Listed(Array),
}

impl Contour {
    pub fn draw(&self) -> Result<String> {
        let map = &self.map;
        let grid = map.grid.as_deref().filter(|_| !map.is_text() && map.size() > 0).ok_or_else(|| {
            Error::input("contours need numbers on a grid")
                .help("give an engine's map, or place an array with on_grid(origin, spacing)")
        })?;
        let named =
            |name: &'static str| move |error: Error| error.within(format!("`{name}`")).parameter(name);
        let (lattice, unit) = (Lattice::new(grid)?, Unit::parse(&grid.unit)?);
        let at = self.at.as_ref().map(|at| at.value_in(&unit)).transpose().map_err(named("at"))?;
        let plane = lattice.cut(map, self.normal, at)?;
        let levels = self.levels(&plane).map_err(named("levels"))?;
        let lengths = plane.edges.map(|[from, to]| to - from);
        let size = lengths.map(|length| (SIDE * length / lengths[0].max(lengths[1])).max(40.0));

        let (mut inside, mut legend) = (String::new(), String::new());
        for (&level, [red, green, blue]) in levels.iter().zip(colour::of_levels(&levels)) {
            let (path, text) = (path(&plane, level, self.log, size), number::rounded(level, digits(&levels)));
            if !path.is_empty() {
                let colour = format!("#{red:02x}{green:02x}{blue:02x}");
                let class = if level < 0.0 { "contour negative" } else { "contour" };
                inside += &format!(
                    "<path class=\"{class}\" stroke=\"{colour}\" d=\"{path}\"><title>{text}</title></path>\n"
                );
                legend += &format!("<span><i class=\"{class}\" style=\"color: {colour}\"></i>{text}</span>");
            }
        }
        let mut note = if legend.is_empty() { "No level is crossed in this plane. " } else { "" }.to_owned();
        if let Some(atoms) = &self.atoms {
            inside += &labels(atoms, &lattice, &plane, &unit, size).map_err(named("atoms"))?;
            note += &format!("Atoms within {NEAR} Å of the plane are labelled.");
        }
        let [across, up] = [0, 1].map(|k| Axis::new(labelled(AXES[plane.axes[k]], &unit), plane.edges[k]));
        // A middle that should be zero may be off by rounding.
        let at = if plane.at.abs() < 1e-7 * lengths[0] { 0.0 } else { plane.at };
        let title = format!("{} = {} {unit}", AXES[plane.axes[2]], number::rounded(at, 6));
        let placed = |[left, top]: [f64; 2], _: &str| {
            format!("<g transform=\"translate({left} {top})\">\n{inside}</g>")
        };
        let heading = size_of("levels", map.size() / grid.counts.iter().product::<usize>());
        Ok(format!(
            "<div class=\"contours\">\n{}<div class=\"legend\"><b>{}</b>{legend}</div>\n</div>\n{}",
            framed(placed, size, &title, &across, Some(&up)),
            escape(&labelled(&heading, &map.unit)),
            if note.is_empty() { note } else { quiet(note.trim_end()) },
        ))
    }

    fn levels(&self, plane: &Plane) -> Result<Vec<f64>> {
        let mut levels = match &self.levels {
            &Levels::Count(count @ 1..=MOST_LEVELS) => {
                let finite: Vec<_> = plane.values.iter().copied().filter(|value| value.is_finite()).collect();
                if self.log { levels::logarithmic(&finite, count) } else { levels::linear(&finite, count) }
            }
            Levels::Listed(listed) if (1..=MOST_LEVELS).contains(&listed.size()) => {
                let listed = if listed.unit.is_none() { listed } else { &listed.to(&self.map.unit)? };
                listed.numbers()?.into_owned()
            }
            _ => return Err(Error::input(format!("a picture has 1 to {MOST_LEVELS} levels"))),
        };
        if !levels.iter().all(|level| level.is_finite()) {
            return Err(Error::input("a level is not finite"));
        }
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        Ok(levels)
    }
}

/// Enough significant digits to tell the levels apart.
fn digits(levels: &[f64]) -> usize {
    let differ = |&digits: &usize| {
        levels.windows(2).all(|pair| number::rounded(pair[0], digits) != number::rounded(pair[1], digits))
    };
    (6..15).find(differ).unwrap_or(15)
}

/// One level's lines, in pixels from the top left.
fn path(plane: &Plane, level: f64, log: bool, [w, h]: [f64; 2]) -> String {
    let [columns, rows] = plane.counts.map(|count| (count - 1) as f64);
    let mut path = String::new();
    for line in lines::trace(&plane.values, plane.counts, level, log) {
        for (place, [column, row]) in line.into_iter().enumerate() {
            let verb = if place == 0 { 'M' } else { ' ' };
            path += &format!("{verb}{:.1} {:.1}", w * column / columns, h - h * row / rows);
        }
    }
    path
}

fn labels(atoms: &Table, lattice: &Lattice, plane: &Plane, unit: &Unit, [w, h]: [f64; 2]) -> Result<String> {
    let (factor, mut svg) = (angstrom().factor_to(unit)?, String::new());
    for (symbol, position) in elements::symbols(atoms)?.iter().zip(finite_positions(atoms)?) {
        for image in lattice.images(position.map(|length| length * factor)) {
            let shares @ [x, y] = [0, 1].map(|k| {
                let [from, to] = plane.edges[k];
                (image[plane.axes[k]] - from) / (to - from)
            });
            let is_inside = shares.iter().all(|share| (-1e-6..=1.0 + 1e-6).contains(share));
            if is_inside && (image[plane.axes[2]] - plane.at).abs() <= NEAR * factor {
                let (x, y) = (w * x, h - h * y);
                svg += &format!("<text class=\"atom\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>\n", escape(symbol));
            }
        }
    }
    Ok(svg)
}

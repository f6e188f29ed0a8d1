//! A model's grids as supports.

use std::ffi::c_int;

use consort_sdk::{Error, Grid, Result, Support};

use crate::Settings;
use crate::binding::Model;

/// Where a variable's values lie.
pub enum Layout {
    /// With x fastest.
    Grid(Grid),
    Points(Vec<[f64; 3]>),
    /// Nothing is known but their number.
    List(usize),
}

impl Layout {
    /// That of `count` values on the nodes of a grid.
    pub fn of_nodes(model: &Model, grid: c_int, count: usize, settings: &Settings) -> Result<Self> {
        let number =
            |pick| model.of_grid::<c_int>(pick, grid, 1).and_then(|own| usize::try_from(own[0]).ok());
        let Some(rank) = number(|table| table.get_grid_rank).filter(|rank| (1..=3).contains(rank)) else {
            return Ok(Self::List(count));
        };
        let counts = || {
            let shape = model.of_grid(|table| table.get_grid_shape, grid, rank)?;
            let counts = x_first(&shape, 1).map(|count| usize::try_from(count).unwrap_or(0));
            (counts.iter().try_fold(1usize, |all, &count| all.checked_mul(count)) == Some(count))
                .then_some(counts)
        };
        let coordinates = |axis: usize, count: usize| match axis {
            _ if axis >= rank => Some(vec![0.0; count]),
            0 => model.of_grid(|table| table.get_grid_x, grid, count),
            1 => model.of_grid(|table| table.get_grid_y, grid, count),
            _ => model.of_grid(|table| table.get_grid_z, grid, count),
        };
        let points = |counts: [usize; 3], strides: [usize; 3]| {
            let axes = [coordinates(0, counts[0])?, coordinates(1, counts[1])?, coordinates(2, counts[2])?];
            let place = |node: usize| {
                std::array::from_fn(|k| settings.length * axes[k][node / strides[k] % counts[k]])
            };
            Some(Self::Points((0..count).map(place).collect()))
        };
        let found = match model.grid_type(grid).unwrap_or_default().as_str() {
            "uniform_rectilinear" => {
                counts().map(|counts| uniform(model, grid, rank, counts, settings)).transpose()?
            }
            "rectilinear" => {
                counts().and_then(|counts| points(counts, [1, counts[0], counts[0] * counts[1]]))
            }
            "structured_quadrilateral" | "unstructured" | "points"
                if number(|table| table.get_grid_size) == Some(count) =>
            {
                points([count; 3], [1; 3])
            }
            _ => None,
        };
        Ok(found.unwrap_or(Self::List(count)))
    }

    /// `positions` names the field of a set of points.
    pub fn support(&self, positions: &str) -> Support {
        match self {
            Self::Grid(grid) => Support::Grid(grid.clone()),
            Self::Points(points) => Support::points(points.len(), positions),
            Self::List(count) => Support::index(&[("item", *count)]),
        }
    }
}

/// BMI lists a grid's axes as z, y, x.
fn x_first<T: Copy>(axes: &[T], absent: T) -> [T; 3] {
    std::array::from_fn(|k| axes.iter().rev().nth(k).copied().unwrap_or(absent))
}

fn uniform(
    model: &Model,
    grid: c_int,
    rank: usize,
    counts: [usize; 3],
    settings: &Settings,
) -> Result<Layout> {
    let lengths = |name: &str, given: &Option<Vec<f64>>, pick| {
        let own = || {
            let lengths: Vec<f64> = model.of_grid(pick, grid, rank)?;
            Some(lengths.iter().rev().map(|length| length * settings.length).collect())
        };
        let is_sound = |length: &f64| length.is_finite() && (*length > 0.0 || name == "origin");
        given.clone().or_else(own).filter(|own| own.len() == rank && own.iter().all(is_sound)).ok_or_else(
            || {
                Error::input(format!("the model's grid {grid} has no usable {name}"))
                    .help(format!("give `{name}` as {rank} lengths, from x on"))
                    .parameter(name)
            },
        )
    };
    let spacing = lengths("spacing", &settings.spacing, |table| table.get_grid_spacing)?;
    let origin = lengths("origin", &settings.origin, |table| table.get_grid_origin)?;
    let padded = |own: &[f64], absent: f64| std::array::from_fn(|k| own.get(k).copied().unwrap_or(absent));
    let grid = Grid::regular(padded(&origin, 0.0), padded(&spacing, spacing[0]), counts, "m");
    Ok(Layout::Grid(Grid { flat: rank == 2, crs: settings.crs.clone(), ..grid }))
}

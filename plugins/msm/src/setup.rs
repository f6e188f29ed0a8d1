//! From the parameters to the interaction, the cell and the map.

use std::array::from_fn;

use consort_sdk::{Error, Grid, PerAxis, Result};

use crate::cell::Cell;
use crate::geometry::{Bounds, Point, add_scaled, cross, dot, length};
use crate::interaction::{Interaction, Law, Shape};
use crate::params::{ChargeShape, FARTHEST, MsmParams, Periodic};

fn refuse<T>(parameter: &str, cause: &str, fix: &str) -> Result<T> {
    Err(Error::input(cause).help(fix).parameter(parameter))
}

pub fn interaction(params: &MsmParams) -> Result<Interaction> {
    let law = match (params.distance_dependent, params.kappa) {
        (false, 0.0) => Law::Coulomb,
        (false, kappa) => Law::Screened(kappa),
        (true, 0.0) if params.periodic == Periodic::None => Law::InverseSquare,
        (true, _) => {
            return refuse(
                "distance_dependent",
                "a distance-dependent permittivity takes neither screening nor periodic axes",
                "leave one out",
            );
        }
    };
    let shape = match (params.charge_shape, params.charge_radius) {
        (ChargeShape::Point, None) => Shape::Point,
        (ChargeShape::Point, Some(_)) => {
            return refuse("charge_radius", "point charges have no radius", "set `charge_shape` too");
        }
        (_, None) => return refuse("charge_shape", "this shape needs a radius", "set `charge_radius` too"),
        (ChargeShape::Clamped, Some(radius)) => Shape::Clamped(radius),
        _ if law != Law::Coulomb => {
            return refuse(
                "charge_shape",
                "spheres and Gaussians follow only Coulomb's law",
                "use \"clamped\"",
            );
        }
        (ChargeShape::Sphere, Some(radius)) => Shape::Sphere(radius),
        (ChargeShape::Gaussian, Some(radius)) => Shape::Gaussian(radius),
    };
    Ok(Interaction { law, shape, permittivity: params.permittivity })
}

/// The cell's vectors as given, and which of them repeat.
pub fn cell_vectors(params: &MsmParams) -> Result<([Point; 3], [bool; 3])> {
    let periodic = params.periodic.axes();
    let vectors = match params.cell.as_ref().map(|cell| cell.to_vec::<f64>()).as_deref() {
        None if periodic == [false; 3] => Cell::OPEN.axes,
        None => {
            return refuse(
                "periodic",
                "periodic axes need a cell",
                "give `cell`: three lengths, or three vectors by rows",
            );
        }
        Some(&[a, b, c]) => [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]],
        Some(nine) if nine.len() == 9 => from_fn(|row| from_fn(|k| nine[3 * row + k])),
        Some(_) => {
            return refuse(
                "cell",
                "`cell` takes three lengths, or three vectors",
                "for lengths and angles, write cell_vectors([a, b, c, alpha, beta, gamma])",
            );
        }
    };
    Ok((vectors, periodic))
}

/// The map that the parameters ask for, around the atoms and in the cell as they were given.
pub fn grid(params: &MsmParams, atoms: Bounds, cell: &Cell) -> Result<Grid> {
    if let Some(given) = &params.grid {
        if params.origin.is_some() || params.counts.is_some() {
            return refuse("grid", "`grid` has its own origin and counts", "leave out `origin` and `counts`");
        }
        let [a, b, c] = given.steps;
        if dot(a, cross(b, c)) == 0.0
            || given.steps.iter().any(|&step| !(1e-3..FARTHEST).contains(&length(step)))
        {
            return refuse(
                "grid",
                "the grid's steps must span space, and be at least 0.001 Å long",
                "check their unit",
            );
        }
        return Ok(Grid { steps: given.steps, ..Grid::regular(given.origin, [0.0; 3], given.counts, "Å") });
    }
    // Automatic maps lie on multiples of their steps, so that two of them share their nodes.
    let spacing = params.spacing.0;
    if let Some(PerAxis(counts)) = params.counts {
        let first =
            |k: usize| (atoms.centre()[k] / spacing[k] - 0.5 * (counts[k] - 1) as f64).round() * spacing[k];
        return Ok(Grid::regular(params.origin.unwrap_or_else(|| from_fn(first)), spacing, counts, "Å"));
    }
    // The map follows the cell's axes, and has exactly one period along those that repeat.
    let span = cell.span(atoms);
    let per_period: Point = from_fn(|k| (length(cell.axes[k]) / spacing[k] - 1e-6).ceil().max(1.0));
    let steps: [Point; 3] = from_fn(|k| {
        cell.axes[k].map(|part| if cell.periodic[k] { part / per_period[k] } else { part * spacing[k] })
    });
    let first = |k: usize| match cell.periodic[k] {
        true => ((span.centre()[k] - 0.5) * per_period[k]).round(),
        false => ((span.low[k] - params.padding) / spacing[k]).floor(),
    };
    let origin =
        params.origin.unwrap_or_else(|| (0..3).fold([0.0; 3], |sum, k| add_scaled(sum, first(k), steps[k])));
    let to_cover = |k: usize| {
        ((span.high[k] + params.padding - dot(cell.duals[k], origin)) / spacing[k] - 1e-9).ceil() + 1.0
    };
    let counts: Point = from_fn(|k| if cell.periodic[k] { per_period[k] } else { to_cover(k) });
    if counts.iter().any(|&count| count < 1.0) {
        return refuse("origin", "the map's origin lies beyond the atoms", "give `counts` too");
    }
    Ok(Grid { steps, ..Grid::regular(origin, spacing, counts.map(|count| count.min(2e9) as usize), "Å") })
}

/// The grid whose nodes have, in the cell `to`, the fractional coordinates that they had in `from`.
pub fn carried(grid: &Grid, from: &Cell, to: &Cell) -> Grid {
    let carry = |vector: Point| {
        if from == to { vector } else { to.position(from.duals.map(|dual| dot(dual, vector))) }
    };
    Grid { origin: carry(grid.origin), steps: grid.steps.map(carry), ..grid.clone() }
}

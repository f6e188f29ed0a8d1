//! The box, and what its faces do.

use consort_expr::{Sheet, Val};
use consort_sdk::{Array, Error, Result, rounded};

use crate::params::{Bound, CellsParams};

pub const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy)]
pub struct Space {
    pub dimensions: usize,
    pub bounds: [Bound; 3],
    /// The lowest and the highest corner.
    pub corners: Option<[[f64; 3]; 2]>,
}

/// One length for all axes, or one for each. In two dimensions, z may be left out.
pub fn per_axis(given: &Array, dimensions: usize, name: &str) -> Result<[f64; 3]> {
    match given.to_vec::<f64>()[..] {
        [all] => Ok([all; 3]),
        [x, y] if dimensions == 2 => Ok([x, y, x]),
        [x, y, z] => Ok([x, y, z]),
        _ => {
            Err(Error::input(format!("`{name}` takes one length, or one for each of the {dimensions} axes"))
                .parameter(name))
        }
    }
}

impl Space {
    pub fn new(params: &CellsParams) -> Result<Self> {
        let (dimensions, mut bounds) = (params.dimensions, params.bounds.0);
        bounds[dimensions..].fill(Bound::Open);
        let corners = match (&params.low, &params.high) {
            (Some(low), Some(high)) => {
                Some([per_axis(low, dimensions, "low")?, per_axis(high, dimensions, "high")?])
            }
            (None, None) if bounds == [Bound::Open; 3] && params.substances.0.is_empty() => None,
            _ => {
                return Err(Error::input("bounds and substances need both corners of the box")
                    .help("give `low` and `high`"));
            }
        };
        if let Some([low, high]) = corners
            && let Some(k) = (0..dimensions).find(|&k| low[k] >= high[k])
        {
            let (axis, low, high) = (AXES[k], rounded(low[k]), rounded(high[k]));
            return Err(Error::input(format!(
                "the box reaches from {axis} = {low} µm to {high} µm, and has no room"
            ))
            .parameter("high"));
        }
        Ok(Self { dimensions, bounds, corners })
    }

    pub fn has(&self, bound: Bound) -> bool {
        self.bounds.contains(&bound)
    }

    /// Both ends of an axis, measured from `origin`.
    pub fn ends(&self, axis: usize, origin: [f64; 3]) -> [f64; 2] {
        self.corners.map_or([0.0; 2], |corners| corners.map(|corner| corner[axis] - origin[axis]))
    }

    /// Zero for an axis that does not wrap.
    pub fn periods(&self) -> [f64; 3] {
        [0, 1, 2].map(|k| match self.ends(k, [0.0; 3]) {
            [low, high] if self.bounds[k] == Bound::Periodic => high - low,
            _ => 0.0,
        })
    }

    /// A position from `origin`, brought within the closed and the periodic axes.
    pub fn confine<'a>(&self, sheet: &'a Sheet<'a>, at: [Val<'a>; 3], origin: [f64; 3]) -> [Val<'a>; 3] {
        [0, 1, 2].map(|k| {
            let ends = || self.ends(k, origin).map(|end| sheet.number(end));
            match self.bounds[k] {
                _ if k >= self.dimensions => sheet.constant(0.0),
                Bound::Open | Bound::Absorbing => at[k],
                Bound::Closed => {
                    let [low, high] = ends();
                    at[k].max(low).min(high)
                }
                Bound::Periodic => {
                    let [low, high] = ends();
                    (at[k].at_least(low) & at[k].below(high))
                        .choose(at[k], low + (at[k] - low) % (high - low))
                }
            }
        })
    }
}

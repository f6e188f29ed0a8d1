//! The charges and the targets, as they lie in the store.

use std::array::from_fn;

use consort_sdk::bytemuck::{cast_slice, cast_slice_mut};
use consort_sdk::{Buffer, Error, Host, Result, View};

use crate::geometry::{Bounds, MapShape, Point};
use crate::params::{FARTHEST, MsmParams, TargetSet};

pub struct Positions {
    /// x, y and z of each in turn.
    pub buffer: Buffer<f64>,
    pub bounds: Bounds,
}

impl Positions {
    pub fn new(host: &Host, label: &str, points: &[Point]) -> Result<Self> {
        Ok(Self {
            buffer: host.buffer_from(label, cast_slice(points))?,
            bounds: Bounds::of(points.iter().copied()),
        })
    }

    pub fn len(&self) -> usize {
        self.buffer.len() / 3
    }

    pub fn read(&mut self) -> Result<&[Point]> {
        self.buffer.read().map(cast_slice)
    }

    pub fn view(&self) -> View {
        View::dense(&self.buffer, &[self.len(), 3])
    }

    /// Takes note of new values.
    pub fn refresh(&mut self, host: &Host) -> Result<()> {
        let chunks = self.read()?.chunks(1 << 15);
        let mut parts = vec![Bounds::EMPTY; chunks.len()];
        host.parallel_each(chunks.zip(&mut parts), |_, (chunk, part)| {
            *part = Bounds::of(chunk.iter().copied())
        });
        self.bounds = parts.into_iter().fold(Bounds::EMPTY, Bounds::union);
        Ok(())
    }

    pub fn replace(&mut self, host: &Host, values: &[f64]) -> Result<()> {
        cast_slice_mut(self.buffer.overwrite()?).copy_from_slice(values);
        self.refresh(host)
    }
}

pub struct Model {
    pub atoms: Positions,
    pub charges: Buffer<f64>,
    pub points: Option<Positions>,
    pub map: MapShape,
}

/// Everything on the CPU, for one set of targets.
pub struct Inputs<'a> {
    pub atoms: &'a [Point],
    pub charges: &'a [f64],
    pub targets: Targets<'a>,
}

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Map(MapShape),
    Points(&'a [Point]),
}

impl Targets<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Map(map) => map.len(),
            Self::Points(points) => points.len(),
        }
    }

    pub fn position(&self, index: usize) -> Point {
        match self {
            Self::Map(map) => map.position(index),
            Self::Points(points) => points[index],
        }
    }
}

impl Model {
    /// The positions of a set of targets that is not the map.
    pub fn scattered(&self, set: TargetSet) -> &Positions {
        self.points.as_ref().filter(|_| set == TargetSet::Points).unwrap_or(&self.atoms)
    }

    pub fn count(&self, set: TargetSet) -> usize {
        if set == TargetSet::Map { self.map.len() } else { self.scattered(set).len() }
    }

    /// A potential for each target and, unless they are the map's, then a field for each.
    pub fn value_count(&self, set: TargetSet) -> usize {
        self.count(set).saturating_mul(if set == TargetSet::Map { 1 } else { 4 })
    }

    pub fn target_bounds(&self, set: TargetSet) -> Bounds {
        if set == TargetSet::Map { self.map.bounds() } else { self.scattered(set).bounds }
    }

    /// The box around the atoms and the targets.
    pub fn bounds(&self, set: TargetSet) -> Result<Bounds> {
        let allowed = Bounds::of([[0.0; 3]]).grown(FARTHEST);
        if !allowed.contains(&self.atoms.bounds.union(self.scattered(set).bounds)) {
            return Err(Error::input(format!("a position is more than {FARTHEST:e} Å from the origin"))
                .help("check its unit"));
        }
        Ok(self.atoms.bounds.union(self.target_bounds(set)))
    }

    pub fn inputs(&mut self, set: TargetSet) -> Result<Inputs<'_>> {
        let atoms = self.atoms.read()?;
        let targets = match (set, &mut self.points) {
            (TargetSet::Map, _) => Targets::Map(self.map),
            (TargetSet::Points, Some(points)) => Targets::Points(points.read()?),
            _ => Targets::Points(atoms),
        };
        Ok(Inputs { atoms, charges: self.charges.read()?, targets })
    }
}

/// The map that the parameters ask for, around the atoms as they were given.
pub fn map_shape(params: &MsmParams, atoms: Bounds) -> Result<MapShape> {
    let (spacing, covered) = (params.spacing.0, atoms.grown(params.padding));
    // Automatic maps lie on multiples of the spacing, so that two of them share their nodes.
    let origin = params.origin.unwrap_or_else(|| {
        let first = |k: usize| match params.counts {
            Some(counts) => (atoms.centre()[k] / spacing[k] - 0.5 * (counts.0[k] - 1) as f64).round(),
            None => (covered.low[k] / spacing[k]).floor(),
        };
        from_fn(|k| first(k) * spacing[k])
    });
    let automatic = |k: usize| ((covered.high[k] - origin[k]) / spacing[k] - 1e-9).ceil() + 1.0;
    let counts: Point = from_fn(|k| params.counts.map_or_else(|| automatic(k), |counts| counts.0[k] as f64));
    if counts.iter().any(|&count| count < 1.0) {
        return Err(Error::input("the map's origin lies beyond the atoms")
            .help("give `counts` too")
            .parameter("origin"));
    }
    Ok(MapShape { origin, spacing, counts: counts.map(|count| count.min(2e9) as i32), unused: 0 })
}

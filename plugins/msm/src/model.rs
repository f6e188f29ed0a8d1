//! The charges, their medium and the targets, as they lie in the store.

use consort_sdk::bytemuck::{cast_slice, cast_slice_mut};
use consort_sdk::{Buffer, Error, Grid, Host, Result, View};

use crate::cell::Cell;
use crate::ewald::Split;
use crate::geometry::{Bounds, MapShape, Point, unflatten};
use crate::interaction::Interaction;
use crate::params::{FARTHEST, TargetSet};

const CHUNK: usize = 1 << 14;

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

    fn of_grid(host: &Host, grid: &Grid) -> Result<Self> {
        let mut buffer =
            host.buffer("a list of the map's nodes", grid.counts.into_iter().fold(3, usize::saturating_mul))?;
        host.parallel_each(
            cast_slice_mut::<f64, Point>(buffer.overwrite()?).chunks_mut(CHUNK),
            |chunk, nodes| {
                (chunk * CHUNK..)
                    .zip(nodes)
                    .for_each(|(index, node)| *node = grid.position(unflatten(index, grid.counts)));
            },
        );
        Ok(Self { buffer, bounds: corners(grid) })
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
        let chunks = self.read()?.chunks(8 * CHUNK);
        let mut parts = vec![Bounds::EMPTY; chunks.len()];
        host.parallel_each(chunks.zip(&mut parts), |_, (chunk, part)| {
            *part = Bounds::of(chunk.iter().copied())
        });
        self.bounds = parts.into_iter().fold(Bounds::EMPTY, Bounds::union);
        Ok(())
    }

    pub fn replace(&mut self, host: &Host, values: &[f64]) -> Result<()> {
        self.buffer.overwrite()?.copy_from_slice(values);
        self.refresh(host)
    }
}

fn corners(grid: &Grid) -> Bounds {
    Bounds::of(grid.corners().map(|corner| grid.position(corner)))
}

pub struct Model {
    pub atoms: Positions,
    pub charges: Buffer<f64>,
    pub points: Option<Positions>,
    pub interaction: Interaction,
    pub cell: Cell,
    pub grid: Grid,
    /// The grid's nodes as scattered targets, once they have been needed.
    pub nodes: Option<Positions>,
}

/// Everything on the CPU, for one set of targets.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub atoms: &'a [Point],
    pub charges: &'a [f64],
    pub targets: Targets<'a>,
    /// Whether the targets are the atoms, each of which must not see itself.
    pub among_atoms: bool,
    pub interaction: Interaction,
    pub cell: Cell,
    /// Around the atoms and the targets.
    pub bounds: Bounds,
}

impl Inputs<'_> {
    pub fn split(&self, targets: usize, accuracy: f64) -> Split {
        Split::new(self.interaction, self.cell, self.bounds, self.atoms.len(), targets, accuracy)
    }
}

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Map(MapShape),
    Points(&'a [Point]),
}

impl Targets<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Map(map) => map.shape().into_iter().fold(1, usize::saturating_mul),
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
    /// The set that gives the map's potential. Tiles need the map and the cell both along x, y and z.
    pub fn map_set(&self) -> TargetSet {
        let tiles = self.cell.is_aligned()
            && self.grid.spacing().is_some_and(|spacing| spacing.iter().all(|&step| step > 0.0));
        if tiles { TargetSet::Map } else { TargetSet::MapField }
    }

    /// The grid, for [`TargetSet::Map`].
    pub fn map(&self) -> MapShape {
        let Grid { origin, steps, counts, .. } = self.grid;
        MapShape {
            origin,
            spacing: std::array::from_fn(|k| steps[k][k]),
            counts: counts.map(|count| count as i32),
            unused: 0,
        }
    }

    /// Makes whatever a set of targets needs.
    pub fn prepare(&mut self, host: &Host, set: TargetSet) -> Result<()> {
        match set {
            TargetSet::MapField if self.nodes.is_none() => {
                self.nodes = Some(Positions::of_grid(host, &self.grid)?)
            }
            TargetSet::Points if self.points.is_none() => {
                return Err(Error::input("there are no probe points").help("give the parameter `points`"));
            }
            _ => {}
        }
        Ok(())
    }

    /// The positions of a prepared set of targets that is not the map.
    pub fn scattered(&self, set: TargetSet) -> &Positions {
        match (set, &self.points, &self.nodes) {
            (TargetSet::Points, Some(own), _) | (TargetSet::MapField, _, Some(own)) => own,
            _ => &self.atoms,
        }
    }

    pub fn count(&self, set: TargetSet) -> usize {
        if set.is_on_grid() {
            self.grid.counts.into_iter().fold(1, usize::saturating_mul)
        } else {
            self.scattered(set).len()
        }
    }

    /// A potential for each target and, unless they are the tiled map's, then a field for each.
    pub fn value_count(&self, set: TargetSet) -> usize {
        self.count(set).saturating_mul(if set == TargetSet::Map { 1 } else { 4 })
    }

    pub fn target_bounds(&self, set: TargetSet) -> Bounds {
        if set.is_on_grid() { corners(&self.grid) } else { self.scattered(set).bounds }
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
        let (bounds, map, interaction, cell) = (self.bounds(set)?, self.map(), self.interaction, self.cell);
        let atoms = self.atoms.read()?;
        let targets = match (set, &mut self.points, &mut self.nodes) {
            (TargetSet::Map, ..) => Targets::Map(map),
            (TargetSet::Points, Some(own), _) | (TargetSet::MapField, _, Some(own)) => {
                Targets::Points(own.read()?)
            }
            _ => Targets::Points(atoms),
        };
        Ok(Inputs {
            atoms,
            charges: self.charges.read()?,
            targets,
            among_atoms: set == TargetSet::Atoms,
            interaction,
            cell,
            bounds,
        })
    }
}

//! Supports: where a field's values live.

use serde::{Deserialize, Serialize};

use crate::Stepping;
use crate::manifest::Field;

/// An instance's supports by name, and the fields that it has beyond its manifest's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    /// By the names that fields refer to.
    pub supports: Vec<(String, Support)>,
    /// One with the name of a manifest's field replaces that.
    pub fields: Vec<Field>,
    /// The fields that a table has only if it is asked for them: those that are derived, or are all defaults.
    pub unlisted: Vec<String>,
    /// Supports with gaps, each with a field of flags that never changes. Mappings leave out the elements where that is false.
    pub masks: Vec<(String, String)>,
    /// Supports of points, or of one axis, whose elements have names. Recordings are labelled with those.
    pub labels: Vec<(String, Vec<String>)>,
    /// The supports that are split among ranks.
    pub shares: Vec<(String, Share)>,
    /// The support that is meant where nothing says which of several.
    pub usual: Option<String>,
    /// How its steps fall. An engine that leaves it static is never advanced.
    pub stepping: Stepping,
    /// Neither steps nor writes to fields change any of this, so the host need not ask again after them.
    pub settled: bool,
    /// Its steps draw random numbers, so its response to an input is not smooth, and cannot be iterated on.
    pub stochastic: bool,
}

impl Contents {
    /// Says how its steps fall.
    #[must_use]
    pub fn stepping(self, stepping: Stepping) -> Self {
        Self { stepping, ..self }
    }

    /// Says that steps and writes never change the contents.
    #[must_use]
    pub fn settled(self) -> Self {
        Self { settled: true, ..self }
    }

    /// Adds a support.
    #[must_use]
    pub fn support(mut self, name: &str, support: Support) -> Self {
        self.supports.push((name.to_owned(), support));
        self
    }

    /// Adds a field that the manifest lacks, or replaces one that it has.
    #[must_use]
    pub fn field(mut self, field: Field) -> Self {
        self.fields.push(field);
        self
    }
}

/// The elements that a field has values for, and where they lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Support {
    /// A regular lattice.
    Grid(Grid),
    /// Values on the cells of a mesh of triangles and quadrilaterals.
    Mesh {
        /// Of cells.
        count: usize,
        /// The field of node positions, which gives the length unit.
        nodes: String,
        /// The field of each cell's node indices: three, or four of which a triangle's last is −1.
        corners: String,
        /// The coordinate system, such as `EPSG:32617`, if there is one.
        crs: Option<String>,
    },
    /// Scattered positions, which may come and go.
    Points(Points),
    /// Named axes with no geometry: matrices, tables, replicates.
    Index {
        /// Each axis's name and length.
        axes: Vec<(String, usize)>,
    },
}

/// Scattered positions, and the fields that say more of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Points {
    /// How many there are now.
    pub count: usize,
    /// The field of positions, which gives the length unit.
    pub positions: String,
    /// The field of stable ids, for an engine that reorders its points. Giving a field never reorders them.
    pub ids: Option<String>,
    /// The field of diameters, for points that are drawn as balls.
    pub diameters: Option<String>,
    /// A field of `i32` from 0, and how many values it has. Points that differ in it are no neighbours.
    pub groups: Option<(String, u32)>,
    /// The length after which each axis repeats, or zero.
    pub periods: [f64; 3],
    /// The coordinate system, such as `EPSG:32617`, if there is one.
    pub crs: Option<String>,
}

/// The elements of a support that one rank has. The support describes the whole, and its fields' views only these.
/// Only the share of points with ids can change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Share {
    /// Those with some indices along one axis of a grid, or a range of a list's elements.
    Slab {
        /// 0 for a list.
        axis: usize,
        /// The first index.
        start: usize,
        /// Of indices.
        count: usize,
    },
    /// Some of a list's elements. The engine's `field` gives their numbers under this name, rising, as `u32`.
    Listed {
        /// Of elements.
        count: usize,
        /// The name to give to `field`.
        numbers: String,
    },
}

/// Whether a grid's values are samples at points, or stand for the cells around those points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Centring {
    /// Samples at points. The grid ends at its last nodes.
    #[default]
    Node,
    /// Cells around points. The grid ends at their faces.
    Cell,
}

/// A lattice. Value `[i, j, k]` lies at `origin + i·steps[0] + j·steps[1] + k·steps[2]`, whatever
/// the centring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    /// Where the first value lies.
    pub origin: [f64; 3],
    /// From one value to the next, along each axis.
    pub steps: [[f64; 3]; 3],
    /// Of values along each axis; 1 for an axis that a flat grid lacks.
    pub counts: [usize; 3],
    /// The unit of `origin` and `steps`.
    pub unit: String,
    /// Nodes, or cells.
    #[serde(default)]
    pub centring: Centring,
    /// Which axes wrap around.
    #[serde(default)]
    pub periodic: [bool; 3],
    /// It lies in plan, as a raster does, so its elements have an area and no volume. Its third step is still no zero.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flat: bool,
    /// The coordinate system, such as `EPSG:32617`, if there is one.
    pub crs: Option<String>,
    /// The number that stands for NaN in the file that it came from, which files on this grid use too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodata: Option<f64>,
}

impl Grid {
    /// Nodes along x, y and z, with open boundaries.
    pub fn regular(origin: [f64; 3], spacing: [f64; 3], counts: [usize; 3], unit: &str) -> Self {
        let steps =
            std::array::from_fn(|axis| std::array::from_fn(|k| if k == axis { spacing[axis] } else { 0.0 }));
        let (centring, periodic, flat, crs, nodata) = Default::default();
        Self { origin, steps, counts, unit: unit.to_owned(), centring, periodic, flat, crs, nodata }
    }

    /// The spacing along x, y and z, unless the grid is skewed or turned.
    pub fn spacing(&self) -> Option<[f64; 3]> {
        let aligned = (0..3).all(|axis| (0..3).all(|k| k == axis || self.steps[axis][k] == 0.0));
        aligned.then(|| std::array::from_fn(|axis| self.steps[axis][axis]))
    }

    /// The indices of its eight corners.
    pub fn corners(&self) -> [[usize; 3]; 8] {
        std::array::from_fn(|corner| {
            std::array::from_fn(|k| (corner >> k & 1) * self.counts[k].saturating_sub(1))
        })
    }

    /// Where a value lies.
    pub fn position(&self, index: [usize; 3]) -> [f64; 3] {
        std::array::from_fn(|k| {
            self.origin[k] + (0..3).map(|axis| index[axis] as f64 * self.steps[axis][k]).sum::<f64>()
        })
    }
}

impl Support {
    /// Points in a fixed order, whose positions are the field `positions`.
    pub fn points(count: usize, positions: &str) -> Self {
        Self::Points(Points { count, positions: positions.to_owned(), ..Points::default() })
    }

    /// Axes by name and length.
    pub fn index(axes: &[(&str, usize)]) -> Self {
        Self::Index { axes: axes.iter().map(|&(name, count)| (name.to_owned(), count)).collect() }
    }

    /// The shape of a scalar field on it.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Grid(grid) => grid.counts.to_vec(),
            Self::Mesh { count, .. } | Self::Points(Points { count, .. }) => vec![*count],
            Self::Index { axes } => axes.iter().map(|&(_, count)| count).collect(),
        }
    }
}

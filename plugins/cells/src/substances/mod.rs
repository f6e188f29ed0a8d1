//! Substances on a grid of voxels, and what a cell senses of them.

mod diffusion;
mod exchange;

use consort_expr::Val;
use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;
use consort_sdk::{
    Buffer, Centring, ElementType, Error, Given, Grid, Result, Strided, Support, View, rounded,
};

use self::diffusion::Diffusion;
use self::exchange::Exchange;
use crate::columns::{Column, Inherit, Limit};
use crate::params::{Bound, CellsParams, Sampling, Solver, SubstanceParams};
use crate::population::{Cell, Population};
use crate::rows::bytes_of;
use crate::space::{AXES, per_axis};

pub const SUPPORT: &str = "voxels";

/// The grid, which each replicate has a copy of.
#[derive(Clone, Copy, Default)]
pub struct Voxels {
    pub counts: [usize; 3],
    pub spacing: [f64; 3],
    low: [f64; 3],
    periodic: [bool; 3],
    pub replicates: usize,
    pub dimensions: usize,
}

/// What may change of a substance.
#[derive(Clone, Copy, PartialEq)]
pub struct Transport {
    pub diffusivity: f64,
    pub decay: f64,
    /// The level at which each face is held, if it is.
    faces: [[Option<f64>; 2]; 3],
}

pub struct Substance {
    pub name: String,
    pub unit: Unit,
    pub transport: Transport,
    pub levels: Buffer<u8>,
    /// Which voxels are held, and at what level. They take no memory until they are used.
    pub pinned: Buffer<u8>,
    pub pins: Buffer<u8>,
    pub has_pins: bool,
    diffusion: Diffusion,
    exchange: Exchange,
}

pub struct Substances {
    pub voxels: Voxels,
    pub each: Vec<Substance>,
    real: ElementType,
}

impl Voxels {
    fn new(all: &Population, params: &CellsParams) -> Result<Self> {
        let (space, Some([mut low, high])) =
            (all.space, all.space.corners.filter(|_| !params.substances.0.is_empty()))
        else {
            return Ok(Self::default());
        };
        let spacing = params
            .spacing
            .as_ref()
            .map_or(Ok([20.0; 3]), |given| per_axis(given, space.dimensions, "spacing"))?;
        let mut counts = [1; 3];
        for axis in 0..space.dimensions {
            let (side, count) = (high[axis] - low[axis], ((high[axis] - low[axis]) / spacing[axis]).round());
            if (count * spacing[axis] - side).abs() > 1e-6 * side {
                let (name, side, spacing) = (AXES[axis], rounded(side), rounded(spacing[axis]));
                return Err(Error::input(format!(
                    "the box's side along {name}, {side} µm, is no multiple of the `spacing` of {spacing} µm"
                ))
                .parameter("spacing"));
            }
            counts[axis] = count as usize;
        }
        if counts.iter().fold(f64::from(all.replicates), |total, &count| total * count as f64) > 2e9 {
            return Err(Error::input("this makes over two billion voxels")
                .help("give a wider `spacing`")
                .parameter("spacing"));
        }
        low[space.dimensions..].fill(-0.5 * spacing[2]);
        let (periodic, replicates) =
            (space.bounds.map(|bound| bound == Bound::Periodic), all.replicates as usize);
        Ok(Self { counts, spacing, low, periodic, replicates, dimensions: space.dimensions })
    }

    pub fn total(&self) -> usize {
        self.replicates * self.counts.iter().product::<usize>()
    }

    pub fn shape(&self) -> Vec<usize> {
        (self.replicates > 1).then_some(self.replicates).into_iter().chain(self.counts).collect()
    }

    pub fn support(&self) -> Support {
        if self.replicates > 1 {
            return Support::index(
                &["replicate", "x", "y", "z"].into_iter().zip(self.shape()).collect::<Vec<_>>(),
            );
        }
        let grid = Grid::regular(
            [0, 1, 2].map(|k| self.low[k] + 0.5 * self.spacing[k]),
            self.spacing,
            self.counts,
            "µm",
        );
        Support::Grid(Grid { centring: Centring::Cell, periodic: self.periodic, ..grid })
    }

    /// Where a cell is, in voxels from the lowest corner.
    fn place<'a>(&self, cell: Cell<'a>) -> [Val<'a>; 3] {
        [0, 1, 2].map(|k| {
            (cell.place()[k] + cell.sheet.number(cell.all.origin[k] - self.low[k]))
                / cell.sheet.number(self.spacing[k])
        })
    }

    /// The faces belong to the grid.
    pub fn is_outside<'a>(&self, cell: Cell<'a>) -> Val<'a> {
        let (at, open) = (self.place(cell), (0..self.dimensions).filter(|&k| !self.periodic[k]));
        let beyond =
            |k: usize| at[k].below(-1e-6) | at[k].above(cell.sheet.number(self.counts[k] as f64 + 1e-6));
        open.fold(cell.sheet.constant(0.0), |any, k| any | beyond(k))
    }

    /// An index along an axis, wrapped or else brought to the nearest voxel.
    fn within<'a>(&self, cell: Cell<'a>, axis: usize, index: Val<'a>) -> Val<'a> {
        let count = cell.sheet.number(self.counts[axis] as f64);
        match self.periodic[axis] {
            _ if self.counts[axis] == 1 => cell.sheet.constant(0.0),
            true => index - (index / count).floor() * count,
            false => index.max(0.0).min(count - 1.0),
        }
    }

    fn indices<'a>(&self, cell: Cell<'a>) -> [Val<'a>; 3] {
        let at = self.place(cell);
        [0, 1, 2].map(|k| self.within(cell, k, at[k].floor()))
    }

    /// A voxel's number, in the cell's replicate.
    fn number<'a>(&self, cell: Cell<'a>, indices: [Val<'a>; 3]) -> Val<'a> {
        (0..3).fold(cell.get("replicate"), |number, k| {
            number * cell.sheet.number(self.counts[k] as f64) + indices[k]
        })
    }
}

impl Transport {
    pub fn new(params: &SubstanceParams, unit: &Unit, voxels: &Voxels) -> Result<Self> {
        let level = |given: &Given| (*given != Given::Nothing).then(|| given.number(unit)).transpose();
        let usual = level(&params.boundary).map_err(|error| error.within("`boundary`"))?;
        let can_be_held = |axis: usize| axis < voxels.dimensions && !voxels.periodic[axis];
        let mut faces = [0, 1, 2].map(|axis| [usual.filter(|_| can_be_held(axis)); 2]);
        let named = (0..6)
            .filter(|face| can_be_held(face / 2))
            .map(|face| (format!("{}_{}", AXES[face / 2], ["low", "high"][face % 2]), face));
        let named: Vec<_> = named.collect();
        for (name, given) in &params.faces.0 {
            let unknown = || Error::unknown("face", name, named.iter().map(|own| own.0.as_str()));
            let &(_, face) = named.iter().find(|own| own.0 == *name).ok_or_else(unknown)?;
            faces[face / 2][face % 2] = level(given).map_err(|error| error.within(format!("`{name}`")))?;
        }
        let diffusivity = params.diffusivity.ok_or_else(|| Error::input("its `diffusivity` is missing"))?;
        Ok(Self { diffusivity, decay: params.decay.unwrap_or(0.0), faces })
    }
}

impl Substance {
    fn new(all: &Population, voxels: &Voxels, name: &str, params: &SubstanceParams) -> Result<Self> {
        let given =
            [&params.initial, &params.boundary].into_iter().chain(params.faces.0.iter().map(|face| &face.1));
        let unit = given.into_iter().find(|own| **own != Given::Nothing).map(Given::unit).unwrap_or_default();
        let (bytes, label) = (voxels.total() * all.real.bytes(), format!("the substance `{name}`"));
        let mut levels = all.host.buffer(&label, bytes)?;
        if params.initial != Given::Nothing {
            let initial = params.initial.numbers(&unit).map_err(|error| error.within("`initial`"))?;
            let is_map = matches!(&params.initial, Given::Numbers { values, .. } if values.shape().starts_with(&voxels.counts[..2]));
            if !(initial.len() == 1 || (is_map && initial.len() * voxels.replicates == voxels.total())) {
                return Err(Error::input(format!(
                    "`initial` takes one level, or an array of the shape {:?}",
                    voxels.counts
                )));
            }
            levels
                .overwrite()?
                .copy_from_slice(&bytes_of(all.real, initial.into_iter().cycle().take(voxels.total())));
        }
        Ok(Self {
            name: name.to_owned(),
            transport: Transport::new(params, &unit, voxels)?,
            unit,
            levels,
            pinned: all.host.buffer(&label, voxels.total())?,
            pins: all.host.buffer(&label, bytes)?,
            has_pins: false,
            diffusion: Diffusion::new(&all.host)?,
            exchange: Exchange::new(&all.host)?,
        })
    }

    /// The name of one of its fields.
    pub fn column(&self, what: &str) -> String {
        if what == "local" { format!("local_{}", self.name) } else { format!("{}_{what}", self.name) }
    }

    pub fn columns(&self, real: ElementType) -> Vec<Column> {
        let with = |more: &str| {
            if self.unit.is_none() {
                more.replace("/µm", "1/µm").replace('*', "")
            } else {
                format!("{}{more}", self.unit)
            }
        };
        let (level, of) = (self.unit.to_string(), |what, unit: &str, element, help| {
            Column::new(&self.column(what), unit, element, help)
        });
        vec![
            of("local", &level, ElementType::F64, "The level at the cell").computed(),
            of("gradient", &with("/µm"), ElementType::F64, "The gradient in its voxel").vector().computed(),
            of("secretion", "1/min", real, "The rate at which it brings its volume to the saturation")
                .limited(Limit::NotNegative),
            of("saturation", &level, real, "The level that secretion leads to")
                .limited(Limit::NotNegative)
                .starting(1.0),
            of("uptake", "1/min", real, "The rate at which it clears its volume").limited(Limit::NotNegative),
            of("export", &with("*µm^3/min"), real, "An amount that it gives off, or takes up if negative"),
            of(
                "content",
                &with("*µm^3"),
                ElementType::F64,
                "All that it has taken up, less all that it has given off",
            )
            .inherited(Inherit::Split),
            of("chemotaxis", "", real, "The weight of the way up the gradient in its bias"),
        ]
    }

    pub fn fields(&self) -> [Field; 3] {
        let unit = self.unit.to_string();
        [
            Field::state(&self.name, SUPPORT, &unit, "The level in each voxel"),
            Field::input(&self.column("pinned"), SUPPORT, "", "Whether a voxel is held at its pin")
                .values(Values::Flag),
            Field::input(&self.column("pin"), SUPPORT, &unit, "The level at which it is then held"),
        ]
    }
}

impl Substances {
    pub fn new(all: &Population, params: &CellsParams) -> Result<Self> {
        let voxels = Voxels::new(all, params)?;
        let substance = |(name, own): &(String, _)| {
            Substance::new(all, &voxels, name, own)
                .map_err(|error| error.within(format!("the substance `{name}`")).parameter("substances"))
        };
        Ok(Self {
            each: params.substances.0.iter().map(substance).collect::<Result<_>>()?,
            voxels,
            real: all.real,
        })
    }

    fn levels<'a>(&self, substance: &'a Substance) -> Strided<'a> {
        substance.levels.strided(self.real, 0, 1)
    }

    /// One of the fields on the voxels.
    pub fn view(&self, name: &str) -> Option<View> {
        let shape = self.voxels.shape();
        let strides: Vec<usize> = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
        self.each.iter().find_map(|own| match name.strip_prefix(&own.name)? {
            "" => Some(View::strided(&own.levels, self.real, 0, &shape, &strides)),
            "_pin" => Some(View::strided(&own.pins, self.real, 0, &shape, &strides)),
            "_pinned" => Some(View::strided(&own.pinned, ElementType::Bool, 0, &shape, &strides)),
            _ => None,
        })
    }

    fn at<'a>(&'a self, cell: Cell<'a>, substance: &'a Substance, indices: [Val<'a>; 3]) -> Val<'a> {
        cell.sheet.pick(self.levels(substance), self.voxels.total(), self.voxels.number(cell, indices))
    }

    /// A cell outside the grid has the nearest voxel's.
    pub fn level<'a>(&'a self, cell: Cell<'a>, substance: &'a Substance, sampling: Sampling) -> Val<'a> {
        let (voxels, mut corners) =
            (&self.voxels, vec![(self.voxels.indices(cell), cell.sheet.constant(1.0))]);
        for axis in (0..3).filter(|&axis| sampling == Sampling::Linear && voxels.counts[axis] > 1) {
            let at = voxels.place(cell)[axis] - 0.5;
            let sides = [(at.floor(), 1.0 - (at - at.floor())), (at.floor() + 1.0, at - at.floor())];
            let sides = sides.map(|(index, weight)| (voxels.within(cell, axis, index), weight));
            let split = |(indices, weight): ([Val<'a>; 3], Val<'a>)| {
                sides.map(|(index, share)| {
                    ([0, 1, 2].map(|k| if k == axis { index } else { indices[k] }), weight * share)
                })
            };
            corners = corners.into_iter().flat_map(split).collect();
        }
        let terms = corners.into_iter().map(|(indices, weight)| self.at(cell, substance, indices) * weight);
        terms.reduce(|sum, term| sum + term).expect("there is a corner")
    }

    /// By central differences, which are one-sided at an edge.
    pub fn gradient<'a>(&'a self, cell: Cell<'a>, substance: &'a Substance) -> [Val<'a>; 3] {
        let (voxels, own) = (&self.voxels, self.voxels.indices(cell));
        [0, 1, 2].map(|axis| {
            if voxels.counts[axis] == 1 {
                return cell.sheet.constant(0.0);
            }
            let [below, above] = [-1.0, 1.0].map(|by| voxels.within(cell, axis, own[axis] + by));
            let at =
                |index| self.at(cell, substance, [0, 1, 2].map(|k| if k == axis { index } else { own[k] }));
            let span = if voxels.periodic[axis] { cell.sheet.constant(2.0) } else { above - below };
            (at(above) - at(below)) / (span * cell.sheet.number(voxels.spacing[axis]))
        })
    }

    /// Exchange with the cells, and then diffusion.
    pub fn step(&mut self, all: &mut Population, minutes: f64, solver: Solver) -> Result<()> {
        for substance in &mut self.each {
            substance.exchange_with(all, &self.voxels, minutes)?;
            if substance.has_pins {
                let sheet = all.runner.sheet(self.voxels.total(), 0);
                let [levels, pins] =
                    [&substance.levels, &substance.pins].map(|own| own.strided(self.real, 0, 1));
                sheet.store(
                    levels,
                    sheet.load(pins),
                    sheet.load(substance.pinned.strided(ElementType::Bool, 0, 1)),
                );
                sheet.run()?;
            }
            substance.diffuse(all, &self.voxels, minutes, solver)?;
        }
        Ok(())
    }
}

//! The numbers that a step works with, on either device. The structs mirror `kernels/cells/pairs.cuh`.

use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::Both;
use consort_sdk::ranks::Team;
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Error, Given, Result, rounded};

use crate::params::{Bound, CellsParams, Law};
use crate::population::Population;
use crate::space::AXES;

/// What `pressure` is divided by in PhysiCell, so that it is about one in a resting tissue.
pub const RESTING_CROWDING: f64 = 0.027_288_820_670_331;
/// Where an open axis ends. The square of a distance stays finite in single precision.
pub const FARTHEST: f64 = 1e18;
const MOST_GIANTS: usize = 2048;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Physics {
    pub constants: [Both; 3],
    /// A cell's share of a pair's reach is the first times its diameter, plus the second.
    pub half: [Both; 2],
    pub cutoff: Both,
    /// Takes a force to the fixed point in which forces are summed. No term may reach `limit`.
    pub scale: Both,
    pub limit: Both,
    /// The first two constants in the fixed point, the way back from it, and the square of the cutoff.
    pub derived: [Both; 4],
    pub dt: Both,
    pub cap: Both,
    /// The mass over the diameter's cube, for cells that have none.
    pub density: Both,
    /// Of this stage's move, and of the last one.
    pub weights: [Both; 2],
    pub low: [Both; 3],
    pub high: [Both; 3],
    pub bounds: [u32; 3],
    pub dimensions: u32,
    pub types: u32,
    /// Zero in Heun's first stage.
    pub ends_step: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Reach {
    /// The largest share of a cell that is not a giant, and the diameter above which one is.
    pub half: Both,
    pub giant: Both,
    /// How far a cell may move from where it was sorted, and that with how much its share may grow.
    pub allowance: Both,
    pub margin: Both,
    pub skin: Both,
    /// The GPU records a sorted position in ticks: so many to a length, and the square of the allowance in them.
    ticks: [Both; 2],
}

/// The extremes over all cells.
#[derive(Clone, Copy)]
pub struct Survey {
    smallest: f64,
    largest: f64,
    range: f64,
    strength: f64,
    mass: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cutoff {
    Contact,
    LargestDiameter,
    Distance(f64),
}

impl Cutoff {
    pub fn new(given: &Given, law: Law) -> Result<Self> {
        let cutoff = match given {
            Given::Nothing => Self::Contact,
            Given::Text(word) if word == "contact" => Self::Contact,
            Given::Text(word) if word == "largest_diameter" => Self::LargestDiameter,
            Given::Text(word) => return Err(Error::unknown("cutoff", word, ["contact", "largest_diameter"])),
            distance => Self::Distance(distance.number(&Unit::parse("µm")?)?),
        };
        match cutoff {
            Self::Distance(distance) if !(1e-6..=1e9).contains(&distance) => {
                Err(Error::input("must be from 1e-6 to 1e9 µm"))
            }
            Self::Contact | Self::LargestDiameter if law == Law::Custom => {
                Err(Error::input("the `custom` law needs the distance at which its force ends"))
            }
            _ => Ok(cutoff),
        }
    }
}

impl Survey {
    /// Of this rank's cells: the smallest's negative, and then the largest of each.
    pub fn extremes(all: &Population) -> Result<Vec<f64>> {
        let sheet = all.sheet(0);
        let cell = all.on(&sheet);
        let (diameter, strength) = (cell.get("diameter"), cell.get("repulsion").max(cell.get("adhesion")));
        let found =
            sheet.largest(&[-diameter, diameter, cell.get("adhesion_range"), strength, cell.get("mass")])?;
        Ok(if all.count == 0 { vec![f64::MIN; found.len()] } else { found })
    }

    pub fn new(all: &Population, extremes: Vec<f64>) -> Result<Self> {
        let found = all.ranks.largest(extremes)?;
        let [least, largest, range, strength, mass] =
            std::array::from_fn(|k| if all.total == 0 { 0.0 } else { found[k] });
        Ok(Self { smallest: -least, largest, range, strength, mass })
    }

    /// The farthest that any force goes.
    pub fn reach(&self, physics: &Physics) -> f64 {
        physics.reach(self.largest, self.largest)
    }

    /// One that [`Reach::new`] takes as it is on every rank.
    pub fn common_skin(&self, physics: &Physics, given: Option<f64>) -> f64 {
        let usual = (self.smallest * self.largest).sqrt();
        let most = 1e3 * physics.reach(self.smallest, self.smallest);
        given.unwrap_or(0.2 * physics.reach(usual, usual)).min(most).max(1e-3 * self.reach(physics))
    }
}

fn power_of_two_above(number: f64) -> f64 {
    2f64.powi(number.log2().ceil() as i32)
}

impl Physics {
    pub fn new(
        all: &Population,
        params: &CellsParams,
        setting: &super::Setting,
        survey: &Survey,
        stiffest: f64,
    ) -> Result<Self> {
        let (size, default) = (survey.largest, |name| all.column(name).default[0]);
        let cutoff = match setting.cutoff {
            Cutoff::Contact => f64::INFINITY,
            Cutoff::LargestDiameter => size,
            Cutoff::Distance(distance) => distance,
        };
        // The last is the most that one pair can give, or for a script's law a force that no stable step has.
        let (constants, half, strongest) = match setting.law {
            Law::None => ([0.0; 3], [0.0; 2], 0.0),
            Law::Cortex => {
                let (push, pull, width) =
                    (params.cortex_repulsion, params.cortex_attraction, params.cortex_width);
                ([push, pull, 0.0], [0.5, width], (push + pull) * (size + 2.0 * width))
            }
            Law::Physicell => (
                ["repulsion", "adhesion", "adhesion_range"].map(default),
                [0.5 * survey.range.max(1.0), 0.0],
                survey.strength * setting.affinity.iter().copied().fold(1.0, f64::max),
            ),
            Law::Spring => ([params.stiffness, 0.0, 0.0], [0.5, 0.0], params.stiffness * size),
            Law::Hertz => ([4.0 / 3.0 * params.modulus, 0.0, 0.0], [0.5, 0.0], params.modulus * size * size),
            Law::Custom => ([0.0; 3], [0.0, 0.5 * cutoff], cutoff / setting.minutes * survey.mass),
        };
        let bound = power_of_two_above(strongest.max(stiffest * size).clamp(1e-15, 1e30));
        let scale = 2f64.powi(40) / bound;
        let ends = |end: usize| {
            let rounded = |x: f64| if all.real == ElementType::F32 { (x as f32).into() } else { x };
            let open = [-FARTHEST, FARTHEST];
            let ends = |axis: usize| {
                if all.space.bounds[axis] == Bound::Open { open } else { all.space.ends(axis, all.origin) }
            };
            [0, 1, 2].map(|axis| rounded(ends(axis)[end]).into())
        };
        let physics = Self {
            constants: constants.map(Both::from),
            half: half.map(Both::from),
            cutoff: cutoff.into(),
            scale: scale.into(),
            derived: [constants[0] * scale, constants[1] * scale, 1.0 / scale, cutoff * cutoff]
                .map(Both::from),
            limit: (1024.0 * bound).into(),
            dt: setting.minutes.into(),
            cap: params
                .max_displacement
                .unwrap_or(if setting.law == Law::Cortex { 3.0 } else { f64::INFINITY })
                .into(),
            density: (all.density.unwrap_or(0.0) * std::f64::consts::FRAC_PI_6).into(),
            weights: [1.0.into(), 0.0.into()],
            low: ends(0),
            high: ends(1),
            bounds: all.space.bounds.map(|bound| bound as u32),
            dimensions: all.space.dimensions as u32,
            types: all.column("type").field.labels.len() as u32,
            ends_step: 1,
        };
        let (reach, periods) = (physics.reach(size, size), all.space.periods());
        match (0..3).find(|&axis| periods[axis] > 0.0 && periods[axis] <= 2.0 * reach && all.total > 0) {
            None => Ok(physics),
            Some(axis) => Err(Error::input(format!(
                "the periodic box is too thin: its side along {} is {} µm, and must exceed twice the forces' reach of {} µm",
                AXES[axis],
                rounded(periods[axis]),
                rounded(reach)
            ))
            .help("widen the box, or give a shorter `cutoff`")),
        }
    }

    #[inline(always)]
    pub fn half_of(&self, diameter: f64) -> f64 {
        self.half[0].wide * diameter + self.half[1].wide
    }

    /// The distance beyond which two cells give each other no force.
    #[inline(always)]
    pub fn reach(&self, a: f64, b: f64) -> f64 {
        let sum = self.half_of(a) + self.half_of(b);
        if sum < self.cutoff.wide { sum } else { self.cutoff.wide }
    }
}

impl Reach {
    /// Also the number of giants: the few cells that would widen everyone's search, and so search for themselves.
    pub fn new(
        all: &Population,
        physics: &Physics,
        survey: &Survey,
        skin: Option<f64>,
        is_growing: bool,
    ) -> Result<(Self, usize)> {
        let stands_out =
            |size: f64| physics.reach(survey.largest, survey.largest) > 1.4 * physics.reach(size, size);
        let (mut giant, mut giants, mut regular) = (f64::INFINITY, 0, survey.largest);
        if all.count >= 64 && stands_out(survey.smallest) {
            let sheet = all.sheet(0);
            let diameter = all.on(&sheet).get("diameter");
            let is_sampled =
                sheet.add(consort_expr::Op::Element).random(0).below(sheet.number(1024.0 / all.count as f64));
            let mut sample: Vec<_> =
                sheet.select(is_sampled, &[diameter])?.chunks(2).map(|row| row[1]).collect();
            sample.sort_by(f64::total_cmp);
            let usual = sample.get(sample.len() * 31 / 32).copied().unwrap_or(survey.largest);
            let mut threshold = f64::from((1.3 * usual) as f32);
            let rows = if stands_out(usual) {
                sheet.select(diameter.above(sheet.number(threshold)), &[diameter])?
            } else {
                Vec::new()
            };
            let mut sizes: Vec<_> = rows.chunks(2).map(|row| row[1]).collect();
            sizes.sort_by(|a, b| b.total_cmp(a));
            // Only so many can be giants, and each must be one in single precision too.
            while let Some(size) =
                sizes.last().filter(|&&size| sizes.len() > MOST_GIANTS || size as f32 <= threshold as f32)
            {
                threshold = threshold.max((*size as f32).next_up().into());
                sizes.pop();
            }
            if !sizes.is_empty() {
                let largest =
                    sheet.largest(&[diameter.above(sheet.number(threshold)).choose(0.0, diameter)])?;
                (giant, giants, regular) = (threshold, sizes.len(), largest[0]);
            }
        }
        let reach = physics.reach(regular, regular);
        let skin = skin
            .unwrap_or(0.2 * if physics.half[0].wide > 0.0 { regular.min(reach) } else { reach })
            .clamp(1e-3 * reach, 1e3 * reach);
        let allowance = skin * if is_growing { 0.25 } else { 0.5 };
        let ticks = 1024.0 / power_of_two_above(8.0 * allowance);
        let own = Self {
            half: physics.half_of(regular).into(),
            giant: giant.into(),
            allowance: allowance.into(),
            margin: (0.5 * skin).into(),
            // It covers the rounding of distances.
            skin: (skin + 1e-5 * reach).into(),
            // Rounding takes a distance less than three ticks off.
            ticks: [ticks, (allowance * ticks - 3.0).powi(2)].map(Both::from),
        };
        Ok((own, giants))
    }

    /// How far the lists of two cells that are not giants look.
    pub fn radius(&self, physics: &Physics) -> f64 {
        (2.0 * self.half.wide).min(physics.cutoff.wide) + self.skin.wide
    }
}

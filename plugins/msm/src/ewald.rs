//! Ewald summation, for one, two or three periodic axes.
//!
//! A pair's potential is a quickly fading part, summed over images, plus a smooth part, summed over
//! waves. Open axes are made periodic with a gap so wide that the waves do not feel their images.
//! Only Coulomb waves that are constant along every truly periodic axis would, and those are summed
//! in closed form. A net charge in three periodic axes gets a uniform background.

use std::array::from_fn;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use consort_sdk::{Error, Result};

use crate::cell::Cell;
use crate::geometry::{Bounds, Point, add_scaled, dot, length};
use crate::interaction::{GAUSSIAN_END, Interaction, Law, gaussian};
use crate::series::Series;

const EULER: f64 = 0.577_215_664_901_532_9;
const MOST_WAVES: f64 = 4e6;

/// The cost of a wave at one position, in pairs.
const WAVE_COST: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Wave {
    /// In multiples of the three basic wave vectors.
    pub index: [i32; 3],
    pub vector: Point,
    /// It stands for its opposite too.
    pub weight: f64,
}

/// The split that suits a job.
#[derive(Clone, Copy)]
pub struct Split {
    interaction: Interaction,
    pub cell: Cell,
    /// The fading part ends here.
    pub reach: f64,
    pub beta: f64,
    /// Both parts are cut off where they have fallen by e^(−depth²).
    depth: f64,
    /// The periods, in units of the cell's axes: 1, or an open axis's extent and gap.
    periods: Point,
    /// In pairs.
    pub cost: f64,
}

pub struct Ewald {
    pub split: Split,
    pub basis: [Point; 3],
    pub waves: Vec<Wave>,
    /// Added for each unit of charge.
    pub constant: f64,
}

impl Split {
    /// The cheapest for arms within `bounds`' extent.
    pub fn new(
        interaction: Interaction,
        cell: Cell,
        bounds: Bounds,
        sources: usize,
        targets: usize,
        accuracy: f64,
    ) -> Self {
        let (depth, extent) = ((-accuracy.ln()).sqrt().clamp(3.0, GAUSSIAN_END), cell.span(bounds).extent());
        let nearby = (0..125)
            .map(|n| [n / 25 - 2, n / 5 % 5 - 2, n % 5 - 2])
            .filter(|index| (0..3).all(|k| cell.periodic[k] || index[k] == 0));
        let lengths = nearby.map(|index| {
            TAU * length((0..3).fold([0.0; 3], |sum, k| add_scaled(sum, f64::from(index[k]), cell.duals[k])))
        });
        let slowest_decay = match interaction.law {
            Law::Screened(kappa) => kappa,
            _ => lengths.filter(|&wave| wave > 0.0).fold(f64::INFINITY, f64::min),
        };
        let narrowest =
            (0..3).filter(|&k| cell.periodic[k]).map(|k| cell.width(k)).fold(f64::INFINITY, f64::min);
        let candidates = (0..60).map(|step| {
            let reach = (0.5 * narrowest * 1.2f64.powi(step)).max(interaction.core(0.0));
            let periods = from_fn(|k| {
                if cell.periodic[k] { 1.0 } else { extent[k] + reach.max(depth * depth / slowest_decay) }
            });
            let split = Self { interaction, cell, reach, beta: depth / reach, depth, periods, cost: 0.0 };
            let images: f64 = cell.shells(reach).iter().map(|&shells| 2.0 * shells as f64 + 1.0).product();
            let waves = split.wave_count();
            let cost = sources as f64 * targets as f64 * images
                + WAVE_COST * (sources + targets + 100) as f64 * waves;
            Self {
                cost: if waves > MOST_WAVES || images > MOST_WAVES { f64::INFINITY } else { cost },
                ..split
            }
        });
        candidates.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("there are candidates")
    }

    fn kappa(&self) -> f64 {
        if let Law::Screened(kappa) = self.interaction.law { kappa } else { 0.0 }
    }

    fn longest_wave_squared(&self) -> f64 {
        (2.0 * self.beta * self.depth).powi(2) - self.kappa().powi(2)
    }

    fn highest_indices(&self) -> Point {
        from_fn(|k| {
            (self.longest_wave_squared().max(0.0).sqrt() * length(self.cell.axes[k]) * self.periods[k] / TAU)
                .floor()
        })
    }

    fn wave_count(&self) -> f64 {
        let highest = self.highest_indices();
        let needed = self.kappa() > 0.0 || (0..3).any(|k| self.cell.periodic[k] && highest[k] > 0.0);
        if needed { highest.iter().map(|n| 2.0 * n + 1.0).product::<f64>() * PI / 12.0 } else { 0.0 }
    }

    /// The periodic axes, if the waves that are constant along them are summed in closed form; else zero.
    pub fn flat_axes(&self) -> usize {
        if self.kappa() == 0.0 { self.cell.periodic_axes() % 3 } else { 0 }
    }

    /// The smooth part of a point charge's potential in a vacuum, at a squared distance.
    fn smooth(&self, squared: f64) -> f64 {
        let (r, shift) = (squared.sqrt(), self.kappa() / (2.0 * self.beta));
        if shift == 0.0 {
            return gaussian(self.beta, squared)[0];
        }
        let term = |sign: f64| match libm::erfc(shift + sign * self.beta * r) {
            0.0 => 0.0,
            tail => tail * (sign * self.kappa() * r).exp(),
        };
        (term(-1.0) - term(1.0)) / (2.0 * r)
    }

    pub fn smooth_series(&self) -> Series<f64> {
        Series::fit(self.reach * self.reach, 0.01 * (-self.depth * self.depth).exp(), |squared| {
            self.smooth(squared)
        })
    }

    /// The closed-form waves' potential and field in a vacuum.
    pub fn flat(&self, arm: Point) -> [f64; 4] {
        let open = (0..3).filter(|&k| !self.cell.periodic[k]);
        let across =
            open.fold([0.0; 3], |sum, k| add_scaled(sum, dot(arm, self.cell.axes[k]), self.cell.axes[k]));
        let (squared, beta) = (dot(across, across), self.beta);
        let t = beta * beta * squared;
        let (value, push) = match self.flat_axes() {
            2 => {
                let per_length = gaussian(beta, squared)[0];
                (-TAU * (squared * per_length + 0.5 * FRAC_2_SQRT_PI * (-t).exp() / beta), TAU * per_length)
            }
            1 => (
                -entire_exponential_integral(t),
                2.0 * beta * beta * if t == 0.0 { 1.0 } else { -(-t).exp_m1() / t },
            ),
            _ => (0.0, 0.0),
        };
        [value, push * across[0], push * across[1], push * across[2]].map(|part| part / self.cell.measure())
    }
}

/// Ein(t) = ∫₀ᵗ (1 − e^(−s))/s ds, by a series whose terms are all positive.
fn entire_exponential_integral(t: f64) -> f64 {
    if t > 34.0 {
        return t.ln() + EULER;
    }
    let (mut power, mut harmonic, mut sum) = (1.0, 0.0, 0.0);
    for n in (1..20 + (3.0 * t) as i32).map(f64::from) {
        (power, harmonic) = (power * t / n, harmonic + 1.0 / n);
        sum += power * harmonic;
    }
    sum * (-t).exp()
}

impl Ewald {
    /// Its potentials are those in a vacuum: divide them by the permittivity.
    pub fn new(split: Split) -> Result<Self> {
        if split.cost.is_infinite() {
            return Err(Error::failed("the Ewald sum would take millions of terms for each pair")
                .help("the screening is too weak, or the cell too small beside the open axes' extent"));
        }
        let (cell, beta, kappa) = (split.cell, split.beta, split.kappa());
        let volume = cell.measure() * split.periods.iter().product::<f64>();
        let weight = |squared: f64| {
            4.0 * PI / volume * (-(squared + kappa * kappa) / (4.0 * beta * beta)).exp()
                / (squared + kappa * kappa)
        };
        let basis: [Point; 3] = from_fn(|k| cell.duals[k].map(|part| TAU * part / split.periods[k]));
        let [a, b, c] =
            if split.wave_count() > 0.0 { split.highest_indices().map(|n| n as i32) } else { [0; 3] };
        let indices = (0..=a).flat_map(|i| (-b..=b).flat_map(move |j| (-c..=c).map(move |k| [i, j, k])));
        let waves = indices.filter(|&index| index > [0; 3]).filter_map(|index| {
            let vector = (0..3).fold([0.0; 3], |sum, k| add_scaled(sum, f64::from(index[k]), basis[k]));
            let is_flat = split.flat_axes() > 0 && (0..3).all(|k| !cell.periodic[k] || index[k] == 0);
            (!is_flat && dot(vector, vector) < split.longest_wave_squared()).then(|| Wave {
                index,
                vector,
                weight: 2.0 * weight(dot(vector, vector)),
            })
        });
        let constant = match split.flat_axes() {
            _ if kappa > 0.0 => weight(0.0),
            0 => -PI / (beta * beta * volume),
            1 => (EULER + 2.0 * (beta * cell.measure()).ln()) / cell.measure(),
            _ => 0.0,
        };
        Ok(Self { split, basis, waves: waves.collect(), constant })
    }

    /// One unit charge's potential and field, written plainly. `smooth` is [`Split::smooth_series`].
    pub fn pair(&self, smooth: &Series<f64>, arm: Point, among_atoms: bool) -> [f64; 4] {
        let Split { interaction, cell, reach, .. } = &self.split;
        let mut sums = self.split.flat(arm);
        let mut add = |value: f64, push: f64, along: Point| {
            sums = [
                sums[0] + value,
                sums[1] + push * along[0],
                sums[2] + push * along[1],
                sums[3] + push * along[2],
            ]
        };
        for image in cell.images(arm, *reach) {
            let (whole, part) =
                (interaction.shaped(dot(image, image), among_atoms), smooth.at_one(dot(image, image)));
            add(
                whole[0] * interaction.permittivity - part[0],
                whole[1] * interaction.permittivity - part[1],
                image,
            );
        }
        for wave in &self.waves {
            let (sine, cosine) = dot(wave.vector, arm).sin_cos();
            add(wave.weight * cosine, wave.weight * sine, wave.vector);
        }
        sums[0] += self.constant;
        sums.map(|sum| sum / interaction.permittivity)
    }
}

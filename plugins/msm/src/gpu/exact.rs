//! The sum over all pairs, or the Ewald sum; and forces from fields.

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::simd::Real;
use consort_sdk::{Buffer, Host, Result};

use super::slabs::Output;
use super::{compile, kernel_file, pair_prelude};
use crate::evaluation::Solver;
use crate::ewald::{Ewald, Split};
use crate::model::Model;
use crate::params::TargetSet;
use crate::series::{self, Series};

const BLOCK: usize = 128;

/// A launch takes a fraction of a second, so that progress shows and Ctrl-C is heard; but it has
/// enough targets to fill the GPU.
const PAIRS_PER_LAUNCH: f64 = 7e10;
const FEWEST_TARGETS: usize = 1 << 17;
/// Up to so many targets are quicker with a block for each.
const MOST_PROBES: usize = 1 << 12;

pub struct Exact {
    pub set: TargetSet,
    /// The most values of a map that the GPU may hold at once.
    pub room: usize,
}

/// The struct in `kernels/msm/exact.cu`: the cell's axes and duals, the reach, β, the measure, the constant, the series.
fn packed(ewald: Option<&Ewald>, smooth: &Series<f64>) -> [f64; 22 + series::PACKED] {
    let head =
        ewald.into_iter().flat_map(|Ewald { split: Split { cell, reach, beta, .. }, constant, .. }| {
            cell.axes.into_iter().chain(cell.duals).flatten().chain([
                *reach,
                *beta,
                cell.measure(),
                *constant,
            ])
        });
    let mut all = head.chain(smooth.packed());
    std::array::from_fn(|_| all.next().unwrap_or_default())
}

impl<T: Real> Solver<T> for Exact {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()> {
        let (count, sources, map) = (model.count(self.set), model.atoms.len() as u32, model.map());
        let direct = model.interaction.direct::<f64>(1.0, f64::INFINITY, self.set == TargetSet::Atoms);
        let split =
            Split::new(model.interaction, model.cell, model.bounds(self.set)?, model.atoms.len(), count, 0.0);
        let ewald = (!model.cell.is_open()).then(|| Ewald::new(split)).transpose()?;
        let smooth = ewald.as_ref().map_or_else(Series::empty, |_| split.smooth_series());
        let defines = super::periodic_axes(&model.cell)
            .define("SMOOTH_TERMS", smooth.terms)
            .define("FLAT_AXES", split.flat_axes());
        let module = compile::<T>(host, defines.append(&pair_prelude(&direct)), kernel_file!("exact.cu"))?;

        // For each wave: its vector and weight, then room for its structure factor.
        let waves: Vec<_> = ewald
            .iter()
            .flat_map(|ewald| &ewald.waves)
            .map(|wave| [wave.vector[0], wave.vector[1], wave.vector[2], wave.weight, 0.0, 0.0])
            .collect();
        let shifts: Vec<_> = model.cell.shifts(if ewald.is_some() { split.reach } else { 0.0 }).collect();
        let (mut waves, shifts) =
            (host.buffer_from("the waves", &waves)?, host.buffer_from("the images", &shifts)?);
        let lengths = [waves.len() as u32, shifts.len() as u32];
        let atoms = || [Arg::read(&model.atoms.buffer), Arg::read(&model.charges), Arg::value(&sources)];
        let arguments: Vec<_> =
            atoms().into_iter().chain([Arg::value(&lengths[0]), Arg::update(&mut waves)]).collect();
        module.kernel("structure_factors")?.launch(Launch::threads(32 * lengths[0] as usize), &arguments)?;

        let (name, per_block) = match self.set {
            TargetSet::Map => ("exact_map", BLOCK),
            _ if count <= MOST_PROBES && sources as usize >= 8 * BLOCK => ("exact_probes", 1),
            _ => ("exact_points", BLOCK),
        };
        let kernel = module.kernel(name)?;
        let pairs_each = if ewald.is_some() { 10.0 * split.cost / count as f64 } else { f64::from(sources) };
        let share = ((PAIRS_PER_LAUNCH / pairs_each) as usize)
            .max(FEWEST_TARGETS)
            .min(self.room)
            .next_multiple_of(BLOCK);
        let mut output =
            Output::new(host, values, (self.set == TargetSet::Map && count > self.room).then_some(share))?;
        let (direct, ewald, progress) =
            (direct.packed(), packed(ewald.as_ref(), &smooth), host.progress("msm: exact sum", count));
        for first in (0..count).step_by(share) {
            if first > 0 {
                host.synchronize()?;
                host.check_cancelled()?;
                progress.advance(share);
            }
            output.fill(first..count.min(first + share), |values, base| {
                let targets = if self.set == TargetSet::Map {
                    Arg::value(&map)
                } else {
                    Arg::read(&model.scattered(self.set).buffer)
                };
                let law = [
                    Arg::value(&direct),
                    Arg::value(&ewald),
                    Arg::read(&waves),
                    Arg::read(&shifts),
                    Arg::value(&lengths),
                ];
                let range = [first, count, base];
                let arguments: Vec<_> = atoms()
                    .into_iter()
                    .chain(law)
                    .chain([targets, Arg::value(&range), Arg::overwrite(values)])
                    .collect();
                kernel.launch(
                    Launch::blocks(share.min(count - first).div_ceil(per_block), BLOCK as u32),
                    &arguments,
                )
            })?;
        }
        Ok(())
    }
}

/// Each atom's energy and force, times `unit`, from its potential and field.
pub fn weigh<T: Real>(
    host: &Host,
    values: &Buffer<T>,
    charges: &Buffer<f64>,
    unit: f64,
    weighted: &mut Buffer<T>,
) -> Result<()> {
    let kernel = compile::<T>(host, Source::default(), kernel_file!("weigh.cu"))?.kernel("weigh")?;
    kernel.launch(
        Launch::threads(values.len()),
        &[
            Arg::read(values),
            Arg::read(charges),
            Arg::value(&charges.len()),
            Arg::value(&unit),
            Arg::overwrite(weighted),
        ],
    )
}

//! The sum over all pairs, and forces from fields.

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::simd::Real;
use consort_sdk::{Buffer, Host, Result};

use super::{compile, kernel_file};
use crate::evaluation::Solver;
use crate::kernel::CONTACT;
use crate::model::Model;
use crate::params::TargetSet;

const BLOCK: usize = 128;

/// A launch takes a fraction of a second, so that progress shows and Ctrl-C is heard; but it has
/// enough targets to fill the GPU.
const PAIRS_PER_LAUNCH: usize = 1 << 36;
const FEWEST_TARGETS: usize = 1 << 18;

pub struct Exact {
    set: TargetSet,
    kernel: Kernel,
}

impl Exact {
    pub fn new<T: Real>(host: &Host, set: TargetSet) -> Result<Self> {
        let module =
            compile::<T>(host, Source::default().define("CONTACT", CONTACT), kernel_file!("exact.cu"))?;
        Ok(Self {
            set,
            kernel: module.kernel(if set == TargetSet::Map { "exact_map" } else { "exact_points" })?,
        })
    }
}

impl<T: Real> Solver<T> for Exact {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()> {
        let (count, sources) = (model.count(self.set), model.atoms.len() as u32);
        let share = (PAIRS_PER_LAUNCH / model.atoms.len()).max(FEWEST_TARGETS).next_multiple_of(BLOCK);
        let progress = host.progress("msm: exact sum", count);
        for first in (0..count).step_by(share) {
            if first > 0 {
                host.synchronize()?;
                host.check_cancelled()?;
                progress.advance(share);
            }
            let targets = if self.set == TargetSet::Map {
                Arg::value(&model.map)
            } else {
                Arg::read(&model.scattered(self.set).buffer)
            };
            let (positions, charges) = (Arg::read(&model.atoms.buffer), Arg::read(&model.charges));
            let arguments = [
                positions,
                charges,
                Arg::value(&sources),
                targets,
                Arg::value(&first),
                Arg::value(&count),
                Arg::overwrite(values),
            ];
            self.kernel
                .launch(Launch::blocks(share.min(count - first).div_ceil(BLOCK), BLOCK as u32), &arguments)?;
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

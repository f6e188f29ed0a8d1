//! Places ions one by one, each on the allowed node where its energy is least.

use std::array::from_fn;

use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch};
use consort_sdk::{Buffer, Error, Grid, Host, Result};

use crate::evaluation::{Evaluation, Start};
use crate::geometry::{Point, add_scaled, cross, dot, length, unflatten};
use crate::gpu::{compile, kernel_file, pair_prelude};
use crate::model::{Model, Positions};
use crate::params::{IonArguments, IonTable, Species};
use crate::plan::Settings;

const CHUNK: usize = 1 << 13;

/// The least energy among some nodes, and where. It mirrors the struct in `kernels/msm/ions.cu`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, PartialOrd, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Best {
    energy: f64,
    node: u64,
}

impl Best {
    const NONE: Self = Self { energy: f64::INFINITY, node: u64::MAX };

    /// A barred node's NaN never wins, and a tie goes to the lower index.
    fn better(self, other: Self) -> Self {
        if other < self { other } else { self }
    }
}

/// The potential at each node, or NaN where no ion may go.
pub struct Sites {
    potential: Buffer<f64>,
    bests: Buffer<Best>,
}

/// Each species' count, with those left open set to cancel the net charge.
fn counts(host: &Host, species: &[Species], mut net: f64) -> Result<Vec<usize>> {
    net += species.iter().map(|own| own.charge * own.count.unwrap_or(0) as f64).sum::<f64>();
    let neutralises = species.iter().any(|own| own.count.is_none());
    let count = |(place, own): (usize, &Species)| {
        // A later species of the same sign can take what is left over.
        let leaves =
            species[place + 1..].iter().any(|later| later.count.is_none() && later.charge * own.charge > 0.0);
        let count = own.count.unwrap_or((-net / own.charge + if leaves { 1e-3 } else { 0.5 }) as usize);
        net += if own.count.is_none() { own.charge * count as f64 } else { 0.0 };
        count
    };
    if species.iter().any(|own| own.charge == 0.0) {
        return Err(Error::input("an ion's charge cannot be zero"));
    }
    let counts = species.iter().enumerate().map(count).collect();
    if neutralises && net.abs() > 0.01 {
        host.warn(&format!("msm: these ions cannot cancel the charge: {net:.3} e is left"));
    }
    Ok(counts)
}

impl Sites {
    pub fn new(host: &Host, potential: Buffer<f64>) -> Result<Self> {
        Ok(Self { bests: host.buffer("the best sites", potential.len().div_ceil(CHUNK))?, potential })
    }

    pub fn place(
        mut self,
        host: &Host,
        settings: &Settings,
        model: &mut Model,
        request: &IonArguments,
    ) -> Result<IonTable> {
        let counts = counts(host, &request.species, model.charges.read()?.iter().sum())?;
        let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
        self.bar_solute(host, model, request.solute_gap)?;
        let (mut table, mut last, mut images) = (IonTable::default(), None, None);
        let progress = host.progress("msm: placing ions", total);
        for species in request
            .species
            .iter()
            .zip(counts)
            .flat_map(|(species, count)| std::iter::repeat_n(species, count))
        {
            let periodic = last
                .filter(|_| !model.cell.is_open())
                .map(|ion| periodic_potential(host, settings, model, ion, &mut images))
                .transpose()?;
            let best = self.pass(host, model, last, periodic, request.ion_gap, species.charge)?;
            if best == Best::NONE {
                return Err(Error::input(format!("there is no room for ion {} of {total}: every node is too near the solute or another ion", table.x.len() + 1))
                    .help("enlarge the map, or lower `solute_gap` or `ion_gap`"));
            }
            let position = model.grid.position(unflatten(best.node as usize, model.grid.counts));
            [&mut table.x, &mut table.y, &mut table.z]
                .into_iter()
                .zip(position)
                .for_each(|(column, value)| column.push(value));
            table.name.push(species.name.clone());
            table.charge.push(species.charge);
            table.potential.push(best.energy / species.charge);
            last = Some((position, species.charge));
            progress.advance(1);
            host.check_cancelled()?;
        }
        Ok(table)
    }

    /// Bars the nodes within `gap` of an atom or one of its images. A task owns a plane.
    fn bar_solute(&mut self, host: &Host, model: &mut Model, gap: f64) -> Result<()> {
        let (grid, cell) = (&model.grid, model.cell);
        let volume = dot(grid.steps[0], cross(grid.steps[1], grid.steps[2]));
        let duals: [Point; 3] =
            from_fn(|k| cross(grid.steps[(k + 1) % 3], grid.steps[(k + 2) % 3]).map(|part| part / volume));
        let centre = grid.position(grid.counts.map(|count| count / 2));
        let reach =
            gap + (0..3).map(|k| 0.5 * (grid.counts[k] + 1) as f64 * length(grid.steps[k])).sum::<f64>();
        let images =
            model.atoms.read()?.iter().flat_map(|&atom| cell.images(add_scaled(atom, -1.0, centre), reach));
        let atoms: Vec<_> = images.map(|arm| add_scaled(centre, 1.0, arm)).collect();
        host.parallel_tracked(
            "msm: masking",
            self.potential.update()?.chunks_mut(grid.counts[1] * grid.counts[2]),
            |x, plane| {
                for &atom in &atoms {
                    let near = |k: usize| {
                        let (middle, half) =
                            (dot(duals[k], add_scaled(atom, -1.0, grid.origin)), gap * length(duals[k]));
                        (middle - half).max(0.0) as usize
                            ..((middle + half + 1.0).max(0.0) as usize).min(grid.counts[k])
                    };
                    for y in if near(0).contains(&x) { near(1) } else { 0..0 } {
                        let start = add_scaled(grid.position([x, y, 0]), -1.0, atom);
                        let arms = near(2).map(|z| (z, add_scaled(start, z as f64, grid.steps[2])));
                        arms.filter(|&(_, arm)| dot(arm, arm) < gap * gap)
                            .for_each(|(z, _)| plane[y * grid.counts[2] + z] = f64::NAN);
                    }
                }
            },
        )
    }

    /// In one pass: adds the last ion's potential, bars the nodes around it, and finds the best for the next.
    fn pass(
        &mut self,
        host: &Host,
        model: &Model,
        last: Option<(Point, f64)>,
        periodic: Option<Buffer<f64>>,
        gap: f64,
        charge: f64,
    ) -> Result<Best> {
        let (Grid { origin, steps, counts, .. }, count) = (&model.grid, self.potential.len());
        // An ion always takes its own node.
        let gap = gap.max(1e-6);
        if host.has_gpu() && model.cell.is_open() {
            let direct = model.interaction.direct::<f64>(1.0, f64::INFINITY, false);
            let kernel =
                compile::<f64>(host, pair_prelude(&direct).define("CHUNK", CHUNK), kernel_file!("ions.cu"))?
                    .kernel("best_sites")?;
            let ([x, y, z], last_charge) = last.unwrap_or_default();
            let (nodes, direct, ion) =
                ([*origin, steps[0], steps[1], steps[2]], direct.packed(), [x, y, z, last_charge]);
            let values = [
                Arg::value(&nodes),
                Arg::value(counts),
                Arg::value(&direct),
                Arg::value(&ion),
                Arg::value(&gap),
                Arg::value(&charge),
            ];
            let arguments: Vec<_> = values
                .into_iter()
                .chain([Arg::update(&mut self.potential), Arg::overwrite(&mut self.bests)])
                .collect();
            kernel.launch(Launch::blocks(count.div_ceil(CHUNK), 256), &arguments)?;
        } else {
            let (mut periodic, grid, cell, interaction) =
                (periodic, &model.grid, model.cell, model.interaction);
            let periodic = periodic.as_mut().map(Buffer::read).transpose()?;
            host.parallel_each(
                self.potential.update()?.chunks_mut(CHUNK).zip(self.bests.overwrite()?),
                |chunk, (potentials, best)| {
                    *best = Best::NONE;
                    for (node, potential) in
                        (chunk * CHUNK..).zip(potentials).filter(|(_, potential)| !potential.is_nan())
                    {
                        if let Some((ion, ion_charge)) = last {
                            let arm = add_scaled(grid.position(unflatten(node, *counts)), -1.0, ion);
                            *potential += match periodic {
                                None if dot(arm, arm) >= gap * gap => {
                                    ion_charge * interaction.shaped(dot(arm, arm), false)[0]
                                }
                                Some(own) if cell.images(arm, gap).next().is_none() => ion_charge * own[node],
                                _ => f64::NAN,
                            };
                        }
                        *best = best.better(Best { energy: charge * *potential, node: node as u64 });
                    }
                },
            );
        }
        Ok(self.bests.read()?.iter().copied().fold(Best::NONE, Best::better))
    }
}

/// The map of a unit charge and its images at the ion's place. `kept` holds the plan between ions.
fn periodic_potential(
    host: &Host,
    settings: &Settings,
    model: &Model,
    (ion, _): (Point, f64),
    kept: &mut Option<(Model, Evaluation)>,
) -> Result<Buffer<f64>> {
    let set = model.map_set();
    let (single, evaluation) = match kept {
        Some((single, evaluation)) => {
            single.atoms.replace(host, &ion)?;
            evaluation.is_current = false;
            evaluation.update(host, settings, single, set)?;
            (single, evaluation)
        }
        None => {
            let (atoms, charges) =
                (Positions::new(host, "an ion", &[ion])?, host.buffer_from("an ion", &[1.0])?);
            let mut single =
                Model { atoms, charges, points: None, nodes: None, grid: model.grid.clone(), ..*model };
            single.prepare(host, set)?;
            let covered = single.bounds(set)?;
            let evaluation = Evaluation::new(host, settings, &mut single, set, covered, Start::After(0))?;
            let (single, evaluation) = kept.insert((single, evaluation));
            (single, evaluation)
        }
    };
    evaluation.results.potentials(host, single.count(set))
}

//! The plugin's face: its fields and commands.

mod frames;

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::units::Unit;
use consort_sdk::{
    Buffer, Columns, Contents, Engine, Error, Grid, Host, Param, Result, Support, Value, View,
};

use self::frames::Frames;
use crate::average::{self, Average};
use crate::cell::Cell;
use crate::evaluation::{Evaluation, Proven, Saved, Start};
use crate::geometry::Bounds;
use crate::ions::Sites;
use crate::model::{Model, Positions};
use crate::params::*;
use crate::plan::{Plan, Settings};
use crate::{cpu, setup};

const XYZ: [&str; 3] = ["x", "y", "z"];
const SETS: [TargetSet; 4] = [TargetSet::Map, TargetSet::MapField, TargetSet::Atoms, TargetSet::Points];
const ENERGY_UNIT: &str = "kcal/mol";
const STATE_VERSION: i64 = 1;

pub struct Msm {
    host: Host,
    settings: Settings,
    /// By target set.
    evaluations: [Option<Evaluation>; 4],
    /// For each set, a plan that has been measured, and was dropped only for a new cell.
    proven: [Option<Proven>; 4],
    model: Model,
    cell_vectors: Buffer<f64>,
    average: Option<Average>,
    frames: Frames,
    /// The atoms' box, the cell and the map as they were first given.
    first: (Bounds, Cell, Grid),
}

impl Engine for Msm {
    type Params = MsmParams;

    fn manifest() -> EngineManifest {
        EngineManifest::new("msm", "Electrostatic potentials, fields and forces by multilevel summation")
            .with_gpu()
            .with_partitions()
            .field(Field::output("potential", "map", "e/A", "The potential on the map"))
            .field(Field::output("field", "map", "e/A^2", "The electric field on the map").components(&XYZ))
            .field(Field::output("mean", "average", "e/A", "The mean of the accumulated maps"))
            .field(Field::output("deviation", "average", "e/A", "Their standard deviation, as a population"))
            .field(Field::output("minimum", "average", "e/A", "Their minimum"))
            .field(Field::output("maximum", "average", "e/A", "Their maximum"))
            .field(
                Field::input(
                    "cell_vectors",
                    "cell",
                    "Å",
                    "The periodic cell, by rows; the map stretches with it",
                )
                .components(&XYZ),
            )
            .field(Field::input("position", "atoms", "Å", "Where the atoms are").components(&XYZ))
            .field(Field::input("charge", "atoms", "e", "Their charges").extensive())
            .field(Field::output(
                "atom_potential",
                "atoms",
                "e/A",
                "The potential of all the others at each atom",
            ))
            .field(
                Field::output("atom_field", "atoms", "e/A^2", "The electric field of all the others")
                    .components(&XYZ),
            )
            .field(
                Field::output("atom_energy", "atoms", ENERGY_UNIT, "Each atom's share of the energy, ½qφ")
                    .extensive(),
            )
            .field(
                Field::output("force", "atoms", "kcal/mol/Å", "The force on each atom")
                    .components(&XYZ)
                    .extensive(),
            )
            .field(
                Field::input("point_position", "points", "Å", "Where the probe points are").components(&XYZ),
            )
            .field(Field::output("point_potential", "points", "e/A", "The potential at the probe points"))
            .field(
                Field::output("point_field", "points", "e/A^2", "The electric field there").components(&XYZ),
            )
            .command(
                Command::new("accumulate", "Adds the present map to the average, and gives the frames in it")
                    .returns::<usize>(""),
            )
            .command(Command::new("reset_average", "Empties the average").quick())
            .command(
                Command::new("place_ions", "Puts each ion on the allowed node where its energy is least")
                    .takes::<IonArguments>()
                    .returns::<Columns<IonTable>>(""),
            )
            .command(Command::new("energy", "The total energy, ½Σqφ").returns::<f64>(ENERGY_UNIT))
            .command(
                Command::new("plan", "How a set of targets is summed, and its measured error")
                    .takes::<PlanArguments>()
                    .returns::<PlanReport>(""),
            )
            .command(
                Command::new("exact_at", "The exact sum at a few points, on the CPU")
                    .takes::<ExactArguments>()
                    .returns::<Columns<ExactTable>>(""),
            )
    }

    fn create(host: Host, params: MsmParams) -> Result<Self> {
        let Atoms { x, y, z, charge } = &params.atoms.0;
        if charge.is_empty() {
            return Err(Error::input("`atoms` has no rows").parameter("atoms"));
        } else if charge.iter().all(|&charge| charge == 0.0) {
            host.warn("every charge is zero, and so is the potential");
        }
        if (1..x.len()).any(|other| [x, y, z].iter().all(|column| column[other] == column[0])) {
            host.warn("another atom lies on the first: is the structure there twice?");
        }
        let atoms = Positions::new(&host, "the atoms", &interleave(x, y, z))?;
        let points = params
            .points
            .as_ref()
            .map(|Columns(Points { x, y, z })| Positions::new(&host, "the points", &interleave(x, y, z)));
        let points = points.transpose()?;
        if points.as_ref().is_some_and(|points| points.len() == 0) {
            return Err(Error::input("`points` has no rows").help("leave it out").parameter("points"));
        }
        let ((vectors, periodic), interaction) =
            (setup::cell_vectors(&params)?, setup::interaction(&params)?);
        let (cell, net) = (Cell::new(vectors, periodic)?, charge.iter().sum::<f64>());
        if !cell.is_open() && params.kappa == 0.0 && net.abs() > 1e-3 {
            let effect = if cell.periodic_axes() == 3 {
                "a uniform background cancels it"
            } else {
                "its potential grows without bound along the open axes"
            };
            host.warn(&format!("the periodic system has a net charge of {net:.3} e: {effect}"));
        } else if cell.is_open() && params.cell.is_some() {
            host.warn("`cell` has no effect without `periodic`");
        }
        let first = (atoms.bounds, cell, setup::grid(&params, atoms.bounds, &cell)?);
        let (charges, cell_vectors) =
            (host.buffer_from("the charges", charge)?, host.buffer_from("the cell", vectors.as_flattened())?);
        let model = Model { atoms, charges, points, interaction, cell, grid: first.2.clone(), nodes: None };
        let (evaluations, proven, average) = Default::default();
        Ok(Self {
            settings: Settings::new(&params)?,
            frames: Frames::among(host.join_ranks()?),
            host,
            evaluations,
            proven,
            model,
            cell_vectors,
            average,
            first,
        })
    }

    fn configure(&mut self, params: MsmParams) -> Result<()> {
        let (settings, interaction) = (Settings::new(&params)?, setup::interaction(&params)?);
        let grid = setup::grid(&params, self.first.0, &self.first.1)?;
        self.solve_waiting()?;
        if grid != self.first.2 && self.frame_count() > 0 {
            return Err(Error::input("the map cannot change while it has an average")
                .help("call reset_average() first"));
        }
        for set in SETS {
            if (settings, interaction) != (self.settings, self.model.interaction)
                || (grid != self.first.2 && set.is_on_grid())
            {
                (self.evaluations[set as usize], self.proven[set as usize]) = (None, None);
            }
        }
        if grid != self.first.2 {
            (self.model.grid, self.model.nodes) =
                (setup::carried(&grid, &self.first.1, &self.model.cell), None);
        }
        (self.settings, self.model.interaction, self.first.2) = (settings, interaction, grid);
        Ok(())
    }

    fn contents(&self) -> Contents {
        let Model { atoms, points, grid, cell, .. } = &self.model;
        let supports = [
            ("map", Some(Support::Grid(grid.clone()))),
            ("average", Some(Support::Grid(self.first.2.clone()))),
            ("cell", (!cell.is_open()).then(|| Support::index(&[("axis", 3)]))),
            ("atoms", Some(Support::points(atoms.len(), "position"))),
            ("points", points.as_ref().map(|points| Support::points(points.len(), "point_position"))),
        ];
        supports
            .into_iter()
            .filter_map(|(name, support)| Some((name, support?)))
            .fold(Contents::default(), |all, (name, support)| all.support(name, support))
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let [nx, ny, nz] = self.model.grid.counts;
        if let Some(field) = average::FIELDS.iter().position(|&own| own == name) {
            self.merge_frames()?;
            let empty = || Error::input("the average has no frames").help("call accumulate() for each");
            return self.average.as_mut().ok_or_else(empty)?.view(field, [nx, ny, nz]);
        }
        let set = match name {
            "position" => return Ok(self.model.atoms.view()),
            "charge" => return Ok(View::dense(&self.model.charges, &[self.model.charges.len()])),
            "cell_vectors" => return Ok(View::dense(&self.cell_vectors, &[3, 3])),
            "point_position" => return Ok(self.model.scattered(TargetSet::Points).view()),
            "potential" => self.model.map_set(),
            "field" => TargetSet::MapField,
            "point_potential" | "point_field" => TargetSet::Points,
            _ => TargetSet::Atoms,
        };
        let (host, count) = (self.host.clone(), self.model.count(set));
        let (Evaluation { results, .. }, model) = self.evaluate(set)?;
        match name {
            "potential" => Ok(results.view(0, &[nx, ny, nz])),
            "field" => Ok(results.view(count, &[nx, ny, nz, 3])),
            "atom_potential" | "point_potential" => Ok(results.view(0, &[count])),
            "atom_field" | "point_field" => Ok(results.view(count, &[count, 3])),
            "atom_energy" => results.weighted_view(&host, model, energy_unit()?, 0, &[count]),
            _ => results.weighted_view(&host, model, energy_unit()?, count, &[count, 3]),
        }
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        if name == "cell_vectors" {
            return self.absorb_cell();
        }
        let first_changed = if name == "point_position" { TargetSet::Points as usize } else { 0 };
        for evaluation in self.evaluations[first_changed..].iter_mut().flatten() {
            evaluation.is_current = false;
            evaluation.in_doubt |= name == "charge";
        }
        match (name, &mut self.model.points) {
            ("position", _) => self.model.atoms.refresh(&self.host),
            ("point_position", Some(points)) => points.refresh(&self.host),
            _ => {
                self.proven = Default::default();
                Ok(())
            }
        }
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        let (host, map) = (self.host.clone(), self.model.map_set());
        match name {
            "accumulate" => self.accumulate().map(|()| self.frame_count().into_value()),
            "reset_average" => {
                self.forget_frames();
                Ok(Value::Null)
            }
            "place_ions" => {
                let (request, settings) = (IonArguments::from_value(arguments)?, self.settings);
                let (evaluation, model) = self.evaluate(map)?;
                let sites = Sites::new(&host, evaluation.results.potentials(&host, model.count(map))?)?;
                Ok(sites.place(&host, &settings, model, &request)?.into_value())
            }
            "energy" => {
                let (evaluation, model) = self.evaluate(TargetSet::Atoms)?;
                Ok(Value::Float(evaluation.results.energy(model)? * energy_unit()?))
            }
            "plan" => {
                let set = Some(PlanArguments::from_value(arguments)?.targets)
                    .filter(|&set| set != TargetSet::Map)
                    .unwrap_or(map);
                self.evaluate(set)?;
                self.evaluations[set as usize].iter_mut().for_each(|evaluation| evaluation.in_doubt = true);
                Ok(report(self.evaluate(set)?.0).into_value())
            }
            _ => {
                let Points { x, y, z } = ExactArguments::from_value(arguments)?.points.0;
                let inputs =
                    crate::model::Inputs { among_atoms: false, ..self.model.inputs(TargetSet::Atoms)? };
                let samples = cpu::exact_at(&host, &inputs, &interleave(&x, &y, &z), 0.0)?;
                let [potential, field_x, field_y, field_z] =
                    [0, 1, 2, 3].map(|k| samples.iter().map(|sample| sample.values[k]).collect());
                Ok(ExactTable {
                    potential,
                    field_x,
                    field_y,
                    field_z,
                    nearest: samples.iter().map(|sample| sample.nearest).collect(),
                }
                .into_value())
            }
        }
    }

    fn save(&mut self) -> Result<Value> {
        self.merge_frames()?;
        let Model { atoms, charges, points, .. } = &mut self.model;
        let points = points
            .as_mut()
            .map(|points| points.buffer.read().map(Value::vector))
            .transpose()?
            .unwrap_or_default();
        let (position, charge) = (Value::vector(atoms.buffer.read()?), Value::vector(charges.read()?));
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", position),
            ("charge", charge),
            ("point_position", points),
            ("cell", Value::vector(self.cell_vectors.read()?)),
            ("plans", self.evaluations.each_ref().map(|own| own.as_ref().map(Evaluation::save)).into_value()),
            ("proven", self.proven.into_value()),
            ("average", self.average.as_mut().map(Average::save).transpose()?.unwrap_or_default()),
        ]))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != STATE_VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let (position, charge): (Vec<f64>, Vec<f64>) = (state.extract("position")?, state.extract("charge")?);
        let (points, model): (Option<Vec<f64>>, _) = (state.extract("point_position")?, &mut self.model);
        let own = (
            model.atoms.buffer.len(),
            model.charges.len(),
            model.points.as_ref().map(|points| points.buffer.len()),
        );
        if (position.len(), charge.len(), points.as_ref().map(Vec::len)) != own {
            return Err(Error::input("the state is for other numbers of atoms or points"));
        }
        let cell: [f64; 9] = state.extract("cell")?;
        let average = state.get("average").filter(|&saved| *saved != Value::Null).cloned();
        let average =
            average.map(|saved| Average::load(&self.host, model.count(TargetSet::Map), saved)).transpose()?;
        self.forget_frames();
        self.average = average;
        let model = &mut self.model;
        (self.evaluations, self.proven) = Default::default();
        self.cell_vectors.overwrite()?.copy_from_slice(&cell);
        model.charges.overwrite()?.copy_from_slice(&charge);
        model.points.iter_mut().zip(&points).try_for_each(|(own, saved)| own.replace(&self.host, saved))?;
        model.atoms.replace(&self.host, &position)?;
        self.absorb_cell()?;
        self.proven = state.extract("proven")?;
        for (set, saved) in SETS.into_iter().zip(state.extract::<[Option<Saved>; 4]>("plans")?) {
            let load = |saved| Evaluation::load(&self.host, &self.settings, &mut self.model, set, saved);
            self.evaluations[set as usize] = saved.map(load).transpose()?;
        }
        Ok(())
    }

    fn memory(&mut self) -> Result<u64> {
        let mut bytes = 32.0 * self.model.atoms.len() as f64;
        for set in [self.model.map_set(), TargetSet::Atoms]
            .into_iter()
            .chain(self.model.points.as_ref().map(|_| TargetSet::Points))
        {
            bytes += Plan::new(&self.host, &self.settings, &self.model, set, self.model.bounds(set)?, 0)?
                .bytes(&self.model, set);
        }
        Ok(bytes as u64)
    }
}

impl Msm {
    /// Takes note of new cell vectors. A cell that is refused is put back as it was.
    fn absorb_cell(&mut self) -> Result<()> {
        let (vectors, old) = (self.cell_vectors.update()?, self.model.cell);
        let cell =
            Cell::new(std::array::from_fn(|row| std::array::from_fn(|k| vectors[3 * row + k])), old.periodic);
        let cell = cell.inspect_err(|_| vectors.copy_from_slice(old.axes.as_flattened()))?;
        if cell != old {
            if self.evaluations[self.model.map_set() as usize].is_some() {
                self.solve_waiting()?;
            }
            // Every table depends on the cell, but a frame's small change does not alter the error.
            let slight = (0..3).all(|k| (cell.width(k) / old.width(k) - 1.0).abs() < 0.05);
            for (evaluation, proven) in self.evaluations.iter_mut().zip(&mut self.proven) {
                *proven =
                    evaluation.take().map_or(*proven, |evaluation| evaluation.proven()).filter(|_| slight);
            }
            self.model.grid = setup::carried(&self.first.2, &self.first.1, &cell);
            (self.model.cell, self.model.nodes) = (cell, None);
        }
        Ok(())
    }

    /// Brings one set of targets up to date.
    fn evaluate(&mut self, set: TargetSet) -> Result<(&mut Evaluation, &mut Model)> {
        if set.is_on_grid() {
            self.solve_waiting()?;
        }
        self.model.prepare(&self.host, set)?;
        let (slot, mut covered) = (&mut self.evaluations[set as usize], self.model.bounds(set)?);
        if slot.take_if(|evaluation| !evaluation.covers(&covered)).is_some() {
            // What has moved once will move again.
            covered = covered.grown(2.0 + 0.02 * covered.longest_side());
        }
        let holds = slot
            .as_mut()
            .map(|evaluation| evaluation.update(&self.host, &self.settings, &mut self.model, set))
            .transpose()?;
        let start = match (slot.take_if(|_| holds == Some(false)), self.proven[set as usize].take()) {
            (Some(failed), _) => Start::After(failed.misses + 1),
            (None, proven) => proven.map_or(Start::After(0), Start::Proven),
        };
        let evaluation = match slot {
            Some(evaluation) => evaluation,
            None => slot.insert(Evaluation::new(
                &self.host,
                &self.settings,
                &mut self.model,
                set,
                covered,
                start,
            )?),
        };
        Ok((evaluation, &mut self.model))
    }
}

/// One e²/Å in the unit of energies.
fn energy_unit() -> Result<f64> {
    Ok(Unit::parse("e^2/A")?.factor_to(&Unit::parse(ENERGY_UNIT)?)?)
}

fn report(Evaluation { plan, error, misses, .. }: &Evaluation) -> PlanReport {
    let hierarchy = plan.hierarchy.as_ref();
    let levels = hierarchy.map(|hierarchy| {
        let [nx, ny, nz] = [0, 1, 2].map(|k| hierarchy.levels.iter().map(|level| level.shape()[k]).collect());
        let spacing =
            (0..hierarchy.levels.len()).map(|level| hierarchy.spacing * f64::from(1 << level)).collect();
        Columns(LevelTable { spacing, nx, ny, nz })
    });
    PlanReport {
        method: if hierarchy.is_some() { Method::Multilevel } else { Method::Exact },
        precision: if plan.double { Precision::F64 } else { Precision::F32 },
        error: *error,
        misses: *misses,
        order: hierarchy.map(|hierarchy| hierarchy.scheme.order),
        cutoff: hierarchy.map(|hierarchy| hierarchy.cutoff),
        levels,
    }
}

//! The plugin's face: its fields and commands.

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::units::Unit;
use consort_sdk::{Array, Columns, Contents, Engine, Error, Grid, Host, Param, Result, Support, Value, View};

use crate::cpu;
use crate::evaluation::Evaluation;
use crate::geometry::Bounds;
use crate::model::{Model, Positions, map_shape};
use crate::params::*;
use crate::plan::{Plan, Settings};

const XYZ: [&str; 3] = ["x", "y", "z"];
const ENERGY_UNIT: &str = "kcal/mol";
const STATE_VERSION: i64 = 1;

pub struct Msm {
    host: Host,
    settings: Settings,
    /// By target set.
    evaluations: [Option<Evaluation>; 3],
    model: Model,
    /// Where the atoms started, which is what an automatic map covers.
    first_bounds: Bounds,
}

impl Engine for Msm {
    type Params = MsmParams;

    fn manifest() -> EngineManifest {
        EngineManifest::new("msm", "Electrostatic potentials, fields and forces by multilevel summation")
            .with_gpu()
            .field(Field::output("potential", "map", "e/A", "The potential on the map"))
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
        let (first_bounds, charges) = (atoms.bounds, host.buffer_from("the charges", charge)?);
        let model = Model { atoms, charges, points, map: map_shape(&params, first_bounds)? };
        Ok(Self {
            settings: Settings::new(&params)?,
            host,
            evaluations: Default::default(),
            model,
            first_bounds,
        })
    }

    fn configure(&mut self, params: MsmParams) -> Result<()> {
        let (settings, map) = (Settings::new(&params)?, map_shape(&params, self.first_bounds)?);
        if settings != self.settings {
            self.evaluations = Default::default();
        } else if map != self.model.map {
            self.evaluations[TargetSet::Map as usize] = None;
        }
        (self.settings, self.model.map) = (settings, map);
        Ok(())
    }

    fn contents(&self) -> Contents {
        let Model { atoms, points, map, .. } = &self.model;
        let contents = Contents::default()
            .support("map", Support::Grid(Grid::regular(map.origin, map.spacing, map.shape(), "Å")))
            .support("atoms", Support::points(atoms.len(), "position"));
        points.iter().fold(contents, |contents, points| {
            contents.support("points", Support::points(points.len(), "point_position"))
        })
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let set = match name {
            "position" => return Ok(self.model.atoms.view()),
            "charge" => return Ok(View::dense(&self.model.charges, &[self.model.charges.len()])),
            "point_position" => return Ok(self.model.scattered(TargetSet::Points).view()),
            "potential" => TargetSet::Map,
            "point_potential" | "point_field" => TargetSet::Points,
            _ => TargetSet::Atoms,
        };
        let (host, count) = (self.host.clone(), self.model.count(set));
        let (Evaluation { results, .. }, model) = self.evaluate(set)?;
        match name {
            "potential" => Ok(results.view(0, &model.map.shape())),
            "atom_potential" | "point_potential" => Ok(results.view(0, &[count])),
            "atom_field" | "point_field" => Ok(results.view(count, &[count, 3])),
            "atom_energy" => results.weighted_view(&host, model, energy_unit()?, 0, &[count]),
            _ => results.weighted_view(&host, model, energy_unit()?, count, &[count, 3]),
        }
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let first_changed = if name == "point_position" { TargetSet::Points as usize } else { 0 };
        for evaluation in self.evaluations[first_changed..].iter_mut().flatten() {
            evaluation.is_current = false;
            evaluation.in_doubt |= name == "charge";
        }
        match (name, &mut self.model.points) {
            ("position", _) => self.model.atoms.refresh(&self.host),
            ("point_position", Some(points)) => points.refresh(&self.host),
            _ => Ok(()),
        }
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        match name {
            "energy" => {
                let (evaluation, model) = self.evaluate(TargetSet::Atoms)?;
                Ok(Value::Float(evaluation.results.energy(model)? * energy_unit()?))
            }
            "plan" => {
                let set = PlanArguments::from_value(arguments)?.targets;
                self.evaluations[set as usize].iter_mut().for_each(|evaluation| evaluation.in_doubt = true);
                Ok(report(self.evaluate(set)?.0).into_value())
            }
            _ => {
                let Points { x, y, z } = ExactArguments::from_value(arguments)?.points.0;
                let samples = cpu::exact_at(
                    &self.host,
                    &self.model.inputs(TargetSet::Atoms)?,
                    &interleave(&x, &y, &z),
                )?;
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
        let Model { atoms, charges, points, .. } = &mut self.model;
        let flat = |values: &[f64]| Value::Array(Array::new(values, &[values.len()]));
        let points =
            points.as_mut().map(|points| points.buffer.read().map(flat)).transpose()?.unwrap_or_default();
        let (position, charge) = (flat(atoms.buffer.read()?), flat(charges.read()?));
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", position),
            ("charge", charge),
            ("point_position", points),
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
        self.evaluations = Default::default();
        model.charges.overwrite()?.copy_from_slice(&charge);
        model.points.iter_mut().zip(&points).try_for_each(|(own, saved)| own.replace(&self.host, saved))?;
        model.atoms.replace(&self.host, &position)
    }

    fn memory(&mut self) -> Result<u64> {
        let mut bytes = 32.0 * self.model.atoms.len() as f64;
        for set in [TargetSet::Map, TargetSet::Atoms]
            .into_iter()
            .chain(self.model.points.as_ref().map(|_| TargetSet::Points))
        {
            bytes += Plan::new(&self.settings, &self.model, set, self.model.bounds(set)?, 0)?
                .bytes(&self.model, set);
        }
        Ok(bytes as u64)
    }
}

impl Msm {
    /// Brings one set of targets up to date.
    fn evaluate(&mut self, set: TargetSet) -> Result<(&mut Evaluation, &mut Model)> {
        if set == TargetSet::Points && self.model.points.is_none() {
            return Err(Error::input("there are no probe points").help("give the parameter `points`"));
        }
        let (slot, mut covered) = (&mut self.evaluations[set as usize], self.model.bounds(set)?);
        if slot.take_if(|evaluation| !evaluation.covers(&covered)).is_some() {
            // What has moved once will move again.
            covered = covered.grown(2.0 + 0.02 * covered.longest_side());
        }
        let holds = slot
            .as_mut()
            .map(|evaluation| evaluation.update(&self.host, &self.settings, &mut self.model, set))
            .transpose()?;
        let misses = slot.take_if(|_| holds == Some(false)).map_or(0, |failed| failed.misses + 1);
        let evaluation = match slot {
            Some(evaluation) => evaluation,
            None => slot.insert(Evaluation::new(
                &self.host,
                &self.settings,
                &mut self.model,
                set,
                covered,
                misses,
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

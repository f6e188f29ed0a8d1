//! The engine's face: its fields and commands.

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::{
    Array, Buffer, Columns, Contents, Engine, Error, Host, Param, Result, Support, Value, View,
};

use super::advice;
use super::model::Model;
use super::params::{DftParams, Energies, History, OrbitalTable, Step, Summary};
use super::scf::Scf;
use crate::analytic::Embedding;
use crate::cell::Cell;
use crate::grid::{Settings, atom_fields, misfit};
use crate::kernels::fill;
use crate::potentials::Boundary;

const STATE_VERSION: i64 = 1;

pub struct Dft {
    scf: Scf,
    /// That which the grids were made for.
    first_cell: Cell,
    position: Buffer<f64>,
    force: Buffer<f64>,
}

impl Dft {
    fn restart(&mut self) {
        self.scf.restart();
        self.scf.is_stepped = false;
    }

    fn stress(&mut self) -> Result<Value> {
        let model = &self.scf.model;
        if model.boundary == Boundary::Isolated || !model.embedding.is_empty() {
            return Err(Error::input("only a periodic system without `charges` has a stress"));
        }
        let (volume, strain) = (model.grid.system.settings.cell.volume, self.scf.gradients()?.strain);
        let stress = (0..9)
            .map(|index| -(strain[index / 3][index % 3] + strain[index % 3][index / 3]) / (2.0 * volume));
        Ok(Value::Array(Array::new(&Vec::from_iter(stress), &[3, 3])))
    }
}

impl Engine for Dft {
    type Params = DftParams;

    fn manifest() -> EngineManifest {
        let (command, [position, force]) = (Command::new, atom_fields());
        let mut manifest = EngineManifest::new(
            "dft",
            "Kohn–Sham DFT at Γ with Gaussians, plane waves and GTH pseudopotentials",
        )
        .with_gpu()
        .field(position)
        .field(force)
        .field(Field::input(
            "external_potential",
            "grid",
            "Ha",
            "An electron's energy in an outside field, which the cores feel too",
        ))
        .field(Field::output("density", "grid", "1/bohr^3", "The valence electrons' density"))
        .field(Field::output(
            "hartree_potential",
            "grid",
            "Ha",
            "An electron's energy in the field of the electrons and the cores",
        ))
        .field(Field::output("xc_potential", "grid", "Ha", "The exchange-correlation potential"))
        .field(Field::state("density_matrix", "matrix", "", "P, of both spins. Writing it is a step"))
        .field(Field::state(
            "kohn_sham_matrix",
            "matrix",
            "Ha",
            "What diagonalise() takes. Writing it is a step",
        ))
        .field(Field::output("overlap_matrix", "matrix", "", "S, summed over the images"))
        .field(Field::output(
            "core_matrix",
            "matrix",
            "Ha",
            "The kinetic energy and the pseudopotentials' short-range parts",
        ))
        .command(command("solve", "Iterates until the SCF has converged, or fails").returns::<Step>(""))
        .command(command("energy", "The converged energy").returns::<f64>("Ha"))
        .command(
            command("stress", "The converged stress, positive in compression").returns::<Array>("Ha/bohr^3"),
        )
        .command(command("energies", "The energy's terms").returns::<Energies>(""))
        .command(
            command("orbitals", "The Kohn–Sham matrix's eigenvalues").returns::<Columns<OrbitalTable>>(""),
        )
        .command(command("guess", "A step: starts anew from the free atoms' density matrix"))
        .command(command("build", "A step: makes the density matrix's Kohn–Sham matrix").returns::<Step>(""))
        .command(command(
            "extrapolate",
            "A step: replaces that matrix by the best mean of the last ten (DIIS)",
        ))
        .command(command(
            "diagonalise",
            "A step: fills that matrix's lowest orbitals, which makes a new density matrix",
        ))
        .command(
            command("history", "The iterations since the inputs last changed")
                .returns::<Columns<History>>("")
                .quick(),
        )
        .command(command("summary", "The sizes of the problem").returns::<Summary>("").quick());
        manifest.fields.extend(Embedding::fields());
        manifest
    }

    fn create(host: Host, params: DftParams) -> Result<Self> {
        let model = Model::new(&host, &params)?;
        Ok(Self {
            position: host.buffer_from("the positions", model.grid.places.as_flattened())?,
            force: host.buffer("the forces", 0)?,
            first_cell: model.grid.system.settings.cell,
            scf: Scf::new(model, params.controls())?,
        })
    }

    fn configure(&mut self, params: DftParams) -> Result<()> {
        let (settings, model) = (Settings::new(&params.grid(), None)?, &mut self.scf.model);
        if settings != model.grid.system.settings {
            let advise =
                |model: &Model| advice::stretched(&self.first_cell, &model.grid.system.settings.cell);
            let was_fine = advise(model).is_none();
            model.change(settings, model.grid.places.clone())?;
            advise(model).filter(|_| was_fine).inspect(|warning| model.algebra.host.warn(warning));
            self.restart();
        }
        self.scf.controls = params.controls();
        Ok(())
    }

    fn contents(&self) -> Contents {
        let Model { grid, embedding, .. } = &self.scf.model;
        let (system, size) = (&grid.system, grid.system.functions());
        let contents = Contents::default()
            .support("atoms", Support::points(grid.places.len(), "position"))
            .support("matrix", Support::index(&[("row", size), ("column", size)]))
            .support("grid", Support::Grid(system.shapes[0].grid(&system.settings.cell)));
        embedding.contents(contents)
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let scf = &mut self.scf;
        let (mesh, atoms, matrix) =
            (scf.model.grid.system.mesh(), scf.model.grid.places.len(), [scf.model.size(); 2]);
        if let Some(view) = scf.model.embedding.view(name) {
            return Ok(view);
        }
        match name {
            "position" => return Ok(View::dense(&self.position, &[atoms, 3])),
            "force" => return scf.gradients()?.forces(0..atoms, &mut self.force),
            "charge_force" => return scf.gradients().and_then(|own| scf.model.embedding.forces(&own)),
            "overlap_matrix" => {
                return Ok(View::dense(&scf.model.geometry()?.1.matrices.overlap.values, &matrix));
            }
            "core_matrix" => return Ok(View::dense(&scf.model.geometry()?.1.matrices.core.values, &matrix)),
            "external_potential" => {
                scf.model.external.make_room("the external potential", mesh.points())?;
                return Ok(View::dense(&scf.model.external, &mesh.counts));
            }
            // A script that is about to write one of these must not wait for a solution.
            "density_matrix" => {
                return scf.start().and_then(|()| Ok(View::dense(scf.model.density_matrix()?, &matrix)));
            }
            "kohn_sham_matrix" => return Ok(View::dense(&scf.replaceable()?.values, &matrix)),
            _ if scf.is_stepped => scf.build()?,
            _ => scf.solve()?,
        };
        Ok(match name {
            "density" => View::dense(scf.model.grid.combine()?, &mesh.counts),
            "hartree_potential" => View::dense(&scf.model.hartree.potential, &mesh.counts),
            _ => View::dense(&scf.model.xc.potential, &mesh.counts),
        })
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let model = &mut self.scf.model;
        match name {
            "density_matrix" => {
                self.scf.density_written();
                return Ok(());
            }
            "kohn_sham_matrix" => {
                self.scf.matrix_written();
                return Ok(());
            }
            "position" => {
                let written = self.position.update()?;
                let moved = model.change(model.grid.system.settings.clone(), written.as_chunks().0.to_vec());
                moved.inspect_err(|_| written.copy_from_slice(model.grid.places.as_flattened()))?;
            }
            "external_potential" => {}
            _ => {
                model.embedding.absorb()?;
                model.outdate();
            }
        }
        self.restart();
        Ok(())
    }

    fn command(&mut self, name: &str, _: Value) -> Result<Value> {
        let scf = &mut self.scf;
        match name {
            "history" => return Ok(Columns(scf.history.clone()).into_value()),
            "summary" => {
                let (functions, electrons, counts) =
                    (scf.model.size(), scf.model.electrons, scf.model.grid.system.mesh().counts);
                return Ok(Summary { functions, electrons, counts }.into_value());
            }
            "guess" | "build" | "extrapolate" | "diagonalise" => scf.is_stepped = true,
            "energies" | "orbitals" if scf.is_stepped => {}
            "stress" => return self.stress(),
            _ => _ = scf.solve()?,
        }
        match name {
            "guess" => scf.guess().map(|()| Value::Null),
            "extrapolate" => scf.extrapolate().map(|()| Value::Null),
            "diagonalise" => scf.diagonalise().map(|()| Value::Null),
            "energy" => Ok(Value::Float(scf.build()?.energies.total)),
            "energies" => Ok(scf.build()?.energies.into_value()),
            "orbitals" => Ok(Columns(scf.orbitals()?).into_value()),
            _ => Ok(scf.step()?.into_value()),
        }
    }

    fn save(&mut self) -> Result<Value> {
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", Value::vector(self.scf.model.grid.places.as_flattened())),
            ("external_potential", Value::vector(self.scf.model.external.read()?)),
            ("charges", self.scf.model.embedding.save()?),
            ("scf", self.scf.save()?),
        ]))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != STATE_VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let (places, external): (Vec<f64>, Vec<f64>) =
            (state.extract("position")?, state.extract("external_potential")?);
        let model = &mut self.scf.model;
        if places.len() != 3 * model.grid.places.len()
            || ![0, model.grid.system.mesh().points()].contains(&external.len())
        {
            return Err(misfit());
        }
        model.change(model.grid.system.settings.clone(), places.as_chunks().0.to_vec())?;
        fill(&mut self.position, "the positions", &places)?;
        model.external = model.algebra.host.buffer_from("the external potential", &external)?;
        let loaded = model.embedding.load(state.take("charges"));
        self.restart();
        loaded.and_then(|()| self.scf.load(state.take("scf")))
    }

    fn memory(&mut self) -> Result<u64> {
        // The DIIS holds twenty whole matrices, and the rest about twelve.
        let model = &self.scf.model;
        let grids = if model.boundary == Boundary::Isolated { 45 } else { 17 };
        Ok(model.grid.bytes()
            + 8 * (32 * model.size().pow(2) + grids * model.grid.system.mesh().points()) as u64)
    }
}

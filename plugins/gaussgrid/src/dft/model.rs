//! From a density matrix to its energy, its Kohn–Sham matrix, and the energy's gradients.

use std::array::from_fn;

use consort_sdk::linear::Matrix;
use consort_sdk::{Buffer, Error, Given, Host, Result};

use super::advice;
use super::cores::{Cores, check_apart};
use super::dense::{Algebra, Dense};
use super::one_electron::{self, OneElectron};
use super::params::{DftParams, Energies};
use super::pseudo::Pseudo;
use crate::analytic::{Embedding, Gradients};
use crate::cell::Vector;
use crate::files::{basis, gth};
use crate::grid::{Settings, State, System, Which, name_for};
use crate::potentials::{Boundary, Functional, Hartree, Xc};

/// All that follows from where the atoms and the charges are.
pub struct Geometry {
    pub matrices: OneElectron,
    /// Orthonormal rows that span the basis.
    pub orthonormal: Dense,
    core_density: Buffer<f64>,
    /// The cores' energies with each other and among the charges, and the gradients of those.
    energies: Energies,
    gradients: Gradients,
}

pub struct Model {
    pub algebra: Algebra,
    pub grid: State,
    pub pseudos: Vec<Pseudo>,
    pub electrons: usize,
    functional: Functional,
    pub boundary: Boundary,
    pub embedding: Embedding,
    geometry: Option<Geometry>,
    pub hartree: Hartree,
    pub xc: Xc,
    /// Empty until a script uses it.
    pub external: Buffer<f64>,
    has_warned: bool,
    /// That of the electrons and the cores.
    charge: Buffer<f64>,
}

/// A macro, so that the grid's matrices can be borrowed beside it.
macro_rules! cores {
    ($model:expr) => {
        Cores { pseudos: &$model.pseudos, kind_of: &$model.grid.system.kind_of, places: &$model.grid.places }
    };
}

fn pseudos(host: &Host, params: &DftParams, system: &System) -> Result<Vec<Pseudo>> {
    let (path, mut pseudos) = (&params.potential_file, Vec::new());
    let (text, bases) = (host.read_text(path)?, host.read_text(&params.basis_file)?);
    for (element, &kind) in params.atoms.0.element.iter().zip(&system.kind_of) {
        if kind == pseudos.len() {
            let name = match (&params.potential, params.functional) {
                (Given::Nothing, Functional::Pade) => Ok("GTH-PADE"),
                (Given::Nothing, Functional::Pbe) => Ok("GTH-PBE"),
                (names, _) => name_for("potential", names, element),
            };
            let found = name.and_then(|name| gth::read(&path.0, &text, element, name));
            pseudos.push(Pseudo::new(found.map_err(|error| error.parameter("potential"))?));
            let (name, charge) = (name_for("basis", &params.basis, element)?, pseudos[kind].charge);
            if let Some(valence) = basis::valence(&params.basis_file.0, &bases, element, name)
                .filter(|&own| own as f64 != charge)
            {
                host.warn(&format!("{element}'s basis {name} was made for {valence} valence electrons, but its potential has {charge}. Name both with the same -q"));
            }
        }
    }
    Ok(pseudos)
}

fn electrons(valence: f64, net_charge: f64, functions: usize) -> Result<usize> {
    let count = (valence - net_charge).round();
    if (valence - net_charge - count).abs() > 1e-6 || count < 1.0 {
        return Err(Error::input(format!(
            "a `net_charge` of {net_charge} e leaves {} of {valence} valence electrons",
            valence - net_charge
        ))
        .help("it must be whole, and leave some")
        .parameter("net_charge"));
    } else if count % 2.0 == 1.0 {
        return Err(Error::input(format!(
            "the number of valence electrons, {count}, is odd, and only closed shells are supported"
        ))
        .help("see that no atom is missing, or give an ion its `net_charge`"));
    } else if count > 2.0 * functions as f64 {
        return Err(Error::input(format!("the basis's {functions} functions cannot hold {count} electrons"))
            .parameter("basis"));
    }
    Ok(count as usize)
}

impl Model {
    pub fn new(host: &Host, params: &DftParams) -> Result<Self> {
        let (system, places) = System::new(host, &params.grid())?;
        let pseudos = pseudos(host, params, &system)?;
        check_apart(&system.settings.cell, &places).map_err(|error| error.parameter("atoms"))?;
        let valence = system.kind_of.iter().map(|&kind| pseudos[kind].charge).sum();
        let (electrons, mut hartree) =
            (electrons(valence, params.net_charge, system.functions())?, Hartree::new(host)?);
        if params.boundary == Boundary::Isolated {
            hartree.cuts(&system.mesh(), &places)?;
        }
        system.coarseness().inspect(|warning| host.warn(warning));
        Ok(Self {
            algebra: Algebra::new(host)?,
            grid: State::new(host, system, places, None)?,
            pseudos,
            electrons,
            functional: params.functional,
            boundary: params.boundary,
            geometry: None,
            has_warned: false,
            hartree,
            xc: Xc::new(host)?,
            external: host.buffer("grids", 0)?,
            charge: host.buffer("grids", 0)?,
            embedding: Embedding::new(
                host,
                params.charges.as_ref().map(|table| &table.0),
                params.atoms.0.x.len(),
            )?,
        })
    }

    /// Warns once if the external potential does not suit the density.
    pub fn check_external(&mut self) -> Result<()> {
        if !self.external.is_empty() && !self.has_warned {
            let warning = advice::stepped(
                &self.grid.system.mesh(),
                self.external.read()?,
                self.grid.combine()?.read()?,
            );
            self.has_warned = warning.inspect(|warning| self.algebra.host.warn(warning)).is_some();
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.grid.system.functions()
    }

    /// Takes a new cell and new places, or leaves all as it was. They may change one after the other, so whether they
    /// fit together is asked when they are used.
    pub fn change(&mut self, settings: Settings, places: Vec<Vector>) -> Result<()> {
        self.grid.change(settings, places)?;
        self.outdate();
        Ok(())
    }

    /// Takes note that the atoms or the charges have changed.
    pub fn outdate(&mut self) {
        self.geometry = None;
    }

    /// Brings the geometry up to date, and lends it with what works on it.
    pub fn geometry(&mut self) -> Result<(&mut Algebra, &mut Geometry)> {
        let geometry = self.geometry.take().map_or_else(|| self.find_geometry(), Ok)?;
        Ok((&mut self.algebra, self.geometry.insert(geometry)))
    }

    fn find_geometry(&mut self) -> Result<Geometry> {
        check_apart(&self.grid.system.settings.cell, &self.grid.places)?;
        self.embedding.check_alone(&self.algebra.host, &self.grid.pairs)?;
        let (cores, mesh) = (cores!(self), self.grid.system.mesh());
        let mut gradients = Gradients::new(cores.places.len() + self.embedding.charges.len());
        let energies = Energies {
            core_self: -cores.self_energy(),
            core_overlap: cores.overlap_energy(&mesh.cell, &mut gradients)?,
            external: cores.embedding_energy(&self.embedding, &mut gradients)?,
            ..Energies::default()
        };
        let mut core_density = self.algebra.host.buffer("the cores' density", mesh.points())?;
        cores.collocate(&mesh, core_density.overwrite()?);
        let mut matrices = OneElectron::new(&self.algebra, self.grid.blocks(), cores, &self.embedding)?;
        let overlap = self.algebra.sum(vec![(1.0, &mut matrices.overlap)])?;
        let orthonormal = self.algebra.orthonormal(overlap)?;
        if 2 * orthonormal.rows < self.electrons {
            let (rank, electrons) = (orthonormal.rows, self.electrons);
            return Err(Error::input(format!(
                "only {rank} of the basis's functions are independent, too few for {electrons} electrons"
            )));
        }
        Ok(Geometry { matrices, orthonormal, core_density, energies, gradients })
    }

    /// The whole density matrix, to read or to write.
    pub fn density_matrix(&mut self) -> Result<&mut Buffer<f64>> {
        self.grid.matrix(Which::Density, true)
    }

    /// Sets the density matrix to `occupation` times the sum of the outer products of some rows.
    pub fn fill(&mut self, rows: &Dense, occupation: f64) -> Result<()> {
        let (size, whole) = (self.size(), &mut self.grid.density.whole);
        whole.make_room("the density matrix", size * size)?;
        self.algebra.multiply_add(occupation, rows.transpose(), rows.all(), 0.0, whole)?;
        self.grid.density_changed(true);
        Ok(())
    }

    /// The density matrix's energies and Kohn–Sham matrix.
    pub fn build(&mut self) -> Result<(Energies, Dense)> {
        self.geometry()?;
        let (mesh, size, places) = (self.grid.system.mesh(), self.size(), self.grid.places.clone());
        let Self { algebra, grid, hartree, xc, external, charge, .. } = self;
        let Geometry { matrices, core_density, energies, .. } =
            self.geometry.as_mut().expect("it was just found");
        let (mut energies, mut matrix, points) = (*energies, algebra.zeros(size, size)?, mesh.points());
        let (vectors, density) = (&mut algebra.vectors, grid.combine()?);
        xc.solve(self.functional, &mesh, density)?;
        energies.xc = xc.energy(&mesh, density)?;
        vectors.add(points, [(1.0, density), (1.0, core_density)], charge)?;
        hartree.solve(self.boundary, &mesh, &places, charge)?;
        energies.hartree = hartree.energy(&mesh, charge)?;
        let mut terms = vec![(1.0, &mut hartree.potential), (1.0, &mut xc.potential)];
        if !external.is_empty() {
            energies.external += vectors.dot(points, external, Some(charge))? * mesh.point_volume();
            terms.push((1.0, external));
        }
        grid.make_potentials()?;
        vectors.add(points, terms, &mut grid.potentials)?;
        grid.potential_changed(true);

        let density = grid.matrix(Which::Density, true)?;
        energies.one_electron = vectors.dot(size * size, &mut matrices.core.values, Some(density))?;
        let mut terms = vec![(1.0, &mut matrices.core.values)];
        if let Some(embedding) = &mut matrices.embedding {
            energies.external += vectors.dot(size * size, &mut embedding.values, Some(density))?;
            terms.push((1.0, &mut embedding.values));
        }
        terms.push((1.0, grid.matrix(Which::Integrals, true)?));
        vectors.add(size * size, terms, &mut matrix.values)?;
        let Energies { one_electron, hartree, xc, core_self, core_overlap, external, .. } = energies;
        energies.total = one_electron + hartree + xc + core_self + core_overlap + external;
        if !energies.total.is_finite() {
            return Err(Error::input("the energy is not finite")
                .help("see that the external potential and the density matrix are"));
        }
        Ok((energies, matrix))
    }

    /// Those of the self-consistent orbitals that it was last built for. The strain holds for a periodic system
    /// without surrounding charges.
    pub fn gradients(&mut self, orbitals: &Dense, matrix: &Dense, energies: &Energies) -> Result<Gradients> {
        let (mesh, size, mut gradients) =
            (self.grid.system.mesh(), self.size(), self.geometry()?.1.gradients.clone());
        gradients.add(&self.grid.gradients()?);
        gradients.add_strain(self.xc.strain(&mesh)?);
        if self.boundary == Boundary::Periodic {
            gradients.add_strain(self.hartree.strain(&mesh, &mut self.charge)?);
        }
        let on_grid = energies.hartree + energies.xc + energies.external;
        gradients.add_strain(from_fn(|i| from_fn(|j| if i == j { on_grid } else { 0.0 })));

        let (algebra, mut weighted) = (&self.algebra, self.algebra.zeros(size, size)?);
        let turned =
            algebra.product(algebra.transformed(orbitals.all(), matrix.all())?.all(), orbitals.all())?;
        algebra.multiply_add(-2.0, orbitals.transpose(), turned.all(), 0.0, &mut weighted.values)?;
        let density = self.grid.matrix(Which::Density, false)?.read()?.to_vec();
        let (blocks, cores) = (self.grid.blocks(), cores!(self));
        one_electron::differentiate(
            &algebra.host,
            blocks,
            cores,
            &self.embedding,
            [&density, weighted.values.read()?],
            &mut gradients,
        )?;
        let matrices = &self.geometry.as_ref().expect("it was just found").matrices;
        matrices.differentiate_projectors(
            algebra,
            blocks,
            cores,
            Matrix::new(&self.grid.density.whole, size, size),
            &mut gradients,
        )?;
        for potential in
            [&mut self.hartree.potential, &mut self.external].into_iter().filter(|own| !own.is_empty())
        {
            cores.differentiate(&algebra.host, &mesh, potential.read()?, &mut gradients)?;
        }
        Ok(gradients)
    }
}

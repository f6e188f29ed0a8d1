//! The steps of the self-consistent field, and the loop over them.

use std::time::Instant;

use consort_sdk::linear::Matrix;
use consort_sdk::{Choice, Columns, Error, Param, Result, Value};

use super::atom;
use super::dense::Dense;
use super::diis::Diis;
use super::model::Model;
use super::params::{Controls, Energies, History, OrbitalTable, Step};
use crate::analytic::Gradients;

/// Where the density matrix comes from.
#[derive(Choice, Clone, Copy, PartialEq)]
enum Origin {
    /// There is none yet, or the geometry has changed since.
    Nowhere,
    /// The free atoms.
    Atoms,
    /// Orbitals that were found for other inputs.
    Carried,
    Diagonalised,
    /// Orbitals of a matrix that a script wrote, which need not be the lowest.
    Steered,
    Script,
}

/// What the density matrix gives.
pub struct Built {
    pub energies: Energies,
    residual: f64,
    pub matrix: Dense,
    gradients: Option<Gradients>,
}

pub struct Scf {
    pub model: Model,
    pub controls: Controls,
    origin: Origin,
    /// Unless a script wrote it, the density matrix is twice the sum of these rows' outer products.
    rows: Dense,
    /// Whether those are orbitals, and so a start for other inputs.
    has_orbitals: bool,
    built: Option<Built>,
    /// Whether the history and the DIIS have the density matrix.
    is_recorded: bool,
    /// What is diagonalised in place of the matrix that was built, and whether a script wrote that.
    replacement: Option<Dense>,
    is_steered: bool,
    /// Whether a script takes the steps itself, so that the fields show the last of those.
    pub is_stepped: bool,
    diis: Diis,
    pub history: History,
}

impl Scf {
    pub fn new(model: Model, controls: Controls) -> Result<Self> {
        Ok(Self {
            rows: model.algebra.zeros(0, model.size())?,
            model,
            controls,
            origin: Origin::Nowhere,
            has_orbitals: false,
            built: None,
            is_recorded: false,
            replacement: None,
            is_steered: false,
            is_stepped: false,
            diis: Diis::default(),
            history: History::default(),
        })
    }

    fn took_density(&mut self, origin: Origin) {
        (self.origin, self.built, self.replacement, self.is_recorded) = (origin, None, None, false);
        self.is_steered = false;
    }

    fn take_rows(&mut self, rows: Dense, origin: Origin) -> Result<()> {
        self.model.fill(&rows, 2.0)?;
        (self.rows, self.has_orbitals) = (rows, origin != Origin::Atoms);
        self.took_density(origin);
        Ok(())
    }

    /// Takes note that a script has written the density matrix.
    pub fn density_written(&mut self) {
        self.model.grid.density_changed(true);
        self.took_density(Origin::Script);
        self.is_stepped = true;
    }

    /// The same for what [`Self::replaceable`] gave.
    pub fn matrix_written(&mut self) {
        (self.is_steered, self.is_stepped) = (true, true);
    }

    /// Takes note that an input has changed, which starts a new SCF.
    pub fn restart(&mut self) {
        self.took_density(Origin::Nowhere);
        (self.diis, self.history) = Default::default();
    }

    /// Starts anew from the free atoms.
    pub fn guess(&mut self) -> Result<()> {
        let Model { algebra, grid, pseudos, electrons, .. } = &self.model;
        let (system, mut rows) = (&grid.system, Vec::new());
        let kinds =
            system.kinds.iter().zip(pseudos).map(|(kind, pseudo)| atom::orbitals(algebra, kind, pseudo));
        let kinds = kinds.collect::<Result<Vec<_>>>()?;
        for (&kind, &first) in system.kind_of.iter().zip(&system.first_function) {
            for row in &kinds[kind] {
                rows.resize(rows.len() + first, 0.0);
                rows.extend(row);
                rows.resize(rows.len() + system.functions() - first - row.len(), 0.0);
            }
        }
        if rows.is_empty() {
            return Err(Error::input("the basis has no function of an l that the atoms' electrons have")
                .parameter("basis"));
        }
        let (mut rows, electrons) = (algebra.by_rows(&rows, system.functions())?, *electrons as f64);
        let (algebra, geometry) = self.model.geometry()?;
        let mut turned = algebra.product(rows.all(), geometry.matrices.overlap.all())?;
        let held = 2.0 * algebra.vectors.dot(rows.count(), &mut rows.values, Some(&mut turned.values))?;
        let rows = algebra.sum(vec![((electrons / held).sqrt(), &mut rows)])?;
        self.restart();
        self.take_rows(rows, Origin::Atoms)
    }

    /// Makes sure of a density matrix: that of the last orbitals, made orthonormal again, or else the guess.
    pub fn start(&mut self) -> Result<()> {
        if self.origin != Origin::Nowhere {
            return Ok(());
        } else if self.has_orbitals {
            let (algebra, geometry) = self.model.geometry()?;
            let turn = algebra
                .orthonormal(algebra.transformed(self.rows.all(), geometry.matrices.overlap.all())?)?;
            if turn.rows == self.rows.rows {
                let rows = algebra.product(turn.all(), self.rows.all())?;
                return self.take_rows(rows, Origin::Carried);
            }
        }
        self.guess()
    }

    /// FPS − SPF in the orthonormal basis.
    fn commutator(&mut self, matrix: &Dense) -> Result<Dense> {
        let (size, is_given) = (self.model.size(), self.origin == Origin::Script);
        let given = is_given.then(|| {
            self.model.algebra.product(Matrix::new(&self.model.grid.density.whole, size, size), matrix.all())
        });
        let (algebra, geometry) = self.model.geometry()?;
        let (overlap, back) = (geometry.matrices.overlap.all(), geometry.orthonormal.transpose());
        // With P = weight·LᵀR, these are LF and RS there.
        let (weight, left, right) = match given {
            Some(given) => (1.0, algebra.product(given?.all(), back)?, algebra.product(overlap, back)?),
            None => {
                let side = |matrix| algebra.product(algebra.product(self.rows.all(), matrix)?.all(), back);
                (2.0, side(matrix.all())?, side(overlap)?)
            }
        };
        let mut commutator = algebra.zeros(left.columns, left.columns)?;
        algebra.multiply_add(weight, left.transpose(), right.all(), 0.0, &mut commutator.values)?;
        algebra.multiply_add(-weight, right.transpose(), left.all(), 1.0, &mut commutator.values)?;
        Ok(commutator)
    }

    /// Builds the Kohn–Sham matrix, unless that is done.
    pub fn build(&mut self) -> Result<&mut Built> {
        self.start()?;
        let built = match self.built.take() {
            Some(built) => built,
            None => {
                let (energies, mut matrix) = self.model.build()?;
                if !self.is_recorded {
                    let (commutator, algebra) = (self.commutator(&matrix)?, &mut self.model.algebra);
                    let copy = algebra.sum(vec![(1.0, &mut matrix)])?;
                    let square = self.diis.push(algebra, copy, commutator)?;
                    self.history.iteration.push(self.history.energy.len());
                    self.history.energy.push(energies.total);
                    let residual = (square / self.model.electrons as f64).sqrt();
                    self.history.residual.push(residual);
                    // A matrix may commute and yet be no solution, and would then outweigh all that follow it.
                    if residual < self.controls.tolerance && self.origin != Origin::Diagonalised {
                        self.diis.clear();
                    }
                    self.is_recorded = true;
                }
                Built {
                    energies,
                    residual: self.history.residual.last().copied().unwrap_or(f64::MAX),
                    matrix,
                    gradients: None,
                }
            }
        };
        Ok(self.built.insert(built))
    }

    pub fn step(&mut self) -> Result<Step> {
        let Built { energies, residual, .. } = *self.build()?;
        Ok(Step {
            energy: energies.total,
            residual,
            converged: matches!(self.origin, Origin::Diagonalised | Origin::Steered)
                && residual < self.controls.tolerance,
        })
    }

    pub fn extrapolate(&mut self) -> Result<()> {
        self.build()?;
        (self.replacement, self.is_steered) = (self.diis.extrapolate(&mut self.model.algebra)?, false);
        Ok(())
    }

    /// The matrix that is diagonalised next, which a script may change.
    pub fn replaceable(&mut self) -> Result<&Dense> {
        self.build()?;
        let built = self.built.as_mut().expect("it was just built");
        let copy = self
            .replacement
            .take()
            .map_or_else(|| self.model.algebra.sum(vec![(1.0, &mut built.matrix)]), Ok)?;
        Ok(self.replacement.insert(copy))
    }

    pub fn diagonalise(&mut self) -> Result<()> {
        self.replaceable()?;
        let (count, shift) = (self.model.electrons / 2, self.controls.level_shift);
        let (algebra, geometry) = self.model.geometry()?;
        let (matrix, mut shifted) = (self.replacement.as_mut().expect("it was just made"), None);
        if shift > 0.0 && self.has_orbitals {
            let copy = shifted.insert(algebra.sum(vec![(1.0, matrix)])?);
            let turned = algebra.product(self.rows.all(), geometry.matrices.overlap.all())?;
            algebra.multiply_add(-shift, turned.transpose(), turned.all(), 1.0, &mut copy.values)?;
        }
        let matrix = shifted.as_ref().unwrap_or(matrix);
        let (orbitals, _) = algebra.orbitals(&geometry.orthonormal, matrix.all(), count)?;
        self.take_rows(orbitals, if self.is_steered { Origin::Steered } else { Origin::Diagonalised })
    }

    /// Of the matrix that was built.
    fn eigenvalues(&mut self) -> Result<Vec<f64>> {
        self.build()?;
        let ((algebra, geometry), built) =
            (self.model.geometry()?, self.built.as_ref().expect("it was just built"));
        algebra.eigensolve(&mut algebra.transformed(geometry.orthonormal.all(), built.matrix.all())?)
    }

    pub fn orbitals(&mut self) -> Result<OrbitalTable> {
        let energy = self.eigenvalues()?;
        let occupation = (0..energy.len())
            .map(|orbital| if 2 * orbital < self.model.electrons { 2.0 } else { 0.0 })
            .collect();
        Ok(OrbitalTable { energy, occupation })
    }

    /// Iterates until it has converged.
    pub fn solve(&mut self) -> Result<&mut Built> {
        let (host, mut told) = (self.model.algebra.host.clone(), Instant::now());
        for iteration in 0.. {
            let Step { energy, residual, converged } = self.step()?;
            if converged && self.origin == Origin::Diagonalised {
                (self.diis, self.replacement, self.is_steered, self.is_stepped) = Default::default();
                (iteration > 0).then(|| self.model.check_external()).transpose()?;
                break;
            } else if iteration == self.controls.max_iterations {
                return Err(self.failure(residual)?);
            }
            let line =
                format!("SCF iteration {iteration}: energy {energy:.9} Ha, residual {residual:.1e} Ha");
            // A quick SCF is silent.
            if told.elapsed().as_secs() >= 2 {
                host.info(&line);
                told = Instant::now();
            } else {
                host.debug(&line);
            }
            self.extrapolate()?;
            self.diagonalise()?;
        }
        self.build()
    }

    fn failure(&mut self, residual: f64) -> Result<Error> {
        let (energies, count) = (self.eigenvalues()?, self.model.electrons / 2);
        let gap = energies
            .get(count)
            .map(|empty| format!(" The last gap was {:.1e} Ha.", empty - energies[count - 1]));
        let Controls { max_iterations, tolerance, .. } = self.controls;
        let cause = format!(
            "the SCF did not converge in {max_iterations} iterations: its residual is {residual:.1e} Ha, and `tolerance` {tolerance:.1e} Ha"
        );
        Ok(Error::failed(cause).help(format!(
            "if its history falls, raise `max_iterations`. If not, levels may cross, as in open shells and metals: try a \
             `level_shift` of 0.2 Ha.{}",
            gap.unwrap_or_default()
        )))
    }

    pub fn gradients(&mut self) -> Result<Gradients> {
        self.solve()?;
        let built = self.built.as_mut().expect("it was just solved");
        let found = built
            .gradients
            .take()
            .map_or_else(|| self.model.gradients(&self.rows, &built.matrix, &built.energies), Ok)?;
        Ok(built.gradients.insert(found).clone())
    }

    pub fn save(&mut self) -> Result<Value> {
        let size = self.model.size();
        let given = match self.origin {
            Origin::Script => self.model.density_matrix()?.read()?.to_vec(),
            _ => Vec::new(),
        };
        Ok(Value::map([
            ("origin", self.origin.into_value()),
            ("rows", self.rows.save()?),
            ("has_orbitals", Value::Bool(self.has_orbitals)),
            ("given", self.model.algebra.by_rows(&given, size)?.save()?),
            ("is_recorded", Value::Bool(self.is_recorded)),
            ("replacement", self.replacement.as_mut().map_or(Ok(Value::Null), Dense::save)?),
            ("is_steered", Value::Bool(self.is_steered)),
            ("is_stepped", Value::Bool(self.is_stepped)),
            ("diis", self.diis.save()?),
            ("history", Columns(self.history.clone()).into_value()),
        ]))
    }

    pub fn load(&mut self, mut state: Value) -> Result<()> {
        let (size, origin) = (self.model.size(), state.extract("origin")?);
        let (algebra, given_rows) =
            (&mut self.model.algebra, if origin == Origin::Script { size } else { 0 });
        let rows = algebra.load(state.take("rows"), |shape| shape[1] == size)?;
        let given = algebra.load(state.take("given"), |shape| shape == [given_rows, size])?;
        let replacement = state
            .extract::<Option<Value>>("replacement")?
            .map(|own| algebra.load(own, |shape| shape == [size; 2]));
        let (replacement, diis) =
            (replacement.transpose()?, Diis::load(algebra, state.extract("diis")?, size)?);
        let (has_orbitals, is_recorded) = (state.extract("has_orbitals")?, state.extract("is_recorded")?);
        let Columns(history) = state.extract("history")?;
        let flags = (state.extract("is_steered")?, state.extract("is_stepped")?);
        self.take_rows(rows, origin)?;
        (self.is_steered, self.is_stepped) = flags;
        if origin == Origin::Script {
            self.model.grid.density.whole = given.values;
        }
        (self.has_orbitals, self.is_recorded, self.replacement, self.diis, self.history) =
            (has_orbitals, is_recorded, replacement, diis, history);
        Ok(())
    }
}

//! The engine's inputs and results, each result worked out when it is first needed.

use std::array::from_fn;

use consort_sdk::{Buffer, Error, Host, Result, Value};

use super::blocks::{Matrix, Packer, carried};
use super::cpu::Cpu;
use super::gpu::Gpu;
use super::pairs::Pairs;
use super::plan::{Device, GRADIENTS, Job, Plan};
use super::system::{Settings, System};
use super::tables::free_moments;
use super::transfer::Transfer;
use crate::analytic::{Blocks, ChargeTable, Embedding, Gradients, Tight, Unit};
use crate::cell::{Vector, check_places};
use crate::kernels::fill;

const STATE_VERSION: i64 = 1;

/// A macro, so that the state's matrices can be borrowed beside it.
macro_rules! blocks {
    ($state:expr) => {
        Blocks {
            system: &$state.system,
            pairs: &$state.pairs,
            places: &$state.places,
            columns: &$state.system.kinds,
        }
    };
}

pub fn misfit() -> Error {
    Error::input("the state is for other atoms, another basis or other grids")
}

#[derive(Clone, Copy)]
pub enum Which {
    Density,
    Integrals,
    Overlap,
}

pub struct State {
    host: Host,
    pub system: System,
    pub places: Vec<Vector>,
    pub pairs: Pairs,
    plan: Option<Plan>,
    device: Box<dyn Device>,
    packer: Packer,
    transfer: Option<Transfer>,
    pub density: Matrix,
    /// Whether the density matrix was last written whole, and so holds more than its blocks.
    is_given_whole: bool,
    pub integrals: Matrix,
    pub overlap: Matrix,
    /// All levels, and their sum.
    pub densities: Buffer<f64>,
    pub combined: Buffer<f64>,
    pub is_collocated: bool,
    is_combined: bool,
    pub potentials: Buffer<f64>,
    /// Whether the coarser levels are still to be filled from the finest.
    must_restrict: bool,
    pub embedding: Embedding,
    gradients: Option<Gradients>,
    /// How often the grids have been filled, by which others can tell that the density is new.
    pub collocations: u64,
}

impl State {
    pub fn new(
        host: &Host,
        system: System,
        places: Vec<Vector>,
        charges: Option<&ChargeTable>,
    ) -> Result<Self> {
        let (pairs, mut density) = (Pairs::new(host, &system, &places)?, Matrix::new(host)?);
        if let Some(file) = &system.file {
            fill(&mut density.blocks, "the density matrix", &file.weights)?;
        }
        density.blocks_are_current = true;
        Ok(Self {
            device: if host.has_gpu() { Box::new(Gpu::new(host)?) } else { Box::new(Cpu::new(host)) },
            packer: Packer::new(host, system.functions())?,
            embedding: Embedding::new(host, charges, places.len())?,
            integrals: Matrix::new(host)?,
            overlap: Matrix::new(host)?,
            densities: host.buffer("grids", 0)?,
            combined: host.buffer("grids", 0)?,
            potentials: host.buffer("grids", 0)?,
            host: host.clone(),
            system,
            places,
            pairs,
            density,
            plan: None,
            transfer: None,
            gradients: None,
            collocations: 0,
            is_given_whole: false,
            is_collocated: false,
            is_combined: false,
            must_restrict: false,
        })
    }

    /// Takes new settings and places, or leaves all as it was.
    pub fn change(&mut self, settings: Settings, places: Vec<Vector>) -> Result<()> {
        check_places(&places)?;
        let old = std::mem::replace(&mut self.system.settings, settings);
        let pairs =
            Pairs::new(&self.host, &self.system, &places).inspect_err(|_| self.system.settings = old)?;
        if !pairs.blocks.iter().map(|block| block.atoms).eq(self.pairs.blocks.iter().map(|block| block.atoms))
        {
            if self.is_given_whole {
                self.density.blocks_are_current = false;
            } else if !self.density.blocks.is_empty() {
                let values = carried(self.density.blocks.read()?, &self.pairs.blocks, &pairs.blocks);
                fill(&mut self.density.blocks, "the density matrix", &values)?;
                self.density.whole_is_current = false;
            }
        }
        (self.pairs, self.places, self.plan, self.gradients, self.is_collocated) =
            (pairs, places, None, None, false);
        self.integrals.outdate();
        self.overlap.outdate();
        Ok(())
    }

    /// Makes the task lists, if they are not there.
    pub fn prepare(&mut self) -> Result<()> {
        if self.plan.is_none() {
            let plan = Plan::new(&self.system, &self.pairs)?;
            self.device.prepare(Job { system: &self.system, pairs: &self.pairs, plan: &plan })?;
            self.plan = Some(plan);
        }
        Ok(())
    }

    /// The plan, and each task's radius.
    pub fn radii(&mut self) -> Result<(Job<'_>, Vec<f64>)> {
        self.prepare()?;
        let job = job(&self.system, &self.pairs, &self.plan);
        Ok((job, self.device.radii(job)?))
    }

    fn points(&self) -> usize {
        self.system.first_point(self.system.shapes.len())
    }

    pub fn pack_density(&mut self) -> Result<()> {
        self.density.blocks.make_room("the density matrix", self.pairs.elements)?;
        if !self.density.blocks_are_current {
            self.packer.pack(&self.pairs.blocks, &mut self.density)?;
            self.density.blocks_are_current = true;
        }
        Ok(())
    }

    /// Brings a matrix up to date, whole or in blocks.
    pub fn matrix(&mut self, which: Which, is_whole: bool) -> Result<&mut Buffer<f64>> {
        match which {
            Which::Density if is_whole && self.density.whole_is_current => {}
            Which::Density => self.pack_density()?,
            Which::Integrals => self.integrate(false)?,
            Which::Overlap => self.find_overlap()?,
        }
        let matrix = match which {
            Which::Density => &mut self.density,
            Which::Integrals => &mut self.integrals,
            Which::Overlap => &mut self.overlap,
        };
        if is_whole {
            self.packer.unpack(&self.pairs.blocks, matrix)?;
        }
        Ok(if is_whole { &mut matrix.whole } else { &mut matrix.blocks })
    }

    pub fn collocate(&mut self) -> Result<()> {
        if !self.is_collocated {
            self.prepare()?;
            self.pack_density()?;
            self.densities.make_room("the densities", self.points())?;
            let job = job(&self.system, &self.pairs, &self.plan);
            self.device.collocate(job, &mut self.density.blocks, &mut self.densities)?;
            if let Some(tight) = self.tight() {
                tight.collocate(
                    &self.host,
                    blocks!(self),
                    self.density.blocks.read()?,
                    self.densities.update()?,
                )?;
            }
            (self.is_collocated, self.is_combined, self.collocations) = (true, false, self.collocations + 1);
        }
        Ok(())
    }

    fn take_transfer(&mut self) -> Result<Transfer> {
        self.transfer.take().map_or_else(|| Transfer::new(&self.host, &self.system), Ok)
    }

    /// The sum of the levels.
    pub fn combine(&mut self) -> Result<&mut Buffer<f64>> {
        self.collocate()?;
        if self.system.shapes.len() == 1 {
            return Ok(&mut self.densities);
        } else if !self.is_combined {
            self.combined.make_room("the density", self.system.shapes[0].points())?;
            let mut transfer = self.take_transfer()?;
            transfer.combine(&self.system, &mut self.densities, &mut self.combined)?;
            (self.transfer, self.is_combined) = (Some(transfer), true);
        }
        Ok(&mut self.combined)
    }

    pub fn make_potentials(&mut self) -> Result<()> {
        self.potentials.make_room("the potentials", self.points())
    }

    pub fn restrict(&mut self) -> Result<()> {
        self.make_potentials()?;
        if self.must_restrict {
            let mut transfer = self.take_transfer()?;
            transfer.restrict(&self.system, &mut self.potentials)?;
            (self.transfer, self.must_restrict) = (Some(transfer), false);
        }
        Ok(())
    }

    pub fn integrate(&mut self, with_forces: bool) -> Result<()> {
        if self.integrals.blocks_are_current && (!with_forces || self.gradients.is_some()) {
            return Ok(());
        } else if with_forces {
            self.pack_density()?;
        }
        self.embedding.check_alone(&self.host, &self.pairs)?;
        self.integrals.outdate();
        self.integrals.blocks.make_room("the potential's matrix", self.pairs.elements)?;
        let mut gradients = Gradients::new(self.places.len() + self.embedding.charges.len());
        if self.potentials.is_empty() && !self.embedding.is_empty() {
            self.integrals.blocks.overwrite()?.fill(0.0);
        } else {
            self.integrate_tasks(with_forces.then_some(&mut gradients))?;
        }
        let (tight, blocks) = (self.tight().filter(|_| !self.potentials.is_empty()), blocks!(self));
        if let Some(tight) = tight {
            let potential = tight.sampled(self.potentials.read()?);
            blocks.integrate(&self.host, &potential, self.integrals.blocks.update()?)?;
            if with_forces {
                blocks.differentiate(&self.host, &potential, self.density.blocks.read()?, &mut gradients)?;
            }
        }
        if !self.embedding.is_empty() {
            blocks.integrate(&self.host, &self.embedding.potential, self.integrals.blocks.update()?)?;
            if with_forces {
                blocks.differentiate(
                    &self.host,
                    &self.embedding.potential,
                    self.density.blocks.read()?,
                    &mut gradients,
                )?;
            }
        }
        (self.integrals.blocks_are_current, self.gradients) = (true, with_forces.then_some(gradients));
        Ok(())
    }

    fn integrate_tasks(&mut self, gradients: Option<&mut Gradients>) -> Result<()> {
        self.prepare()?;
        self.restrict()?;
        let (job, density) = (
            job(&self.system, &self.pairs, &self.plan),
            gradients.is_some().then_some(&mut self.density.blocks),
        );
        let of_blocks =
            self.device.integrate(job, &mut self.potentials, &mut self.integrals.blocks, density)?;
        if let Some(gradients) = gradients {
            for (block, own) in self.pairs.blocks.iter().zip(of_blocks.chunks(GRADIENTS)) {
                let own = own.as_chunks().0;
                (0..2).for_each(|side| gradients.push(block.atoms[side] as usize, [0.0; 3], own[side]));
                gradients.add_strain(from_fn(|i| own[2 + i].map(|virial| -virial)));
            }
        }
        Ok(())
    }

    /// The gradients of the energy. Their strain is minus the virial.
    pub fn gradients(&mut self) -> Result<Gradients> {
        self.integrate(true)?;
        Ok(self.gradients.clone().expect("they were just found"))
    }

    fn tight(&self) -> Option<Tight> {
        let above = self.system.tight_above();
        above.is_finite().then(|| Tight::new(self.system.mesh(), above))
    }

    pub fn blocks(&self) -> Blocks<'_> {
        blocks!(self)
    }

    /// Takes note that the density matrix has been written, whole or in blocks.
    pub fn density_changed(&mut self, is_whole: bool) {
        (self.density.whole_is_current, self.density.blocks_are_current) = (is_whole, !is_whole);
        (self.is_given_whole, self.is_collocated, self.gradients) = (is_whole, false, None);
    }

    /// Takes note that the potential has been written, on the finest level for all or on one for itself.
    pub fn potential_changed(&mut self, is_for_all: bool) {
        (self.must_restrict, self.gradients) = (is_for_all, None);
        self.integrals.outdate();
    }

    pub fn find_overlap(&mut self) -> Result<()> {
        if !self.overlap.blocks_are_current {
            self.prepare()?;
            self.overlap.blocks.make_room("the overlap matrix", self.pairs.elements)?;
            let job = job(&self.system, &self.pairs, &self.plan);
            let moments = free_moments(&self.system.settings.cell, job.plan.highest_degree());
            self.device.overlap(job, &moments, &mut self.overlap.blocks)?;
            if self.system.tight_above().is_finite() {
                blocks!(self).integrate(
                    &self.host,
                    &Unit(self.system.tight_above()),
                    self.overlap.blocks.update()?,
                )?;
            }
            self.overlap.blocks_are_current = true;
        }
        Ok(())
    }

    /// The sum of the density matrix's elements times those of the integrals, or of the overlap.
    pub fn trace(&mut self, of_overlap: bool) -> Result<f64> {
        if of_overlap { self.find_overlap() } else { self.integrate(false) }?;
        self.pack_density()?;
        let other = if of_overlap { &mut self.overlap } else { &mut self.integrals };
        let (density, other) = (self.density.blocks.read()?, other.blocks.read()?);
        let traces = self.pairs.blocks.iter().map(|block| {
            let products = density[block.elements()].iter().zip(&other[block.elements()]).map(|(a, b)| a * b);
            f64::from(1 + block.mirrored) * products.sum::<f64>()
        });
        Ok(traces.sum())
    }

    /// About what it needs with all its results.
    pub fn bytes(&self) -> u64 {
        // A task's record, terms, integrals and entries in the tiles' lists come to about this.
        const TASK_BYTES: usize = 300;
        let Self { system, pairs, .. } = self;
        let values =
            2 * pairs.elements + 2 * system.first_point(system.shapes.len()) + 2 * system.shapes[0].points();
        (8 * values + TASK_BYTES * pairs.products().map(|product| product.count).sum::<usize>()) as u64
    }

    pub fn save(&mut self) -> Result<Value> {
        self.pack_density()?;
        let matrix = match self.is_given_whole {
            true => Value::vector(self.density.whole.read()?),
            false => Value::vector(&self.density.blocks.read()?[..self.pairs.elements]),
        };
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", Value::vector(self.places.as_flattened())),
            ("whole", Value::Bool(self.is_given_whole)),
            ("matrix", matrix),
            ("potentials", Value::vector(self.potentials.read()?)),
            ("must_restrict", Value::Bool(self.must_restrict)),
            ("charges", self.embedding.save()?),
        ]))
    }

    pub fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != STATE_VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let [places, matrix, potentials] =
            ["position", "matrix", "potentials"].map(|key| state.extract::<Vec<f64>>(key));
        let (places, matrix, potentials, is_whole) = (places?, matrix?, potentials?, state.extract("whole")?);
        if places.len() != 3 * self.places.len() || ![0, self.points()].contains(&potentials.len()) {
            return Err(misfit());
        }
        let places = places.as_chunks().0.to_vec();
        let elements = || Pairs::new(&self.host, &self.system, &places).map(|pairs| pairs.elements);
        if matrix.len() != if is_whole { self.system.functions().pow(2) } else { elements()? } {
            return Err(misfit());
        }
        self.embedding.load(state.take("charges"))?;
        self.change(self.system.settings.clone(), places)?;
        let density = &mut self.density;
        fill(if is_whole { &mut density.whole } else { &mut density.blocks }, "the density matrix", &matrix)?;
        (density.whole_is_current, density.blocks_are_current, self.is_given_whole) =
            (is_whole, !is_whole, is_whole);
        self.potentials = self.host.buffer_from("the potentials", &potentials)?;
        self.must_restrict = state.extract("must_restrict")?;
        Ok(())
    }
}

fn job<'a>(system: &'a System, pairs: &'a Pairs, plan: &'a Option<Plan>) -> Job<'a> {
    Job { system, pairs, plan: plan.as_ref().expect("it is prepared") }
}

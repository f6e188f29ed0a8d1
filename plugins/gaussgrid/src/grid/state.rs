//! The engine's inputs and results, each result worked out when it is first needed.

use consort_sdk::{Array, Buffer, Error, Host, Result, Value};

use super::blocks::{Matrix, Packer, carried};
use super::cpu::Cpu;
use super::gpu::Gpu;
use super::pairs::Pairs;
use super::plan::{Device, GRADIENTS, Job, Plan};
use super::system::{Settings, System};
use super::tables::free_moments;
use super::transfer::Transfer;
use crate::cell::{FARTHEST, Vector};
use crate::kernels::fill;

const STATE_VERSION: i64 = 1;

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
    pub is_given_whole: bool,
    pub integrals: Matrix,
    pub overlap: Matrix,
    /// All levels, and their sum.
    pub densities: Buffer<f64>,
    pub combined: Buffer<f64>,
    pub is_collocated: bool,
    is_combined: bool,
    pub potentials: Buffer<f64>,
    /// Whether the coarser levels are still to be filled from the finest.
    pub must_restrict: bool,
    /// Each atom's force, and then the virial.
    pub forces: Option<Vec<f64>>,
}

impl State {
    pub fn new(host: &Host, system: System, places: Vec<Vector>) -> Result<Self> {
        let (pairs, mut density) = (Pairs::new(host, &system, &places)?, Matrix::new(host)?);
        if let Some(file) = &system.file {
            fill(&mut density.blocks, "the density matrix", &file.weights)?;
        }
        density.blocks_are_current = true;
        Ok(Self {
            device: if host.has_gpu() { Box::new(Gpu::new(host)?) } else { Box::new(Cpu::new(host)) },
            packer: Packer::new(host, system.functions())?,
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
            forces: None,
            is_given_whole: false,
            is_collocated: false,
            is_combined: false,
            must_restrict: false,
        })
    }

    /// Takes new settings and places, or leaves all as it was.
    pub fn change(&mut self, settings: Settings, places: Vec<Vector>) -> Result<()> {
        if !places.as_flattened().iter().all(|value| value.abs() <= FARTHEST) {
            return Err(Error::input(format!("the positions must be finite, and within {FARTHEST:e} bohr")));
        }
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
        (self.pairs, self.places, self.plan, self.forces, self.is_collocated) =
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
    pub fn matrix(&mut self, which: Which, is_whole: bool) -> Result<&Buffer<f64>> {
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
        Ok(if is_whole { &matrix.whole } else { &matrix.blocks })
    }

    pub fn collocate(&mut self) -> Result<()> {
        if !self.is_collocated {
            self.prepare()?;
            self.pack_density()?;
            self.densities.make_room("the densities", self.points())?;
            let job = job(&self.system, &self.pairs, &self.plan);
            self.device.collocate(job, &mut self.density.blocks, &mut self.densities)?;
            (self.is_collocated, self.is_combined) = (true, false);
        }
        Ok(())
    }

    fn take_transfer(&mut self) -> Result<Transfer> {
        self.transfer.take().map_or_else(|| Transfer::new(&self.host, &self.system), Ok)
    }

    /// The sum of the levels.
    pub fn combine(&mut self) -> Result<&Buffer<f64>> {
        self.collocate()?;
        if self.system.shapes.len() == 1 {
            return Ok(&self.densities);
        } else if !self.is_combined {
            self.combined.make_room("the density", self.system.shapes[0].points())?;
            let mut transfer = self.take_transfer()?;
            transfer.combine(&self.system, &mut self.densities, &mut self.combined)?;
            (self.transfer, self.is_combined) = (Some(transfer), true);
        }
        Ok(&self.combined)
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
        if self.integrals.blocks_are_current && (!with_forces || self.forces.is_some()) {
            return Ok(());
        }
        self.prepare()?;
        self.restrict()?;
        if with_forces {
            self.pack_density()?;
        }
        self.integrals.blocks.make_room("the potential's matrix", self.pairs.elements)?;
        let (job, density) =
            (job(&self.system, &self.pairs, &self.plan), with_forces.then_some(&mut self.density.blocks));
        self.integrals.outdate();
        let gradients =
            self.device.integrate(job, &mut self.potentials, &mut self.integrals.blocks, density)?;
        self.integrals.blocks_are_current = true;
        if with_forces {
            let virial = 3 * self.places.len();
            let forces = self.forces.insert(vec![0.0; virial + 9]);
            for (block, own) in self.pairs.blocks.iter().zip(gradients.chunks(GRADIENTS)) {
                (0..6)
                    .for_each(|index| forces[3 * block.atoms[index / 3] as usize + index % 3] -= own[index]);
                forces[virial..].iter_mut().zip(&own[6..]).for_each(|(sum, value)| *sum += value);
            }
        }
        Ok(())
    }

    pub fn find_overlap(&mut self) -> Result<()> {
        if !self.overlap.blocks_are_current {
            self.prepare()?;
            self.overlap.blocks.make_room("the overlap matrix", self.pairs.elements)?;
            let job = job(&self.system, &self.pairs, &self.plan);
            let moments = free_moments(&self.system.settings.cell, job.plan.highest_degree());
            self.device.overlap(job, &moments, &mut self.overlap.blocks)?;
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

    pub fn save(&mut self) -> Result<Value> {
        let flat = |values: &[f64]| Value::Array(Array::new(values, &[values.len()]));
        self.pack_density()?;
        let matrix = match self.is_given_whole {
            true => flat(self.density.whole.read()?),
            false => flat(&self.density.blocks.read()?[..self.pairs.elements]),
        };
        Ok(Value::map([
            ("version", Value::Integer(STATE_VERSION)),
            ("position", flat(self.places.as_flattened())),
            ("whole", Value::Bool(self.is_given_whole)),
            ("matrix", matrix),
            ("potentials", flat(self.potentials.read()?)),
            ("must_restrict", Value::Bool(self.must_restrict)),
        ]))
    }

    pub fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != STATE_VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let [places, matrix, potentials] =
            ["position", "matrix", "potentials"].map(|key| state.extract::<Vec<f64>>(key));
        let (places, matrix, potentials, is_whole) = (places?, matrix?, potentials?, state.extract("whole")?);
        let misfit = || Err(Error::input("the state is for other atoms, another basis or other grids"));
        if places.len() != 3 * self.places.len() || ![0, self.points()].contains(&potentials.len()) {
            return misfit();
        }
        let places = places.as_chunks().0.to_vec();
        let elements = || Pairs::new(&self.host, &self.system, &places).map(|pairs| pairs.elements);
        if matrix.len() != if is_whole { self.system.functions().pow(2) } else { elements()? } {
            return misfit();
        }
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

//! The potentials that the engine's own density makes, each worked out when it is first needed.

use consort_sdk::{Buffer, Error, Host, Result};

use super::levels::Shape;
use super::params::GridParams;
use super::state::State;
use crate::potentials::{Boundary, Functional, Hartree, Xc};

pub struct OwnPotentials {
    settings: (Boundary, Functional),
    hartree: Hartree,
    xc: Xc,
    /// The collocation that each was found from.
    found_from: [Option<u64>; 2],
}

impl OwnPotentials {
    pub fn new(host: &Host, params: &GridParams) -> Result<Self> {
        let settings = (params.boundary, params.functional);
        Ok(Self { settings, hartree: Hartree::new(host)?, xc: Xc::new(host)?, found_from: [None; 2] })
    }

    pub fn configure(&mut self, params: &GridParams) {
        (self.settings, self.found_from) = ((params.boundary, params.functional), [None; 2]);
    }

    /// The exchange-correlation potential, or else the Hartree potential.
    pub fn potential(&mut self, state: &mut State, is_xc: bool) -> Result<&Buffer<f64>> {
        let (system, what) = (&state.system, if is_xc { "exchange-correlation" } else { "Hartree" });
        if !system.settings.operator.is_density() || !system.shapes.iter().all(Shape::is_whole) {
            return Err(Error::input(format!(
                "the {what} potential needs the operator density, and whole grids"
            )));
        } else if system.tight_above().is_finite() {
            return Err(Error::input(format!(
                "the grid cannot hold the {what} potential of an all-electron basis"
            ))
            .help("take a valence basis; or `all_electron: false`, with a cutoff that resolves the core"));
        }
        state.collocate()?;
        let (found_from, now) = (&mut self.found_from[usize::from(is_xc)], Some(state.collocations));
        if *found_from != now {
            let (mesh, places) = (state.system.mesh(), state.places.clone());
            match is_xc {
                true => self.xc.solve(self.settings.1, &mesh, state.combine()?)?,
                false => self.hartree.solve(self.settings.0, &mesh, &places, state.combine()?)?,
            }
            *found_from = now;
        }
        Ok(if is_xc { &self.xc.potential } else { &self.hartree.potential })
    }

    pub fn energy(&mut self, state: &mut State, is_xc: bool) -> Result<f64> {
        self.potential(state, is_xc)?;
        let (mesh, density) = (state.system.mesh(), state.combine()?);
        if is_xc { self.xc.energy(&mesh, density) } else { self.hartree.energy(&mesh, density) }
    }
}

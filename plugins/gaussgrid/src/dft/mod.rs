//! The `dft` engine: Kohn and Sham's equations for closed shells at Γ, by Gaussians and plane waves.
//!
//! E = Tr P (T + V_loc + V_nl) + E_H[ρ + ρ_c] + E_xc[ρ] + E_overlap − E_self, where ρ_c is the Gaussian charge that
//! makes the long-range part of each pseudopotential.

mod advice;
mod atom;
mod cores;
mod dense;
mod diis;
mod engine;
mod local;
mod model;
mod one_electron;
mod params;
mod pseudo;
mod scf;

pub use engine::Dft;

//! Physical constants in SI units, from CODATA 2022.

/// Elementary charge, C.
pub const ELEMENTARY_CHARGE: f64 = 1.602_176_634e-19;
/// Avogadro's number.
pub const AVOGADRO: f64 = 6.022_140_76e23;
/// Boltzmann constant, J/K.
pub const BOLTZMANN: f64 = 1.380_649e-23;
/// Vacuum permittivity, F/m.
pub const VACUUM_PERMITTIVITY: f64 = 8.854_187_818_8e-12;
/// Coulomb constant 1/(4πε₀), J·m/C².
pub const COULOMB: f64 = 1.0 / (4.0 * std::f64::consts::PI * VACUUM_PERMITTIVITY);
/// Bohr radius, m.
pub const BOHR: f64 = 5.291_772_105_44e-11;
/// Hartree energy, J.
pub const HARTREE: f64 = 4.359_744_722_206e-18;
/// Atomic mass constant, kg.
pub const DALTON: f64 = 1.660_539_068_92e-27;
/// Thermochemical calorie, J.
pub const CALORIE: f64 = 4.184;

//! Programs disagree on how a Molden file's functions are normalised. The right reading is the first under which
//! every orbital has the norm one.

use consort_sdk::{Error, Host, Result, rounded};

use super::wavefunction::{Shell, Wavefunction};
use crate::basis::{contraction_norm, normaliser};
use crate::files::molden::{self, Molden};
use crate::polynomial::{Polynomial, Powers, at, odd_factorial, terms};

const TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Molden,
    Orca,
    OldPsi4,
    Turbomole,
    Cfour,
    Unnormalised,
    CartesianPsi4,
}

const WRITERS: [(Writer, &str); 7] = [
    (Writer::Molden, "Molden"),
    (Writer::Orca, "ORCA"),
    (Writer::OldPsi4, "Psi4 before 1.0"),
    (Writer::Turbomole, "Turbomole"),
    (Writer::Cfour, "CFOUR"),
    (Writer::Unnormalised, "Psi4 1.0 or CP2K"),
    (Writer::CartesianPsi4, "Psi4 up to 1.3.2"),
];

/// The format's order of Cartesian functions.
const CARTESIAN: [&str; 5] = [
    "",
    "x y z",
    "xx yy zz xy xz yz",
    "xxx yyy zzz xyy xxy xxz xzz yzz yyz xyz",
    "xxxx yyyy zzzz xxxy xxxz xyyy yyyz xzzz yzzz xxyy xxzz yyzz xxyz xyyz xyzz",
];

/// The norm of a Cartesian function, as a share of that of x^l.
fn share(powers: Powers) -> f64 {
    (powers.map(odd_factorial).iter().product::<f64>() / odd_factorial(powers.iter().sum())).sqrt()
}

impl Writer {
    /// The coefficients of the bare exponentials.
    fn contraction(self, shell: &molden::Shell) -> Vec<f64> {
        let l = shell.l;
        let factor = match self {
            Self::Orca => {
                [[1, 1, 0], [1, 1, 1], [2, 1, 1]].get(l.wrapping_sub(2)).map_or(1.0, |&own| share(own))
            }
            Self::Turbomole if !shell.pure => odd_factorial(l).sqrt(),
            Self::Unnormalised | Self::CartesianPsi4 => {
                1.0 / contraction_norm(&shell.exponents, &shell.coefficients, l)
            }
            _ => 1.0,
        };
        let normalised =
            |exponent| if matches!(self, Self::Orca | Self::OldPsi4) { 1.0 } else { normaliser(exponent, l) };
        shell
            .exponents
            .iter()
            .zip(&shell.coefficients)
            .map(|(&exponent, own)| own * factor * normalised(exponent))
            .collect()
    }

    /// The polynomials of a shell's functions, in the file's order.
    fn functions(self, shell: &molden::Shell) -> Vec<Polynomial> {
        let l = shell.l;
        if shell.pure {
            let harmonics = Polynomial::harmonics(l);
            let function = |index: usize| {
                let m = index.div_ceil(2);
                let sign = if self == Self::Orca && (m == 3 || m == 4) { -1.0 } else { 1.0 };
                harmonics[if index % 2 == 1 { l + m } else { l - m }].clone().scaled(sign)
            };
            return (0..=2 * l).map(function).collect();
        }
        let function = |name: &str| {
            let powers = ['x', 'y', 'z'].map(|axis| name.matches(axis).count());
            let factor = match self {
                Self::Cfour => odd_factorial(l).sqrt(),
                Self::CartesianPsi4 => 1.0,
                _ => 1.0 / share(powers),
            };
            Polynomial::term(powers, factor)
        };
        CARTESIAN[l].split(' ').map(function).collect()
    }

    fn read(self, file: &Molden) -> Wavefunction {
        let (mut shells, mut orbitals) = (Vec::new(), vec![Vec::new(); file.orbitals.len()]);
        let (mut first_given, mut first) = (0, 0);
        for shell in &file.shells {
            let (functions, lowest) = (self.functions(shell), at([shell.l, 0, 0]));
            for (own, given) in orbitals.iter_mut().zip(&file.orbitals) {
                let weights = &given.coefficients[first_given..];
                let sum = |term: usize| {
                    functions.iter().zip(weights).map(|(own, weight)| weight * own.values[term]).sum::<f64>()
                };
                own.extend((lowest..terms(shell.l)).map(sum));
            }
            let primitives =
                shell.exponents.iter().zip(self.contraction(shell)).map(|(&exponent, own)| [exponent, own]);
            shells.push(Shell::new(file.atoms[shell.atom].place, shell.l, first, primitives.collect()));
            (first_given, first) = (first_given + functions.len(), first + terms(shell.l) - lowest);
        }
        Wavefunction { shells, functions: first, orbitals, cell: file.cell }
    }
}

/// The wavefunction, and the name of the writer whose conventions fit it.
pub fn read(host: &Host, path: &str, file: &Molden) -> Result<(Wavefunction, &'static str)> {
    // The reading that gets farthest most likely is the right one.
    let (mut orbital, mut norm, mut nearest) = (0, 0.0, None);
    for (writer, name) in WRITERS {
        let wavefunction = writer.read(file);
        match wavefunction.first_unnormalised(host, TOLERANCE).map_err(|error| error.within(path))? {
            None => return Ok((wavefunction, name)),
            Some(flaw) if nearest.is_none() || flaw.0 > orbital => {
                ((orbital, norm), nearest) = (flaw, Some(name))
            }
            Some(_) => {}
        }
    }
    let cause = format!(
        "{path}: the orbitals are not normalised under any known writer's conventions; under those of {}, orbital {} has the norm {}",
        nearest.unwrap_or_default(),
        orbital + 1,
        rounded(norm)
    );
    Err(Error::input(cause).help("see that the file is whole, has at least five decimals, and has [5D], [7F] or [9G] if its shells are pure"))
}

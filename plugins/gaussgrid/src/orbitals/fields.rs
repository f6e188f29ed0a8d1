//! The fields that come from the orbitals' values and derivatives at a point. The twin of `fields.cu`.

use std::array::from_fn;
use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::simd::SimdFloat;
use consort_sdk::{Buffer, Host, Result, vectorized};

use super::targets::Targets;
use super::wavefunction::Wavefunction;
use crate::basis::HIGHEST_L;
use crate::cell::{Vector, dot};
use crate::kernels::Kernels;
use crate::lanes::{Lanes, Row, Simd, all, exp, lanes};

/// The orbitals that are summed together.
const GROUP: usize = 8;
/// Below this density, ratios of its derivatives mean nothing.
const EMPTY: f64 = 1e-20;

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Density,
    Spin,
    Amplitude,
    Gradient,
    Laplacian,
    Tau,
    Elf,
    ReducedGradient,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Placed {
    centre: Vector,
    /// The square of its radius.
    reach: f64,
    l: u32,
    first_function: u32,
    primitives: [u32; 2],
}

/// The shells in all their images, and the orbitals that count.
struct Sum {
    shells: Vec<Placed>,
    primitives: Vec<[f64; 2]>,
    /// By group and function.
    coefficients: Vec<[f64; GROUP]>,
    /// Each orbital's alpha and beta electrons.
    occupations: Vec<[f64; 2]>,
    functions: usize,
}

impl Quantity {
    pub fn components(self) -> usize {
        if self == Self::Gradient { 3 } else { 1 }
    }

    fn has_slopes(self) -> bool {
        !matches!(self, Self::Density | Self::Spin | Self::Amplitude)
    }

    /// From each spin's density, its gradient, its Laplacian and τ.
    fn finish(self, spins: [[f64; 6]; 2], values: &mut [f64]) {
        let both: [f64; 6] = from_fn(|k| spins[0][k] + spins[1][k]);
        let steepness = |own: &[f64; 6]| dot([own[1], own[2], own[3]], [own[1], own[2], own[3]]);
        values[0] = match self {
            Self::Density | Self::Amplitude => both[0],
            Self::Spin => spins[0][0] - spins[1][0],
            Self::Gradient => return values.copy_from_slice(&both[1..4]),
            Self::Laplacian => both[4],
            Self::Tau => both[5],
            Self::Elf if both[0] < EMPTY => 0.0,
            Self::Elf => {
                let present = || spins.iter().filter(|own| own[0] > 0.0);
                let excess: f64 = present().map(|own| own[5] - steepness(own) / (8.0 * own[0])).sum();
                let uniform: f64 =
                    present().map(|own| 0.3 * own[0] * (6.0 * PI * PI * own[0]).cbrt().powi(2)).sum();
                1.0 / (1.0 + (excess / uniform).powi(2))
            }
            Self::ReducedGradient if both[0] < EMPTY => 100.0,
            Self::ReducedGradient => {
                steepness(&both).sqrt() / (2.0 * both[0] * (3.0 * PI * PI * both[0]).cbrt())
            }
        };
    }
}

impl Sum {
    fn new(wavefunction: &Wavefunction, chosen: &[(usize, [f64; 2])]) -> Result<Self> {
        let (mut shells, mut primitives, functions) = (Vec::new(), Vec::new(), wavefunction.functions);
        for shell in &wavefunction.shells {
            let range = [primitives.len(), primitives.len() + shell.primitives.len()].map(|end| end as u32);
            primitives.extend(&shell.primitives);
            shells.extend(wavefunction.images(shell.centre, shell.radius, [[0.0; 3], [1.0; 3]])?.iter().map(
                |shift| Placed {
                    centre: from_fn(|k| shell.centre[k] + shift[k]),
                    reach: shell.radius.powi(2),
                    l: shell.l as u32,
                    first_function: shell.first as u32,
                    primitives: range,
                },
            ));
        }
        let mut coefficients = Vec::new();
        for group in chosen.chunks(GROUP) {
            let of = |function: usize| {
                from_fn(|own| group.get(own).map_or(0.0, |own| wavefunction.orbitals[own.0][function]))
            };
            coefficients.extend((0..functions).map(of));
        }
        let mut occupations: Vec<_> = chosen.iter().map(|own| own.1).collect();
        occupations.resize(chosen.len().next_multiple_of(GROUP), [0.0; 2]);
        Ok(Self { shells, primitives, coefficients, occupations, functions })
    }

    /// Lists each function that reaches eight points, with its value there. If `N` is 5, its gradient and its
    /// Laplacian follow.
    #[inline(always)]
    fn functions_at<S: Simd, const N: usize>(
        &self,
        simd: S,
        place: [[f64; 8]; 3],
        found: &mut Vec<(usize, [Lanes<S>; N])>,
    ) {
        found.clear();
        let (zero, one) = (all(simd, 0.0), all(simd, 1.0));
        for shell in &self.shells {
            let mut offset = [zero; 3];
            for k in 0..3 {
                offset[k] = lanes(simd, place[k]) - shell.centre[k];
            }
            let square = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
            let nearest = Row::of(square).0.into_iter().fold(f64::MAX, f64::min);
            if nearest > shell.reach {
                continue;
            }
            let (mut radial, l) = ([zero; 3], shell.l as usize);
            for &[exponent, coefficient] in
                &self.primitives[shell.primitives[0] as usize..shell.primitives[1] as usize]
            {
                if exponent * nearest < 100.0 {
                    let mut value = exp(simd, square * -exponent) * coefficient;
                    for sum in &mut radial {
                        (*sum, value) = (*sum + value, value * (-2.0 * exponent));
                    }
                }
            }
            // Two zeros come first, for the derivatives of low powers.
            let mut powers = [[zero; HIGHEST_L + 3]; 3];
            for (powers, &offset) in powers.iter_mut().zip(&offset) {
                powers[2] = one;
                for power in 2..l + 2 {
                    powers[power + 1] = powers[power] * offset;
                }
            }
            for (function, own) in (shell.first_function as usize..).zip(crate::polynomial::of_degree(l)) {
                let factors = [powers[0][own[0] + 2], powers[1][own[1] + 2], powers[2][own[2] + 2]];
                let term = factors[0] * factors[1] * factors[2];
                let mut values = [term * radial[0]; N];
                if let [_, slopes @ .., laplacian] = &mut values[..] {
                    *laplacian = term * square.mul_add(radial[2], radial[1] * (2 * l + 3) as f64);
                    for (k, slope) in slopes.iter_mut().enumerate() {
                        let (others, power) =
                            (factors[(k + 1) % 3] * factors[(k + 2) % 3] * radial[0], own[k] as f64);
                        *slope = others * powers[k][own[k] + 1] * power + term * radial[1] * offset[k];
                        *laplacian += others * powers[k][own[k]] * (power * (power - 1.0));
                    }
                }
                found.push((function, values));
            }
        }
    }

    /// Fills `values` for the targets from `first` on.
    #[inline(always)]
    fn evaluate<S: Simd, const N: usize>(
        &self,
        simd: S,
        quantity: Quantity,
        places: &dyn Fn(usize) -> [[f64; 8]; 3],
        values: &mut [f64],
    ) {
        let (mut found, zero, components) = (Vec::new(), all(simd, 0.0), quantity.components());
        for (number, values) in values.chunks_mut(8 * components).enumerate() {
            self.functions_at::<S, N>(simd, places(8 * number), &mut found);
            let mut spins = [[zero; 6]; 2];
            // Four orbitals at a time keep their sums in registers.
            for (half, occupations) in
                self.occupations.chunks(4).enumerate().filter(|own| own.1[0] != [0.0; 2])
            {
                let (mut orbitals, coefficients) =
                    ([[zero; N]; 4], &self.coefficients[half / 2 * self.functions..]);
                for (function, own) in &found {
                    for (orbital, &weight) in
                        orbitals.iter_mut().zip(&coefficients[*function][half % 2 * 4..][..4])
                    {
                        for (sum, value) in orbital.iter_mut().zip(own) {
                            *sum = value.mul_add(weight, *sum);
                        }
                    }
                }
                for (orbital, occupations) in orbitals.iter().zip(occupations) {
                    let mut shares = [zero; 6];
                    shares[0] =
                        if quantity == Quantity::Amplitude { orbital[0] } else { orbital[0] * orbital[0] };
                    if let [value, slopes @ .., laplacian] = &orbital[..] {
                        for (k, &slope) in slopes.iter().enumerate() {
                            (shares[k + 1], shares[5]) =
                                (*value * slope * 2.0, shares[5] + slope * slope * 0.5);
                        }
                        shares[4] = *value * *laplacian * 2.0 + shares[5] * 4.0;
                    }
                    for (sums, &occupation) in spins.iter_mut().zip(occupations) {
                        for (sum, share) in sums.iter_mut().zip(shares) {
                            *sum = share.mul_add(occupation, *sum);
                        }
                    }
                }
            }
            let spins = spins.map(|sums| sums.map(Row::of));
            for (lane, values) in values.chunks_mut(components).enumerate() {
                quantity.finish(spins.each_ref().map(|sums| sums.each_ref().map(|sum| sum.0[lane])), values);
            }
        }
    }
}

/// Where an evaluation runs, and for which points.
pub struct Request<'a> {
    pub host: &'a Host,
    pub kernels: &'a mut Kernels,
    pub targets: Targets,
    pub listed: &'a mut Buffer<f64>,
    pub values: &'a mut Buffer<f64>,
}

/// The points that a thread of the CPU takes at a time.
pub const SHARE: usize = 256;

/// `chosen` has each orbital's index, and its alpha and beta electrons.
pub fn evaluate(
    request: Request,
    wavefunction: &Wavefunction,
    chosen: &[(usize, [f64; 2])],
    quantity: Quantity,
) -> Result<()> {
    let (Request { host, kernels, targets, listed, values }, sum) =
        (request, Sum::new(wavefunction, chosen)?);
    if host.has_gpu() {
        let (shells, primitives) =
            (host.buffer_from("shells", &sum.shells)?, host.buffer_from("shells", &sum.primitives)?);
        let coefficients = host.buffer_from("orbitals", &sum.coefficients)?;
        let occupations = host.buffer_from("occupations", &sum.occupations)?;
        let counts = [sum.shells.len(), sum.functions, sum.occupations.len() / GROUP, quantity as usize]
            .map(|own| own as u32);
        let arguments = [
            Arg::value(&targets),
            Arg::read(listed),
            Arg::value(&counts),
            Arg::read(&shells),
            Arg::read(&primitives),
            Arg::read(&coefficients),
            Arg::read(&occupations),
            Arg::overwrite(values),
        ];
        let name = if quantity.has_slopes() { "fields/with_slopes" } else { "fields/without_slopes" };
        return kernels.launch(
            name,
            &Source::default(),
            Launch::blocks(targets.count.div_ceil(128) as usize, 128),
            &arguments,
        );
    }
    let listed = listed.read()?;
    host.parallel_tracked(
        "orbitals",
        values.overwrite()?.chunks_mut(SHARE * quantity.components()),
        |part, values| {
            let places = |first: usize| targets.eight(listed, part * SHARE + first);
            match quantity.has_slopes() {
                true => vectorized!(simd => sum.evaluate::<_, 5>(simd, quantity, &places, values)),
                false => vectorized!(simd => sum.evaluate::<_, 1>(simd, quantity, &places, values)),
            }
        },
    )
}

//! The electrostatic potential of nuclei and electrons, in closed form. The twin of `esp.cu`.
//!
//! The potential of a polynomial times a Gaussian is Σₙ Qₙ(R)·Fₙ(p|R|²), where R points to its centre, Fₙ is Boys's
//! function and Qₙ a polynomial of degree n. Those are worked out once, so a point needs no Hermite recursion.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};
use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::simd::SimdFloat;
use consort_sdk::{Error, Host, Result, vectorized};

use super::fields::{Request, SHARE};
use super::wavefunction::Wavefunction;
use crate::boys::{self, ORDERS, SERIES, STEPS};
use crate::cell::{Vector, lattice};
use crate::files::molden::Atom;
use crate::lanes::{Row, Simd, all};
use crate::polynomial::{Polynomial, at, factorial, slot, terms};

/// Code for this degree takes its degree at run time.
const ANY: usize = 99;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Cloud {
    centre: Vector,
    exponent: f64,
    /// The highest order's asymptote is this over T to the power of that order and a half.
    asymptote: f64,
    degree: u32,
    /// Its polynomials from the highest order down, each from its last slot down.
    first: u32,
}

pub struct Charges {
    /// Each place and charge.
    nuclei: Vec<[f64; 4]>,
    clouds: Vec<Cloud>,
    coefficients: Vec<f64>,
}

/// The electrons' density as polynomials about the centres of Gaussians, by exponent and centre.
fn density(
    host: &Host,
    wavefunction: &Wavefunction,
    occupied: &[(usize, [f64; 2])],
) -> Result<BTreeMap<[u64; 4], Polynomial>> {
    let mut parts = vec![BTreeMap::new(); wavefunction.shells.len()];
    let join = |all: &mut BTreeMap<_, _>, key, own: Polynomial| {
        let sum = all.remove(&key).map_or(own.clone(), |sum: Polynomial| sum.add(1.0, &own));
        all.insert(key, sum);
    };
    host.parallel_tracked("charges", wavefunction.shells.iter().zip(&mut parts), |index, (shell, all)| {
        for other in &wavefunction.shells[..=index] {
            let mut weights = Vec::new();
            for ((row, a), (column, b)) in
                shell.functions().flat_map(|a| other.functions().map(move |b| (a, b)))
            {
                let shares = occupied.iter().map(|&(orbital, [alpha, beta])| {
                    (alpha + beta)
                        * wavefunction.orbitals[orbital][row]
                        * wavefunction.orbitals[orbital][column]
                });
                weights.push((
                    a,
                    b,
                    shares.sum::<f64>() * if other.first == shell.first { 1.0 } else { 2.0 },
                ));
            }
            let largest = weights.iter().fold(0.0, |most, own| own.2.abs().max(most));
            for product in shell.products(other, [0.0; 3], 1e-14 / largest) {
                let mut sum = Polynomial::zero(shell.l + other.l);
                for &(a, b, weight) in &weights {
                    let lines = product.lines(a, b);
                    for powers in lattice([0; 3], from_fn(|k| (a[k] + b[k]) as i32)) {
                        let [x, y, z] = powers.map(|power| power as usize);
                        sum.values[at([x, y, z])] +=
                            weight * product.height * lines[0][x] * lines[1][y] * lines[2][z];
                    }
                }
                let [x, y, z] = product.centre;
                join(all, [product.exponent, x, y, z].map(f64::to_bits), sum);
            }
        }
    })?;
    let mut all = BTreeMap::new();
    parts.into_iter().flatten().for_each(|(key, own)| join(&mut all, key, own));
    Ok(all)
}

/// What t^`power` along one axis gives: each order that it adds, the power of R, and the factor.
fn along_axis(power: usize, exponent: f64) -> Vec<(usize, usize, f64)> {
    let pairings = |all: usize, pairs: usize| {
        factorial(all) / (factorial(all - 2 * pairs) * factorial(pairs) * 2f64.powi(pairs as i32))
    };
    let mut parts = Vec::new();
    // The power is a sum of derivatives of the Gaussian by its centre, and each of those a sum of orders.
    for (pairs, derivative) in (0..=power / 2).map(|pairs| (pairs, power - 2 * pairs)) {
        let hermite = pairings(power, pairs) / (2.0 * exponent).powi((power - pairs) as i32);
        for (lost, order) in (0..=derivative / 2).map(|lost| (lost, derivative - lost)) {
            parts.push((
                order,
                order - lost,
                hermite * pairings(derivative, lost) * (-2.0 * exponent).powi(order as i32),
            ));
        }
    }
    parts
}

impl Charges {
    pub fn new(
        host: &Host,
        wavefunction: &Wavefunction,
        atoms: &[Atom],
        occupied: &[(usize, [f64; 2])],
    ) -> Result<Self> {
        if wavefunction.cell.is_some() {
            return Err(Error::input(
                "the wavefunction is periodic, and `esp` is that of a molecule in open space",
            ));
        }
        let (mut clouds, mut coefficients) = (Vec::new(), Vec::new());
        for (key, polynomial) in density(host, wavefunction, occupied)? {
            let ([exponent, x, y, z], degree) = (key.map(f64::from_bits), polynomial.degree);
            let lines: Vec<_> = (0..=degree).map(|power| along_axis(power, exponent)).collect();
            let mut orders: Vec<_> = (0..=degree).map(|order| vec![0.0; terms(order)]).collect();
            for ([i, j, k], value) in polynomial.terms() {
                for (a, b) in lines[i].iter().flat_map(|a| lines[j].iter().map(move |b| (a, b))) {
                    for (c, order) in lines[k].iter().map(|c| (c, a.0 + b.0 + c.0)) {
                        orders[order][slot(order, [a.1, b.1, c.1])] -=
                            2.0 * PI / exponent * value * a.2 * b.2 * c.2;
                    }
                }
            }
            let first = u32::try_from(coefficients.len())
                .map_err(|_| Error::input("the basis is too large for `esp`"))?;
            let asymptote = boys::asymptote(degree);
            clouds.push(Cloud { centre: [x, y, z], exponent, asymptote, degree: degree as u32, first });
            coefficients.extend(orders.into_iter().flatten().rev());
        }
        let nuclei =
            atoms.iter().map(|Atom { place: [x, y, z], charge, .. }| [*x, *y, *z, *charge]).collect();
        Ok(Self { nuclei, clouds, coefficients })
    }

    pub fn evaluate(&self, Request { host, kernels, targets, listed, values }: Request) -> Result<()> {
        if host.has_gpu() {
            let (nuclei, clouds) =
                (host.buffer_from("nuclei", &self.nuclei)?, host.buffer_from("charges", &self.clouds)?);
            let (coefficients, boys) = (
                host.buffer_from("charges", &self.coefficients)?,
                host.buffer_from("a table", &boys::TABLE)?,
            );
            let counts = [self.nuclei.len(), self.clouds.len()].map(|count| count as u32);
            let arguments = [
                Arg::value(&targets),
                Arg::read(listed),
                Arg::value(&counts),
                Arg::read(&nuclei),
                Arg::read(&clouds),
                Arg::read(&coefficients),
                Arg::read(&boys),
                Arg::overwrite(values),
            ];
            let constants =
                Source::default().define("STEPS", STEPS).define("SERIES", SERIES).define("ORDERS", ORDERS);
            return kernels.launch(
                "esp/potential",
                &constants,
                Launch::threads(targets.count as usize),
                &arguments,
            );
        }
        let listed = listed.read()?;
        host.parallel_tracked("potential", values.overwrite()?.chunks_mut(SHARE), |part, values| {
            let places: Vec<_> = (0..values.len())
                .step_by(8)
                .map(|first| targets.eight(listed, part * SHARE + first).map(Row))
                .collect();
            let mut sums = vec![Row::default(); places.len()];
            vectorized!(simd => for cloud in &self.clouds {
                match cloud.degree {
                    0 => self.add::<_, 0>(simd, cloud, &places, &mut sums),
                    1 => self.add::<_, 1>(simd, cloud, &places, &mut sums),
                    2 => self.add::<_, 2>(simd, cloud, &places, &mut sums),
                    _ => self.add::<_, ANY>(simd, cloud, &places, &mut sums),
                }
            });
            for (index, value) in values.iter_mut().enumerate() {
                let place = places[index / 8].map(|row| row.0[index % 8]);
                let nuclei = self.nuclei.iter().map(|&[x, y, z, charge]| {
                    (charge, crate::cell::length(crate::cell::minus(place, [x, y, z])))
                });
                // A point on a nucleus gets the potential of all else.
                *value = sums[index / 8].0[index % 8]
                    + nuclei.filter(|own| own.1 > 1e-8).map(|own| own.0 / own.1).sum::<f64>();
            }
        })
    }

    #[inline(always)]
    fn add<S: Simd, const DEGREE: usize>(
        &self,
        simd: S,
        cloud: &Cloud,
        places: &[[Row; 3]],
        sums: &mut [Row],
    ) {
        let degree = if DEGREE == ANY { cloud.degree as usize } else { DEGREE };
        let (coefficients, zero) = (&self.coefficients[cloud.first as usize..], all(simd, 0.0));
        let table = &**boys::TABLE;
        for (place, sum) in places.iter().zip(sums) {
            let x = all(simd, cloud.centre[0]) - place[0].load(simd);
            let y = all(simd, cloud.centre[1]) - place[1].load(simd);
            let z = all(simd, cloud.centre[2]) - place[2].load(simd);
            let argument = x.mul_add(x, y.mul_add(y, z * z)) * cloud.exponent;
            let ([mut boys, decay], mut total, mut next) =
                (boys::of_order(simd, table, cloud.asymptote, degree, argument), sum.load(simd), 0);
            for order in (0..degree + 1).rev() {
                let mut space = zero;
                for planes in 0..order + 1 {
                    let mut plane = zero;
                    for lines in 0..planes + 1 {
                        let mut line = all(simd, coefficients[next]);
                        for &coefficient in &coefficients[next + 1..][..lines] {
                            line = line.mul_add(y, coefficient);
                        }
                        (plane, next) = (plane.mul_add(x, line), next + lines + 1);
                    }
                    space = space.mul_add(z, plane);
                }
                total = space.mul_add(boys, total);
                boys = boys::lower(order, argument, boys, decay);
            }
            *sum = Row::of(total);
        }
    }
}

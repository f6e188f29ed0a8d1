//! A pseudopotential's parts, as the integrals need them.

use std::f64::consts::PI;

use crate::basis::{Kind, Primitive, outer_root};
use crate::files::gth::Gth;
use crate::polynomial::{Polynomial, odd_factorial};

/// The parts end where they fall below this.
const NEGLIGIBLE: f64 = 1e-13;

pub struct Pseudo {
    pub gth: Gth,
    /// The valence charge.
    pub charge: f64,
    /// That of the Gaussian in the core's charge and in the local part, and how far it reaches.
    pub exponent: f64,
    pub reach: f64,
    /// The projectors as a basis: by l, radial part and m.
    pub projectors: Kind,
    /// Each element of h that is not zero, with its row and column in that.
    pub coupling: Vec<(usize, usize, f64)>,
}

/// What multiplies r^`power`·exp(−r²/2`radius`²) in a normalised radial part.
pub fn radial_normaliser(power: usize, radius: f64) -> f64 {
    let gamma = odd_factorial(power + 1) * PI.sqrt() / 2f64.powi(power as i32 + 1);
    (2.0 / (gamma * radius.powi(2 * power as i32 + 3))).sqrt()
}

impl Pseudo {
    pub fn new(gth: Gth) -> Self {
        let (mut projectors, mut coupling) = (Kind::default(), Vec::new());
        for (l, channel) in gth.channels.iter().enumerate().filter(|own| !own.1.coupling.is_empty()) {
            let (mut shapes, first, width) = (Polynomial::harmonics(l), projectors.functions, 2 * l + 1);
            let exponent = 0.5 / channel.radius.powi(2);
            let mut primitive = Primitive { name: [l, 0], exponent, l, radius: 0.0, parts: Vec::new() };
            for (i, row) in channel.coupling.iter().enumerate() {
                primitive.l = l + 2 * i;
                let height =
                    radial_normaliser(primitive.l, channel.radius) * (width as f64 / (4.0 * PI)).sqrt();
                primitive.radius =
                    primitive.radius.max(outer_root(height / NEGLIGIBLE, primitive.l, exponent));
                for (m, shape) in shapes.iter_mut().enumerate() {
                    primitive.parts.push((first + i * width + m, shape.clone().scaled(height)));
                    coupling.extend(
                        row.iter()
                            .enumerate()
                            .map(|(j, &h)| (first + i * width + m, first + j * width + m, h)),
                    );
                    *shape =
                        (0..3).fold(Polynomial::zero(0), |sum, k| sum.add(1.0, &shape.times(k).times(k)));
                }
            }
            projectors.functions += primitive.parts.len();
            projectors.primitives.push(primitive);
        }
        let (charge, exponent) = (gth.electrons.iter().sum::<usize>() as f64, 0.5 / gth.radius.powi(2));
        let reach = outer_root(charge * (exponent / PI).powf(1.5) / NEGLIGIBLE, 0, exponent);
        Self { gth, charge, exponent, reach, projectors, coupling }
    }
}

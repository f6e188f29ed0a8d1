//! Periodic cells: three row vectors in Å.

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::vector::{Vector, angstrom, cross, dot, in_angstrom};
use crate::{Array, Data, Datum};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell(pub [Vector; 3]);

impl Cell {
    /// Nothing if the vectors enclose no volume.
    pub fn new(vectors: [Vector; 3]) -> Option<Self> {
        let cell = Self(vectors);
        (cell.volume().abs() > 1e-6 * cell.lengths().iter().product::<f64>()).then_some(cell)
    }

    /// With a along x and b in the xy plane, from the lengths and α, β, γ in degrees.
    pub fn from_angles(lengths: Vector, degrees: Vector) -> Option<Self> {
        // This way round, a right angle gives exactly zero.
        let cosines = degrees.map(|angle| (90.0 - angle).to_radians().sin());
        degrees
            .iter()
            .all(|&angle| 0.0 < angle && angle < 180.0)
            .then(|| Self::from_cosines(lengths, cosines))?
    }

    pub fn from_cosines([a, b, c]: Vector, [alpha, beta, gamma]: Vector) -> Option<Self> {
        let sine = (1.0 - gamma * gamma).sqrt();
        let y = (alpha - beta * gamma) / sine;
        let z = (1.0 - beta * beta - y * y).sqrt();
        Self::new([[a, 0.0, 0.0], [b * gamma, b * sine, 0.0], [c * beta, c * y, c * z]])
            .filter(|_| a > 0.0 && b > 0.0 && c > 0.0)
    }

    /// From three lengths, six parameters or nine components. Bare numbers are Å and degrees.
    pub fn from_datum(datum: &Datum) -> Result<Self> {
        let mut quantities = Vec::new();
        let items =
            if let Datum::List(items) = datum { items.as_slice() } else { std::slice::from_ref(datum) };
        for item in items {
            let array = item.array().map_err(|_| item.mismatch("a cell's lengths, parameters or vectors"))?;
            quantities.extend((0..array.size().min(10)).map(|index| array.value(index)));
        }
        let mut values = Vec::new();
        for (place, quantity) in quantities.iter().enumerate() {
            let array = quantity.array()?;
            values.push(match quantities.len() == 6 && place >= 3 && !array.unit.is_none() {
                true => array.to(&Unit::parse("deg")?)?.numbers()?[0],
                false => in_angstrom(&array)?[0],
            });
        }
        let cell = match values.as_chunks() {
            (&[lengths], []) => Self::from_angles(lengths, [90.0; 3]),
            (&[lengths, angles], []) => Self::from_angles(lengths, angles),
            (&[a, b, c], []) => Self::new([a, b, c]),
            _ => return Err(datum.mismatch("a cell of three lengths, six parameters or nine components")),
        };
        cell.ok_or_else(|| {
            Error::input(format!("the cell {datum} has no volume"))
                .help("give positive lengths, and angles in degrees that three vectors can make")
        })
    }

    pub fn array(&self) -> Array {
        Array::new(Data::F64(self.0.concat()), &[3, 3]).with_unit(angstrom())
    }

    pub fn lengths(&self) -> Vector {
        self.0.map(|vector| dot(vector, vector).sqrt())
    }

    /// Of α, β and γ.
    pub fn cosines(&self) -> Vector {
        let lengths = self.lengths();
        [(1, 2), (0, 2), (0, 1)].map(|(i, j)| dot(self.0[i], self.0[j]) / (lengths[i] * lengths[j]))
    }

    /// Whether the two agree to single precision.
    pub fn is_close(&self, other: &Self) -> bool {
        let allowed = 1e-6 * self.lengths().into_iter().fold(0.0, f64::max);
        self.0.as_flattened().iter().zip(other.0.as_flattened()).all(|(a, b)| (a - b).abs() <= allowed)
    }

    /// The vectors whose dot products with a position are its fractional coordinates.
    pub fn reciprocal(&self) -> [Vector; 3] {
        let volume = self.volume();
        [(1, 2), (2, 0), (0, 1)].map(|(i, j)| cross(self.0[i], self.0[j]).map(|value| value / volume))
    }

    /// The position at these fractional coordinates.
    pub fn at(&self, fractions: Vector) -> Vector {
        [0, 1, 2].map(|k| dot(fractions, self.0.map(|vector| vector[k])))
    }

    fn volume(&self) -> f64 {
        dot(self.0[0], cross(self.0[1], self.0[2]))
    }
}

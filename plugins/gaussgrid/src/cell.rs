//! The periodic cell.

use std::array::from_fn;

use consort_sdk::{Array, Error, Result};

pub type Vector = [f64; 3];
pub type Matrix = [Vector; 3];

pub const XYZ: [&str; 3] = ["x", "y", "z"];

/// No coordinate may be larger, in bohr.
pub const FARTHEST: f64 = 1e7;

#[inline(always)]
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

pub fn minus(a: Vector, b: Vector) -> Vector {
    from_fn(|k| a[k] - b[k])
}

/// The sum of the rows, each times its weight.
pub fn combine(weights: Vector, rows: &Matrix) -> Vector {
    from_fn(|k| dot(weights, rows.map(|row| row[k])))
}

pub fn product(a: &Matrix, b: &Matrix) -> Matrix {
    a.map(|row| combine(row, b))
}

pub fn transposed(matrix: &Matrix) -> Matrix {
    from_fn(|k| matrix.map(|row| row[k]))
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

pub fn check_places(places: &[Vector]) -> Result<()> {
    let is_sound = places.as_flattened().iter().all(|value| value.abs() <= FARTHEST);
    if is_sound {
        Ok(())
    } else {
        Err(Error::input(format!("the positions must be finite, and within {FARTHEST:e} bohr")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub vectors: Matrix,
    /// Each takes a place to its fraction of a vector.
    pub reciprocal: Matrix,
    /// The distances between opposite faces.
    pub widths: Vector,
    pub volume: f64,
}

impl Cell {
    pub fn new(vectors: Matrix) -> Result<Self> {
        let normals: Matrix = from_fn(|k| cross(vectors[(k + 1) % 3], vectors[(k + 2) % 3]));
        let volume = dot(vectors[0], normals[0]);
        if !volume.is_normal() || volume.abs() < 1e-4 * vectors.map(length).iter().product::<f64>() {
            return Err(Error::input("the cell is singular: its vectors span no volume")
                .help("give three vectors that are not zero and do not lie in one plane"));
        }
        let reciprocal = normals.map(|normal| normal.map(|value| value / volume));
        Ok(Self {
            vectors,
            reciprocal,
            widths: reciprocal.map(|row| 1.0 / length(row)),
            volume: volume.abs(),
        })
    }

    /// From three lengths, or three vectors by rows.
    pub fn from_array(array: &Array) -> Result<Self> {
        let values = array.to_vec::<f64>();
        match array.shape() {
            [3] => Self::new(from_fn(|row| from_fn(|k| if row == k { values[k] } else { 0.0 }))),
            [3, 3] => Self::new(from_fn(|row| from_fn(|k| values[3 * row + k]))),
            shape => Err(Error::input(format!("the cell has the shape {shape:?}"))
                .help("give three lengths, or three vectors by rows")),
        }
    }

    pub fn fractions(&self, place: Vector) -> Vector {
        self.reciprocal.map(|row| dot(row, place))
    }

    /// Whether its vectors lie along x, y and z.
    pub fn is_orthorhombic(&self) -> bool {
        (0..3).all(|row| (0..3).all(|k| row == k || self.vectors[row][k] == 0.0))
    }

    /// Whether any two of its vectors are at other than a right angle.
    pub fn is_skewed(&self) -> bool {
        let pairs = (0..3).map(|k| (self.vectors[k], self.vectors[(k + 1) % 3]));
        pairs.into_iter().any(|(a, b)| dot(a, b).abs() > 1e-15 * length(a) * length(b))
    }

    /// Its vectors, each scaled so that a coordinate along it is the distance from the face of the other two.
    pub fn axes(&self) -> Matrix {
        from_fn(|row| self.vectors[row].map(|value| value / self.widths[row]))
    }
}

/// All whole points from `low` to `high`, both included, with the last axis fastest.
#[inline(always)]
pub fn lattice(low: [i32; 3], high: [i32; 3]) -> impl Iterator<Item = [i32; 3]> {
    (low[0]..high[0] + 1).flat_map(move |x| {
        (low[1]..high[1] + 1).flat_map(move |y| (low[2]..high[2] + 1).map(move |z| [x, y, z]))
    })
}

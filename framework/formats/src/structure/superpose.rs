//! Least-squares superposition, by Horn's quaternion method, which never gives a mirror image.

use consort_sdk::{Error, Result};

use crate::vector::{Vector, cross, dot, minus, plus};

/// Moves all of `positions` rigidly, so that those in `mask` lie closest to `reference`.
/// That holds either every atom, or only those in the mask.
pub fn fit(positions: &mut [Vector], reference: &[Vector], mask: Option<&[bool]>) -> Result<()> {
    if let Some(mask) = mask.filter(|mask| mask.len() != positions.len()) {
        return Err(Error::input(format!(
            "a mask of {} cannot pick among {} atoms",
            mask.len(),
            positions.len()
        )));
    }
    let pick = |all: &[Vector]| -> Vec<Vector> {
        all.iter()
            .enumerate()
            .filter(|&(row, _)| mask.is_none_or(|mask| mask[row]))
            .map(|(_, &at)| at)
            .collect()
    };
    let ours = pick(positions);
    let theirs = if reference.len() == positions.len() { pick(reference) } else { reference.to_vec() };
    check(&ours, &theirs)?;
    let (from, to) = (centre(&ours), centre(&theirs));
    let mut sums = [[0.0; 3]; 3];
    for (&a, &b) in ours.iter().zip(&theirs) {
        let (a, b) = (minus(a, from), minus(b, to));
        sums = [0, 1, 2].map(|k| plus(sums[k], b.map(|b| a[k] * b)));
    }
    let [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = sums;
    let [w, x, y, z] = leading_eigenvector([
        [xx + yy + zz, yz - zy, zx - xz, xy - yx],
        [yz - zy, xx - yy - zz, xy + yx, zx + xz],
        [zx - xz, xy + yx, yy - xx - zz, yz + zy],
        [xy - yx, zx + xz, yz + zy, zz - xx - yy],
    ]);
    for position in positions {
        let arm = minus(*position, from);
        let twist = cross([x, y, z], arm).map(|value| 2.0 * value);
        *position = plus(plus(to, arm), plus(twist.map(|value| w * value), cross([x, y, z], twist)));
    }
    Ok(())
}

/// The root mean square distance between the two as they lie.
pub fn rmsd(a: &[Vector], b: &[Vector]) -> Result<f64> {
    check(a, b)?;
    let squares = a.iter().zip(b).map(|(&a, &b)| dot(minus(a, b), minus(a, b)));
    Ok((squares.sum::<f64>() / a.len() as f64).sqrt())
}

fn check(a: &[Vector], b: &[Vector]) -> Result<()> {
    if a.len() != b.len() {
        Err(Error::input(format!("cannot pair {} atoms with {}", a.len(), b.len()))
            .help("give the same atoms, in the same order"))
    } else if a.is_empty() {
        Err(Error::input("there are no atoms to compare").help("check the selection"))
    } else if a.iter().chain(b).flatten().any(|value| !value.is_finite()) {
        Err(Error::input("a position is not finite"))
    } else {
        Ok(())
    }
}

fn centre(points: &[Vector]) -> Vector {
    points.iter().copied().fold([0.0; 3], plus).map(|sum| sum / points.len() as f64)
}

/// Of a symmetric matrix, by Jacobi rotations. They converge quadratically, so a few sweeps are exact.
fn leading_eigenvector(mut matrix: [[f64; 4]; 4]) -> [f64; 4] {
    const SWEEPS: usize = 12;
    let mut vectors = [0, 1, 2, 3].map(|i| [0, 1, 2, 3].map(|j| f64::from(i == j)));
    for (p, q) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)].repeat(SWEEPS) {
        if matrix[p][q] == 0.0 {
            continue;
        }
        let (sin, cos) = (0.5 * (2.0 * matrix[p][q] / (matrix[q][q] - matrix[p][p])).atan()).sin_cos();
        let turn = |a: f64, b: f64| (cos * a - sin * b, sin * a + cos * b);
        for row in matrix.iter_mut().chain(&mut vectors) {
            (row[p], row[q]) = turn(row[p], row[q]);
        }
        let turned = [0, 1, 2, 3].map(|k| turn(matrix[p][k], matrix[q][k]));
        (matrix[p], matrix[q]) = (turned.map(|pair| pair.0), turned.map(|pair| pair.1));
    }
    let best = (1..4).fold(0, |best, k| if matrix[k][k] > matrix[best][best] { k } else { best });
    vectors.map(|row| row[best])
}

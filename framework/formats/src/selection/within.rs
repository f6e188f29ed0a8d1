//! Atoms near others, with open boundaries.

use std::collections::HashMap;

use crate::vector::{Vector, dot, minus};

pub fn within(positions: &[Vector], radius: f64, chosen: &[bool]) -> Vec<bool> {
    // Bins are as wide as the radius, so an atom's neighbours lie in the 27 around it.
    let bin = |position: Vector| position.map(|value| i64::from((value / radius.max(1.0)).floor() as i32));
    let mut bins = HashMap::<_, Vec<Vector>>::new();
    for (&position, _) in positions.iter().zip(chosen).filter(|&(_, &chosen)| chosen) {
        bins.entry(bin(position)).or_default().push(position);
    }
    let near = |position: Vector| {
        let [i, j, k] = bin(position);
        let around = (0..27).filter_map(|n| bins.get(&[i + n / 9 - 1, j + n / 3 % 3 - 1, k + n % 3 - 1]));
        around.flatten().map(|&other| minus(position, other)).any(|gap| dot(gap, gap) <= radius * radius)
    };
    positions.iter().zip(chosen).map(|(&position, &chosen)| chosen || near(position)).collect()
}

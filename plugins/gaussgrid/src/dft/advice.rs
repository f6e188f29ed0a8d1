//! Warnings of input that runs, but is unlikely to mean what was intended.

use std::array::from_fn;

use consort_sdk::rounded;

use crate::cell::{Cell, lattice, length};
use crate::potentials::Mesh;

/// The grids keep their counts, so a larger cell has a lower cutoff.
pub fn stretched(first: &Cell, now: &Cell) -> Option<String> {
    let stretch = (0..3).map(|k| length(now.vectors[k]) / length(first.vectors[k])).fold(0.0, f64::max);
    (stretch > 1.1).then(|| {
        let share = (100.0 / stretch.powi(2)).round();
        format!("the grids have stretched with the cell, which leaves {share}% of their cutoff. Make a new engine for this cell")
    })
}

/// A potential repeats with the cell, so one that is not periodic has a step where the grid's ends meet.
pub fn stepped(mesh: &Mesh, potential: &[f64], density: &[f64]) -> Option<String> {
    (0..3).find_map(|axis| {
        let (mut across, mut beside) = (0.0, 0.0);
        for point in lattice([0; 3], from_fn(|k| if k == axis { 0 } else { mesh.counts[k] as i32 - 1 })) {
            let [a, b, c, d] = [-2, -1, 0, 1].map(|along| potential[mesh.index(from_fn(|k| if k == axis { along } else { point[k] }))]);
            let electrons = density[mesh.index(point)].abs() * mesh.point_volume();
            across += electrons * (c - b).abs();
            beside += electrons * ((b - a).abs() + (d - c).abs());
        }
        (across > 3.0 * beside && across > 1e-5).then(|| {
            format!(
                "`external_potential` has a step where the grid's ends meet along the cell's vector {}, and electrons lie there ({} Ha \
                 on that plane). The grid starts at the origin, so move the atoms to the cell's middle, or make the potential periodic",
                axis + 1,
                rounded(across)
            )
        })
    })
}

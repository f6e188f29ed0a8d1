//! Molecules, from bonds.

use super::integers;
use crate::Array;

/// The columns `molecule` and `bonded_to`. Each molecule's root is its first atom.
pub fn columns(atoms: usize, bonds: &[[usize; 2]]) -> [(&'static str, Array); 2] {
    let mut links: Vec<_> = bonds.iter().flat_map(|&[a, b]| [(a, b), (b, a)]).collect();
    links.sort_unstable();
    let (mut molecule, mut parent, mut count) = (vec![-1; atoms], vec![-1; atoms], 0);
    let mut pending = std::collections::VecDeque::new();
    for root in 0..atoms {
        if molecule[root] >= 0 {
            continue;
        }
        molecule[root] = count;
        pending.push_back(root);
        while let Some(atom) = pending.pop_front() {
            let first = links.partition_point(|link| link.0 < atom);
            for &(_, other) in links[first..].iter().take_while(|link| link.0 == atom) {
                if molecule[other] < 0 {
                    (molecule[other], parent[other]) = (count, atom as i64);
                    pending.push_back(other);
                }
            }
        }
        count += 1;
    }
    [("molecule", integers(molecule.into_iter())), ("bonded_to", integers(parent.into_iter()))]
}

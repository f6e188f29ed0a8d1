//! A cell list in fractions of the cell, which finds the images of atoms round an atom.

use std::array::from_fn;

use crate::cell::{Cell, Vector, combine, lattice, minus};

pub struct Bins {
    cell: Cell,
    counts: [i32; 3],
    /// How many bins the range spans.
    around: Vector,
    /// Each atom's bin, its place when it is moved into the cell, and the cells by which it was out.
    homes: Vec<([i32; 3], Vector, [i32; 3])>,
    members: Vec<Vec<usize>>,
}

impl Bins {
    /// None if so many atoms are within the range of each other that a search would not end.
    pub fn new(cell: &Cell, places: &[Vector], range: f64) -> Option<Self> {
        let most = (places.len() as f64).cbrt().ceil();
        let counts = cell.widths.map(|width| (2.0 * width / range).clamp(1.0, most) as i32);
        let around: Vector = from_fn(|k| (range / cell.widths[k] * f64::from(counts[k])).ceil());
        let searched: f64 = (0..3).map(|k| (2.0 * around[k] + 1.0) / f64::from(counts[k])).product();
        // Condensed matter has a few thousand atoms in that range at most.
        let within_reach = places.len() as f64 * 4.2 * range.powi(3) / cell.volume;
        if searched * (places.len() as f64).powi(2) > 1e9 || searched > 1e6 || within_reach > 1e5 {
            return None;
        }
        let homes = places.iter().map(|&place| {
            let fractions = cell.fractions(place);
            let cells = fractions.map(f64::floor);
            let bin =
                from_fn(|k| (((fractions[k] - cells[k]) * f64::from(counts[k])) as i32).min(counts[k] - 1));
            (bin, minus(place, combine(cells, &cell.vectors)), cells.map(|cells| cells as i32))
        });
        let members = vec![Vec::new(); counts.iter().product::<i32>() as usize];
        let mut bins = Self { cell: *cell, counts, around, homes: homes.collect(), members };
        for atom in 0..places.len() {
            let number = bins.number(bins.homes[atom].0);
            bins.members[number].push(atom);
        }
        Some(bins)
    }

    fn number(&self, bin: [i32; 3]) -> usize {
        ((bin[0] * self.counts[1] + bin[1]) * self.counts[2] + bin[2]) as usize
    }

    /// Visits the images of the atoms from `least` on that are in range of `atom`, itself among them, and some that
    /// are not: each one's atom, the way to it, and the cells by which it is moved.
    #[inline(always)]
    pub fn each_near(&self, atom: usize, least: usize, mut visit: impl FnMut(usize, Vector, [i32; 3])) {
        let (home, place, cells) = self.homes[atom];
        let ends = |sign: f64| from_fn(|k| home[k] + (sign * self.around[k]) as i32);
        for bin in lattice(ends(-1.0), ends(1.0)) {
            let image: [i32; 3] = from_fn(|k| bin[k].div_euclid(self.counts[k]));
            let seen_from = minus(place, combine(image.map(f64::from), &self.cell.vectors));
            let members = &self.members[self.number(from_fn(|k| bin[k] - image[k] * self.counts[k]))];
            for &other in members.iter().filter(|&&other| other >= least) {
                let (_, own, out) = self.homes[other];
                visit(
                    other,
                    minus(own, seen_from),
                    from_fn(|k| image[k].wrapping_add(cells[k]).wrapping_sub(out[k])),
                );
            }
        }
    }
}

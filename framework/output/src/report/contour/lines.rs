//! Marching squares.

use std::collections::{BTreeMap, BTreeSet};

/// The lines where `values` cross `level`, as fractional indices. A closed line ends where it starts.
///
/// With `log`, values of one sign are taken to change exponentially between samples, as densities do.
pub fn trace(values: &[f64], [columns, rows]: [usize; 2], level: f64, log: bool) -> Vec<Vec<[f64; 2]>> {
    // From the side where a line enters a square to the side where it leaves, with higher values on its left.
    let mut next = BTreeMap::new();
    for first in (0..columns - 1).flat_map(|column| column * rows..(column + 1) * rows - 1) {
        let corners = [first, first + rows, first + rows + 1, first + 1];
        let above = corners.map(|corner| values[corner] >= level);
        if above == [above[0]; 4] || !corners.iter().all(|&corner| values[corner].is_finite()) {
            continue;
        }
        let side = |k: usize| [usize::min, usize::max].map(|end| end(corners[k % 4], corners[(k + 1) % 4]));
        // The mean decides which way the two lines of a saddle turn.
        let turns = if corners.iter().map(|&corner| values[corner]).sum::<f64>() >= 4.0 * level {
            [1, 2, 3]
        } else {
            [3, 2, 1]
        };
        for k in (0..4).filter(|&k| above[k] && !above[(k + 1) % 4]) {
            let exit = turns.into_iter().map(|turn| k + turn).find(|&k| !above[k % 4] && above[(k + 1) % 4]);
            next.extend(exit.map(|exit| (side(k), side(exit))));
        }
    }
    let crossing = |[from, to]: [usize; 2]| {
        let (a, b) = (values[from], values[to]);
        let share = match (level / a).ln() / (b / a).ln() {
            share if log && 0.0 < share && share <= 1.0 => share,
            _ => (level - a) / (b - a),
        };
        let [column, row] = [from / rows, from % rows].map(|index| index as f64);
        if to == from + 1 { [column, row + share] } else { [column + share, row] }
    };
    // Open lines come first, so that none is begun in its middle.
    let entered: BTreeSet<_> = next.values().copied().collect();
    let mut starts: Vec<_> = next.keys().copied().collect();
    starts.sort_by_key(|side| entered.contains(side));
    let line = |start| std::iter::successors(Some(start), |side| next.remove(side)).map(crossing).collect();
    starts.into_iter().map(line).filter(|line: &Vec<_>| line.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(value: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        (0..21 * 31).map(|node| value(f64::from(node / 31) - 10.0, f64::from(node % 31) - 15.0)).collect()
    }

    #[test]
    fn a_cusp_gives_one_closed_circle() {
        let values = sampled(|x, y| (-2.0 * x.hypot(y)).exp());
        let [line] = &trace(&values, [21, 31], (-2.0 * 6.3f64).exp(), true)[..] else { panic!() };
        assert_eq!(line.first(), line.last());
        assert!(line.iter().all(|[x, y]| ((x - 10.0).hypot(y - 15.0) - 6.3).abs() < 0.02));
    }

    #[test]
    fn a_saddle_gives_two_open_branches() {
        let values = sampled(|x, y| (x - 0.5) * (y - 0.5));
        for level in [-0.1, 0.1] {
            let lines = trace(&values, [21, 31], level, false);
            assert_eq!(lines.len(), 2);
            for line in lines {
                assert!(line.iter().all(|[x, y]| ((x - 10.5) * (y - 15.5) - level).abs() < 1e-12));
                assert!(line.iter().all(|[x, _]| (*x > 10.5) == (line[0][0] > 10.5)));
            }
        }
    }

    #[test]
    fn a_line_stops_at_missing_values() {
        let values = sampled(|x, y| if y == 0.0 { f64::NAN } else { x });
        assert_eq!(trace(&values, [21, 31], 0.5, false).iter().map(Vec::len).collect::<Vec<_>>(), [15, 15]);
    }
}

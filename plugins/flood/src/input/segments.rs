//! Makes drawn lines fit to mesh. Lines that nearly touch would leave slivers, which collapse the step.

use std::collections::{BTreeSet, HashMap};

use super::place::distance_to;
use crate::domain::{Bounds, Point, bounds_of, cross, dot, length, minus, overlap};

/// Points that are no closer to each other than `reach`.
struct Vertices {
    all: Vec<Point>,
    squares: HashMap<[i64; 2], Vec<usize>>,
    reach: f64,
}

impl Vertices {
    fn snap(&mut self, point: Point) -> usize {
        let [i, j] = point.map(|own| (own / self.reach).floor() as i64);
        let around = (0..9).filter_map(|n| self.squares.get(&[i + n / 3 - 1, j + n % 3 - 1])).flatten();
        around.copied().filter(|&own| length(minus(self.all[own], point)) < self.reach).min().unwrap_or_else(
            || {
                self.squares.entry([i, j]).or_default().push(self.all.len());
                self.all.push(point);
                self.all.len() - 1
            },
        )
    }
}

fn along([a, b]: [Point; 2], share: f64) -> Point {
    [0, 1].map(|k| a[k] * (1.0 - share) + b[k] * share)
}

fn clip(ends: [Point; 2], bounds: Bounds) -> Option<[Point; 2]> {
    let (way, mut shares) = (minus(ends[1], ends[0]), [0f64, 1.0]);
    for k in (0..2).filter(|&k| way[k] != 0.0) {
        let [a, b] = bounds.map(|side| (side[k] - ends[0][k]) / way[k]);
        shares = [shares[0].max(a.min(b)), shares[1].min(a.max(b))];
    }
    (shares[0] < shares[1] && overlap(&bounds_of(ends), &bounds))
        .then(|| shares.map(|share| along(ends, share)))
}

/// The lines' segments within some bounds, split where they cross or pass within `reach` of another's end.
/// Of two points that near, the earlier stays.
pub fn tidy(lines: &[Vec<Point>], bounds: Bounds, reach: f64) -> Vec<[Point; 2]> {
    let mut vertices = Vertices { all: Vec::new(), squares: HashMap::new(), reach };
    let clipped =
        lines.iter().flat_map(|line| line.windows(2)).filter_map(|ends| clip([ends[0], ends[1]], bounds));
    let mut segments: Vec<_> = clipped.map(|ends| ends.map(|end| vertices.snap(end))).collect();
    // A split bends a segment, which may bring it near another. Few rounds are ever needed.
    for _ in 0..8 {
        let distinct: BTreeSet<_> =
            segments.iter().filter(|[a, b]| a != b).map(|&[a, b]| [a.min(b), a.max(b)]).collect();
        segments = distinct.into_iter().collect();
        let stops = stops(&segments, &mut vertices);
        if stops.iter().all(|own| own.len() == 2) {
            break;
        }
        segments = stops.iter().flat_map(|own| own.windows(2)).map(|ends| [ends[0], ends[1]]).collect();
    }
    segments.into_iter().map(|ends| ends.map(|end| vertices.all[end])).collect()
}

/// The vertices that each segment must pass through, in order.
fn stops(segments: &[[usize; 2]], vertices: &mut Vertices) -> Vec<Vec<usize>> {
    let (reach, places): (_, Vec<_>) =
        (vertices.reach, segments.iter().map(|ends| ends.map(|end| vertices.all[end])).collect());
    let boxes: Vec<_> = places
        .iter()
        .map(|&ends| bounds_of(ends))
        .map(|[low, high]| [low, high.map(|own| own + reach)])
        .collect();
    let (mut order, mut stops): (Vec<_>, Vec<_>) =
        segments.iter().enumerate().map(|(n, ends)| (n, ends.to_vec())).unzip();
    order.sort_by(|&a, &b| boxes[a][0][0].total_cmp(&boxes[b][0][0]));
    for (rank, &one) in order.iter().enumerate() {
        let later = order[rank + 1..].iter().take_while(|&&other| boxes[other][0][0] <= boxes[one][1][0]);
        for &other in later.filter(|&&other| overlap(&boxes[one], &boxes[other])) {
            let mut touches = false;
            for (own, end) in [(one, other), (other, one)]
                .into_iter()
                .flat_map(|(own, by)| segments[by].map(|end| (own, end)))
            {
                if distance_to(places[own], vertices.all[end]) < reach {
                    stops[own].push(end);
                    touches = true;
                }
            }
            let ([a, b], [c, d]) = (places[one], places[other]);
            let [s, t] = [minus(d, c), minus(b, a)]
                .map(|way| cross(minus(c, a), way) / cross(minus(b, a), minus(d, c)));
            if !touches && (0.0..1.0).contains(&s) && (0.0..1.0).contains(&t) {
                let crossing = vertices.snap(along([a, b], s));
                [one, other].into_iter().for_each(|own| stops[own].push(crossing));
            }
        }
    }
    for (own, &[a, b]) in stops.iter_mut().zip(&places) {
        let way = |&vertex: &usize| dot(minus(vertices.all[vertex], a), minus(b, a));
        own.sort_by(|x, y| way(x).total_cmp(&way(y)).then(x.cmp(y)));
        own.dedup();
    }
    stops
}

//! Finding the triangle that a place is in. It keeps nothing from one search to the next, so the answer
//! depends on the place alone.

use std::collections::VecDeque;
use std::rc::Rc;

use consort_expr::Binary::*;
use consort_expr::Node;
use consort_expr::bins::{HEADER_WORDS, Header, TRIANGLE};
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use super::Mesh;
use crate::Runtime;
use crate::pass::{Formula, Source, Stencil, sum};

const TRIANGLES_PER_BIN: f64 = 16.0;
const MOST_PARTS: f64 = 256.0;
/// A place is in a triangle if no weight is further below zero.
const EDGE: f64 = 1e-7;

/// After the six numbers that a search reads, a triangle has its cell and its three nodes.
pub(super) struct Locator {
    bins: Source,
    triangles: Source,
}

pub(super) struct Located {
    pub cell: Node,
    pub inside: Node,
    /// The weights of its nodes, for a value and for the slopes along x and y.
    pub nodes: Stencil,
    pub slopes: [Stencil; 2],
}

/// The squares of a lattice that a box meets, with a margin for rounding.
fn squares([low, high]: [[f64; 2]; 2], counts: [usize; 2]) -> impl Iterator<Item = usize> {
    let [xs, ys] = [0, 1].map(|k| {
        ((low[k] - 1e-6) as usize).min(counts[k] - 1)..=((high[k] + 1e-6) as usize).min(counts[k] - 1)
    });
    xs.flat_map(move |x| ys.clone().map(move |y| x * counts[1] + y))
}

impl Locator {
    pub fn new(mesh: &Mesh, runtime: &Rc<Runtime>) -> Result<Self> {
        let numbers = |&(cell, nodes): &(u32, [u32; 3])| -> [f64; TRIANGLE] {
            let ([a, b, c], [p, q, r]) = (nodes.map(|node| mesh.nodes[node as usize]), nodes.map(f64::from));
            let [u, v] = [b, c].map(|own| [own[0] - a[0], own[1] - a[1]]);
            let twice = u[0] * v[1] - u[1] * v[0];
            [a[0], a[1], v[1] / twice, -v[0] / twice, -u[1] / twice, u[0] / twice, cell.into(), p, q, r]
        };
        let triangles: Vec<_> = mesh.triangles.iter().flat_map(numbers).collect();
        let too_large = || Error::input("the mesh is too large to locate points in");
        Ok(Self {
            bins: Source::of_values(runtime, "a mesh's bins", &bins(mesh).ok_or_else(too_large)?)?,
            triangles: Source::of_values(runtime, "a mesh's triangles", &triangles)?,
        })
    }

    /// A place outside has the weights of a place on the edge near it.
    pub fn find(&self, formula: &mut Formula, [x, y, _]: [Node; 3]) -> Result<Located> {
        let triangle = formula.locate([&self.bins, &self.triangles], x, y)?;
        let first = formula.graph.with(Multiply, triangle, TRIANGLE as f64);
        let number = |k: usize| {
            let place = formula.graph.with(Add, first, k as f64);
            formula.gather(&self.triangles, place)
        };
        let (own, graph) = ((0..TRIANGLE).map(number).collect::<Result<Vec<_>>>()?, &mut formula.graph);
        let (offset, zero, one) = (
            [graph.binary(Subtract, x, own[0]), graph.binary(Subtract, y, own[1])],
            graph.constant(0.0),
            graph.constant(1.0),
        );
        let [u, v] = [2, 4].map(|row| {
            let terms = [0, 1].map(|k| graph.binary(Multiply, own[row + k], offset[k]));
            sum(graph, &terms)
        });
        let mut with_first = |total: Node, u: Node, v: Node| {
            let both = graph.binary(Add, u, v);
            [graph.binary(Subtract, total, both), u, v]
        };
        let (weights, slopes) =
            (with_first(one, u, v), [0, 1].map(|k| with_first(zero, own[2 + k], own[4 + k])));
        let (least, edge) =
            (weights.into_iter().reduce(|a, b| graph.binary(Min, a, b)).unwrap_or(u), graph.constant(-EDGE));
        let (inside, weights) =
            (graph.binary(AtMost, edge, least), weights.map(|own| graph.with(Max, own, 0.0)));
        let total = sum(graph, &weights);
        let stencil = |weights: [Node; 3]| Stencil {
            corners: own[7..].iter().copied().zip(weights).collect(),
            inside,
            steps: None,
        };
        let nodes = stencil(weights.map(|own| graph.binary(Divide, own, total)));
        Ok(Located { cell: own[6], inside, nodes, slopes: slopes.map(stencil) })
    }
}

fn bins(mesh: &Mesh) -> Option<Vec<u32>> {
    let (low, sides) = (mesh.reach.map(|ends| ends[0]), mesh.reach.map(|[low, high]| high - low));
    let wanted = (mesh.triangles.len() as f64 / TRIANGLES_PER_BIN).max(1.0);
    let counts = [0, 1].map(|k| (wanted * sides[k] / sides[1 - k]).sqrt().clamp(1.0, wanted) as usize);
    let bins_per_length = [0, 1].map(|k| counts[k] as f64 / sides[k]);
    // Each triangle's box, in bins.
    let boxed = |(_, nodes): &(u32, [u32; 3])| {
        let [a, b, c] =
            nodes.map(|node| [0, 1].map(|k| (mesh.nodes[node as usize][k] - low[k]) * bins_per_length[k]));
        [f64::min, f64::max].map(|pick| [0, 1].map(|k| pick(pick(a[k], b[k]), c[k])))
    };
    let (boxes, mut lists): (Vec<_>, _) =
        (mesh.triangles.iter().map(boxed).collect(), vec![Vec::new(); counts[0] * counts[1]]);
    (0u32..)
        .zip(&boxes)
        .for_each(|(triangle, &own)| squares(own, counts).for_each(|bin| lists[bin].push(triangle)));
    let corner = |bin: usize| [(bin / counts[1]) as f64, (bin % counts[1]) as f64];
    let nearest = |list: &[u32], place: [f64; 2]| {
        let distance = |&triangle: &u32| {
            let [low, high] = boxes[triangle as usize];
            (low[0] + high[0] - 2.0 * place[0]).powi(2) + (low[1] + high[1] - 2.0 * place[1]).powi(2)
        };
        list.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    // An empty bin takes a triangle from a neighbour that is nearer to the mesh.
    let mut front: VecDeque<_> = (0..lists.len()).filter(|&bin| !lists[bin].is_empty()).collect();
    while let Some(bin) = front.pop_front() {
        let [x, y] = corner(bin);
        for next in [[[x - 0.5, y + 0.5], [x + 1.5, y + 0.5]], [[x + 0.5, y - 0.5], [x + 0.5, y + 1.5]]]
            .into_iter()
            .flat_map(|line| squares(line, counts))
        {
            if lists[next].is_empty() {
                lists[next] = nearest(&lists[bin], corner(next).map(|own| own + 0.5)).into_iter().collect();
                front.push_back(next);
            }
        }
    }
    let cut = |(bin, list): (usize, &Vec<u32>)| {
        let (side, corner) = ((list.len() as f64 / 2.0).sqrt().clamp(1.0, MOST_PARTS) as usize, corner(bin));
        let mut pairs = Vec::new();
        for &triangle in list {
            let own = boxes[triangle as usize].map(|end| [0, 1].map(|k| (end[k] - corner[k]) * side as f64));
            pairs.extend(squares(own, [side; 2]).map(|part| (part, triangle)));
        }
        pairs.sort_unstable();
        let (mut ends, mut candidates, mut rest) = (Vec::new(), Vec::new(), pairs.into_iter().peekable());
        for part in 0..side * side {
            candidates.extend(std::iter::from_fn(|| rest.next_if(|own| own.0 == part)).map(|own| own.1));
            if ends.last().unwrap_or(&0) == &candidates.len() {
                let centre =
                    [0, 1].map(|k| corner[k] + ([part / side, part % side][k] as f64 + 0.5) / side as f64);
                candidates.extend(nearest(
                    &list.iter().copied().step_by(list.len().div_ceil(256)).collect::<Vec<_>>(),
                    centre,
                ));
            }
            ends.push(candidates.len());
        }
        (side, ends, candidates)
    };
    let all: Vec<_> = lists.par_iter().enumerate().map(cut).collect();
    let header = Header { low, bins_per_length, counts: counts.map(|count| count as u32) };
    let (mut words, mut next) = (bytemuck::cast_slice(&[header]).to_vec(), HEADER_WORDS + 2 * all.len());
    for (side, ends, _) in &all {
        words.extend([next as u32, *side as u32]);
        next += ends.len();
    }
    next += 1;
    words.push(next as u32);
    for (_, ends, candidates) in &all {
        words.extend(ends.iter().map(|end| (next + end) as u32));
        next += candidates.len();
    }
    words.extend(all.iter().flat_map(|own| &own.2));
    (words.len() <= i32::MAX as usize).then_some(words)
}

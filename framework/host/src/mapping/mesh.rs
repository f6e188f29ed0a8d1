//! A mesh in plan, as triangles, and values at its nodes from those in its cells.

use std::cell::OnceCell;
use std::f64::consts::{PI, TAU};
use std::rc::Rc;

use consort_expr::weights::Factor;
use consort_sdk::{Error, Result, Support};
use rayon::prelude::*;

use super::locator::Locator;
use super::matrix::Table;
use crate::{Elements, Runtime};

pub(crate) struct Mesh {
    pub(super) node_field: String,
    pub(super) nodes: Vec<[f64; 2]>,
    /// Of cells.
    pub(super) count: usize,
    /// Each one's cell and nodes. A quadrilateral makes two.
    pub(super) triangles: Vec<(u32, [u32; 3])>,
    pub(super) reach: [[f64; 2]; 2],
    centres: Vec<[f64; 2]>,
    locator: OnceCell<Rc<Locator>>,
    node_means: OnceCell<Table>,
}

impl Elements {
    /// It is read once.
    pub(super) fn mesh(&self) -> Result<Rc<Mesh>> {
        let member = &self.member;
        if let Some((_, known)) = member.meshes.borrow().iter().find(|own| own.0 == self.support) {
            return Ok(known.clone());
        }
        let Support::Mesh { count, nodes, corners, .. } = self.support()? else {
            return Err(Error::failed(format!("{} is no mesh", self.title())));
        };
        let [places, corners] = [&nodes, &corners].map(|name| member.without_stepping(|| member.array(name)));
        let (places, corners) = (places?, corners?);
        let width = |array: &consort_formats::Array| array.shape().get(1).copied().unwrap_or(1);
        let faulty = || {
            Error::input(format!(
                "{} has a cell with a wrong node, or none with an area in x and y",
                self.title()
            ))
        };
        let places: Option<Vec<_>> =
            places.numbers()?.chunks(width(&places)).map(|own| own.first_chunk().copied()).collect();
        let places =
            places.filter(|all| all.as_flattened().iter().all(|own| own.is_finite())).ok_or_else(faulty)?;
        let mesh =
            Mesh::new(nodes, places, count, corners.numbers()?.chunks(width(&corners))).ok_or_else(faulty)?;
        let mesh = Rc::new(mesh);
        member.meshes.borrow_mut().push((self.support.clone(), mesh.clone()));
        Ok(mesh)
    }
}

impl Mesh {
    fn new<'a>(
        node_field: String,
        nodes: Vec<[f64; 2]>,
        count: usize,
        cells: impl Iterator<Item = &'a [f64]>,
    ) -> Option<Self> {
        let (mut triangles, mut centres) = (Vec::new(), Vec::new());
        let turn = |own: [u32; 3]| {
            let [a, b, c] = own.map(|node| nodes[node as usize]);
            (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        };
        for (cell, corners) in (0..).zip(cells) {
            let corners = corners.strip_suffix(&[-1.0]).unwrap_or(corners);
            corners.iter().all(|node| (0.0..nodes.len() as f64).contains(node)).then_some(())?;
            centres.push([0, 1].map(|k| {
                corners.iter().map(|&node| nodes[node as usize][k]).sum::<f64>() / corners.len() as f64
            }));
            let pick = |places: [usize; 3]| places.map(|place| corners[place] as u32);
            let halves = match corners.len() {
                3 => [Some(pick([0, 1, 2])), None],
                // The diagonal must lie inside it.
                4 if turn(pick([0, 1, 2])) * turn(pick([0, 2, 3])) < 0.0 => {
                    [[1, 2, 3], [1, 3, 0]].map(|own| Some(pick(own)))
                }
                4 => [[0, 1, 2], [0, 2, 3]].map(|own| Some(pick(own))),
                _ => return None,
            };
            triangles
                .extend(halves.into_iter().flatten().filter(|&own| turn(own) != 0.0).map(|own| (cell, own)));
        }
        let used = triangles.iter().flat_map(|own| own.1).map(|node| nodes[node as usize]);
        let reach = [0, 1].map(|k| {
            used.clone().fold([f64::MAX, f64::MIN], |[low, high], own| [low.min(own[k]), high.max(own[k])])
        });
        let (locator, node_means) = Default::default();
        (!triangles.is_empty()).then_some(Self {
            node_field,
            nodes,
            count,
            triangles,
            reach,
            centres,
            locator,
            node_means,
        })
    }

    pub(super) fn locator(&self, runtime: &Rc<Runtime>) -> Result<Rc<Locator>> {
        if self.locator.get().is_none() {
            _ = self.locator.set(Rc::new(Locator::new(self, runtime)?));
        }
        Ok(self.locator.get().expect("it was just made").clone())
    }

    /// The weights of each node's cells. They are above zero, so there are no new extremes.
    pub(super) fn node_means(&self, runtime: &Rc<Runtime>) -> Result<Table> {
        if self.node_means.get().is_none() {
            let mut pairs: Vec<_> =
                self.triangles.iter().flat_map(|&(cell, nodes)| nodes.map(|node| [node, cell])).collect();
            pairs.par_sort_unstable();
            pairs.dedup();
            let (mut factor, mut rest) = (Factor::new(2), &pairs[..]);
            for (node, place) in (0..).zip(&self.nodes) {
                let own = rest
                    .split_off(..rest.iter().take_while(|pair| pair[0] == node).count())
                    .unwrap_or_default();
                let offsets = own.iter().map(|pair| {
                    (pair[1] as usize, [0, 1].map(|k| self.centres[pair[1] as usize][k] - place[k]))
                });
                factor.push_row(mean_values(offsets));
            }
            _ = self
                .node_means
                .set(super::matrix::table(runtime, &[Factor::unit(), Factor::unit(), factor])?);
        }
        Ok(self.node_means.get().expect("it was just made").clone())
    }
}

/// Floater's mean value coordinates, which give a linear field exactly. Where the cells do not surround the node,
/// no weights above zero can, and they go by inverse distance.
fn mean_values(offsets: impl Iterator<Item = (usize, [f64; 2])>) -> Vec<(usize, f64)> {
    let mut ring: Vec<_> = offsets.map(|(cell, [x, y])| (cell, y.atan2(x), x.hypot(y).max(1e-300))).collect();
    ring.sort_by(|a, b| a.1.total_cmp(&b.1));
    let count = ring.len();
    let gap = |k: usize| (ring[(k + 1) % count].1 - ring[k % count].1).rem_euclid(TAU);
    let surround = count > 2 && (0..count).all(|k| gap(k) < PI - 1e-6);
    let weight = |k: usize| if surround { (gap(k + count - 1) / 2.0).tan() + (gap(k) / 2.0).tan() } else { 1.0 } / ring[k].2;
    let mut weights: Vec<_> = (0..count).map(|k| (ring[k].0, weight(k))).collect();
    let total: f64 = weights.iter().map(|own| own.1).sum();
    weights.iter_mut().for_each(|own| own.1 /= total);
    weights
}

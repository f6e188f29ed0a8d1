//! A mesh that recordings share.

use consort_formats::{Array, Data};
use consort_sdk::Result;
use consort_sdk::units::Unit;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::packed;
use crate::zarr::{Writer, key};

/// A triangle's fourth corner.
pub const NO_CORNER: u32 = u32::MAX;

pub fn corners_of(cell: &[u32; 4]) -> &[u32] {
    &cell[..if cell[3] == NO_CORNER { 3 } else { 4 }]
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    #[serde(with = "packed::numbers")]
    pub nodes: Vec<[f64; 3]>,
    #[serde(with = "packed::numbers")]
    corners: Vec<[u32; 4]>,
    #[serde(with = "packed::unit")]
    pub length: Unit,
}

impl Mesh {
    pub fn new(nodes: Vec<[f64; 3]>, corners: Vec<[u32; 4]>, length: Unit) -> Self {
        Self { nodes, corners, length }
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u32]> {
        self.corners.iter().map(corners_of)
    }

    /// Writes it once for each group. Gives the cells' dimension, and then the names of their centres.
    pub fn store(&self, store: &mut Writer, group: &str, number: usize) -> Result<Vec<String>> {
        let stems = [
            "cell",
            "cell_x",
            "cell_y",
            "cell_z",
            "node",
            "node_x",
            "node_y",
            "node_z",
            "corner",
            "cell_nodes",
        ];
        let (names, new) = store.share(group, format!("mesh {number}"), &stems)?;
        if new {
            let lengths = |values| Array::column(Data::F64(values)).with_unit(self.length.clone());
            for k in 0..3 {
                let centre = |cell: &[u32]| {
                    cell.iter().map(|&node| self.nodes[node as usize][k]).sum::<f64>() / cell.len() as f64
                };
                store.put(
                    &key(group, &names[1 + k]),
                    &lengths(self.corners.par_iter().map(corners_of).map(centre).collect()),
                    &names[..1],
                )?;
                let nodes = lengths(self.nodes.iter().map(|node| node[k]).collect());
                store.put(&key(group, &names[5 + k]), &nodes, &names[4..5])?;
            }
            let corners = self
                .corners
                .as_flattened()
                .par_iter()
                .map(|&node| if node == NO_CORNER { -1 } else { node.into() });
            let corners = Array::new(Data::Integer(corners.collect()), &[self.corners.len(), 4]);
            store.put(&key(group, &names[9]), &corners, &[names[0].clone(), names[8].clone()])?;
        }
        Ok(names[..4].to_vec())
    }
}

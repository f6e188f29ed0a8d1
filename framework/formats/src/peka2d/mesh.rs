//! The `.FED` file: nodes, then cells with their roughness, bed and level.

use consort_sdk::Result;

use super::{end, node, not_negative};
use crate::Datum;
use crate::make::{integers, map_of, points};
use crate::words::{Words, whole};

#[derive(Default)]
pub struct Mesh {
    pub terrain: Datum,
    pub node_count: usize,
    pub manning: Vec<f64>,
    pub bed: Vec<f64>,
    pub level: Vec<f64>,
}

pub fn read(words: &mut Words) -> Result<Mesh> {
    let cell_count =
        words.parsed("a number of cells above zero", |word| whole(word).filter(|&count| count > 0))?;
    let mut mesh = Mesh { node_count: words.count("the number of nodes")?, ..Mesh::default() };
    let sides = words
        .parsed("3 or 4 sides to a cell", |word| word.parse().ok().filter(|sides| (3..=4).contains(sides)))?;
    words.skip(1, "the header's fourth number")?;
    let (mut nodes, mut cells, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    for number in 1..=mesh.node_count {
        // Cells name nodes by their order, so an id out of turn shows a lost or extra word.
        if words.count("a node's number")? != number {
            return Err(words
                .error(format!("expected node {number}"))
                .help("nodes come in order, each with its number, x, y, z and four more words"));
        }
        nodes.push([words.number("a node's x")?, words.number("a node's y")?, words.number("a node's z")?]);
        words.skip(4, "a node's last four words")?;
    }
    for _ in 0..cell_count {
        ids.push(words.integer("a cell's number")?);
        for _ in 0..sides {
            cells.push(node(words, mesh.node_count)?);
        }
        mesh.manning.push(not_negative(words, "a Manning's n of zero or more")?);
        mesh.bed.push(words.number("a cell's bed")?);
        mesh.level.push(words.number("a cell's level")?);
        words.skip(2, "a cell's last two numbers")?;
    }
    end(words)?;
    let terrain = [("nodes", points(nodes)?), ("cells", integers(cells, sides)), ("ids", integers(ids, 1))];
    Ok(Mesh { terrain: map_of(terrain), ..mesh })
}

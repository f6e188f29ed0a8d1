//! The `.FED` file: nodes, then cells with their roughness, bed and level.

use consort_sdk::Result;

use super::{end, node, not_negative};
use crate::Datum;
use crate::make::{integers, map_of, points};
use crate::words::{Words, whole};

pub struct Mesh {
    pub terrain: Datum,
    pub node_count: usize,
    pub manning: Vec<f64>,
    pub bed: Vec<f64>,
    pub level: Vec<f64>,
}

#[derive(Default)]
struct Cells {
    ids: Vec<i64>,
    corners: Vec<i64>,
    manning: Vec<f64>,
    bed: Vec<f64>,
    level: Vec<f64>,
}

fn joined<T: Copy>(runs: &[Cells], column: fn(&Cells) -> &[T]) -> Vec<T> {
    runs.iter().map(column).collect::<Vec<_>>().concat()
}

pub fn read(words: &mut Words) -> Result<Mesh> {
    let cell_count = words.parsed("a number of cells above zero", |word| {
        usize::try_from(whole(word)?).ok().filter(|&count| count > 0)
    })?;
    let node_count = words.count("the number of nodes")?;
    let sides = words
        .parsed("3 or 4 sides to a cell", |word| word.parse().ok().filter(|sides| (3..=4).contains(sides)))?;
    words.skip(1, "the header's fourth number")?;
    let nodes = words.records(node_count, 8, |words, row, nodes: &mut Vec<_>| {
        // Cells name nodes by their order, so an id out of turn shows a lost or extra word.
        if words.count("a node's number")? != row + 1 {
            return Err(words
                .error(format!("expected node {}", row + 1))
                .help("nodes come in order, each with its number, x, y, z and four more words"));
        }
        nodes.push([words.number("a node's x")?, words.number("a node's y")?, words.number("a node's z")?]);
        words.skip(4, "a node's last four words")
    })?;
    let cells = words.records(cell_count, sides + 6, |words, _, cells: &mut Cells| {
        cells.ids.push(words.integer("a cell's number")?);
        for _ in 0..sides {
            cells.corners.push(node(words, node_count)?);
        }
        cells.manning.push(not_negative(words, "a Manning's n of zero or more")?);
        cells.bed.push(words.number("a cell's bed")?);
        cells.level.push(words.number("a cell's level")?);
        words.skip(2, "a cell's last two numbers")
    })?;
    end(words)?;
    Ok(Mesh {
        terrain: map_of([
            ("nodes", points(nodes.concat())?),
            ("cells", integers(joined(&cells, |run| &run.corners), sides)),
            ("ids", integers(joined(&cells, |run| &run.ids), 1)),
        ]),
        node_count,
        manning: joined(&cells, |run| &run.manning),
        bed: joined(&cells, |run| &run.bed),
        level: joined(&cells, |run| &run.level),
    })
}

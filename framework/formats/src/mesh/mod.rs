//! Meshes of triangles and quadrilaterals, as the map that scripts and engines share.

pub mod gmsh;
pub mod sms;

use std::collections::HashMap;

use consort_geo::{Crs, Transform};
use consort_sdk::{Error, Result};

use crate::Datum;
use crate::file::Input;
use crate::make::{integers, map_of, points};

/// A mesh as its file numbers it. Each `place` says where in the file a thing stands.
#[derive(Default)]
struct Mesh {
    nodes: Vec<Node>,
    cells: Vec<Cell>,
    material_names: Vec<(String, i64)>,
    segments: Vec<Segment>,
    line_names: Vec<String>,
}

struct Node {
    id: i64,
    position: [f64; 3],
    place: usize,
}

struct Cell {
    id: i64,
    /// A triangle repeats its first as its last.
    corners: [i64; 4],
    material: i64,
    place: usize,
}

struct Segment {
    /// Its index in `line_names`.
    line: usize,
    ends: [i64; 2],
    place: usize,
}

type Refuse<'a> = &'a dyn Fn(usize, String) -> Error;

impl Mesh {
    fn datum(self, input: &Input, crs: Option<Crs>, refuse: Refuse) -> Result<Datum> {
        let rows = Rows::new(&self.nodes, refuse)?;
        let row = |id: i64, place: usize| {
            rows.get(id).ok_or_else(|| {
                refuse(place, format!("there is no node {id}")).help("check that the file is whole")
            })
        };
        let is_triangle =
            |cell: &Cell| cell.corners[3] == cell.corners[0] || cell.corners[3] == cell.corners[2];
        let width = if self.cells.iter().all(is_triangle) { 3 } else { 4 };
        let mut cells = Vec::with_capacity(self.cells.len() * width);
        for cell in &self.cells {
            for (corner, &id) in cell.corners[..width].iter().enumerate() {
                cells.push(if corner == 3 && is_triangle(cell) { -1 } else { row(id, cell.place)? });
            }
        }
        let mut lines = vec![Vec::new(); self.line_names.len()];
        for Segment { line, ends, place } in &self.segments {
            lines[*line].extend([row(ends[0], *place)?, row(ends[1], *place)?]);
        }
        let lines = self.line_names.into_iter().zip(lines.into_iter().map(|ends| integers(ends, 2)));
        let mut nodes: Vec<_> = self.nodes.iter().map(|node| node.position).collect();
        let crs = crs.map(|crs| into_metres(input, crs, &mut nodes)).transpose()?;
        let names = self.material_names.into_iter().map(|(name, material)| (name, Datum::Integer(material)));
        Ok(map_of([
            ("nodes", points(nodes)?),
            ("cells", integers(cells, width)),
            ("ids", integers(self.cells.iter().map(|cell| cell.id).collect(), 1)),
            ("materials", integers(self.cells.iter().map(|cell| cell.material).collect(), 1)),
            ("material_names", map_of(names)),
            ("lines", map_of(lines)),
            ("crs", crs.map_or(Datum::Null, |crs| Datum::Text(crs.text().into()))),
        ]))
    }

    /// The index of a line, which is added if it is new.
    fn line(&mut self, name: &str, known: &mut HashMap<String, usize>) -> usize {
        *known.entry(name.into()).or_insert_with(|| {
            self.line_names.push(name.into());
            self.line_names.len() - 1
        })
    }
}

/// The row of each node id. Ids are nearly always small, and then index a table.
struct Rows {
    small: Vec<i64>,
    others: HashMap<i64, i64>,
}

impl Rows {
    fn new(nodes: &[Node], refuse: Refuse) -> Result<Self> {
        let mut rows = Self { small: vec![-1; 2 * nodes.len() + 1], others: HashMap::new() };
        for (node, row) in nodes.iter().zip(0..) {
            let slot = rows
                .small
                .get_mut(node.id as usize)
                .unwrap_or_else(|| rows.others.entry(node.id).or_insert(-1));
            if std::mem::replace(slot, row) >= 0 {
                return Err(
                    refuse(node.place, format!("there are two nodes {}", node.id)).help("renumber the mesh")
                );
            }
        }
        Ok(rows)
    }

    fn get(&self, id: i64) -> Option<i64> {
        self.small.get(id as usize).or_else(|| self.others.get(&id)).copied().filter(|&row| row >= 0)
    }
}

/// The metres in a file's x, y and z. Heights are in the unit of the plan unless the system says otherwise.
fn metres_per_unit(crs: &Crs) -> [f64; 3] {
    let plan = crs.metres_per_unit();
    [plan, plan, crs.metres_per_height().unwrap_or(plan)]
}

/// Converts feet, projects degrees, and gives the system that the nodes are then in.
fn into_metres(input: &Input, crs: Crs, nodes: &mut [[f64; 3]]) -> Result<Crs> {
    let (path, factors) = (input.path.display(), metres_per_unit(&crs));
    if factors[0] != 1.0 && crs.metres_per_height().is_none() {
        tracing::warn!("the heights in {path} are taken to be in the unit of {crs}, and converted to metres");
    }
    nodes.iter_mut().for_each(|node| *node = std::array::from_fn(|axis| node[axis] * factors[axis]));
    if !crs.is_geographic() {
        return Ok(crs);
    }
    let utm =
        Crs::utm_at([0, 1].map(|axis| nodes.iter().map(|node| node[axis]).sum::<f64>() / nodes.len() as f64));
    let transform =
        Transform::new(&crs, &utm).map_err(|error| error.within(&path).help("project the mesh to metres"))?;
    for [x, y, _] in nodes {
        [*x, *y] = transform.apply([*x, *y]).ok_or_else(|| {
            input
                .error(format!("({x}, {y}) is not a place in the degrees of {crs}"))
                .help("correct the .prj beside it")
        })?;
    }
    tracing::warn!("{path} is in degrees: it is projected to {utm}");
    Ok(utm)
}

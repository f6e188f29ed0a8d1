//! One frame as a VTK XML file, with its numbers appended raw.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use bytemuck::cast_slice;
use consort_formats::file::write_whole;
use consort_formats::{Array, Data, Table};
use consort_sdk::{Centring, ElementType, Grid, Result};

use super::values::Arrived;
use super::{Declaration, Layout, Mesh, Places};
use crate::report::escape;
use crate::zarr::AXES;

const TRIANGLE: u8 = 5;
const QUADRILATERAL: u8 = 9;

pub fn write(out: &mut dyn Write, what: &Declaration, mesh: Option<&Mesh>, frame: Arrived) -> io::Result<()> {
    match (&what.layout, mesh, frame.places) {
        (Layout::Grid(grid), ..) => image(out, what, grid, frame.bytes),
        (_, Some(mesh), _) => cells(out, what, mesh, frame.bytes),
        (.., Some(places)) => points(out, what, places, frame.bytes),
        _ => Ok(()),
    }
}

/// The arrays that follow the XML, in the order that it names them.
#[derive(Default)]
struct Blocks<'a>(Vec<&'a [u8]>);

impl<'a> Blocks<'a> {
    fn tag(&mut self, name: &str, element: ElementType, more: &str, bytes: &'a [u8]) -> String {
        let kind = match element {
            ElementType::F32 => "Float32",
            ElementType::F64 => "Float64",
            ElementType::I32 => "Int32",
            ElementType::I64 => "Int64",
            ElementType::U8 | ElementType::Bool => "UInt8",
            ElementType::U16 => "UInt16",
            ElementType::U32 => "UInt32",
            ElementType::U64 => "UInt64",
        };
        let offset: usize = self.0.iter().map(|block| 8 + block.len()).sum();
        self.0.push(bytes);
        format!(
            "<DataArray type=\"{kind}\" Name=\"{}\"{more} format=\"appended\" offset=\"{offset}\"/>\n",
            escape(name)
        )
    }

    /// The recording's own values as `PointData` or `CellData`, with the tags of `others`.
    fn values(&mut self, on: &str, what: &Declaration, bytes: &'a [u8], others: &str) -> String {
        let mut more = format!(" NumberOfComponents=\"{}\"", what.width());
        more.extend(
            what.components
                .iter()
                .enumerate()
                .map(|(k, name)| format!(" ComponentName{k}=\"{}\"", escape(name))),
        );
        let role = match what.width() {
            1 => format!(" Scalars=\"{}\"", escape(&what.name)),
            3 => format!(" Vectors=\"{}\"", escape(&what.name)),
            _ => String::new(),
        };
        format!("<{on}Data{role}>\n{}{others}</{on}Data>\n", self.tag(&what.name, what.element, &more, bytes))
    }

    fn positions(&mut self, positions: &'a [[f64; 3]]) -> String {
        let tag = self.tag("Points", ElementType::F64, " NumberOfComponents=\"3\"", cast_slice(positions));
        format!("<Points>\n{tag}</Points>\n")
    }

    /// `block` writes one array's bytes.
    fn write(
        self,
        out: &mut dyn Write,
        (kind, attributes): (&str, &str),
        piece: &str,
        block: impl Fn(&mut dyn Write, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        write!(
            out,
            "<?xml version=\"1.0\"?>\n\
             <VTKFile type=\"{kind}\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n\
             <{kind}{attributes}>\n{piece}</Piece>\n</{kind}>\n<AppendedData encoding=\"raw\">\n_"
        )?;
        for bytes in self.0 {
            out.write_all(&(bytes.len() as u64).to_le_bytes())?;
            block(out, bytes)?;
        }
        out.write_all(b"\n</AppendedData>\n</VTKFile>\n")
    }
}

fn image(out: &mut dyn Write, what: &Declaration, grid: &Grid, bytes: &[u8]) -> io::Result<()> {
    let (mut origin, mut spacing, mut direction, mut extent) =
        (grid.origin, [1.0; 3], [[0.0; 3]; 3], Vec::new());
    for (axis, step) in grid.steps.iter().enumerate() {
        // An axis with one cell stays flat.
        let edges = grid.centring == Centring::Cell && grid.counts[axis] > 1;
        extent.push(format!("0 {}", grid.counts[axis] - usize::from(!edges)));
        let length = step.iter().fold(0.0, |length, &along| f64::hypot(length, along));
        if length == 0.0 {
            direction[axis][axis] = 1.0;
            continue;
        }
        spacing[axis] = length;
        for k in 0..3 {
            direction[k][axis] = step[k] / length;
            origin[k] -= if edges { step[k] / 2.0 } else { 0.0 };
        }
    }
    let list =
        |numbers: &[f64]| numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(" ");
    let (extent, mut blocks) = (extent.join(" "), Blocks::default());
    let attributes = format!(
        " WholeExtent=\"{extent}\" Origin=\"{}\" Spacing=\"{}\" Direction=\"{}\"",
        list(&origin),
        list(&spacing),
        list(direction.as_flattened())
    );
    let on = if grid.centring == Centring::Cell { "Cell" } else { "Point" };
    let piece = format!("<Piece Extent=\"{extent}\">\n{}", blocks.values(on, what, bytes, ""));
    blocks.write(out, ("ImageData", &attributes), &piece, |out, bytes| {
        // A size that is known when compiling makes each copy one instruction.
        match what.width() * what.element.bytes() {
            4 => x_fastest(out, bytes, grid.counts, 4),
            8 => x_fastest(out, bytes, grid.counts, 8),
            size => x_fastest(out, bytes, grid.counts, size),
        }
    })
}

/// Turns a few planes of z at a time, so that each cache line is read once.
#[inline(always)]
fn x_fastest(out: &mut dyn Write, bytes: &[u8], [nx, ny, nz]: [usize; 3], size: usize) -> io::Result<()> {
    const SIDE: usize = 16;
    let mut planes = vec![0; nx * ny * nz.min(SIDE) * size];
    for first in (0..nz).step_by(SIDE) {
        let depth = SIDE.min(nz - first);
        for left in (0..nx).step_by(SIDE) {
            for j in 0..ny {
                for k in 0..depth {
                    for i in left..nx.min(left + SIDE) {
                        let (from, to) =
                            (((i * ny + j) * nz + first + k) * size, ((k * ny + j) * nx + i) * size);
                        planes[to..to + size].copy_from_slice(&bytes[from..from + size]);
                    }
                }
            }
        }
        out.write_all(&planes[..nx * ny * depth * size])?;
    }
    Ok(())
}

fn points(out: &mut dyn Write, what: &Declaration, places: &Places, bytes: &[u8]) -> io::Result<()> {
    let mut blocks = Blocks::default();
    let id = if what.name == "id" { "point_id" } else { "id" };
    let mut others = blocks.tag(id, ElementType::I64, "", cast_slice(&places.ids));
    if !places.diameters.is_empty() && what.name != "diameter" {
        others += &blocks.tag("diameter", ElementType::F64, "", cast_slice(&places.diameters));
    }
    let data = blocks.values("Point", what, bytes, &others);
    vertices(out, blocks, &data, &places.positions)
}

/// Points with a vertex each, so that they show without a filter.
fn vertices(out: &mut dyn Write, blocks: Blocks, data: &str, positions: &[[f64; 3]]) -> io::Result<()> {
    let count = positions.len();
    let counting: Vec<_> = (0..=count as i64).collect();
    let mut blocks = Blocks(blocks.0);
    let piece = format!(
        "<Piece NumberOfPoints=\"{count}\" NumberOfVerts=\"{count}\">\n{data}{}<Verts>\n{}{}</Verts>\n",
        blocks.positions(positions),
        blocks.tag("connectivity", ElementType::I64, "", cast_slice(&counting[..count])),
        blocks.tag("offsets", ElementType::I64, "", cast_slice(&counting[1..])),
    );
    blocks.write(out, ("PolyData", ""), &piece, |out, bytes| out.write_all(bytes))
}

/// A table with `x`, `y` and perhaps `z` as a VTP file. Text becomes each word's place in alphabetical order.
pub fn write_points(path: &Path, table: &Table) -> Result<()> {
    let (unit, mut positions) = (&table.column("x")?.unit, vec![[0.0; 3]; table.rows()]);
    for (k, axis) in AXES.into_iter().enumerate().filter(|&(k, axis)| k < 2 || table.position(axis).is_some())
    {
        let along = table.column(axis)?.to(unit)?;
        positions.iter_mut().zip(&*along.numbers()?).for_each(|(position, &x)| position[k] = x);
    }
    let column = |(name, column): &(String, Array)| match column.data() {
        Data::Text(labels) => {
            let words: Vec<_> = labels.iter().collect::<BTreeSet<_>>().into_iter().collect();
            let places = labels.iter().map(|label| words.partition_point(|word| *word < label) as i32);
            (name.clone(), ElementType::I32, places.flat_map(i32::to_le_bytes).collect())
        }
        numbers => {
            let (element, bytes) = numbers.bytes().expect("it is not text");
            (name.clone(), element, bytes.to_vec())
        }
    };
    let is_axis = |name: &str| AXES.iter().any(|axis| axis.eq_ignore_ascii_case(name));
    let columns: Vec<_> = table.columns().iter().filter(|(name, _)| !is_axis(name)).map(column).collect();
    let mut blocks = Blocks::default();
    let tags: String =
        columns.iter().map(|(name, element, bytes)| blocks.tag(name, *element, "", bytes)).collect();
    write_whole(path, |file| {
        vertices(file, blocks, &format!("<PointData>\n{tags}</PointData>\n"), &positions)
    })
}

fn cells(out: &mut dyn Write, what: &Declaration, mesh: &Mesh, bytes: &[u8]) -> io::Result<()> {
    let (mut corners, mut ends, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    for cell in mesh.cells() {
        corners.extend(cell.iter().map(|&node| i64::from(node)));
        ends.push(corners.len() as i64);
        kinds.push(if cell.len() == 3 { TRIANGLE } else { QUADRILATERAL });
    }
    let mut blocks = Blocks::default();
    let piece = format!(
        "<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{}\">\n{}{}<Cells>\n{}{}{}</Cells>\n",
        mesh.nodes.len(),
        kinds.len(),
        blocks.values("Cell", what, bytes, ""),
        blocks.positions(&mesh.nodes),
        blocks.tag("connectivity", ElementType::I64, "", cast_slice(&corners)),
        blocks.tag("offsets", ElementType::I64, "", cast_slice(&ends)),
        blocks.tag("types", ElementType::U8, "", &kinds),
    );
    blocks.write(out, ("UnstructuredGrid", ""), &piece, |out, bytes| out.write_all(bytes))
}

//! What the formats for maps share. In all of them lengths become Å.

use std::sync::Arc;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};
use rayon::prelude::*;

use crate::cell::Cell;
use crate::file::Input;
use crate::text::{excerpt, pieces};
use crate::vector::{Vector, angstrom};
use crate::{Array, Data, number};

/// The grid of a map that is to be written, in Å.
pub fn grid(map: &Array, format: &str) -> Result<Grid> {
    let Some(grid) = map.grid.as_deref().filter(|_| map.shape().len() == 3 && map.size() > 0) else {
        return Err(Error::input(format!("a .{format} file holds one number at each node of a grid"))
            .help("write a field on a grid, such as an engine's map; other arrays go in .npy or .zarr"));
    };
    let factor = Unit::parse(&grid.unit)?.factor_to(&angstrom())?;
    let scaled = |vector: Vector| vector.map(|length| length * factor);
    Ok(Grid { origin: scaled(grid.origin), steps: grid.steps.map(scaled), unit: "Å".into(), ..grid.clone() })
}

/// `values` must have z fastest, and fill `counts`. Several at each node become a fourth axis.
pub fn new(
    input: &Input,
    values: Data,
    origin: Vector,
    steps: [Vector; 3],
    counts: [usize; 3],
) -> Result<Array> {
    if Cell::new(steps).is_none() || !origin.iter().all(|value| value.is_finite()) {
        return Err(input.error("the grid's origin or steps are impossible").help("check the file's header"));
    }
    let values = Array::column(values);
    let width = values.size() / counts.iter().product::<usize>().max(1);
    let mut map =
        values.reshape(&counts.into_iter().chain((width > 1).then_some(width)).collect::<Vec<_>>())?;
    map.grid = Some(Arc::new(Grid { steps, ..Grid::regular(origin, [0.0; 3], counts, "Å") }));
    Ok(map)
}

/// The number of nodes, unless it is zero or absurd.
pub fn size(counts: [usize; 3]) -> Option<usize> {
    counts.into_iter().try_fold(1, usize::checked_mul).filter(|size| (1..1 << 48).contains(size))
}

/// None of the formats has a place for the values' unit, so it goes in a comment.
pub fn unit_comment(unit: &Unit) -> String {
    format!("values in [{}]", ascii(unit))
}

pub fn ascii(unit: &Unit) -> String {
    unit.to_string().replace('Å', "A").replace('µ', "u")
}

/// The unit in such a comment, or none.
pub fn commented_unit(input: &Input, comments: &str) -> Result<Unit> {
    let ours = comments.split_once("Written by Consort").map(|(_, rest)| rest);
    let unit = ours.and_then(|rest| rest.split_once("values in [")?.1.split_once(']'));
    Unit::parse(unit.map_or("", |(unit, _)| unit))
        .map_err(|error| Error::from(error).within(input.path.display()))
}

/// Exactly `width` numbers for each node, from text that starts on the line `first_line`.
pub fn values(input: &Input, text: &str, first_line: usize, nodes: usize, width: usize) -> Result<Data> {
    let parse = |(first, piece): (usize, &str)| {
        let mut values = Vec::new();
        for (line, number) in piece.lines().zip(first + first_line - 1..) {
            for token in line.split_ascii_whitespace() {
                match token.parse() {
                    Ok(value) => values.push(value),
                    Err(_) => values.extend(number::fixed_width(token).ok_or_else(|| {
                        input
                            .error_at(number, format!("`{}` is not a number", excerpt(token)))
                            .help("check that the file is whole, and holds one map")
                    })?),
                }
            }
        }
        Ok(values)
    };
    let parts: Vec<Result<Vec<f64>>> = pieces(text).into_par_iter().map(parse).collect();
    let values = parts.into_iter().collect::<Result<Vec<_>>>()?.concat();
    if values.len() != nodes * width {
        let each = if width > 1 { format!(" with {width} values each") } else { String::new() };
        return Err(input
            .error_at(
                first_line,
                format!("the grid has {nodes} nodes{each}, and {} values follow", values.len()),
            )
            .help("check that the file is whole, and holds one map"));
    }
    Ok(Data::F64(values))
}

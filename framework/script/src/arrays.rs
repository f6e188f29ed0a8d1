//! Making, indexing and rearranging arrays.

use std::any::TypeId;
use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use consort_formats::{Array, Data, Datum, memory};
use consort_sdk::units::{Unit, suffixes};
use consort_sdk::{Error, Grid, Result};
use rhai::Dynamic;

use crate::arithmetic::{Operator, apply, broadcast, flags};
use crate::bindings::{Bindings, any, known};
use crate::convert::{count, items, to_datum, to_dynamic};
use crate::quantities::with_unit;

pub fn register(bindings: &mut Bindings) {
    let array = TypeId::of::<Array>();
    bindings.engine.register_type_with_name::<Array>("array").register_type_with_name::<rhai::Array>("list");
    bindings.iterate(|array: Array| (0..array.rows()).map(move |row| array.row(row)));
    bindings.raw("index$get$", &[array, any()], |_, arguments| {
        index(&known(arguments[0]), arguments[1]).map(to_dynamic)
    });
    bindings.changing("index$set$", &[array, any(), any()], |_, arguments| {
        let (array, rest) = arguments.split_first_mut().expect("there are three arguments");
        assign(&mut array.write_lock().expect("Rhai matched the type"), rest[0], &to_datum(rest[1])?)
    });

    let mut define = |name, arity, body: fn(&[Datum]) -> Result<Array>| {
        bindings.function(name, arity, move |given| body(given).map(Datum::Array))
    };
    define("array", 1..=1, |given| given[0].array());
    define("zeros", 1..=1, |given| {
        let shape = shape(&given[0])?;
        Ok(Array::new(Data::F64(vec![0.0; memory::room_for("the array", &shape, 8)?]), &shape))
    });
    define("arange", 1..=1, |given| arange(count(&given[0])?));
    define("linspace", 3..=3, |given| {
        let steps = count(&given[2])?;
        let share =
            apply(Operator::Divide, &Datum::Array(arange(steps)?), &Datum::Integer(steps.max(2) as i64 - 1))?;
        let span = apply(Operator::Subtract, &given[1], &given[0])?;
        apply(Operator::Add, &given[0], &apply(Operator::Multiply, &share, &span)?)?.array()
    });
    define("reshape", 2..=2, |given| given[0].array()?.reshape(&shape(&given[1])?));
    define("flatten", 1..=1, |given| given[0].array().and_then(|array| array.reshape(&[array.size()])));
    define("transpose", 1..=1, |given| {
        given[0].array().map(|array| array.transpose(&(0..array.shape().len()).rev().collect::<Vec<_>>()))
    });
    define("stack", 1..=1, |given| stack(&given[0]));
    define("sorted", 1..=1, |given| given[0].array().and_then(|array| Ok(array.take(&order(&[&array])?))));
    define("positions", 1..=1, |given| positions(&given[0].array()?));
    define("on_grid", 3..=3, |given| on_grid(given[0].array()?, &given[1], &given[2]));
    define("select", 3..=3, |given| select(&given[0].array()?, &given[1].array()?, &given[2].array()?));
    bindings.function("norm", 1..=1, |given| {
        let vectors = given[0].array()?;
        norm(&vectors)
            .map(|lengths| if vectors.shape().len() == 1 { lengths.value(0) } else { Datum::Array(lengths) })
    });
    bindings.function("dot", 2..=2, |given| {
        let products = apply(Operator::Multiply, &Datum::Array(given[0].array()?), &given[1])?;
        let products = products.array()?;
        let parts = (0..products.shape()[products.shape().len() - 1]).map(|k| {
            if products.shape().len() == 1 { products.value(k) } else { Datum::Array(products.component(k)) }
        });
        parts.map(Ok).reduce(|sum, part| apply(Operator::Add, &sum?, &part?)).unwrap_or(Ok(Datum::Integer(0)))
    });
    bindings.function("cross", 2..=2, |given| {
        let turned = |vector: &Datum, by: usize| match vector.array()? {
            array if array.shape() == [3] => Ok(Datum::Array(array.take(&[0, 1, 2].map(|k| (k + by) % 3)))),
            _ => Err(vector.mismatch("a vector of 3")),
        };
        let product = |a, b| apply(Operator::Multiply, &turned(&given[0], a)?, &turned(&given[1], b)?);
        apply(Operator::Subtract, &product(1, 2)?, &product(2, 1)?)
    });
    bindings.function("to_list", 1..=1, |given| Ok(Datum::List(items(&given[0]))));
}

pub fn shape(datum: &Datum) -> Result<Vec<usize>> {
    let shape = items(datum).iter().map(count).collect::<Result<Vec<_>>>()?;
    if shape.is_empty() { Err(Error::input("a shape needs at least one count")) } else { Ok(shape) }
}

fn arange(count: usize) -> Result<Array> {
    Ok(Array::column(Data::Integer((0..memory::room_for("the array", &[count], 8)? as i64).collect())))
}

/// What an index picks among some rows.
pub enum Rows {
    One(usize),
    Many(Vec<usize>),
}

/// A negative index counts from the end.
pub fn row(index: i64, rows: usize) -> Result<usize> {
    let row = if index < 0 { index + rows as i64 } else { index };
    usize::try_from(row)
        .ok()
        .filter(|&row| row < rows)
        .ok_or_else(|| Error::input(format!("there is no index {index} among {rows}, counted from 0")))
}

/// An integer, a range, a list of integers, or a mask.
pub fn rows(selector: &Dynamic, rows: usize) -> Result<Rows> {
    let checked = |index: i64| row(index, rows);
    let many = |indices: &mut dyn Iterator<Item = Result<i64>>| {
        indices.map(|index| checked(index?)).collect::<Result<_>>().map(Rows::Many)
    };
    if let Some(range) = selector.read_lock::<Range<i64>>() {
        // Rhai gives `a[2..]` the largest end that there is.
        let [start, end] = [range.start, range.end].map(|n| {
            if n == i64::MAX {
                rows as i64
            } else if (-(rows as i64)..0).contains(&n) {
                n + rows as i64
            } else {
                n
            }
        });
        return many(&mut (start..end).map(Ok));
    } else if let Some(range) = selector.read_lock::<RangeInclusive<i64>>() {
        return many(&mut range.clone().map(Ok));
    }
    match to_datum(selector)? {
        datum @ (Datum::List(_) | Datum::Array(_)) => match datum.array()? {
            mask if matches!(mask.data(), Data::Bool(_)) && mask.shape() != [rows] => {
                Err(Error::input(format!("a mask of shape {:?} cannot pick among {rows} rows", mask.shape())))
            }
            mask if matches!(mask.data(), Data::Bool(_)) => Ok(Rows::Many(
                flags(&mask)?.iter().enumerate().filter(|(_, flag)| **flag).map(|(row, _)| row).collect(),
            )),
            indices => many(&mut (0..indices.size()).map(|place| indices.value(place).integer())),
        },
        single => checked(single.integer()?).map(Rows::One),
    }
}

/// Whether `selector` is a mask with a flag for every value of an array of several axes.
fn masks_values(array: &Array, selector: &Dynamic) -> Option<Dynamic> {
    let mask =
        selector.read_lock::<Array>().filter(|mask| mask.shape() == array.shape() && flags(mask).is_ok())?;
    mask.reshape(&[mask.size()]).ok().filter(|_| array.shape().len() > 1).map(Dynamic::from)
}

pub fn index(array: &Array, selector: &Dynamic) -> Result<Datum> {
    if let Ok(name) = selector.as_immutable_string_ref() {
        return property(array, &name);
    } else if let Some(flat) = masks_values(array, selector) {
        return index(&array.reshape(&[array.size()])?, &flat);
    }
    Ok(match rows(selector, array.rows())? {
        Rows::One(row) => array.row(row),
        Rows::Many(rows) => Datum::Array(array.take(&rows)),
    })
}

pub const AXES: [&str; 3] = ["x", "y", "z"];

/// For a vector whose components have none.
pub fn component_names(count: usize) -> Vec<String> {
    (0..count).map(|k| if count <= AXES.len() { AXES[k].to_owned() } else { k.to_string() }).collect()
}

fn property(array: &Array, name: &str) -> Result<Datum> {
    if let Some(fact) = describe(name, array.shape(), &array.unit, array.grid.as_deref()) {
        return fact;
    }
    match (AXES.iter().position(|&axis| axis == name), array.shape()) {
        (Some(k), &[width @ ..=3]) if k < width => Ok(array.value(k)),
        (Some(k), &[_, .., width @ ..=3]) if k < width => Ok(Datum::Array(array.component(k))),
        (Some(_), shape) => {
            Err(Error::input(format!("an array of shape {shape:?} has no component `{name}`")))
        }
        _ if suffixes().iter().any(|suffix| suffix == name) => with_unit(&Datum::Array(array.clone()), name),
        _ => Err(Error::unknown(
            "property",
            name,
            ["shape", "size", "len", "unit", "grid", "origin", "spacing", "x", "y", "z"],
        )),
    }
}

/// The properties that need no values, which fields share.
pub fn describe(name: &str, shape: &[usize], unit: &Unit, grid: Option<&Grid>) -> Option<Result<Datum>> {
    let lengths = |pick: fn(&Grid) -> Option<[f64; 3]>| {
        let (values, grid) = grid
            .and_then(pick)
            .zip(grid)
            .ok_or_else(|| Error::input(format!("only a map on a regular grid has `{name}`")))?;
        Ok(Datum::Array(Array::column(Data::F64(values.into())).with_unit(Unit::parse(&grid.unit)?)))
    };
    Some(match name {
        "shape" => Ok(Datum::List(shape.iter().map(|&count| Datum::Integer(count as i64)).collect())),
        "size" => Ok(Datum::Integer(shape.iter().product::<usize>() as i64)),
        "len" => Ok(Datum::Integer(shape[0] as i64)),
        "unit" => Ok(Datum::Text(unit.to_string())),
        "grid" => grid.ok_or_else(|| Error::input("only a map has `grid`")).and_then(grid_settings),
        "origin" => lengths(|grid| Some(grid.origin)),
        "spacing" => lengths(Grid::spacing),
        _ => return None,
    })
}

/// A grid as an engine's parameter takes it.
fn grid_settings(grid: &Grid) -> Result<Datum> {
    let unit = Unit::parse(&grid.unit)?;
    let lengths = |values: &[f64], shape: &[usize]| {
        Datum::Array(Array::new(Data::F64(values.to_vec()), shape).with_unit(unit.clone()))
    };
    let counts = Datum::List(grid.counts.map(|count| Datum::Integer(count as i64)).into());
    let entries = [
        ("origin", lengths(&grid.origin, &[3])),
        ("steps", lengths(grid.steps.as_flattened(), &[3, 3])),
        ("counts", counts),
    ];
    Ok(Datum::Map(entries.map(|(name, value)| (name.to_owned(), value)).into()))
}

pub fn assign(array: &mut Array, selector: &Dynamic, value: &Datum) -> Result<()> {
    // The selector picks from an array of places just as it would from the values.
    let places = match selector.as_int() {
        Ok(_) if array.shape().len() == 1 => match rows(selector, array.rows())? {
            Rows::One(row) => Datum::Integer(row as i64),
            Rows::Many(_) => unreachable!("an integer picks one row"),
        },
        _ if selector.as_immutable_string_ref().is_ok_and(|name| !AXES.contains(&name.as_str())) => {
            return Err(Error::input(format!("an array's `{selector}` cannot be set")));
        }
        _ => index(&arange(array.size())?.reshape(array.shape())?, selector)?,
    };
    let (places, given) = (places.array()?, value.array()?);
    let spread = broadcast([&places, &given], |pairs| given.data().gather(pairs.map(|[_, from]| from)));
    let misfit = || {
        Error::input(format!(
            "values of shape {:?} do not fit places of shape {:?}",
            given.shape(),
            places.shape()
        ))
    };
    let mut new = spread
        .ok()
        .filter(|spread| spread.shape() == places.shape())
        .ok_or_else(misfit)?
        .with_unit(given.unit.clone());
    let places: Vec<_> = places.numbers()?.iter().map(|&place| place as usize).collect();
    if new.unit != array.unit {
        new = new.to(&array.unit)?;
    }
    fn put<T: Clone>(all: &mut [T], places: &[usize], new: &[T]) {
        places.iter().zip(new).for_each(|(&place, value)| all[place] = value.clone());
    }
    match (array.data_mut(), new.data()) {
        (Data::Text(all), Data::Text(new)) => put(all, &places, new),
        (Data::Bool(all), Data::Bool(new)) => put(all, &places, new),
        (Data::Integer(all), Data::Integer(new)) => put(all, &places, new),
        (Data::F64(all), _) => put(all, &places, &new.numbers()?),
        // The array widens to hold the new values.
        _ => {
            let mut all = array.numbers()?.into_owned();
            put(&mut all, &places, &new.numbers()?);
            *array = array.with_data(Data::F64(all));
        }
    }
    Ok(())
}

/// Arrays of one shape as the components of a new last axis.
fn stack(parts: &Datum) -> Result<Array> {
    let rows = Datum::List(items(parts)).array()?;
    Ok(rows.transpose(&(1..rows.shape().len()).chain([0]).collect::<Vec<_>>()))
}

/// Lengths along the last axis.
fn norm(vectors: &Array) -> Result<Array> {
    let (&width, outer) = vectors.shape().split_last().expect("an array has an axis");
    let values = vectors.numbers()?;
    let lengths = (0..memory::room_for("the lengths", outer, 8)?)
        .map(|row| values[row * width..][..width].iter().map(|x| x * x).sum::<f64>().sqrt());
    let mut lengths = Array::new(Data::F64(lengths.collect()), if outer.is_empty() { &[1] } else { outer })
        .with_unit(vectors.unit.clone());
    lengths.grid = vectors.grid.clone().filter(|_| outer.len() >= 3);
    Ok(lengths)
}

/// Compares two rows of a column. NaN comes last.
pub fn compare_rows(column: &Array, a: usize, b: usize) -> Ordering {
    let numbers = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
    match column.data() {
        Data::F32(values) => numbers(values[a].into(), values[b].into()),
        Data::F64(values) => numbers(values[a], values[b]),
        Data::Integer(values) => values[a].cmp(&values[b]),
        Data::Bool(values) => values[a].cmp(&values[b]),
        Data::Text(values) => values[a].cmp(&values[b]),
    }
}

/// The rows in rising order of the first column, then the next. Equal rows keep their order.
pub fn order(columns: &[&Array]) -> Result<Vec<usize>> {
    if columns.is_empty() || columns.iter().any(|column| column.shape().len() != 1) {
        return Err(Error::input("sorting needs at least one column, and an array with one axis"));
    }
    let mut rows: Vec<_> = (0..columns[0].rows()).collect();
    rows.sort_by(|&a, &b| {
        columns
            .iter()
            .map(|column| compare_rows(column, a, b))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    });
    Ok(rows)
}

pub fn positions(map: &Array) -> Result<Array> {
    node_positions(map.grid.as_ref().ok_or_else(|| Error::input("only a map on a grid has positions"))?)
}

pub fn node_positions(grid: &Arc<Grid>) -> Result<Array> {
    let [nx, ny, nz] = grid.counts;
    memory::room_for("the positions", &[nx, ny, nz, 3], 8)?;
    let values =
        (0..nx * ny * nz).flat_map(|node| grid.position([node / (ny * nz), node / nz % ny, node % nz]));
    let mut positions =
        Array::new(Data::F64(values.collect()), &[nx, ny, nz, 3]).with_unit(Unit::parse(&grid.unit)?);
    positions.grid = Some(grid.clone());
    Ok(positions)
}

fn on_grid(mut values: Array, origin: &Datum, spacing: &Datum) -> Result<Array> {
    let unit = origin.array()?.unit;
    let flat = values.shape().len() == 2;
    if let [nx, ny] = *values.shape() {
        values = values.reshape(&[nx, ny, 1])?;
    }
    let triple = |datum: &Datum, z: f64| match *datum.array()?.to(&unit)?.numbers()? {
        [all] if flat => Ok([all, all, z]),
        [x, y] if flat => Ok([x, y, z]),
        [all] => Ok([all; 3]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(datum.mismatch("one length or three")),
    };
    let (origin, spacing) = (triple(origin, 0.0)?, triple(spacing, 1.0)?);
    let counts = values.shape().first_chunk().ok_or_else(|| {
        Error::input("a map needs three axes, or two if it is flat").help("give it them with reshape")
    })?;
    if unit.factor_to(&Unit::parse("m")?).is_err() || !spacing.iter().all(|&step| step > 0.0) {
        return Err(Error::input("a grid's origin and spacing must be lengths, and the spacing above zero"));
    }
    values.grid = Some(Arc::new(Grid { flat, ..Grid::regular(origin, spacing, *counts, &unit.to_string()) }));
    Ok(values)
}

fn select(mask: &Array, yes: &Array, no: &Array) -> Result<Array> {
    let (chosen, both) =
        (flags(mask)?, Array::concatenate(&[yes.reshape(&[yes.size()])?, no.reshape(&[no.size()])?])?);
    let picked = broadcast([mask, yes, no], |places| {
        both.data().gather(places.map(|[m, y, n]| if chosen[m] { y } else { yes.size() + n }))
    });
    Ok(picked?.with_unit(both.unit))
}

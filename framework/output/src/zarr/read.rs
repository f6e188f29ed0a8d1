//! Reads Zarr versions 2 and 3.

use std::collections::{BTreeMap, HashMap};
use std::error::Error as AnyError;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use consort_formats::file::unreadable;
use consort_formats::{Array, Data, Datum, memory};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};
use serde_json::Value as Json;
use zarrs::array::{ElementOwned, data_type};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::Group;
use zarrs::node::NodeMetadata;

use super::{AXES, FORMAT, FORMAT_KEY, GRID_KEY, survey};

type Stored = zarrs::array::Array<FilesystemStore>;
type Attempt<T> = Result<T, Box<dyn AnyError>>;

/// A store that is one array gives that. A group gives a map of its arrays and groups.
pub fn read(path: &Path) -> Result<Datum> {
    path.read_dir().map_err(|error| unreadable(path, &error))?;
    survey::check_links(path, &mut Vec::new())?;
    let open = || -> Attempt<Datum> {
        let store = Arc::new(FilesystemStore::new(path)?);
        match Group::open(store.clone(), "/") {
            Ok(root) => group(&store, &root),
            Err(_) => variable(&Stored::open(store, "/")?).map(Variable::into_datum),
        }
    };
    open().map_err(|error| match error.downcast::<Error>() {
        Ok(error) => error.within(path.display()),
        Err(error) => Error::input(format!("{}: not a readable Zarr store ({error})", path.display())),
    })
}

/// The arrays of numbers at a store's root that have up to so many.
pub(super) fn small_variables(path: &Path, most: usize) -> Result<Vec<(String, Variable)>> {
    let open = || -> Attempt<Vec<(String, Variable)>> {
        let store = Arc::new(FilesystemStore::new(path)?);
        let arrays = children(&store, &Group::open(store.clone(), "/")?)?.0;
        let small = arrays
            .iter()
            .filter(|own| !own.shape().is_empty() && own.shape().iter().product::<u64>() <= most as u64);
        small
            .map(|own| Ok((own.path().as_str().trim_start_matches('/').to_owned(), variable(own)?)))
            .collect()
    };
    let mut all = open()
        .map_err(|error| Error::input(format!("{}: not a readable Zarr store ({error})", path.display())))?;
    all.retain(|own| !own.1.array.is_text());
    Ok(all)
}

#[derive(Clone)]
pub(super) struct Variable {
    pub array: Array,
    pub dimensions: Vec<String>,
    scalar: bool,
}

impl Variable {
    fn into_datum(self) -> Datum {
        if self.scalar { self.array.value(0) } else { Datum::Array(self.array) }
    }
}

fn group(store: &Arc<FilesystemStore>, group: &Group<FilesystemStore>) -> Attempt<Datum> {
    if let Some(format) =
        group.attributes().get(FORMAT_KEY).and_then(Json::as_u64).filter(|&format| format > FORMAT)
    {
        return Err(Error::input(format!("it has format {format}, and this Consort reads {FORMAT}"))
            .help("update Consort")
            .into());
    }
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut variables = Vec::new();
    let (arrays, groups) = children(store, group)?;
    for stored in arrays {
        variables.push((last(stored.path().as_str()), variable(&stored)?));
    }
    let coordinates: HashMap<_, _> =
        variables.iter().map(|(name, variable)| (name.clone(), variable.array.clone())).collect();
    let mut entries = Vec::new();
    for (name, mut variable) in variables {
        // xarray keeps our attribute when it shifts or flips the coordinates, which then are the truth.
        variable.array.grid.take_if(|grid| !agrees(grid, &variable.dimensions, &coordinates));
        if let Some(placed) = variable
            .array
            .grid
            .is_none()
            .then(|| on_grid(&variable, &AXES.map(|axis| coordinates.get(axis).cloned())))
            .flatten()
        {
            variable.array = placed;
        }
        entries.push((name, variable.into_datum()));
    }
    for child in groups {
        entries.push((last(child.path().as_str()), self::group(store, &child)?));
    }
    Ok(Datum::Map(entries))
}

/// In a store of ours, the group's own list is the one that is whole at every moment of a run.
fn children(
    store: &Arc<FilesystemStore>,
    group: &Group<FilesystemStore>,
) -> Attempt<(Vec<Stored>, Vec<Group<FilesystemStore>>)> {
    let Some(list) = group.consolidated_metadata().filter(|_| group.attributes().contains_key(FORMAT_KEY))
    else {
        return Ok((group.child_arrays()?, group.child_groups()?));
    };
    let (mut arrays, mut groups) = (Vec::new(), Vec::new());
    for (name, node) in BTreeMap::from_iter(list.metadata) {
        let path = format!("{}/{name}", group.path().as_str().trim_end_matches('/'));
        match node {
            _ if name.is_empty() || name.contains('/') || name.starts_with('.') => {}
            NodeMetadata::Array(array) => {
                arrays.push(Stored::new_with_metadata(store.clone(), &path, array)?)
            }
            NodeMetadata::Group(_) => groups.push(Group::open(store.clone(), &path)?),
        }
    }
    Ok((arrays, groups))
}

fn agrees(grid: &Grid, dimensions: &[String], coordinates: &HashMap<String, Array>) -> bool {
    dimensions.iter().take(3).enumerate().all(|(axis, name)| {
        let expected = super::coordinates(grid, axis).ok();
        coordinates.get(name).is_none_or(|found| {
            expected.is_some_and(|own| own.unit == found.unit && own.data() == found.data())
        })
    })
}

/// An array over evenly spaced `x`, `y` and `z` coordinates, in any order, as a map.
fn on_grid(variable: &Variable, axes: &[Option<Array>; 3]) -> Option<Array> {
    let order = AXES
        .iter()
        .map(|axis| variable.dimensions.iter().position(|name| name == axis))
        .collect::<Option<Vec<_>>>()?;
    let unit = &axes[0].as_ref().filter(|axis| variable.dimensions.len() == 3 && !axis.unit.is_none())?.unit;
    let (mut origin, mut spacing, mut counts) = ([0.0; 3], [0.0; 3], [0; 3]);
    for (k, axis) in axes.iter().enumerate() {
        let axis =
            axis.as_ref().filter(|axis| axis.shape() == [variable.array.shape()[order[k]]])?.to(unit).ok()?;
        let values = axis.numbers().ok()?;
        (origin[k], counts[k]) = (*values.first()?, values.len());
        spacing[k] = if counts[k] == 1 { 1.0 } else { (values.last()? - origin[k]) / (counts[k] - 1) as f64 };
        let even = |(n, value): (usize, &f64)| {
            (origin[k] + n as f64 * spacing[k] - value).abs() < 1e-4 * spacing[k].abs()
        };
        values.iter().enumerate().all(even).then_some(())?;
    }
    let mut array = variable.array.transpose(&order);
    array.grid = Some(Arc::new(Grid::regular(origin, spacing, counts, &unit.to_string())));
    Some(array)
}

fn variable(stored: &Stored) -> Attempt<Variable> {
    let (name, attributes) = (stored.path().as_str().trim_start_matches('/'), stored.attributes());
    let mut shape: Vec<_> = stored.shape().iter().map(|&count| count as usize).collect();
    let scalar = shape.is_empty();
    shape.extend(scalar.then_some(1));
    memory::room_for(&format!("the array `{name}`"), &shape, 16)?;
    let chunks = stored.chunk_grid_shape().iter().fold(1, |all: u64, &along| all.saturating_mul(along));
    if chunks > 0 {
        let chunk = stored.chunk_shape_usize(&vec![0; stored.shape().len()])?;
        let values = memory::room_for(&format!("a chunk of `{name}`"), &chunk, 16)? as u64;
        let most_bytes =
            if *stored.data_type() == data_type::string() { 1 << 28 } else { 16 * values + 4096 };
        survey::check_chunks(
            &stored.storage().prefix_to_fs_path(&stored.path().try_into()?),
            chunks,
            most_bytes,
        )?;
    }
    let mut array = unpack(Array::new(values(stored, name)?, &shape), stored)?;
    if let Some(unit) = attributes.get("units").and_then(Json::as_str) {
        match Unit::parse(if unit.starts_with("seconds since ") { "s" } else { unit }) {
            Ok(unit) => array.unit = unit,
            Err(error) => tracing::warn!("`{name}` is read without its unit: {}", error.message),
        }
    }
    // xarray keeps attributes when it cuts an array, so the grid may no longer be this array's.
    let grid = attributes
        .get(GRID_KEY)
        .and_then(Json::as_str)
        .and_then(|text| serde_json::from_str::<Grid>(text).ok());
    let dimensions: Vec<String> = match stored.dimension_names() {
        Some(names) => names.iter().map(|name| name.clone().unwrap_or_default()).collect(),
        None => attributes
            .get("_ARRAY_DIMENSIONS")
            .and_then(|names| serde_json::from_value(names.clone()).ok())
            .unwrap_or_default(),
    };
    let in_order = dimensions.len() == shape.len() && dimensions.iter().take(3).is_sorted();
    array.grid = grid.filter(|grid| shape.starts_with(&grid.counts) && in_order).map(Arc::new);
    Ok(Variable {
        array,
        dimensions: if dimensions.len() == shape.len() { dimensions } else { Vec::new() },
        scalar,
    })
}

fn values(stored: &Stored, name: &str) -> Attempt<Data> {
    fn all<T: ElementOwned>(stored: &Stored) -> Attempt<Vec<T>> {
        Ok(if stored.shape().contains(&0) {
            Vec::new()
        } else {
            stored.retrieve_array_subset(&stored.subset_all())?
        })
    }
    fn integers<T: ElementOwned + TryInto<i64>>(stored: &Stored) -> Attempt<Data> {
        let widened = all::<T>(stored)?
            .into_iter()
            .map(|value| value.try_into().map_err(|_| "an integer is above 2^63"));
        Ok(Data::Integer(widened.collect::<Result<_, _>>()?))
    }
    match stored.data_type() {
        kind if *kind == data_type::float32() => all(stored).map(Data::F32),
        kind if *kind == data_type::float64() => all(stored).map(Data::F64),
        kind if *kind == data_type::bool() => all(stored).map(Data::Bool),
        kind if *kind == data_type::string() => {
            Ok(Data::Text(all::<String>(stored)?.into_iter().map(Into::into).collect()))
        }
        kind if *kind == data_type::int8() => integers::<i8>(stored),
        kind if *kind == data_type::int16() => integers::<i16>(stored),
        kind if *kind == data_type::int32() => integers::<i32>(stored),
        kind if *kind == data_type::int64() => integers::<i64>(stored),
        kind if *kind == data_type::uint8() => integers::<u8>(stored),
        kind if *kind == data_type::uint16() => integers::<u16>(stored),
        kind if *kind == data_type::uint32() => integers::<u32>(stored),
        kind if *kind == data_type::uint64() => integers::<u64>(stored),
        kind => Err(Error::input(format!("cannot read `{name}`, whose type is {kind}"))
            .help("save floats, integers, bools or variable-length text")
            .into()),
    }
}

/// Undoes CF packing, as xarray does: marked values become NaN, and the rest are scaled.
fn unpack(array: Array, stored: &Stored) -> Result<Array> {
    let attributes = stored.attributes();
    // In version 2, xarray's mark is the array's own fill value.
    let version_2 = attributes
        .contains_key("_ARRAY_DIMENSIONS")
        .then(|| serde_json::to_value(stored.metadata()).ok())
        .flatten();
    let fill = version_2
        .filter(|metadata| metadata["zarr_format"] == 2)
        .and_then(|metadata| metadata["fill_value"].as_f64());
    let number = |key: &str| match attributes.get(key)? {
        // xarray writes a float's fill value as its bytes.
        Json::String(text) => Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?)),
        other => other.as_f64(),
    };
    let gap = number("_FillValue").or(fill).or_else(|| number("missing_value")).filter(|gap| !gap.is_nan());
    let (scale, offset) = (number("scale_factor"), number("add_offset"));
    if gap.or(scale).or(offset).is_none() || array.is_text() {
        return Ok(array);
    }
    let real = |&value: &f64| {
        if Some(value) == gap { f64::NAN } else { value * scale.unwrap_or(1.0) + offset.unwrap_or(0.0) }
    };
    Ok(array.with_data(Data::F64(array.numbers()?.iter().map(real).collect())))
}

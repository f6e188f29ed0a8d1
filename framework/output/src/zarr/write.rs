//! Writes Zarr version 3, uncompressed: a map's low bits are noise, and would not shrink.

use std::collections::HashSet;
use std::error::Error as AnyError;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use consort_formats::file::{folder_of, unwritable};
use consort_formats::{Array, Data, Datum, Table};
use consort_sdk::{Error, Grid, Result};
use serde_json::{Map, Value as Json};
use zarrs::array::{ArrayBuilder, DataType, FillValue, data_type};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupBuilder;
use zarrs::metadata_ext::group::consolidated_metadata::ConsolidatedMetadata;
use zarrs::node::NodeMetadata;

use super::{AXES, FORMAT, FORMAT_KEY, GRID_KEY};

const VALUES_PER_CHUNK: usize = 1 << 20;

/// One group of named arrays.
pub struct Writer {
    path: PathBuf,
    store: Arc<FilesystemStore>,
    grids: Vec<Arc<Grid>>,
    /// Those of arrays and of dimensions, which xarray keeps in one space.
    names: HashSet<String>,
    metadata: ConsolidatedMetadata,
}

/// Writes an array, a table's columns, or a map of them, as a whole store.
pub fn write(path: &Path, datum: &Datum) -> Result<()> {
    let failed = |error| unwritable(path, &error);
    std::fs::create_dir_all(folder_of(path)).map_err(failed)?;
    let beside = tempfile::tempdir_in(folder_of(path)).map_err(failed)?;
    let mut writer = Writer::create(&beside.path().join("new"))?;
    match datum {
        Datum::Map(entries) => entries.iter().try_for_each(|(name, datum)| writer.add(name, datum))?,
        Datum::Table(table) => writer.add_table("", table)?,
        _ => writer.add(&path.file_stem().unwrap_or_default().to_string_lossy(), datum)?,
    }
    writer.consolidate()?;
    if path.exists() {
        std::fs::rename(path, beside.path().join("old")).map_err(failed)?;
    }
    std::fs::rename(&writer.path, path).map_err(failed)
}

impl Writer {
    /// Replaces any store at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        if path.exists() {
            std::fs::remove_dir_all(path).map_err(|error| unwritable(path, &error))?;
        }
        let store = Arc::new(FilesystemStore::new(path).map_err(|error| failure(path, &error))?);
        Ok(Self {
            path: path.to_owned(),
            store,
            grids: Vec::new(),
            names: HashSet::new(),
            metadata: Default::default(),
        })
    }

    /// Adds an array, or a table as the arrays `name_column`.
    pub fn add(&mut self, name: &str, datum: &Datum) -> Result<()> {
        if let Datum::Table(table) = datum {
            return self.add_table(&format!("{name}_"), table);
        }
        let array = datum.array()?;
        let mut dimensions =
            array.grid.as_ref().map(|grid| self.grid_dimensions(grid)).transpose()?.unwrap_or_default();
        for axis in dimensions.len()..array.shape().len() {
            dimensions.push(self.claim(format!("{name}_{axis}"))?);
        }
        self.add_array(name, &array, &dimensions)
    }

    fn add_table(&mut self, prefix: &str, table: &Table) -> Result<()> {
        let rows = [self.claim(format!("{prefix}index"))?];
        table
            .columns()
            .iter()
            .try_for_each(|(name, column)| self.add_array(&format!("{prefix}{name}"), column, &rows))
    }

    fn claim(&mut self, name: String) -> Result<String> {
        if name.is_empty()
            || name.contains('/')
            || name.starts_with("__")
            || name.starts_with('.')
            || name == "zarr.json"
        {
            return Err(Error::input(format!("`{name}` cannot name an array in a Zarr store"))
                .help("use letters, digits and underscores"));
        }
        if !self.names.insert(name.clone()) {
            return Err(Error::input(format!(
                "`{name}` already names an array or an axis in this Zarr store"
            ))
            .help("choose another name"));
        }
        Ok(name)
    }

    /// `x`, `y` and `z` for the first grid, `x_2` and so on for the next.
    fn grid_dimensions(&mut self, grid: &Arc<Grid>) -> Result<Vec<String>> {
        let known = self.grids.iter().position(|earlier| earlier == grid);
        let number = known.unwrap_or(self.grids.len()) + 1;
        // A skewed grid's axes have no coordinates of their own.
        let axes = if grid.spacing().is_some() { AXES } else { ["i", "j", "k"] };
        let dimensions =
            axes.map(|axis| if number == 1 { axis.to_owned() } else { format!("{axis}_{number}") });
        if known.is_none() {
            self.grids.push(grid.clone());
            for (axis, name) in dimensions.iter().enumerate() {
                let coordinates = super::coordinates(grid, axis)?;
                self.add_array(name, &coordinates, std::slice::from_ref(name))?;
            }
        }
        Ok(dimensions.into())
    }

    fn add_array(&mut self, name: &str, array: &Array, dimensions: &[String]) -> Result<()> {
        let name = self.claim(name.to_owned())?;
        let metadata =
            self.store_array(&name, array, dimensions).map_err(|error| failure(&self.path, &*error))?;
        self.metadata.metadata.insert(name, metadata);
        Ok(())
    }

    fn store_array(
        &self,
        name: &str,
        array: &Array,
        dimensions: &[String],
    ) -> Result<NodeMetadata, Box<dyn AnyError>> {
        let (element, fill): (DataType, FillValue) = match array.data() {
            Data::F32(_) => (data_type::float32(), f32::NAN.into()),
            Data::F64(_) => (data_type::float64(), f64::NAN.into()),
            Data::Integer(_) => (data_type::int64(), 0i64.into()),
            Data::Bool(_) => (data_type::bool(), false.into()),
            Data::Text(_) => (data_type::string(), "".into()),
        };
        let mut attributes = Map::new();
        attributes
            .extend((!array.unit.is_none()).then(|| ("units".to_owned(), array.unit.to_string().into())));
        if let Some(grid) = &array.grid {
            attributes.insert(GRID_KEY.to_owned(), serde_json::to_string(&**grid)?.into());
        }
        // Chunks are slabs along the first axis, so each is one piece of the array's memory.
        let shape: Vec<_> = array.shape().iter().map(|&count| count as u64).collect();
        let mut chunk: Vec<_> = shape.iter().map(|&count| count.max(1)).collect();
        chunk[0] = chunk[0].div_ceil(array.size().div_ceil(VALUES_PER_CHUNK).max(1) as u64);
        let stored = ArrayBuilder::new(shape, chunk, element, fill)
            .dimension_names(Some(dimensions.iter().map(String::as_str)))
            .attributes(attributes)
            .build(self.store.clone(), &format!("/{name}"))?;
        let all = stored.subset_all();
        match array.data() {
            _ if array.size() == 0 => {}
            Data::F32(values) => stored.store_array_subset(&all, values.as_slice())?,
            Data::F64(values) => stored.store_array_subset(&all, values.as_slice())?,
            Data::Integer(values) => stored.store_array_subset(&all, values.as_slice())?,
            Data::Bool(values) => stored.store_array_subset(&all, values.as_slice())?,
            Data::Text(values) => {
                stored.store_array_subset(&all, values.iter().map(|text| &**text).collect::<Vec<_>>())?
            }
        }
        stored.store_metadata()?;
        Ok(NodeMetadata::Array(stored.metadata().clone()))
    }

    /// Writes the group's own metadata, which lists the arrays so far.
    pub fn consolidate(&self) -> Result<()> {
        let attributes = Map::from_iter([(FORMAT_KEY.to_owned(), Json::from(FORMAT))]);
        let group = GroupBuilder::new().attributes(attributes).build(self.store.clone(), "/");
        let mut group = group.map_err(|error| failure(&self.path, &error))?;
        group.set_consolidated_metadata(Some(self.metadata.clone()));
        group.store_metadata().map_err(|error| failure(&self.path, &error))
    }
}

fn failure(path: &Path, error: &dyn AnyError) -> Error {
    Error::failed(format!("cannot write {}: {error}", path.display()))
}

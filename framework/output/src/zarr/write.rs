//! Writes Zarr version 3, uncompressed: a map's low bits are noise, and would not shrink.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::error::Error as AnyError;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use consort_formats::file::{folder_of, unwritable, write_bytes};
use consort_formats::{Array, Data, Datum, Table};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use zarrs::array::{ArrayBuilder, DataType, FillValue, data_type};
use zarrs::filesystem::FilesystemStore;

use super::{AXES, FORMAT, FORMAT_KEY, GRID_KEY};
use crate::disk;

const VALUES_PER_CHUNK: usize = 1 << 20;
const METADATA: &str = "zarr.json";

/// A store's names and metadata. Readers see nothing new until [`Writer::consolidate`].
#[derive(Default, Serialize, Deserialize)]
pub struct Writer {
    #[serde(skip)]
    pub path: PathBuf,
    groups: BTreeMap<String, Group>,
    /// Metadata by path, in a fixed order so that equal stores have equal bytes.
    arrays: BTreeMap<String, Json>,
    /// The chunks of the arrays that never change, and their sizes.
    chunks: Vec<(PathBuf, u64)>,
    /// The arrays and groups whose metadata on disk is behind.
    #[serde(skip)]
    changed: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Group {
    /// Those of arrays, dimensions and groups, which xarray keeps in one space.
    names: BTreeSet<String>,
    /// The suffix of the names of each grid, mesh or axis that arrays share.
    shared: BTreeMap<String, String>,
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

/// The path of `name` in `group`.
pub fn key(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{group}/{name}") }
}

pub fn attributes(unit: &Unit, grid: Option<&Grid>) -> Map<String, Json> {
    let unit = (!unit.is_none()).then(|| ("units", unit.to_string()));
    let grid = grid.map(|grid| (GRID_KEY, json!(grid).to_string()));
    unit.into_iter().chain(grid).map(|(key, text)| (key.to_owned(), text.into())).collect()
}

impl Writer {
    /// Replaces any store at `path` with an empty one, which never lacks its metadata.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |error| unwritable(path, &error);
        let beside = tempfile::tempdir_in(folder_of(path)).map_err(failed)?;
        let mut writer = Self { path: beside.path().join("new"), ..Self::default() };
        writer.groups.insert(String::new(), Group::default());
        writer.changed.insert(String::new());
        writer.consolidate()?;
        if path.exists() {
            fs::rename(path, beside.path().join("old")).map_err(failed)?;
        }
        fs::rename(&writer.path, path).map_err(failed)?;
        Ok(Self { path: path.to_owned(), ..writer })
    }

    /// Adds an array, or a table as the arrays `name_column`, to the root.
    pub fn add(&mut self, name: &str, datum: &Datum) -> Result<()> {
        if let Datum::Table(table) = datum {
            return self.add_table(&format!("{name}_"), table);
        }
        let array = datum.array()?;
        let mut dimensions =
            array.grid.as_ref().map(|grid| self.grid_dimensions("", grid)).transpose()?.unwrap_or_default();
        let own: Vec<_> = (dimensions.len()..array.shape().len()).map(|k| format!("{name}_{k}")).collect();
        self.claim("", &[&[name.to_owned()], &own[..]].concat())?;
        dimensions.extend(own);
        self.put(name, &array, &dimensions)
    }

    fn add_table(&mut self, prefix: &str, table: &Table) -> Result<()> {
        let rows = [format!("{prefix}index")];
        let names: Vec<_> = table.columns().iter().map(|(name, _)| format!("{prefix}{name}")).collect();
        self.claim("", &[&rows[..], &names].concat())?;
        names.iter().zip(table.columns()).try_for_each(|(name, (_, column))| self.put(name, column, &rows))
    }

    /// Takes all of `names` in a group, which it makes if need be, or none of them.
    pub fn claim(&mut self, group: &str, names: &[String]) -> Result<()> {
        let mut seen = HashSet::new();
        for name in names {
            if name.is_empty()
                || name.contains('/')
                || name.starts_with("__")
                || name.starts_with('.')
                || name == METADATA
            {
                return Err(Error::input(format!("`{name}` cannot name an array in a Zarr store"))
                    .help("use letters, digits and underscores"));
            }
            if self.groups.get(group).is_some_and(|group| group.names.contains(name)) || !seen.insert(name) {
                return Err(Error::input(format!(
                    "`{name}` already names an array or an axis in this Zarr store"
                ))
                .help("choose another name"));
            }
        }
        if !self.groups.contains_key(group) {
            let (parent, own) = group.rsplit_once('/').unwrap_or(("", group));
            self.claim(parent, &[own.to_owned()])?;
            self.changed.insert(group.to_owned());
        }
        self.groups.entry(group.to_owned()).or_default().names.extend(names.iter().cloned());
        Ok(())
    }

    /// Names for a `thing` that arrays share, and whether it is new: `stems`, or else `stem_2` and so on.
    pub fn share(&mut self, group: &str, thing: String, stems: &[&str]) -> Result<(Vec<String>, bool)> {
        let names = |suffix: &str| stems.iter().map(|stem| format!("{stem}{suffix}")).collect::<Vec<_>>();
        self.claim(group, &[])?;
        let own = &self.groups[group];
        if let Some(suffix) = own.shared.get(&thing) {
            return Ok((names(suffix), false));
        }
        let suffix = (1..)
            .map(|number| if number == 1 { String::new() } else { format!("_{number}") })
            .find(|suffix| names(suffix).iter().all(|name| !own.names.contains(name)))
            .unwrap_or_default();
        let names = names(&suffix);
        self.claim(group, &names)?;
        self.groups.entry(group.to_owned()).or_default().shared.insert(thing, suffix);
        Ok((names, true))
    }

    pub fn grid_dimensions(&mut self, group: &str, grid: &Grid) -> Result<Vec<String>> {
        // A skewed grid's axes have no coordinates of their own.
        let axes = if grid.spacing().is_some() { AXES } else { ["i", "j", "k"] };
        let (dimensions, new) = self.share(group, format!("grid {}", json!(grid)), &axes)?;
        for (axis, name) in dimensions.iter().enumerate().filter(|_| new) {
            self.put(&key(group, name), &super::coordinates(grid, axis)?, std::slice::from_ref(name))?;
        }
        Ok(dimensions)
    }

    /// Writes a whole array under a name that has been claimed.
    pub fn put(&mut self, key: &str, array: &Array, dimensions: &[String]) -> Result<()> {
        let folder = self.path.join(key);
        let metadata =
            self.store_array(key, array, dimensions).map_err(|error| match error.downcast::<Error>() {
                Ok(own) => *own,
                Err(error) => Error::failed(format!("cannot write {}: {error}", folder.display())),
            })?;
        self.chunks.extend(disk::walk(&folder).iter().filter_map(|path| {
            let size = path.metadata().ok().filter(|metadata| metadata.is_file())?.len();
            Some((path.strip_prefix(&self.path).ok()?.to_owned(), size))
        }));
        self.list(key, metadata);
        Ok(())
    }

    /// Sets an array's metadata, once its chunks are written.
    pub fn list(&mut self, key: &str, metadata: Json) {
        if self.arrays.get(key) != Some(&metadata) {
            self.arrays.insert(key.to_owned(), metadata);
            self.changed.insert(key.to_owned());
        }
    }

    fn store_array(
        &self,
        name: &str,
        array: &Array,
        dimensions: &[String],
    ) -> Result<Json, Box<dyn AnyError>> {
        let (element, fill): (DataType, FillValue) = match array.data() {
            Data::F32(_) => (data_type::float32(), f32::NAN.into()),
            Data::F64(_) => (data_type::float64(), f64::NAN.into()),
            Data::Integer(_) => (data_type::int64(), 0i64.into()),
            Data::Bool(_) => (data_type::bool(), false.into()),
            Data::Text(_) => (data_type::string(), "".into()),
        };
        // Chunks are slabs along the first axis, so each is one piece of the array's memory.
        let shape: Vec<_> = array.shape().iter().map(|&count| count as u64).collect();
        let mut chunk: Vec<_> = shape.iter().map(|&count| count.max(1)).collect();
        chunk[0] = chunk[0].div_ceil(array.size().div_ceil(VALUES_PER_CHUNK).max(1) as u64);
        let rows_in_chunk = chunk[0];
        let stored = ArrayBuilder::new(shape, chunk, element, fill)
            .dimension_names(Some(dimensions.iter().map(String::as_str)))
            .attributes(attributes(&array.unit, array.grid.as_deref()))
            .build(Arc::new(FilesystemStore::new(&self.path)?), &format!("/{name}"))?;
        // The library would copy each chunk, and wait for the disk.
        let store_plain = |bytes: &[u8]| {
            let size = bytes.len() / array.rows() * rows_in_chunk as usize;
            let chunks: Vec<_> = bytes.chunks(size).zip(0..).collect();
            disk::in_parallel(&chunks, |&(own, number)| {
                let mut place = vec![0; array.shape().len()];
                place[0] = number;
                let path = self.path.join(stored.chunk_key(&place).as_str());
                let write = || {
                    fs::create_dir_all(folder_of(&path))?;
                    let mut file = fs::File::create(&path)?;
                    file.write_all(own).and_then(|()| file.set_len(size as u64))
                };
                write().map_err(|error| unwritable(&path, &error))
            })
        };
        match array.data() {
            _ if array.size() == 0 => {}
            Data::Text(values) => stored.store_array_subset(
                &stored.subset_all(),
                values.iter().map(|text| &**text).collect::<Vec<_>>(),
            )?,
            numbers => store_plain(numbers.bytes().expect("it is not text").1)?,
        }
        Ok(serde_json::to_value(stored.metadata())?)
    }

    /// Replaces the metadata that has changed. xarray reads only the root's, which lists all and goes last.
    pub fn consolidate(&mut self) -> Result<()> {
        let write = |key: &str, metadata: &Json| {
            write_bytes(&self.path.join(key).join(METADATA), format!("{metadata:#}\n"))
        };
        for key in &self.changed {
            self.arrays.get(key).map_or(Ok(()), |metadata| write(key, metadata))?;
        }
        for group in self.groups.keys().rev() {
            let prefix = key(group, "");
            if self.changed.iter().any(|key| key == group || key.starts_with(&prefix)) {
                let groups = self.groups.keys().map(|key| (key, group_metadata(Map::new())));
                let all = groups.chain(self.arrays.iter().map(|(key, metadata)| (key, metadata.clone())));
                let mut inside: Vec<_> = all
                    .filter(|(key, _)| *key != group)
                    .filter_map(|(key, metadata)| Some((key.strip_prefix(&prefix)?.to_owned(), metadata)))
                    .collect();
                // zarr-python needs the members of a group to be neighbours.
                inside.sort_by_cached_key(|(key, _)| (key.matches('/').count(), key.clone()));
                write(group, &group_metadata(inside.into_iter().collect()))?;
            }
        }
        self.changed.clear();
        Ok(())
    }

    /// The chunks of whole arrays, and their sizes.
    pub fn chunks(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        self.chunks.iter().map(|(chunk, size)| (self.path.join(chunk), *size))
    }

    /// Makes the store on disk this one again: first its metadata, and then nothing but that and `chunks`.
    pub fn restore(&mut self, mut chunks: HashSet<PathBuf>) -> Result<()> {
        self.changed = self.groups.keys().chain(self.arrays.keys()).cloned().collect();
        chunks.extend(self.changed.iter().map(|key| self.path.join(key).join(METADATA)));
        self.consolidate()?;
        for path in disk::walk(&self.path).iter().filter(|path| !chunks.contains(*path)) {
            // A folder goes only if that has left it empty.
            if path.is_dir() { _ = fs::remove_dir(path) } else { disk::remove(path)? }
        }
        Ok(())
    }
}

fn group_metadata(members: Map<String, Json>) -> Json {
    json!({
        "zarr_format": 3,
        "node_type": "group",
        "attributes": { FORMAT_KEY: FORMAT },
        "consolidated_metadata": { "kind": "inline", "must_understand": false, "metadata": members },
    })
}

//! The run folder.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use consort_formats::file::unwritable;
use consort_formats::{Datum, json};
use consort_sdk::{Error, Result};

use crate::report::{self, Section};
use crate::{Manifest, Outcome, zarr};

const SUMMARY: &str = "summary.json";
const RESULTS: &str = "results.zarr";
const REPORT: &str = "report.html";

/// Larger arrays go to `results.zarr` and not `summary.json`.
const LARGEST_IN_SUMMARY: usize = 36;

pub struct RunFolder {
    path: PathBuf,
    /// Whether this run made it.
    fresh: bool,
    /// What the run that `--force` replaces wrote there.
    earlier: Vec<String>,
    outputs: Vec<String>,
    inputs: Box<dyn Fn() -> Vec<PathBuf>>,
    summary: Vec<(String, Datum)>,
    sections: Vec<Section>,
    results: Option<zarr::Writer>,
}

impl RunFolder {
    /// The next free number under `parent`.
    pub fn numbered(parent: &Path) -> Result<Self> {
        let refuse =
            |error| Error::input(unwritable(parent, &error).message).help("choose another folder with --out");
        fs::create_dir_all(parent).map_err(refuse)?;
        let numbers = parent
            .read_dir()
            .map_err(refuse)?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut number = u64::from(numbers.max().unwrap_or(0u32));
        loop {
            number += 1;
            let path = parent.join(format!("{number:03}"));
            match fs::create_dir(&path) {
                Ok(()) => return Ok(Self::new(path, true)),
                // Another run has just taken it.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(refuse(error)),
            }
        }
    }

    /// A folder that is new or empty, or any folder with `force`.
    pub fn at(path: &Path, force: bool) -> Result<Self> {
        let (fresh, refuse) = (!path.exists(), |error| Error::input(unwritable(path, &error).message));
        fs::create_dir_all(path).map_err(refuse)?;
        if !force && path.read_dir().map_err(refuse)?.next().is_some() {
            return Err(Error::input(format!("{} is not empty", path.display()))
                .help("choose another folder with --out, or replace the run in it with --force"));
        }
        tempfile::tempfile_in(path).map_err(refuse)?;
        Ok(Self::new(path.to_owned(), fresh))
    }

    fn new(path: PathBuf, fresh: bool) -> Self {
        let earlier = Manifest::read(&path).map(|manifest| manifest.outputs).unwrap_or_default();
        Self {
            path,
            fresh,
            earlier,
            outputs: Vec::new(),
            inputs: Box::new(Vec::new),
            summary: Vec::new(),
            sections: Vec::new(),
            results: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn summary(&self) -> &[(String, Datum)] {
        &self.summary
    }

    /// A script's name for a file, checked and without `./`.
    pub fn check_name(name: &str) -> Result<PathBuf> {
        let inside: PathBuf =
            Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
        if inside.file_name().is_none()
            || !inside.components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Error::input(format!("cannot write \"{name}\": files go inside the run folder"))
                .help("give a name such as \"map.dx\", and choose the folder with --out"));
        }
        if [SUMMARY, RESULTS, REPORT, Manifest::FILE].iter().any(|own| inside.starts_with(own)) {
            return Err(Error::input(format!("cannot write \"{name}\": the run writes that itself"))
                .help("choose another name, or use report(name, value)"));
        }
        Ok(inside)
    }

    /// Lets `writer` make one of the script's own files.
    pub fn write(&mut self, name: &str, writer: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let inside = Self::check_name(name)?;
        self.spare_inputs(&inside.to_string_lossy())?;
        writer(&self.path.join(&inside))?;
        self.note(&inside.to_string_lossy());
        Ok(())
    }

    /// Where the run wrote a file of that name, if it did.
    pub fn written(&self, name: &str) -> Option<PathBuf> {
        let name = name.trim_start_matches("./");
        self.outputs.iter().any(|output| output == name).then(|| self.path.join(name))
    }

    /// Tells the folder how to ask which files the run has read so far.
    pub fn protect(&mut self, inputs: impl Fn() -> Vec<PathBuf> + 'static) {
        self.inputs = Box::new(inputs);
    }

    /// Refuses to replace something that the run read and did not itself write.
    fn spare_inputs(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        let holds = |own: PathBuf| {
            (self.inputs)()
                .iter()
                .any(|input| input.canonicalize().is_ok_and(|input| input.starts_with(&own)))
        };
        if self.written(name).is_none() && path.canonicalize().is_ok_and(holds) {
            return Err(Error::input(format!(
                "writing {} would replace one of this run's inputs",
                path.display()
            ))
            .help("choose another folder with --out"));
        }
        Ok(())
    }

    fn note(&mut self, output: &str) {
        if self.written(output).is_none() {
            self.outputs.push(output.to_owned());
        }
    }

    /// Keeps a result: a small one in `summary.json`, a large one in `results.zarr`, both in the report.
    pub fn report(&mut self, name: &str, datum: Datum) -> Result<()> {
        if self
            .summary
            .iter()
            .map(|(own, _)| own)
            .chain(self.sections.iter().map(|section| &section.name))
            .any(|own| own == name)
        {
            return Err(Error::input(format!("`{name}` has been reported already"))
                .help("give each result its own name"));
        }
        let section = match &datum {
            Datum::Array(array) if array.grid.is_some() || array.size() > LARGEST_IN_SUMMARY => {
                Section::of_array(name, array)?
            }
            Datum::Table(table) => Section::of_table(name, table),
            _ => {
                // A list of quantities has one unit, as an array does.
                let numeric = matches!(datum, Datum::List(_)).then(|| datum.array().ok()).flatten();
                self.summary.push((name.to_owned(), numeric.map_or(datum, Datum::Array)));
                return Ok(());
            }
        };
        self.spare_inputs(RESULTS)?;
        let mut results =
            self.results.take().map_or_else(|| zarr::Writer::create(&self.path.join(RESULTS)), Ok)?;
        self.note(RESULTS);
        let added = results.add(name, &datum).and_then(|()| results.consolidate());
        self.results = Some(results);
        added.map(|()| self.sections.push(section))
    }

    /// Ends a run that was refused. If it has no results, this leaves no trace of it and gives none.
    pub fn unless_untouched(self) -> Option<Self> {
        if !(self.outputs.is_empty() && self.summary.is_empty()) {
            return Some(self);
        }
        if self.fresh {
            let _ = fs::remove_dir(&self.path);
        }
        None
    }

    /// Writes the summary, the report and the manifest.
    pub fn finish(&mut self, mut manifest: Manifest) -> Result<()> {
        let summary =
            self.summary.iter().map(|(name, datum)| (name.clone(), json::labelled(datum))).collect();
        json::write_value(&self.path.join(SUMMARY), &summary)?;
        self.note(SUMMARY);
        self.note(REPORT);
        manifest.outputs = self.outputs.clone();
        report::write(&self.path.join(REPORT), &manifest, &self.summary, &self.sections)?;
        let stale: Vec<_> =
            self.earlier.iter().filter(|name| !self.outputs.contains(name)).cloned().collect();
        if manifest.outcome == Outcome::Done {
            stale.iter().for_each(|name| self.remove_stale(name));
        } else {
            // A failure removes nothing, and the next run that succeeds clears them.
            manifest.outputs.extend(stale);
        }
        manifest.write(&self.path)
    }

    /// Removes a replaced run's file, which would pass for this run's, unless this run read it.
    fn remove_stale(&self, name: &str) {
        if (name == RESULTS || Self::check_name(name).is_ok()) && self.spare_inputs(name).is_ok() {
            let path = self.path.join(name);
            let _ = if name.ends_with(".zarr") { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}

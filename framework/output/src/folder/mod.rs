//! The run folder.

mod marker;
mod records;
mod state;

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use consort_formats::file::unwritable;
use consort_formats::{Datum, json};
use consort_sdk::{Error, Result};

use self::marker::Marker;
use crate::record::{Archive, Recorder, frames_in};
use crate::report::{self, Chart, Section};
use crate::{Manifest, Outcome, disk};

const SUMMARY: &str = "summary.json";
pub(crate) const RESULTS: &str = "results.zarr";
const REPORT: &str = "report.html";
const PROFILE: &str = "profile.json";
const CHECKPOINTS: [&str; 2] = ["checkpoint.consort", "checkpoints"];

/// Larger arrays go to `results.zarr` and not `summary.json`.
const LARGEST_IN_SUMMARY: usize = 36;

pub struct RunFolder {
    path: PathBuf,
    /// Whether this run made it.
    fresh: bool,
    /// Whether it replaces another run, whose checkpoints are then void.
    replacing: bool,
    /// Whether it has changed anything there but the marker.
    begun: bool,
    /// What earlier runs wrote there.
    earlier: Vec<String>,
    /// The temporary files that a killed run left.
    litter: Vec<PathBuf>,
    outputs: Vec<String>,
    /// The outputs that belong to recordings.
    recorded: Vec<String>,
    inputs: Box<dyn Fn() -> Vec<PathBuf>>,
    summary: Vec<(String, Datum)>,
    sections: Vec<Section>,
    wirings: Vec<Section>,
    plots: Vec<(String, Chart)>,
    /// Files that are older than this are durable.
    synced: Option<SystemTime>,
    recorder: Recorder,
    /// Last, so that the folder stays locked until the recorder has stopped.
    marker: Marker,
}

/// Whether only the run itself may write there.
fn is_own(inside: &Path) -> bool {
    let names = [SUMMARY, RESULTS, REPORT, PROFILE, Manifest::FILE, marker::FILE];
    names.iter().chain(&CHECKPOINTS).any(|own| inside.starts_with(own))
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
                Ok(()) => return Self::new(path.clone(), Marker::lock(&path)?, true).marked(),
                // Another run has just taken it.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(refuse(error)),
            }
        }
    }

    /// A folder that is new or empty, or with `force` one that a run has made its own.
    pub fn at(path: &Path, force: bool) -> Result<Self> {
        let (fresh, refuse) = (!path.exists(), |error| Error::input(unwritable(path, &error).message));
        fs::create_dir_all(path).map_err(refuse)?;
        let marker = Marker::lock(path)?;
        if path.read_dir().map_err(refuse)?.next().is_some() {
            if !Self::was_begun(path) {
                return Err(Error::input(format!("{} is not empty, and is no run folder", path.display()))
                    .help("choose a new or empty folder with --out; --force replaces only a run"));
            } else if !force {
                return Err(Error::input(format!("{} is not empty", path.display()))
                    .help("choose another folder with --out, or replace the run in it with --force"));
            }
        }
        tempfile::tempfile_in(path).map_err(refuse)?;
        Self { replacing: force, ..Self::new(path.to_owned(), marker, fresh) }.marked()
    }

    /// A folder that the caller knows to be its own, though it has more in it than a run's files.
    pub fn adopt(path: &Path) -> Result<Self> {
        Self::new(path.to_owned(), Marker::lock(path)?, false).marked()
    }

    fn new(path: PathBuf, marker: Marker, fresh: bool) -> Self {
        let mut earlier = Manifest::read(&path).map(|manifest| manifest.outputs).unwrap_or_default();
        earlier.extend(marker.outputs());
        earlier.sort();
        earlier.dedup();
        Self {
            fresh,
            replacing: false,
            begun: false,
            litter: if marker.inherited { litter(&path, &earlier) } else { Vec::new() },
            earlier,
            outputs: Vec::new(),
            recorded: Vec::new(),
            inputs: Box::new(Vec::new),
            summary: Vec::new(),
            sections: Vec::new(),
            wirings: Vec::new(),
            plots: Vec::new(),
            synced: None,
            recorder: Recorder::new(Archive::new(&path)),
            marker,
            path,
        }
    }

    fn marked(mut self) -> Result<Self> {
        self.marker.place().map(|()| self)
    }

    /// Comes before any writing. A replaced run's checkpoint must not be resumed over this run's files.
    fn begin(&mut self) -> Result<()> {
        if !self.begun {
            self.marker.place()?;
            for name in CHECKPOINTS.iter().filter(|name| self.replacing && self.spare_inputs(name).is_ok()) {
                disk::remove(&self.path.join(name))?;
            }
            self.litter.drain(..).for_each(|path| _ = disk::remove(&path));
            self.begun = true;
        }
        Ok(())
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
        if is_own(&inside) {
            return Err(Error::input(format!("cannot write \"{name}\": the run writes that itself"))
                .help("choose another name, or use report(name, value)"));
        }
        Ok(inside)
    }

    /// Lets `writer` make one of the script's own files.
    pub fn write(&mut self, name: &str, writer: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let inside = Self::check_name(name)?;
        if self.recorded.iter().any(|own| inside.starts_with(own)) {
            return Err(Error::input(format!("cannot write \"{name}\": a recording goes there"))
                .help("give the file or the recording another name"));
        }
        self.spare_inputs(&inside.to_string_lossy())?;
        self.begin()?;
        writer(&self.path.join(&inside))?;
        self.note(&inside.to_string_lossy());
        Ok(())
    }

    /// Counts a file or folder that the caller is about to write among the outputs, and gives its path.
    pub fn note_own(&mut self, name: &str) -> PathBuf {
        // If the folder cannot be written, the caller is about to find that out.
        _ = self.begin();
        self.note(name);
        self.path.join(name)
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

    pub fn refuse_links(&self, name: &str) -> Result<()> {
        let mut inside = Path::new(name).ancestors().filter(|own| own.file_name().is_some());
        if let Some(link) = inside.find(|own| self.path.join(own.components()).is_symlink()) {
            return Err(Error::input(format!(
                "cannot write \"{name}\": {} is a link, which may lead out of the run folder",
                self.path.join(link).display()
            ))
            .help("remove the link, or choose another folder with --out"));
        }
        Ok(())
    }

    /// Refuses to write through a link, or to replace something that the run read and did not itself write.
    fn spare_inputs(&self, name: &str) -> Result<()> {
        self.refuse_links(name)?;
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
            self.marker.note(output);
        }
    }

    fn check_unreported(&self, name: &str) -> Result<()> {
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
        Ok(())
    }

    /// Keeps a result: a small one in `summary.json`, a large one in `results.zarr`, both in the report.
    pub fn report(&mut self, name: &str, datum: Datum) -> Result<()> {
        self.check_unreported(name)?;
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
        self.begin()?;
        self.note(RESULTS);
        self.recorder.archive().add(name, &datum)?;
        self.sections.push(section);
        Ok(())
    }

    /// Ends a run that was refused. If it has no results, this leaves no trace of it and gives none.
    pub fn unless_untouched(mut self) -> Option<Self> {
        let recording = self.recorder.archive().recordings().len() > 0;
        let has_pictures = !(self.plots.is_empty() && self.sections.is_empty());
        if recording || has_pictures || !(self.outputs.is_empty() && self.summary.is_empty()) {
            return Some(self);
        }
        // A killed run's marker is all that says what it wrote.
        if !self.marker.inherited {
            self.marker.remove();
        }
        if self.fresh {
            let _ = fs::remove_dir(&self.path);
        }
        None
    }

    /// Writes the last frames, the summary, the report and the manifest: as much as it can, if one fails.
    pub fn finish(&mut self, mut manifest: Manifest) -> Result<()> {
        let mut result = self.begin().and(self.flush());
        self.recorder.archive().reserve = None;
        let summary =
            self.summary.iter().map(|(name, datum)| (name.clone(), json::labelled(datum))).collect();
        result = result.and(json::write_value(&self.path.join(SUMMARY), &summary));
        self.outputs.retain(|name| !is_own(Path::new(name)) || self.path.join(name).exists());
        self.note(SUMMARY);
        self.note(REPORT);
        manifest.outputs = self.outputs.clone();
        let admit = |manifest: &mut Manifest, result: &Result<()>| {
            if let (Outcome::Done, Err(error)) = (&manifest.outcome, result) {
                manifest.outcome = Outcome::Failed(error.to_string());
            }
        };
        admit(&mut manifest, &result);
        result = result.and(self.write_report(&manifest));
        admit(&mut manifest, &result);
        let stale: Vec<_> =
            self.earlier.iter().filter(|name| !self.outputs.contains(name)).cloned().collect();
        if manifest.outcome == Outcome::Done {
            stale.iter().for_each(|name| self.remove_stale(name));
        } else {
            // A failure removes nothing, and the next run that succeeds clears them.
            manifest.outputs.extend(stale);
        }
        // Without a manifest the marker stays, as after a kill.
        result.and(manifest.write(&self.path).map(|()| self.marker.remove()))
    }

    fn write_report(&mut self, manifest: &Manifest) -> Result<()> {
        let plots =
            self.plots.iter().map(|(title, chart)| Section { name: title.clone(), html: chart.draw() });
        let mut sections: Vec<_> = plots.collect();
        sections.extend(self.recorder.archive().sections()?);
        sections.extend(self.sections.iter().chain(&self.wirings).cloned());
        report::write(&self.path.join(REPORT), manifest, &self.summary, &sections)
    }

    /// Removes a replaced run's file, which would pass for this run's, unless this run read it.
    fn remove_stale(&self, name: &str) {
        let ours = [RESULTS, PROFILE].iter().chain(&CHECKPOINTS).any(|own| *own == name);
        if !(ours || Self::check_name(name).is_ok()) || self.spare_inputs(name).is_err() {
            return;
        }
        let path = self.path.join(name);
        if name.ends_with('/') {
            frames_in(&path).for_each(|frame| _ = fs::remove_file(frame));
        } else if ours || name.ends_with(".zarr") {
            _ = disk::remove(&path);
        } else {
            _ = fs::remove_file(&path);
        }
        // Only folders that this leaves empty go.
        for inside in Path::new(name).ancestors().filter(|inside| inside.file_name().is_some()) {
            _ = fs::remove_dir(self.path.join(inside));
        }
    }
}

/// What `tempfile` left in the folders that a run wrote to.
fn litter(folder: &Path, outputs: &[String]) -> Vec<PathBuf> {
    let inside = outputs
        .iter()
        .filter(|name| RunFolder::check_name(name).is_ok() || CHECKPOINTS.contains(&name.as_str()));
    let folders: std::collections::BTreeSet<_> =
        inside.flat_map(|name| Path::new(name).ancestors()).chain([Path::new("")]).collect();
    let temporary = |name: &str| {
        name.strip_prefix(".tmp")
            .is_some_and(|rest| rest.len() == 6 && rest.chars().all(|c| c.is_ascii_alphanumeric()))
    };
    let entries = folders.into_iter().flat_map(|inside| folder.join(inside).read_dir()).flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(temporary))
        .map(|entry| entry.path())
        .collect()
}

//! `read`, `write` and `report`.

use std::path::Path;

use consort_formats::file::{format_of, sha256, write_bytes};
use consort_formats::{Array, Datum, Table, csv, dx, json, npy, pqr};
use consort_host::{Runtime, monitor};
use consort_output::{RunFolder, zarr};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::bindings::{Bindings, Call};
use crate::convert::{options, text};

type Reader = fn(&Runtime, &Path) -> Result<Datum>;
type Writer = fn(&Path, &Datum, consort_formats::text::Watcher) -> Result<()>;

const READERS: [(&str, Reader); 6] = [
    ("csv", |runtime, path| csv::read(&runtime.open(path)?).map(Datum::Table)),
    ("tsv", |runtime, path| csv::read(&runtime.open(path)?).map(Datum::Table)),
    ("json", |runtime, path| json::read(&runtime.open(path)?)),
    ("npy", |runtime, path| npy::read(&runtime.open(path)?)),
    ("pqr", |runtime, path| pqr::read(&runtime.open(path)?).map(Datum::Table)),
    ("zarr", |runtime, path| zarr::read(path).inspect(|_| runtime.note_input(path, &folder_hash(path)))),
];

const WRITERS: [(&str, Writer); 6] = [
    ("csv", |path, datum, watcher| {
        csv::write(
            path,
            &datum.table().map_err(|error| error.help("make one: table().with_column(\"name\", values)"))?,
            watcher,
        )
    }),
    ("dx", |path, datum, watcher| dx::write(path, &datum.array()?, watcher)),
    ("json", |path, datum, _| json::write(path, datum)),
    ("npy", |path, datum, _| npy::write(path, &datum.array()?)),
    ("txt", |path, datum, _| write_bytes(path, text(datum)?)),
    ("zarr", |path, datum, _| zarr::write(path, datum)),
];

pub fn register(bindings: &mut Bindings) {
    bindings.action("read", 1..=2, read);
    bindings.raw("write", &[crate::bindings::any(); 2], |call, arguments| {
        // The name is checked first: getting the value may be the run's long computation.
        let name = crate::convert::to_datum(arguments[0])?;
        let name = text(&name)
            .map_err(|error| error.help("the file's name comes first: write(\"map.dx\", value)"))?;
        RunFolder::check_name(name)?;
        if name.to_lowercase().ends_with(".gz") {
            return Err(Error::input(format!("cannot write \"{name}\": outputs are not compressed"))
                .help("leave out the .gz"));
        }
        let writer = by_format(&WRITERS, &format_of(Path::new(name)), "write", name)?;
        let (datum, task) = (crate::convert::to_datum(arguments[1])?, format!("writing {name}"));
        let write = |folder: &mut RunFolder| {
            folder.write(name, |path| writer(path, &datum, &|done| monitor::watch(&task, done)))
        };
        in_folder(call, "writing", write)
            .inspect_err(|_| monitor::progress(&task, 1.0))
            .map(rhai::Dynamic::from)
    });
    bindings.action("report", 2..=2, |call, arguments| {
        let name = text(&arguments[0])
            .map_err(|error| error.help("the name comes first: report(\"energy\", value)"))?;
        in_folder(call, "reporting", |folder| folder.report(name, arguments[1].clone())).map(|()| Datum::Null)
    });
    bindings.action("output", 1..=1, |call, arguments| {
        let name = text(&arguments[0])?;
        call.session.may_compute(|| format!("reading back {name}"))?;
        let path = call
            .session
            .folder
            .borrow()
            .as_ref()
            .and_then(|folder| std::path::absolute(folder.written(name)?).ok());
        let path = path.ok_or_else(|| Error::input(format!("this run has not written \"{name}\"")))?;
        Ok(Datum::Text(path.to_string_lossy().into_owned()))
    });
}

/// Does nothing in a check, which has no folder.
fn in_folder(call: &Call, task: &str, work: impl FnOnce(&mut RunFolder) -> Result<()>) -> Result<()> {
    call.session
        .folder
        .borrow_mut()
        .as_mut()
        .map_or(Ok(()), |folder| call.session.runtime.timed(task, || work(folder)))
}

fn by_format<T: Copy>(table: &[(&str, T)], format: &str, verb: &str, name: &str) -> Result<T> {
    table.iter().find(|(own, _)| *own == format).map(|&(_, function)| function).ok_or_else(|| {
        let known: Vec<_> = table.iter().map(|(own, _)| format!(".{own}")).collect();
        let cause = if format.is_empty() {
            "its name does not show its format".to_owned()
        } else {
            format!("Consort cannot {verb} .{format} files")
        };
        Error::input(format!("cannot {verb} {name}: {cause}"))
            .help(format!("it can {verb} {}", known.join(", ")))
    })
}

fn read(call: &Call, arguments: &[Datum]) -> Result<Datum> {
    let path = call.resolve(text(&arguments[0])?);
    let [format, units] = options(arguments.get(1), ["format", "units"])?;
    let format = if format == Datum::Null { format_of(&path) } else { text(&format)?.to_owned() };
    path.metadata().map_err(|error| consort_formats::file::unreadable(&path, &error))?;
    let reader = by_format(&READERS, &format, "read", &path.display().to_string())?;
    let datum = call.session.runtime.timed("reading", || reader(&call.session.runtime, &path))?;
    assume_units(datum, &units).map_err(|error| error.within(path.display()))
}

/// Gives a unit to numbers that the file left without: one for all, or one for each named column.
fn assume_units(datum: Datum, units: &Datum) -> Result<Datum> {
    let assume = |array: &Array, unit: &Datum| -> Result<Array> {
        let unit = Unit::parse(text(unit)?)?;
        Ok(if array.unit.is_none() && !array.is_text() {
            array.clone().with_unit(unit)
        } else {
            array.clone()
        })
    };
    match (datum, units) {
        (datum, Datum::Null) => Ok(datum),
        (Datum::Table(table), _) => {
            let column = |(name, column): &(String, Array)| match units {
                Datum::Map(entries) => match entries.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
                    Some((_, unit)) => Ok((name.clone(), assume(column, unit)?)),
                    None => Ok((name.clone(), column.clone())),
                },
                all => Ok((name.clone(), assume(column, all)?)),
            };
            Table::new(table.columns().iter().map(column).collect::<Result<Vec<_>>>()?).map(Datum::Table)
        }
        (other, _) => assume(&other.array()?, units).map(|array| crate::maths::like(&other, array)),
    }
}

/// One hash for a folder, over its entries' names and hashes in order.
fn folder_hash(path: &Path) -> String {
    let Ok(entries) = path.read_dir() else { return sha256(&std::fs::read(path).unwrap_or_default()) };
    let mut lines: Vec<_> = entries
        .flatten()
        .map(|entry| format!("{} {}\n", entry.file_name().display(), folder_hash(&entry.path())))
        .collect();
    lines.sort();
    sha256(lines.concat().as_bytes())
}

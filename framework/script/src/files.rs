//! `read`, `write` and `report`.

use std::path::{Path, PathBuf};

use consort_formats::beside::{Open, prj_for};
use consort_formats::cell::Cell;
use consort_formats::file::{Input, format_of, sha256, write_bytes};
use consort_formats::mesh::{gmsh, sms};
use consort_formats::raster::{asc, tiff};
use consort_formats::structure::{self, cif, pdb, prmtop, psf, xyz};
use consort_formats::text::Watcher;
use consort_formats::trajectory::Trajectory;
use consort_formats::{Array, Datum, Table, csv, cube, dx, geojson, json, mrc, npy, peka2d, pqr};
use consort_host::{Runtime, monitor};
use consort_output::{RunFolder, zarr};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use crate::bindings::{Bindings, Call, any, data};
use crate::convert::{count, optional, options, text, to_datum, to_dynamic};
use crate::trajectories::TrajectoryHandle;

#[derive(Clone, Copy)]
enum Reader {
    Data(fn(&Runtime, &Path) -> Result<Datum>),
    /// The atoms, and the cell.
    Structure(fn(&Input) -> Result<Table>, fn(&Input) -> Result<Option<Cell>>),
    Map(fn(&Input) -> Result<Array>),
    /// A map, with atoms and perhaps orbitals.
    Cube,
    /// A file that others beside it belong to.
    Several(fn(&Input, Open) -> Result<Datum>),
    Frames(fn(&Path) -> Result<Trajectory>),
}

#[derive(Clone, Copy)]
enum Writer {
    Plain(fn(&Path, &Datum, Watcher) -> Result<()>),
    /// It takes the option of this name too.
    With(&'static str, fn(&Path, &Datum, &Datum, Watcher) -> Result<()>),
}

const PARTS: [&str; 3] = ["cell", "atoms", "orbitals"];

const READERS: [(&str, Reader); 31] = [
    ("txt", Reader::Data(|runtime, path| Ok(Datum::Text(runtime.open(path)?.text()?.into_owned())))),
    ("csv", Reader::Data(|runtime, path| csv::read(&runtime.open(path)?).map(Datum::Table))),
    ("tsv", Reader::Data(|runtime, path| csv::read(&runtime.open(path)?).map(Datum::Table))),
    ("json", Reader::Data(|runtime, path| json::read(&runtime.open(path)?))),
    ("npy", Reader::Data(|runtime, path| npy::read(&runtime.open(path)?))),
    (
        "zarr",
        Reader::Data(|runtime, path| {
            zarr::read(path).inspect(|_| runtime.note_input(path, &folder_hash(path)))
        }),
    ),
    ("pqr", Reader::Structure(pqr::read, pdb::cell)),
    ("pdb", Reader::Structure(pdb::read, pdb::cell)),
    ("ent", Reader::Structure(pdb::read, pdb::cell)),
    ("cif", Reader::Structure(cif::read, cif::cell)),
    ("xyz", Reader::Structure(xyz::read, xyz::cell)),
    ("extxyz", Reader::Structure(xyz::read, xyz::cell)),
    ("psf", Reader::Structure(psf::read, |_| Ok(None))),
    ("prmtop", Reader::Structure(prmtop::read, |_| Ok(None))),
    ("parm7", Reader::Structure(prmtop::read, |_| Ok(None))),
    ("dcd", Reader::Frames(Trajectory::dcd)),
    ("xtc", Reader::Frames(Trajectory::xtc)),
    ("dx", Reader::Map(dx::read)),
    ("dxbin", Reader::Map(dx::read)),
    ("cube", Reader::Cube),
    ("cub", Reader::Cube),
    ("mrc", Reader::Map(mrc::read)),
    ("ccp4", Reader::Map(mrc::read)),
    ("map", Reader::Map(mrc::read)),
    ("tif", Reader::Map(tiff::read)),
    ("tiff", Reader::Map(tiff::read)),
    ("asc", Reader::Several(|input, open| asc::read(input, open).map(Datum::Array))),
    ("msh", Reader::Several(gmsh::read)),
    ("2dm", Reader::Several(sms::read)),
    ("geojson", Reader::Data(|runtime, path| geojson::read(&runtime.open(path)?))),
    ("dat", Reader::Several(peka2d::read)),
];

const WRITERS: [(&str, Writer); 21] = [
    (
        "csv",
        Writer::Plain(|path, datum, watcher| {
            csv::write(
                path,
                &datum
                    .table()
                    .map_err(|error| error.help("make one: table().with_column(\"name\", values)"))?,
                watcher,
            )
        }),
    ),
    ("dx", Writer::Plain(|path, datum, watcher| dx::write(path, &datum.array()?, watcher))),
    ("json", Writer::Plain(|path, datum, _| json::write(path, datum))),
    ("npy", Writer::Plain(|path, datum, _| npy::write(path, &datum.array()?))),
    ("txt", Writer::Plain(|path, datum, _| write_bytes(path, text(datum)?))),
    ("nwk", Writer::Plain(|path, datum, _| write_bytes(path, text(datum)?))),
    ("lm", Writer::Plain(|path, datum, _| write_bytes(path, bytes(datum)?))),
    ("vtp", Writer::Plain(|path, datum, _| consort_output::record::write_points(path, &datum.table()?))),
    ("zarr", Writer::Plain(|path, datum, _| zarr::write(path, datum))),
    ("pqr", Writer::Plain(|path, datum, _| structure::write::pqr(path, &datum.table()?))),
    ("pdb", Writer::Plain(|path, datum, _| structure::write::pdb(path, &datum.table()?))),
    ("xyz", Writer::With("cell", write_xyz)),
    ("extxyz", Writer::With("cell", write_xyz)),
    (
        "cube",
        Writer::With("atoms", |path, datum, atoms, watcher| {
            cube::write(path, &datum.array()?, optional(atoms, "atoms", Datum::table)?.as_ref(), watcher)
        }),
    ),
    ("mrc", Writer::Plain(|path, datum, watcher| mrc::write(path, &datum.array()?, watcher))),
    ("ccp4", Writer::Plain(|path, datum, watcher| mrc::write(path, &datum.array()?, watcher))),
    ("map", Writer::Plain(|path, datum, watcher| mrc::write(path, &datum.array()?, watcher))),
    ("tif", Writer::Plain(|path, datum, watcher| tiff::write(path, &datum.array()?, watcher))),
    ("tiff", Writer::Plain(|path, datum, watcher| tiff::write(path, &datum.array()?, watcher))),
    ("asc", Writer::Plain(|path, datum, watcher| asc::write(path, &datum.array()?, watcher))),
    ("2dm", Writer::Plain(sms::write)),
];

fn write_xyz(path: &Path, atoms: &Datum, cell: &Datum, watcher: Watcher) -> Result<()> {
    xyz::write(path, &atoms.table()?, optional(cell, "cell", Cell::from_datum)?, watcher)
}

/// A file that an engine has made.
fn bytes(datum: &Datum) -> Result<Vec<u8>> {
    let array = datum.array()?;
    let byte = |&value: &f64| Some(value as u8).filter(|&own| f64::from(own) == value);
    let all = array.numbers()?.iter().map(byte).collect::<Option<_>>();
    all.ok_or_else(|| Error::input("expected a file's bytes, as `lm()` of an `rdme` gives them"))
}

pub fn register(bindings: &mut Bindings) {
    for arity in 1..=2 {
        bindings.raw("read", &vec![any(); arity], |call, arguments| {
            let given = data(arguments)?;
            let path = Path::new(text(&given[0])?);
            // A file of the run's own may have changed by the time that a resumed script comes here again.
            match run_folder(call).is_some_and(|folder| path.starts_with(folder))
                && !matches!(&*format_of(path), "dcd" | "xtc")
            {
                true => call.session.once("read", || to_datum(&read(call, &given)?)).map(to_dynamic),
                false => read(call, &given),
            }
        });
    }
    for arity in 2..=3 {
        bindings.raw("write", &vec![any(); arity], write);
    }
    bindings.raw("report", &[any(); 2], |call, arguments| {
        let name = to_datum(arguments[0])?;
        let name =
            text(&name).map_err(|error| error.help("the name comes first: report(\"energy\", value)"))?;
        let report = || {
            to_datum(arguments[1])
                .and_then(|datum| in_folder(call, "reporting", |folder| folder.report(name, datum)))
        };
        call.session.once("report", || report().map(|()| Datum::Null)).map(to_dynamic)
    });
    bindings.action("output", 1..=1, |call, arguments| {
        let name = text(&arguments[0])?;
        call.session.may_compute(|| format!("reading back {name}"))?;
        let missing = || Error::input(format!("this run has not written \"{name}\""));
        call.session.once_on_first("output", || {
            let written = call
                .session
                .folder
                .borrow_mut()
                .as_mut()
                .and_then(|folder| folder.written(name).map(|_| folder.flush()));
            written.ok_or_else(missing)?.map(|()| Datum::Null)
        })?;
        let path = run_folder(call).ok_or_else(missing)?.join(name.trim_start_matches("./"));
        Ok(Datum::Text(path.to_string_lossy().into_owned()))
    });
}

fn write(call: &Call, arguments: &mut [&mut Dynamic]) -> Result<Dynamic> {
    // The name is checked first: getting the value may be the run's long computation.
    let name = to_datum(arguments[0])?;
    let name =
        text(&name).map_err(|error| error.help("the file's name comes first: write(\"map.dx\", value)"))?;
    RunFolder::check_name(name)?;
    if name.to_lowercase().ends_with(".gz") {
        return Err(Error::input(format!("cannot write \"{name}\": outputs are not compressed"))
            .help("leave out the .gz"));
    }
    let writer = by_format(&WRITERS, &format_of(Path::new(name)), "write", name)?;
    let settings = data(&arguments[2..])?;
    let [option] = match writer {
        Writer::With(option, _) => options(settings.first(), [option])?,
        Writer::Plain(_) => options(settings.first(), []).map(|[]| [Datum::Null])?,
    };
    let task = format!("writing {name}");
    let write = || {
        let datum = to_datum(arguments[1])?;
        let write = |folder: &mut RunFolder| {
            let watcher = |done| monitor::watch(&task, done);
            folder.write(name, |path| match writer {
                Writer::Plain(write) => write(path, &datum, &watcher),
                Writer::With(_, write) => write(path, &datum, &option, &watcher),
            })?;
            prj_for(Path::new(name), &datum)?.map_or(Ok(()), |(name, text)| {
                folder.write(&name.to_string_lossy(), |path| write_bytes(path, &text))
            })
        };
        in_folder(call, "writing", write).inspect_err(|_| monitor::progress(&task, 1.0))
    };
    call.session.once("write", || write().map(|()| Datum::Null)).map(to_dynamic)
}

fn run_folder(call: &Call) -> Option<PathBuf> {
    let own = call.session.folder.borrow().as_ref().map(|own| own.path().to_owned());
    std::path::absolute(own.unwrap_or_else(|| call.session.runtime.ranks.folder.borrow().clone())).ok()
}

/// Does nothing in a check or on a later rank, which have no folder.
pub fn in_folder(call: &Call, task: &str, work: impl FnOnce(&mut RunFolder) -> Result<()>) -> Result<()> {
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

fn read(call: &Call, arguments: &[Datum]) -> Result<Dynamic> {
    let (path, runtime) = (call.resolve(text(&arguments[0])?), &call.session.runtime);
    let [format, units, part, component] =
        options(arguments.get(1), ["format", "units", "part", "component"])?;
    let format = if format == Datum::Null { format_of(&path) } else { text(&format)?.to_owned() };
    let part = (part != Datum::Null).then(|| text(&part)).transpose()?;
    if let Some(part) = part.filter(|part| !PARTS.contains(part)) {
        return Err(Error::unknown("part", part, PARTS).parameter("part"));
    }
    let component = optional(&component, "component", count)?;
    path.metadata().map_err(|error| consort_formats::file::unreadable(&path, &error))?;
    let reader = by_format(&READERS, &format, "read", &path.display().to_string())?;
    let cell = |cell: Option<Cell>| cell.map_or(Dynamic::UNIT, |cell| Dynamic::from(cell.array()));
    match (reader, part) {
        (_, None)
        | (Reader::Frames(_), Some("cell"))
        | (Reader::Structure(..), Some("cell" | "atoms"))
        | (Reader::Cube, Some("atoms" | "orbitals")) => {}
        (_, Some(part)) => {
            return Err(Error::input(format!("a .{format} file has no {part}"))
                .help("structures and trajectories may have a cell, and cubes atoms and orbitals")
                .parameter("part"));
        }
    }
    if component.is_some() && !matches!((reader, part), (Reader::Cube, None)) {
        return Err(Error::input("only a cube's map has a `component` to pick").parameter("component"));
    }
    let wants_cell = part == Some("cell");
    runtime.timed("reading", || {
        let datum = match reader {
            Reader::Frames(open) => {
                let file = open(&path)?;
                runtime.note_input(&path, &file.sha256);
                return Ok(if wants_cell {
                    cell(file.frame(0)?.cell)
                } else {
                    Dynamic::from(TrajectoryHandle::new(file))
                });
            }
            Reader::Structure(_, read) if wants_cell => return read(&runtime.open(&path)?).map(cell),
            Reader::Cube => {
                let cube = cube::read(&runtime.open(&path)?)?;
                match part {
                    Some("atoms") => Datum::Table(cube.atoms?),
                    Some(_) => Datum::Array(cube.orbitals),
                    None => Datum::Array(
                        picked(cube.map, component).map_err(|error| error.within(path.display()))?,
                    ),
                }
            }
            Reader::Structure(read, _) => Datum::Table(read(&runtime.open(&path)?)?),
            Reader::Map(read) => Datum::Array(read(&runtime.open(&path)?)?),
            Reader::Several(read) => read(&runtime.open(&path)?, &|path| runtime.open(path))?,
            Reader::Data(read) => read(runtime, &path)?,
        };
        assume_units(datum, &units).map(to_dynamic).map_err(|error| error.within(path.display()))
    })
}

/// One of the values at each node, if one is asked for.
fn picked(map: Array, component: Option<usize>) -> Result<Array> {
    match (component, map.shape().get(3).copied().unwrap_or(1)) {
        (None, _) | (Some(0), 1) => Ok(map),
        (Some(component), width) if component < width => Ok(map.component(component)),
        (Some(component), width) => Err(Error::input(format!("there is no component {component}"))
            .help(format!("the file has {width} at each node, counted from 0"))
            .parameter("component")),
    }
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

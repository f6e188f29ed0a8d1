//! A run with every layout. Number `i` of frame `n` is `n + i / 4`, at `n / 2` seconds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use consort_formats::{Array, Data, Datum};
use consort_output::record::{Declaration, Formats, Frame, Layout, Places, Recording};
use consort_output::{Plot, RunFolder, Style};
use consort_sdk::units::Unit;
use consort_sdk::{Centring, ElementType, Grid, Result};

pub const ZARR: Formats = Formats { zarr: true, vtk: false, csv: false };
pub const CSV: Formats = Formats { csv: true, ..ZARR };
pub const VTK: Formats = Formats { vtk: true, ..ZARR };

pub fn unit(text: &str) -> Unit {
    Unit::parse(text).unwrap()
}

pub fn names(text: &str) -> Vec<String> {
    text.split(';').map(String::from).collect()
}

pub fn declaration(name: &str, layout: Layout, formats: Formats) -> Declaration {
    Declaration {
        group: String::new(),
        name: name.into(),
        help: format!("The {name}"),
        unit: unit("K"),
        element: ElementType::F32,
        components: Vec::new(),
        layout,
        clock: "step".into(),
        calendar: None,
        relief: None,
        formats,
    }
}

pub fn grid(counts: [usize; 3]) -> Grid {
    Grid::regular([1.0, 2.0, 3.0], [0.5, 0.25, 2.0], counts, "m")
}

/// Each with the numbers in one of its frames, or for one of its points.
pub fn all() -> Vec<(Declaration, usize)> {
    let skewed = Grid { steps: [[1.0, 0.5, 0.0], [0.0, 2.0, 0.0], [0.25, 0.0, 1.0]], ..grid([2, 3, 2]) };
    let flat = Grid { centring: Centring::Cell, ..grid([3, 2, 1]) };
    let points = |ragged| Layout::Points { length: unit("µm"), ragged };
    let mesh = || Layout::Mesh {
        nodes: vec![[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0], [2.5, 0.5, 0.0]],
        corners: vec![[0, 1, 2, 3], [1, 4, 2, consort_output::record::NO_CORNER]],
        length: unit("m"),
    };
    let vector = |plain| Declaration { components: names("x;y;z"), ..plain };
    let both = Formats { csv: true, ..VTK };
    let axes = vec![("species".into(), 2), (String::new(), 3)];
    vec![
        (Declaration { element: ElementType::F64, ..declaration("total", Layout::Scalar, CSV) }, 1),
        (vector(declaration("probes", Layout::Labelled(names("inlet;weir, left")), CSV)), 6),
        (Declaration { element: ElementType::U16, ..declaration("counts", Layout::Index(axes), CSV) }, 6),
        (declaration("heat", Layout::Grid(grid([18, 3, 17])), VTK), 918),
        (vector(declaration("flow", Layout::Grid(skewed), VTK)), 36),
        (declaration("depth", Layout::Grid(flat), VTK), 6),
        (vector(declaration("beads", points(false), both)), 3),
        (declaration("eggs", points(true), both), 1),
        (declaration("level", mesh(), VTK), 2),
        (Declaration { element: ElementType::Bool, ..declaration("wet", mesh(), VTK) }, 2),
        (
            Declaration {
                group: "warm/branch_2".into(),
                calendar: Some("2026-01-01T01:00:00+01:00".into()),
                ..declaration("total", Layout::Scalar, CSV)
            },
            1,
        ),
        (Declaration { group: "warm".into(), ..declaration("heat", Layout::Grid(grid([2, 2, 2])), VTK) }, 8),
    ]
}

pub fn plain(seconds: f64, bytes: Vec<u8>) -> Frame {
    Frame { seconds, size: bytes.len(), values: Box::new(bytes), points: None }
}

pub fn frame(what: &Declaration, numbers: usize, n: usize) -> Frame {
    let points = match what.layout {
        Layout::Points { ragged: true, .. } => Some(n as i64..(n + n % 4) as i64),
        Layout::Points { .. } => Some(10..14),
        _ => None,
    };
    let points = points.map(|ids| Places {
        positions: ids.clone().map(|id| [id as f64, n as f64, -1.0]).collect(),
        ids: ids.collect(),
        diameters: Vec::new(),
    });
    let mut bytes = Vec::new();
    for i in 0..numbers * points.as_ref().map_or(1, |points| points.ids.len()) {
        let value = n as f64 + i as f64 / 4.0;
        match what.element {
            ElementType::F64 => bytes.extend(value.to_le_bytes()),
            ElementType::U16 => bytes.extend((value as u16).to_le_bytes()),
            ElementType::Bool => bytes.push(((n + i) % 2) as u8),
            _ => bytes.extend((value as f32).to_le_bytes()),
        }
    }
    Frame { points, ..plain(n as f64 / 2.0, bytes) }
}

pub fn begin(path: &Path) -> RunFolder {
    let mut folder = RunFolder::at(path, false).unwrap();
    for (number, (what, _)) in all().into_iter().enumerate() {
        assert_eq!(folder.declare(what).unwrap(), Recording(number));
    }
    folder
}

pub fn advance(folder: &mut RunFolder, frames: Range<usize>) -> Result<()> {
    let all = all();
    frames.into_iter().try_for_each(|n| {
        let mut each = all.iter().enumerate();
        each.try_for_each(|(number, (what, numbers))| {
            folder.append(Recording(number), frame(what, *numbers, n))
        })
    })
}

pub fn column(values: impl IntoIterator<Item = f64>, text: &str) -> Array {
    Array::column(Data::F64(values.into_iter().collect())).with_unit(unit(text))
}

pub fn plot(x: Array, name: &str, y: Array) -> Plot {
    Plot {
        x: ("size".into(), x),
        curves: vec![(name.into(), y)],
        style: Style::Line,
        log_x: false,
        log_y: false,
    }
}

pub fn numbers(datum: &Datum) -> Vec<f64> {
    datum.array().unwrap().numbers().unwrap().into_owned()
}

pub fn entry(store: &Datum, key: &str) -> Option<Datum> {
    key.split('/').try_fold(store.clone(), |group, name| match group {
        Datum::Map(entries) => entries.into_iter().find(|(own, _)| own == name).map(|(_, datum)| datum),
        _ => None,
    })
}

/// Every file's bytes, and every folder.
pub fn contents(root: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            found.insert(path.strip_prefix(root).unwrap().to_owned(), std::fs::read(&path).ok());
            folders.extend(path.is_dir().then_some(path));
        }
    }
    found
}

#[track_caller]
pub fn refused<T>(result: Result<T>, fragment: &str) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(message.contains(fragment), "{message}");
}

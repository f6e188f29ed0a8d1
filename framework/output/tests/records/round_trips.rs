//! What is recorded reads back.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use consort_formats::Datum;
use consort_output::record::{Declaration, Formats, Frame, Layout, Payload, Recording};
use consort_output::{Manifest, RunFolder, zarr};

use crate::cases::*;

pub fn every_layout_reads_back(path: &Path) {
    let mut folder = begin(path);
    assert_eq!(folder.frames(Recording(3), 0..0).unwrap().array().unwrap().shape(), [0, 18, 3, 17]);
    assert_eq!(folder.frames(Recording(7), 0..0).unwrap().table().unwrap().rows(), 0);
    advance(&mut folder, 0..7).unwrap();
    assert_eq!(folder.frame_times(Recording(4)).unwrap(), [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0]);
    assert_eq!(folder.frame(Recording(0), 5).unwrap().to_string(), "5 K");
    assert_eq!(numbers(&folder.frames(Recording(2), 1..2).unwrap()), [1.0, 1.0, 1.0, 1.0, 2.0, 2.0]);
    assert_eq!(folder.frames(Recording(6), 2..7).unwrap().array().unwrap().shape(), [5, 4, 3]);
    let heat = folder.frame(Recording(3), 6).unwrap();
    assert_eq!(heat.array().unwrap().grid.as_deref(), Some(&grid([18, 3, 17])));
    assert_eq!(numbers(&heat), (0..918).map(|i| 6.0 + f64::from(i) / 4.0).collect::<Vec<_>>());
    let eggs = folder.frames(Recording(7), 3..6).unwrap().table().unwrap();
    assert_eq!(eggs.headers(), ["time [s]", "id", "x [µm]", "y [µm]", "z [µm]", "eggs [K]"]);
    assert_eq!(*eggs.column("time").unwrap().numbers().unwrap(), [1.5, 1.5, 1.5, 2.5]);
    assert_eq!(*eggs.column("eggs").unwrap().numbers().unwrap(), [3.0, 3.25, 3.5, 5.0]);
    assert_eq!(folder.frame(Recording(7), 4).unwrap().table().unwrap().rows(), 0);
    refused(folder.frame(Recording(0), 7), "which has 7");
    refused(folder.frame(Recording(0), usize::MAX), "which has 7");
    folder.finish(Manifest::default()).unwrap();

    let store = zarr::read(&path.join("results.zarr")).unwrap();
    assert_eq!(numbers(&entry(&store, "heat").unwrap())[6 * 918..], numbers(&heat));
    assert_eq!(entry(&store, "warm/branch_2/time").unwrap().to_string(), "[0, 0.5, 1, 1.5, 2, 2.5, 3] s");
    let starts = |name: &str, text: &str| {
        let found = read_to_string(path.join(name)).unwrap();
        assert!(found.starts_with(text), "{found}");
    };
    starts("probes.csv", "time [s],inlet_x [K],inlet_y [K],inlet_z [K],\"weir, left_x [K]\"");
    starts("counts.csv", "time [s],counts_0_0 [K],counts_0_1 [K],counts_0_2 [K],counts_1_0 [K]");
    starts("eggs.csv", "time [s],id,x [µm],y [µm],z [µm],eggs [K]\n0.5,1,1.0,1.0,-1.0,1.0\n");
    starts(
        "warm/branch_2/total.csv",
        "time [s],date,total [K]\n0.0,2026-01-01T00:00:00Z,0.0\n0.5,2026-01-01T00:00:00.5Z,1.0\n",
    );
}

pub fn large_and_many_frames_cross_chunks(path: &Path) {
    let mut folder = RunFolder::at(path, false).unwrap();
    let large = declaration("large", Layout::Grid(grid([1, 2101, 1000])), ZARR);
    let small = Declaration { clock: "fast".into(), ..declaration("small", Layout::Scalar, ZARR) };
    for (what, size, frames) in [(large, 2_101_000, 2), (small, 1, 20_000)] {
        let recording = folder.declare(what.clone()).unwrap();
        (0..frames).for_each(|n| folder.append(recording, frame(&what, size, n)).unwrap());
        let right: Vec<_> = (0..size * frames).map(|k| (k / size) as f64 + (k % size) as f64 / 4.0).collect();
        assert!(numbers(&folder.frames(recording, 1..frames).unwrap()) == right[size..]);
        assert!(
            numbers(&entry(&zarr::read(&path.join("results.zarr")).unwrap(), &what.name).unwrap()) == right
        );
    }
}

pub fn frames_appear_without_a_flush(path: &Path) {
    let (mut folder, start) = (begin(path), Instant::now());
    advance(&mut folder, 0..3).unwrap();
    let times = || entry(&zarr::read(&path.join("results.zarr")).unwrap(), "time");
    while times().is_none_or(|times| numbers(&times).len() < 3) {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn time_axes_follow_the_clocks(path: &Path) {
    let mut folder = RunFolder::at(path, false).unwrap();
    let mut record = |name: &str, clock: &str, frames: std::ops::Range<usize>| {
        let what = Declaration { clock: clock.into(), ..declaration(name, Layout::Scalar, ZARR) };
        let recording = folder.declare(what.clone()).unwrap();
        frames.for_each(|n| folder.append(recording, frame(&what, 1, n)).unwrap());
    };
    record("ahead", "a", 0..4);
    record("behind", "a", 0..3);
    record("empty", "a", 0..0);
    record("other", "b", 0..5);
    record("late", "a", 2..4);
    folder.flush().unwrap();
    let store = zarr::read(&path.join("results.zarr")).unwrap();
    let rows = |name| entry(&store, name).map(|found| numbers(&found).len());
    let found = ["time", "ahead", "behind", "time_2", "other", "time_3", "late", "empty"].map(rows);
    assert_eq!(found, [Some(3), Some(3), Some(3), Some(5), Some(5), Some(2), Some(2), None]);
    refused(folder.report("time", Datum::Array(column([0.0; 99], "s"))), "already names");
}

pub fn times_need_no_zarr(path: &Path) {
    let mut folder = RunFolder::at(path, false).unwrap();
    for (number, (what, size)) in all().into_iter().enumerate() {
        let Formats { vtk, csv, .. } = what.formats;
        let what = Declaration { formats: Formats { zarr: false, vtk: vtk && number < 5, csv }, ..what };
        let recording = folder.declare(what.clone()).unwrap();
        (0..3).for_each(|n| folder.append(recording, frame(&what, size, n)).unwrap());
        assert_eq!(folder.frame_times(recording).unwrap(), [0.0, 0.5, 1.0]);
        refused(folder.frames(recording, 0..1), "add zarr");
    }
    assert!(!path.join("results.zarr").exists());
}

/// Not a test: prints how fast small and large frames are written in the working folder.
pub fn speed() {
    struct Shared(Arc<Vec<u8>>);
    impl Payload for Shared {
        fn bytes(&mut self) -> consort_sdk::Result<&[u8]> {
            Ok(&self.0)
        }
    }
    for (layout, size, frames) in
        [(Layout::Scalar, 4, 1_000_000), (Layout::Grid(grid([256, 256, 512])), 1 << 27, 8)]
    {
        let scratch = tempfile::tempdir_in(".").unwrap();
        let mut folder = RunFolder::at(scratch.path(), false).unwrap();
        let recording = folder.declare(declaration("values", layout, ZARR)).unwrap();
        let (bytes, start) = (Arc::new(vec![1; size]), Instant::now());
        for n in 0..frames {
            let frame =
                Frame { seconds: n.into(), size, values: Box::new(Shared(bytes.clone())), points: None };
            folder.append(recording, frame).unwrap();
        }
        let queued = start.elapsed() / frames;
        folder.flush().unwrap();
        println!("{size} bytes a frame: queued in {queued:?}, written in {:?}", start.elapsed() / frames);
    }
}

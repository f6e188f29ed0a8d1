//! A run that is interrupted ends with the files of one that is not.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use consort_formats::Datum;
use consort_formats::file::write_bytes;
use consort_output::record::{Declaration, Layout};
use consort_output::{Manifest, Outcome, RunFolder, zarr};
use consort_sdk::Value;

use crate::cases::*;

/// Up to the checkpoint.
pub fn first_part(path: &Path) -> (RunFolder, Value) {
    let mut folder = begin(path);
    advance(&mut folder, 0..5).unwrap();
    folder.report("early", Datum::Array(column((0..50).map(f64::from), "m"))).unwrap();
    folder.report("small", Datum::Array(column([0.1, f64::NAN], "m"))).unwrap();
    folder.write("own.txt", |path| write_bytes(path, "own")).unwrap();
    folder.plot("sizes", plot(column([1.0, 2.0], "m"), "a", column([f64::NAN, 1.0], "s"))).unwrap();
    let state = folder.save().unwrap();
    write_bytes(&folder.checkpoint_path(), "checkpoint").unwrap();
    (folder, state)
}

pub fn second_part(mut folder: RunFolder) {
    advance(&mut folder, 5..60).unwrap();
    folder.report("late", Datum::Array(column((0..60).map(f64::from), "m"))).unwrap();
    folder.finish(Manifest::default()).unwrap();
}

/// Resumes the run at `path`, and compares it with one that was never interrupted.
pub fn resumes_exactly(path: &Path, state: Value) {
    let straight = tempfile::tempdir().unwrap();
    second_part(first_part(straight.path()).0);
    let mut folder = RunFolder::reopen(path).unwrap();
    folder.resume(state).unwrap();
    second_part(folder);
    let (ours, right) = (contents(path), contents(straight.path()));
    assert_eq!(ours.keys().collect::<Vec<_>>(), right.keys().collect::<Vec<_>>());
    for (name, bytes) in &right {
        assert!(ours[name] == *bytes, "{} differs", name.display());
    }
    assert!(RunFolder::was_finished(path));
}

pub fn a_resumed_run_has_the_same_bytes(path: &Path) {
    let (mut folder, state) = first_part(path);
    // More than the resumed run will do, so that nothing is hidden by being written again.
    advance(&mut folder, 5..130).unwrap();
    folder.report("extra", Datum::Array(column([0.0; 70], "m"))).unwrap();
    folder.write("notes/extra.txt", |path| write_bytes(path, "extra")).unwrap();
    for (what, size) in all() {
        let what = Declaration { group: format!("later/{}", what.group.len()), ..what };
        let recording = folder.declare(what.clone()).unwrap();
        folder.append(recording, frame(&what, size, 1)).unwrap();
    }
    folder
        .finish(Manifest { outcome: Outcome::Stopped("time is up".into()), ..Manifest::default() })
        .unwrap();
    assert!(fs::read_to_string(path.join("report.html")).unwrap().contains("time is up"));
    assert!(RunFolder::was_begun(path) && !RunFolder::was_finished(path));
    resumes_exactly(path, state);
}

/// A process that saves its state in `state.json`, says so, and records in `run` until it is killed.
pub fn endless() {
    let (mut folder, state) = first_part(Path::new("run"));
    fs::write("state.json", serde_json::to_string(&state).unwrap()).unwrap();
    println!("saved");
    for n in 5..20_000 {
        advance(&mut folder, n..n + 1).unwrap();
        folder.flush().unwrap();
    }
}

pub fn start_endless(path: &Path) -> Child {
    let mut child = crate::own_process("endless", path).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

/// The state that another process saved. JSON cannot hold the summary's arrays, so those are made again.
pub fn saved_state(path: &Path) -> Value {
    let mut state: Value = serde_json::from_slice(&fs::read(path.join("state.json")).unwrap()).unwrap();
    let summary = first_part(tempfile::tempdir().unwrap().path()).1.take("summary");
    if let Value::Map(entries) = &mut state {
        entries.retain(|(key, _)| key != "summary");
        entries.push(("summary".into(), summary));
    }
    state
}

pub fn a_killed_run_resumes_to_the_same_bytes(path: &Path) {
    for wait in [3, 41, 170] {
        let scratch = tempfile::tempdir_in(path).unwrap();
        let (mut child, run) = (start_endless(scratch.path()), scratch.path().join("run"));
        let second = RunFolder::reopen(&run);
        std::thread::sleep(Duration::from_millis(wait));
        child.kill().and_then(|()| child.wait()).unwrap();
        refused(second, "another run is using");
        let store = zarr::read(&run.join("results.zarr")).unwrap();
        let rows = |name| entry(&store, name).unwrap().array().unwrap().rows();
        assert_eq!(["total", "heat", "eggs_point_count", "wet"].map(rows), [rows("time"); 4]);
        for litter in [".tmpAb3dE9", "vtk/.tmpAb3dE9", "vtk/heat/.tmpAb3dE9", "results.zarr/heat/.tmpAb3dE9"]
        {
            fs::write(run.join(litter), "half").unwrap();
        }
        resumes_exactly(&run, saved_state(scratch.path()));
    }
}

pub fn missing_or_short_files_refuse_a_resume(path: &Path) {
    let (mut folder, state) = first_part(path);
    advance(&mut folder, 5..9).unwrap();
    folder.declare(declaration("more", Layout::Scalar, CSV)).unwrap();
    folder.finish(Manifest::default()).unwrap();
    let attempt = |state: Value, fragment: &str| {
        let (before, mut folder) = (contents(path), RunFolder::reopen(path).unwrap());
        refused(folder.resume(state), fragment);
        assert!(folder.unless_untouched().is_none() && contents(path) == before);
    };
    let needed = [
        "total.csv",
        "vtk/heat/000004.vti",
        "results.zarr/heat/c.0.0.0.0",
        "results.zarr/early/c/0",
        "own.txt",
    ];
    for name in needed {
        let bytes = fs::read(path.join(name)).unwrap();
        if name != "own.txt" {
            fs::write(path.join(name), &bytes[..20]).unwrap();
            attempt(state.clone(), "has 20 bytes");
        }
        fs::remove_file(path.join(name)).unwrap();
        attempt(state.clone(), "is missing");
        fs::write(path.join(name), bytes).unwrap();
    }
    attempt(Value::Null, "damaged");
    attempt(Value::map([("format", Value::Integer(99))]), "format 99");
    resumes_exactly(path, state);
}

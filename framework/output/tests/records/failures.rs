//! Wrong requests and failed writes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use consort_output::record::{Declaration, Frame, Layout, Payload, Recording};
use consort_output::{Manifest, RunFolder, zarr};
use consort_sdk::{Error, Result};

use crate::cases::*;
use crate::resumes::{first_part, resumes_exactly, saved_state};

pub fn bad_declarations_are_refused(path: &Path) {
    let mut folder = begin(path);
    folder.write("own.csv", |path| consort_formats::file::write_bytes(path, "")).unwrap();
    let mut before = contents(path);
    let scalar = |name| declaration(name, Layout::Scalar, CSV);
    let mesh = Layout::Mesh {
        nodes: vec![[0.0; 3]; 3],
        corners: vec![[0, 1, 3, consort_output::record::NO_CORNER]],
        length: unit("m"),
    };
    for (what, fragment) in [
        (scalar(""), "cannot name"),
        (scalar("../a"), "cannot name"),
        (scalar("time"), "time axis"),
        (scalar("total"), "recorded already"),
        (scalar("x"), "already names"),
        (scalar("warm"), "already names"),
        (scalar("own"), "has written own.csv"),
        (Declaration { group: "a//b".into(), ..scalar("a") }, "cannot name"),
        (Declaration { group: "total".into(), ..scalar("a") }, "already names"),
        (Declaration { group: "results.zarr".into(), ..scalar("a") }, "writes that itself"),
        (Declaration { calendar: Some("May".into()), ..scalar("a") }, "not an instant"),
        (declaration("a", Layout::Scalar, VTK), "VTK needs"),
        (declaration("a", Layout::Grid(grid([2, 2, 2])), CSV), "CSV holds"),
        (declaration("a", Layout::Grid(grid([2, 0, 2])), ZARR), "no values"),
        (declaration("a", Layout::Grid(grid([usize::MAX; 3])), ZARR), "more values"),
        (declaration("a", Layout::Labelled(names("b;b")), ZARR), "comes twice"),
        (declaration("a", mesh, ZARR), "cell 0"),
    ] {
        refused(folder.declare(what), fragment);
    }
    refused(folder.write("total.csv", |_| Ok(())), "a recording goes there");
    for own in ["checkpoint.consort", "checkpoints/1", "profile.json", ".consort-running"] {
        refused(folder.write(own, |_| Ok(())), "writes that itself");
    }
    let mut after = contents(path);
    for files in [&mut before, &mut after] {
        files.remove(Path::new(".consort-running"));
    }
    assert!(before == after);
    assert_eq!(folder.declare(scalar("a")).unwrap(), Recording(all().len()));
}

pub fn bad_frames_and_plots_are_errors(path: &Path) {
    struct Lost;
    impl Payload for Lost {
        fn bytes(&mut self) -> Result<&[u8]> {
            Err(Error::failed("the device is gone"))
        }
    }
    let beads = &all()[6].0;
    let mut renamed = frame(beads, 3, 2);
    renamed.points.as_mut().unwrap().ids[0] = 99;
    let cases = [
        (0, plain(1.0, vec![0; 3]), "has 3 bytes"),
        (0, plain(f64::NAN, vec![0; 8]), "the time NaN"),
        (0, Frame { values: Box::new(Lost), ..plain(1.0, vec![0; 8]) }, "the device is gone"),
        (6, plain(1.0, vec![0; 48]), "lacks an id"),
        (6, renamed, "have changed"),
        (99, plain(1.0, vec![]), "has not been declared"),
    ];
    for (number, frame, fragment) in cases {
        let scratch = tempfile::tempdir_in(path).unwrap();
        let mut folder = begin(scratch.path());
        advance(&mut folder, 0..2).unwrap();
        folder.append(Recording(number), frame).unwrap();
        refused(folder.flush(), fragment);
        assert_eq!(
            numbers(&entry(&zarr::read(&scratch.path().join("results.zarr")).unwrap(), "total").unwrap()),
            [0.0, 1.0]
        );
    }
    let mut folder = RunFolder::at(path, true).unwrap();
    let two = |text| column([1.0, 2.0], text);
    refused(folder.plot("a", plot(two("m"), "b", column([1.0], "s"))), "a list of 2 values");
    folder.plot("a", plot(two("m"), "b", two("s"))).unwrap();
    folder.plot("a", plot(two("km"), "c", two("min"))).unwrap();
    refused(folder.plot("a", plot(two("m"), "d", two("K"))), "cannot plot \"a\": `d`");
    for (title, values) in [("huge", [f64::MIN, f64::MAX]), ("none", [f64::NAN; 2]), ("tiny", [0.0, 5e-324])]
    {
        folder.plot(title, plot(column(values, "m"), "e", column(values, "m"))).unwrap();
    }
    folder.finish(Manifest::default()).unwrap();
}

pub fn a_failed_write_keeps_earlier_frames(path: &Path) {
    struct Counted(Arc<Vec<u8>>);
    impl Payload for Counted {
        fn bytes(&mut self) -> Result<&[u8]> {
            Ok(&self.0)
        }
    }
    let (mut folder, state) = first_part(path);
    let obstacle = path.join("vtk/heat/000008.vti");
    fs::create_dir(&obstacle).unwrap();
    _ = advance(&mut folder, 5..10);
    let bytes = Arc::new(vec![0; 8]);
    for n in 0..1000 {
        _ = folder.append(
            Recording(0),
            Frame { values: Box::new(Counted(bytes.clone())), ..plain(n.into(), vec![0; 8]) },
        );
    }
    let message = format!("cannot write {}: is a directory", obstacle.display());
    refused(folder.flush(), &message);
    assert_eq!(Arc::strong_count(&bytes), 1);
    refused(advance(&mut folder, 10..11), &message);
    refused(folder.save(), &message);
    refused(folder.finish(Manifest::default()), &message);
    assert!(
        !RunFolder::was_finished(path)
            && fs::read_to_string(path.join("report.html")).unwrap().contains(&message)
    );
    assert_eq!(numbers(&entry(&zarr::read(&path.join("results.zarr")).unwrap(), "total").unwrap()).len(), 8);
    fs::remove_dir(obstacle).unwrap();
    resumes_exactly(path, state);
}

/// A process that records in `run` until a write fails.
pub fn limited() {
    let (mut folder, state) = first_part(Path::new("run"));
    fs::write("state.json", serde_json::to_string(&state).unwrap()).unwrap();
    let what = Declaration {
        clock: "own".into(),
        ..declaration("wide", Layout::Index(vec![("a".into(), 1000)]), CSV)
    };
    let wide = folder.declare(what.clone()).unwrap();
    let failure = (0..100_000)
        .try_for_each(|n| folder.append(wide, frame(&what, 1000, n)).and_then(|()| folder.flush()));
    refused(failure, "cannot write run/");
    println!("{}", folder.finish(Manifest::default()).unwrap_err());
}

pub fn a_size_limit_leaves_whole_rows(path: &Path) {
    let mut shell = Command::new("bash");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 1500; exec \"$0\""]).arg(std::env::current_exe().unwrap());
    let ran = shell.env(crate::ROLE, "limited").current_dir(path).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&ran.stdout),
        "cannot write run/wide.csv: file too large\n",
        "{ran:?}"
    );
    let text = fs::read_to_string(path.join("run/wide.csv")).unwrap();
    assert!(
        text.len() > 1_500_000
            && text.ends_with('\n')
            && text.lines().all(|row| row.split(',').count() == 1001)
    );
    resumes_exactly(&path.join("run"), saved_state(path));
}

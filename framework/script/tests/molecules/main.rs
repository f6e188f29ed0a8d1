//! Molecular files and functions, used from scripts.

mod contours;
mod cubes;
mod geometry;
mod maps;
mod selections;
mod structures;
mod trajectories;
mod xyz;

use std::path::Path;

use consort_host::Runtime;
use consort_output::RunFolder;
use consort_script::{Job, Mode};

/// `near(a, b, tolerance)` compares arrays, and `same(a, b)` compares exactly.
const HELPERS: &str = "
    fn near(a, b, tolerance) { assert(abs(array(a) - b).max() <= tolerance, `${a} is not ${b}`) }
    fn same(a, b) { assert(a.len() == b.len() && (array(a) == b).all(), `${a} is not ${b}`) }";

/// Runs a script in `folder`, which gets the run folder `out`.
fn run_in(folder: &Path, files: &[(&str, &[u8])], script: &str) -> Result<(), String> {
    for (name, contents) in files {
        std::fs::write(folder.join(name), contents).unwrap();
    }
    std::fs::write(folder.join("test.rhai"), format!("{script};\n{HELPERS}")).unwrap();
    let finished = consort_script::run(Job {
        script: folder.join("test.rhai"),
        name: "test.rhai".into(),
        mode: Mode::Run,
        settings: Vec::new(),
        runtime: Runtime::new(None, 1),
        registry: Default::default(),
        folder: Some(RunFolder::at(&folder.join("out"), true).unwrap()),
        restart: None,
        bundled: &[],
        print: |text| println!("{text}"),
    });
    finished.result.map_err(|failure| failure.to_string())?;
    finished.folder.unwrap().finish(Default::default()).map_err(|error| error.to_string())
}

#[track_caller]
fn passes(files: &[(&str, &[u8])], script: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    if let Err(failure) = run_in(folder.path(), files, script) {
        panic!("{failure}");
    }
    folder
}

#[track_caller]
fn fails(files: &[(&str, &[u8])], script: &str, words: &str) {
    let failure = run_in(tempfile::tempdir().unwrap().path(), files, script).expect_err(script);
    assert!(failure.contains(words), "{failure}");
}

/// Whatever the damage, a file is read or refused.
fn never_panics(name: &str, bytes: &[u8], script: &str) {
    let folder = tempfile::tempdir().unwrap();
    let files: Vec<_> = (0..bytes.len().min(400))
        .flat_map(|at| {
            let changed = |byte| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
            [bytes[..at].to_vec(), changed(0xff), changed(b'9'), changed(b' ')]
        })
        .collect();
    for (number, file) in files.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}{name}")), file).unwrap();
    }
    let each = format!(
        "for n in 0..{} {{ try {{ let file = read(`${{n}}{name}`); {script} }} catch {{}} }}",
        files.len()
    );
    run_in(folder.path(), &[], &each).unwrap();
}

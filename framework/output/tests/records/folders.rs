//! Who may use a folder, and what a run leaves of another.

use std::fs;
use std::path::Path;

use consort_formats::file::write_bytes;
use consort_output::{Manifest, RunFolder};

use crate::cases::*;
use crate::resumes::first_part;

pub fn one_run_at_a_time(path: &Path) {
    assert_eq!(RunFolder::latest(path), None);
    let [mut first, second] = [(); 2].map(|()| RunFolder::numbered(path).unwrap());
    assert_eq!(RunFolder::latest(path).as_deref(), Some(second.path()));
    refused(RunFolder::at(first.path(), true), "another run is using");
    refused(RunFolder::reopen(first.path()), "another run is using");
    refused(RunFolder::reopen(&path.join("003")), "there is no folder");
    first.finish(Manifest::default()).unwrap();
    assert!(RunFolder::was_finished(first.path()));
    let reopened = RunFolder::reopen(first.path()).unwrap();
    refused(RunFolder::reopen(first.path()), "another run is using");
    drop(reopened);
    assert!(RunFolder::was_finished(first.path()));
    drop(RunFolder::at(first.path(), true).unwrap());
    assert!(RunFolder::was_begun(first.path()) && !RunFolder::was_finished(first.path()));
}

pub fn a_refused_run_leaves_no_trace(path: &Path) {
    assert!(RunFolder::at(&path.join("new"), false).unwrap().unless_untouched().is_none());
    assert!(contents(path).is_empty() && !RunFolder::was_begun(path));
    drop(first_part(path));
    let before = contents(path);
    assert!(RunFolder::at(path, true).unwrap().unless_untouched().is_none());
    assert!(RunFolder::reopen(path).unwrap().unless_untouched().is_none());
    assert!(contents(path) == before);
}

pub fn force_clears_a_killed_run(path: &Path) {
    for is_input in [true, false] {
        let scratch = tempfile::tempdir_in(path).unwrap();
        let (path, checkpoint) = (scratch.path(), scratch.path().join("checkpoint.consort"));
        drop(first_part(path));
        fs::write(path.join("vtk/heat/view.pvsm"), "the user's").unwrap();
        let mut folder = RunFolder::at(path, true).unwrap();
        let inputs = Vec::from_iter(is_input.then(|| checkpoint.clone()));
        folder.protect(move || inputs.clone());
        let write = |path: &Path| write_bytes(path, checkpoint.exists().to_string());
        folder.write("new.txt", write).unwrap();
        assert_eq!(fs::read_to_string(path.join("new.txt")).unwrap(), is_input.to_string());
        folder.finish(Manifest::default()).unwrap();
        let left: Vec<_> = contents(path).into_keys().map(|name| name.display().to_string()).collect();
        let right = "checkpoint.consort;manifest.ron;new.txt;report.html;summary.json;vtk;vtk/heat;vtk/heat/view.pvsm";
        assert_eq!(left, names(right)[usize::from(!is_input)..]);
    }
}

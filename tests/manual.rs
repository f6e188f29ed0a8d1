//! The manual: its examples run, its links lead somewhere, and its reference pages are what the product says.

mod reference;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::harness::{Need, ROOT, Sandbox, named_trials, trial};
use crate::scripts::files;
use reference::the_reference_is_up_to_date;

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![the_reference_is_up_to_date, every_link_leads_somewhere];
    for page in pages().into_iter().filter(|page| !blocks(page, "rhai").is_empty()) {
        let name = format!("manual::scripts_of_{}", page.file_stem().unwrap().display());
        trials.push(trial(name, &[], move |sandbox| {
            furnish(&sandbox);
            sandbox.script(&blocks(&page, "rhai").concat(), "--device cpu").succeeds(&[]);
        }));
    }
    _ = Need::Cpp;
    trials
}

/// Whether tests may rewrite the files that they hold the product to.
pub fn may_update() -> bool {
    std::env::var_os("CONSORT_TEST_UPDATE").is_some()
}

fn pages() -> Vec<PathBuf> {
    [files(&ROOT, "md"), files(&ROOT.join("docs"), "md")].concat()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let all = text.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    all.map(str::to_owned).collect()
}

/// Makes the files that the pages take a reader to have.
fn furnish(sandbox: &Sandbox) {
    for (file, name) in [
        ("msm/shared/hca.pqr.gz", "protein.pqr"),
        ("gaussgrid/shared/ammonia.molden", "ammonia.molden"),
        ("gaussgrid/shared/basis.txt", "BASIS_SETS"),
        ("gaussgrid/shared/potentials.txt", "GTH_POTENTIALS"),
        ("gaussgrid/shared/water.xyz", "water.xyz"),
    ] {
        std::fs::copy(ROOT.join("scripts").join(file), sandbox.path(name)).unwrap();
    }
}

fn every_link_leads_somewhere(_: Sandbox) {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim().chars().filter(|own| own.is_alphanumeric() || " -_".contains(*own));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(files(&ROOT.join("docs/reference"), "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose = text.split('`').step_by(2).collect::<String>();
        for link in prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_part = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == part)
            };
            if !(link.starts_with("https:") || target.exists() && (part.is_empty() || has_part())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

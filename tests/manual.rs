//! The manual: its examples run, its links lead somewhere, and its reference pages are what the product says.

mod reference;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, Sandbox, named_trials, trial};
use crate::scripts::files;
use reference::the_reference_is_up_to_date;

pub fn trials() -> Vec<Trial> {
    let mut trials = named_trials![the_reference_is_up_to_date, every_link_leads_somewhere];
    for page in pages().into_iter().filter(|page| !page.ends_with("plugin-tutorial.md")) {
        let stem = page.file_stem().unwrap().display().to_string();
        let all = LANGUAGES.map(|language| blocks(&page, language)).concat();
        for (prefix, needs, mark) in
            [("", &[Need::Python][..], ""), ("long_", &[Need::Python, Need::Time], "long")]
        {
            if all.iter().any(|block| block.mark == mark) {
                let page = page.clone();
                let run = move |sandbox| examples_run(sandbox, &page, mark);
                trials.push(trial(format!("{prefix}manual::examples_of_{stem}"), needs, run));
            }
        }
    }
    trials
}

/// Those with no mark, and those with this one.
fn examples_run(sandbox: Sandbox, page: &Path, mark: &str) {
    let [script, commands, python] = LANGUAGES.map(|language| {
        let chosen = blocks(page, language).into_iter().filter(|own| own.mark.is_empty() || own.mark == mark);
        chosen.map(|own| own.text).collect::<String>()
    });
    let home = sandbox.path("home");
    let sandbox =
        sandbox.with("HOME", home).with("PYTHONPATH", ROOT.join("python")).with("CONSORT_BINARY", &*BINARY);
    furnish(&sandbox);
    if !script.is_empty() {
        sandbox.write("tumour.rhai", &script);
        sandbox.script(&script, "--device cpu").succeeds(&[]);
    }
    sandbox.shell(&commands).succeeds(&[]);
    Ran::from(sandbox.python().args(["-Bc", &python]).output().unwrap()).succeeds(&[]);
}

/// Whether tests may rewrite the files that they hold the product to.
pub fn may_update() -> bool {
    std::env::var_os("CONSORT_TEST_UPDATE").is_some()
}

fn pages() -> Vec<PathBuf> {
    [files(&ROOT, "md"), files(&ROOT.join("docs"), "md")].concat()
}

const LANGUAGES: [&str; 3] = ["rhai", "sh", "python"];

#[derive(Clone)]
pub struct Block {
    /// The comment on the line before it: `long`, or `run by NAME`.
    mark: String,
    pub text: String,
}

pub fn blocks(page: &Path, language: &str) -> Vec<Block> {
    let text = std::fs::read_to_string(page).unwrap();
    let parts: Vec<_> = text.split("```").collect();
    let block = |pair: &[&str]| {
        let mark = pair[0].lines().last().and_then(|line| line.strip_prefix("<!-- ")?.strip_suffix(" -->"));
        let text = pair[1].strip_prefix(language)?.strip_prefix('\n')?;
        Some(Block { mark: mark.unwrap_or_default().into(), text: text.into() })
    };
    parts.chunks_exact(2).filter_map(block).collect()
}

/// Makes the files that the pages take a reader to have.
fn furnish(sandbox: &Sandbox) {
    for (file, names) in [
        ("scripts/msm/shared/hca.pqr.gz", "protein.pqr"),
        ("scripts/gaussgrid/shared/ammonia.molden", "ammonia.molden my.molden"),
        ("scripts/gaussgrid/shared/basis.txt", "BASIS_SETS BASIS_MOLOPT"),
        ("scripts/gaussgrid/shared/potentials.txt", "GTH_POTENTIALS"),
        ("scripts/gaussgrid/shared/water.xyz", "water.xyz"),
        ("scripts/gaussgrid/shared/example.task", "ortho_tau.task"),
        ("tests/manual/inputs.rhai", "inputs.rhai"),
        ("tests/manual/model.rhai", "model.rhai"),
    ] {
        names.split(' ').for_each(|name| _ = std::fs::copy(ROOT.join(file), sandbox.path(name)).unwrap());
    }
    // A real Slurm has a test of its own. Open MPI must be told that four ranks may share the cores, and root may run them.
    sandbox.write("bin/sbatch", "#!/bin/sh\necho Submitted batch job 1");
    sandbox.write("bin/mpirun", "#!/bin/sh\nexec mpirun.openmpi --oversubscribe --allow-run-as-root \"$@\"");
    let commands = "chmod +x bin/*; consort run inputs.rhai --device cpu --out made; mv made/system.txt system.psf
        mv made/*.{tif,csv,xyz,pqr,dcd} .; consort run model.rhai --device cpu --set end=1 --checkpoint-every 1h --out warm";
    sandbox.shell(commands).succeeds(&[]);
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

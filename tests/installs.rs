//! Each way to install gives a binary that runs every workflow outside the checkout.

use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{ROOT, Ran, Sandbox, named_trials, under};
use crate::restart::small;

pub fn trials() -> Vec<Trial> {
    named_trials![
        bash_completes_commands_and_workflows,
        long_the_archive_and_the_wheel_work[Time, Python],
        long_cargo_installs_from_git[Time],
    ]
}

fn runs_every_workflow(sandbox: &Sandbox, binary: &Path) {
    let run = |arguments: &str| {
        let mut command = sandbox.command(binary);
        command.env_clear().env("HOME", sandbox.path("home")).args(arguments.split_whitespace());
        Ran::from(command.output().unwrap()).succeeds(&[]).stdout
    };
    let list = run("list");
    assert!(under(&list, "Workflows").len() > 20);
    for name in under(&list, "Workflows") {
        run(&format!("run {name} {} --device cpu", small(name)));
    }
}

fn bash_completes_commands_and_workflows(sandbox: Sandbox) {
    sandbox.write("heap.rhai", "");
    let commands = r#"source <(consort completions bash)
        for words in swe "run msm/pot" "run hea" "describe flo" "run a --device cu" "run a --checkp"; do
            COMP_WORDS=(consort $words); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _consort_and_scripts consort "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
        done"#;
    let offered = sandbox.shell(&format!("set +u; {commands}")).succeeds(&[]).stdout;
    assert_eq!(offered, "sweep\nmsm/potential\nheat/plate heap.rhai\nflood\ncuda\n--checkpoint-every\n");
}

fn long_the_archive_and_the_wheel_work(sandbox: Sandbox) {
    let commands = format!(
        "'{0}/tools/archive'; tar xzf '{0}'/target/wheels/consort-*.tar.gz; mv consort-* unpacked",
        ROOT.display()
    );
    sandbox.shell(&format!("unset CARGO_BUILD_BUILD_DIR; {commands}")).succeeds(&[]);
    assert!(
        ["docs/tutorial.md", "include/consort.h"]
            .iter()
            .all(|own| sandbox.path("unpacked").join(own).is_file())
    );
    runs_every_workflow(&sandbox, &sandbox.path("unpacked/bin/consort"));
    Ran::from(sandbox.python().arg(ROOT.join("tests/python/wheel_installs.py")).output().unwrap())
        .succeeds(&[]);
    runs_every_workflow(&sandbox, &sandbox.path("environment/bin/consort"));
}

fn long_cargo_installs_from_git(sandbox: Sandbox) {
    sandbox.commit_checkout("origin");
    let commands = r#"unset CARGO_BUILD_BUILD_DIR
        cargo install --quiet --locked --git "file://$PWD/origin" --root installed consort
        rm -rf origin"#;
    sandbox.shell(commands).succeeds(&[]);
    runs_every_workflow(&sandbox, &sandbox.path("installed/bin/consort"));
}

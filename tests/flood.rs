//! The workflows of flood, and what only a whole process shows of that engine.

use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{BINARY, ROOT, Ran, Sandbox, named_trials};
use crate::scripts::files;

pub fn trials() -> Vec<Trial> {
    named_trials![
        a_collapsing_step_names_its_cell,
        threads_do_not_change_the_bits,
        gdal_places_the_maps[Python]
    ]
}

fn a_collapsing_step_names_its_cell(sandbox: Sandbox) {
    let script = r#"let sim = simulation();
        sim.add("flood", #{
            terrain: zeros([8, 8, 1]).m.on_grid([0.5, 0.5, 0].m, 1.m), min_step: 0.1.s,
            depth: [1.m, #{ within: [2.5, 3.5].m, value: 100.m }],
        });
        sim.run(10.s);"#;
    sandbox.script(script, "").fails(1, &["collapsed", "the cell at (2.5, 3.5)", "100 m of water"]);
}

fn threads_do_not_change_the_bits(sandbox: Sandbox) {
    let [one, three] = ["1", "3"].map(|threads| {
        let mut command = sandbox.command(&BINARY);
        command.arg("run").arg(ROOT.join("tests/flood/everything.rhai"));
        command.args(["--device", "cpu", "--threads", threads, "--out", threads]);
        Ran::from(command.output().unwrap()).succeeds(&[]);
        files(&sandbox.path(threads), "npy")
            .iter()
            .map(|path| std::fs::read(path).unwrap())
            .collect::<Vec<_>>()
    });
    assert!(one.len() == 4 && one == three);
}

fn gdal_places_the_maps(sandbox: Sandbox) {
    let mut python = sandbox.command(Path::new(&std::env::var_os("CONSORT_TEST_PYTHON").unwrap()));
    Ran::from(python.arg(ROOT.join("tests/python/flood_maps.py")).arg(&*BINARY).output().unwrap())
        .succeeds(&[]);
}

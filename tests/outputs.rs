//! Other programs read what we write, and we read what they write. The checks are in `tests/python`.

use libtest_mimic::Trial;

use crate::harness::{BINARY, Need, ROOT, Ran, trial};

pub fn trials() -> Vec<Trial> {
    let checks = [
        "workflow",
        "exchange",
        "recorded",
        "cells",
        "geotiff",
        "flood_maps",
        "flood_calibration",
        "lattice_microbes",
        "client",
        "client_faults",
        "pyscf_agrees",
        "pyscf_embeds",
    ]
    .map(|name| {
        // PySCF is large, so only the long tests install it.
        let (prefix, needs) = if name.starts_with("pyscf") {
            ("long_", &[Need::Python, Need::Time][..])
        } else {
            ("", &[Need::Python][..])
        };
        trial(format!("{prefix}outputs::{name}"), needs, move |sandbox| {
            let mut python = sandbox.python();
            Ran::from(
                python.arg(ROOT.join(format!("tests/python/{name}.py"))).arg(&*BINARY).output().unwrap(),
            )
            .succeeds(&[]);
        })
    });
    checks.into()
}

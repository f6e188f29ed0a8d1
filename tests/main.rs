//! Tests of the whole product. A test that lacks a GPU, the real data or a tool is skipped, with the reason.

mod boundary;
mod commands;
mod harness;
mod messages;
mod outputs;
mod scripts;
mod workflows;

use libtest_mimic::Arguments;

fn main() {
    let trials = [
        scripts::trials,
        messages::trials,
        commands::trials,
        boundary::trials,
        outputs::trials,
        workflows::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.iter().flat_map(|trials| trials()).collect()).exit();
}

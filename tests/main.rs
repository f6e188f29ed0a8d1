//! Tests of the whole product. A test that lacks a GPU, the real data or a tool is skipped, with the reason.

mod boundary;
mod commands;
mod compiled;
mod diagnosis;
mod harness;
mod messages;
mod outputs;
mod restart;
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
        compiled::trials,
        diagnosis::trials,
        restart::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.iter().flat_map(|trials| trials()).collect()).exit();
}

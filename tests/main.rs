//! Tests of the whole product. A test that lacks a GPU, the real data or a tool is skipped, with the reason.

mod boundary;
mod cells;
mod commands;
mod compiled;
mod couple;
mod diagnosis;
mod files;
mod flood;
mod gaussgrid;
mod guards;
mod harness;
mod host;
mod installs;
mod manual;
mod messages;
mod msm;
mod outputs;
mod plugins;
mod ranks;
mod rdme;
mod released;
mod restart;
mod scripts;
mod sweep;

use libtest_mimic::Arguments;

fn main() {
    let trials = [
        scripts::trials,
        messages::trials,
        commands::trials,
        manual::trials,
        installs::trials,
        guards::trials,
        files::trials,
        released::trials,
        boundary::trials,
        plugins::trials,
        host::trials,
        outputs::trials,
        msm::trials,
        cells::trials,
        flood::trials,
        rdme::trials,
        gaussgrid::trials,
        couple::trials,
        compiled::trials,
        diagnosis::trials,
        restart::trials,
        ranks::trials,
        sweep::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.iter().flat_map(|trials| trials()).collect()).exit();
}

//! Ctrl-C, SIGTERM and SIGUSR1 ask a run to stop at its next safe place.

use consort_host::monitor;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::Signals;

/// Only a command that `saves` has a reason to outlive SIGTERM. A program may repeat its interrupts, so none of those aborts.
pub fn listen(saves: bool, may_abort: bool) {
    // With SIGXFSZ caught, a file size limit is an error to report, like a full disk.
    let wanted = [SIGINT, SIGXFSZ, SIGTERM, SIGUSR1];
    let Ok(mut signals) = Signals::new(&wanted[..if saves { 4 } else { 2 }]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            // A batch system may well send its signal twice, so only a second Ctrl-C ends the run at once.
            if monitor::request_stop() && signal == SIGINT && may_abort {
                std::process::exit(1);
            }
        }
    });
}

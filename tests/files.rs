//! Every reader, on files as people save them, on damaged ones, and on those past its limits.

mod limits;
mod mutants;
mod reader;
pub mod samples;
mod variants;

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    [variants::trials(), mutants::trials(), limits::trials()].into_iter().flatten().collect()
}

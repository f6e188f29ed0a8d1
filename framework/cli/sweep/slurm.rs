//! A sweep as a Slurm job array. Its script holds no parameter: the tasks read those from the plan.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use consort_formats::file::write_bytes;
use consort_sdk::{Error, Result};

use crate::console::say;

/// The most that Slurm allows by default.
const MOST_TASKS: usize = 1000;
const FILE: &str = "job.sh";

fn quoted(word: &OsString) -> String {
    format!("'{}'", word.to_string_lossy().replace('\'', "'\\''"))
}

/// `arguments` go to each task's `consort sweep`, and `options` to `sbatch`.
pub fn submit(
    folder: &Path,
    members: usize,
    per_task: usize,
    arguments: &[OsString],
    options: &[String],
) -> Result<()> {
    let program = std::env::current_exe()
        .map_err(|error| Error::failed(format!("cannot find this program: {error}")))?;
    let tasks = members.div_ceil(per_task).min(MOST_TASKS);
    let words = [program.into(), "sweep".into(), "--resume".into(), folder.into()];
    let command: Vec<_> = words.iter().chain(arguments).map(quoted).collect();
    let script = include_str!("job.sh")
        .replace("LAST_TASK", &(tasks - 1).to_string())
        .replace("TASK_COUNT", &tasks.to_string());
    write_bytes(&folder.join(FILE), script.replace("COMMAND", &command.join(" ")))?;
    let by_hand = || format!("the job is written: submit it there with `sbatch {FILE}`");
    let ran = Command::new("sbatch").current_dir(folder).args(options).arg(FILE).output();
    let ran = ran.map_err(|error| {
        Error::input(format!("cannot run sbatch in {}: {error}", folder.display())).help(by_hand())
    })?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(Error::input(format!("Slurm refused the job: {}", said.trim()))
            .help("give its options as --sbatch=--partition=NAME and so on"));
    }
    say!("{}, with {tasks} task(s)", String::from_utf8_lossy(&ran.stdout).trim());
    Ok(())
}

//! Does one task of the conformance suite in a process of its own, so that a crash or a hang is an answer.

use super::examine::{ANSWER, Answer, DOING, Task};
use clap::ValueEnum;
use consort_sdk::{Error, Result};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Child<'a> {
    pub file: &'a Path,
    pub case: Option<&'a Path>,
    pub timeout: Duration,
}

/// Whether a library loads in a process of its own.
pub fn loads(file: &Path) -> Result<()> {
    match (Child { file, case: None, timeout: Duration::from_secs(120) }).run(Task::Load, None, "cpu")? {
        Answer::Failed(cause) => Err(Error::input(cause)),
        _ => Ok(()),
    }
}

impl Child<'_> {
    pub fn run(&self, task: Task, engine: Option<&str>, device: &str) -> Result<Answer> {
        let stuck = |error: std::io::Error| Error::failed(format!("cannot run a check: {error}"));
        let folder = tempfile::tempdir().map_err(stuck)?;
        let (log, word) = (
            File::create(folder.path().join("log")).map_err(stuck)?,
            task.to_possible_value().unwrap_or_default(),
        );
        let mut command = Command::new(std::env::current_exe().map_err(stuck)?);
        command
            .args(["plugin", "examine", "--device", device])
            .args(engine.map(|name| format!("--engine={name}")));
        command.args(self.case.iter().flat_map(|path| ["--case".as_ref(), path.as_os_str()]));
        command.arg("--").arg(self.file).arg(word.get_name()).arg(folder.path());
        // Else freed blocks that wait to be used again would count as leaked.
        command.envs((task == Task::Leaks).then_some(("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")));
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().map_err(stuck)?;
        let start = Instant::now();
        let end = loop {
            match child.try_wait().map_err(stuck)? {
                Some(status) => break Some(status),
                None if start.elapsed() > self.timeout => {
                    child.kill().and_then(|()| child.wait()).map_err(stuck)?;
                    break None;
                }
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        let read = |name| {
            String::from_utf8_lossy(&std::fs::read(folder.path().join(name)).unwrap_or_default()).into_owned()
        };
        if let Some(answer) =
            serde_json::from_str(&read(ANSWER)).ok().filter(|_| end.is_some_and(|status| status.success()))
        {
            return Ok(answer);
        } else if consort_host::monitor::stop_requested() {
            return Err(Error::cancelled());
        }
        let cause = match end {
            None => {
                format!("it did not end in {} s, which --timeout sets", self.timeout.as_secs_f64())
            }
            Some(status) if status.signal().is_some() => format!("it crashed ({status})"),
            Some(status) => format!("it ended the process ({status})"),
        };
        let (doing, log) = (read(DOING), read("log"));
        let parts = [doing.as_str(), &cause, log.lines().last().unwrap_or_default()];
        let help = if device == "cpu" {
            ""
        } else {
            "\nhelp: check the order of each kernel's arguments, and that spare threads return"
        };
        Ok(Answer::Failed(
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ") + help,
        ))
    }
}

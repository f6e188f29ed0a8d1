//! `consort plugin check`: the conformance suite. This process never loads the plugin, so a crash is a finding.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use consort_formats::file::unreadable;
use consort_host::device::{self, Request};
use consort_sdk::{Error, Result};

use super::examine::{ANSWER, Answer, DOING, Task};
use super::install::installed;
use crate::bundle::PLUGINS;
use crate::console::say;
use crate::run::wall_time;

#[derive(Args)]
pub struct Options {
    /// A library, or the name of a bundled or installed plugin
    file: PathBuf,
    /// Only this engine
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// A script that sets the engine up and runs it [default: the plugin's check/ENGINE.rhai]
    #[arg(long, value_name = "SCRIPT")]
    case: Option<PathBuf>,
    /// The GPU to compare the CPU with: auto, cuda or cuda:N; or cpu for none
    #[arg(long, default_value = "auto")]
    device: Request,
    /// The longest that one check may take
    #[arg(long, value_name = "WALLTIME", value_parser = wall_time, default_value = "2min")]
    timeout: Duration,
}

/// How far the devices may differ, as a share of a field's largest value, unless the case says otherwise.
const TOLERANCE: f64 = 1e-9;

struct Suite<'a> {
    options: &'a Options,
    file: PathBuf,
    /// As `--device` takes it, or why there is none.
    gpu: Result<String, String>,
}

/// Gives the exit status.
pub fn check(options: &Options) -> Result<u8> {
    let (name, unpacked) = (options.file.to_string_lossy(), PLUGINS.unpack()?);
    let candidates = [
        Some(options.file.clone()),
        Some(unpacked.path.join(format!("libconsort_{name}.so"))),
        installed(&name),
    ];
    let file =
        candidates.into_iter().flatten().find(|path| path.is_file()).unwrap_or_else(|| options.file.clone());
    for path in std::iter::once(&file).chain(&options.case) {
        path.metadata().map_err(|error| Error { help: None, ..unreadable(path, &error) })?;
    }
    let selection = device::select(options.device)?;
    let gpu = match (selection.device, options.device) {
        (None, _) => Err(selection.reason.map_or("--device is cpu".to_owned(), |own| own.to_string())),
        (Some(_), Request::Cuda(number)) => Ok(format!("cuda:{number}")),
        (Some(_), _) => Ok("auto".to_owned()),
    };
    let suite = Suite { options, file, gpu };
    let mut engines = match suite.child(Task::Load, None, "cpu")? {
        Answer::Engines(engines) => engines,
        other => return Ok(u8::from(show("manifest", &other))),
    };
    if let Some(wanted) = &options.engine {
        let found = engines.iter().find(|own| own.0 == *wanted).cloned();
        engines = vec![
            found
                .ok_or_else(|| Error::unknown("engine", wanted, engines.iter().map(|own| own.0.as_str())))?,
        ];
    }
    let mut failures = match suite.child(Task::Workflows, None, "cpu")? {
        Answer::Skipped(_) => 0,
        answer => {
            say!("its scripts");
            usize::from(show("workflows", &answer))
        }
    };
    failures += engines
        .iter()
        .map(|(name, has_gpu_path)| suite.engine(name, *has_gpu_path))
        .sum::<Result<usize>>()?;
    say!("{}", if failures == 0 { "no check failed".to_owned() } else { format!("{failures} failed") });
    Ok(u8::from(failures > 0))
}

/// Whether a library loads in a process of its own.
pub fn loads(file: &Path) -> Result<()> {
    let options = Options {
        file: file.into(),
        engine: None,
        case: None,
        device: Request::Cpu,
        timeout: Duration::from_secs(120),
    };
    match (Suite { options: &options, file: file.into(), gpu: Err(String::new()) }).child(
        Task::Load,
        None,
        "cpu",
    )? {
        Answer::Failed(cause) => Err(Error::input(cause)),
        _ => Ok(()),
    }
}

/// Gives whether it is a failure.
fn show(check: &str, answer: &Answer) -> bool {
    let verdict = match answer {
        Answer::Failed(cause) => format!("FAILED: {}", cause.trim_end().replace('\n', "\n      ")),
        Answer::Skipped(reason) => format!("skipped: {reason}"),
        _ => "passed".to_owned(),
    };
    say!("  {check:<20} {verdict}");
    matches!(answer, Answer::Failed(_))
}

fn compare(first: &Answer, second: Answer, is_exact: bool) -> Answer {
    let (Answer::Seen { values: first, tolerance, .. }, Answer::Seen { values: seen, .. }) = (first, &second)
    else {
        return second;
    };
    let tolerance = (!is_exact).then(|| tolerance.unwrap_or(TOLERANCE));
    match first.difference(
        seen,
        tolerance,
        if is_exact { ["", " and"] } else { [" on the CPU", " and on the GPU"] },
    ) {
        None if first.is_empty() => Answer::Skipped("it has no outputs to compare".into()),
        None => Answer::Passed,
        Some(difference) if is_exact => Answer::Failed(format!("in two runs, {difference}")),
        Some(difference) => Answer::Failed(format!(
            "{difference}\nhelp: check the kernel, and that it declares each buffer that it writes; if that is rounding, give the case a larger parameter `device_tolerance`"
        )),
    }
}

impl Suite<'_> {
    /// Gives the number of failures.
    fn engine(&self, name: &str, has_gpu_path: bool) -> Result<usize> {
        say!("{name}");
        let run = |task, device: &str| self.child(task, Some(name), device);
        let on_cpu = run(Task::Observe, "cpu")?;
        let none =
            Answer::Skipped("there is none, so the checks start from the defaults and find less".into());
        if show(
            "its case",
            if matches!(on_cpu, Answer::Seen { has_case: false, .. }) { &none } else { &on_cpu },
        ) {
            return Ok(1);
        }
        let mut failures = 0;
        let mut note = |check: &str, answer: Answer| failures += usize::from(show(check, &answer));
        note("manifest", run(Task::Manifest, "cpu")?);
        note("units", run(Task::Units, "cpu")?);
        note("bad parameters", run(Task::Parameters, "cpu")?);
        note("determinism", compare(&on_cpu, run(Task::Observe, "cpu")?, true));
        note("save and load", run(Task::Restart, "cpu")?);
        note("leaks", run(Task::Leaks, "cpu")?);
        match &self.gpu {
            _ if !has_gpu_path => note("CPU against GPU", Answer::Skipped("it has no GPU path".into())),
            Err(reason) => note("CPU against GPU", Answer::Skipped(reason.clone())),
            Ok(gpu) => match run(Task::Observe, gpu)? {
                on_gpu @ Answer::Seen { .. } => {
                    let repeated = compare(&on_gpu, run(Task::Observe, gpu)?, true);
                    note("CPU against GPU", compare(&on_cpu, on_gpu, false));
                    note("GPU: determinism", repeated);
                    note("GPU: save and load", run(Task::Restart, gpu)?);
                    note("GPU: leaks", run(Task::Leaks, gpu)?);
                }
                failure => note("CPU against GPU", failure),
            },
        }
        Ok(failures)
    }

    fn child(&self, task: Task, engine: Option<&str>, device: &str) -> Result<Answer> {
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
        command.args(self.options.case.iter().flat_map(|path| ["--case".as_ref(), path.as_os_str()]));
        command.arg("--").arg(&self.file).arg(word.get_name()).arg(folder.path());
        // Else freed blocks that wait to be used again would count as leaked.
        command.envs((task == Task::Leaks).then_some(("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")));
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().map_err(stuck)?;
        let start = Instant::now();
        let end = loop {
            match child.try_wait().map_err(stuck)? {
                Some(status) => break Some(status),
                None if start.elapsed() > self.options.timeout => {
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
                format!("it did not end in {} s, which --timeout sets", self.options.timeout.as_secs_f64())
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

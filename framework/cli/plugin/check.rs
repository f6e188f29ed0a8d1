//! `consort plugin check`: the conformance suite. This process never loads the plugin, so a crash is a finding.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use consort_formats::file::unreadable;
use consort_host::device::{self, Request};
use consort_sdk::{Error, Result};

use super::child::Child;
use super::examine::{Answer, Task};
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
    child: Child<'a>,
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
    let child = Child { file: &file, case: options.case.as_deref(), timeout: options.timeout };
    let suite = Suite { child, gpu };
    let mut engines = match suite.child.run(Task::Load, None, "cpu")? {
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
    let mut failures = match suite.child.run(Task::Workflows, None, "cpu")? {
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
        let run = |task, device: &str| self.child.run(task, Some(name), device);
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
}

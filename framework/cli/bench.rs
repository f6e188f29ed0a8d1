//! `consort bench`: runs the scripts `bench/ENGINE/*.rhai`, each of which reports its cases.

use std::rc::Rc;

use clap::Args;
use consort_formats::{Datum, json, number};
use consort_host::device::Request;
use consort_host::{Registry, Runtime};
use consort_output::RunFolder;
use consort_script::Job;
use consort_sdk::{Error, byte_size};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::bundle::SCRIPTS;
use crate::console::{self, say};
use crate::run::{Hardware, job};
use crate::workflows::Script;

#[derive(Args)]
pub struct Options {
    /// Only this engine's cases
    engine: Option<String>,
    /// Only the small cases, with few repeats
    #[arg(long)]
    quick: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hardware: Hardware,
}

/// A script reports the last four, as a map under the case's name.
#[derive(Serialize, Deserialize)]
struct Case {
    #[serde(default)]
    engine: String,
    #[serde(default)]
    case: String,
    #[serde(default)]
    device: String,
    seconds: f64,
    target_seconds: Option<f64>,
    bytes: u64,
    correct: bool,
}

pub fn bench(options: &Options, registry: &Rc<Registry>) -> Result<(), Failure> {
    let scripts = SCRIPTS.files.iter().filter_map(|(path, _)| {
        let name = path.strip_suffix(".rhai")?;
        // Deeper files are modules that the cases share.
        name.strip_prefix("bench/")?
            .split_once('/')
            .filter(|(_, case)| !case.contains('/'))
            .map(|(engine, _)| (engine, name))
    });
    let scripts: Vec<_> = scripts.collect();
    if let Some(wanted) =
        options.engine.as_ref().filter(|wanted| scripts.iter().all(|(engine, _)| engine != wanted))
    {
        let mut engines: Vec<_> = scripts.iter().map(|&(engine, _)| engine).collect();
        engines.dedup();
        return Err(Error::unknown("engine with benchmarks", wanted, engines).into());
    }
    let selection = options.hardware.start()?;
    let mut devices = vec![selection.device.clone()];
    devices.extend((options.hardware.device == Request::Auto && selection.device.is_some()).then_some(None));

    let mut cases = Vec::new();
    for &(engine, name) in
        scripts.iter().filter(|(engine, _)| options.engine.as_ref().is_none_or(|wanted| wanted == engine))
    {
        for device in &devices {
            let (runtime, label) =
                (Runtime::new(device.clone(), 1), if device.is_some() { "cuda" } else { "cpu" });
            tracing::info!(
                "{name} on {}",
                device
                    .as_ref()
                    .map_or_else(|| format!("{} threads", runtime.threads()), |device| device.name())
            );
            let scratch = tempfile::tempdir()
                .map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))?;
            let (script, folder) = (Script::bundled(name)?, Some(RunFolder::at(scratch.path(), false)?));
            let settings = vec![("quick".to_owned(), options.quick.to_string())];
            let finished = consort_script::run(Job {
                settings,
                folder,
                print: console::complain,
                ..job(&script, runtime, registry)
            });
            finished.result?;
            for (case, figures) in finished.folder.iter().flat_map(RunFolder::summary) {
                cases.push(Case {
                    engine: engine.to_owned(),
                    case: case.clone(),
                    device: label.to_owned(),
                    ..read_case(figures)?
                });
            }
        }
    }
    show(&cases, options.json)?;
    match cases.iter().find(|case| !case.correct) {
        Some(wrong) => {
            Err(Error::failed(format!("{} gave a wrong answer on {}", wrong.case, wrong.device)).into())
        }
        None => Ok(()),
    }
}

fn read_case(figures: &Datum) -> Result<Case, Error> {
    serde_json::from_value(json::labelled(figures)["value"].take())
        .map_err(|error| Error::failed(format!("a benchmark reported wrongly: {error}")))
}

fn show(cases: &[Case], json: bool) -> Result<(), Error> {
    if json {
        say!("{}", serde_json::to_string_pretty(cases).map_err(|error| Error::failed(error.to_string()))?);
        return Ok(());
    }
    let time = |seconds: f64| format!("{} ms", number::rounded(1e3 * seconds, 3));
    let row = |case: &Case| {
        let verdict = match case.target_seconds {
            _ if !case.correct => "WRONG ANSWER",
            Some(target) if case.seconds > target => "correct, slower than the target",
            _ => "correct",
        };
        let (target, memory) =
            (case.target_seconds.map(time).unwrap_or_default(), byte_size(case.bytes as f64));
        vec![
            case.engine.clone(),
            case.case.clone(),
            case.device.clone(),
            time(case.seconds),
            target,
            memory,
            verdict.to_owned(),
        ]
    };
    let header = ["engine", "case", "device", "time", "target", "memory", ""].map(str::to_owned).into();
    console::table(0, &std::iter::once(header).chain(cases.iter().map(row)).collect::<Vec<_>>());
    Ok(())
}

//! `consort bench`: runs the scripts `bench/ENGINE/*.rhai`, each of which reports its cases.

use std::cell::LazyCell;
use std::rc::Rc;

use clap::Args;
use consort_formats::{Datum, json, number};
use consort_host::device::Request;
use consort_host::{Rates, Registry, Runtime};
use consort_output::RunFolder;
use consort_script::Job;
use consort_sdk::{Error, byte_size};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::bundle::SCRIPTS;
use crate::console::{self, say};
use crate::hardware::Hardware;
use crate::run::job;
use crate::workflows::Script;

#[derive(Args)]
pub struct Options {
    /// Only this engine's cases, or one script of them, such as rdme/binding
    engine: Option<String>,
    /// Shrink the cases, to check their answers in a minute; the times then mean little
    #[arg(long)]
    quick: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hardware: Hardware,
}

/// Other programs' times for the full-sized cases: engine, case, device, peer, seconds, and how they were had.
const PEERS: &str = include_str!("../../scripts/bench/peers/figures.tsv");

/// What a script reports, as a map under the case's name.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Figures {
    seconds: f64,
    target_seconds: Option<f64>,
    bytes: u64,
    correct: bool,
    /// The least that its method must do in those seconds.
    work: Option<Rates>,
}

#[derive(Serialize)]
struct Case {
    engine: String,
    case: String,
    device: &'static str,
    /// It may be smaller than its name says.
    quick: bool,
    #[serde(flatten)]
    figures: Figures,
    roofline: Option<Roofline>,
    peer: Option<Peer>,
}

#[derive(Serialize)]
struct Roofline {
    /// The least time for the work, over the time taken.
    share: f64,
    bound: &'static str,
    peaks: Rates,
}

#[derive(Serialize)]
struct Peer {
    name: &'static str,
    seconds: f64,
    source: &'static str,
}

fn peer(wanted: [&str; 3]) -> Option<Peer> {
    PEERS.lines().find_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
        [engine, case, device, name, seconds, source] if [engine, case, device] == wanted => {
            Some(Peer { name, seconds: seconds.parse().ok()?, source })
        }
        _ => None,
    })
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
    let (scripts, wanted) = (scripts.collect::<Vec<_>>(), options.engine.as_deref());
    let is_wanted = |(engine, name): &(&str, &str)| {
        wanted.is_none_or(|wanted| wanted == *engine || Some(wanted) == name.strip_prefix("bench/"))
    };
    if let Some(wanted) = wanted.filter(|_| !scripts.iter().any(is_wanted)) {
        let name = |&(engine, name): &(&'static str, &'static str)| {
            if wanted.contains('/') { name.trim_start_matches("bench/") } else { engine }
        };
        let mut names: Vec<_> = scripts.iter().map(name).collect();
        names.dedup();
        return Err(Error::unknown("benchmark", wanted, names).into());
    }
    let selection = options.hardware.start()?;
    let mut devices = vec![selection.device.clone()];
    devices.extend((options.hardware.device == Request::Auto && selection.device.is_some()).then_some(None));

    let measure = |device: &Option<_>| {
        let measured = Rates::measure(&Runtime::new(device.clone(), 1));
        measured.inspect_err(|error| tracing::warn!("there is no roofline: {}", error.message)).ok()
    };
    let peaks: Vec<_> = devices.iter().map(|device| LazyCell::new(move || measure(device))).collect();
    let (scripts, mut cases) = (scripts.into_iter().filter(is_wanted).collect::<Vec<_>>(), Vec::new());
    for (place, &(engine, name)) in scripts.iter().enumerate() {
        for (device, peaks) in devices.iter().zip(&peaks) {
            let (runtime, label) =
                (Runtime::new(device.clone(), 1), if device.is_some() { "cuda" } else { "cpu" });
            tracing::info!("{} of {}: {} on {label}", place + 1, scripts.len(), &name["bench/".len()..]);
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
            for (case, figures) in finished.folder.iter().flat_map(RunFolder::summary) {
                let mut figures = read_figures(figures)?;
                figures.target_seconds.take_if(|_| options.quick);
                let floor =
                    figures.work.and_then(|work| peaks.and_then(|peaks| peaks.floor(&work).zip(Some(peaks))));
                cases.push(Case {
                    engine: engine.to_owned(),
                    case: case.clone(),
                    device: label,
                    quick: options.quick,
                    roofline: floor.map(|((least, bound), peaks)| Roofline {
                        share: least / figures.seconds,
                        bound,
                        peaks,
                    }),
                    peer: peer([engine, case, label]).filter(|_| !options.quick),
                    figures,
                });
            }
            // What has been measured is not lost to Ctrl-C, or to a later case's fault.
            if finished.result.is_err() && !cases.is_empty() {
                show(&cases, options.json)?;
            }
            finished.result?;
        }
    }
    show(&cases, options.json)?;
    match cases.iter().find(|case| !case.figures.correct) {
        Some(wrong) => {
            Err(Error::failed(format!("{} gave a wrong answer on {}", wrong.case, wrong.device)).into())
        }
        None => Ok(()),
    }
}

fn read_figures(figures: &Datum) -> Result<Figures, Error> {
    serde_json::from_value(json::labelled(figures)["value"].take())
        .map_err(|error| Error::failed(format!("a benchmark reported wrongly: {error}")))
}

fn show(cases: &[Case], json: bool) -> Result<(), Error> {
    if json {
        say!("{}", serde_json::to_string_pretty(cases).map_err(|error| Error::failed(error.to_string()))?);
        return Ok(());
    } else if cases.is_empty() {
        say!("No case has run.");
        return Ok(());
    }
    let time = |seconds: f64| {
        let larger = [("s", 1.0), ("ms", 1e3)].into_iter().find(|(_, scale)| seconds * scale >= 1.0);
        let (unit, scale) = larger.unwrap_or(("µs", 1e6));
        format!("{} {unit}", number::rounded(scale * seconds, 3))
    };
    let row = |case: &Case| {
        let Figures { seconds, target_seconds, bytes, correct, .. } = case.figures;
        let verdict = match target_seconds {
            _ if !correct => "WRONG ANSWER",
            Some(target) if seconds > target => "correct, slower than the target",
            _ => "correct",
        };
        let roofline = case.roofline.as_ref().map(|own| format!("{:.0}% {}", 100.0 * own.share, own.bound));
        let peer = case.peer.as_ref().map(|own| format!("{} {}", own.name, time(own.seconds)));
        vec![
            case.engine.clone(),
            format!("{}{}", case.case, if case.quick { " (quick)" } else { "" }),
            case.device.to_owned(),
            time(seconds),
            target_seconds.map(time).unwrap_or_default(),
            peer.unwrap_or_default(),
            roofline.unwrap_or_default(),
            byte_size(bytes as f64),
            verdict.to_owned(),
        ]
    };
    let header = ["engine", "case", "device", "time", "target", "peer", "roofline", "memory", ""];
    let header = header.map(str::to_owned).into();
    console::table(0, &std::iter::once(header).chain(cases.iter().map(row)).collect::<Vec<_>>());
    if cases.iter().any(|case| case.quick) {
        say!("Most quick cases are far smaller than their names say, so their times compare with no others.");
    }
    if cases.iter().any(|case| case.figures.target_seconds.is_some()) {
        say!("Targets are for an H100 or 16 cores, and those of coupling and rdme's B7 for one core.");
    }
    if cases.iter().any(|case| case.peer.is_some()) {
        say!("No peer has run here: --json has the source of each one's time.");
    }
    Ok(())
}

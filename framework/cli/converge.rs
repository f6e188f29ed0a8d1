//! `consort converge`: runs a script with its coupling windows halved, and halved again.

use std::rc::Rc;
use std::time::Instant;

use clap::Args;
use consort_formats::{Array, Data, Datum, Quantity, number};
use consort_host::{Registry, Runtime};
use consort_output::{Plot, RunFolder, Style};
use consort_script::{Job, Mode};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::Failure;
use crate::console::{self, say};
use crate::destination::Destination;
use crate::hardware::Hardware;
use crate::run::{Target, manifest};

/// A change counts if it is so many of its standard errors, and more than this share of the value.
const SIGNIFICANT: f64 = 2.0;
const ROUNDING: f64 = 1e-12;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    hardware: Hardware,
    /// How often to halve the windows
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(2..=12))]
    halvings: u32,
    /// The seeds to take with each window, if two of them give different results
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(2..=10_000))]
    replicates: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

type Results = Vec<(String, Quantity)>;

/// One result's means, by halving, and what they say.
struct Verdict {
    means: Vec<f64>,
    /// Of the mean with the script's own windows.
    error: f64,
    noise: f64,
    order: Option<f64>,
}

/// The mean, and its standard error.
fn estimate(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|own| (own - mean).powi(2)).sum::<f64>() / (count * (count - 1.0).max(1.0))).sqrt())
}

impl Verdict {
    /// From values by halving and seed. The limit is Richardson's, with the order of the last three.
    fn of(values: &[Vec<f64>]) -> Self {
        let means: Vec<_> = values.iter().map(|own| estimate(own.iter().copied()).0).collect();
        let last = means.len() - 1;
        let [coarse, fine] = [last - 1, last].map(|level| {
            let (change, noise) = estimate(values[level].iter().zip(&values[level - 1]).map(|(a, b)| a - b));
            Some(change).filter(|own| own.abs() > (SIGNIFICANT * noise).max(ROUNDING * means[level].abs()))
        });
        let ratio = coarse.zip(fine).map(|(coarse, fine)| coarse / fine).filter(|&ratio| ratio > 0.0);
        let rest =
            fine.zip(ratio.filter(|&ratio| ratio > 1.2)).map_or(0.0, |(fine, ratio)| fine / (ratio - 1.0));
        Self {
            error: means[0] - means[last] - rest,
            noise: estimate(values[0].iter().copied()).1,
            order: ratio.map(f64::log2),
            means,
        }
    }
}

/// The numbers in a summary, with an array's one by one.
pub fn numbers(name: &str, datum: &Datum) -> Results {
    match datum {
        Datum::Map(entries) => {
            entries.iter().flat_map(|(key, own)| numbers(&format!("{name}.{key}"), own)).collect()
        }
        Datum::List(_) => datum.array().map(|own| numbers(name, &Datum::Array(own))).unwrap_or_default(),
        Datum::Array(array) => {
            (0..array.size()).flat_map(|k| numbers(&format!("{name}[{k}]"), &array.value(k))).collect()
        }
        other => other.quantity().map(|own| (name.to_owned(), own)).into_iter().collect(),
    }
}

pub fn converge(options: &Options, registry: &Rc<Registry>) -> Result<(), Failure> {
    let (start, selection) = (Instant::now(), options.hardware.start()?);
    let Some(script) = options.target.script_or_help("converge", registry)? else { return Ok(()) };
    let run = |halvings: u32, replicate: u32| {
        let runtime = Runtime::new(selection.device.clone(), options.seed.wrapping_add(replicate.into()));
        runtime.halvings.set(halvings);
        tracing::info!("windows ÷ {}, seed {}", 1 << halvings, runtime.seed);
        let scratch = tempfile::tempdir()
            .map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))?;
        let job = options.target.job(&script, Mode::Run, runtime.clone(), registry);
        let mut finished = consort_script::run(Job {
            folder: Some(RunFolder::at(scratch.path(), false)?),
            print: |_| (),
            ..job
        });
        std::mem::replace(&mut finished.result, Ok(())).map_err(|mut failure| {
            if halvings > 0 {
                let parts = 1 << halvings;
                failure.error = failure.error.clone().within(format!("with windows ÷ {parts}"));
                if failure.error.message.contains("is no multiple of") {
                    failure.error.help = Some(format!(
                        "make the script's window {parts} steps long, or halve less, with --halvings"
                    ));
                }
            }
            failure
        })?;
        let results: Results = finished
            .folder
            .take()
            .iter()
            .flat_map(RunFolder::summary)
            .flat_map(|(name, own)| numbers(name, own))
            .collect();
        Ok::<_, Failure>((results, finished, runtime))
    };
    options.destination.check()?;
    let (first, finished, runtime) = run(0, 0)?;
    if runtime.windows.get() == 0 {
        return Err(Error::input("the script has no coupling window to halve")
            .help("give `every` to `couple` or `split`")
            .into());
    } else if first.is_empty() {
        return Err(Error::input("the script reports no number")
            .help("write report(name, value) for each result; fields, tables and large arrays are left out, so report their statistics")
            .into());
    }
    let mut folder = options.destination.open(&runtime, &script)?;
    let mut all = vec![Vec::new(); 1 + options.halvings as usize];
    all[0].push(first.clone());
    // The finest windows are the likeliest to be refused.
    let rest = (1..=options.halvings)
        .rev()
        .try_for_each(|level| run(level, 0).map(|own| all[level as usize].push(own.0)))
        .and_then(|()| {
            let second = run(0, 1)?.0;
            if second != first {
                all[0].push(second);
                for (level, runs) in (0..).zip(&mut all) {
                    (runs.len() as u32..options.replicates)
                        .try_for_each(|replicate| run(level, replicate).map(|own| runs.push(own.0)))?;
                }
            }
            Ok(())
        });
    if let Err(failure) = rest {
        folder.unless_untouched();
        return Err(failure);
    }
    present(&mut folder, &first, &all)?;
    let mut manifest = manifest(&script, &finished, &runtime, &selection, start);
    manifest.timings.clear();
    folder.finish(manifest)?;
    tracing::info!("see {}", folder.path().join("report.html").display());
    Ok(())
}

fn present(folder: &mut RunFolder, first: &Results, all: &[Vec<Results>]) -> Result<()> {
    let (levels, is_stochastic) = (0..all.len(), all[0].len() > 1);
    let header = ["result".to_owned()]
        .into_iter()
        .chain(levels.clone().map(|level| format!("windows ÷ {}", 1 << level)));
    let mut rows = vec![
        header
            .chain(["splitting error", "order"].map(String::from))
            .chain(is_stochastic.then(|| "noise".to_owned()))
            .collect(),
    ];
    for (name, Quantity { unit, .. }) in first {
        let value = |results: &Results| {
            results.iter().find(|own| own.0 == *name).and_then(|own| own.1.value_in(unit).ok())
        };
        let Some(values) =
            all.iter().map(|runs| runs.iter().map(value).collect()).collect::<Option<Vec<Vec<_>>>>()
        else {
            tracing::warn!("not every run reports `{name}`, so it is left out");
            continue;
        };
        let Verdict { means, error, noise, order } = Verdict::of(&values);
        let column = |values: Vec<f64>, unit: &Unit| Array::column(Data::F64(values)).with_unit(unit.clone());
        let amount = |value| Datum::Number(Quantity { value, unit: unit.clone() });
        let entries = [
            ("values", Datum::Array(column(means.clone(), unit))),
            ("error", amount(error)),
            ("order", order.map_or(Datum::Null, |own| Datum::Number(Quantity::plain(own)))),
            ("noise", amount(noise)),
        ];
        entries
            .into_iter()
            .filter(|own| own.1 != Datum::Null)
            .try_for_each(|(key, own)| folder.report(&format!("{name}_{key}"), own))?;
        let x = (
            "share of the script's window".to_owned(),
            column(levels.clone().map(|level| 0.5f64.powi(level as i32)).collect(), &Unit::default()),
        );
        folder.plot(
            name,
            Plot {
                x,
                curves: vec![(name.clone(), column(means.clone(), unit))],
                style: Style::Points,
                log_x: false,
                log_y: false,
            },
        )?;
        let title = if unit.is_none() { name.clone() } else { format!("{name} [{unit}]") };
        let tail = [number::rounded(error, 3), order.map_or("none".to_owned(), |own| format!("{own:.2}"))];
        rows.push(
            [title]
                .into_iter()
                .chain(means.iter().map(|&own| number::rounded(own, 8)))
                .chain(tail)
                .chain(is_stochastic.then(|| number::rounded(noise, 3)))
                .collect(),
        );
    }
    console::table(0, &rows);
    if is_stochastic {
        say!("Values are means of {} seeds, and the noise is the first one's standard error.", all[0].len());
    }
    Ok(())
}

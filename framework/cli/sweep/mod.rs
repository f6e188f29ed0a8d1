//! `consort sweep`: one script, run for many values and seeds.

mod design;
mod gather;
mod plan;
mod slurm;
mod work;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::Args;
use consort_formats::Datum;
use consort_formats::file::unreadable;
use consort_host::device::{self, Request};
use consort_host::{Registry, Runtime, monitor};
use consort_output::RunFolder;
use consort_script::{Finished, Job, Mode};
use consort_sdk::{Error, Result};

use self::design::Kind;
use self::design::MOST_MEMBERS;
use self::plan::{Plan, Status};
use self::work::Worker;
use crate::console::{self, say};
use crate::destination::RUNS;
use crate::run::{STOPPED, job, setting, wall_time};
use crate::workflows::Script;
use crate::{Audience, Failure, client};

/// The rank and the size, as launchers give them.
const RANKS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

#[derive(Args)]
pub struct Options {
    /// A .rhai file, or a workflow that `consort list` shows
    #[arg(required_unless_present = "resume")]
    script: Option<PathBuf>,
    /// Set a parameter for all members
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// A parameter's values: A,B,C or LOW..HIGH:COUNT, with :log for even ratios. Several make a grid
    #[arg(long, value_name = "NAME=VALUES", value_parser = setting)]
    vary: Vec<(String, String)>,
    /// Take those lists side by side, and not as a grid
    #[arg(long)]
    together: bool,
    /// Sample the ranges that have no count, in a Latin hypercube of so many
    #[arg(long, value_name = "N", value_parser = how_many)]
    latin: Option<usize>,
    /// A CSV file with a column for each parameter, and a row for each member
    #[arg(long, value_name = "FILE")]
    design: Option<PathBuf>,
    /// The seeds to take for each set of values
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = how_many)]
    replicates: usize,
    /// The first of those
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Start each member from another run's folder or checkpoint
    #[arg(long, value_name = "RUN")]
    from: Option<PathBuf>,
    /// The sweep's folder. In one that has this sweep, it goes on [default: the next number under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on with the sweep in a folder, as it was first given
    #[arg(long, value_name = "DIR", conflicts_with_all = ["script", "set", "vary", "together", "latin", "design", "replicates", "seed", "from", "out"])]
    resume: Option<PathBuf>,
    /// Run only every Nth member, from the Kth on [default: an MPI launcher's rank and size]
    #[arg(long, value_name = "K/N", value_parser = share)]
    share: Option<[usize; 2]>,
    /// Members at one time [default: one to each GPU, or else to each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// auto, cpu, cuda or cuda:N; the first and third use all GPUs
    #[arg(long, default_value = "auto", value_parser = |text: &str| text.parse::<Request>().map(|_| text.to_owned()))]
    device: String,
    /// CPU threads for each member [default: the cores, shared out]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Have members write a checkpoint this often
    #[arg(long, value_name = "WALLTIME", value_parser = |text: &str| wall_time(text).map(|_| text.to_owned()))]
    checkpoint_every: Option<String>,
    /// Write a Slurm job array, and submit it
    #[arg(long, conflicts_with = "share")]
    slurm: bool,
    /// The members in one of its tasks
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = how_many, requires = "slurm")]
    per_task: usize,
    /// An option for sbatch, as in --sbatch=--time=60
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    #[command(flatten)]
    pub audience: Audience,
}

fn how_many(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=MOST_MEMBERS).contains(count))
        .ok_or_else(|| format!("give a count from 1 to {MOST_MEMBERS}"))
}

fn share(text: &str) -> Result<[usize; 2], &'static str> {
    let both = text.split_once('/').and_then(|(own, all)| Some([own.parse().ok()?, all.parse().ok()?]));
    both.filter(|[own, all]| own < all).ok_or("write it as K/N, with K from 0 to N − 1")
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| unreadable(path, &error))
}

/// Runs a script only as far as its parameters.
fn parameters_of(
    script: &Script,
    settings: Vec<(String, String)>,
    registry: &Rc<Registry>,
) -> Result<Finished, Failure> {
    let plain = job(script, Runtime::new(None, 1), registry);
    let mut finished = consort_script::run(Job { mode: Mode::Help, settings, print: |_| (), ..plain });
    std::mem::replace(&mut finished.result, Ok(())).map(|()| finished)
}

/// The plan in a folder, unless its script has changed since.
fn plan_to_resume(folder: &Path, registry: &Rc<Registry>) -> Result<Plan, Failure> {
    let plan = Plan::read(folder)?;
    let file = Some(plan.working_folder.join(&plan.script)).filter(|path| path.is_file());
    let script = Script::find(&file.unwrap_or_else(|| plan.script.clone().into()), registry)?;
    if parameters_of(&script, Vec::new(), registry)?.sha256 == plan.sha256 {
        return Ok(plan);
    }
    let error = Error::input(format!(
        "{} has changed since the sweep began, so its members would not compare",
        plan.script
    ));
    Err(error.help("put it back as it was, or start a new sweep with another --out").into())
}

impl Options {
    /// Each set of values goes through the script's parameters, so a wrong one is refused before any member runs.
    fn plan(&self, script: &Script, registry: &Rc<Registry>) -> Result<Plan, Failure> {
        for path in self
            .from
            .iter()
            .map(|path| if path.is_dir() { path.join("checkpoint.consort") } else { path.clone() })
        {
            path.metadata().map_err(|error| {
                unreadable(&path, &error).help("a run writes one with --checkpoint-every, or sim.checkpoint")
            })?;
        }
        let Finished { parameters, sha256, .. } = parameters_of(script, self.set.clone(), registry)?;
        let kind = |default: &Datum| match default {
            Datum::Text(_) => Kind::Text,
            Datum::Integer(_) => Kind::Whole,
            _ => Kind::Other,
        };
        let kinds: BTreeMap<_, _> =
            parameters.iter().map(|own| (own.name.as_str(), kind(&own.default))).collect();
        let kind_of = |name: &str| kinds.get(name).copied().unwrap_or(Kind::Other);
        let axes =
            design::axes(&self.vary, self.together, self.latin, self.design.as_deref(), self.seed, &kind_of)?;
        let (settings, working_folder) = (self.set.clone(), absolute(Path::new("."))?);
        let (replicates, seed, from, name) =
            (self.replicates, self.seed, self.from.clone(), script.name.clone());
        let mut plan = Plan {
            format: plan::FORMAT,
            script: name,
            sha256,
            working_folder,
            settings,
            axes,
            replicates,
            seed,
            from,
        };
        if plan.count() > MOST_MEMBERS {
            return Err(Error::input(format!("the sweep has over {MOST_MEMBERS} members"))
                .help("sample it, with --latin")
                .into());
        }
        for row in 0..plan.axes.iter().map(|axis| axis.rows.len()).max().unwrap_or(1) {
            let varied = plan.axes.iter().flat_map(|axis| {
                axis.names.iter().cloned().zip(axis.rows[row.min(axis.rows.len() - 1)].clone())
            });
            let finished = parameters_of(script, self.set.iter().cloned().chain(varied).collect(), registry)
                .map_err(|mut failure| {
                    failure.error.message = failure.error.message.replacen("--set", "a varied value", 1);
                    failure
                })?;
            for (names, own) in
                plan.axes.iter_mut().filter_map(|axis| Some((&axis.names, axis.rows.get_mut(row)?)))
            {
                for (name, text) in names.iter().zip(own) {
                    finished
                        .parameters
                        .iter()
                        .filter(|own| own.name == *name)
                        .for_each(|own| *text = gather::with_unit(text, &own.unit));
                }
            }
        }
        Ok(plan)
    }

    /// The arguments that members and Slurm's tasks both take.
    fn common(&self, plugins: &[PathBuf]) -> Result<Vec<OsString>> {
        let mut all: Vec<OsString> =
            self.checkpoint_every.iter().map(|own| format!("--checkpoint-every={own}").into()).collect();
        plugins
            .iter()
            .try_for_each(|path| absolute(path).map(|path| all.extend(["--plugin".into(), path.into()])))
            .map(|()| all)
    }

    /// A launcher's ranks each take one member at a time, and a GPU by their number.
    fn slots(&self, rank: Option<usize>, common: &[OsString]) -> Result<Vec<Vec<OsString>>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let devices: Vec<_> = match self.device.as_str() {
            "auto" | "cuda"
                if device::select(self.device.parse().map_err(Error::input)?)?.device.is_some() =>
            {
                (0..device::gpus().map_or(0, |own| own.1.len()).max(1))
                    .map(|number| format!("cuda:{number}"))
                    .collect()
            }
            "auto" | "cpu" => vec!["cpu".to_owned(); cores],
            one => vec![one.to_owned()],
        };
        let jobs = self.jobs.map_or(if rank.is_some() { 1 } else { devices.len() }, usize::from);
        let threads =
            self.threads.map_or(if rank.is_some() { 1 } else { (cores / jobs).max(1) }, usize::from);
        let slot = |job: usize| {
            let own = [
                format!("--device={}", devices[(rank.unwrap_or(0) * jobs + job) % devices.len()]),
                format!("--threads={threads}"),
            ];
            own.into_iter().map(OsString::from).chain(common.iter().cloned()).collect()
        };
        Ok((0..jobs).map(slot).collect())
    }
}

/// Gives the exit status.
pub fn sweep(options: &Options, plugins: &[PathBuf], registry: &Rc<Registry>) -> Result<u8, Failure> {
    let of_launcher = |names: &[&str; 2]| {
        share(&names.iter().map(|name| std::env::var(name).ok()).collect::<Option<Vec<_>>>()?.join("/")).ok()
    };
    let rank = RANKS.iter().find_map(of_launcher).filter(|own| own[1] > 1 && options.share.is_none());
    let (plan, folder) = match (&options.resume, &options.script) {
        (Some(folder), _) => (plan_to_resume(folder, registry)?, folder.clone()),
        (None, script) => {
            let plan =
                options.plan(&Script::find(&script.clone().unwrap_or_default(), registry)?, registry)?;
            let folder = match &options.out {
                Some(folder) => folder.clone(),
                None if rank.or(options.share).is_some() => {
                    return Err(Error::input("those who share a sweep need one folder")
                        .help("give --out")
                        .into());
                }
                None => RunFolder::numbered(Path::new(RUNS))
                    .map(|own| (own.path().to_owned(), own.unless_untouched()).0)?,
            };
            plan.settle_in(&folder).map(|()| (plan, folder))?
        }
    };
    let (whole_path, mut common) = (absolute(&folder)?, options.common(plugins)?);
    client::name_folder(Some(&folder));
    if options.slurm {
        let counts = [("jobs", options.jobs), ("threads", options.threads)];
        common.extend(
            counts.into_iter().filter_map(|(name, count)| Some(format!("--{name}={}", count?).into())),
        );
        common.push(format!("--device={}", options.device).into());
        return Ok(slurm::submit(&whole_path, plan.count(), options.per_task, &common, &options.sbatch)
            .map(|()| 0)?);
    }
    let [first, stride] = options.share.or(rank).unwrap_or([0, 1]);
    let members: Vec<_> = (first..plan.count()).step_by(stride).collect();
    let worked =
        Worker { plan: &plan, folder: &whole_path, slots: options.slots(rank.map(|own| own[0]), &common)? }
            .run(&members);
    let _whole = monitor::Shield::raise();
    let statuses = worked.and(gather::gather(&plan, &folder))?;
    let count = |status: Status| statuses.iter().filter(|&&own| own == status).count();
    let (table, [done, failed, waiting]) =
        (folder.join("members.csv"), [Status::Done, Status::Failed, Status::Waiting].map(count));
    // Of a launcher's ranks, the last to end has the whole story.
    if rank.is_none() || waiting == 0 || monitor::stop_requested() {
        say!(
            "{done} done, {failed} failed and {waiting} waiting: see {} and report.html beside it",
            table.display()
        );
    }
    let has = |status: Status| members.iter().any(|&member| statuses[member] == status);
    if has(Status::Waiting) {
        console::complain(&format!(
            "stopped: to go on, run the same command, or consort sweep --resume {}",
            folder.display()
        ));
        return Ok(STOPPED);
    }
    // A launcher would end the other ranks for this one's failure.
    Ok(u8::from(has(Status::Failed) && rank.is_none()))
}

//! Checkpoints: what they hold, and the way back to one.

mod keeper;

pub use self::keeper::Keeper;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use consort_formats::file::sha256;
use consort_formats::{Datum, tree};
use consort_host::ranks::Team;
use consort_host::{Member, checkpoint, monitor};
use consort_sdk::{Error, Fault, Param, Result, Time, Value, byte_size};

use crate::journal::{Kept, MOST_BYTES};
use crate::session::Session;
use crate::time::Sim;
use crate::trajectories::Writer;

/// What the command line asks for.
#[derive(Default)]
pub struct Restart {
    /// The wall time between checkpoints.
    pub every: Option<Duration>,
    /// A checkpoint of this run, to go on from.
    pub resume: Option<Value>,
    /// Another run's, for each simulation to start from.
    pub from: Option<PathBuf>,
    /// The warnings so far, which a checkpoint keeps.
    pub warnings: Option<fn() -> Vec<String>>,
}

/// All that a checkpoint must hold, in the order in which the script made it.
#[derive(Default)]
pub struct Checkpoints {
    pub members: RefCell<Vec<Weak<Member>>>,
    pub simulations: RefCell<Vec<Weak<Sim>>>,
    pub writers: RefCell<Vec<Weak<Writer>>>,
    pub from: RefCell<Option<PathBuf>>,
    /// How many lines the script has printed outside callbacks, and how many it had at the checkpoint.
    printed: Cell<[u64; 2]>,
    every: Option<Duration>,
    warnings: Option<fn() -> Vec<String>>,
    last: Cell<Option<Instant>>,
    /// Whether the user wants checkpoints, and so must hear if there can be none.
    pub are_wanted: Cell<bool>,
    /// The checkpoint that the script is catching up with.
    pending: RefCell<Option<Value>>,
    /// Set while a `run` is under way, and from a checkpoint made inside one until it goes on.
    pub is_in_run: Cell<bool>,
    inputs_checked: Cell<usize>,
    /// The kinds of engine that have been seen to save.
    savers: RefCell<HashSet<String>>,
    pub resumes: Cell<u32>,
    /// Whether the run has stopped on request, with a checkpoint.
    pub has_stopped: Cell<bool>,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot resume: {cause}"))
        .help("to start a new run from this state, give --from in place of --resume; to start again, --force")
}

impl Checkpoints {
    pub fn new(restart: Restart) -> Self {
        let Restart { every, resume, from, warnings } = restart;
        let are_wanted = Cell::new(every.is_some() || resume.is_some());
        Self {
            from: from.into(),
            every,
            warnings,
            are_wanted,
            pending: resume.into(),
            last: Cell::new(Some(Instant::now())),
            ..Self::default()
        }
    }

    pub fn living_simulations(&self) -> Vec<Rc<Sim>> {
        self.simulations.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn is_pending(&self) -> bool {
        self.pending.borrow().is_some()
    }

    /// Counts a line that the script prints, and says whether that is the first time.
    pub fn is_news(&self) -> bool {
        let [count, before] = self.printed.get();
        self.printed.set([count + 1, before]);
        count >= before
    }

    fn is_due(&self) -> bool {
        self.every.zip(self.last.get()).is_some_and(|(every, last)| last.elapsed() >= every)
    }
}

impl Session {
    /// Does something to an engine or a file, or reads from one; or, on the way to a checkpoint, gives
    /// what it gave before.
    pub fn once(&self, label: &str, work: impl FnOnce() -> Result<Datum>) -> Result<Datum> {
        match self.once_kept(label, || work().map(Kept::Datum))? {
            Kept::Datum(datum) => Ok(datum),
            Kept::Tree(_) => Err(self.strayed()),
        }
    }

    pub fn once_kept(&self, label: &str, work: impl FnOnce() -> Result<Kept>) -> Result<Kept> {
        let (journal, signature) = (&self.journal, crc32fast::hash(label.as_bytes()));
        let (ranks, work) = (&self.runtime.ranks, || self.runtime.ranks.together(|| journal.aside(work)));
        if !journal.is_outermost() || !self.is_restartable {
            return work();
        } else if journal.is_replaying() {
            return journal.replay(signature).unwrap_or_else(|| Err(self.strayed()));
        }
        self.catch_up()?;
        if ranks.hear(journal.is_kept() && self.checkpoints.is_due())? {
            self.write_checkpoint().map_err(|error| self.fatal(error))?;
        }
        // Ranks have all heard of a stop by now, and some of them might finish what the others gave up.
        let result = if !ranks.is_alone() && monitor::cancelled() { Err(Error::cancelled()) } else { work() };
        monitor::pass_safe_place();
        if journal.is_kept()
            && !result.as_ref().is_err_and(|error| error.fault == Fault::Cancelled)
            && !journal.append(signature, &result)
            && self.checkpoints.are_wanted.get()
        {
            tracing::warn!("there will be no more checkpoints: {}", overflow());
        }
        result
    }

    /// The same for what only rank 0 can know.
    pub fn once_on_first(&self, label: &str, work: impl FnOnce() -> Result<Datum>) -> Result<Datum> {
        self.once(label, || match &self.runtime.ranks {
            ranks if ranks.is_alone() => work(),
            ranks => ranks.on_first(|| work().map(|datum| tree::encode(&datum))).and_then(tree::decode),
        })
    }

    /// Enters a call's checksum, or compares it with the one that was entered.
    pub fn witness(&self, checksum: impl FnOnce() -> u32) -> Result<()> {
        let journal = &self.journal;
        if journal.is_strict.get() && journal.is_outermost() && journal.is_replaying() {
            return journal.replay(checksum()).map(drop).ok_or_else(|| self.strayed());
        } else if journal.is_strict.get() && journal.is_outermost() && journal.is_kept() {
            journal.append(checksum(), &Ok(Kept::Datum(Datum::Null)));
        }
        Ok(())
    }

    /// Checks something that changes nothing. On the way to a checkpoint the engines are not as they were,
    /// so the earlier verdict stands.
    pub fn verify<T>(&self, check: impl FnOnce() -> Result<T>) -> Result<()> {
        self.once("a check", || check().map(|_| Datum::Null)).map(drop)
    }

    /// Adds to a schedule, which a resumed script does again, though without the checks.
    pub fn arrange<T>(&self, work: impl FnOnce(bool) -> Result<T>) -> Result<T> {
        let (mut work, mut done) = (Some(work), None);
        self.verify(|| work.take().map(|work| work(true)).transpose().map(|result| done = result))?;
        match (done, work) {
            (Some(done), _) => Ok(done),
            (_, work) => self.journal.aside(|| work.expect("it has not been called")(false)),
        }
    }

    fn strayed(&self) -> Error {
        let changed =
            self.parameters.borrow().changed.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>();
        self.refuse(match changed.is_empty() {
            true => "the script does something else here than it did before the checkpoint".to_owned(),
            false => format!(
                "with another {}, this is not what the script did before the checkpoint",
                changed.join(" and ")
            ),
        })
    }

    pub fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        self.fatal(refusal(cause))
    }

    /// Compares what is known before the script runs with the checkpoint, and loads its journal.
    pub fn begin_resuming(&self) -> Result<()> {
        let mut pending = self.checkpoints.pending.borrow_mut();
        let Some(saved) = pending.as_mut() else { return Ok(()) };
        let seed = saved.extract::<i64>("seed")? as u64;
        if saved.extract::<String>("script")? != self.sources.about_script().0 {
            return Err(refusal("the checkpoint was made by another script, or before this one was edited"));
        } else if seed != self.runtime.seed {
            return Err(refusal(format!(
                "the checkpoint was made with --seed {seed}, and this run has {}",
                self.runtime.seed
            )));
        }
        let Datum::Map(parameters) = tree::decode(saved.take("parameters"))? else {
            return Err(refusal("the checkpoint has no parameters"));
        };
        self.parameters.borrow_mut().before = parameters;
        self.checkpoints.printed.set([0, saved.extract("printed")?]);
        self.checkpoints.from.replace(saved.extract::<Option<String>>("from")?.map(PathBuf::from));
        self.journal.load(saved.take("journal"))
    }

    /// The files that the run has read, but for its own.
    fn inputs(&self) -> Vec<(PathBuf, String)> {
        let folder = self.folder.borrow();
        let own = folder.as_ref().and_then(|folder| Some((folder, std::path::absolute(folder.path()).ok()?)));
        let is_own = |path: &Path| {
            let written = |(folder, root): &(&consort_output::RunFolder, PathBuf)| {
                folder.written(path.strip_prefix(root).ok()?.to_str()?)
            };
            own.as_ref().and_then(written).is_some()
        };
        self.runtime.inputs().into_iter().filter(|(path, _)| !is_own(path)).collect()
    }

    /// Refuses a file that is not what the checkpoint's run read under that name. It may have moved.
    pub fn check_inputs(&self) -> Result<()> {
        let pending = self.checkpoints.pending.borrow();
        let Some(Value::Map(saved)) = pending.as_ref().and_then(|saved| saved.get("inputs")) else {
            return Ok(());
        };
        if self.checkpoints.inputs_checked.replace(self.runtime.input_count()) == self.runtime.input_count() {
            return Ok(());
        }
        for (path, sha256) in self.runtime.inputs() {
            let same_path: Vec<_> = saved.iter().filter(|(own, _)| Path::new(own) == path).collect();
            let namesakes = if same_path.is_empty() {
                saved.iter().filter(|(own, _)| Path::new(own).file_name() == path.file_name()).collect()
            } else {
                same_path
            };
            if !namesakes.is_empty() && namesakes.iter().all(|(_, own)| *own != Value::Text(sha256.clone())) {
                return Err(self.refuse(format!("{} has changed since the checkpoint", path.display())));
            }
        }
        Ok(())
    }

    /// Refuses to resume a `run` to a time before its checkpoint.
    pub fn check_resumed_end(&self, end: Time) -> Result<()> {
        let saved = self.checkpoints.pending.borrow().as_ref().and_then(|saved| saved.get("run").cloned());
        match saved
            .map(Option::<Time>::from_value)
            .transpose()?
            .flatten()
            .filter(|_| !self.journal.is_replaying())
        {
            Some(reached) if end < reached => {
                Err(self.refuse(format!("the checkpoint is at {reached}, past the end at {end}")))
            }
            _ => Ok(()),
        }
    }

    /// Loads the checkpoint, once the script has come to it.
    pub fn catch_up(&self) -> Result<()> {
        if self.journal.is_replaying() {
            return Err(self.strayed());
        }
        // Files that only skipped calls read have not been seen yet.
        let saved_inputs =
            self.checkpoints.pending.borrow().as_ref().and_then(|saved| saved.get("inputs").cloned());
        let Some(Value::Map(saved_inputs)) = saved_inputs else { return Ok(()) };
        let seen = self.runtime.inputs();
        for (path, hash) in saved_inputs.iter().map(|(path, hash)| (Path::new(path), hash)) {
            let has_moved = |(own, own_hash): (&PathBuf, &String)| {
                own.file_name() == path.file_name() && *hash == Value::Text(own_hash.clone())
            };
            // A checkpoint that the run started from has done its part, and may well have been replaced since.
            if !seen.contains_key(path)
                && !seen.iter().any(has_moved)
                && path.extension() != Some("consort".as_ref())
            {
                std::fs::read(path).iter().for_each(|bytes| self.runtime.note_input(path, &sha256(bytes)));
            }
        }
        self.check_inputs()?;
        let mut saved = self.checkpoints.pending.replace(Some(Value::Null)).unwrap_or_default();
        let loaded = self.runtime.timed("checkpoints", || self.journal.aside(|| self.load(&mut saved)));
        loaded.map_err(|error| {
            self.fatal(if error.fault == Fault::Cancelled { error } else { error.within("cannot resume") })
        })
    }

    fn load(&self, saved: &mut Value) -> Result<()> {
        fn each<T>(
            all: &RefCell<Vec<Weak<T>>>,
            saved: Value,
            load: impl Fn(&T, Value) -> Result<()>,
        ) -> Result<()> {
            let pairs = all.borrow().clone().into_iter().zip(Vec::<Option<Value>>::from_value(saved)?);
            pairs
                .filter_map(|(own, saved)| own.upgrade().zip(saved))
                .try_for_each(|(own, saved)| load(&own, saved))
        }
        let checkpoints = &self.checkpoints;
        each(&checkpoints.members, saved.take("members"), |member, saved| member.load(saved, false))?;
        each(&checkpoints.simulations, saved.take("simulations"), Sim::load)?;
        // Only now is anything in the folder changed.
        self.runtime.ranks.together(|| {
            let mut folder = self.folder.borrow_mut();
            let Some(folder) = folder.as_mut() else { return Ok(()) };
            folder.resume(saved.take("folder"))?;
            checkpoints.pending.take();
            each(&checkpoints.writers, saved.take("writers"), |own, saved| own.load(folder.path(), saved))
        })?;
        checkpoints.pending.take();
        saved.extract::<Vec<String>>("warnings")?.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (device, version) = (saved.extract::<String>("device")?, saved.extract::<String>("versions")?);
        for (then, now) in [(device, self.runtime.device_name().to_owned()), (version, self.versions())]
            .into_iter()
            .filter(|(then, now)| !now.starts_with(then))
        {
            tracing::warn!(
                "the checkpoint was made with {then}, and this run has {now}: the last digits may differ from an unbroken run's"
            );
        }
        let reached = saved.extract::<Option<Time>>("run")?;
        tracing::info!("resumed{}", reached.map(|time| format!(" at t = {time}")).unwrap_or_default());
        checkpoints.is_in_run.set(reached.is_some());
        checkpoints.resumes.set(saved.extract::<u32>("resumes")? + 1);
        checkpoints.last.set(Some(Instant::now()));
        Ok(())
    }

    /// So that a run which is to have checkpoints does not learn only at the first that it can have none.
    pub fn check_saving(&self, members: &[Rc<Member>]) -> Result<()> {
        let is_new = |member: &&Rc<Member>| {
            let kind = member.engine.as_ref().map(|own| own.name().to_owned());
            kind.is_some_and(|kind| self.checkpoints.savers.borrow_mut().insert(kind))
        };
        let mut unseen = members.iter().filter(|_| self.checkpoints.are_wanted.get()).filter(is_new);
        unseen.try_for_each(|member| self.runtime.timed("checkpoints", || member.save()).map(drop))
    }

    fn versions(&self) -> String {
        let plugins = self.plugins.borrow();
        plugins.iter().fold(format!("Consort {}", env!("CARGO_PKG_VERSION")), |all, plugin| {
            format!("{all}, {} {}", plugin.manifest.name, plugin.manifest.version)
        })
    }

    pub fn write_checkpoint(&self) -> Result<PathBuf> {
        fn each<T>(all: &RefCell<Vec<Weak<T>>>, save: impl Fn(&T) -> Result<Value>) -> Result<Value> {
            let saved = all
                .borrow()
                .clone()
                .into_iter()
                .map(|own| own.upgrade().map_or(Ok(Value::Null), |own| save(&own)));
            saved.collect::<Result<_>>().map(Value::List)
        }
        let (checkpoints, _whole) = (&self.checkpoints, monitor::Shield::raise());
        let write = || {
            let mut journal = self.journal.save().ok_or_else(overflow)?;
            self.runtime.settle()?;
            let mut members = each(&checkpoints.members, Member::save)?;
            let mut simulations =
                each(&checkpoints.simulations, |own| own.save(&checkpoints.members.borrow()))?;
            for tree in [&mut journal, &mut members, &mut simulations] {
                self.runtime.ranks.join_rows(tree)?;
            }
            let parameters = Datum::Map(
                self.parameters
                    .borrow()
                    .declared
                    .iter()
                    .map(|own| (own.name.clone(), own.value.clone()))
                    .collect(),
            );
            let inputs = self
                .inputs()
                .into_iter()
                .map(|(path, sha256)| (path.to_string_lossy().into_owned(), Value::Text(sha256)));
            let mut folder = self.folder.borrow_mut();
            // Only rank 0 has one.
            let Some(folder) = folder.as_mut() else { return Ok(PathBuf::new()) };
            let path = folder.checkpoint_path();
            let tree = Value::map([
                ("script", self.sources.about_script().0.into_value()),
                ("seed", Value::Integer(self.runtime.seed as i64)),
                ("parameters", tree::encode(&parameters)),
                ("inputs", Value::Map(inputs.collect())),
                ("printed", checkpoints.printed.get().into_iter().max().into_value()),
                (
                    "from",
                    checkpoints
                        .from
                        .borrow()
                        .as_ref()
                        .and_then(|path| Some(std::path::absolute(path).ok()?.to_string_lossy().into_owned()))
                        .into_value(),
                ),
                ("device", self.runtime.device_name().to_owned().into_value()),
                ("versions", self.versions().into_value()),
                ("resumes", checkpoints.resumes.get().into_value()),
                (
                    "warnings",
                    checkpoints.warnings.map(|warnings| warnings()).unwrap_or_default().into_value(),
                ),
                ("run", checkpoints.is_in_run.get().then(|| self.furthest()).into_value()),
                ("journal", journal),
                ("members", members),
                ("simulations", simulations),
                ("writers", each(&checkpoints.writers, Writer::save)?),
                ("folder", folder.save()?),
            ]);
            checkpoint::write(&path, &tree).map(|()| path)
        };
        let written =
            self.runtime.timed("checkpoints", || self.runtime.ranks.together(|| self.journal.aside(write)));
        checkpoints.last.set(Some(Instant::now()));
        written.map_err(|error| error.within("no checkpoint was written"))
    }

    /// How far the last `run` has got.
    fn furthest(&self) -> Time {
        let simulation = self.last_run.borrow().upgrade();
        simulation
            .map(|own| own.core.members().iter().map(|member| member.time()).fold(own.core.now(), Time::max))
            .unwrap_or_default()
    }

    /// The error that ends a run which was asked to stop. The script's engines must still exist.
    pub fn stop(&self) -> Error {
        let checkpoints = &self.checkpoints;
        if !self.journal.is_outermost() || !self.is_restartable || checkpoints.has_stopped.get() {
            return Error::cancelled();
        }
        let written = if checkpoints.is_pending() { Ok(()) } else { self.write_checkpoint().map(drop) };
        match written {
            Ok(()) => {
                checkpoints.has_stopped.set(true);
                Error::cancelled()
            }
            Err(error) => self.fatal(Error { fault: Fault::Run, ..error.within("interrupted") }),
        }
    }
}

fn overflow() -> Error {
    Error::failed(format!("the script has read over {} from its engines outside callbacks, which a checkpoint would have to keep", byte_size(MOST_BYTES as f64)))
        .help("read fields in callbacks, or record them")
}

//! The checks that make twins of an engine: bad parameters, saving and loading, and leaks.

use super::examine::Answer;
use super::extremes;
use super::observation::Observation;
use consort_formats::Datum;
use consort_formats::file::unwritable;
use consort_host::time::Simulation;
use consort_host::{EngineType, Instance, Member};
use consort_sdk::{Error, Fault, Result, Stepping, Time, Value, byte_size};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// An engine as its case has left it.
pub struct Subject {
    pub engine: EngineType,
    pub member: Rc<Member>,
    /// The case's own folder, from which its paths start.
    pub home: PathBuf,
    pub doing: PathBuf,
}

/// The bytes that `malloc` has given out, which Rust's allocator uses too. It wraps around.
fn heap() -> i32 {
    // SAFETY: it only gives counts.
    let counts = unsafe { libc::mallinfo() };
    counts.uordblks.wrapping_add(counts.hblkhd)
}

/// A refusal is fine, if it says why.
fn tolerate<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.fault, Fault::Panic | Fault::Device)
                || error.message.ends_with("and no message") =>
        {
            Err(error)
        }
        other => Ok(other.ok()),
    }
}

/// Only of an instance that is small, so that it cannot take long.
fn first_step(member: &Member) -> Result<()> {
    let most = member
        .contents()?
        .supports
        .iter()
        .map(|own| own.1.shape().iter().map(|&n| n as f64).product())
        .fold(0.0, f64::max);
    match member.stepping {
        _ if member.memory()? > 1 << 28 || most > 1e6 => (),
        Stepping::Fixed(step) => member.clock.set(step),
        Stepping::Adaptive => member.clock.set(Time(1)),
        Stepping::Static => (),
    }
    member.catch_up()
}

impl Subject {
    /// Does something, and says what if that fails, even by a crash.
    fn trying<T>(&self, what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        std::fs::write(&self.doing, what).map_err(|error| unwritable(&self.doing, &error))?;
        work().map_err(|error| Error { help: None, ..error.within(what) })
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.home.join(Path::new(path))
    }

    /// A new instance from the case's parameters, perhaps with one changed.
    fn twin(&self, change: Option<(&str, &Datum)>) -> Result<Rc<Member>> {
        let mut given = self.member.engine.as_ref().map(|own| own.given.clone()).unwrap_or_default();
        given.retain(|(name, _)| change.is_none_or(|own| own.0 != name));
        given.extend(change.map(|(name, value)| (name.to_owned(), value.clone())));
        let runtime = &self.member.runtime;
        let instance = Instance::create(runtime, self.engine.clone(), &given, &|path| self.resolve(path))?;
        Simulation::new(runtime).add(&self.member.name, None, Some(instance))
    }

    fn restored(&self, saved: Value, time: Time) -> Result<Rc<Member>> {
        let twin = self.twin(None)?;
        twin.clock.set(time);
        twin.load(saved, false).map(|()| twin)
    }

    pub fn parameters(&self) -> Result<()> {
        for parameter in &self.engine.manifest().parameters {
            for value in extremes::of(parameter) {
                self.trying(&format!("with `{}` as {value}", parameter.name), || {
                    tolerate(self.twin(Some((&parameter.name, &value))).and_then(|twin| first_step(&twin)))?;
                    let Some(twin) = parameter.changeable.then(|| self.twin(None)).transpose()? else {
                        return Ok(());
                    };
                    let setting = twin
                        .engine
                        .as_ref()
                        .and_then(|own| own.setting(parameter, &value, &|path| self.resolve(path)).ok());
                    tolerate(setting.map_or(Ok(()), |setting| twin.configure(&setting))).map(drop)
                })?;
            }
        }
        Ok(())
    }

    /// `seen` is the engine now. It then goes on for as long again.
    pub fn restart(&self, seen: &Observation) -> Result<Answer> {
        let (member, now) = (&self.member, self.member.clock.get());
        let saved = match member.save() {
            Err(error) if error.fault == Fault::Input => return Ok(Answer::Skipped(error.message)),
            other => other?,
        };
        let same = |own: &Member, right: &Observation| {
            let difference =
                Observation::of(own)?.difference(right, None, ["", " where an unbroken run has"]);
            difference.map_or(Ok(()), |own| {
                Err(Error::failed(own + "; `save` and `load` must cover all that decides it"))
            })
        };
        self.trying("after saving", || same(member, seen))?;
        let twin = self.trying("in a new instance that has loaded the state", || {
            self.restored(saved.clone(), now).and_then(|own| same(&own, seen).map(|()| own))
        })?;
        [member, &twin].iter().for_each(|own| own.clock.set(now + now));
        let later = Observation::of(member)?;
        self.trying("as a new instance goes on from the state", || same(&twin, &later))?;
        self.trying("as an instance goes back to the state, and on again", || {
            member.load(saved.clone(), false).and_then(|()| same(member, &later))
        })?;
        self.trying("given an empty state", || {
            let Value::Map(mut entries) = saved else { return Ok(Answer::Passed) };
            entries.iter_mut().filter(|own| own.0 == "state").for_each(|own| own.1 = Value::Map(Vec::new()));
            let taken = tolerate(self.restored(Value::Map(entries), now))?;
            taken.map_or(Ok(Answer::Passed), |_| {
                Err(Error::failed("it does not refuse that; a state needs a version"))
            })
        })
    }

    pub fn leaks(&self) -> Result<()> {
        const LIVES: i32 = 3;
        /// For each life. Caches and the allocator's own books settle well below it.
        const ALLOWED_BYTES: i32 = 256;
        let (runtime, now, saved) = (&self.member.runtime, self.member.clock.get(), self.member.save().ok());
        let live = || {
            let twin = saved.clone().map_or_else(|| self.twin(None), |own| self.restored(own, now))?;
            twin.clock.set(now + now);
            Observation::of(&twin).and_then(|_| tolerate(twin.save())).map(drop)
        };
        runtime.leftovers.set(0);
        self.trying("in an instance's whole life", live)?;
        if runtime.leftovers.get() > 0 {
            return Err(Error::failed(format!(
                "an instance leaves {} buffers or graphs unreleased",
                runtime.leftovers.get()
            )));
        } else if runtime.has_gpu() {
            // The driver's own use of the heap would hide the engine's.
            return Ok(());
        }
        let mut least = i32::MAX;
        for _ in 0..4 {
            let before = heap();
            (0..LIVES).try_for_each(|_| live())?;
            least = least.min(heap().wrapping_sub(before) / LIVES);
            if least <= ALLOWED_BYTES {
                return Ok(());
            }
        }
        Err(Error::failed(format!("each instance leaves about {} on the heap", byte_size(least.into()))))
    }
}

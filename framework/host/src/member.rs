//! A member of a simulation: an engine, or a set of fields that a script made. Each has its own clock,
//! and is brought up to the simulation's only when something needs it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use consort_expr::Domain;
use consort_formats::{Array, Datum};
use consort_sdk::manifest::{Command, Field};
use consort_sdk::units::Unit;
use consort_sdk::{Contents, Element, Error, Grid, Param, Result, Stepping, Support, Time, Value};

use crate::binding::Resolver;
use crate::couple::Feeds;
use crate::field::three_axes;
use crate::mapping::Mesh;
use crate::own::Own;
use crate::pass::{Neighbourhood, Source};
use crate::ranks::Portion;
use crate::{FieldData, Instance, Runtime, monitor};

pub struct Member {
    pub name: String,
    pub engine: Option<Instance>,
    pub runtime: Rc<Runtime>,
    pub stepping: Stepping,
    /// The simulation's.
    pub clock: Rc<Cell<Time>>,
    pub(crate) own: RefCell<Own>,
    contents: RefCell<Option<Merged>>,
    /// When it was made, which is zero to its engine.
    born: Cell<Time>,
    time: Cell<Time>,
    /// The last time at which its state was found finite.
    pub(crate) sound_at: Cell<Option<Time>>,
    edits: Cell<u64>,
    /// The fields that a coupling alone may write, each with that coupling's label.
    pub(crate) coupled: RefCell<Vec<(String, String)>>,
    /// The inputs that have been written so far.
    pub written: RefCell<BTreeSet<String>>,
    pub(crate) neighbourhood: RefCell<Option<Neighbourhood>>,
    /// By support.
    pub(crate) meshes: RefCell<Vec<(Rc<str>, Rc<Mesh>)>>,
    pub(crate) masks: RefCell<Vec<(Rc<str>, Source)>>,
    pub(crate) feeds: Feeds,
    /// The supports that are split among ranks, as they first were.
    pub(crate) portions: Vec<(String, Portion)>,
}

/// An engine's contents, and the same with the script's own.
type Merged = (Option<Rc<Contents>>, Rc<Contents>);

/// The elements of one of a member's supports.
#[derive(Clone)]
pub struct Elements {
    pub member: Rc<Member>,
    pub support: Rc<str>,
}

impl Member {
    pub(crate) fn new(
        runtime: &Rc<Runtime>,
        name: String,
        engine: Option<Instance>,
        clock: &Rc<Cell<Time>>,
    ) -> Result<Self> {
        let stepping = engine
            .as_ref()
            .map(Instance::contents)
            .transpose()?
            .map(|contents| contents.stepping)
            .unwrap_or_default();
        if matches!(stepping, Stepping::Fixed(step) if step <= Time::ZERO) {
            return Err(Error::failed(format!("{name} declares a step that is not above zero")));
        }
        let (own, contents, sound_at, edits, coupled, written, neighbourhood, meshes, masks, feeds) =
            Default::default();
        let (born, time) = (Cell::new(clock.get()), Cell::new(clock.get()));
        let mut member = Self {
            name,
            engine,
            runtime: runtime.clone(),
            stepping,
            clock: clock.clone(),
            own,
            contents,
            born,
            time,
            sound_at,
            edits,
            coupled,
            written,
            neighbourhood,
            meshes,
            masks,
            feeds,
            portions: Vec::new(),
        };
        let contents = member.contents()?;
        for (name, support) in &contents.supports {
            if let Some((_, share)) = contents.shares.iter().find(|own| own.0 == *name) {
                member.portions.push((name.clone(), Portion::new(&member, support, share)?));
            }
        }
        Ok(member)
    }

    /// Its supports, and every field that it has on them now.
    pub fn contents(&self) -> Result<Rc<Contents>> {
        let engines = self.engine.as_ref().map(Instance::contents).transpose()?;
        let is_current = |source: &Option<Rc<Contents>>| {
            source.as_ref().map(Rc::as_ptr) == engines.as_ref().map(Rc::as_ptr)
        };
        if let Some((_, contents)) = self.contents.borrow().as_ref().filter(|(source, _)| is_current(source))
        {
            return Ok(contents.clone());
        }
        let contents = self.own.borrow().added_to(engines.clone().unwrap_or_default());
        Ok(self.contents.borrow_mut().insert((engines, contents)).1.clone())
    }

    pub(crate) fn forget_contents(&self) {
        self.contents.take();
        self.edited();
    }

    /// Lends a field's declaration and support, without computing it.
    pub fn with_declaration<T>(&self, name: &str, borrower: impl FnOnce(&Field, &Support) -> T) -> Result<T> {
        let contents = self.contents()?;
        let field = contents.fields.iter().find(|field| field.name == name);
        let support =
            field.and_then(|field| contents.supports.iter().find(|(name, _)| *name == field.support));
        if let Some((field, (_, support))) = field.zip(support) {
            return Ok(borrower(field, support));
        }
        let manifest = self.engine.as_ref().map(|engine| engine.manifest().clone()).unwrap_or_default();
        let error =
            if let Some(Field { support, .. }) = manifest.fields.iter().find(|field| field.name == name) {
                Error::input(format!(
                    "the field `{name}` lives on `{support}`, which this instance does not have"
                ))
                .help(format!("`consort describe {}` shows the parameters that make it", manifest.name))
            } else if manifest.commands.iter().any(|command| command.name == name) {
                Error::input(format!("`{name}` is a command")).help(format!("call it: {name}()"))
            } else {
                let names = contents
                    .fields
                    .iter()
                    .map(|field| &field.name)
                    .chain(manifest.parameters.iter().map(|item| &item.name));
                Error::unknown("field or parameter", name, names.map(String::as_str))
            };
        Err(error.within(&self.name))
    }

    pub fn declaration(&self, name: &str) -> Result<Field> {
        self.with_declaration(name, |field, _| field.clone())
    }

    /// Brings a field up to date, wherever it is kept.
    pub fn field(&self, name: &str) -> Result<FieldData<'_>> {
        self.catch_up()?;
        if !self.feeds.is_empty() && (self.is_fed(name) || self.computes(name)) {
            self.feed()?;
        }
        self.with_declaration(name, |field, support| {
            match (self.own.borrow().data(&self.runtime, field, support), &self.engine) {
                (None, Some(engine)) => FieldData::new(
                    &self.runtime,
                    field,
                    support,
                    self.portion(&field.support)?,
                    engine.field(name)?,
                )
                .map_err(|error| error.within(&self.name)),
                (own, _) => own.expect("a member without an engine owns its fields"),
            }
        })?
    }

    /// Whether a field is one that its engine works out, and none can set.
    pub(crate) fn computes(&self, name: &str) -> bool {
        !self.own.borrow().has(name)
            && self.with_declaration(name, |field, _| field.output && !field.input).unwrap_or(false)
    }

    /// Does something with the clock put back as far as it is behind.
    pub(crate) fn without_stepping<T>(&self, look: impl FnOnce() -> T) -> T {
        let clock = self.clock.replace(self.time().min(self.clock.get()));
        let seen = look();
        self.clock.set(clock);
        seen
    }

    /// A copy of a field.
    pub fn array(&self, name: &str) -> Result<Array> {
        let (unit, grid) = self
            .with_declaration(name, |field, support| (Unit::parse(&field.unit), grid_of(support).cloned()))?;
        self.field(name)?.to_array(1.0, unit?, grid.as_ref())
    }

    /// The declaration of a field that may be written.
    pub fn input(&self, name: &str) -> Result<Field> {
        let refusal = || {
            Error::input(format!("{}.{name}: the engine computes this field, so it cannot be set", self.name))
        };
        Some(self.declaration(name)?).filter(|field| field.input).ok_or_else(refusal)
    }

    /// The same, for one that a script is about to write.
    pub fn settable(&self, name: &str) -> Result<Field> {
        match self.coupled.borrow().iter().find(|(own, _)| own == name) {
            Some((_, coupling)) => Err(Error::input(format!(
                "{}.{name} is written by {coupling}, which would undo this",
                self.name
            ))
            .help("change the coupling's source with `map`")),
            None => self.input(name),
        }
    }

    /// Sets an input field from an array of its shape, or one that repeats to it.
    pub fn set_field(&self, name: &str, values: &Array) -> Result<()> {
        self.set_values(name, &values.numbers()?, values.shape(), &values.unit)
    }

    /// The same from bare values.
    pub fn set_values<T: Element>(
        &self,
        name: &str,
        values: &[T],
        shape: &[usize],
        unit: &Unit,
    ) -> Result<()> {
        let own = Unit::parse(&self.settable(name)?.unit)?;
        self.field(name)?
            .write(values, shape, unit, &own)
            .map_err(|error| error.within(format!("{}.{name}", self.name)))?;
        self.absorb(name)
    }

    /// Tells it that a field has been written.
    pub(crate) fn absorb(&self, name: &str) -> Result<()> {
        self.edited();
        if !self.written.borrow().contains(name) {
            self.written.borrow_mut().insert(name.to_owned());
        }
        self.engine.iter().filter(|_| !self.own.borrow().has(name)).try_for_each(|engine| engine.absorb(name))
    }

    /// Takes what [`Instance::setting`] gave.
    pub fn configure(&self, setting: &Value) -> Result<()> {
        self.catch_up()?;
        self.edited();
        self.engine.iter().try_for_each(|engine| engine.configure(setting))
    }

    pub fn command(
        &self,
        engine: &Instance,
        command: &Command,
        given: &[(String, Datum)],
        resolve: Resolver,
    ) -> Result<Datum> {
        self.catch_up()?;
        if !command.quick {
            self.feed()?;
        }
        self.edited();
        engine.command(command, given, resolve)
    }

    fn edited(&self) {
        self.edits.set(self.edits.get() + 1);
    }

    /// It rises with every change but a step.
    pub(crate) fn edits(&self) -> u64 {
        self.edits.get()
    }

    pub fn time(&self) -> Time {
        if self.stepping == Stepping::Static { self.clock.get() } else { self.time.get() }
    }

    /// Steps towards `until`, and says whether it got there or yielded first.
    pub(crate) fn advance(&self, until: Time) -> Result<bool> {
        let (Some(engine), true) =
            (&self.engine, self.stepping != Stepping::Static && self.time.get() < until)
        else {
            return Ok(true);
        };
        if matches!(self.stepping, Stepping::Fixed(step) if until.0 % step.0 != 0) {
            return Err(Error::input(format!(
                "{} is needed at {until}, which falls between its steps",
                self.name
            )));
        }
        let (from, born) = (self.time.get(), self.born.get());
        let reached = engine
            .advance(until - born)
            .map_err(|error| error.within(format!("between {from} and {until}")))?
            + born;
        if reached <= from || reached > until {
            return Err(Error::failed(format!(
                "{} was asked to step from {from} to {until}, and is at {reached}",
                self.name
            )));
        }
        self.time.set(reached);
        Ok(reached == until)
    }

    /// For a use that the schedule did not foresee.
    pub fn catch_up(&self) -> Result<()> {
        if self.time() < self.clock.get() {
            let _whole = monitor::Shield::raise();
            while !self.advance(self.clock.get())? {}
        }
        Ok(())
    }

    /// Whether passes over it belong on the GPU.
    pub(crate) fn suits_gpu(&self) -> bool {
        self.engine.as_ref().is_none_or(|engine| engine.manifest().gpu)
    }

    /// The bytes that it needs, as far as it can tell.
    pub fn memory(&self) -> Result<u64> {
        Ok(self.engine.as_ref().map_or(Ok(0), Instance::memory)? + self.own.borrow().bytes())
    }

    pub fn save(&self) -> Result<Value> {
        let engine = self.engine.as_ref();
        Ok(Value::map([
            ("name", self.name.clone().into_value()),
            ("engine", engine.map(|engine| engine.name().to_owned()).into_value()),
            ("born", self.born.get().into_value()),
            ("time", self.time().into_value()),
            ("supports", Value::encode(&self.contents()?.supports)?),
            ("settings", engine.map(Instance::settings).unwrap_or_default()),
            ("state", engine.map(Instance::save).transpose()?.unwrap_or_default()),
            ("own", self.own.borrow().save(&self.runtime)?),
        ]))
    }

    /// Makes its own time the simulation's, without a step.
    pub fn join_now(&self) {
        self.born.set(self.born.get() + self.clock.get() - self.time.replace(self.clock.get()));
    }

    /// Takes a saved state, with its parameters. One that `keeps_settings` uses those only to step up to
    /// the simulation's time.
    pub fn load(&self, mut saved: Value, keeps_settings: bool) -> Result<()> {
        let kind = saved.extract::<Option<String>>("engine")?;
        if kind.as_deref() != self.engine.as_ref().map(Instance::name) {
            return Err(Error::input(format!(
                "the saved `{}` is {}",
                self.name,
                kind.as_deref().unwrap_or("no engine")
            )));
        }
        self.check_load(&saved)?;
        self.born.set(saved.extract("born")?);
        self.time.set(saved.extract("time")?);
        self.sound_at.take();
        if let Some(engine) = &self.engine {
            // The state fits the saved settings, and the engine knows what a change of them outdates.
            let own = engine.settings();
            engine
                .configure(&saved.take("settings"))
                .or_else(|error| if keeps_settings { Ok(()) } else { Err(error) })?;
            let loaded = engine
                .load(&saved.take("state"))
                .and_then(|()| if keeps_settings { self.catch_up() } else { Ok(()) });
            keeps_settings.then(|| engine.configure(&own)).transpose().and(loaded)?;
        }
        self.load_own(saved.take("own")).map_err(|error| error.within(&self.name))?;
        let (before, now) = (saved.take("supports").decode::<Vec<(String, Support)>>()?, self.contents()?);
        let has_moved = |(name, support): &&(String, Support)| {
            let own = now.supports.iter().find(|(own, _)| own == name).and_then(|(_, own)| grid_of(own));
            own.zip(grid_of(support)).is_some_and(|(own, saved)| !consort_formats::same_nodes(own, saved))
        };
        for (name, _) in before.iter().filter(has_moved) {
            tracing::warn!(
                "the grid `{name}` of {} is not the one that was saved, and its values are taken element by element",
                self.name
            );
        }
        Ok(())
    }
}

pub(crate) fn grid_of(support: &Support) -> Option<&Grid> {
    if let Support::Grid(grid) = support { Some(grid) } else { None }
}

impl Elements {
    /// Those that a field lies on.
    pub fn of(member: &Rc<Member>, field: &str) -> Result<Self> {
        member.with_declaration(field, |field, _| Self {
            member: member.clone(),
            support: field.support.as_str().into(),
        })
    }

    pub fn with_support<T>(&self, borrower: impl FnOnce(&Support) -> T) -> Result<T> {
        let contents = self.member.contents()?;
        let names = contents.supports.iter().map(|(name, _)| name.as_str());
        let found = contents.supports.iter().find(|(name, _)| *name == *self.support);
        found
            .map(|(_, support)| borrower(support))
            .ok_or_else(|| Error::unknown("support", &self.support, names).within(&self.member.name))
    }

    pub fn support(&self) -> Result<Support> {
        self.with_support(Support::clone)
    }

    pub fn grid(&self) -> Result<Option<Grid>> {
        self.with_support(|support| grid_of(support).cloned())
    }

    pub(crate) fn domain(&self) -> Result<Domain> {
        // Only points come and go with the steps.
        if self.with_support(|support| matches!(support, Support::Points(_) | Support::Index { .. }))? {
            self.member.catch_up()?;
        }
        self.with_support(|support| match support {
            Support::Grid(grid) => Domain { counts: grid.counts, periodic: grid.periodic },
            other => Domain { counts: three_axes(&other.shape()), periodic: [false; 3] },
        })
    }

    /// That of this rank's share.
    pub(crate) fn own_domain(&self) -> Result<Domain> {
        let whole = self.domain()?;
        Ok(self
            .member
            .portion(&self.support)?
            .map_or(whole, |portion| Domain { counts: three_axes(&portion.own), ..whole }))
    }

    /// Whether an engine keeps them in an order of its own, which changes.
    pub fn is_reordered(&self) -> Result<bool> {
        let has_ids = |support: &Support| matches!(support, Support::Points(points) if points.ids.is_some());
        Ok(self.member.engine.is_some() && self.with_support(has_ids)?)
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.member, &other.member) && self.support == other.support
    }

    /// Whether each of these is at the same place as its twin among `other`.
    pub fn coincides_with(&self, other: &Self) -> Result<bool> {
        Ok(self.is(other)
            || self.grid()?.zip(other.grid()?).is_some_and(|(a, b)| consort_formats::same_nodes(&a, &b)))
    }
}

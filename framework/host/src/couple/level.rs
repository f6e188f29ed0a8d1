//! Levels, held through a period or interpolated across it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_expr::Binary;
use consort_sdk::{ElementType, Error, Result, Time, Value};

use super::{Coupling, Port};
use crate::Member;
use crate::pass::{Expression, Pass, Scratch, Source};
use crate::time::Activity;

pub(super) struct Level {
    coupling: Rc<Coupling>,
    /// The source at the period's start, and the time for which each blend with its end stands.
    pub start: Option<(Rc<Hold>, Time)>,
    /// A guess at the source at the period's end, which stands for it.
    pub guess: Option<Rc<Hold>>,
    share: Rc<Cell<f64>>,
    edition: Cell<u64>,
    pass: RefCell<Option<Pass>>,
    /// The source, if the target is to be just that field.
    twin: RefCell<Option<Port>>,
}

impl Level {
    pub fn new(coupling: &Rc<Coupling>) -> Self {
        let (start, guess, share, edition, pass, twin) = Default::default();
        Self { coupling: coupling.clone(), start, guess, share, edition, pass, twin }
    }

    fn twin_of(&self, mapped: &Expression) -> Result<Option<Port>> {
        let Some([Source::Field(member, name, _), ..]) = mapped.plain.as_deref() else { return Ok(None) };
        let is_twin = !mapped.is_filtered()
            && !Rc::ptr_eq(member, &self.coupling.target.0)
            && member.declaration(name)?.components == mapped.components;
        Ok(is_twin.then(|| (member.clone(), name.to_string())))
    }

    fn pass_on(&self) -> Result<()> {
        let (target, name) = &self.coupling.target;
        if let Some((source, own)) = &*self.twin.borrow() {
            let to = target.field(name)?;
            // The source is about to compute, which would cost a copy of the values that it replaces.
            target.runtime.store().forgo(to.buffer);
            if to.borrow_from(&source.field(own)?)? {
                return target.absorb(name);
            }
            target.runtime.store().usage.copied += to.bytes() as u64;
        }
        self.pass.borrow().iter().try_for_each(Pass::run)
    }

    fn source(&self) -> Result<Expression> {
        let mut source = (self.coupling.source)()?;
        if let Some(guess) = &self.guess {
            source = Expression::of_scratch(&guess.values, &source)?;
        }
        if let Some((start, _)) = &self.start {
            let (share, formula) = (self.share.clone(), &mut source.formula);
            let share = formula.live(move || Ok(share.get()))?;
            for (value, before) in source.values.iter_mut().zip(start.values.sources()) {
                let (before, graph) = (formula.load(&before, [0; 3])?, &mut formula.graph);
                let change = graph.binary(Binary::Subtract, *value, before);
                let part = graph.binary(Binary::Multiply, change, share);
                *value = graph.binary(Binary::Add, before, part);
            }
            source.plain = None;
        }
        Ok(source)
    }
}

impl Activity for Level {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, source) = (&self.coupling, self.source()?);
        let mut mapped = coupling.fitted(match coupling.field()?.extensive {
            true => coupling.route.amount(&source, &coupling.elements()?)?.0,
            false => coupling.route.level(&source, &coupling.elements()?)?,
        })?;
        self.edition.set(coupling.route.edition());
        for (target, &value) in coupling.target_sources()?.iter().zip(&mapped.values) {
            mapped.formula.store(target, value, mapped.when)?;
        }
        self.twin.replace(self.twin_of(&mapped)?);
        self.pass.replace(Some(mapped.formula.pass(coupling.label(), &[])));
        // The engine behind a guess must not step before its turn.
        Ok(if self.guess.is_some() {
            vec![coupling.target.0.clone()]
        } else {
            [mapped.formula.members(), source.formula.members()].concat()
        })
    }

    fn perform(&self, now: Time) -> Result<()> {
        if self.coupling.route.has_changed_since(self.edition.get()) {
            self.prepare()?;
        }
        // The value at the middle of a substep makes the coupling second order.
        if let Some(((_, substep), Time(period))) = self.start.as_ref().zip(self.coupling.period) {
            self.share.set((2 * (now.0 % period) + substep.0) as f64 / (2 * period) as f64);
        }
        self.coupling.timed(|| match &self.guess {
            Some(guess) => guess.member.without_stepping(|| self.pass_on()),
            None => self.pass_on(),
        })
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

/// Keeps a copy of the source, whose engine then runs on.
pub(crate) struct Hold {
    coupling: Rc<Coupling>,
    member: Rc<Member>,
    pub values: Rc<Scratch>,
    pass: RefCell<Option<Pass>>,
}

impl Hold {
    pub(super) fn new(coupling: &Rc<Coupling>, source: &Expression) -> Result<Rc<Self>> {
        if source.over().is_reordered()? {
            return Err(Error::input(
                "points that an engine reorders can be neither interpolated in time nor iterated on",
            )
            .help("with sim.split, put their engine first"));
        }
        let values =
            Scratch::on(source.over(), "a field's earlier values", ElementType::F64, source.values.len());
        Ok(Rc::new(Self {
            coupling: coupling.clone(),
            member: source.over().member.clone(),
            values,
            pass: RefCell::default(),
        }))
    }

    pub fn label(&self) -> &str {
        self.coupling.label()
    }
}

impl Activity for Hold {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let mut source = (self.coupling.source)()?;
        source.formula.store_all(&self.values.sources(), &source.values)?;
        self.pass.replace(Some(source.formula.pass(self.coupling.label(), &[])));
        Ok(source.formula.members())
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.coupling.timed(|| self.pass.borrow().iter().try_for_each(Pass::run))
    }

    fn save(&self) -> Result<Value> {
        self.values.save()
    }

    fn load(&self, saved: Value) -> Result<()> {
        self.values.load(saved)
    }

    fn memory(&self) -> u64 {
        self.values.bytes().unwrap_or(0) as u64
    }
}

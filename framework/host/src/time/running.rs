//! A field's running mean, minimum or maximum, kept where the field is.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_expr::Binary;
use consort_sdk::manifest::Field;
use consort_sdk::{ElementType, Error, Param, Result, Time, Value};

use super::Activity;
use crate::Member;
use crate::pass::{Expression, Pass, Recipe, Source};

const STATISTICS: [(&str, Option<Binary>); 3] =
    [("mean", None), ("min", Some(Binary::Min)), ("max", Some(Binary::Max))];

pub struct Running {
    source: Recipe,
    /// None for the mean.
    extreme: Option<Binary>,
    field: String,
    label: String,
    /// It starts afresh after each multiple of this.
    window: Option<Time>,
    samples: Rc<Cell<u64>>,
    pass: RefCell<Option<(Pass, Expression)>>,
}

impl Running {
    /// Gives the source's member the field `name`, which holds the statistic.
    pub fn new(
        statistic: &str,
        source: Recipe,
        name: &str,
        window: Option<Time>,
        label: &str,
    ) -> Result<Self> {
        let unknown = || Error::unknown("running statistic", statistic, STATISTICS.map(|(name, _)| name));
        let (_, extreme) = STATISTICS.into_iter().find(|&(own, _)| own == statistic).ok_or_else(unknown)?;
        let Expression { formula, unit, components, extensive, .. } = source()?;
        let field =
            Field::output(name, &formula.over.support, &unit.to_string(), &format!("A running {statistic}"));
        formula.over.member.add_field(Field { components, extensive, ..field }, ElementType::F64)?;
        formula.over.member.blank(name)?;
        Ok(Self {
            source,
            extreme,
            field: name.to_owned(),
            label: label.to_owned(),
            window,
            samples: Rc::default(),
            pass: RefCell::default(),
        })
    }
}

impl Activity for Running {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (source, samples) = ((self.source)()?, self.samples.clone());
        if source.is_filtered() {
            return Err(
                Error::input("a running statistic takes a whole field").help("select from its result")
            );
        }
        let mut formula = source.formula.clone();
        let member = formula.over.member.clone();
        let factor = crate::binding::factor(
            &source.unit,
            &consort_sdk::units::Unit::parse(&member.declaration(&self.field)?.unit)?,
            None,
        )?;
        let count = formula.live(move || Ok(samples.get() as f64))?;
        let is_first = formula.graph.with(Binary::Equal, count, 1.0);
        for (target, &value) in Source::of_field(&member, &self.field)?.iter().zip(&source.values) {
            let (old, graph) = (formula.load(target, [0; 3])?, &mut formula.graph);
            let value = graph.with(Binary::Multiply, value, factor);
            let new = self.extreme.map(|extreme| graph.binary(extreme, old, value)).unwrap_or_else(|| {
                let gap = graph.binary(Binary::Subtract, value, old);
                let share = graph.binary(Binary::Divide, gap, count);
                graph.binary(Binary::Add, old, share)
            });
            let new = graph.select(is_first, value, new);
            formula.store_all(std::slice::from_ref(target), &[new])?;
        }
        self.pass.replace(Some((formula.pass(&self.label, &[]), source)));
        Ok(formula.members())
    }

    fn perform(&self, now: Time) -> Result<()> {
        let pass = self.pass.borrow();
        let (pass, source) = pass.as_ref().expect("a task is prepared before it is done");
        self.samples.set(self.samples.get() + 1);
        source.over().member.runtime.timed("running statistics", || pass.run())?;
        if self.window.is_some_and(|window| now.0 % window.0 == 0) {
            self.samples.set(0);
        }
        Ok(())
    }

    fn save(&self) -> Result<Value> {
        Ok(self.samples.get().into_value())
    }

    fn load(&self, saved: Value) -> Result<()> {
        Option::<u64>::from_value(saved).map(|samples| self.samples.set(samples.unwrap_or(0)))
    }
}

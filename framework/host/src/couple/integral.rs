//! A rate's integral over a period, by the trapezoid rule. It is kept on the target's elements, since the source's may move.
//!
//! Each substep takes the rate at its start after the script's actions, and at its end before them. So a rate that they
//! set is integrated exactly.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_expr::Binary;
use consort_formats::Statistics;
use consort_sdk::sum::fixed_sum;
use consort_sdk::{ElementType, Error, Param, Result, Support, Time, Value};

use super::Coupling;
use crate::Member;
use crate::pass::{Expression, Pass, Scratch};
use crate::ranks::Team;
use crate::time::Activity;

pub(super) struct Integral {
    coupling: Rc<Coupling>,
    /// Half a substep over the period.
    weight: f64,
    pub sum: Rc<Scratch>,
    /// What has fallen outside the target.
    missed: Cell<f64>,
    /// The sum over all ranks, if it is partitioned. The ledger is read where they cannot be asked.
    shared: Cell<Option<f64>>,
    edition: Cell<u64>,
    prepared: RefCell<Option<(Pass, Option<Expression>)>>,
}

impl Integral {
    pub fn new(
        coupling: &Rc<Coupling>,
        source: &Expression,
        [substep, period]: [Time; 2],
    ) -> Result<Rc<Self>> {
        let to = coupling.elements()?;
        if !coupling.factor_from(&source.unit)?.1 {
            return Err(Error::input(format!(
                "only a rate can be integrated, and {} is an amount",
                coupling.source_name
            )));
        } else if !to.with_support(|support| matches!(support, Support::Grid(_) | Support::Mesh { .. }))? {
            return Err(Error::input("only a grid or a mesh can take an integral"));
        }
        let (sum, weight) = (
            Scratch::on(&to, "a rate's integral", ElementType::F64, 1),
            substep.0 as f64 / (2 * period.0) as f64,
        );
        Ok(Rc::new(Self {
            coupling: coupling.clone(),
            weight,
            sum,
            missed: Cell::new(0.0),
            shared: Cell::new(None),
            edition: Cell::new(0),
            prepared: RefCell::default(),
        }))
    }

    /// Gives what has missed the target.
    pub fn start_afresh(&self) -> Result<f64> {
        self.prepared.borrow().iter().try_for_each(|(pass, _)| pass.clear(&self.sum))?;
        self.shared.update(|own| own.map(|_| 0.0));
        Ok(self.missed.take())
    }

    pub fn pending(&self) -> Result<f64> {
        let own = || self.sum.storage.numbers().map(|all| fixed_sum(all.into_iter()));
        Ok(self.shared.get().map_or_else(own, Ok)? + self.missed.get())
    }

    fn share(&self) -> Result<()> {
        let to = self.coupling.elements()?;
        if to.is_partitioned() {
            self.shared.set(Some(to.member.runtime.ranks.fixed_sum(&self.sum.storage.numbers()?)?));
        }
        Ok(())
    }
}

impl Activity for Integral {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, sum) = (&self.coupling, self.sum.sources());
        let mut source = coupling.fitted((coupling.source)()?)?;
        (source.values[0], source.plain) =
            (source.formula.graph.with(Binary::Multiply, source.values[0], self.weight), None);
        let (Expression { mut formula, values, .. }, missed) =
            coupling.route.amount(&source, &coupling.elements()?)?;
        let before = formula.load(&sum[0], [0; 3])?;
        let after = formula.graph.binary(Binary::Add, before, values[0]);
        formula.store_all(&sum, &[after])?;
        self.edition.set(coupling.route.edition());
        self.prepared.replace(Some((formula.pass(coupling.label(), &[]), missed)));
        Ok(source.formula.members())
    }

    fn perform(&self, _: Time) -> Result<()> {
        if self.coupling.route.has_changed_since(self.edition.get()) {
            self.prepare()?;
        }
        let prepared = self.prepared.borrow();
        let (pass, missed) = prepared.as_ref().expect("a task is prepared before it is done");
        self.coupling.timed(|| {
            self.missed
                .set(self.missed.get() + missed.as_ref().map_or(Ok(0.0), |own| own.reduce(|all| all.sum()))?);
            pass.run().and_then(|()| self.share())
        })
    }

    fn save(&self) -> Result<Value> {
        Ok(Value::map([("sum", self.sum.save()?), ("missed", self.missed.get().into_value())]))
    }

    fn load(&self, mut saved: Value) -> Result<()> {
        self.missed.set(Option::from_value(saved.take("missed"))?.unwrap_or(0.0));
        self.sum.load(saved.take("sum")).and_then(|()| self.share())
    }

    fn memory(&self) -> u64 {
        self.sum.bytes().unwrap_or(0) as u64 / 2
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

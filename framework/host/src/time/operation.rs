//! Tasks that are one pass: a script's operation, and the check that engines' state is finite.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use consort_sdk::{Result, Time};

use super::{Activity, Simulation};
use crate::Member;
use crate::pass::{Formula, Pass};

/// Makes a formula with its stores afresh, with what its closures capture now.
pub type Plan = Rc<dyn Fn() -> Result<Formula>>;

pub struct Operation {
    label: String,
    plan: Plan,
    pass: RefCell<Option<(Pass, Rc<Member>)>>,
}

impl Operation {
    pub fn new(label: &str, plan: Plan) -> Self {
        Self { label: label.to_owned(), plan, pass: RefCell::default() }
    }
}

impl Activity for Operation {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let formula = (self.plan)()?;
        self.pass.replace(Some((formula.pass(&self.label, &[]), formula.over.member.clone())));
        Ok(formula.members())
    }

    fn perform(&self, _: Time) -> Result<()> {
        let pass = self.pass.borrow();
        let (pass, member) = pass.as_ref().expect("a task is prepared before it is done");
        member.runtime.timed("operations", || pass.run())
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

/// Checks every engine of a simulation.
pub struct Vigil {
    simulation: Weak<Simulation>,
    checks: RefCell<Vec<(Rc<Member>, Vec<Pass>)>>,
}

impl Vigil {
    pub fn new(simulation: &Rc<Simulation>) -> Self {
        Self { simulation: Rc::downgrade(simulation), checks: RefCell::default() }
    }
}

impl Activity for Vigil {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let members = self.simulation.upgrade().map(|simulation| simulation.members()).unwrap_or_default();
        self.checks.replace(
            members.iter().map(|member| Ok((member.clone(), member.checks()?))).collect::<Result<_>>()?,
        );
        Ok(members)
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.checks.borrow().iter().try_for_each(|(member, checks)| member.check(checks))
    }
}

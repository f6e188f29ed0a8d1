//! Who writes which input, and whether that has an order.

use std::cell::RefCell;
use std::rc::Rc;

use consort_sdk::{Error, Result, Stepping};

use super::inlet::Inlet;
use super::standing::Standing;
use super::{Account, Coupling};
use crate::Member;
use crate::mapping::Mapping;
use crate::pass::Expression;
use crate::time::Simulation;

#[derive(Default)]
pub(crate) struct Wiring {
    pub(super) couplings: RefCell<Vec<Rc<Coupling>>>,
    pub(super) links: RefCell<Vec<Link>>,
    pub(super) inlets: RefCell<Vec<Rc<Inlet>>>,
    pub(super) standing: RefCell<Vec<Rc<Standing>>>,
}

/// A coupling, in words.
#[derive(Clone)]
pub struct Link {
    /// Members' names.
    pub ends: [String; 2],
    pub source: String,
    pub target: String,
    pub unit: String,
    /// Its mapping, and when it acts.
    pub how: String,
}

impl Wiring {
    /// A value must pass all the way along a chain at one instant. Then doing a chain again changes nothing.
    pub(super) fn check_order(&self, new: &Rc<Coupling>) -> Result<()> {
        if new.feeds(new) {
            return Err(Error::input(format!("{} feeds itself", new.label())).help("use an operation"));
        }
        let is_held = |own: &&Rc<Coupling>| own.field().is_ok_and(|field| !field.requests);
        let reached = downstream(new, self.couplings.borrow().iter().filter(is_held).cloned().collect());
        if let Some(last) = reached[1..].iter().find(|own| own.feeds(new)) {
            return Err(Error::input(format!(
                "this closes a cycle with {}, so neither can come first",
                last.label()
            ))
            .help("to solve for both together, give sim.split their engines and `iterate`"));
        }
        reached.get(1).map_or(Ok(()), |earlier| {
            Err(Error::input(format!(
                "this changes the source of {}, which comes before it",
                earlier.label()
            ))
            .help("add couplings in the order in which values pass along them"))
        })
    }

    pub fn begin_run(&self) {
        self.standing.borrow().iter().for_each(|own| own.begin_run());
    }

    fn steppers(&self) -> Vec<Rc<Member>> {
        let all = self.standing.borrow();
        all.iter()
            .map(|own| &own.coupling.target.0)
            .filter(|own| own.stepping != Stepping::Static)
            .cloned()
            .collect()
    }

    /// During a run the scheduler alone feeds the engines that step, so that looking changes nothing.
    pub fn hold_steppers(&self, is_held: bool) {
        self.steppers().iter().for_each(|own| own.feeds.is_held.set(is_held));
    }

    /// They must hear of a change at once, where a static engine can wait until it is read.
    pub fn feed_steppers(&self, may_feed: impl Fn(&Rc<Member>) -> bool) -> Result<()> {
        self.steppers().iter().filter(|own| may_feed(own)).try_for_each(|own| own.feed_now())
    }

    /// Refuses values that pass from one of some members to another through one that is not among them.
    pub(super) fn check_relays(&self, new: Option<&Rc<Coupling>>, members: &[Rc<Member>]) -> Result<()> {
        let all: Vec<_> = self.couplings.borrow().iter().chain(new).cloned().collect();
        let is_one = |member: &Rc<Member>| members.iter().any(|own| Rc::ptr_eq(own, member));
        for first in
            all.iter().filter(|own| !is_one(&own.target.0) && own.target.0.stepping == Stepping::Static)
        {
            let Some(from) = (first.source)()?.formula.members().into_iter().find(is_one) else { continue };
            let relays =
                |own: &&Rc<Coupling>| own.target.0.stepping == Stepping::Static || is_one(&own.target.0);
            let reached = downstream(first, all.iter().filter(relays).cloned().collect());
            if let Some(last) =
                reached.iter().find(|own| is_one(&own.target.0) && !Rc::ptr_eq(&own.target.0, &from))
            {
                let (to, through) = (&last.target.0.name, &first.target.0.name);
                return Err(Error::input(format!(
                    "values pass from {} to {to} through {through}, which is not in their split",
                    from.name
                ))
                .help(format!("name {through} in the split too, between the two; or couple them directly")));
            }
        }
        Ok(())
    }
}

impl Coupling {
    fn feeds(&self, other: &Self) -> bool {
        (other.source)().is_ok_and(|own| own.formula.depends_on(&self.target.0, &self.target.1))
    }
}

/// A coupling, and then those of some others that its values reach.
fn downstream(first: &Rc<Coupling>, mut rest: Vec<Rc<Coupling>>) -> Vec<Rc<Coupling>> {
    let (mut reached, mut next) = (vec![first.clone()], 0);
    while let Some(own) = reached.get(next).cloned() {
        reached.extend(rest.extract_if(.., |other| own.feeds(other)));
        next += 1;
    }
    reached
}

impl Simulation {
    /// For each coupling of amounts: the totals of requests so far, or else those of the last transfer.
    pub fn ledger(&self) -> Result<Vec<Account>> {
        let writers: Vec<_> =
            self.wiring.inlets.borrow().iter().flat_map(|own| own.writers.borrow().clone()).collect();
        let of = |coupling| writers.iter().find(|own| Rc::ptr_eq(&own.coupling, coupling));
        self.wiring.couplings.borrow().iter().filter_map(of).map(|own| own.account()).collect()
    }

    pub fn links(&self) -> Vec<Link> {
        self.wiring.links.borrow().clone()
    }
}

impl Coupling {
    pub(super) fn link(&self, source: &Expression) -> Result<Link> {
        let field = self.field()?;
        let (mapping, member) =
            (self.route.choose(source, &self.elements()?, field.extensive)?, &source.over().member);
        let notes = [
            (self.is_whole()?, Mapping::Integer.name()),
            (self.route.gradient, "gradient"),
            (self.interpolates, "interpolated"),
            (self.integrates, "integrated"),
            (member.suits_gpu() != self.target.0.suits_gpu(), "copied through the CPU"),
        ];
        let when = self.period.map_or("on a change".to_owned(), |period| format!("every {period}"));
        let words =
            [mapping.name()].into_iter().chain(notes.into_iter().filter(|own| own.0).map(|own| own.1));
        Ok(Link {
            ends: [member.name.clone(), self.target.0.name.clone()],
            source: self.source_name.clone(),
            target: format!("{}.{}", self.target.0.name, self.target.1),
            unit: field.unit,
            how: words.chain([when.as_str()]).collect::<Vec<_>>().join(", "),
        })
    }
}

//! Who writes which input, and whether that has an order.

use std::cell::RefCell;
use std::rc::Rc;

use consort_sdk::{Error, Result, Stepping};

use super::inlet::Inlet;
use super::standing::Standing;
use super::{Account, Coupling};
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
        let feeds = |a: &Coupling, b: &Coupling| {
            (b.source)().map(|own| own.formula.depends_on(&a.target.0, &a.target.1))
        };
        if feeds(new, new)? {
            return Err(Error::input(format!("{} feeds itself", new.label())).help("use an operation"));
        }
        let mut rest: Vec<_> = self
            .couplings
            .borrow()
            .iter()
            .filter(|own| own.field().is_ok_and(|field| !field.requests))
            .cloned()
            .collect();
        let (mut reached, mut next) = (vec![new.clone()], 0);
        while let Some(own) = reached.get(next).cloned() {
            if next > 0 && feeds(&own, new)? {
                return Err(Error::input(format!(
                    "this closes a cycle with {}, so neither can come first",
                    own.label()
                ))
                .help("to solve for both together, give sim.split their engines and `iterate`"));
            }
            reached.extend(rest.extract_if(.., |other| feeds(&own, other).unwrap_or(false)));
            next += 1;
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

    /// An engine that steps must hear of a change at once, where a static one can wait until it is read.
    pub fn feed_steppers(&self, may_feed: impl Fn(&Rc<crate::Member>) -> bool) -> Result<()> {
        let all = self.standing.borrow();
        let targets = all.iter().map(|own| &own.coupling.target.0);
        targets.filter(|own| own.stepping != Stepping::Static && may_feed(own)).try_for_each(|own| own.feed())
    }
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

//! Amounts: gathered from all writers, granted by the engine, shared out and booked.
//!
//! Where an engine grants less than the net request, the withdrawals there are cut in proportion; where
//! it takes less than it is offered, the deposits are.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use consort_expr::{Binary::*, Node, Op};
use consort_formats::Statistics;
use consort_sdk::sum::FixedScale;
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Error, Param, Result, Time, Value};

use super::{Coupling, Mapping};
use crate::pass::{Formula, Pass, Reduction, Scratch, Source};
use crate::time::Activity;
use crate::{Elements, Member};

/// One writer's totals.
#[derive(Clone)]
pub struct Account {
    pub coupling: String,
    pub unit: Unit,
    pub requested: f64,
    pub granted: f64,
}

/// An extensive input, and all who write to it.
#[derive(Default)]
pub(super) struct Inlet {
    writers: RefCell<Vec<Rc<Writer>>>,
    /// For each element, the fixed-point sums of what is offered and of what is asked for.
    words: OnceCell<Rc<Scratch>>,
    /// What one in each of a sum's two words is worth.
    weights: Rc<Cell<[f64; 2]>>,
    collect: RefCell<Option<Pass>>,
}

pub(super) struct Writer {
    coupling: Rc<Coupling>,
    inlet: Weak<Inlet>,
    is_due: Cell<bool>,
    /// Requested and granted, each with what rounding has dropped from it.
    totals: Cell<[[f64; 2]; 2]>,
    passes: RefCell<Option<Passes>>,
}

struct Passes {
    /// Keeps each element's request and place, which the engine's answer might change.
    hold: Pass,
    requests: [Pass; 1],
    scatter: Pass,
    pairs: usize,
    grants: Option<[Pass; 1]>,
    tell: Option<Pass>,
}

impl Inlet {
    fn coupling(&self) -> Rc<Coupling> {
        self.writers.borrow()[0].coupling.clone()
    }

    pub fn couplings(&self) -> Vec<Rc<Coupling>> {
        self.writers.borrow().iter().map(|writer| writer.coupling.clone()).collect()
    }

    pub fn has_target_of(&self, other: &Coupling) -> bool {
        self.coupling().has_target_of(other)
    }

    pub fn drop_last_writer(&self) {
        self.writers.borrow_mut().pop();
    }

    pub fn accounts(&self) -> Result<Vec<Account>> {
        let field = self.coupling().field()?;
        let account = |writer: &Rc<Writer>| {
            let [requested, granted] = writer.totals.get().map(|[total, dropped]| total + dropped);
            Ok(Account {
                coupling: writer.coupling.name.clone(),
                unit: Unit::parse(&field.unit)?,
                requested,
                granted,
            })
        };
        self.writers.borrow().iter().filter(|_| field.requests).map(account).collect()
    }

    fn words(&self) -> Result<Rc<Scratch>> {
        let elements = self.coupling().elements()?;
        Ok(self
            .words
            .get_or_init(|| Scratch::on(&elements, "the sums of deposits", ElementType::I64, 4))
            .clone())
    }

    /// What is offered and what is asked for, at each element or at some other.
    fn sums(&self, formula: &mut Formula, weights: [Node; 2], element: Option<Node>) -> Result<[Node; 2]> {
        let mut words = Vec::new();
        for (number, source) in self.words()?.sources().iter().enumerate() {
            let word = match element {
                Some(element) => formula.gather(source, element)?,
                None => formula.load(source, [0; 3])?,
            };
            words.push(formula.graph.binary(Multiply, word, weights[number % 2]));
        }
        Ok([0, 2].map(|first| formula.graph.binary(Add, words[first], words[first + 1])))
    }

    fn weights(&self, formula: &mut Formula) -> Result<[Node; 2]> {
        let (high, low) = (self.weights.clone(), self.weights.clone());
        Ok([formula.live(move || Ok(high.get()[0]))?, formula.live(move || Ok(low.get()[1]))?])
    }

    fn gather(&self, writers: &[Rc<Writer>]) -> Result<()> {
        let all: Vec<_> = writers.iter().map(|writer| writer.passes.borrow()).collect();
        let all: Vec<_> =
            all.iter().map(|passes| passes.as_ref().expect("a task is prepared before it is done")).collect();
        let (mut bound, mut terms, mut requested) = (0f64, 0, Vec::new());
        for (writer, passes) in writers.iter().zip(&all) {
            passes.hold.run()?;
            let requests = Reduction::new(&passes.requests, false)?;
            writer.coupling.target.0.runtime.poll()?;
            if !requests.bound().is_finite() {
                return Err(Error::failed(format!(
                    "the source of {} is not finite",
                    writer.coupling.label()
                )));
            }
            (bound, terms) = (bound.max(requests.bound()), terms + passes.pairs * requests.count());
            requested.push(requests.sum()?);
        }
        let (scale, words) = (FixedScale::new(bound, terms), self.words()?);
        self.weights.set(scale.weights());
        all[0].scatter.clear(&words)?;
        all.iter().try_for_each(|passes| passes.scatter.scatter(passes.pairs, scale, &words))?;
        self.collect.borrow().iter().try_for_each(|pass| pass.run())?;
        for ((writer, passes), requested) in writers.iter().zip(&all).zip(requested) {
            let Some(grants) = &passes.grants else { continue };
            writer.book([requested, Reduction::new(grants, false)?.sum()?]);
        }
        all.iter().filter_map(|passes| passes.tell.as_ref()).try_for_each(|pass| pass.run())
    }
}

impl Activity for Inlet {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let coupling = self.coupling();
        let (mut formula, field) = (Formula::new(&coupling.elements()?), coupling.field()?);
        if !field.components.is_empty() {
            return Err(Error::input(format!(
                "`{}` has components, and only a single amount can be gathered",
                field.name
            )));
        }
        let weights = self.weights(&mut formula)?;
        let [offered, asked] = self.sums(&mut formula, weights, None)?;
        let net = formula.graph.binary(Add, offered, asked);
        formula.store_all(&coupling.target_sources()?, &[net])?;
        self.collect.replace(Some(formula.pass(&coupling.label(), &[])));
        // Writers of requests are tasks of their own.
        let writers = self.writers.borrow().clone();
        let members = writers
            .iter()
            .filter(|_| !field.requests)
            .map(|writer| writer.prepare())
            .collect::<Result<Vec<_>>>()?;
        Ok([members.concat(), formula.members()].concat())
    }

    fn perform(&self, _: Time) -> Result<()> {
        let (coupling, mut writers) = (self.coupling(), self.writers.borrow().clone());
        if coupling.field()?.requests {
            writers.retain(|writer| writer.is_due.take());
        }
        if writers.is_empty() {
            Ok(())
        } else {
            coupling.target.0.runtime.timed("couplings", || self.gather(&writers))
        }
    }

    fn memory(&self) -> u64 {
        self.words()
            .and_then(|words| words.bytes())
            .map_or(0, |bytes| (bytes / self.writers.borrow().len()) as u64)
    }
}

impl Writer {
    pub fn join(inlet: &Rc<Inlet>, coupling: &Rc<Coupling>) -> Rc<Self> {
        let (is_due, totals, passes) = Default::default();
        let writer =
            Rc::new(Self { coupling: coupling.clone(), inlet: Rc::downgrade(inlet), is_due, totals, passes });
        inlet.writers.borrow_mut().push(writer.clone());
        writer
    }

    /// Neumaier's compensated sum, so that a million periods lose no more than one.
    fn book(&self, amounts: [f64; 2]) {
        let totals = self.totals.get();
        self.totals.set([0, 1].map(|k| {
            let ([total, dropped], amount) = (totals[k], amounts[k]);
            let (large, small) = if total.abs() >= amount.abs() { (total, amount) } else { (amount, total) };
            [total + amount, dropped + (large - (total + amount) + small)]
        }));
    }

    /// What each of the source's elements was granted, given where its request went.
    fn grant(
        &self,
        inlet: &Inlet,
        formula: &mut Formula,
        request: Node,
        corners: &[(Node, Node)],
    ) -> Result<Node> {
        let (answer, weights, zero) =
            (self.coupling.target_sources()?.remove(0), inlet.weights(formula)?, formula.graph.constant(0.0));
        let (withdraws, mut cut) = (formula.graph.binary(Less, request, zero), zero);
        for &(element, weight) in corners {
            let (granted, [offered, asked]) =
                (formula.gather(&answer, element)?, inlet.sums(formula, weights, Some(element))?);
            let graph = &mut formula.graph;
            let net = graph.binary(Add, offered, asked);
            let (excess, own_side) =
                (graph.binary(Subtract, granted, net), graph.select(withdraws, asked, offered));
            // The change as a share of this side's sum is below zero only if this side is the one cut.
            let share = graph.binary(Divide, excess, own_side);
            let (is_cut, is_empty) = (graph.binary(Less, share, zero), graph.binary(Equal, own_side, zero));
            let share = graph.select(is_empty, zero, share);
            let part = graph.binary(Multiply, share, weight);
            let part = graph.select(is_cut, part, zero);
            cut = graph.binary(Add, cut, part);
        }
        let lost = formula.graph.binary(Multiply, request, cut);
        Ok(formula.graph.binary(Add, request, lost))
    }
}

impl Activity for Writer {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, source, label) = (&self.coupling, self.coupling.converted()?, self.coupling.label());
        let (inlet, over) =
            (self.inlet.upgrade().expect("an inlet outlives its writers' tasks"), source.over().clone());
        let (mut holding, is_deposit) =
            (source.formula.clone(), coupling.mapping_for(&source)? == Mapping::Deposit);
        let (mut kept, mut when) = (vec![source.values[0]], source.when);
        if is_deposit {
            when = coupling.weights(&mut holding, &coupling.elements()?, when)?.1;
            kept.extend(holding.position()?.0);
        }
        let zero = holding.graph.constant(0.0);
        kept[0] = holding.graph.select(when, kept[0], zero);
        let held = Scratch::on(&over, "a coupling's requests", ElementType::F64, kept.len()).sources();
        holding.store_all(&held, &kept)?;

        let mut formula = Formula::new(&over);
        let held = held.iter().map(|source| formula.load(source, [0; 3])).collect::<Result<Vec<_>>>()?;
        let (request, always) = (held[0], formula.graph.flag(true));
        let corners = match held[1..] {
            [x, y, z] => {
                formula
                    .stencil(&coupling.elements()?, [x, y, z], &holding.position()?.1, coupling.linear)?
                    .corners
            }
            _ => vec![(formula.graph.add(Op::Element), always)],
        };
        let pairs: Vec<_> = corners
            .iter()
            .flat_map(|&(element, weight)| [element, formula.graph.binary(Multiply, request, weight)])
            .collect();
        let (requests, scatter) = ([formula.pass(&label, &[request, always])], formula.pass(&label, &pairs));
        let grant = coupling
            .field()?
            .requests
            .then(|| self.grant(&inlet, &mut formula, request, &corners))
            .transpose()?;
        let (grants, mut tell) = (grant.map(|grant| [formula.pass(&label, &[grant, always])]), None);
        if let Some(((member, name), grant)) = coupling.granted.as_ref().zip(grant) {
            let field = member.input(name)?;
            if !Elements::of(member, name)?.coincides_with(&over)? || !field.components.is_empty() {
                return Err(Error::input(format!(
                    "`{name}` must have one value for each element of the source"
                ))
                .parameter("granted"));
            }
            let told = formula.graph.with(
                Multiply,
                grant,
                crate::binding::factor(&source.unit, &Unit::parse(&field.unit)?, None)
                    .map_err(|error| error.within("`granted`"))?,
            );
            formula.store_all(&Source::of_field(member, name)?, &[told])?;
            tell = Some(formula.pass(&label, &[]));
        }
        let members = [holding.members(), formula.members(), vec![coupling.target.0.clone()]].concat();
        self.passes.replace(Some(Passes {
            hold: holding.pass(&label, &[]),
            requests,
            scatter,
            pairs: corners.len(),
            grants,
            tell,
        }));
        Ok(members)
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.is_due.set(true);
        Ok(())
    }

    fn save(&self) -> Result<Value> {
        Ok(Value::map([
            ("is_due", Value::Bool(self.is_due.get())),
            ("totals", self.totals.get().into_value()),
        ]))
    }

    fn load(&self, mut saved: Value) -> Result<()> {
        self.is_due.set(saved.take("is_due") == Value::Bool(true));
        Option::from_value(saved.take("totals")).map(|totals| self.totals.set(totals.unwrap_or_default()))
    }
}

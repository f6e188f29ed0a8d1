//! Amounts: gathered from all writers, granted by the engine, shared out and booked.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use consort_expr::Binary;
use consort_formats::{Quantity, Statistics};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Time, Value};

use super::Coupling;
use super::grant::Grant;
use super::integral::Integral;
use super::ledger::{Account, Book};
use super::queue::Queues;
use crate::Member;
use crate::mapping::{Parcels, Sums};
use crate::pass::{Expression, Formula, Pass};
use crate::time::Activity;

/// An extensive input, and all who write to it.
pub(super) struct Inlet {
    /// The first of those.
    pub coupling: Rc<Coupling>,
    pub writers: RefCell<Vec<Rc<Writer>>>,
    pub sums: Sums,
    pub queues: Queues,
    /// The passes that write the input, and that read what it then holds.
    passes: RefCell<Option<[Pass; 2]>>,
}

type Prepared = Rc<(Parcels, Option<Grant>)>;

pub(super) struct Writer {
    pub coupling: Rc<Coupling>,
    inlet: Weak<Inlet>,
    integral: Option<Rc<Integral>>,
    is_due: Cell<bool>,
    book: Book,
    edition: Cell<u64>,
    prepared: RefCell<Option<Prepared>>,
}

impl Inlet {
    pub fn new(coupling: &Rc<Coupling>) -> Result<Rc<Self>> {
        let (elements, (writers, passes)) = (coupling.elements()?, Default::default());
        Ok(Rc::new(Self {
            coupling: coupling.clone(),
            writers,
            sums: Sums::on(&elements),
            queues: Queues::on(&elements),
            passes,
        }))
    }

    pub fn join(self: &Rc<Self>, coupling: &Rc<Coupling>, integral: Option<Rc<Integral>>) -> Rc<Writer> {
        let (is_due, book, edition, prepared) = Default::default();
        let writer = Rc::new(Writer {
            coupling: coupling.clone(),
            inlet: Rc::downgrade(self),
            integral,
            is_due,
            book,
            edition,
            prepared,
        });
        self.writers.borrow_mut().push(writer.clone());
        writer
    }

    fn gather(&self, writers: &[Rc<Writer>]) -> Result<()> {
        let all = writers.iter().map(|writer| writer.ready()).collect::<Result<Vec<_>>>()?;
        let sizes = self.sums.gather(&all.iter().map(|own| &own.0).collect::<Vec<_>>())?;
        // What misses is found before the engine's answer can change the source.
        let missed =
            |own: &Rc<(Parcels, _)>| own.0.missed.as_ref().map_or(Ok(0.0), |own| own.reduce(|all| all.sum()));
        let (missed, passes) = (all.iter().map(missed).collect::<Result<Vec<_>>>()?, self.passes.borrow());
        let [collect, answer] = passes.as_ref().expect("a task is prepared before it is done");
        collect.run()?;
        let mut unexplained =
            -answer.total(sizes.iter().map(|&(bound, count)| 2.0 * bound * count as f64).sum())?;
        self.queues.begin();
        let mut entries = Vec::new();
        for ((own, (bound, _)), missed) in all.iter().zip(sizes).zip(missed) {
            let sent = own.0.total(bound)?;
            let granted = own.1.as_ref().map_or(Ok(sent), |grant| grant.share_out(&self.queues, bound))?;
            unexplained += granted;
            entries.push([sent + missed, granted, bound]);
        }
        all.iter().filter_map(|own| own.1.as_ref()).try_for_each(Grant::tell)?;
        // A difference between the engine's answer and the shares of it is the first writer's.
        let unexplained = std::iter::once(unexplained).chain(std::iter::repeat(0.0));
        writers
            .iter()
            .zip(entries)
            .zip(unexplained)
            .try_for_each(|((writer, entry), rest)| writer.enter(entry, rest))
    }
}

impl Activity for Inlet {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, mut formula) = (&self.coupling, Formula::new(&self.coupling.elements()?));
        let ([offered, asked], field) = (self.sums.at(&mut formula, None)?, coupling.field()?);
        if !field.components.is_empty() {
            return Err(Error::input(format!(
                "`{}` has components, and only a single amount can be gathered",
                field.name
            )));
        }
        let net = formula.graph.binary(Binary::Add, offered, asked);
        formula.store_all(&coupling.target_sources()?, &[net])?;
        let answer = Expression::of_field(&coupling.target.0, &coupling.target.1)?.terms().remove(0);
        self.passes.replace(Some([formula.pass(coupling.label(), &[]), answer]));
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
        let mut writers = self.writers.borrow().clone();
        if self.coupling.field()?.requests {
            writers.retain(|writer| writer.is_due.take());
        }
        if writers.is_empty() { Ok(()) } else { self.coupling.timed(|| self.gather(&writers)) }
    }

    /// Writers that are no tasks have their books kept here.
    fn save(&self) -> Result<Value> {
        Ok(Value::List(self.writers.borrow().iter().map(|writer| writer.book.save()).collect()))
    }

    fn load(&self, saved: Value) -> Result<()> {
        let mut books = if let Value::List(books) = saved { books } else { Vec::new() }.into_iter();
        let has_tasks = self.coupling.field()?.requests;
        self.writers
            .borrow()
            .iter()
            .filter(|_| !has_tasks)
            .try_for_each(|own| own.book.load(books.next().unwrap_or_default()))
    }

    fn memory(&self) -> u64 {
        self.sums.words.bytes().map_or(0, |bytes| (bytes / self.writers.borrow().len()) as u64)
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

impl Writer {
    pub fn account(&self) -> Result<Account> {
        let pending = self.integral.as_ref().map_or(Ok(0.0), |own| own.pending())?;
        Ok(self.book.account(self.coupling.name(), Unit::parse(&self.coupling.field()?.unit)?, pending))
    }

    fn ready(&self) -> Result<Prepared> {
        if self.prepared.borrow().is_none() || self.coupling.route.has_changed_since(self.edition.get()) {
            self.prepare()?;
        }
        Ok(self.prepared.borrow().clone().expect("it was just prepared"))
    }

    /// Books a transfer, whose largest part had the size `bound`.
    fn enter(&self, [mut requested, granted, bound]: [f64; 3], unexplained: f64) -> Result<()> {
        let (coupling, field) = (&self.coupling, self.coupling.field()?);
        requested += self.integral.as_ref().map_or(Ok(0.0), |own| own.start_afresh())?;
        let is_told = coupling.granted.is_some() || coupling.debit.is_some();
        let leaked = unexplained + if is_told { 0.0 } else { requested - granted };
        if !field.requests {
            self.book.clear();
        }
        self.book.add([requested, granted, leaked]);
        match coupling.max_leak {
            Some(share) if leaked.abs() > share * requested.abs().max(bound) => {
                let unit = Unit::parse(&field.unit)?;
                let [leaked, requested] =
                    [leaked, requested].map(|value| format!("{:.6}", Quantity { value, unit: unit.clone() }));
                let help = match is_told {
                    true => "the target's answer does not match what it was asked",
                    false => {
                        "an amount outside the target, or one that it refuses, is lost; `debit` leaves it with the source"
                    }
                };
                Err(Error::failed(format!(
                    "{leaked} leaked of the {requested} from {}",
                    coupling.source_name
                ))
                .help(help))
            }
            _ => Ok(()),
        }
    }
}

impl Activity for Writer {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, to, is_whole) = (&self.coupling, self.coupling.elements()?, self.coupling.is_whole()?);
        let (inlet, source) = (
            self.inlet.upgrade().expect("an inlet outlives its writers' tasks"),
            coupling.fitted((coupling.source)()?)?,
        );
        let parcels = match &self.integral {
            Some(integral) => coupling.route.parcels_in_place(
                &Expression::of_scratch(&integral.sum, &source)?,
                &to,
                is_whole,
            )?,
            None => coupling.route.parcels(&source, &to, is_whole)?,
        };
        let grant = coupling.field()?.requests.then(|| Grant::new(coupling, &inlet, &parcels)).transpose()?;
        let told = coupling.granted.iter().chain(&coupling.debit).map(|own| own.0.clone());
        self.edition.set(coupling.route.edition());
        self.prepared.replace(Some(Rc::new((parcels, grant))));
        Ok(source.formula.members().into_iter().chain(told).chain([to.member]).collect())
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.is_due.set(true);
        Ok(())
    }

    fn save(&self) -> Result<Value> {
        Ok(Value::map([("is_due", Value::Bool(self.is_due.get())), ("totals", self.book.save())]))
    }

    fn load(&self, mut saved: Value) -> Result<()> {
        self.is_due.set(saved.take("is_due") == Value::Bool(true));
        self.book.load(saved.take("totals"))
    }

    fn can_repeat(&self) -> bool {
        true
    }
}

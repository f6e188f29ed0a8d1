//! An engine or a script's own set of fields, or those of its elements that pass some filters.

use std::rc::{Rc, Weak};

use consort_expr::Binary;
use consort_formats::{Array, Data, Datum, Table};
use consort_host::pass::{Expression, Formula};
use consort_host::{Elements, Member};
use consort_sdk::manifest::Values;
use consort_sdk::{Error, Points, Result, Support};
use rhai::Dynamic;

use crate::bindings::Call;
use crate::closure::{Closure, Hold};
use crate::convert::to_dynamic;
use crate::fields::{Derivation, FieldHandle};
use crate::lower::{GEOMETRY, Lowering, Term};
use crate::regions::Region;
use crate::session::Session;
use crate::time::Sim;

#[derive(Clone)]
pub struct Selection {
    pub session: Rc<Session>,
    pub member: Rc<Member>,
    pub simulation: Weak<Sim>,
    /// None leaves it to the fields that are used.
    pub support: Option<Rc<str>>,
    pub filters: Vec<Filter>,
}

#[derive(Clone)]
pub enum Filter {
    /// It gives true or false.
    Test(Rc<Derivation>),
    Within(Region),
}

impl Selection {
    pub fn whole(
        session: &Rc<Session>,
        simulation: &Rc<Sim>,
        member: Rc<Member>,
        support: Option<&str>,
    ) -> Self {
        session.checkpoints.members.borrow_mut().push(Rc::downgrade(&member));
        let (session, simulation) = (session.clone(), Rc::downgrade(simulation));
        Self { session, member, simulation, support: support.map(Into::into), filters: Vec::new() }
    }

    #[must_use]
    pub fn filtered(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    pub fn field(&self, derivation: Derivation) -> FieldHandle {
        FieldHandle { of: self.clone(), derivation: Rc::new(derivation) }
    }

    pub fn named(&self, name: &str) -> FieldHandle {
        self.field(Derivation::Field(name.into()))
    }

    /// A closure that is to be compiled for the receiver's elements.
    pub fn closure(call: &Call, arguments: &[&mut Dynamic], index: usize) -> Result<Rc<Closure>> {
        Closure::new(call, arguments[index], Hold::AllWeakly, 2).map(Closure::salted)
    }

    fn tests(&self) -> impl Iterator<Item = &Derivation> {
        self.filters
            .iter()
            .filter_map(|filter| if let Filter::Test(test) = filter { Some(&**test) } else { None })
    }

    pub fn members(&self) -> Vec<Rc<Member>> {
        std::iter::once(self.member.clone()).chain(self.tests().flat_map(Derivation::members)).collect()
    }

    /// Of several supports it takes the one that was named, or else that of the first field that is used.
    pub fn elements(&self, used: Option<&Derivation>) -> Result<Elements> {
        let (member, contents) = (self.member.clone(), self.member.contents()?);
        let names = || used.into_iter().chain(self.tests()).flat_map(Derivation::names);
        let support = match (used.and_then(Derivation::root), &self.support, &contents.supports[..]) {
            (Some(name), ..) => return Elements::of(&member, name),
            (_, Some(support), _) => Some(support.clone()),
            (.., [(only, _)]) => Some(only.as_str().into()),
            _ => {
                // Any element has a position, so that says least.
                let (vague, telling): (Vec<_>, Vec<_>) =
                    names().partition(|name| GEOMETRY.contains(&name.as_str()));
                let field = |name: &String| contents.fields.iter().find(|field| field.name == *name);
                let found = telling.iter().chain(&vague).find_map(field).map(|field| &field.support);
                found.or(contents.usual.as_ref()).map(|support| support.as_str().into())
            }
        };
        let supports =
            contents.supports.iter().map(|(name, _)| format!("\"{name}\"")).collect::<Vec<_>>().join(", ");
        let unclear = || {
            Error::input(format!("{} has several supports, and nothing here says which", member.name))
                .help(format!("write .on(support) first, with one of {supports}"))
        };
        Ok(Elements { support: support.ok_or_else(unclear)?, member })
    }

    /// Starts a formula in which only the selected elements are active.
    pub fn lowering(&self, elements: &Elements, may_write: bool) -> Result<Lowering> {
        let mut lowering = Lowering::new(&self.session, &self.simulation, elements, may_write);
        for filter in &self.filters {
            let passes = match filter {
                Filter::Test(test) => {
                    test.lower(&mut lowering, elements, [0; 3], |lowering, result| lowering.flag(&result))?
                }
                Filter::Within(region) => lowering
                    .place(&lowering.element())
                    .and_then(|(place, unit)| region.lower(&mut lowering, place, &unit))?,
            };
            // What follows is compiled even if no element can get to it.
            let passes = if lowering.formula.graph.value(passes) == Some(0.0) {
                lowering.formula.live(|| Ok(0.0))?
            } else {
                passes
            };
            lowering.active = lowering.formula.graph.binary(Binary::And, lowering.active, passes);
        }
        Ok(lowering)
    }

    /// One for each selected element.
    pub fn ones(&self) -> Result<Expression> {
        self.lowering(&self.elements(None)?, false)?.into_expression(&Term::literal(1i64))
    }

    /// Stops a check at a formula that needs an engine to compute.
    pub fn may_use(&self, formula: &Formula) -> Result<()> {
        formula.first_output().map_or(Ok(()), |name| self.session.may_compute(|| name))
    }

    /// Makes a formula's stores now.
    pub fn perform(&self, formula: &Formula, label: &str) -> Result<()> {
        self.may_use(formula)?;
        let runtime = &self.session.runtime;
        runtime.timed("operations", || formula.pass(label, &[]).run())?;
        // Inside a run the scheduler listens for refused stores, and the device need not wait.
        if self.session.running.borrow().is_empty() { runtime.settle() } else { Ok(()) }
    }

    /// Sets a field of the selected elements from a value, an array, a field or a closure.
    pub fn assign(&self, name: &str, value: &Assigned, label: &str) -> Result<()> {
        let (member, elements) = (&self.member, Elements::of(&self.member, name)?);
        member.settable(name)?;
        let mut lowering = self.lowering(&elements, true)?;
        let term = match value {
            Assigned::Closure(closure) => {
                lowering.apply_for(closure, lowering.element(), Lowering::values)?
            }
            Assigned::Field(field)
                if field.of.filters.is_empty() && lowering.check_aligned(&field.elements()?).is_ok() =>
            {
                field.lower_at(&mut lowering, [0; 3])?
            }
            Assigned::Field(field) => {
                return self.assign(name, &Assigned::Datum(Datum::Array(field.array()?)), label);
            }
            Assigned::Datum(word @ Datum::Text(_)) if !member.declaration(name)?.labels.is_empty() => {
                Term::literal(to_dynamic(word.clone()))
            }
            Assigned::Datum(datum) => {
                let (array, width) = (datum.array()?, member.declaration(name)?.components.len());
                let is_real = member.declaration(name)?.values == Values::Real
                    && !matches!(array.data(), Data::Bool(_));
                let is_quicker_there = is_real && self.session.runtime.has_gpu();
                let is_one = array.shape() == [1] || array.shape() == [width];
                match (is_one, self.filters.is_empty()) {
                    (true, _)
                        if !array.is_text()
                            && array.numbers()?.iter().all(|value| value.is_finite())
                            && (!self.filters.is_empty() || is_quicker_there) =>
                    {
                        Term::known(
                            to_dynamic(if array.size() == 1 { array.value(0) } else { Datum::Array(array) }),
                            false,
                        )
                    }
                    (true, true) => return member.set_field(name, &array),
                    _ if elements.is_reordered()? => {
                        let kept = self.spread(&elements, array)?;
                        if self.filters.is_empty() {
                            return member.set_field(name, &kept);
                        }
                        lowering.as_kept(&kept, 1)?
                    }
                    (_, true) => return member.set_field(name, &array),
                    _ => lowering.array_at(&self.spread(&elements, array)?, [0; 3])?,
                }
            }
        };
        lowering.write(member, name, &term)?;
        self.perform(&lowering.into_operation()?, label)
    }

    /// An array for every element, from one that has a row for each of those that are selected.
    fn spread(&self, elements: &Elements, values: Array) -> Result<Array> {
        let shape = elements.support()?.shape();
        let is_for_all = values.shape().starts_with(&shape);
        if is_for_all && !elements.is_reordered()? {
            return Ok(values);
        }
        let chosen =
            Self { filters: if is_for_all { Vec::new() } else { self.filters.clone() }, ..self.clone() };
        let ones = chosen.lowering(elements, false)?.into_expression(&Term::literal(1i64))?;
        let rows = self.may_use(&ones.formula).and_then(|()| ones.rows())?;
        let rows = rows.unwrap_or_else(|| (0..shape.iter().product()).collect());
        if rows.len() != values.rows() {
            return Err(Error::input(format!(
                "{} elements are selected, and there are {} values",
                rows.len(),
                values.rows()
            )));
        }
        let (mut picks, all) = (vec![0; shape.iter().product()], [&shape[..], &values.shape()[1..]].concat());
        rows.iter().enumerate().for_each(|(pick, &row)| picks[row] = pick);
        let nothing =
            || Array::new(Data::F64(vec![0.0; all.iter().product()]), &all).with_unit(values.unit.clone());
        if rows.is_empty() { Ok(nothing()) } else { values.take(&picks).reshape(&all) }
    }

    /// A row for each selected element: its id and position, if it has them, and the named fields or the usual ones.
    pub fn table(&self, names: Option<&[String]>) -> Result<Table> {
        let (ones, mut table) = (self.ones()?, Table::default());
        self.may_use(&ones.formula)?;
        let (support, contents) = (ones.over().support()?, self.member.contents()?);
        let all = || (0..support.shape().iter().product()).collect::<Vec<_>>();
        let rows = ones.rows()?.unwrap_or_else(all);
        let column = |expression: &Expression| expression.array_of(Some(&rows), 1.0, expression.unit.clone());
        let own_names = match &support {
            Support::Points(Points { positions, ids, .. }) => vec![Some(positions.clone()), ids.clone()],
            Support::Mesh { corners, .. } => vec![Some(corners.clone())],
            _ => Vec::new(),
        };
        table.set("id", column(&ones.ids()?)?)?;
        if !matches!(support, Support::Index { .. }) {
            let positions = column(&ones.positions()?)?;
            crate::arrays::AXES
                .iter()
                .enumerate()
                .try_for_each(|(k, axis)| table.set(axis, positions.component(k)))?;
        }
        let here: Vec<_> =
            contents.fields.iter().filter(|field| *field.support == *ones.over().support).collect();
        let named = |name: &String| {
            let unknown = || Error::unknown("field", name, here.iter().map(|field| field.name.as_str()));
            here.iter().copied().find(|field| field.name == *name).ok_or_else(unknown)
        };
        let usual =
            here.iter().copied().filter(|field| !field.action && !contents.unlisted.contains(&field.name));
        let fields: Vec<_> = names
            .map_or_else(|| Ok(usual.collect()), |names| names.iter().map(named).collect::<Result<_>>())?;
        for field in fields.into_iter().filter(|field| !own_names.contains(&Some(field.name.clone()))) {
            let expression = Expression::of_field(&self.member, &field.name)?;
            let values = self.may_use(&expression.formula).and_then(|()| column(&expression))?;
            if !field.labels.is_empty() {
                let labels = consort_host::given::labelled(
                    &field.labels,
                    values.numbers()?.iter().map(|&own| own as usize),
                )?;
                table.set(&field.name, labels)?;
            } else if field.components.is_empty() {
                table.set(&field.name, values)?;
            } else {
                field.components.iter().enumerate().try_for_each(|(k, part)| {
                    table.set(&format!("{}_{part}", field.name), values.component(k))
                })?;
            }
        }
        Ok(table)
    }
}

/// What a field can be set from.
pub enum Assigned {
    Datum(Datum),
    Field(FieldHandle),
    Closure(Rc<Closure>),
}

impl Assigned {
    pub fn new(call: &Call, arguments: &[&mut Dynamic], index: usize) -> Result<Self> {
        Ok(match arguments[index].read_lock::<FieldHandle>() {
            Some(field) => Self::Field(field.clone()),
            None if arguments[index].is_fnptr() => Self::Closure(Selection::closure(call, arguments, index)?),
            None if arguments[index].is::<crate::time::Series>() => {
                return Err(Error::input("a series can drive a parameter, and this is a field").help(
                    "write sim.every(period, engine.each(|element, now| element.name = series.at(now)))",
                ));
            }
            None => Self::Datum(crate::convert::to_datum(arguments[index])?),
        })
    }
}

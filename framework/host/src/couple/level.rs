//! Aliases and samples, held through a period or interpolated across it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_abi::access;
use consort_expr::{Binary, Unary};
use consort_sdk::manifest::Values;
use consort_sdk::{Array, ElementType, Error, Result, Time, Value};

use super::{Coupling, Mapping};
use crate::pass::{Expression, Formula, Pass, Scratch, Source};
use crate::time::Activity;
use crate::{Elements, Member};

pub(super) struct Level {
    coupling: Rc<Coupling>,
    /// The source at the period's start, and the time for which each blend with its end stands.
    blend: Option<(Rc<Hold>, Time)>,
    share: Rc<Cell<f64>>,
    passes: RefCell<Vec<Pass>>,
}

impl Level {
    pub fn new(coupling: &Rc<Coupling>, blend: Option<(Rc<Hold>, Time)>) -> Self {
        Self { coupling: coupling.clone(), blend, share: Rc::default(), passes: RefCell::default() }
    }
}

impl Activity for Level {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (coupling, source) = (&self.coupling, self.coupling.converted()?);
        let held = self.blend.as_ref().map(|(hold, _)| hold.values.sources()).unwrap_or_default();
        let (staging, mut formula, mut values, before, when) = if coupling.mapping_for(&source)?
            == Mapping::Alias
        {
            let mut formula = source.formula.clone();
            let before = held.iter().map(|held| formula.load(held, [0; 3])).collect::<Result<Vec<_>>>()?;
            (None, formula, source.values.clone(), before, source.when)
        } else if source.is_filtered() {
            return Err(Error::input("only a whole field can be sampled"));
        } else {
            let ((staging, sources), mut formula) = (source.staged()?, Formula::new(&coupling.elements()?));
            let always = formula.graph.flag(true);
            let (stencil, when) = coupling.weights(&mut formula, source.over(), always)?;
            let mut sampled = |sources: &[Source]| {
                sources.iter().map(|own| formula.interpolate(own, &stencil)).collect::<Result<Vec<_>>>()
            };
            let (values, before) = (sampled(&sources)?, sampled(&held)?);
            (staging, formula, values, before, when)
        };
        for (value, before) in values.iter_mut().zip(before) {
            let share = self.share.clone();
            let (share, graph) = (formula.live(move || Ok(share.get()))?, &mut formula.graph);
            let change = graph.binary(Binary::Subtract, *value, before);
            let part = graph.binary(Binary::Multiply, change, share);
            *value = graph.binary(Binary::Add, before, part);
        }
        coupling
            .target_sources()?
            .iter()
            .zip(values)
            .try_for_each(|(target, value)| formula.store(target, value, when))?;
        let members = [formula.members(), source.formula.members()].concat();
        self.passes.replace(staging.into_iter().chain([formula.pass(&coupling.label(), &[])]).collect());
        Ok(members)
    }

    fn perform(&self, now: Time) -> Result<()> {
        // The value at the middle of a substep makes the coupling second order.
        let period = self.coupling.period.0;
        self.blend.iter().for_each(|(_, substep)| {
            self.share.set((2 * (now.0 % period) + substep.0) as f64 / (2 * period) as f64)
        });

        self.coupling
            .target
            .0
            .runtime
            .timed("couplings", || self.passes.borrow().iter().try_for_each(Pass::run))
    }
}

/// Keeps the source as it is at a period's start, since its engine then runs ahead to the end.
pub(super) struct Hold {
    coupling: Rc<Coupling>,
    values: Rc<Scratch>,
    pass: RefCell<Option<Pass>>,
}

impl Hold {
    pub fn new(coupling: &Rc<Coupling>, elements: &Elements, components: usize) -> Self {
        let values = Scratch::on(elements, "a field's earlier values", ElementType::F64, components.max(1));
        Self { coupling: coupling.clone(), values, pass: RefCell::default() }
    }
}

impl Activity for Hold {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let source = self.coupling.converted()?;
        let mut formula = source.formula.clone();
        formula.store_all(&self.values.sources(), &source.values)?;
        self.pass.replace(Some(formula.pass(&self.coupling.label(), &[])));
        Ok(formula.members())
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.coupling
            .target
            .0
            .runtime
            .timed("couplings", || self.pass.borrow().iter().try_for_each(Pass::run))
    }

    fn save(&self) -> Result<Value> {
        let Some(buffer) = self.values.storage.buffer() else { return Ok(Value::Null) };
        let mut store = self.coupling.target.0.runtime.store();
        let bytes = store.on_host(buffer, access::READ)?;
        Ok(Array::from_bytes(ElementType::F64, &[bytes.len() / 8], bytes)
            .map(Value::Array)
            .unwrap_or_default())
    }

    fn load(&self, saved: Value) -> Result<()> {
        let Value::Array(values) = saved else { return Ok(()) };
        let buffer = self.values.storage.sized(values.bytes().len())?;
        self.coupling
            .target
            .0
            .runtime
            .store()
            .on_host(buffer, access::OVERWRITE)
            .map(|bytes| bytes.copy_from_slice(values.bytes()))
    }

    fn memory(&self) -> u64 {
        self.values.bytes().unwrap_or(0) as u64
    }
}

/// A grid's values at some points, which must be inside it, and the pass that must run first, if any.
pub fn sample_at(source: &Expression, points: &Elements) -> Result<(Option<Pass>, Expression)> {
    if source.is_filtered() {
        return Err(Error::input("only a whole field can be sampled"));
    }
    let ((staging, sources), mut formula) = (source.staged()?, Formula::new(points));
    let (position, unit) = formula.position()?;
    let stencil = formula.stencil(source.over(), position, &unit, true)?;
    let (when, outside) = (formula.graph.flag(true), formula.graph.unary(Unary::Not, stencil.inside));
    let strays =
        Expression { formula: formula.clone(), when: outside, plain: None, ..source.clone() }.positions()?;
    if let Some(&row) = strays.rows()?.unwrap_or_else(|| vec![0]).first() {
        let place = strays.array_of(Some(&[row]), 1.0, unit)?.row(0);
        return Err(Error::input(format!(
            "point {row}, at {place}, lies outside the grid of {}",
            source.over().member.name
        )));
    }
    let values = sources.iter().map(|own| formula.interpolate(own, &stencil)).collect::<Result<_>>()?;
    Ok((staging, Expression { formula, values, when, kind: Values::Real, plain: None, ..source.clone() }))
}

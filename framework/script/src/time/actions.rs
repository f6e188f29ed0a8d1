//! `every`, `at` and `when`: compiled operations, and interpreted callbacks.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::{Rc, Weak};

use consort_formats::Datum;
use consort_host::Member;
use consort_host::pass::Formula;
use consort_host::time::{Activity, Operation, Stage, Task, Timing, Vigil};
use consort_sdk::{Error, Param, Result, Time, Value};
use rhai::Dynamic;

use super::simulation::method;
use super::{Sim, period, seconds};
use crate::bindings::{Bindings, Call, data, known};
use crate::closure::{Closure, Hold};
use crate::convert::{describe, flag, options, to_datum};
use crate::fields::Derivation;
use crate::selection::Selection;
use crate::syntax::Function;

/// A closure that sets fields, and the elements that it is for.
#[derive(Clone)]
pub struct OperationHandle {
    selection: Selection,
    closure: Rc<Closure>,
    pub label: Rc<str>,
}

impl OperationHandle {
    /// As a statement of its own it runs at once. As a value it waits to be scheduled.
    pub fn each(call: &Call, selection: Selection, closure: Rc<Closure>) -> Result<Dynamic> {
        let (session, operation) = (
            call.session,
            Self { selection, closure, label: format!("the operation ({})", call.place()).into() },
        );
        if session.sources.is_statement(call.file, call.position) {
            return operation.run().map(Dynamic::from);
        } else if session.running.borrow().is_empty() {
            session.verify(|| operation.formula())?;
        }
        Ok(Dynamic::from(operation))
    }

    pub fn members(&self) -> Vec<Rc<Member>> {
        [self.selection.members(), self.closure.members()].concat()
    }

    /// The same, with random draws of its own.
    fn afresh(&self) -> Self {
        Self { closure: self.closure.clone().salted(), ..self.clone() }
    }

    fn formula(&self) -> Result<Formula> {
        let elements = self.selection.elements(Some(&Derivation::Map(self.closure.clone(), None)))?;
        let mut lowering = self.selection.lowering(&elements, true)?;
        lowering.apply(&self.closure, lowering.element())?;
        let is_action = |name: &str| elements.member.declaration(name).is_ok_and(|field| field.action);
        let acts = |function: &Rc<Function>| {
            function.has_effect || function.calls.iter().any(|(_, name)| is_action(name))
        };
        if !self.closure.functions().iter().any(acts) {
            return Err(Error::input("this closure sets nothing")
                .help("assign to a field, as in element.name += …; for a value of each element, use `map`"));
        }
        lowering.into_operation()
    }

    fn run(&self) -> Result<()> {
        let own = self.afresh();
        self.selection
            .session
            .once("each", || own.selection.perform(&own.formula()?, &own.label).map(|()| Datum::Null))
            .map(drop)
    }
}

pub(super) struct Callback {
    pub closure: Rc<Closure>,
    simulation: Weak<Sim>,
}

impl Callback {
    pub fn new(call: &Call, simulation: &Rc<Sim>, arguments: &[&mut Dynamic], index: usize) -> Result<Self> {
        Ok(Self {
            closure: Closure::new(call, arguments[index], Hold::Weakly(simulation), 1)?,
            simulation: Rc::downgrade(simulation),
        })
    }

    pub fn call(&self, now: Time) -> Result<Dynamic> {
        self.closure.session.runtime.timed("callbacks", || self.closure.call(&[seconds(now)])).map_err(
            |error| match error.message.starts_with("unknown unit")
                && error.help.as_ref().is_none_or(|help| !help.starts_with("did you"))
            {
                true => error
                    .help("a callback is given the time; for each element, write engine.each(|element| …)"),
                false => error,
            },
        )
    }
}

impl Activity for Callback {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        self.closure.remember();
        let simulation = self.simulation.upgrade();
        Ok(self
            .closure
            .members()
            .into_iter()
            .filter(|member| simulation.as_ref().is_some_and(|own| own.core.has(member)))
            .collect())
    }

    fn perform(&self, now: Time) -> Result<()> {
        self.call(now)?.try_cast::<OperationHandle>().map_or(Ok(()), |operation| operation.run())
    }
}

/// Acts each time that a condition has become true.
struct Condition {
    test: Callback,
    action: Rc<dyn Activity>,
    is_once: bool,
    has_held: Cell<bool>,
}

impl Activity for Condition {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        Ok([self.test.prepare()?, self.action.prepare()?].concat())
    }

    fn perform(&self, now: Time) -> Result<()> {
        if self.is_once && self.has_held.get() {
            return Ok(());
        }
        let verdict = self.test.call(now)?;
        let holds = verdict.as_bool().map_err(|_| {
            Error::input(format!("the condition gives {}, and not true or false", describe(&verdict)))
        })?;
        if !self.has_held.replace(holds) && holds { self.action.perform(now) } else { Ok(()) }
    }

    fn save(&self) -> Result<Value> {
        Ok(Value::Bool(self.has_held.get()))
    }

    fn load(&self, saved: Value) -> Result<()> {
        Option::from_value(saved).map(|has_held| self.has_held.set(has_held.unwrap_or(false)))
    }
}

/// An action, and what it is called.
fn action(
    call: &Call,
    simulation: &Rc<Sim>,
    arguments: &[&mut Dynamic],
    index: usize,
) -> Result<(Rc<dyn Activity>, String)> {
    if let Some(operation) = arguments[index].read_lock::<OperationHandle>() {
        let (own, label) = (operation.afresh(), operation.label.to_string());
        return Ok((Rc::new(Operation::new(&label, Rc::new(move || own.formula()))), label));
    } else if !arguments[index].is_fnptr() {
        let help = match arguments[index].is_unit() {
            true => {
                "`each` as a statement of its own runs at once; a function that makes an operation must `return` it"
            }
            false => "write engine.each(|element| …) or |now| …",
        };
        return Err(Error::input(format!(
            "expected an operation or a closure, found {}",
            describe(arguments[index])
        ))
        .help(help));
    }
    Ok((
        Rc::new(Callback::new(call, simulation, arguments, index)?),
        format!("the callback ({})", call.place()),
    ))
}

/// It is weak, since a callback may capture it.
#[derive(Clone)]
struct TaskHandle(Weak<Task>);

fn task_handle(tasks: Vec<Rc<Task>>) -> Dynamic {
    Dynamic::from(TaskHandle(Rc::downgrade(&tasks[0])))
}

pub fn register(bindings: &mut Bindings) {
    bindings.engine.register_type_with_name::<TaskHandle>("task");
    bindings.raw("cancel", &[TypeId::of::<TaskHandle>()], |call, arguments| {
        call.session.verify(|| Ok(()))?;
        known::<TaskHandle>(arguments[0]).0.upgrade().iter().for_each(|task| task.cancel());
        Ok(Dynamic::UNIT)
    });
    bindings.engine.register_type_with_name::<OperationHandle>("operation");
    bindings.raw("run", &[TypeId::of::<OperationHandle>()], |_, arguments| {
        known::<OperationHandle>(arguments[0]).run().map(Dynamic::from)
    });
    method(bindings, "every", 2..=3, |call, simulation, arguments| {
        let [from, until] = options(data(&arguments[3..])?.first(), ["from", "to"])?;
        let (timing, (activity, label)) = (
            simulation.timing(&to_datum(arguments[1])?, &from, &until, &Datum::Null)?,
            action(call, simulation, arguments, 2)?,
        );
        simulation.schedule([Task::new(label, Stage::Action, timing, activity)]).map(task_handle)
    });
    method(bindings, "at", 2..=2, |call, simulation, arguments| {
        let timing = simulation.timing(&Datum::Null, &Datum::Null, &Datum::Null, &to_datum(arguments[1])?)?;
        let (activity, label) = action(call, simulation, arguments, 2)?;
        simulation.schedule([Task::new(label, Stage::Action, timing, activity)]).map(task_handle)
    });
    method(bindings, "when", 3..=4, |call, simulation, arguments| {
        let [from, until, once] = options(data(&arguments[4..])?.first(), ["from", "to", "once"])?;
        let timing = simulation.timing(&to_datum(arguments[1])?, &from, &until, &Datum::Null)?;
        let (test, (action, _)) =
            (Callback::new(call, simulation, arguments, 2)?, action(call, simulation, arguments, 3)?);
        let condition = Condition { test, action, is_once: flag(&once, "once")?, has_held: Cell::default() };
        simulation
            .schedule([Task::new(
                format!("the condition ({})", call.place()),
                Stage::Action,
                timing,
                Rc::new(condition),
            )])
            .map(task_handle)
    });
    method(bindings, "watch", 1..=1, |call, simulation, arguments| {
        let (timing, label) = (
            Timing::every(period(&to_datum(arguments[1])?)?),
            format!("the watch for NaN ({})", call.place()),
        );
        simulation
            .schedule([Task::new(label, Stage::Watch, timing, Rc::new(Vigil::new(&simulation.core)))])
            .map(task_handle)
    });
}

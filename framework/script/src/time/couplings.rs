//! `couple`, `split`, and the ledger of amounts.

use std::rc::Rc;

use consort_formats::{Datum, Quantity};
use consort_host::couple::{Coupling, Port};
use consort_host::time::{Acceleration, Iteration, Scheme};
use consort_output::{Wire, Wiring};
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use super::simulation::method;
use super::{Sim, period};
use crate::bindings::{Bindings, Call, data};
use crate::convert::{choice, count, describe, flag, optional, options, to_datum, to_dynamic};
use crate::fields::FieldHandle;
use crate::routes::route;
use crate::selection::Selection;

/// The report draws the couplings of so many simulations.
const MOST_DRAWN: usize = 6;

pub(super) fn field(given: &Dynamic) -> Result<FieldHandle> {
    let wrong = || {
        Error::input(format!("expected a field, found {}", describe(given)))
            .help("write engine.name, or a `map` of one; a copy made by arithmetic would never change, and a parameter can follow only a series or a callback")
    };
    given.read_lock::<FieldHandle>().map(|field| field.clone()).ok_or_else(wrong)
}

fn port(given: &Dynamic) -> Result<Port> {
    field(given).and_then(|field| Ok((field.of.member.clone(), field.settable_name()?)))
}

/// A plain number, if it is given and above zero, or not below if it `may_be_zero`.
fn share(given: &Datum, name: &str, may_be_zero: bool) -> Result<Option<f64>> {
    optional(given, name, |own| {
        let value = own.quantity()?.value_in(&consort_sdk::units::Unit::default())?;
        let wrong = || {
            Error::input(format!(
                "{own} is not {} to 1",
                if may_be_zero { "from 0" } else { "above 0 and up" }
            ))
        };
        Some(value)
            .filter(|&value| value <= 1.0 && (value > 0.0 || (may_be_zero && value == 0.0)))
            .ok_or_else(wrong)
    })
}

pub fn register(bindings: &mut Bindings) {
    method(bindings, "couple", 2..=3, couple);
    method(bindings, "split", 1..=2, split);
    method(bindings, "ledger", 0..=0, |call, simulation, _| {
        call.session.once("ledger", || simulation.ledger()).map(to_dynamic)
    });
}

fn couple(call: &Call, simulation: &Rc<Sim>, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    simulation.may_arrange("couple fields")?;
    let (source, target) = (field(arguments[1])?, port(arguments[2])?);
    let mut settings = arguments.get(3).map(|settings| (**settings).clone());
    let [granted, debit] = ["granted", "debit"].map(|name| {
        let given = settings
            .as_mut()
            .and_then(|all| all.write_lock::<rhai::Map>()?.get_mut(name).map(std::mem::take));
        given
            .filter(|own| !own.is_unit())
            .map(|own| port(&own).map_err(|error| error.parameter(name)))
            .transpose()
    });
    let names = [
        "every",
        "interpolate",
        "integrate",
        "substep",
        "max_leak",
        "granted",
        "debit",
        "mapping",
        "weights",
        "gradient",
        "outside",
        "frame",
    ];
    let [every, interpolate, integrate, substep, max_leak, _, _, rest @ ..] =
        options(settings.as_ref().map(to_datum).transpose()?.as_ref(), names)?;
    let label =
        format!("the coupling of {} to {}.{} ({})", source.label(), target.0.name, target.1, call.place());
    let salt = ((simulation.number << 20) + simulation.core.links().len()) as f64;
    let coupling = Coupling {
        route: route(rest, label, salt)?,
        source: source.recipe(),
        source_name: source.label(),
        target,
        period: optional(&every, "every", period)?,
        interpolates: choice(&interpolate, "interpolate", [("hold", false), ("linear", true)])?
            .unwrap_or(false),
        integrates: flag(&integrate, "integrate")?,
        substep: optional(&substep, "substep", period)?,
        granted: granted?,
        debit: debit?,
        max_leak: share(&max_leak, "max_leak", true)?,
    };
    call.session.arrange(|checked| simulation.core.couple(coupling, checked)).map(Dynamic::from)
}

fn split(call: &Call, simulation: &Rc<Sim>, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    simulation.may_arrange("split a simulation")?;
    let whole = |own: &Dynamic| {
        own.read_lock::<Selection>().filter(|own| own.filters.is_empty()).map(|own| own.member.clone())
    };
    let members: Option<Vec<_>> =
        arguments[1].read_lock::<rhai::Array>().and_then(|all| all.iter().map(whole).collect());
    let members = members.ok_or_else(|| {
        Error::input("expected a list of engines")
            .help("write sim.split([first, second], #{ every: window })")
    })?;
    let names = ["every", "scheme", "iterate", "tolerance", "max_iterations", "relaxation"];
    let [every, scheme, iterate, tolerance, most, relaxation] =
        options(data(&arguments[2..])?.first(), names)?;
    let window = optional(&every, "every", period)?
        .ok_or_else(|| Error::input("a split needs a window").help("give #{ every: window }"))?;
    let accelerations = [
        ("aitken", Acceleration::Aitken),
        ("anderson", Acceleration::Anderson),
        ("plain", Acceleration::Plain),
    ];
    let iteration = match choice(&iterate, "iterate", accelerations)? {
        None if [&tolerance, &most, &relaxation].iter().any(|own| **own != Datum::Null) => {
            return Err(Error::input("`tolerance`, `max_iterations` and `relaxation` go with `iterate`"));
        }
        None => None,
        Some(acceleration) => Some(Iteration {
            acceleration,
            tolerance: share(&tolerance, "tolerance", false)?.unwrap_or(1e-8),
            max_iterations: optional(&most, "max_iterations", count)?.unwrap_or(50),
            relaxation: share(&relaxation, "relaxation", false)?
                .unwrap_or(if acceleration == Acceleration::Plain { 1.0 } else { 0.5 }),
        }),
    };
    let scheme = choice(&scheme, "scheme", Scheme::NAMES)?.unwrap_or(Scheme::Sequential);
    call.session
        .arrange(|checked| simulation.core.add_split(members, scheme, window, iteration, checked))
        .map(Dynamic::from)
}

impl Sim {
    fn ledger(&self) -> Result<Datum> {
        let entries = self.core.ledger()?.into_iter().map(|account| {
            let amount = |value| Datum::Number(Quantity { value, unit: account.unit.clone() });
            let entry = [
                ("coupling", Datum::Text(account.coupling.clone())),
                ("requested", amount(account.requested)),
                ("granted", amount(account.granted)),
                ("leaked", amount(account.leaked)),
                ("pending", amount(account.pending)),
            ];
            Datum::Map(entry.map(|(name, value)| (name.to_owned(), value)).into())
        });
        Ok(Datum::List(entries.collect()))
    }

    /// Puts its couplings in the report, as they are now.
    pub fn report_couplings(&self) {
        let (session, core) = (&self.session, &self.core);
        let Ok(mut folder) = session.folder.try_borrow_mut() else { return };
        let is_news =
            !core.links().is_empty() && self.number < MOST_DRAWN && !session.checkpoints.is_pending();
        let Some(folder) = folder.as_mut().filter(|_| is_news) else { return };
        let wires = core
            .links()
            .into_iter()
            .map(|own| Wire { ends: own.ends, source: own.source, target: own.target, how: own.how })
            .collect();
        let ledger = core.ledger().unwrap_or_default().into_iter().map(|own| {
            (
                own.coupling,
                [own.requested, own.granted, own.leaked, own.pending]
                    .map(|value| Quantity { value, unit: own.unit.clone() }),
            )
        });
        let title = match (&self.name, self.number) {
            (Some(name), _) => format!("Couplings of {name}"),
            (_, 0) => "Couplings".to_owned(),
            (_, number) => format!("Couplings of simulation {}", number + 1),
        };
        folder.wiring(
            &title,
            &Wiring { split: core.split().map(|own| own.to_string()), wires, ledger: ledger.collect() },
        );
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.report_couplings();
    }
}

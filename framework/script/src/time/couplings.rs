//! `couple`, and the ledger of amounts.

use std::rc::Rc;

use consort_formats::{Datum, Quantity};
use consort_host::Member;
use consort_host::couple::{Coupling, Mapping, Outside};
use consort_sdk::{Error, Result, Stepping};
use rhai::Dynamic;

use super::period;
use super::simulation::method;
use crate::bindings::Bindings;
use crate::convert::{choice, describe, options, to_datum, to_dynamic};
use crate::fields::FieldHandle;

pub(super) fn field(given: &Dynamic) -> Result<FieldHandle> {
    let wrong = || {
        Error::input(format!("expected a field, found {}", describe(given)))
            .help("write engine.name, or a `map` of one; a copy made by arithmetic would never change")
    };
    given.read_lock::<FieldHandle>().map(|field| field.clone()).ok_or_else(wrong)
}

fn target(given: &Dynamic) -> Result<(Rc<Member>, String)> {
    field(given).and_then(|field| Ok((field.of.member.clone(), field.settable_name()?)))
}

pub fn register(bindings: &mut Bindings) {
    method(bindings, "couple", 2..=3, |call, simulation, arguments| {
        call.session.may_arrange("couple fields")?;
        let (source, to, mut settings) = (
            field(arguments[1])?,
            target(arguments[2])?,
            arguments.get(3).map(|settings| (**settings).clone()),
        );
        let granted = settings
            .as_mut()
            .and_then(|settings| settings.write_lock::<rhai::Map>()?.get_mut("granted").map(std::mem::take));
        let names = ["every", "mapping", "weights", "outside", "interpolate", "substep", "granted"];
        let [every, mapping, weights, outside, interpolate, substep, _] =
            options(settings.as_ref().map(to_datum).transpose()?.as_ref(), names)?;
        let steps = [&source.of.member, &to.0]
            .map(|member| if let Stepping::Fixed(step) = member.stepping { Some(step) } else { None });
        let period = match (&every, steps[0].max(steps[1])) {
            (Datum::Null, Some(longer)) => longer,
            (Datum::Null, None) => {
                return Err(Error::input("neither side has a fixed step to couple at")
                    .help("give #{ every: period }"));
            }
            _ => period(&every).map_err(|error| error.parameter("every"))?,
        };
        let substep = (substep != Datum::Null)
            .then(|| super::period(&substep).map_err(|error| error.parameter("substep")))
            .transpose()?;
        let is_interpolated =
            choice(&interpolate, "interpolate", [("hold", false), ("linear", true)])?.unwrap_or(false);
        if substep.is_some() && !is_interpolated {
            return Err(Error::input("`substep` goes with interpolate: \"linear\"").parameter("substep"));
        }
        let coupling = Coupling {
            name: format!("{} to {}.{}", source.label(), to.0.name, to.1),
            place: call.place(),
            source: source.recipe(),
            target: to,
            mapping: choice(
                &mapping,
                "mapping",
                [("alias", Mapping::Alias), ("sample", Mapping::Sample), ("deposit", Mapping::Deposit)],
            )?,
            linear: choice(&weights, "weights", [("linear", true), ("nearest", false)])?.unwrap_or(true),
            outside: choice(
                &outside,
                "outside",
                [("error", Outside::Refuse), ("nearest", Outside::Nearest), ("skip", Outside::Skip)],
            )?
            .unwrap_or(Outside::Refuse),
            period,
            interpolated: is_interpolated.then_some(substep),
            granted: granted
                .filter(|given| !given.is_unit())
                .map(|given| target(&given).map_err(|error| error.parameter("granted")))
                .transpose()?,
        };
        call.session.arrange(|checked| simulation.core.couple(coupling, checked)).map(Dynamic::from)
    });
    method(bindings, "ledger", 0..=0, |call, simulation, _| {
        let accounts = || {
            let entries = simulation.core.ledger()?.into_iter().map(|account| {
                let amount = |value| Datum::Number(Quantity { value, unit: account.unit.clone() });
                let entry = [
                    ("coupling", Datum::Text(account.coupling.clone())),
                    ("requested", amount(account.requested)),
                    ("granted", amount(account.granted)),
                ];
                Datum::Map(entry.map(|(name, value)| (name.to_owned(), value)).into())
            });
            Ok(Datum::List(entries.collect()))
        };
        call.session.once("ledger", accounts).map(to_dynamic)
    });
}

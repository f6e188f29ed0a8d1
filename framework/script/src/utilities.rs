//! Printing, checking, and facts about the run.

use std::any::TypeId;
use std::time::{Duration, Instant};

use consort_formats::{Array, Datum, Quantity, Table};
use consort_host::monitor;
use consort_host::ranks::Team;
use consort_sdk::Error;
use consort_sdk::units::Unit;

use crate::bindings::{Bindings, any, known};
use crate::convert::{count, text, to_datum};

pub fn register(bindings: &mut Bindings) {
    for name in ["to_string", "to_debug", "print", "debug"] {
        for kind in [TypeId::of::<Quantity>(), TypeId::of::<Array>(), TypeId::of::<Table>()] {
            bindings.typed(name, &[kind], |value| Ok(Datum::Text(value[0].to_string())));
        }
        bindings.raw(name, &[TypeId::of::<Error>()], |_, error| Ok(known::<Error>(error[0]).message.into()));
    }
    bindings.engine.register_type_with_name::<Error>("error");
    bindings.function("digits", 2..=2, |given| {
        Ok(Datum::Text(format!("{:.*}", count(&given[1])?.clamp(1, 17), given[0])))
    });
    bindings.function("warn", 1..=1, |given| {
        tracing::warn!("{}", given[0]);
        Ok(Datum::Null)
    });
    bindings.function("progress", 2..=2, |given| {
        monitor::watch(text(&given[0])?, given[1].quantity()?.value_in(&Unit::default())?)
            .map(|()| Datum::Null)
    });
    for arity in 1..=2 {
        bindings.raw("assert", &vec![any(); arity], |_, given| match to_datum(given[0])? {
            Datum::Bool(true) => Ok(().into()),
            Datum::Bool(false) => Err(Error::failed(
                given
                    .get(1)
                    .map_or("an assertion failed".to_owned(), |why| format!("an assertion failed: {why}")),
            )),
            other => Err(other.mismatch("true or false").help("reduce a mask with .all() or .any()")),
        });
    }

    // Rhai's own would not hear Ctrl-C.
    for kind in [TypeId::of::<i64>(), TypeId::of::<f64>()] {
        bindings.typed("sleep", &[kind], |given| {
            let (start, seconds) = (Instant::now(), given[0].quantity()?.value);
            while start.elapsed().as_secs_f64() < seconds && !monitor::cancelled() {
                std::thread::sleep(Duration::from_millis(1));
            }
            if monitor::cancelled() { Err(Error::cancelled()) } else { Ok(Datum::Null) }
        });
    }

    let start = Instant::now();
    bindings.action("wall_time", 0..=0, move |call, _| {
        call.session.once_on_first("wall_time", || {
            Ok(Datum::Number(Quantity { value: start.elapsed().as_secs_f64(), unit: Unit::parse("s")? }))
        })
    });
    bindings.action("device", 0..=0, |call, _| {
        call.session.once("device", || Ok(Datum::Text(call.session.runtime.device_name().into())))
    });
    bindings.action("require_plugin", 1..=2, |call, given| {
        let name = text(&given[0])?;
        let plugin = call.session.registry.plugin(name).map_err(|error| {
            let near =
                error.help.clone().filter(|help| help.starts_with("did")).map(|help| help + " If not, ");
            error.help(near.unwrap_or_default() + "get it, and `consort plugin install` it")
        })?;
        given.get(1).map_or(Ok(()), |range| plugin.require(text(range)?))?;
        Ok(Datum::Null)
    });
    bindings.action("ranks", 0..=0, |call, _| {
        call.session.once("ranks", || Ok(Datum::Integer(call.session.runtime.ranks.count() as i64)))
    });
    bindings.action("memory_use", 0..=0, |call, _| {
        let usage = call.session.runtime.usage();
        let entries = [
            ("peak_host", usage.peak_host),
            ("peak_device", usage.peak_device),
            ("uploaded", usage.uploaded),
            ("downloaded", usage.downloaded),
            ("copied", usage.copied),
        ];
        call.session.once_on_first("memory_use", || {
            Ok(Datum::Map(
                entries.map(|(name, bytes)| (name.to_owned(), Datum::Integer(bytes as i64))).into(),
            ))
        })
    });
}

//! Printing, checking, random numbers, and facts about the run.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use consort_formats::{Array, Data, Datum, Quantity, Table, memory};
use consort_host::monitor;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::arrays::shape;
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

    let stream = Rc::new(Cell::new(bindings.session.runtime.seed));
    bindings.function("random", 0..=2, move |given| {
        let own = given.get(1).map(Datum::integer).transpose()?.map(|seed| Cell::new(seed as u64));
        let state = own.as_ref().unwrap_or(&stream);
        let Some(shape) = given.first().map(shape).transpose()? else {
            return Ok(Datum::Number(Quantity::plain(uniform(state))));
        };
        let values = (0..memory::room_for("the array", &shape, 8)?).map(|_| uniform(state));
        Ok(Datum::Array(Array::new(Data::F64(values.collect()), &shape)))
    });

    let start = Instant::now();
    bindings.function("wall_time", 0..=0, move |_| -> Result<Datum> {
        Ok(Datum::Number(Quantity { value: start.elapsed().as_secs_f64(), unit: Unit::parse("s")? }))
    });
    bindings.action("device", 0..=0, |call, _| {
        Ok(Datum::Text(if call.session.runtime.has_gpu() { "cuda" } else { "cpu" }.into()))
    });
    bindings.action("memory_use", 0..=0, |call, _| {
        let usage = call.session.runtime.usage();
        let entries = [
            ("peak_host", usage.peak_host),
            ("peak_device", usage.peak_device),
            ("uploaded", usage.uploaded),
            ("downloaded", usage.downloaded),
        ];
        Ok(Datum::Map(entries.map(|(name, bytes)| (name.to_owned(), Datum::Integer(bytes as i64))).into()))
    });
}

/// The next number in [0, 1) of a SplitMix64 stream (Steele, Lea and Flood, 2014).
fn uniform(state: &Cell<u64>) -> f64 {
    state.set(state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mut bits = state.get();
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}
